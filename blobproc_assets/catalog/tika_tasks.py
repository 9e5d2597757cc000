"""The queue of tuples that `/async` accepted. Every stage is idempotent, so tasks are not leased."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Self

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.tika import tika_tasks as tasks
from blobproc_assets.models import Sha1, utc_now

_MIN_DEFERRAL, _MAX_DEFERRAL = timedelta(seconds=1), timedelta(minutes=5)
_FAILURE_RETENTION = timedelta(days=30)


class Stage(StrEnum):
    FETCHING = "fetching"
    PARSING = "parsing"
    EMITTING = "emitting"
    FAILED = "failed"


OPEN_STAGES = (Stage.FETCHING, Stage.PARSING, Stage.EMITTING)


@dataclass(frozen=True, slots=True)
class TikaTask:
    id: int
    request: str
    stage: Stage
    sha1: Sha1 | None
    reason: str
    created_at: datetime
    staged_at: datetime
    due_at: datetime

    def with_stage(self, stage: Stage, reason: str = "") -> Self:
        return replace(self, stage=stage, reason=reason, staged_at=utc_now(), due_at=utc_now())

    def to_deferred(self, reason: str = "") -> Self:
        """Return the task deferred by a fifth of its time in the current stage, within fixed bounds."""
        delay = min(max((utc_now() - self.staged_at) / 5, _MIN_DEFERRAL), _MAX_DEFERRAL)
        return replace(self, reason=reason, due_at=utc_now() + delay)


def add_tasks(catalog: Catalog, requests: Sequence[str], capacity: int) -> int | None:
    """Insert all `requests` and return None, or insert none and return the insufficient free capacity."""
    times = dict.fromkeys(("created_at", "staged_at", "due_at"), utc_now())
    rows = [{"request": request, "stage": Stage.FETCHING, "reason": "", **times} for request in requests]
    is_expired = (tasks.c.stage == Stage.FAILED) & (tasks.c.due_at < utc_now() - _FAILURE_RETENTION)
    with catalog.begin() as connection:
        if (free_capacity := _get_free_capacity(connection, capacity, len(rows))) < len(rows):
            return max(free_capacity, 0)
        connection.execute(sa.delete(tasks).where(is_expired))
        if rows:
            connection.execute(sa.insert(tasks), rows)
    return None


def _get_free_capacity(connection: sa.Connection, capacity: int, required: int) -> int:
    """Return a lower bound from the id range if that covers `required`, and otherwise count the rows."""
    first, last = (
        connection.scalar(sa.select(aggregate(tasks.c.id))) or 0 for aggregate in (sa.func.min, sa.func.max)
    )
    if (free_capacity := capacity - (last - first + 1)) >= required:
        return free_capacity
    return capacity - (
        connection.scalar(sa.select(sa.func.count()).where(tasks.c.stage.in_(OPEN_STAGES))) or 0
    )


def list_due_tasks(
    catalog: Catalog, stage: Stage, limit: int, due_by: datetime | None = None
) -> list[TikaTask]:
    query = sa.select(tasks).where(tasks.c.stage == stage, tasks.c.due_at <= (due_by or utc_now()))
    return _load_tasks(catalog, query.order_by(tasks.c.due_at).limit(limit))


def list_latest_failures(catalog: Catalog, limit: int) -> list[TikaTask]:
    failed_tasks = sa.select(tasks).where(tasks.c.stage == Stage.FAILED)
    return _load_tasks(catalog, failed_tasks.order_by(tasks.c.due_at.desc()).limit(limit))


def _load_tasks(catalog: Catalog, query: sa.Select[*tuple[object, ...]]) -> list[TikaTask]:
    with catalog.connect() as connection:
        rows = connection.execute(query).all()
    return [TikaTask(**{**row._asdict(), "stage": Stage(row.stage)}) for row in rows]


def count_by_stage(catalog: Catalog) -> dict[Stage, int]:
    with catalog.connect() as connection:
        rows = connection.execute(sa.select(tasks.c.stage, sa.func.count()).group_by(tasks.c.stage))
        return dict.fromkeys(Stage, 0) | {Stage(stage): count for stage, count in rows}


def list_deferral_reasons(catalog: Catalog, limit: int = 5) -> list[str]:
    """Return up to `limit` distinct reasons of deferred tasks."""
    reasons = sa.select(tasks.c.reason).where(tasks.c.stage.in_(OPEN_STAGES), tasks.c.reason != "")
    with catalog.connect() as connection:
        return list(connection.scalars(reasons.distinct().limit(limit)))


def make_open_tasks_due(catalog: Catalog) -> bool:
    """Set `due_at` of deferred tasks to now. Return True if any task is open."""
    is_open = tasks.c.stage.in_(OPEN_STAGES)
    with catalog.begin() as connection:
        connection.execute(
            sa.update(tasks).where(is_open, tasks.c.due_at > utc_now()).values(due_at=utc_now())
        )
        return bool(connection.scalar(sa.select(sa.exists().where(is_open))))


def update_tasks(
    catalog: Catalog, changed: Collection[TikaTask], finished: Collection[TikaTask] = ()
) -> None:
    rows = [asdict(task) | {"task": task.id} for task in sorted(changed, key=lambda task: task.id)]
    with catalog.begin() as connection:
        if rows:
            connection.execute(sa.update(tasks).where(tasks.c.id == sa.bindparam("task")), rows)
        connection.execute(sa.delete(tasks).where(tasks.c.id.in_([task.id for task in finished])))
