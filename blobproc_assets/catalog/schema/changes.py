"""The tables of the change log."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, metadata

IS_DERIVATIVE = sa.text("asset <> 'captures'")
"""The feed's condition. An import can log millions of captures in a row, which a page must not scan."""

changes = sa.Table(
    "changes",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("asset", sa.Text, primary_key=True, comment="an asset, or 'captures'"),
    sa.Column("cursor", sa.BigInteger, nullable=False, comment="commit order; microseconds since 1970"),
    sa.Column("is_deleted", sa.Boolean, nullable=False),
    sa.Index(
        "changes_by_cursor", "cursor", unique=True, sqlite_where=IS_DERIVATIVE, postgresql_where=IS_DERIVATIVE
    ),
    comment="the latest change of each asset of each document",
    sqlite_with_rowid=False,
)

change_commits = sa.Table(
    "change_commits",
    metadata,
    sa.Column("last_cursor", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("nonce", sa.Integer, nullable=False),
    comment="a random number for each transaction that wrote to the change log",
    sqlite_with_rowid=False,
)
