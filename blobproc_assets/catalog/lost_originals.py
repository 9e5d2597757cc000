"""Queries for originals that were once stored and are now recorded as lost."""

from datetime import UTC, date, datetime, time, timedelta

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.core import captures, counters, derivatives, documents
from blobproc_assets.models import Asset, Sha1, Status

# A document adopted without its original is also pending and unqueued, but its size is 0.
_IS_LOST = sa.and_(
    derivatives.c.asset == Asset.PDF,
    derivatives.c.status == Status.PENDING,
    derivatives.c.lane.is_(None),
    documents.c.size > 0,
)
_SELECT_LOST = sa.select(documents.c.sha1).where(derivatives.c.sha1 == documents.c.sha1, _IS_LOST)


def get_lost_bytes_by_day(catalog: Catalog) -> dict[date, int]:
    """Return the total size of the lost originals by day of receipt, from the counters."""
    query = sa.select(counters.c.day, sa.func.sum(counters.c.original_bytes)).where(
        counters.c.asset == Asset.PDF,
        counters.c.status == Status.PENDING,
        counters.c.lane == "",
        counters.c.original_bytes > 0,
    )
    with catalog.connect() as connection:
        return {day: int(size) for day, size in connection.execute(query.group_by(counters.c.day))}


def _select_lost_on(arrival_day: date) -> sa.Select[Sha1]:
    start = datetime.combine(arrival_day, time(), UTC)
    return _SELECT_LOST.where(documents.c.received_at.between(start, start + timedelta(days=1)))


def find_lost_original(catalog: Catalog, arrival_day: date) -> Sha1 | None:
    with catalog.connect() as connection:
        return connection.scalars(_select_lost_on(arrival_day).limit(1)).first()


def find_warcs_with_lost_originals(catalog: Catalog, arrival_day: date, source: str) -> set[str]:
    """Return the WARC files, imported with the label `source`, that contain a lost original of that day."""
    query = sa.select(captures.c.warc).where(
        captures.c.sha1.in_(_select_lost_on(arrival_day)),
        captures.c.source == source,
        captures.c.warc != "",
        captures.c.declared_type != "warc/revisit",
    )
    with catalog.connect() as connection:
        return set(connection.scalars(query.distinct()))


def is_original_lost(catalog: Catalog, sha1: Sha1) -> bool:
    with catalog.connect() as connection:
        return connection.scalar(_SELECT_LOST.where(documents.c.sha1 == sha1)) is not None
