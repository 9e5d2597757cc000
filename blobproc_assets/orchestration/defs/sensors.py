"""One sensor per lane, so that each reports its own reason to wait, and one for housekeeping."""

import hashlib
import logging
import time
from collections.abc import Iterator
from contextlib import suppress

import dagster as dg

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.maintenance_lock import fail_during_rebuild
from blobproc_assets.catalog.takedowns import list_pending_takedowns
from blobproc_assets.documents.takedown import sync_tombstones
from blobproc_assets.errors import BlobprocError, Outage
from blobproc_assets.formatting import format_count
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import search_backfill
from blobproc_assets.models import Lane
from blobproc_assets.orchestration import names, orphans, partition_window
from blobproc_assets.orchestration.defs import documents, ingest, queue_control
from blobproc_assets.orchestration.io_manager import ArtifactIOManager
from blobproc_assets.orchestration.run_queries import has_unfinished_run, is_preview
from blobproc_assets.pipeline import batches, grobid_state, lane_state, reservations
from blobproc_assets.settings.model import Settings

log = logging.getLogger(__name__)

_RUNNING = dg.DefaultSensorStatus.RUNNING
_MIN_INTERVAL_S = 1  # The daemon loops every 5 s; an interval of 5 s would skip every other loop.
_OCR_INTERVAL_S = 12
_REGISTER_TIMEOUT_S, _SCAN_TIMEOUT_S, _LAUNCH_TIMEOUT_S, _EVICT_TIMEOUT_S = 0.5, 0.3, 5, 5
_BACKFILL_TIMEOUT_S = 10
_TAKEDOWN_RETRY_INTERVAL_S = 300
_MIN_FILES_FOR_INGEST_RUN = 20

type SensorResults = Iterator[dg.RunRequest | dg.SkipReason]


@dg.sensor(
    jobs=[documents.job, ingest.run_ingest], minimum_interval_seconds=_MIN_INTERVAL_S, default_status=_RUNNING
)
def spool(
    context: dg.SensorEvaluationContext, artifacts: dg.ResourceParam[ArtifactIOManager]
) -> SensorResults:
    """Registers spooled files in the catalog, adds a partition for each SHA1, and starts runs."""
    installation = artifacts.installation
    yield from _collect_results(
        _preview_lane(installation, Lane.LOCAL) if is_preview(context) else _poll_spool(context, installation)
    )


@dg.sensor(job_name=queue_control.TAKEDOWN_JOB, minimum_interval_seconds=30, default_status=_RUNNING)
def housekeeping(
    context: dg.SensorEvaluationContext, artifacts: dg.ResourceParam[ArtifactIOManager]
) -> SensorResults:
    """Resumes takedowns and the search index, and evicts the partitions and runs beyond `--window`."""
    if is_preview(context):
        yield dg.SkipReason("Preview: this sensor starts a run only for an incomplete takedown.")
    else:
        yield from _collect_results(_run_housekeeping(context, artifacts.installation))


def _build_lane_sensor(lane: Lane, interval_s: int, description: str) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{lane}_lane",
        job=documents.job,
        minimum_interval_seconds=interval_s,
        description=description,
        default_status=_RUNNING,
    )
    def poll_lane(
        context: dg.SensorEvaluationContext, artifacts: dg.ResourceParam[ArtifactIOManager]
    ) -> SensorResults:
        if is_preview(context):
            yield from _collect_results(_preview_lane(artifacts.installation, lane))
        else:
            yield from _collect_results(_request_runs(context.instance, artifacts.installation, lane))

    return poll_lane


def create_definitions(settings: Settings) -> dg.Definitions:
    ocr_sensor = _build_lane_sensor(Lane.OCR, _OCR_INTERVAL_S, "Starts runs for documents that need OCR.")
    sensors = [spool, ocr_sensor, housekeeping]
    if settings.grobid.host:
        description = "Starts runs for documents that are queued for GROBID."
        sensors.append(_build_lane_sensor(Lane.GROBID, _MIN_INTERVAL_S, description))
    return dg.Definitions(sensors=sensors)


def _collect_results(results: SensorResults) -> SensorResults:
    """Yield the run requests, or else the last skip reason. An outage skips the tick instead of failing."""
    sensor_results: list[dg.RunRequest | dg.SkipReason] = []
    try:
        with fail_during_rebuild():
            for result in results:
                sensor_results.append(result)
    except Outage as outage:
        sensor_results.append(dg.SkipReason(f"Waiting: {outage}"))
    yield from [result for result in sensor_results if isinstance(result, dg.RunRequest)] or sensor_results[
        -1:
    ]


def _preview_lane(installation: Installation, lane: Lane) -> SensorResults:
    """Describe the lane without changing it. A run request would need a lease."""
    catalog, batch_size = installation.catalog, installation.settings.processing.batch_size
    queued_count = len(queue.peek_queue(catalog, lane, batch_size))
    message = f"Preview: the next batch of the {lane} lane has {format_count(queued_count, 'document')}."
    if lane is Lane.LOCAL and installation.spool.journal.list_segments():
        message += " The spool has new uploads to register."
    pause = lane_state.load_pauses(catalog).get(lane)
    if reason := pause.reason if pause else queued_count and lane_state.BLOCK_REASONS.load(catalog, lane):
        message += f" Waiting: {reason}"
    yield dg.SkipReason(message)


def _poll_spool(context: dg.SensorEvaluationContext, installation: Installation) -> SensorResults:
    orphans.reap_dead_runs(context.instance, installation)
    lane_state.publish_grobid_mode(installation.catalog, installation.settings.grobid)
    deadline = time.monotonic() + _REGISTER_TIMEOUT_S
    registration.register_receipts(installation, deadline)
    if time.monotonic() < deadline:  # Otherwise a file without a catalog row may still have a receipt.
        scan = registration.scan_spool(installation, context.cursor or "", time.monotonic() + _SCAN_TIMEOUT_S)
        context.update_cursor(scan.resume_after)
        has_backlog = scan.resume_after and scan.ingested >= _MIN_FILES_FOR_INGEST_RUN
        if has_backlog and not has_unfinished_run(context.instance, ingest.JOB):
            yield dg.RunRequest(job_name=ingest.JOB)
    yield from _request_runs(context.instance, installation, Lane.LOCAL)


def _request_runs(instance: dg.DagsterInstance, installation: Installation, lane: Lane) -> SensorResults:
    catalog, deadline = installation.catalog, time.monotonic() + _LAUNCH_TIMEOUT_S
    is_checked = False
    while time.monotonic() < deadline:
        scope = reservations.exclude_reserved(installation, lane_state.restrict_scope(catalog))
        match batches.lease_next_batch(installation, lane, scope, for_sensor=True, check=not is_checked):
            case batches.Batch(lease) as batch:
                if not is_checked and lane_state.BLOCK_REASONS.load(catalog, lane):
                    lane_state.BLOCK_REASONS.delete(catalog, lane)
                is_checked = True
                yield dg.RunRequest(
                    run_key=lease.id,
                    job_name=documents.JOB,
                    asset_selection=[names.get_asset_key(asset) for asset in sorted(batch.assets)],
                    tags=partition_window.open_batch(instance, batch)
                    | {"dagster/priority": str(-lease.priority)},
                )
                continue
            case lane_state.BlockReason(reason, is_outage):
                if is_outage and not lane_state.BLOCK_REASONS.load(catalog, lane):
                    log.warning(f"the {lane} lane is blocked: {reason}")
                lane_state.BLOCK_REASONS.save(catalog, lane, reason)
                yield dg.SkipReason(f"Waiting: {reason}")
            case batches.LaneBusy(reason):
                yield dg.SkipReason(reason)
            case None:
                pause = lane_state.load_pauses(catalog).get(lane_state.RERUN)
                yield dg.SkipReason(
                    f"Nothing is waiting, and {pause.reason}" if pause else "Nothing is waiting."
                )
        return


def _request_takedown_run(
    instance: dg.DagsterInstance, installation: Installation, active_lease_ids: set[str]
) -> Iterator[dg.RunRequest]:
    """A takedown can outlast a tick's timeout, so a run resumes it."""
    with suppress(BlobprocError, OSError):  # the lane sensors report an outage of the store
        sync_tombstones(installation)
    due_takedowns = sorted(
        (pending.sha1, pending.is_purged)
        for pending in list_pending_takedowns(installation.catalog)
        if not pending.is_purged or active_lease_ids.isdisjoint(pending.lease_ids)
    )
    if due_takedowns and not has_unfinished_run(instance, queue_control.TAKEDOWN_JOB):
        # Dagster ignores a repeated run key, so takedowns that make no progress get one run per interval.
        digest = hashlib.sha1(repr(due_takedowns).encode()).hexdigest()[:12]
        yield dg.RunRequest(
            run_key=f"{digest}-{time.time() // _TAKEDOWN_RETRY_INTERVAL_S:.0f}",
            run_config={"loggers": {"console": {}}},  # Dagster's default logger prints stack traces
        )


def _run_housekeeping(context: dg.SensorEvaluationContext, installation: Installation) -> SensorResults:
    active_leases = orphans.reap_dead_runs(context.instance, installation)
    yield from _request_takedown_run(context.instance, installation, {lease.id for lease in active_leases})
    grobid_state.HOLDERS.delete_expired(installation.catalog, 3600)
    partition_window.normalize_partition_keys(context.instance)
    assert context.repository_def
    other_job_names = set(context.repository_def.job_names) - {documents.JOB}
    window_size, deadline = installation.settings.processing.window, time.monotonic() + _EVICT_TIMEOUT_S
    evicted_count = partition_window.evict_partitions(
        context.instance, window_size, other_job_names, deadline
    )
    search_backfill.continue_backfill(installation, _BACKFILL_TIMEOUT_S)
    yield dg.SkipReason(f"Evicted {evicted_count} partitions." if evicted_count else "Nothing to evict.")
