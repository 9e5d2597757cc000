"""The commands `verify`, `adopt` and `forget`."""

from argparse import Namespace

from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.job_runner import (
    call_operation,
    execute_job,
    open_job_runner,
    report_blocked_lanes,
    run_operation,
)
from blobproc_assets.cli.output import print_report
from blobproc_assets.errors import ExitCode
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.operations import storage, takedowns
from blobproc_assets.options import AdoptOptions, ForgetOptions, VerifyOptions
from blobproc_assets.settings.model import Settings


def verify_store(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(VerifyOptions, arguments)
    if options.dry_run:
        report = call_operation(settings, "verify", storage.verify_store, options)
        return print_report(report, arguments.json, outcomes={})
    storage.build_verify_selections(options)  # rejects invalid options before a run is recorded
    with open_job_runner(Installation(settings), "verify") as (runner, progress):
        runner.execute("verify", options.model_dump())
        queued_assets = [Asset(asset) for asset, count in progress.report.data.queued.items() if count]
        blocked_lanes = runner.drain_queue(queued_assets) if queued_assets else {}
    exit_code = print_report(progress.report, arguments.json, progress.outcomes)
    return max(exit_code, report_blocked_lanes(blocked_lanes))


def adopt_objects(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(AdoptOptions, arguments)
    return print_report(run_operation(settings, "adopt", storage.adopt_objects, options), arguments.json)


def forget_documents(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(ForgetOptions, arguments)
    if options.dry_run:
        with Installation(settings) as installation:
            return print_report(takedowns.preview_takedown(installation, options))
    takedowns.parse_sha1s(options)  # keeps a URL given by mistake out of Dagster's history
    return print_report(execute_job(settings, "forget", options))
