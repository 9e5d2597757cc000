"""Tables of the bibliographic records and the search index."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, metadata

records = sa.Table(
    "bibliographic_records",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("has_tei_title", sa.Boolean, nullable=False, comment="otherwise the title is the metadata's"),
    sa.Column("authors", sa.JSON, nullable=False),
    sa.Column("doi", sa.Text, nullable=False),
    sa.Column("date", sa.Text, nullable=False),
    sa.Column("venue", sa.Text, nullable=False),
    sa.Column("volume", sa.Text, nullable=False),
    sa.Column("issue", sa.Text, nullable=False),
    sa.Column("abstract", sa.Text, nullable=False),
    sa.Column("keywords", sa.JSON, nullable=False),
    sa.Column("reference_count", sa.Integer),
    sa.Column("confidence", sa.Double),
    sa.Index("bibliographic_records_by_doi", "doi"),
)

search_entries = sa.Table(
    "search_entries",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("sha1", Sha1Text, nullable=False),
    sa.Column("field_terms", sa.Text, nullable=False),
    sa.Column("record_terms", sa.Text, nullable=False),
    sa.Column("text_terms", sa.Text, nullable=False),
    sa.Index("search_entries_by_sha1", "sha1", unique=True),
    comment="the space-separated terms of each document",
)

FULL_TEXT_INDEX = "search_index"
"""Indexes `search_entries`. It is outside `metadata`: an FTS5 table on SQLite, a GIN index on PostgreSQL."""
