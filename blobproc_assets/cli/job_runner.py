"""Runs an operation for a command.

A dry run calls the operation directly, as do the commands that only read or that write only to the spool and
the catalog. Every other command executes the operation's job, which records the run in Dagster.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from blobproc_assets.cli.exit_handling import stop_on_signals
from blobproc_assets.cli.output import print_warning
from blobproc_assets.cli.progress import CommandProgress, JobProgress
from blobproc_assets.errors import ExitCode
from blobproc_assets.installation import Installation
from blobproc_assets.models import Lane
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.options import DryRunOptions, Options
from blobproc_assets.settings.model import Settings

if TYPE_CHECKING:
    from blobproc_assets.orchestration.in_process import InProcessRunner
    from blobproc_assets.pipeline.lane_state import BlockReason

type Operation[Model, Data] = Callable[[Installation, Model, Progress], Report[Data]]


def run_operation[Model: DryRunOptions, Data](
    settings: Settings, job_name: str, operation: Operation[Model, Data], options: Model, *assets: str
) -> Report[Data]:
    """Execute the job, or for a dry run call `operation`, which is the function that the job calls."""
    if options.dry_run:
        return call_operation(settings, job_name, operation, options)
    return execute_job(settings, job_name, options, *assets)


def call_operation[Model, Data](
    settings: Settings, label: str, operation: Operation[Model, Data], options: Model
) -> Report[Data]:
    with Installation(settings) as installation, CommandProgress(label) as progress:
        return operation(installation, options, progress)


def execute_job(settings: Settings, job_name: str, options: Options, *assets: str) -> Report[Any]:
    with open_job_runner(Installation(settings), job_name) as (runner, progress):
        runner.execute(job_name, options.model_dump(), assets)
    return progress.report


@contextmanager
def open_job_runner(installation: Installation, label: str) -> Iterator[tuple[InProcessRunner, JobProgress]]:
    """Close `installation` on exit. After Ctrl-C or SIGTERM, raise KeyboardInterrupt when the block ends."""
    with installation:
        from blobproc_assets.orchestration.in_process import InProcessRunner  # Dagster takes over a second

        with stop_on_signals(installation.stopping):
            installation.create_directories()
            with (
                JobProgress(label, installation) as progress,
                InProcessRunner(installation, label, progress) as runner,
            ):
                yield runner, progress
    if installation.stopping.is_set():
        raise KeyboardInterrupt


def report_blocked_lanes(blocked_lanes: Mapping[Lane, BlockReason]) -> ExitCode:
    """Print why each lane has pending work. An outage is a failure; a pause or a missing Tesseract is not."""
    for lane, block in blocked_lanes.items():
        print_warning(f"documents stay pending in the {lane} lane: {block.reason}")
    return ExitCode.FAILED if any(block.is_outage for block in blocked_lanes.values()) else ExitCode.OK
