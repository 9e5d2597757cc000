"""The command `run`."""

from argparse import Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from blobproc_assets.catalog.filter_parsing import parse_choices
from blobproc_assets.catalog.tika_tasks import make_open_tasks_due
from blobproc_assets.cli import run_summary
from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.job_runner import open_job_runner, report_blocked_lanes
from blobproc_assets.cli.output import print_errors, print_json, print_line, print_outcomes
from blobproc_assets.errors import ExitCode
from blobproc_assets.formatting import format_count
from blobproc_assets.ingest.file_import import require_existing
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset
from blobproc_assets.options import IngestOptions
from blobproc_assets.settings.model import Settings
from blobproc_assets.workers.pool import NICENESS
from blobproc_assets.workers.shared_pools import get_shared_pool

if TYPE_CHECKING:
    from blobproc_assets.orchestration.in_process import InProcessRunner


def process_pending(arguments: Namespace, settings: Settings) -> ExitCode:
    options = parse_options(IngestOptions, arguments)
    assets = {Asset.PDF, *(parse_choices(Asset, arguments.only) or Asset)}
    require_existing(list(map(Path, options.paths)))
    installation = Installation(settings)
    if options.paths:  # the workers start on other cores while this process imports Dagster
        get_shared_pool(settings.processing.workers, NICENESS, settings.limits).start()

    with open_job_runner(installation, "run") as (runner, progress):
        spool = installation.spool

        def ingest_documents() -> None:
            if options.paths or spool.journal.list_segments() or any(spool.walk()):
                runner.execute("ingest", options.model_dump())
            _run_tika_tasks(runner)

        blocked_lanes = runner.drain_queue(assets, ingest_documents)
        _run_tika_tasks(runner)
        failures = run_summary.load_failures(installation, list(progress.failed_sha1s))
        has_failures = run_summary.has_any_failure(installation)

    failed_count = len(progress.failed_sha1s)
    count, outcomes, ingest_report = progress.document_count, progress.outcomes, progress.report
    if arguments.json:
        print_json(
            {
                "processed": count,
                "outcomes": outcomes,
                "intake": ingest_report.data,
                "failed": failed_count,
                "failures": list(chain.from_iterable(failures)),
                "output": run_summary.list_output_locations(installation),
            }
        )
    else:
        fallback = "No document has all its derivatives yet." if outcomes else "Nothing new was finished."
        print_line(f"Processed {format_count(count, 'document')}." if count else fallback)
        print_outcomes(outcomes)
        run_summary.print_failures(failures, failed_count)
        if outcomes or options.paths:  # an idle timer logs one line
            run_summary.print_next_steps(installation, has_failures, has_waits=bool(blocked_lanes))
    return max(print_errors(ingest_report), report_blocked_lanes(blocked_lanes))


def _run_tika_tasks(runner: InProcessRunner) -> None:
    """Attempt every open `/async` task once, including deferred ones."""
    if runner.installation.settings.tika.fetchers and make_open_tasks_due(runner.installation.catalog):
        runner.execute("tika_async", {"linger_s": 0.0})
