"""The assets of a document, partitioned by SHA1. One step computes all of them from one parse."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched

import dagster as dg

from blobproc_assets.catalog import derivatives, queue
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import CatalogUnavailable, Outage
from blobproc_assets.formatting import format_count
from blobproc_assets.maintenance import reruns, retries
from blobproc_assets.models import Asset, Lane, Sha1, Status
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names, partition_state, versions
from blobproc_assets.orchestration.defs.grobid_version import log_grobid_observation
from blobproc_assets.orchestration.event_log import BulkEventLog
from blobproc_assets.orchestration.io_manager import ArtifactIOManager
from blobproc_assets.orchestration.materializations import RunReporter
from blobproc_assets.pipeline import batches
from blobproc_assets.pipeline.results import Result
from blobproc_assets.settings.model import Settings
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets.store_binding import check_store

JOB = "process"
OUTAGE_TIMEOUT_S = 3600

_DESCRIPTIONS = {
    Asset.PDF: "The document as it was received, at `original/ab/cd/SHA1.pdf`. Reruns read it.",
    Asset.TEXT: "UTF-8 in reading order, a form feed after each page, at `text/ab/cd/SHA1.txt`.",
    Asset.THUMBNAIL: "The first page as a JPEG inside 180x300, at `pdf/ab/cd/SHA1.180px.jpg`.",
    Asset.TEI: "Header, sections and references as TEI XML: GROBID's under `grobid/`, built-in under `tei/`.",
    Asset.METADATA: "Title, language, words, digests and the PDF's own properties, in the catalog.",
    Asset.WEBLINKS: "URLs from the text and from link annotations, in the catalog.",
    Asset.MARKDOWN: "Headings, paragraphs, lists and tables as CommonMark, at `markdown/ab/cd/SHA1.md`.",
}

_SPOOL_SPEC = dg.AssetSpec(
    names.SPOOL,
    deps=[names.IMPORTS],
    description="Uploads, dropped files and imports, from their arrival until they are stored.",
    group_name="documents",
    kinds={"file"},
)

job = dg.define_asset_job(
    JOB, dg.AssetSelection.assets(*map(str, Asset)), description="Processes a range of documents."
)


def create_definitions(settings: Settings) -> dg.Definitions:
    @dg.multi_asset(
        name="documents",
        specs=[_build_spec(asset, settings) for asset in Asset],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.multi_run(settings.processing.batch_size),
    )
    def documents(
        context: dg.AssetExecutionContext,
        artifacts: dg.ResourceParam[ArtifactIOManager],
        progress: dg.ResourceParam[Progress],
    ) -> Iterator[dg.MaterializeResult[None]]:
        """Computes the derivatives that are pending, outdated, retryable or missing from the store."""
        reporter = RunReporter(context, artifacts.installation, progress)
        if lease_id := context.run.tags.get(names.LEASE_TAG):
            _process_lease(context, artifacts, lease_id, reporter)
        else:
            _update_partitions(context, artifacts, reporter)
            yield from _unblock_downstream_steps(context)

    return dg.Definitions(assets=[_SPOOL_SPEC, documents], jobs=[job])


def _unblock_downstream_steps(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
    """Yield the outputs without which Dagster skips the run's other steps, such as an export.

    An output would mark its whole range as materialized, so its events are discarded.
    """
    storage = context.instance.event_log_storage
    if len(context.job_def.nodes) > 1 and isinstance(storage, BulkEventLog):
        for key in map(names.get_asset_key, Asset):
            if key in context.selected_asset_keys:
                storage.discard_materializations(context.run.run_id, key, context.partition_keys)
                yield dg.MaterializeResult(asset_key=key)


def _build_spec(asset: Asset, settings: Settings) -> dg.AssetSpec:
    original_key = names.get_asset_key(Asset.PDF)
    dependencies = {Asset.PDF: [names.SPOOL], Asset.TEI: [original_key, names.GROBID_VERSION]}
    store_kind = "s3" if settings.uses_s3 else "file"
    return dg.AssetSpec(
        asset.value,
        deps=dependencies.get(asset, [original_key]),
        description=_DESCRIPTIONS.get(asset),
        partitions_def=names.SHA1_PARTITIONS,
        code_version=versions.get_code_version(asset),
        skippable=True,
        group_name="documents",
        kinds={store_kind if asset in STORED_ASSETS else "sql"},
    ).with_io_manager_key(names.ARTIFACTS)


def _process_lease(
    context: dg.AssetExecutionContext, artifacts: ArtifactIOManager, lease_id: str, reporter: RunReporter
) -> None:
    """Execute a run of a sensor or command. An outage leaves documents pending, and does not fail the run."""
    installation, unfinished_note = artifacts.installation, ""
    try:
        if lease := queue.acquire_lease(installation.catalog, lease_id, context.run.run_id):
            unfinished_note = _process_leased_documents(artifacts, lease, reporter)
            if lease.lane is Lane.GROBID and reporter.has_unobserved_grobid_version:
                log_grobid_observation(context, installation)
        else:  # This run retries one that crashed, possibly between a commit and its events.
            _log_unchanged_rows(context, installation.catalog, context.partition_keys, reporter)
    except Outage as outage:
        unfinished_note = f"Unfinished documents stay pending and are retried automatically: {outage}"
        context.log.warning(unfinished_note)
    except dg.DagsterExecutionInterruptedError:
        unfinished_note = "The run was interrupted. Unfinished documents stay pending."
        run = context.instance.get_run_by_id(context.run.run_id)
        if run and run.status is dg.DagsterRunStatus.CANCELING:
            raise
    except Exception as error:
        unfinished_note = f"Unfinished documents stay pending: {error}"
        raise
    finally:
        if reporter.original_count:
            metadata = {"documents": reporter.original_count}
            context.log_event(dg.AssetMaterialization(names.SPOOL, metadata=metadata))
        reporter.log_summary(unfinished_note)


def _process_leased_documents(artifacts: ArtifactIOManager, lease: queue.Lease, reporter: RunReporter) -> str:
    """Return a note on the rows that a pause or a deferral leaves in the lane, or an empty string."""
    catalog = artifacts.installation.catalog
    unfinished_sha1s = set(queue.list_leased(catalog, lease.id))

    def on_results(results: Sequence[Result]) -> None:
        unfinished_sha1s.difference_update(result.row.sha1 for result in results if not result.row.attempts)
        reporter.on_results(results)

    batches.process_lease(artifacts.installation, lease, artifacts.writer, on_results)
    rows = [row for row in _load_rows(catalog, list(unfinished_sha1s), list(Asset)) if row.lane is lease.lane]
    if not rows:
        return ""
    reason = partition_state.describe_wait(catalog, rows[0])
    return f"Unfinished: {format_count(len(rows), 'derivative')}, {reason}"


def _update_partitions(
    context: dg.AssetExecutionContext, artifacts: ArtifactIOManager, reporter: RunReporter
) -> None:
    """Execute a manual run or a backfill. It fails if work stays pending, but not for a bad document."""
    sha1s, unfinished_note = context.partition_keys, ""  # Each access loads every key of the window.
    try:
        _process_partitions(context, artifacts, sha1s, reporter)
    except Exception as error:
        unfinished_note = str(error)
        raise
    finally:
        # A backfill counts a partition as failed unless one of its runs logs a materialization.
        with suppress(CatalogUnavailable):
            _log_unchanged_rows(context, artifacts.installation.catalog, sha1s, reporter)
        reporter.log_summary(unfinished_note)
    if reporter.has_unobserved_grobid_version:
        log_grobid_observation(context, artifacts.installation)


def _process_partitions(
    context: dg.AssetExecutionContext,
    artifacts: ArtifactIOManager,
    sha1s: Sequence[Sha1],
    reporter: RunReporter,
) -> None:
    installation, writer, run_id = artifacts.installation, artifacts.writer, context.run.run_id
    catalog, assets = installation.catalog, _get_selected_assets(context)
    check_store(installation)
    retries.invalidate_missing(installation, sha1s, assets)
    retries.enqueue_pending(installation.catalog, sha1s, assets)
    for asset in assets:
        retries.requeue_selection(installation, Selection(asset, retries.RETRYABLE_STATUSES, sha1s=sha1s))
    blocked_lanes = batches.process_through_lanes(
        installation, sha1s, assets, run_id, writer, reporter.on_results
    )
    rows = list(_load_rows(catalog, sha1s, assets))
    if unknown_sha1s := set(sha1s) - {row.sha1 for row in rows}:
        count = format_count(len(unknown_sha1s), "partition")
        message = f"{count} not in the catalog, such as {min(unknown_sha1s)}"
        if not rows:
            raise dg.Failure(message)
        context.log.warning(message)
    pending_rows = [row for row in rows if row.status is Status.PENDING]
    rerun_assets = set(assets) - {row.asset for row in pending_rows if row.lane} - {Asset.PDF}
    for asset in sorted(rerun_assets, key=lambda asset: asset is Asset.TEI):  # TEI may wait for GROBID.
        selection = Selection(asset, sha1s=sha1s)
        reruns.run_rerun(
            installation,
            selection,
            run_id,
            writer,
            reporter.on_results,
            OUTAGE_TIMEOUT_S,
            context.log.warning,
        )
    if pending_rows:
        reason = "; ".join(block_reason.reason for block_reason in blocked_lanes.values())
        reason = reason or partition_state.describe_wait(catalog, pending_rows[0])
        raise dg.Failure(f"{format_count(len(pending_rows), 'derivative')} still pending: {reason}")


def _log_unchanged_rows(
    context: dg.AssetExecutionContext, catalog: Catalog, sha1s: Sequence[Sha1], reporter: RunReporter
) -> None:
    rows = _load_rows(catalog, sha1s, _get_selected_assets(context))
    unchanged_rows = (row for row in rows if (row.sha1, row.asset) not in reporter.logged_partitions)
    for page in batched(unchanged_rows, QUERY_BATCH_SIZE):
        reporter.log_rows(page, "unchanged")


def _get_selected_assets(context: dg.AssetExecutionContext) -> list[Asset]:
    return [asset for asset in Asset if names.get_asset_key(asset) in context.selected_asset_keys]


def _load_rows(catalog: Catalog, sha1s: Sequence[Sha1], assets: Sequence[Asset]) -> Iterator[DerivativeRow]:
    for document in derivatives.load_documents(catalog, sha1s):
        yield from map(document.get_derivative, assets)
