"""Selects derivative rows across the archive, for `retry`, `rerun`, `rollback`, `verify` and exports."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from itertools import batched

import sqlalchemy as sa

from blobproc_assets.catalog.counters import Total, get_totals
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.rows import ABSENT, ROUTINE
from blobproc_assets.catalog.schema.core import counters, derivatives, documents
from blobproc_assets.models import Asset, Sha1, Status

_DOCUMENTS_PER_QUERY = 20_000
_ALL_SHARDS = ("0", "f")


@dataclass(frozen=True, slots=True)
class Selection:
    """A conjunction of filters on derivative rows. An empty filter matches every row."""

    asset: Asset
    statuses: Collection[Status] = ()
    includes_placeholders: bool = False
    """Matches the pending rows that a rerun inserted for an absent asset, despite `statuses`."""
    version: str = ""
    """A producer, its name, or a version in it: `grobid/0.8.1`, `grobid`, `0.8.1`."""
    excluded_producer_prefix: str = ""
    produced_by: Collection[str] = ()
    """Matches a row whose last attempt used one of these producer versions and gave the stored result."""
    excluded_producer_versions: Collection[str] = ()
    outdated_producers: Collection[str] = ()
    """A successful result of one of these matches despite `excluded_producer_versions`."""
    source: str = ""
    since: date | None = None
    """`since` and `until` are the first and last day of receipt, in UTC."""
    until: date | None = None
    sha1s: Collection[Sha1] = ()
    shards: tuple[str, str] = _ALL_SHARDS
    """The first and last SHA1 prefix."""
    has_previous_version: bool = False
    """Matches only rows whose previous version is retained for rollback."""
    replaced_by_rerun: bool = False
    """Matches only rows that a rerun or a retry replaced."""

    def _build_condition(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.and_(table.c.asset == self.asset, *self.to_result_conditions(table))

    def to_result_conditions(self, table: sa.Table) -> list[sa.ColumnElement[bool]]:
        """Return the conditions on status and producer, for `derivatives` or `counters`."""
        conditions: list[sa.ColumnElement[bool]] = []
        if self.statuses:
            has_status = table.c.status.in_(list(self.statuses))
            is_placeholder = table.c.producer_version == ABSENT
            conditions.append(has_status | is_placeholder if self.includes_placeholders else has_status)
        if self.version:
            words = sa.literal(" ") + table.c.producer + " "
            patterns = (f" {self.version} ", f" {self.version}/", f"/{self.version} ")
            conditions.append(sa.or_(*(words.contains(pattern, autoescape=True) for pattern in patterns)))
        if self.excluded_producer_prefix:
            conditions.append(~table.c.producer.startswith(self.excluded_producer_prefix, autoescape=True))
        if self.produced_by:
            producer = table.c.producer + " "
            matches = (
                (table.c.producer_version == producer_version)
                & producer.startswith(f"{producer_version} ", autoescape=True)
                for producer_version in self.produced_by
            )
            conditions.append(sa.or_(*matches))
        if self.excluded_producer_versions:
            is_untried = table.c.producer_version.not_in(list(self.excluded_producer_versions))
            has_outdated_producer = table.c.producer.in_(list(self.outdated_producers))
            conditions.append(is_untried | ((table.c.status == Status.SUCCESS) & has_outdated_producer))
        return conditions

    def to_period_conditions(self, received_at: sa.ColumnElement[datetime]) -> list[sa.ColumnElement[bool]]:
        conditions = [received_at >= to_midnight(self.since)] if self.since else []
        if self.until:
            conditions.append(received_at <= datetime.combine(self.until, time.max, UTC))
        return conditions

    def covers_shard(self, sha1: Sha1) -> bool:
        return self.shards[0] <= sha1 <= self.shards[1].ljust(40, "f")

    def to_counter_condition(self) -> sa.ColumnElement[bool]:
        """Return the condition on `counters`, which ignores `sha1s`, `shards` and the rollback filters."""
        return sa.and_(
            self._build_condition(counters),
            counters.c.source == self.source if self.source else sa.true(),
            counters.c.day.between(self.since or date.min, self.until or date.max),
        )

    def to_query(self) -> sa.Select[Sha1, int]:
        conditions = [self._build_condition(derivatives)]
        if self.source:
            conditions.append(documents.c.source == self.source)
        conditions += self.to_period_conditions(documents.c.received_at)
        if self.has_previous_version:
            conditions.append(derivatives.c.previous.is_not(None))
        if self.replaced_by_rerun:
            conditions.append(derivatives.c.previous[ROUTINE].as_boolean().is_(None))
        join = derivatives.join(documents, documents.c.sha1 == derivatives.c.sha1)
        return sa.select(derivatives.c.sha1, documents.c.size).select_from(join).where(*conditions)


def to_midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def count_selection(catalog: Catalog, selection: Selection) -> Total:
    if selection.shards == _ALL_SHARDS and not (selection.sha1s or selection.has_previous_version):
        return get_totals(catalog, where=selection.to_counter_condition()).get((), Total(0, 0))
    count = total_bytes = 0
    for _, size in _iter_matches(catalog, selection, _DOCUMENTS_PER_QUERY):
        count, total_bytes = count + 1, total_bytes + size
    return Total(count, total_bytes)


def select_documents(selection: Selection) -> Selection:
    """Select the `pdf` rows, which every document has, under the document filters of `selection`."""
    return replace(selection, asset=Asset.PDF, statuses=())


def count_absent(catalog: Catalog, selection: Selection) -> Total:
    """Count the documents that have no row for the asset. They match the status `pending`."""
    if selection.version or (selection.statuses and Status.PENDING not in selection.statuses):
        return Total(0, 0)
    if (
        selection.shards != _ALL_SHARDS
        and not count_absent(catalog, replace(selection, shards=_ALL_SHARDS)).documents
    ):
        return Total(0, 0)  # avoids two scans
    present = count_selection(catalog, replace(selection, statuses=()))
    total = count_selection(catalog, select_documents(selection))
    return Total(
        max(0, total.documents - present.documents), max(0, total.original_bytes - present.original_bytes)
    )


def iter_selection(
    catalog: Catalog, selection: Selection, documents_per_query: int = _DOCUMENTS_PER_QUERY
) -> Iterator[Sha1]:
    """Yield the matching SHA1s in order. Each query is short, so the caller may be slow and edit the rows."""
    if get_totals(catalog, where=selection.to_counter_condition()):
        yield from (sha1 for sha1, _ in _iter_matches(catalog, selection, documents_per_query))


def _iter_matches(catalog: Catalog, selection: Selection, range_size: int) -> Iterator[tuple[Sha1, int]]:
    query = selection.to_query().order_by(derivatives.c.sha1)
    sha1_conditions = (
        derivatives.c.sha1.in_(batch)
        for batch in batched(
            sorted(sha1 for sha1 in selection.sha1s if selection.covers_shard(sha1)), QUERY_BATCH_SIZE
        )
    )
    for condition in (
        sha1_conditions if selection.sha1s else _iter_key_ranges(catalog, selection.shards, range_size)
    ):
        with catalog.connect() as connection:
            rows = connection.execute(query.where(condition)).all()
        yield from ((sha1, size) for sha1, size in rows)


def _iter_key_ranges(
    catalog: Catalog, shards: tuple[str, str], range_size: int
) -> Iterator[sa.ColumnElement[bool]]:
    """Yield SHA1 ranges of bounded size. A LIMIT alone would scan the whole table for a rare match."""
    # A prefix sorts before every SHA1 that starts with it.
    start, last = shards[0], shards[1].ljust(40, "f")
    while start < last:
        remaining_query = sa.select(documents.c.sha1).where(
            documents.c.sha1 > start, documents.c.sha1 <= last
        )
        with catalog.connect() as connection:
            end = (
                connection.scalar(remaining_query.order_by(documents.c.sha1).offset(range_size).limit(1))
                or last
            )
        yield (derivatives.c.sha1 > start) & (derivatives.c.sha1 <= end)
        start = end
