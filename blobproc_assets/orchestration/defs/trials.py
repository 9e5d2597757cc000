"""The job `trial`."""

from typing import TYPE_CHECKING

import dagster as dg

from blobproc_assets.installation import Installation
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.op_runner import run_operation
from blobproc_assets.orchestration.run_config import TrialConfig
from blobproc_assets.settings.model import Settings

if TYPE_CHECKING:
    from blobproc_assets.operations.trials import TrialResult

REPORT_ROUTE = "/blobproc/reports/{name}.html"
"""Where `up` serves the data directory's reports/, on the UI's address and behind its token."""


@dg.op(name="compare_results")
def compare_results(
    context: dg.OpExecutionContext,
    config: TrialConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> None:
    from blobproc_assets.operations import trials  # imports pandas and Matplotlib

    run_operation(context, progress, lambda: trials.run_trial(installation, config, progress), _build_link)


def _build_link(result: TrialResult) -> dict[str, dg.UrlMetadataValue]:
    path = result.stored_report
    return {"report": dg.MetadataValue.url(REPORT_ROUTE.format(name=path.stem))} if path else {}


@dg.job(name="trial", description="Compares old and new results on a sample of documents. Replaces nothing.")
def run_trial() -> None:
    compare_results()


def create_definitions(_: Settings) -> dg.Definitions:
    return dg.Definitions(jobs=[run_trial])
