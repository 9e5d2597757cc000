"""Runs an operation inside an op, so that the run has the message and outcome of the command."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait

import dagster as dg

from blobproc_assets.errors import BlobprocError
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.materializations import Context, build_table, log_event


class OperationFailure(dg.Failure):
    """Its cause is the BlobprocError that the operation raised, or None if its report had an error."""


def run_operation[Data](
    context: Context,
    progress: Progress,
    operation: Callable[[], Report[Data]],
    build_metadata: Callable[[Data], Mapping[str, object]] = lambda _: {},
) -> Report[Data]:
    """Log the report of `operation`, and pass it to `progress`. Raise OperationFailure on an error."""
    try:
        report = operation()
    except BlobprocError as error:
        raise OperationFailure(str(error)) from error
    progress.on_report(report)
    for title, rows in report.tables.items():
        if rows:
            log_event(context, title, {"rows": build_table(rows)})  # the UI truncates a taller event
    log_event(context, report.message, build_metadata(report.data))  # last, as the log scrolls to its end
    # A command prints the warnings itself, and the console logger would repeat those of WARNING level.
    level = logging.INFO if names.COMMAND_TAG in context.run.tags else logging.WARNING
    for warning in report.warnings:
        context.log.log(level, warning)
    if report.error:
        raise OperationFailure(report.error)
    return report


def call_with_graceful_stop[Value](
    context: Context, stop_event: threading.Event, function: Callable[[], Value]
) -> Value:
    """Call `function` in a thread, so that a signal sets `stop_event` instead of raising inside it.

    The interrupt is re-raised if the run was terminated, which makes its status CANCELED.
    """
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(function)
        try:
            wait([future])
        except dg.DagsterExecutionInterruptedError:
            stop_event.set()
            terminated = dg.RunsFilter([context.run.run_id], statuses=[dg.DagsterRunStatus.CANCELING])
            if context.instance.get_run_ids(terminated):
                raise
    return future.result()
