"""The job `fetch`, and the asset `imports`, which has one event per import.

The asset is external, so a backfill of the lineage does not start an import without sources.
"""

import time

import dagster as dg

from blobproc_assets.catalog import imports
from blobproc_assets.catalog.maintenance_lock import fail_during_rebuild
from blobproc_assets.errors import Outage
from blobproc_assets.importers.report import MAX_LISTED, ImportReport, ImportState, load_recent_reports
from blobproc_assets.installation import Installation
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report, TableRow
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.materializations import build_table, log_event
from blobproc_assets.orchestration.op_runner import call_with_graceful_stop, run_operation
from blobproc_assets.orchestration.run_config import FetchConfig
from blobproc_assets.orchestration.run_queries import is_preview
from blobproc_assets.settings.model import Settings

_LOG_INTERVAL_S = 30
_ASSET_SPEC = dg.AssetSpec(
    names.IMPORTS,
    group_name="documents",
    description="Web archives, directories and URL lists that were read into the spool. "
    "Launch the job `fetch` to import more.",
)


@dg.op(name="imports")
def import_sources(
    context: dg.OpExecutionContext,
    config: FetchConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    from blobproc_assets.operations import imports as operation  # imports httpx and the WARC readers

    logged_at: float | None = None

    def log_progress(result: ImportReport) -> None:
        nonlocal logged_at
        if logged_at is None:
            imports.mark_published(installation.catalog, [result.id])  # so that the sensor skips this import
        elif time.monotonic() - logged_at < _LOG_INTERVAL_S:
            return
        logged_at = time.monotonic()
        log_event(context, f"Import {result.id} is running; documents read: {result.documents:,}.")

    def run_import() -> Report[ImportReport]:
        with Installation(installation.settings) as import_installation:
            report = call_with_graceful_stop(
                context,
                import_installation.stopping,
                lambda: operation.import_sources(import_installation, config, log_progress),
            )
        if not config.dry_run:
            context.log_event(_build_asset_event(report.data))
        return report

    run_operation(context, progress, run_import)


@dg.job(name="fetch", description="Imports web archives, directories and URL lists into the spool.")
def run_fetch() -> None:
    import_sources()


def _build_asset_event(result: ImportReport) -> dg.AssetMaterialization | dg.AssetObservation:
    """An unsuccessful import that read no document is only an observation."""
    counts = {
        "already_imported": result.already_imported,
        "files": result.files,
        "urls": result.urls,
        "bytes_read": result.bytes_read,
        "records": result.records,
        "documents": result.documents,
        "new": result.new,
        "truncated": result.truncated,
        "already_stored": result.already_stored,
        "revisits": result.revisits,
        "linked": result.linked,
        "failures": result.failures,
    }
    tables: dict[str, list[TableRow]] = {
        "sources": [{"source": source} for source in result.sources[:MAX_LISTED]],
        "skipped": [{"reason": reason, "records": count} for reason, count in result.skipped.most_common()],
        "problems": [{"problem": str(problem)} for problem in result.problems],
        "mislabelled": [
            {"url": skip.where, "detail": skip.detail} for skip in result.mislabelled[:MAX_LISTED]
        ],
    }
    metadata: dict[str, str | int | dg.TableMetadataValue] = {
        "id": result.id,
        "label": result.label,
        "state": result.state.value,
        **{name: count for name, count in counts.items() if count},
        **{name: build_table(rows) for name, rows in tables.items() if rows},
    }
    if result.state is ImportState.COMPLETE or result.documents:
        return dg.AssetMaterialization(names.IMPORTS, metadata=metadata)
    return dg.AssetObservation(names.IMPORTS, metadata=metadata)


@dg.sensor(
    name="finished_imports",
    description="Adds the imports of `blobproc fetch` and of the HTTP API to the asset `imports`.",
    minimum_interval_seconds=60,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def publish_finished_imports(
    context: dg.SensorEvaluationContext, installation: dg.ResourceParam[Installation]
) -> dg.SensorResult:
    try:
        unpublished_reports = load_recent_reports(installation.catalog, only_unpublished=True)
        finished_reports = [
            result for result in unpublished_reports if result.state is not ImportState.RUNNING
        ]
        if finished_reports and not is_preview(context):
            with fail_during_rebuild():
                imports.mark_published(installation.catalog, [result.id for result in finished_reports])
    except Outage as outage:
        return dg.SensorResult(skip_reason=f"Waiting: {outage}")
    return dg.SensorResult(asset_events=list(map(_build_asset_event, reversed(finished_reports))))


def create_definitions(_: Settings) -> dg.Definitions:
    return dg.Definitions(assets=[_ASSET_SPEC], jobs=[run_fetch], sensors=[publish_finished_imports])
