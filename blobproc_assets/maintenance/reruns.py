"""Redoes the derivatives that a new producer outdates. The catalog holds the progress, so a rerun resumes."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.counters import get_totals
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.queue import Lease, Scope
from blobproc_assets.catalog.rows import ABSENT, DerivativeRow
from blobproc_assets.catalog.selection import (
    Selection,
    count_absent,
    count_selection,
    iter_selection,
    select_documents,
)
from blobproc_assets.derive import producers
from blobproc_assets.errors import BlobprocError, InputError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.retries import RETRYABLE_STATUSES
from blobproc_assets.models import GROBID_PRODUCER_PREFIX, Asset, Lane, Priority, Sha1, Status
from blobproc_assets.pipeline import batches, grobid_state, lane_state, routing
from blobproc_assets.pipeline.committer import ResultCallback
from blobproc_assets.pipeline.results import Result
from blobproc_assets.pipeline.writer import ArtifactWriter

ADOPTED_PRODUCER = "adopted"
"""The producer of an adopted object. For TEI it follows the GROBID version."""

_RERUN_STATUSES = (Status.SUCCESS, Status.EMPTY_PDF, *RETRYABLE_STATUSES)
_RESULT_WINDOW_SIZE = 200
_MIN_WORSE_COUNT = 5
_WORSE, _NOT_WORSE = "x", "."  # the encoding of `RECENT_RERUNS`
_PAGE_SIZE = 200


class RerunStopped(BlobprocError):
    pass


def get_rerun_lane(installation: Installation, asset: Asset) -> Lane:
    return routing.choose_rerun_lane(asset, routing.get_configured_mode(installation.settings.grobid))


def get_current_version(installation: Installation, asset: Asset) -> str:
    """Return the producer version that a rerun of `asset` targets."""
    if asset is Asset.PDF:
        raise InputError("originals are never outdated; `blobproc verify` checks them")
    if get_rerun_lane(installation, asset) is Lane.LOCAL:
        return producers.get_pdf_producer_version(asset)
    versions = sorted(lane_state.probe_grobid_producers(installation.catalog, installation.settings.grobid))
    if len(versions) > 1:
        raise InputError(
            f"the GROBID hosts run mixed versions ({', '.join(versions)}), and a rerun needs one target; "
            "finish the upgrade, or name only upgraded hosts with --grobid-host"
        )
    return versions[0]


def select_outdated(catalog: Catalog, selection: Selection, target: str) -> Selection:
    """Narrow `selection` to the rows that the producer version `target` outdates.

    A success is outdated by its stored producer, even if `target` was tried and gave a worse result.
    A failure is outdated until `target` has been tried.
    """
    asset = selection.asset
    totals = get_totals(
        catalog, "producer", "producer_version", where=Selection(asset).to_counter_condition()
    )
    current_versions = {target, *(version for _, version in totals if _is_current(asset, version, target))}
    if is_grobid_target := target.startswith(GROBID_PRODUCER_PREFIX):
        current_versions |= grobid_state.register_producer(catalog, target)
    # Built-in TEI never replaces GROBID's.
    is_builtin_tei = asset is Asset.TEI and not is_grobid_target
    return replace(
        selection,
        statuses=selection.statuses or _RERUN_STATUSES,
        includes_placeholders=not selection.statuses,
        excluded_producer_versions=current_versions,
        outdated_producers={
            producer
            for producer, _ in totals
            if producer not in current_versions and not _is_current_producer(asset, producer, target)
        },
        excluded_producer_prefix=GROBID_PRODUCER_PREFIX if is_builtin_tei else "",
    )


def _is_current(asset: Asset, version: str, target: str) -> bool:
    """Compare `version` with a GROBID `target`, or with the installed libraries, which vary by format."""
    if target.startswith(GROBID_PRODUCER_PREFIX):
        # A document that the local parser rejects is never sent, so a GROBID upgrade does not outdate it.
        return version == target or producers.is_current(Asset.TEXT, version)
    return producers.is_current(asset, version)


def _is_current_producer(asset: Asset, producer: str, target: str) -> bool:
    """Compare `producer` with `target`, ignoring what a producer version omits, such as Tesseract."""
    name, *tools = producer.split(" ")
    if target.startswith(GROBID_PRODUCER_PREFIX):
        return name == target.split(" ")[0] and tools == [ADOPTED_PRODUCER]  # whose options are unknown
    libraries = (tool for tool in tools if tool.partition("/")[0] in producers.READER_LIBRARIES)
    return producers.is_current(asset, " ".join((name, *libraries)))


@dataclass(frozen=True, slots=True)
class RerunPlan:
    asset: Asset
    target: str
    outdated: int
    """Includes the documents for which the asset is absent."""
    bytes_to_read: int
    by_producer: dict[str, int]
    """Outdated documents by stored producer. Ignores the filters on SHA1s and shards."""
    documents_per_s: float | None
    seconds: float | None
    missing_originals: int
    """Documents whose original is neither stored nor queued. Only the source and date filters apply."""


def plan_rerun(installation: Installation, selection: Selection) -> RerunPlan:
    catalog, asset = installation.catalog, selection.asset
    target = get_current_version(installation, asset)
    outdated_selection = select_outdated(catalog, selection, target)
    total, absent = count_selection(catalog, outdated_selection), count_absent(catalog, selection)
    document_count = total.documents + absent.documents
    rate = batches.RATES.load(catalog, get_rerun_lane(installation, asset))
    totals_by_producer = get_totals(catalog, "producer", where=outdated_selection.to_counter_condition())
    pending_originals = Selection(
        Asset.PDF, [Status.PENDING], source=selection.source, since=selection.since, until=selection.until
    )
    unqueued = get_totals(catalog, "lane", where=pending_originals.to_counter_condition()).get(("",))
    return RerunPlan(
        asset,
        target,
        document_count,
        total.original_bytes + absent.original_bytes,
        {producer: subtotal.documents for (producer,), subtotal in totals_by_producer.items() if producer},
        rate,
        document_count / rate if rate else None,
        unqueued.documents if unqueued else 0,
    )


def run_rerun(
    installation: Installation,
    selection: Selection,
    run_id: str,
    writer: ArtifactWriter,
    on_results: ResultCallback,
    outage_timeout_s: float,
    on_message: Callable[[str], object],
) -> str:
    """Redo the outdated rows of `selection`, and return the target version.

    Waits indefinitely for a pause to end, and up to `outage_timeout_s` for an outage.
    """
    lane = get_rerun_lane(installation, selection.asset)
    try:
        target = get_current_version(installation, selection.asset)
    except Outage:  # such as after a reboot, when GROBID starts later
        _wait_until_unblocked(installation, lane, outage_timeout_s, on_message)
        target = get_current_version(installation, selection.asset)
    insert_placeholders(installation, selection)
    outdated_selection = select_outdated(installation.catalog, selection, target)
    rerun = _Rerun(installation, outdated_selection, target, run_id, writer, on_results)
    is_finished = not any(iter_selection(installation.catalog, outdated_selection))
    try:
        while not (is_finished or installation.stopping.is_set()):
            _wait_until_unblocked(installation, lane, outage_timeout_s, on_message)
            with suppress(Outage):  # the next `_wait_until_unblocked` reports it
                is_finished = rerun.resume()
    finally:
        if not is_finished or installation.stopping.is_set():
            with suppress(Outage):  # or a sensor would continue the stopped rerun
                dequeue_reruns(installation.catalog, list(rerun.queued_sha1s), selection.asset)
    return target


def insert_placeholders(installation: Installation, selection: Selection) -> None:
    """Insert an outdated, unqueued row for each selected document for which the asset is absent."""
    catalog, asset = installation.catalog, selection.asset
    if not count_absent(catalog, selection).documents:
        return
    for page in batched(iter_selection(catalog, select_documents(selection)), QUERY_BATCH_SIZE):
        if installation.stopping.is_set():
            return
        with edit_documents(catalog, page) as editor:
            for sha1, document in editor.documents.items():
                if asset not in document.derivatives:
                    editor.put(DerivativeRow(sha1, asset, producer_version=ABSENT))


class _Rerun:
    """Streams the outdated rows through one lease, a page at a time, so that the lane is never idle."""

    def __init__(
        self,
        installation: Installation,
        outdated: Selection,
        target: str,
        run_id: str,
        writer: ArtifactWriter,
        on_results: ResultCallback,
    ) -> None:
        self._installation, self._catalog = installation, installation.catalog
        self._outdated, self._asset, self._target = outdated, outdated.asset, target
        self._run_id, self._writer, self._on_results = run_id, writer, on_results
        self._lane = get_rerun_lane(installation, outdated.asset)
        self._is_scan_complete = False
        self._repeated_sha1s: set[Sha1] = set()
        """The documents for which the target gave a worse result in an earlier rerun."""
        self.queued_sha1s: dict[Sha1, None] = {}
        """An ordered set of the documents that this rerun has queued and not finished."""

    def resume(self) -> bool:
        """Work until the rerun is finished or blocked. Return True if it is finished."""
        if not self._is_scan_complete:
            self._process_pages()
        if not self._is_scan_complete:
            return False
        blocked_lanes = batches.process_through_lanes(
            self._installation,
            list(self.queued_sha1s),
            [self._asset],
            self._run_id,
            self._writer,
            self._handle_results,
        )
        return self._lane not in blocked_lanes and not self._is_paused()

    def _process_pages(self) -> None:
        pages, scope = self._enqueue_pages(), Scope([self._asset])

        def claim_pages(lease: Lease, stop: threading.Event) -> Iterator[Sha1]:
            while not stop.is_set() and (page := next(pages, None)):
                yield from queue.claim_documents(self._catalog, lease, page, scope)

        for page in pages:
            batch = batches.lease_next_batch(
                self._installation,
                self._lane,
                scope,
                sha1s=page,
                priority=Priority.RERUN,
                run_id=self._run_id,
                check=False,
            )
            if isinstance(batch, batches.Batch):
                claim_more = partial(claim_pages, batch.lease)
                batches.process_lease(
                    self._installation, batch.lease, self._writer, self._handle_results, claim_more
                )
                return
            if self._installation.stopping.is_set() or self._is_paused():
                return

    def _enqueue_pages(self) -> Iterator[Sequence[Sha1]]:
        for page in batched(iter_selection(self._catalog, self._outdated), _PAGE_SIZE):
            self._enqueue_page(page)
            yield page
        self._is_scan_complete = True

    def _enqueue_page(self, sha1s: Sequence[Sha1]) -> None:
        mode = routing.get_configured_mode(self._installation.settings.grobid)
        with edit_documents(self._catalog, sha1s) as editor:
            for document in editor.documents.values():
                row = document.get_derivative(self._asset)
                if _is_current(self._asset, row.producer_version, self._target):
                    if (
                        row.status is not Status.SUCCESS
                        or row.producer not in self._outdated.outdated_producers
                    ):
                        continue  # another run has redone it since the scan
                    self._repeated_sha1s.add(row.sha1)
                self.queued_sha1s[row.sha1] = None
                lane = routing.choose_retry_lane(document, self._asset, mode)
                # GROBID need not wait for the OCR of a few pages, which never runs without Tesseract.
                if not row.lane or (row.lane is Lane.OCR and lane is Lane.GROBID and not row.lease_id):
                    editor.put(row.to_queued(lane, Priority.RERUN))

    def _handle_results(self, results: Sequence[Result]) -> None:
        for result in results:
            self.queued_sha1s.pop(result.row.sha1, None)
            if result.row.lane:
                self.queued_sha1s[result.row.sha1] = None
        # Counting repeated attempts would let a few hard documents pause every later rerun.
        self._pause_if_regressing(
            [result for result in results if result.row.sha1 not in self._repeated_sha1s]
        )
        self._on_results(results)

    def _pause_if_regressing(self, results: Sequence[Result]) -> None:
        """Pause all reruns if too many of the latest results were worse than the stored ones."""
        # A deferred result counts at each deferral, and again if it finally fails.
        outcomes = "".join(
            _WORSE if result.is_worse else _NOT_WORSE
            for result in results
            if result.is_worse
            or result.row.producer_version == self._target
            or producers.is_current(self._asset, result.row.producer_version)
        )
        history = lane_state.RECENT_RERUNS.load(self._catalog, self._target) or ""
        window = (history + outcomes)[-_RESULT_WINDOW_SIZE:]
        lane_state.RECENT_RERUNS.save(self._catalog, self._target, window)
        worse_count, max_percent = window.count(_WORSE), self._installation.settings.rerun.max_worse_percent
        if worse_count >= _MIN_WORSE_COUNT and 100 * worse_count > max_percent * len(window):
            reason = (
                f"{self._target} failed or returned an empty result for {worse_count} of the last "
                f"{len(window)} documents, above --rerun-max-worse-percent {max_percent:g}"
            )
            lane_state.pause_lane(self._catalog, lane_state.RERUN, reason, is_automatic=True)

    def _is_paused(self) -> bool:
        return lane_state.RERUN in lane_state.load_pauses(self._catalog)


def dequeue_reruns(catalog: Catalog, sha1s: Iterable[Sha1], asset: Asset) -> None:
    """Remove from the queue the rows of `asset` that a rerun queued and no run has leased."""
    for page in batched(sha1s, QUERY_BATCH_SIZE):
        with edit_documents(catalog, page) as editor:
            for row in (document.get_derivative(asset) for document in editor.documents.values()):
                is_rerun_row = row.status is not Status.PENDING or row.producer_version == ABSENT
                if is_rerun_row and row.priority == Priority.RERUN and not row.lease_id:
                    editor.put(row.to_unqueued())


def _wait_until_unblocked(
    installation: Installation, lane: Lane, outage_timeout_s: float, on_message: Callable[[str], object]
) -> None:
    """Raise RerunStopped after an automatic pause, or if an outage lasts `outage_timeout_s`."""
    is_reported, deadline = False, time.monotonic() + outage_timeout_s
    while not installation.stopping.is_set():
        try:
            pause = lane_state.load_pauses(installation.catalog).get(lane_state.RERUN)
            block_reason = pause or lane_state.check_lane(installation, lane)
        except Outage as outage:
            pause, block_reason = None, lane_state.BlockReason(str(outage), is_outage=True)
        if not block_reason:
            return
        if not block_reason.is_outage:
            deadline = time.monotonic() + outage_timeout_s
        elif pause or time.monotonic() > deadline:
            raise RerunStopped(block_reason.reason)
        if not is_reported:
            on_message(f"waiting: {block_reason.reason}")
            is_reported = True
        installation.stopping.wait(1)
