"""The job and sensor that process Tika's `/async` tasks. They require `tika.fetchers`."""

import time

import dagster as dg
from pydantic import Field

from blobproc_assets.catalog import tika_tasks
from blobproc_assets.catalog.maintenance_lock import fail_during_rebuild
from blobproc_assets.errors import Outage
from blobproc_assets.formatting import format_counts
from blobproc_assets.installation import Installation
from blobproc_assets.orchestration.materializations import log_event
from blobproc_assets.orchestration.run_queries import has_unfinished_run, is_preview
from blobproc_assets.settings.model import Settings

JOB = "tika_async"
_SENSOR_TIMEOUT_S = 0.5


class PipesConfig(dg.Config):
    linger_s: float = Field(30.0, description="Seconds to wait for documents that are still being parsed.")


@dg.op(name="fetch_and_emit")
def process_tasks(
    context: dg.OpExecutionContext, config: PipesConfig, installation: dg.ResourceParam[Installation]
) -> None:
    from blobproc_assets.tika.pipes import Pipes

    pipes = Pipes(installation)
    try:
        pipes.process_tasks(config.linger_s)
        for reason in tika_tasks.list_deferral_reasons(installation.catalog):
            context.log.warning(f"/async tasks stay queued: {reason}")
    except Outage as outage:
        context.log.warning(f"/async tasks stay queued: {outage}")
    except dg.DagsterExecutionInterruptedError:
        context.log.info("The run was interrupted. The remaining tasks stay queued.")
    log_event(context, format_counts(pipes.counts), pipes.counts)


@dg.job(
    name=JOB, description="Fetches the documents of /async tasks into the spool, and emits finished results."
)
def run_tika_async() -> None:
    process_tasks()


@dg.sensor(
    name="tika_queue",
    description="Starts a run when an /async task can be fetched or emitted.",
    job=run_tika_async,
    minimum_interval_seconds=1,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def request_tika_run(
    context: dg.SensorEvaluationContext, installation: dg.ResourceParam[Installation]
) -> dg.RunRequest | dg.SkipReason:
    from blobproc_assets.tika.pipes import Pipes

    pipes, deadline = Pipes(installation), time.monotonic() + _SENSOR_TIMEOUT_S
    try:
        with fail_during_rebuild():
            while not is_preview(context) and pipes.advance_parsed_tasks() and time.monotonic() < deadline:
                pass
        if not pipes.has_work():
            return dg.SkipReason("No task is due.")
    except Outage as outage:
        return dg.SkipReason(f"Waiting: {outage}")
    if has_unfinished_run(context.instance, JOB):
        return dg.SkipReason("A run is in progress.")
    return dg.RunRequest()


def create_definitions(settings: Settings) -> dg.Definitions:
    if not settings.tika.fetchers:
        return dg.Definitions()
    return dg.Definitions(jobs=[run_tika_async], sensors=[request_tika_run])
