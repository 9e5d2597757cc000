"""Schema migrations. Alembic is imported only when the catalog is behind `HEAD`."""

from pathlib import Path

import sqlalchemy as sa

from blobproc_assets.errors import BlobprocError

HEAD = "0007"
VERSION_TABLE = "catalog_version"
"""Not Alembic's default table, which Dagster uses and may keep in the same database."""


def is_current(connection: sa.Connection) -> bool:
    return sa.inspect(connection).has_table(VERSION_TABLE) and (
        connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) == HEAD
    )


def upgrade_schema(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, HEAD)
    except CommandError as error:
        raise BlobprocError(
            f"a newer blobproc wrote this catalog ({error}); upgrade blobproc on this host"
        ) from None
