"""Tables of the capture index."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, UtcDateTime, metadata

_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")

capture_keys = sa.Table(
    "capture_keys",
    metadata,
    sa.Column("position", sa.LargeBinary, primary_key=True, comment="canonical key and time"),
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("identity", sa.BigInteger, primary_key=True, autoincrement=False),
    comment="`captures` in the order of a CDX file",
    sqlite_with_rowid=False,
)

cdx_collections = sa.Table(
    "cdx_collections",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_serial", sa.BigInteger, nullable=False),
    sa.Column("has_aliases", sa.Boolean, nullable=False),
    comment="a row is the lock on its collection's list of runs",
)

cdx_runs = sa.Table(
    "cdx_runs",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("collection", sa.Text, nullable=False),
    sa.Column("serial", sa.BigInteger, comment="the higher hides the lower; none until published"),
    sa.Column("size", sa.BigInteger, nullable=False, comment="in rows"),
    sa.Column("merging_into", sa.BigInteger),
    sa.Column("steps", sa.BigInteger, nullable=False, comment="of the merge that fills it"),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Index("cdx_runs_by_collection", "collection"),
    comment="sorted batches of posted lines",
    sqlite_autoincrement=True,
)

cdx_blocks = sa.Table(
    "cdx_blocks",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("run", sa.BigInteger, nullable=False),
    sa.Column("last", sa.LargeBinary, nullable=False, comment="the position of its last row"),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.Index("cdx_blocks_in_order", "run", "last"),
)
