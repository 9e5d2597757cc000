"""Record every document that links to a queued URL, so that the takedown of the last one deletes the URL."""

import hashlib
import json
import re
from urllib.parse import urlsplit

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SHA1 = sa.String(40).with_variant(sa.String(40, collation="C"), "postgresql")

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_PAGE_ROWS = 1000

_SELECT_WEBLINKS = """
SELECT sha1, json FROM contents WHERE asset = 'weblinks' AND sha1 > :after ORDER BY sha1 LIMIT :row_count
"""
_INSERT_SHARED_REFERRER = """
INSERT INTO crawl_link_referrers (url_digest, sha1)
SELECT url_digest, :sha1 FROM crawl_links WHERE url_digest = :url_digest AND only_in IS NULL
"""
# Earlier takedowns kept a shared URL even when they removed its last referrer.
_DELETE_FORGOTTEN_LINKS = """
DELETE FROM crawl_links
WHERE EXISTS (SELECT 1 FROM forgotten)
AND NOT EXISTS (SELECT 1 FROM crawl_link_referrers r WHERE r.url_digest = crawl_links.url_digest)
"""


def upgrade() -> None:
    op.create_table(
        "crawl_link_referrers",
        sa.Column("url_digest", sa.LargeBinary, nullable=False),
        sa.Column("sha1", SHA1, nullable=False),
        sa.PrimaryKeyConstraint("url_digest", "sha1"),
        comment="the documents that link to each URL of crawl_links",
        sqlite_with_rowid=False,
    )
    op.create_index("crawl_link_referrers_by_document", "crawl_link_referrers", ["sha1"])
    op.execute(
        "INSERT INTO crawl_link_referrers (url_digest, sha1) "
        "SELECT url_digest, only_in FROM crawl_links WHERE only_in IS NOT NULL"
    )
    connection = op.get_bind()
    if connection.scalar(sa.text("SELECT 1 FROM crawl_links WHERE only_in IS NULL LIMIT 1")):
        _insert_shared_referrers(connection)
        op.execute(_DELETE_FORGOTTEN_LINKS)
    op.drop_index("crawl_links_by_document", "crawl_links")
    op.drop_column("crawl_links", "only_in")


def _insert_shared_referrers(connection: sa.Connection) -> None:
    page = {"after": "", "row_count": _PAGE_ROWS}
    while documents := connection.execute(sa.text(_SELECT_WEBLINKS), page).all():
        rows = [
            {"sha1": document.sha1, "url_digest": hashlib.blake2b(url.encode(), digest_size=16).digest()}
            for document in documents
            for url in set(map(_normalize_url, json.loads(document.json)))
        ]
        if rows:
            connection.execute(sa.text(_INSERT_SHARED_REFERRER), rows)
        page["after"] = documents[-1].sha1


def _normalize_url(url: str) -> str:
    """Return `url` as the queue stored it up to this revision."""
    url = re.sub("[\x00-\x20]", lambda match: f"%{ord(match[0]):02X}", url)
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https", "ftp", "ftps") and parts.hostname:
            _ = parts.port  # Raises ValueError for an invalid port.
    except ValueError:
        return url
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    if "@" in parts.netloc:
        host = f"***@{host}"
    return parts._replace(netloc=host, path=parts.path or "/", fragment="").geturl()
