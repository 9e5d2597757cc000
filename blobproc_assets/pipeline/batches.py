"""Leases batches of documents from a lane, and processes them while the lease is renewed."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from blobproc_assets.catalog import derivatives, queue
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.queue import Lease, QueuedDocument, Scope
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.concurrency import repeat_in_background
from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane, Priority, Sha1, utc_now
from blobproc_assets.pipeline import lane_state
from blobproc_assets.pipeline.committer import ResultCallback, open_committer
from blobproc_assets.pipeline.lane_state import BlockReason
from blobproc_assets.pipeline.parse_lanes import ParseLane
from blobproc_assets.pipeline.writer import ArtifactWriter
from blobproc_assets.settings.model import ProcessingSettings

if TYPE_CHECKING:
    from blobproc_assets.pipeline.grobid_lane import GrobidLane

RATES = StateNamespace("rates", float)
"""Each lane's documents per second in its latest batch."""

_MAX_OCR_BATCH_SIZE = 20
_MIN_DOCUMENTS_FOR_RATE = 5
_RENEW_INTERVAL_S = 2
_POLL_INTERVAL_S = 0.5
_FILL_DELAY_S = 8
_STRAGGLER_AGE_S = 30


@dataclass(frozen=True, slots=True)
class Batch:
    lease: Lease
    sha1s: Sequence[Sha1]
    assets: Collection[Asset]


@dataclass(frozen=True, slots=True)
class LaneBusy:
    """The lane works, but its next batch must wait for the runs in progress."""

    reason: str


def lease_next_batch(
    installation: Installation,
    lane: Lane,
    scope: Scope,
    *,
    sha1s: Sequence[Sha1] | None = None,
    priority: int = Priority.LIVE,
    run_id: str | None = None,
    for_sensor: bool = False,
    check: bool = True,
) -> Batch | BlockReason | LaneBusy | None:
    """Lease the next batch of `lane`, or return why it cannot start. Return None if no row is due.

    The batch is the head of the queue, subject to `--runs`. A caller that is itself a run passes `sha1s`
    and their `priority` instead. The lease belongs to this process, unless `for_sensor` leaves it for a
    run to acquire. `check=False` skips `check_lane`, for a caller whose lane has just passed it.
    """
    catalog, processing = installation.catalog, installation.settings.processing
    if sha1s is None:
        head = _select_batch(catalog, processing, lane, scope, for_sensor)
        if isinstance(head, LaneBusy):
            return head
        if not head:
            return None
        sha1s, priority = [document.sha1 for document in head], head[0].priority
    if check and (block_reason := lane_state.check_lane(installation, lane)):
        return block_reason
    lease = Lease(lane, priority) if for_sensor else create_process_lease(lane, priority, run_id)
    return lease_batch(catalog, lease, sha1s, scope)


def _select_batch(
    catalog: Catalog, processing: ProcessingSettings, lane: Lane, scope: Scope, for_sensor: bool
) -> list[QueuedDocument] | LaneBusy:
    """Return the head of the queue, in one priority class so that uploads do not wait for a backlog."""
    # A busy lane is polled often, and its first document is enough to tell that it is busy.
    if not (head := queue.peek_queue(catalog, lane, 1, scope)):
        return []
    priority_class = Priority.from_rank(head[0].priority)
    if (run_count := _count_runs(catalog, lane, priority_class, for_sensor)) >= processing.runs:
        return LaneBusy(f"{run_count} runs are at work, and more documents wait for them.")
    size = min(processing.batch_size, _MAX_OCR_BATCH_SIZE) if lane is Lane.OCR else processing.batch_size
    is_recent = (utc_now() - head[0].queued_at).total_seconds() < _FILL_DELAY_S
    batch = [
        document
        for document in queue.peek_queue(catalog, lane, size, scope)
        if Priority.from_rank(document.priority) is priority_class
    ]
    # Each run of a sensor starts its own parser processes, so a busy lane lets the batch fill.
    if for_sensor and run_count and is_recent and len(batch) < size:
        return LaneBusy(f"Gathering the next batch: {len(batch)} documents so far.")
    return batch


def _count_runs(catalog: Catalog, lane: Lane, priority_class: Priority, for_sensor: bool) -> int:
    """Count the runs at least as urgent as `priority_class`: all for a sensor, and its own for a command."""
    process = queue.get_machine_id(), os.getpid()
    return sum(
        not _is_straggler(catalog, lease) if for_sensor else (lease.machine, lease.pid) == process
        for lease in queue.list_open_leases(catalog)
        if lease.lane is lane and Priority.from_rank(lease.priority) <= priority_class
    )


def _is_straggler(catalog: Catalog, lease: Lease) -> bool:
    """Return True if the run of `lease` waits for one last slow document. In OCR, all documents are slow."""
    is_old = (utc_now() - lease.created_at).total_seconds() >= _STRAGGLER_AGE_S
    if lease.lane is Lane.OCR or not (lease.pid and is_old):
        return False
    return len(queue.list_leased(catalog, lease.id)) <= 1


def lease_batch(catalog: Catalog, lease: Lease, sha1s: Sequence[Sha1], scope: Scope) -> Batch | None:
    """Open `lease` and claim the due rows of `sha1s`. Return None if there are none left to claim."""
    queue.open_lease(catalog, lease)
    if assets_by_sha1 := queue.claim_documents(catalog, lease, sha1s, scope):
        return Batch(lease, list(assets_by_sha1), set().union(*assets_by_sha1.values()))
    queue.release_lease(catalog, lease.id)
    return None


def create_process_lease(lane: Lane | None, priority: int, run_id: str | None = None) -> Lease:
    return Lease(lane, priority, run_id=run_id, machine=queue.get_machine_id(), pid=os.getpid())


@contextmanager
def hold_lease(installation: Installation, lease: Lease) -> Iterator[threading.Event]:
    """Renew an open lease during the block, then release it.

    Yield an event that is set on shutdown, when the lane is paused, or when the lease is lost.
    """
    stop, catalog, renewed_at = threading.Event(), installation.catalog, time.monotonic()
    pause_names = {str(lease.lane), lane_state.RERUN if lease.priority >= Priority.RERUN else ""}
    interval_s = min(_RENEW_INTERVAL_S, installation.settings.processing.lease / 3)

    def renew_if_due() -> None:
        nonlocal renewed_at
        if installation.stopping.is_set():
            stop.set()
        if time.monotonic() - renewed_at > interval_s:
            renewed_at = time.monotonic()
            with suppress(CatalogUnavailable):  # the next commit raises if the outage lasts
                is_renewed = queue.renew_lease(catalog, lease.id)
                if not is_renewed or pause_names & lane_state.load_pauses(catalog).keys():
                    stop.set()

    try:
        with repeat_in_background(renew_if_due, 0.1, stop):
            yield stop
    finally:
        with suppress(CatalogUnavailable):  # the lease expires instead
            queue.release_lease(catalog, lease.id)


def process_lease(
    installation: Installation,
    lease: Lease,
    writer: ArtifactWriter,
    on_results: ResultCallback = lambda _: None,
    claim_more: Callable[[threading.Event], Iterable[Sha1]] = lambda _: (),
) -> None:
    """Process the documents of `lease`, then those that `claim_more` adds to it, and release it.

    An error starts the lane's backoff, and leaves the remaining documents pending.
    """
    assert lease.lane
    catalog, started_at, document_count = installation.catalog, time.monotonic(), 0

    def load_leased_documents(stop: threading.Event) -> Iterator[Document]:
        nonlocal document_count
        sha1s = chain(queue.list_leased(catalog, lease.id), claim_more(stop))
        for document in derivatives.load_documents(catalog, sha1s):
            if document.get_leased_derivatives(lease.id):
                document_count += 1
                yield document

    lane_class = _get_lane_class(lease.lane)
    try:
        with (
            hold_lease(installation, lease) as stop,
            open_committer(installation, lease, writer, on_results, stop) as submit,
        ):
            lane_class(installation, lease, writer, stop).process_documents(
                load_leased_documents(stop), submit
            )
    except Exception as error:
        with suppress(CatalogUnavailable):
            lane_state.start_lane_backoff(catalog, lease.lane, error)
        raise
    lane_state.end_lane_backoff(catalog, lease.lane)
    if document_count >= _MIN_DOCUMENTS_FOR_RATE and not stop.is_set():
        RATES.save(catalog, lease.lane, document_count / (time.monotonic() - started_at))


def _get_lane_class(lane: Lane) -> type[ParseLane | GrobidLane]:
    if lane is not Lane.GROBID:
        return ParseLane
    from blobproc_assets.pipeline.grobid_lane import GrobidLane  # its HTTP client is slow to import

    return GrobidLane


def process_through_lanes(
    installation: Installation,
    sha1s: Sequence[Sha1],
    assets: Collection[Asset],
    run_id: str,
    writer: ArtifactWriter,
    on_results: ResultCallback = lambda _: None,
) -> dict[Lane, BlockReason]:
    """Process the queued `assets` of `sha1s` in every lane. Return the lanes that are blocked.

    Waits for a lane's backoff, for short deferrals, and for rows that other runs have leased.
    """
    catalog, blocked_lanes = installation.catalog, dict[Lane, BlockReason]()
    while not installation.stopping.is_set():
        scope = lane_state.restrict_scope(catalog, Scope(assets))
        rows = [row for row in _load_queued_rows(catalog, sha1s, scope) if row.lane not in blocked_lanes]
        if not rows:
            break
        sha1s, has_progressed = list(dict.fromkeys(row.sha1 for row in rows)), False
        for lane in Lane:
            if not (priorities := [row.priority for row in rows if row.lane is lane]):
                continue
            match lease_next_batch(
                installation, lane, scope, sha1s=sha1s, priority=min(priorities), run_id=run_id
            ):
                case Batch(lease):
                    process_lease(installation, lease, writer, on_results)
                    has_progressed = True
                case BlockReason(is_backoff=False) as block_reason:
                    blocked_lanes[lane] = block_reason
                    has_progressed = True
        if not has_progressed:
            queue.release_expired_leases(catalog, installation.settings.processing.lease)
            installation.stopping.wait(_POLL_INTERVAL_S)
    return blocked_lanes


def _load_queued_rows(catalog: Catalog, sha1s: Sequence[Sha1], scope: Scope) -> list[DerivativeRow]:
    """Return the rows of `sha1s` in `scope` that are leased, due, or deferred only briefly."""
    latest_due_at = utc_now() + queue.MAX_AWAITED_DEFERRAL
    return [
        row
        for document in derivatives.load_documents(catalog, sha1s)
        for row in map(document.get_derivative, scope.assets)
        if row.lane
        and (scope.reruns or row.priority < Priority.RERUN)
        and not (row.not_before and row.not_before >= latest_due_at)
    ]
