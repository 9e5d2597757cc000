"""The job `ingest`, which writes to the spool with the same code as the receiver."""

import dagster as dg

from blobproc_assets.installation import Installation
from blobproc_assets.operations import ingest
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.op_runner import run_operation
from blobproc_assets.orchestration.run_config import IngestConfig
from blobproc_assets.settings.model import Settings

JOB = "ingest"


@dg.op(name="ingest_files")
def ingest_files(
    context: dg.OpExecutionContext,
    config: IngestConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    report = run_operation(
        context, progress, lambda: ingest.ingest_files(installation, config, progress), dict
    )
    if counts := {name: count for name, count in report.data.items() if count}:
        context.log_event(dg.AssetMaterialization(names.SPOOL, metadata=counts))


@dg.job(name=JOB, description="Copies files and directories into the spool. The sensors then process them.")
def run_ingest() -> None:
    ingest_files()


def create_definitions(_: Settings) -> dg.Definitions:
    return dg.Definitions(jobs=[run_ingest])
