"""The asset, job and sensor that send weblinks to a crawl API. They require `crawl.url`."""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from blobproc_assets.catalog import weblink_queue
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, utc_now
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.op_runner import call_with_graceful_stop, run_operation
from blobproc_assets.orchestration.run_config import SendWeblinksConfig
from blobproc_assets.orchestration.run_queries import has_unfinished_run
from blobproc_assets.settings.model import Settings

JOB = "send_weblinks"
ASSET = dg.AssetKey("crawl_requests")


@dg.asset(
    key=ASSET,
    deps=[names.get_asset_key(Asset.WEBLINKS)],
    description="Each URL in the archive's weblinks, sent once to the crawl API, with the API's result.",
    group_name="exports",
    kinds={"sql"},
    output_required=False,
)
def send_crawl_requests(
    context: dg.AssetExecutionContext,
    config: SendWeblinksConfig,
    installation: dg.ResourceParam[Installation],
    progress: dg.ResourceParam[Progress],
) -> Iterator[dg.MaterializeResult[None]]:
    from blobproc_assets.operations.weblinks import send_weblinks  # imports httpx

    # An interrupted request would leave its URL unconfirmed.
    send = partial(send_weblinks, installation, config, progress)
    report = run_operation(
        context, progress, lambda: call_with_graceful_stop(context, installation.stopping, send)
    )
    if not config.dry_run:
        run_counts = {f"{status}_in_run": count for status, count in report.data.outcomes.items()}
        yield dg.MaterializeResult(metadata=run_counts | report.data.urls)


def create_definitions(settings: Settings) -> dg.Definitions:
    if not settings.crawl.url:
        return dg.Definitions()
    job = dg.define_asset_job(JOB, [send_crawl_requests], description="Sends new weblinks to the crawl API.")

    @dg.sensor(
        name="new_weblinks",
        description="Starts a run when URLs are due and no run is in progress.",
        job=job,
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def request_send_run(
        context: dg.SensorEvaluationContext, installation: dg.ResourceParam[Installation]
    ) -> dg.RunRequest | dg.SkipReason:
        reason = _get_skip_reason(context.instance, installation)
        return dg.SkipReason(reason) if reason else dg.RunRequest()

    return dg.Definitions(assets=[send_crawl_requests], jobs=[job], sensors=[request_send_run])


def _get_skip_reason(instance: dg.DagsterInstance, installation: Installation) -> str:
    try:
        queue_state = weblink_queue.get_queue_state(installation.catalog)
    except Outage as outage:
        return f"Waiting: {outage}"
    if not queue_state.has_unread and all(due_at > utc_now() for due_at in queue_state.due_at.values()):
        return "No URL is due."
    if queue_state.backoff:
        return f"Waiting: {queue_state.backoff}"
    return "A run is in progress." if has_unfinished_run(instance, JOB) else ""
