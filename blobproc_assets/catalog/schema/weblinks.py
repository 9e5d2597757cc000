"""Tables of the queue of weblinks to submit to the crawl API."""

import sqlalchemy as sa

from blobproc_assets.catalog.schema.base import Sha1Text, UtcDateTime, metadata

unread_weblinks = sa.Table(
    "unread_weblinks",
    metadata,
    sa.Column("sha1", Sha1Text, primary_key=True),
    comment="documents whose weblinks have yet to enter crawl_links",
    sqlite_with_rowid=False,
)

crawl_links = sa.Table(
    "crawl_links",
    metadata,
    sa.Column("url_digest", sa.LargeBinary, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("job_id", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False, comment="of the next step, or else of the outcome"),
    sa.Index("crawl_links_by_status", "status", "due_at"),
)

crawl_link_referrers = sa.Table(
    "crawl_link_referrers",
    metadata,
    sa.Column("url_digest", sa.LargeBinary, primary_key=True),
    sa.Column("sha1", Sha1Text, primary_key=True),
    sa.Index("crawl_link_referrers_by_document", "sha1"),
    comment="the documents that link to each URL of crawl_links",
    sqlite_with_rowid=False,
)

crawl_rate_limit = sa.Table(
    "crawl_pace",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("next_at", UtcDateTime, nullable=False, comment="when the next URL may be sent"),
    sa.Column(
        "rest_until",
        UtcDateTime,
        key="backoff_until",
        nullable=False,
        comment="no request at all before this",
    ),
    sa.Column("setbacks", sa.Integer, key="consecutive_failures", nullable=False, comment="in a row"),
    sa.Column("reason", sa.Text, nullable=False, comment="of the last setback"),
    comment="one row, which all senders share and lock",
)
