"""The jobs `verify` and `adopt`."""

from functools import partial

import dagster as dg

from blobproc_assets.installation import Installation
from blobproc_assets.operations import storage
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.op_runner import run_operation
from blobproc_assets.orchestration.run_config import AdoptConfig, VerifyConfig
from blobproc_assets.orchestration.takedowns import resume_takedowns
from blobproc_assets.settings.model import Settings


@dg.op(name="verify_objects")
def verify_objects(
    context: dg.OpExecutionContext,
    config: VerifyConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    resume = partial(resume_takedowns, context.instance, installation)
    run_operation(context, progress, lambda: storage.verify_store(installation, config, progress, resume))


@dg.op(name="register_existing")
def adopt_objects(
    context: dg.OpExecutionContext,
    config: AdoptConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    resume = partial(resume_takedowns, context.instance, installation)
    run_operation(context, progress, lambda: storage.adopt_objects(installation, config, progress, resume))


@dg.job(name="verify", description="Checks stored objects, and requeues missing or altered ones.")
def run_verify() -> None:
    verify_objects()


@dg.job(name="adopt", description="Registers the objects that the Go blobproc or sandcrawler has stored.")
def run_adopt() -> None:
    adopt_objects()


def create_definitions(_: Settings) -> dg.Definitions:
    return dg.Definitions(jobs=[run_verify, run_adopt])
