"""The hourly health checks, and the job `doctor`.

The checks belong to an unpartitioned observable asset. On the document assets they would run in every batch
and backfill, and report one result for a whole partition range.
"""

from collections.abc import Iterator

import dagster as dg

from blobproc_assets.installation import Installation
from blobproc_assets.monitoring import health_checks
from blobproc_assets.monitoring.check_result import CheckResult, CheckStatus
from blobproc_assets.operations.health import collect_check_results
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.materializations import build_table
from blobproc_assets.orchestration.op_runner import run_operation
from blobproc_assets.settings.model import Settings

HEALTH = dg.AssetKey("archive_health")
JOB = "check_health"


@dg.multi_observable_source_asset(  # type: ignore[untyped-decorator]
    name="archive_health",
    specs=[
        dg.AssetSpec(
            HEALTH,
            group_name="monitoring",
            description="The archive as a whole. Observe it to run its checks.",
        )
    ],
    check_specs=[
        dg.AssetCheckSpec(name, asset=HEALTH, description=health_checks.get_description(name))
        for name in health_checks.CHECKS
    ],
)
def observe_archive_health(
    context: dg.AssetExecutionContext,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> Iterator[dg.ObserveResult]:
    checks = [health_checks.run_check(installation, name) for name in health_checks.CHECKS]
    for check in checks:
        if check.status is not CheckStatus.OK:
            context.log.warning(f"{check.name}: {check.detail}")
    table = build_table(
        {"name": check.name, "status": check.status.value, "detail": check.detail} for check in checks
    )
    yield dg.ObserveResult(
        asset_key=HEALTH, metadata={"checks": table}, check_results=list(map(_to_asset_check_result, checks))
    )
    # A check that fails does not fail its run.
    if error := collect_check_results(checks, progress).error:
        raise dg.Failure(error)


def _to_asset_check_result(check: CheckResult) -> dg.AssetCheckResult:
    is_failure = check.status is CheckStatus.FAILURE
    return dg.AssetCheckResult(
        check_name=check.name,
        passed=check.status is CheckStatus.OK,
        severity=dg.AssetCheckSeverity.ERROR if is_failure else dg.AssetCheckSeverity.WARN,
        metadata={"detail": check.detail, **check.figures},
    )


@dg.op(name="run_diagnostics")
def run_diagnostics(
    context: dg.OpExecutionContext,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    from blobproc_assets.monitoring import doctor  # imports the GROBID client and the worker pool

    run_operation(
        context, progress, lambda: collect_check_results(doctor.run_diagnostics(installation), progress)
    )


@dg.job(name="doctor", description="Tests the spool, catalog, buckets, parser, GROBID and Tesseract.")
def run_doctor() -> None:
    run_diagnostics()


def create_definitions(_: Settings) -> dg.Definitions:
    job = dg.define_asset_job(JOB, [observe_archive_health], description="Runs the health checks.")
    schedule = dg.ScheduleDefinition(
        name="check_health_schedule",
        job=job,
        cron_schedule="7 * * * *",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(assets=[observe_archive_health], jobs=[job, run_doctor], schedules=[schedule])
