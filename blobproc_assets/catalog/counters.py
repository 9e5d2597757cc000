"""Running counts of derivative rows, so that reports take constant time at any archive size."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.schema.core import counters
from blobproc_assets.models import Asset, Flag, Status


class _CounterKey(NamedTuple):
    asset: str
    status: str
    producer: str
    producer_version: str
    flags: str
    lane: str
    source: str
    day: date


class CounterDeltas:
    def __init__(self) -> None:
        self._documents: Counter[_CounterKey] = Counter()
        self._bytes: Counter[_CounterKey] = Counter()

    def add(self, document: Document, row: DerivativeRow, sign: int) -> None:
        lane, day = row.lane or "", document.received_at.date()
        flags = ",".join(sorted(row.flags | {Flag.TRUNCATED} if document.truncated else row.flags))
        key = _CounterKey(
            row.asset,
            row.status,
            row.producer,
            row.producer_version,
            flags,
            lane,
            document.source,
            day,
        )
        self._documents[key] += sign
        self._bytes[key] += sign * document.size

    def write(self, connection: sa.Connection) -> None:
        """Apply the deltas in key order. Call last in the transaction, so that writers cannot deadlock."""
        rows = [
            key._asdict() | {"documents": change, "original_bytes": self._bytes[key]}
            for key, change in sorted(self._documents.items())
            if change or self._bytes[key]
        ]
        if rows:
            insert = build_upsert(connection, counters)
            sums = {
                name: counters.c[name] + insert.excluded[name] for name in ("documents", "original_bytes")
            }
            connection.execute(insert.on_conflict_do_update(list(counters.primary_key), set_=sums), rows)
        if decremented_rows := [row for row in rows if row["documents"] < 0]:
            matches_key = (column == sa.bindparam(column.key) for column in counters.primary_key)
            connection.execute(
                sa.delete(counters).where(counters.c.documents == 0, *matches_key), decremented_rows
            )


@dataclass(frozen=True, slots=True)
class Total:
    documents: int
    original_bytes: int


def get_totals(
    catalog: Catalog, *group_by: str, where: sa.ColumnElement[bool] | None = None
) -> dict[tuple[str, ...], Total]:
    """Sum the counters, grouped by any primary key columns of the `counters` table."""
    groups = [counters.c[name] for name in group_by]
    query = sa.select(*groups, sa.func.sum(counters.c.documents), sa.func.sum(counters.c.original_bytes))
    query = query.where(sa.true() if where is None else where).group_by(*groups).order_by(*groups)
    with catalog.connect() as connection:
        rows = connection.execute(query).all()
    return {tuple(map(str, row[:-2])): Total(int(row[-2]), int(row[-1])) for row in rows if row[-2]}


def count_by_asset(
    catalog: Catalog, column: str, status: Status | None = None
) -> dict[Asset, dict[str, int]]:
    where = counters.c.status == status if status else None
    counts: dict[Asset, dict[str, int]] = {asset: {} for asset in Asset}
    for (asset, value), total in get_totals(catalog, "asset", column, where=where).items():
        if value:
            counts[Asset(asset)][value] = total.documents
    return counts
