"""Queries whose cost is independent of the catalog's size: the oldest queued row, a sample."""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.core import WAITING, derivatives
from blobproc_assets.catalog.selection import Selection, count_selection, iter_selection
from blobproc_assets.models import Asset, Lane, Priority, Sha1

_SHA1_COUNT = 16**40


def get_oldest_queue_time(catalog: Catalog, lane: Lane) -> datetime | None:
    """Return the earliest `queued_at` in `lane`, excluding reruns, which are expected to wait."""
    order = (derivatives.c.priority, derivatives.c.queued_at)
    in_lane = sa.select(*order).where(WAITING, derivatives.c.lane == lane).order_by(*order).limit(1)
    queue_times = []
    with catalog.connect() as connection:
        for asset in Asset:
            # The index is sorted by age only within a priority, so query each priority in turn.
            rank = int(Priority.LIVE)
            while row := connection.execute(
                in_lane.where(derivatives.c.asset == asset, order[0].between(rank, Priority.RERUN - 1))
            ).first():
                queue_times.append(row.queued_at)
                rank = row.priority + 1
    return min(queue_times, default=None)


def sample_selection(
    catalog: Catalog, selection: Selection, max_scanned: int | None = None
) -> Iterator[Sha1]:
    """Yield the selection in SHA1 order from a random start, wrapping around once.

    SHA1s are uniformly distributed, so the first N results are an unbiased sample. The scan stops after
    about `max_scanned` documents, however few have matched.
    """
    range_size = _SHA1_COUNT
    if max_scanned and (total := count_selection(catalog, Selection(Asset.PDF)).documents) > max_scanned:
        range_size = _SHA1_COUNT * max_scanned // total
    start = random.randrange(_SHA1_COUNT)
    for first, last in ((start, min(start + range_size, _SHA1_COUNT)), (0, start + range_size - _SHA1_COUNT)):
        if first < last:
            yield from iter_selection(
                catalog, replace(selection, shards=(f"{first:040x}", f"{last - 1:040x}"))
            )
