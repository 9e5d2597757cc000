"""The command `retry`."""

from argparse import Namespace

from blobproc_assets.catalog.filter_parsing import parse_choices
from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.job_runner import call_operation, open_job_runner, report_blocked_lanes
from blobproc_assets.cli.output import print_report
from blobproc_assets.errors import ExitCode
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.operations.retries import retry_derivatives
from blobproc_assets.operations.selection import build_selection
from blobproc_assets.options import RetryOptions
from blobproc_assets.pipeline.reservations import queue_and_reserve
from blobproc_assets.settings.model import Settings


def retry_failures(arguments: Namespace, settings: Settings) -> ExitCode:
    sha1s = [value for value in arguments.assets if any(map(str.isdigit, value)) or len(value) == 40]
    assets = parse_choices(Asset, [value for value in arguments.assets if value not in sha1s])
    options = parse_options(RetryOptions, arguments, assets=assets, sha1s=[*arguments.sha1s, *sha1s])
    if options.dry_run:
        return print_report(call_operation(settings, "retry", retry_derivatives, options), arguments.json)
    build_selection(options)  # rejects an invalid filter before a run is recorded
    with (
        open_job_runner(Installation(settings), "retry") as (runner, progress),
        queue_and_reserve(
            runner.installation, lambda: runner.execute("retry", options.model_dump())
        ) as started_at,
    ):
        queued_assets = list(map(Asset, progress.report.data.queued))
        blocked_lanes = runner.drain_queue(queued_assets, since=started_at) if queued_assets else {}
    print_report(progress.report, arguments.json, progress.outcomes)
    return report_blocked_lanes(blocked_lanes)
