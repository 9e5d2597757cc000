"""The jobs `retry`, `pause`, `resume`, `forget` and `finish_takedowns`."""

from functools import partial

import dagster as dg

from blobproc_assets.installation import Installation
from blobproc_assets.operations import lanes, retries, takedowns
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.op_runner import OperationFailure, run_operation
from blobproc_assets.orchestration.run_config import ForgetConfig, PauseConfig, ResumeConfig, RetryConfig
from blobproc_assets.orchestration.takedowns import complete_takedowns
from blobproc_assets.settings.model import Settings

TAKEDOWN_JOB = "finish_takedowns"


@dg.op(name="requeue_derivatives")
def requeue_derivatives(
    context: dg.OpExecutionContext,
    config: RetryConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    run_operation(context, progress, lambda: retries.retry_derivatives(installation, config, progress))


@dg.op(name="pause_lanes")
def pause_lanes(
    context: dg.OpExecutionContext,
    config: PauseConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    run_operation(context, progress, lambda: lanes.pause_lanes(installation, config))


@dg.op(name="resume_lanes")
def resume_lanes(
    context: dg.OpExecutionContext,
    config: ResumeConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    run_operation(context, progress, lambda: lanes.resume_lanes(installation, config))


@dg.op(name="delete_documents")
def delete_documents(
    context: dg.OpExecutionContext,
    config: ForgetConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    complete = partial(complete_takedowns, context.instance, installation)
    run_operation(context, progress, lambda: takedowns.forget_documents(installation, config, complete))


@dg.op(name="delete_remaining_copies")
def delete_remaining_copies(
    context: dg.OpExecutionContext,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    complete = partial(complete_takedowns, context.instance, installation)
    try:
        run_operation(context, progress, lambda: takedowns.report_pending_takedowns(complete()))
    except OperationFailure as failure:  # a failure is shown only in the UI, and a warning is logged too
        context.log.warning(f"a takedown is incomplete: {failure.description}")
        raise


@dg.job(
    name="retry",
    description="Queues failed documents again: by default timeout, bad-pdf, parse-error and too-large.",
)
def run_retry() -> None:
    requeue_derivatives()


@dg.job(name="pause", description="Pauses processing lanes or reruns. Uploads are still accepted.")
def run_pause() -> None:
    pause_lanes()


@dg.job(name="resume", description="Resumes paused lanes or reruns.")
def run_resume() -> None:
    resume_lanes()


@dg.job(name="forget", description="Deletes documents everywhere, and discards future uploads of them.")
def run_forget() -> None:
    delete_documents()


@dg.job(name=TAKEDOWN_JOB, description="Resumes the takedowns that were interrupted or failed.")
def run_finish_takedowns() -> None:
    delete_remaining_copies()


def create_definitions(_: Settings) -> dg.Definitions:
    return dg.Definitions(jobs=[run_retry, run_pause, run_resume, run_forget, run_finish_takedowns])
