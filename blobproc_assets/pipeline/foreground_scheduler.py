"""The scheduler of a command, which starts batches until the queue is empty. `up` uses sensors instead."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.queue import Scope
from blobproc_assets.installation import Installation
from blobproc_assets.models import Lane, Priority, utc_now
from blobproc_assets.pipeline import batches, lane_state
from blobproc_assets.pipeline.batches import Batch
from blobproc_assets.pipeline.lane_state import BlockReason
from blobproc_assets.pipeline.reservations import exclude_reserved

_POLL_INTERVAL_S = 0.5
_START_INTERVAL_S = 3
"""The minimum time between a lane's batches while its queue is growing."""
_RECHECK_INTERVAL_S = 2
_OUTAGE_TIMEOUT_S = 8


@dataclass(frozen=True, slots=True)
class _BlockedLane:
    block_reason: BlockReason
    blocked_at: float
    checked_at: float

    @property
    def is_abandoned(self) -> bool:
        """The command no longer waits for this lane."""
        return not self.block_reason.is_outage or self.checked_at - self.blocked_at > _OUTAGE_TIMEOUT_S


class ForegroundScheduler:
    def __init__(
        self,
        installation: Installation,
        scope: Scope,
        execute_batch: Callable[[Batch], None],
        reap_dead_runs: Callable[[], None],
    ) -> None:
        self._installation, self._scope = installation, scope
        self._execute_batch, self._reap_dead_runs = execute_batch, reap_dead_runs
        self._runs: dict[Future[None], Lane] = {}
        self._started_at = dict.fromkeys(Lane, 0.0)
        self._blocked_lanes: dict[Lane, _BlockedLane] = {}

    def run(self, feed: Callable[[], object]) -> dict[Lane, BlockReason]:
        """Drain the queue while `feed` adds to it in a thread. Return the lanes that still have work."""
        stopping = self._installation.stopping
        # One more run per priority class, as a run outlives its lease for a moment.
        max_run_count = len(Lane) * len(Priority) * (self._installation.settings.processing.runs + 1)
        with ThreadPoolExecutor(max_run_count + 1) as executor:
            feed_future: Future[Any] = executor.submit(feed)
            try:
                while not stopping.is_set() and self._start_batches(executor, feed_future.done()):
                    if pending_futures := [
                        future for future in (feed_future, *self._runs) if not future.done()
                    ]:
                        wait(pending_futures, _POLL_INTERVAL_S, FIRST_COMPLETED)
                    elif not self._runs:  # the remaining rows are deferred, or leased by another process
                        stopping.wait(_POLL_INTERVAL_S)
            except BaseException:
                stopping.set()
                raise
        for future in (*self._runs, feed_future):
            future.result()
        block_reasons = {lane: blocked.block_reason for lane, blocked in self._blocked_lanes.items()}
        for lane in set(Lane) - block_reasons.keys():
            if reason := queue.get_deferral_reason(self._installation.catalog, lane, self._scope):
                block_reasons[lane] = BlockReason(reason, is_outage=True)
        return block_reasons

    def _start_batches(self, executor: ThreadPoolExecutor, is_feed_done: bool) -> bool:
        """Start at most one batch in each lane. Return True while there is work to wait for."""
        catalog = self._installation.catalog
        for future in [future for future in self._runs if future.done()]:
            del self._runs[future]
            future.result()
        if is_feed_done and not self._scope.queued_by:
            # Later arrivals are left to `up` or to the next command, so that this one ends.
            self._scope = replace(self._scope, queued_by=utc_now())
        if not self._runs:
            self._reap_dead_runs()
        scope = exclude_reserved(self._installation, lane_state.restrict_scope(catalog, self._scope))
        for lane in Lane:
            if self._is_due(lane, is_feed_done) and (batch := self._lease_batch(lane, scope)):
                self._runs[executor.submit(self._run_batch, batch)] = lane
                self._started_at[lane] = time.monotonic()
        abandoned_lanes = {lane for lane, blocked in self._blocked_lanes.items() if blocked.is_abandoned}
        return (
            not is_feed_done
            or bool(self._runs)
            or queue.has_work(catalog, set(Lane) - abandoned_lanes, scope)
        )

    def _is_due(self, lane: Lane, is_feed_done: bool) -> bool:
        if blocked := self._blocked_lanes.get(lane):
            return time.monotonic() - blocked.checked_at > _RECHECK_INTERVAL_S
        is_queue_growing = not is_feed_done or any(other is not lane for other in self._runs.values())
        return not is_queue_growing or time.monotonic() - self._started_at[lane] >= _START_INTERVAL_S

    def _lease_batch(self, lane: Lane, scope: Scope) -> Batch | None:
        blocked = self._blocked_lanes.pop(lane, None)
        outcome = batches.lease_next_batch(self._installation, lane, scope)
        catalog = self._installation.catalog
        if isinstance(outcome, Batch) and lane_state.BLOCK_REASONS.load(catalog, lane):
            lane_state.BLOCK_REASONS.delete(catalog, lane)
        if isinstance(outcome, BlockReason):
            if not blocked and lane not in lane_state.load_pauses(catalog):  # for `list`, after this command
                lane_state.BLOCK_REASONS.save(catalog, lane, outcome.reason)
            now = time.monotonic()
            self._blocked_lanes[lane] = _BlockedLane(outcome, blocked.blocked_at if blocked else now, now)
        return outcome if isinstance(outcome, Batch) else None

    def _run_batch(self, batch: Batch) -> None:
        try:
            self._execute_batch(batch)
        finally:
            queue.release_lease(self._installation.catalog, batch.lease.id)
