"""The inverted index behind the filters of `list`."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, UtcDateTime, metadata

facets = sa.Table(
    "facets",
    metadata,
    sa.Column("term", sa.BigInteger, primary_key=True, autoincrement=False, comment="digest of facet:value"),
    sa.Column("received_at", UtcDateTime, primary_key=True),
    sa.Column("sha1", Sha1Text, primary_key=True),
    comment="the documents with each source, host, flag, status and producer, in order of arrival",
    sqlite_with_rowid=False,
)
