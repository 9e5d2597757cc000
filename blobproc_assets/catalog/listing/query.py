"""Reads a page of derivative rows, newest document first, in time that is independent of the catalog's size.

Each filter has an index in order of arrival. A batch of candidates comes from the sparsest of them, and all
filters are then applied to the rows of that batch. A page ends after `MAX_SCANNED_DOCUMENTS` candidates, so
a rare combination of frequent values gives short pages instead of slow ones.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from itertools import chain
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from blobproc_assets.catalog import change_log
from blobproc_assets.catalog.capture_samples import select_sample
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.derivative_state import DerivativeState, classify_status, is_supported_format
from blobproc_assets.catalog.listing.facets import Facet, compute_term, list_periods_since
from blobproc_assets.catalog.listing.filters import ListFilter
from blobproc_assets.catalog.schema.core import captures, counters, derivatives, documents
from blobproc_assets.catalog.schema.facets import facets
from blobproc_assets.catalog.selection import to_midnight
from blobproc_assets.errors import InputError
from blobproc_assets.models import Asset, Flag, Sha1, Status

MAX_SCANNED_DOCUMENTS = 2000
_AFTER_EVERY_SHA1 = "g"
_CURSOR = re.compile(r"([0-9]{1,17})-([0-9a-f]{40})")


class Position(NamedTuple):
    """A document's sort key. It never changes, so paging neither repeats nor skips a document."""

    received_at: datetime
    sha1: Sha1

    def to_cursor(self) -> str:
        return f"{change_log.to_cursor(self.received_at)}-{self.sha1}"

    @classmethod
    def from_cursor(cls, cursor: str) -> Self:
        if not (match := _CURSOR.fullmatch(cursor)):
            raise InputError(
                f"invalid cursor {cursor!r}: expected the value of `next` from the previous page"
            )
        return cls(change_log.to_timestamp(int(match[1])), match[2])


class ListedRow(NamedTuple):
    state: DerivativeState
    asset: str
    status: str
    reason: str
    producer: str
    updated_at: datetime
    lane: str | None
    priority: int
    attempts: int
    lease_id: str | None


@dataclass(frozen=True, slots=True)
class ListedDocument:
    sha1: Sha1
    url: str
    path: str
    """The file from which the document was read, if any."""
    source: str
    received_at: datetime
    flags: list[str]
    rows: list[ListedRow]
    """The rows that match the filter, in the order of `Asset`."""


@dataclass(frozen=True, slots=True)
class DocumentPage:
    documents: list[ListedDocument]
    next_cursor: str | None
    """None on the last page. An earlier page can be short, or empty."""


def read_page(catalog: Catalog, list_filter: ListFilter, cursor: str | None, limit: int) -> DocumentPage:
    """Return up to `limit` matching documents that follow `cursor`."""
    position = _get_start(cursor, list_filter.selection.until)
    matches: list[ListedDocument] = []
    scanned_count = 0
    with catalog.connect() as connection:
        indexes = _list_indexes(connection, list_filter)
        while len(matches) < limit and scanned_count < MAX_SCANNED_DOCUMENTS:
            batch_size = min(max(limit, scanned_count), QUERY_BATCH_SIZE)
            # One extra candidate shows whether another batch follows.
            candidates = _select_candidates(connection, indexes, position, batch_size + 1)
            batch = candidates[:batch_size]
            matches += _select_matches(connection, list_filter, [sha1 for _, sha1 in batch])
            if len(matches) > limit:
                position = Position(matches[limit - 1].received_at, matches[limit - 1].sha1)
            elif len(candidates) <= batch_size:
                return DocumentPage(matches, None)
            else:
                position = batch[-1]
            scanned_count += len(batch)
    return DocumentPage(matches[:limit], position.to_cursor() if position else None)


def _get_start(cursor: str | None, last_day: date | None) -> Position | None:
    """Merge the two upper bounds. Given both, SQLite would scan from `last_day` to `cursor` for each page."""
    bounds = [Position.from_cursor(cursor)] if cursor else []
    if last_day:
        bounds.append(Position(datetime.combine(last_day, time.max, UTC), _AFTER_EVERY_SHA1))
    return min(bounds, default=None)


type _Index = Sequence[sa.Select[Any, Any]]
"""Queries of positions whose union contains every match of one filter."""


def _list_indexes(connection: sa.Connection, list_filter: ListFilter) -> list[_Index]:
    selection = list_filter.selection

    def select_positions(
        table: sa.Table, *conditions: sa.ColumnElement[bool], since: date | None = selection.since
    ) -> sa.Select[Any, Any]:
        query = sa.select(table.c.received_at, table.c.sha1).where(*conditions)
        return query.where(table.c.received_at >= to_midnight(since)) if since else query

    def select_facet(facet: Facet, values: Iterable[str]) -> _Index:
        return [
            select_positions(facets, facets.c.term == compute_term(facet, value)) for value in set(values)
        ]

    if selection.sha1s:
        return [[select_positions(documents, documents.c.sha1.in_(list(selection.sha1s)))]]
    values_by_facet: dict[Facet, Iterable[str]] = {
        facet: values
        for facet, values in {
            Facet.SOURCE: [selection.source] if selection.source else [],
            Facet.HOST: list_filter.hosts,
            Facet.FLAG: list_filter.flags,
            Facet.STATUS: [] if Status.SUCCESS in selection.statuses else selection.statuses,
            Facet.STATE: [DerivativeState.FAILED] if list_filter.failed_only else [],
        }.items()
        if values
    }
    if selection.version:
        producer_query = sa.select(counters.c.producer).where(*_build_row_conditions(list_filter, counters))
        values_by_facet[Facet.PRODUCER] = connection.scalars(producer_query.distinct()).all()
    indexes = [select_facet(facet, values) for facet, values in values_by_facet.items()]
    if first_day := list_filter.updated_since:
        first_arrival = connection.scalar(sa.select(sa.func.min(documents.c.received_at)))
        if first_arrival and first_arrival.date() < first_day:  # which bounds the number of periods
            new_documents = select_positions(documents, since=max(first_day, selection.since or first_day))
            indexes.append([new_documents, *select_facet(Facet.UPDATED, list_periods_since(first_day))])
    return indexes or [[select_positions(documents)]]


def _select_candidates(
    connection: sa.Connection, indexes: Sequence[_Index], start: Position | None, count: int
) -> list[Position]:
    """Return the `count` positions after `start` in the index that has the fewest, or reaches furthest."""

    def select_positions(query: sa.Select[Any, Any]) -> Iterable[Position]:
        key = query.selected_columns
        if start:
            query = query.where(sa.tuple_(*key) < start)
        query = query.order_by(*(column.desc() for column in key)).limit(count)
        return map(Position._make, connection.execute(query).all())

    batches = (
        sorted(set(chain.from_iterable(map(select_positions, index))), reverse=True)[:count]
        for index in indexes
    )
    return min(batches, key=lambda batch: (len(batch), batch[-1:]))


def _build_row_conditions(list_filter: ListFilter, table: sa.Table) -> list[sa.ColumnElement[bool]]:
    conditions = list_filter.selection.to_result_conditions(table)
    if list_filter.assets:
        conditions.append(table.c.asset.in_(list(list_filter.assets)))
    return conditions


def _select_matches(
    connection: sa.Connection, list_filter: ListFilter, sha1s: Sequence[Sha1]
) -> list[ListedDocument]:
    """Return those of `sha1s` that match every filter, in the given order."""
    narrowed_sha1s = sha1s
    if conditions := _build_document_conditions(list_filter):  # first, as a document has several rows
        document_query = sa.select(documents.c.sha1).where(documents.c.sha1.in_(sha1s), *conditions)
        narrowed_sha1s = connection.scalars(document_query).all()
    row_query = sa.select(derivatives.c.sha1, *derivatives.c[ListedRow._fields[1:]]).where(
        derivatives.c.sha1.in_(narrowed_sha1s), *_build_row_conditions(list_filter, derivatives)
    )
    if list_filter.failed_only:
        row_query = row_query.where(derivatives.c.status != Status.SUCCESS)
    if list_filter.updated_since:
        row_query = row_query.where(derivatives.c.updated_at >= to_midnight(list_filter.updated_since))
    rows_by_sha1: dict[Sha1, dict[str, Sequence[Any]]] = {}
    for sha1, *values in connection.execute(row_query).all():
        rows_by_sha1.setdefault(sha1, {})[values[0]] = values
    if not rows_by_sha1:
        return []
    document_rows = connection.execute(_build_document_query(list_filter, list(rows_by_sha1))).all()
    flags_by_sha1 = _select_flags(connection, [document.sha1 for document in document_rows])
    matches = {}
    for sha1, url, path, source, received_at, is_truncated, declared_type, text_status in document_rows:
        is_supported = is_supported_format(text_status, declared_type)
        row_values = filter(None, map(rows_by_sha1[sha1].get, Asset))
        rows = [ListedRow(classify_status(values[1], is_supported), *values) for values in row_values]
        if list_filter.failed_only:
            rows = [row for row in rows if row.state is DerivativeState.FAILED]
        flags = flags_by_sha1.get(sha1, set()) | ({Flag.TRUNCATED.value} if is_truncated else set())
        if rows:
            matches[sha1] = ListedDocument(
                sha1, url or "", path or "", source, received_at, sorted(flags), rows
            )
    return [matches[sha1] for sha1 in sha1s if sha1 in matches]


def _select_flags(connection: sa.Connection, sha1s: Sequence[Sha1]) -> dict[Sha1, set[str]]:
    query = sa.select(derivatives.c.sha1, derivatives.c.flags).where(
        derivatives.c.sha1.in_(sha1s), derivatives.c.flags != ""
    )
    flags_by_sha1: dict[Sha1, set[str]] = {}
    for sha1, flags in connection.execute(query).all():
        flags_by_sha1.setdefault(sha1, set()).update(flags.split(","))
    return flags_by_sha1


def _build_document_query(list_filter: ListFilter, sha1s: Sequence[Sha1]) -> sa.Select[*tuple[Any, ...]]:
    url: sa.ColumnElement[Any] = _select_first_url()
    if hosts := list_filter.hosts:
        names_host = sa.or_(*(captures.c.url.icontains(host, autoescape=True) for host in hosts))
        url = sa.func.coalesce(_select_first_url(names_host), url)
    text_status = sa.select(derivatives.c.status).where(
        derivatives.c.sha1 == documents.c.sha1, derivatives.c.asset == Asset.TEXT
    )
    return sa.select(
        documents.c.sha1,
        url,
        _select_first_path(),
        *documents.c["source", "received_at", "truncated", "declared_type"],
        text_status.scalar_subquery(),
    ).where(documents.c.sha1.in_(sha1s))


def _build_document_conditions(list_filter: ListFilter) -> list[sa.ColumnElement[bool]]:
    source = list_filter.selection.source
    conditions = [documents.c.source == source] if source else []
    for facet, values in ((Facet.HOST, list_filter.hosts), (Facet.FLAG, list_filter.flags)):
        if values:
            entry = sa.select(facets.c.term).where(
                facets.c.term.in_([compute_term(facet, value) for value in values]),
                facets.c.received_at == documents.c.received_at,
                facets.c.sha1 == documents.c.sha1,
            )
            # PostgreSQL can turn EXISTS into a hash join, which reads every entry of the term.
            conditions.append(entry.limit(1).scalar_subquery().is_not(None))
    return conditions


def _select_first_url(*conditions: sa.ColumnElement[bool]) -> sa.ScalarSelect[str]:
    sample = select_sample(*conditions)
    return _select_earliest(sample, sample.c.url)


def _select_first_path() -> sa.ScalarSelect[str]:
    sample = select_sample()
    return _select_earliest(sample, sample.c.record_id, sample.c.url == "")


def _select_earliest(
    sample: sa.Subquery, column: sa.ColumnElement[str], *conditions: sa.ColumnElement[bool]
) -> sa.ScalarSelect[str]:
    """Select `column` of the earliest capture in which it is not empty."""
    query = sa.select(column).where(column != "", *conditions)
    return query.order_by(sample.c.captured_at, column).limit(1).scalar_subquery()
