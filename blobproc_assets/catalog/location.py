"""Locates and opens the catalog's database from the settings."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from blobproc_assets.catalog import documents, migrations
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.settings.model import Settings


def get_sqlite_path(settings: Settings) -> Path:
    return settings.data_dir / "catalog.db"


def get_moved_marker_path(settings: Settings) -> Path:
    """Return the path of the file that `move-catalog` leaves beside the SQLite catalog."""
    return settings.data_dir / "catalog.db.moved"


def open_catalog(settings: Settings) -> Catalog:
    url = settings.catalog_url.get_secret_value()
    return Catalog.from_postgres_url(url) if url else Catalog.from_sqlite_file(get_sqlite_path(settings))


def is_catalog_missing(settings: Settings) -> bool:
    """Return whether opening the catalog would create it. An unreachable server counts as having one."""
    if not (url := settings.catalog_url.get_secret_value()):
        return not get_sqlite_path(settings).exists()
    from blobproc_assets.catalog import postgres

    engine = postgres.create_engine(postgres.parse_url(url))
    try:
        return not sa.inspect(engine).has_table(migrations.VERSION_TABLE)
    except sa.exc.DBAPIError:
        return False
    finally:
        engine.dispose()


def check_not_moved(settings: Settings) -> None:
    if not settings.catalog_url and (marker_path := get_moved_marker_path(settings)).exists():
        raise CatalogUnavailable(
            f"the catalog was moved to PostgreSQL; set catalog_url, or delete {marker_path} "
            "to go back to the state before the move"
        )


def check_catalog(settings: Settings, catalog: Catalog) -> None:
    """Raise CatalogUnavailable if using `catalog` would start a second catalog, without the takedowns."""
    check_not_moved(settings)
    if settings.catalog_url and get_sqlite_path(settings).exists() and not documents.has_documents(catalog):
        check_no_sqlite_documents(settings)


def check_no_sqlite_documents(settings: Settings) -> None:
    """For an empty PostgreSQL catalog: raise CatalogUnavailable if the SQLite catalog awaits a move."""
    if not (sqlite_path := get_sqlite_path(settings)).exists():
        return
    with closing(Catalog.from_sqlite_file(sqlite_path)) as sqlite_catalog:
        if documents.has_documents(sqlite_catalog):
            raise CatalogUnavailable(
                f"the PostgreSQL catalog is empty, and {sqlite_path} is not; "
                "run `blobproc move-catalog`, or use another --data-dir to start a new archive"
            )
