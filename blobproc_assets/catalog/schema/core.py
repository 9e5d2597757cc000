"""Tables of documents, captures, derivatives, leases and shared state."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, UtcDateTime, metadata

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("source", sa.Text, nullable=False, comment="of the first capture"),
    sa.Column("received_at", UtcDateTime, nullable=False),
    sa.Column("declared_type", sa.Text, nullable=False),
    sa.Column("truncated", sa.Boolean, nullable=False),
    sa.Column("force_ocr", sa.Boolean, nullable=False),
    sa.Index("documents_by_arrival", "received_at"),
    sqlite_with_rowid=False,
)

HAS_RECORD_ID = sa.text("record_id <> ''")

captures = sa.Table(
    "captures",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    # A URL can exceed PostgreSQL's index entry limit, so the keys hold digests.
    sa.Column("identity", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("url_digest", sa.BigInteger),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("captured_at", UtcDateTime, nullable=False),
    sa.Column("declared_type", sa.Text, nullable=False),
    sa.Column("record_id", sa.Text, nullable=False),
    sa.Column("warc", sa.Text, nullable=False),
    sa.Column("warc_offset", sa.BigInteger),
    sa.Column("warc_length", sa.BigInteger),
    sa.Column("truncated", sa.Boolean, nullable=False),
    sa.Column("holds_original", sa.Boolean, nullable=False),
    sa.Index("captures_by_url", "url_digest"),
    sa.Index(
        "captures_by_record_id",
        "record_id",
        sqlite_where=HAS_RECORD_ID,
        postgresql_where=HAS_RECORD_ID,
        postgresql_using="hash",
    ),
    sqlite_with_rowid=False,
)

# A query uses a partial index only if it repeats the index's condition verbatim.
WAITING = sa.text("lane IS NOT NULL AND lease_id IS NULL")
_LEASED = sa.text("lease_id IS NOT NULL")

derivatives = sa.Table(
    "derivatives",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("asset", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("producer", sa.Text, nullable=False),
    sa.Column("recipe", sa.Text, key="producer_version", nullable=False),
    sa.Column("key", sa.Text),
    sa.Column("size", sa.BigInteger),
    sa.Column("checksum", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("flags", sa.Text, nullable=False),
    sa.Column("figures", sa.JSON(none_as_null=True)),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.Column("previous", sa.JSON(none_as_null=True)),
    sa.Column("lane", sa.Text),
    sa.Column("priority", sa.Integer, nullable=False),
    sa.Column("queued_at", UtcDateTime),
    sa.Column("not_before", UtcDateTime),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("lease_id", sa.Text),
    sa.Index(
        "queue", "lane", "asset", "priority", "queued_at", sqlite_where=WAITING, postgresql_where=WAITING
    ),
    sa.Index("leased", "lease_id", sqlite_where=_LEASED, postgresql_where=_LEASED),
    sqlite_with_rowid=False,
)

contents = sa.Table(
    "contents",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("asset", sa.Text, primary_key=True),
    sa.Column("json", sa.Text, nullable=False),
    comment="derivatives that live here and not in the store",
)

counters = sa.Table(
    "tallies",
    metadata,
    sa.Column("asset", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, primary_key=True),
    sa.Column("producer", sa.Text, primary_key=True),
    sa.Column("recipe", sa.Text, key="producer_version", primary_key=True),
    sa.Column("flags", sa.Text, primary_key=True),
    sa.Column("lane", sa.Text, primary_key=True, comment="empty when not queued"),
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("day", sa.Date, primary_key=True, comment="of arrival, UTC"),
    sa.Column("documents", sa.BigInteger, nullable=False),
    sa.Column("original_bytes", sa.BigInteger, nullable=False),
    comment="running counts of derivatives, so that no report scans them",
    sqlite_with_rowid=False,
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("lane", sa.Text),
    sa.Column("priority", sa.Integer, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("machine", sa.Text),
    sa.Column("pid", sa.Integer),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("renewed_at", UtcDateTime, nullable=False),
)

tombstones = sa.Table(
    "forgotten",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("forgotten_at", UtcDateTime, nullable=False),
)

state_values = sa.Table(
    "notes",
    metadata,
    sa.Column("topic", sa.Text, key="namespace", primary_key=True),
    sa.Column("name", sa.Text, key="key", primary_key=True),
    sa.Column("value", sa.JSON, nullable=False),
    sa.Column("written_at", UtcDateTime, nullable=False),
    comment="small facts that processes share: pauses, rates, what GROBID hosts can take",
)
