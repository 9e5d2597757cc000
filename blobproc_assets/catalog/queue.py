"""The work queue: derivative rows wait in a lane, and a lease assigns a batch of them to one run."""

import os
import socket
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import batched

import psutil
import sqlalchemy as sa

from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.schema.base import UtcDateTime
from blobproc_assets.catalog.schema.core import WAITING, derivatives, documents, leases
from blobproc_assets.models import Asset, Lane, Priority, Sha1, utc_now


@dataclass(frozen=True, slots=True)
class Scope:
    """The subset of the queue that a command or run processes."""

    assets: Collection[Asset] = tuple(Asset)
    queued_since: datetime | None = None
    queued_by: datetime | None = None
    reruns: bool = True
    excluded_periods: tuple[tuple[datetime, datetime | None], ...] = ()
    """Rows other than uploads are excluded if they were queued between a start and an optional end."""

    def to_condition(self) -> sa.ColumnElement[bool]:
        return sa.and_(
            derivatives.c.asset.in_(list(self.assets)),
            derivatives.c.queued_at >= self.queued_since if self.queued_since else sa.true(),
            derivatives.c.queued_at <= self.queued_by if self.queued_by else sa.true(),
            sa.true() if self.reruns else derivatives.c.priority < Priority.RERUN,
            *(
                (derivatives.c.priority < Priority.BACKFILL)
                | (derivatives.c.queued_at < start)
                | (derivatives.c.queued_at > end if end else sa.false())
                for start, end in self.excluded_periods
            ),
        )


FULL_SCOPE = Scope()
MAX_AWAITED_DEFERRAL = timedelta(seconds=30)
"""A command does not wait for rows that are deferred for longer than this."""


@dataclass(frozen=True, slots=True)
class QueuedDocument:
    sha1: Sha1
    priority: int
    queued_at: datetime


@dataclass(frozen=True, slots=True)
class Lease:
    lane: Lane | None
    """None for a run that processes no lane and uses the lease only as a heartbeat."""
    priority: int
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    run_id: str | None = None
    machine: str | None = None
    pid: int | None = None
    created_at: datetime = field(default_factory=utc_now)
    renewed_at: datetime = field(default_factory=utc_now)

    def is_expired(self, timeout_s: float) -> bool:
        if self.pid and self.machine == get_machine_id() and not _is_running(self.pid):
            return True
        return (utc_now() - self.renewed_at).total_seconds() > timeout_s


def get_machine_id() -> str:
    """Return an id that two processes share only if they are on the same host and in one PID namespace."""
    namespace = "/proc/self/ns/pid"
    return f"{socket.gethostname()} {os.path.realpath(namespace).rpartition('/')[2]}"


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


_IS_DUE = derivatives.c.not_before.is_(None) | (
    derivatives.c.not_before <= sa.bindparam("now", callable_=utc_now, type_=UtcDateTime)
)


def peek_queue(catalog: Catalog, lane: Lane, limit: int, scope: Scope = FULL_SCOPE) -> list[QueuedDocument]:
    """Return the next `limit` documents in `lane`. The cost is independent of the queue's length."""
    query = _build_head_query(lane, limit, replace(scope, assets=frozenset(scope.assets)))
    with catalog.connect() as connection:
        return [QueuedDocument(*row) for row in connection.execute(query)]


@lru_cache(maxsize=64)  # called several times a second, and slower to build than to execute
def _build_head_query(lane: Lane, limit: int, scope: Scope) -> sa.Select[Sha1, int, datetime]:
    order = (derivatives.c.priority, derivatives.c.queued_at)
    in_lane = sa.select(derivatives.c.sha1, *order).where(WAITING, derivatives.c.lane == lane, _IS_DUE)
    # One subquery per asset, so that the index provides the order.
    asset_queries = (in_lane.where(replace(scope, assets=[asset]).to_condition()) for asset in scope.assets)
    heads = sa.union_all(
        *(asset_query.order_by(*order).limit(limit).subquery().select() for asset_query in asset_queries)
    ).subquery()
    sort_keys = (sa.func.min(heads.c.priority), sa.func.min(heads.c.queued_at))
    return sa.select(heads.c.sha1, *sort_keys).group_by(heads.c.sha1).order_by(*sort_keys).limit(limit)


def has_work(catalog: Catalog, lanes: Collection[Lane], scope: Scope) -> bool:
    """Return whether `lanes` have rows that are due, leased, or deferred by up to `MAX_AWAITED_DEFERRAL`."""
    is_due_soon = derivatives.c.not_before.is_(None) | (
        derivatives.c.not_before <= utc_now() + MAX_AWAITED_DEFERRAL
    )
    in_lanes = derivatives.c.lane.in_(list(lanes))
    query = sa.select(derivatives.c.sha1).where(in_lanes, scope.to_condition(), is_due_soon).limit(1)
    states = (WAITING, derivatives.c.lease_id.is_not(None))
    with catalog.connect() as connection:
        # One statement, so that a row that changes state concurrently is not missed.
        return bool(connection.scalar(sa.select(sa.or_(*(query.where(state).exists() for state in states)))))


def get_deferral_reason(catalog: Catalog, lane: Lane, scope: Scope) -> str | None:
    """Return the reason of one deferred row in `lane`, or None if no row is deferred."""
    query = sa.select(derivatives.c.reason).where(
        WAITING, derivatives.c.lane == lane, scope.to_condition(), ~_IS_DUE
    )
    with catalog.connect() as connection:
        reason: str | None = connection.scalar(query.limit(1))
    return reason


def list_queued_reruns(catalog: Catalog, asset: Asset) -> list[Sha1]:
    """Return the SHA1s that reruns have queued, one batch at a time. Excludes upgrades of built-in TEI."""
    query = sa.select(derivatives.c.sha1).where(
        derivatives.c.lane.in_(list(Lane)),
        derivatives.c.asset == asset,
        derivatives.c.priority == Priority.RERUN,
    )
    with catalog.connect() as connection:
        states = (WAITING, derivatives.c.lease_id.is_not(None))
        return [sha1 for state in states for sha1 in connection.scalars(query.where(state))]


def open_lease(catalog: Catalog, lease: Lease) -> Lease:
    with catalog.begin() as connection:
        connection.execute(
            sa.insert(leases), {column.name: getattr(lease, column.name) for column in leases.c}
        )
    return lease


def claim_documents(
    catalog: Catalog, lease: Lease, sha1s: Collection[Sha1], scope: Scope = FULL_SCOPE
) -> dict[Sha1, set[Asset]]:
    """Add the due rows of `sha1s` in the lease's lane to `lease`. Return the claimed assets by SHA1."""
    assets_by_sha1: dict[Sha1, set[Asset]] = {sha1: set() for sha1 in sha1s}
    for batch in batched(sha1s, QUERY_BATCH_SIZE):
        # `lane || ''` keeps the planner on the primary key; the queue's index would scan the backlog.
        is_available = (
            derivatives.c.lease_id.is_(None) & (derivatives.c.lane.concat("") == lease.lane) & _IS_DUE
        )
        update = sa.update(derivatives).where(
            derivatives.c.sha1.in_(batch), is_available, scope.to_condition()
        )
        with catalog.begin() as connection:
            if not _update_renewal_time(connection, lease.id):
                break
            _lock_documents(connection, documents.c.sha1.in_(batch))
            update = update.values(lease_id=lease.id).returning(derivatives.c.sha1, derivatives.c.asset)
            for sha1, asset in connection.execute(update):
                assets_by_sha1[sha1].add(Asset(asset))
    return {sha1: assets for sha1, assets in assets_by_sha1.items() if assets}


def _lock_documents(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    if connection.dialect.name != "sqlite":
        connection.execute(
            sa.select(documents.c.sha1).where(condition).order_by(documents.c.sha1).with_for_update()
        )


def list_leased(catalog: Catalog, lease_id: str) -> list[Sha1]:
    """Return the SHA1s that still have rows in the lease, in queue order."""
    query = sa.select(derivatives.c.sha1).where(derivatives.c.lease_id == lease_id)
    with catalog.connect() as connection:
        return list(
            dict.fromkeys(connection.scalars(query.order_by(derivatives.c.priority, derivatives.c.queued_at)))
        )


def acquire_lease(catalog: Catalog, lease_id: str, run_id: str) -> Lease | None:
    """Assign the lease to this process. Return None if it was released or belongs to another run."""
    owner_values = {
        "run_id": run_id,
        "machine": get_machine_id(),
        "pid": os.getpid(),
        "renewed_at": utc_now(),
    }
    update = sa.update(leases).where(leases.c.id == lease_id, leases.c.run_id.is_(None))
    with catalog.begin() as connection:
        row = connection.execute(update.values(owner_values).returning(leases)).first()
    return _to_lease(row) if row else None


def renew_lease(catalog: Catalog, lease_id: str) -> bool:
    with catalog.begin() as connection:
        return _update_renewal_time(connection, lease_id)


def _update_renewal_time(connection: sa.Connection, lease_id: str) -> bool:
    renewal = sa.update(leases).where(leases.c.id == lease_id).values(renewed_at=utc_now())
    return bool(connection.execute(renewal).rowcount)


def release_lease(catalog: Catalog, lease_id: str) -> None:
    """Delete the lease. Its unfinished rows return to their previous positions in the queue."""
    in_lease = derivatives.c.lease_id == lease_id
    with catalog.begin() as connection:
        connection.execute(sa.delete(leases).where(leases.c.id == lease_id))
        _lock_documents(connection, documents.c.sha1.in_(sa.select(derivatives.c.sha1).where(in_lease)))
        connection.execute(sa.update(derivatives).where(in_lease).values(lease_id=None))


def release_expired_leases(catalog: Catalog, timeout_s: float) -> None:
    """Release the leases of dead processes. The orchestration layer marks their runs as failed."""
    for lease in list_open_leases(catalog):
        if lease.lane and lease.is_expired(timeout_s):
            release_lease(catalog, lease.id)


def list_open_leases(catalog: Catalog) -> list[Lease]:
    """No lease can be renewed during a rebuild of the catalog, so the rebuild counts as a renewal."""
    with catalog.connect() as connection:
        open_leases = [_to_lease(row) for row in connection.execute(sa.select(leases))]
    if open_leases and (blocked_at := catalog.get_maintenance_time()):
        return [replace(lease, renewed_at=max(lease.renewed_at, blocked_at)) for lease in open_leases]
    return open_leases


def _to_lease(row: sa.Row[*tuple[object, ...]]) -> Lease:
    return Lease(**{**row._asdict(), "lane": row.lane and Lane(row.lane)})
