"""Add the index of `list`, and the commit records against which the cursors of `changes` are verified."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from alembic import op

from blobproc_assets.catalog.listing import facets
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.models import Asset, Flag, Sha1, Status

revision = "0007"
down_revision = "0006"

SHA1 = sa.String(40).with_variant(sa.String(40, collation="C"), "postgresql")

_IS_DERIVATIVE = sa.text("asset <> 'captures'")
_PAGE_ROWS = 2000
_RECORD_SEPARATOR = "\x1e"

# `received_at` has no type, so it is copied in the driver's format, which saves two conversions.
_DOCUMENTS = sa.table(
    "documents", *map(sa.column, ("received_at", "sha1", "source", "declared_type", "truncated"))
)
_DERIVATIVES = sa.table(
    "derivatives",
    *(sa.column(name, sa.Text) for name in ("sha1", "asset", "status", "flags", "producer", "updated_at")),
)
_CAPTURES = sa.table("captures", sa.column("sha1"), sa.column("url"))
_FACETS = sa.table("facets", *map(sa.column, ("term", "received_at", "sha1")))


def upgrade() -> None:
    _add_change_commits()
    op.create_table(
        "facets",
        sa.Column(
            "term", sa.BigInteger, nullable=False, autoincrement=False, comment="digest of facet:value"
        ),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("sha1", SHA1, nullable=False),
        sa.PrimaryKeyConstraint("term", "received_at", "sha1"),
        comment="the documents with each source, host, flag, status and producer, in order of arrival",
        sqlite_with_rowid=False,
    )
    _index_documents(op.get_bind())
    op.drop_index("failures", "derivatives")


def _add_change_commits() -> None:
    op.create_table(
        "change_commits",
        sa.Column("last_cursor", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("nonce", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("last_cursor"),
        comment="a random number for each transaction that wrote to the change log",
        sqlite_with_rowid=False,
    )
    op.execute(
        f"INSERT INTO change_commits (last_cursor, nonce) SELECT cursor, {secrets.randbits(31)} "
        "FROM changes ORDER BY cursor DESC LIMIT 1"
    )
    op.drop_index("changes_by_cursor", "changes")
    op.create_index(
        "changes_by_cursor",
        "changes",
        ["cursor"],
        unique=True,
        sqlite_where=_IS_DERIVATIVE,
        postgresql_where=_IS_DERIVATIVE,
    )


def _index_documents(connection: sa.Connection) -> None:
    """Index in order of arrival, so that the entries of each term are appended to the B-tree."""
    sort_key = _DOCUMENTS.c["received_at", "sha1"]
    arrival_day = _to_day(_DOCUMENTS.c.received_at)
    page_query = sa.select(_DOCUMENTS, arrival_day, _select_results()).order_by(*sort_key).limit(_PAGE_ROWS)
    page = connection.execute(page_query).all()
    while page:
        host_terms = _load_host_terms(connection, [row.sha1 for row in page])
        entries = [
            {"term": term, "received_at": received_at, "sha1": sha1}
            for received_at, sha1, *values in page
            for term in (*_compute_terms(*values), *host_terms.get(sha1, ()))
        ]
        if entries:
            connection.execute(sa.insert(_FACETS), entries)
        page = connection.execute(page_query.where(sa.tuple_(*sort_key) > page[-1][:2])).all()


def _to_day(timestamp: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    return sa.cast(sa.func.date(timestamp), sa.Text)


def _select_results() -> sa.ScalarSelect[str]:
    """Select the derivative rows of a document as one string, which is the cache key of `_compute_terms`."""
    asset, status, flags, producer = _DERIVATIVES.c["asset", "status", "flags", "producer"]
    result = asset + " " + status + " " + flags + " " + _to_day(_DERIVATIVES.c.updated_at) + " " + producer
    query = sa.select(sa.func.aggregate_strings(result, _RECORD_SEPARATOR))
    return query.where(_DERIVATIVES.c.sha1 == _DOCUMENTS.c.sha1).scalar_subquery()


@lru_cache(maxsize=4096)
def _compute_terms(
    source: str, declared_type: str, truncated: int, arrival_day: str, raw_results: str | None
) -> set[int]:
    """The terms come from the current code, since that code must later find and delete the entries."""
    rows = {}
    for raw_result in raw_results.split(_RECORD_SEPARATOR) if raw_results else ():
        asset, status, raw_flags, update_day, producer = raw_result.split(" ", 4)
        flags = frozenset(map(Flag, filter(None, raw_flags.split(","))))
        rows[Asset(asset)] = DerivativeRow(
            "",
            Asset(asset),
            Status(status),
            producer,
            flags=flags,
            updated_at=datetime.fromisoformat(update_day),
        )
    received_at = datetime.fromisoformat(arrival_day)
    document = Document("", 0, source, received_at, declared_type, bool(truncated), derivatives=rows)
    return facets.list_document_terms(document)


def _load_host_terms(connection: sa.Connection, sha1s: Sequence[Sha1]) -> dict[Sha1, set[int]]:
    query = sa.select(_CAPTURES).where(_CAPTURES.c.sha1.in_(sha1s), _CAPTURES.c.url != "")
    terms_by_sha1: dict[Sha1, set[int]] = defaultdict(set)
    for sha1, url in connection.execute(query.execution_options(yield_per=_PAGE_ROWS)):
        if host := facets.parse_host(url):
            terms_by_sha1[sha1] |= facets.list_host_terms(host)
    return terms_by_sha1
