"""The process in which a worker executes one run."""

import logging
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

import dagster as dg
import sqlalchemy as sa
from dagster._cli.api import _execute_run_command_body
from dagster._utils.interrupts import capture_interrupts
from dagster_postgres.utils import DagsterPostgresException

from blobproc_assets.catalog import queue
from blobproc_assets.concurrency import repeat_in_background
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Priority
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets.pipeline import batches
from blobproc_assets.settings.model import Settings

log = logging.getLogger(__name__)

_RETRY_DELAY_S = 5
_POLL_INTERVAL_S = 3
_OUTAGE_ERRORS = (Outage, DagsterPostgresException, sa.exc.OperationalError)
_ACTIVE_STATUSES = (dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED)
_ABORTED_STATUSES = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED, dg.DagsterRunStatus.FAILURE)


def preload_modules() -> None:
    """Import the modules of a run. No connection is opened, since forks cannot share one."""
    for module in ("definitions", "orchestration.postgres", "orchestration.launcher"):
        import_module(f"blobproc_assets.{module}")


def execute_run(settings: Settings, run_id: str) -> None:
    """Retry during an outage; otherwise the worker would consume and drop every queued run."""
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(signal_number, signal.SIG_DFL)  # Replaces Celery's handlers.
    while True:
        try:
            with open_instance(settings) as instance, Installation(settings) as installation:
                return _execute_once(instance, installation, run_id)
        except _OUTAGE_ERRORS as outage:
            log.warning(str(outage), extra={"run": run_id})
        time.sleep(_RETRY_DELAY_S)


def _execute_once(instance: dg.DagsterInstance, installation: Installation, run_id: str) -> None:
    """Ignore duplicate messages and cancelled runs. A lease whose id is `run_id` is the mutex."""
    try:
        lease = replace(batches.create_process_lease(None, Priority.LIVE, run_id), id=run_id)
        queue.open_lease(installation.catalog, lease)
    except sa.exc.IntegrityError:
        return
    interrupt_event = threading.Event()

    def get_status() -> dg.DagsterRunStatus | None:
        run = instance.get_run_by_id(run_id)
        return run.status if run else None

    def interrupt_if_aborted() -> None:
        with suppress(*_OUTAGE_ERRORS):
            if not interrupt_event.is_set() and get_status() in _ABORTED_STATUSES:
                interrupt_event.set()
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    with capture_interrupts(), batches.hold_lease(installation, lease):
        if get_status() is dg.DagsterRunStatus.STARTING:
            with repeat_in_background(interrupt_if_aborted, _POLL_INTERVAL_S, interrupt_event):
                _execute_run_command_body(run_id, instance, lambda _: None, set_exit_code_on_failure=False)
        # An outage can prevent Dagster from recording the failure that it caused.
        if (run := instance.get_run_by_id(run_id)) and run.status in _ACTIVE_STATUSES:
            instance.report_run_failed(
                run, "The run lost its database connection. Unfinished documents were requeued."
            )
