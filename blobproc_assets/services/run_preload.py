"""Imported by the fork server, so that each run starts with Dagster and the definitions loaded."""

import os
import signal
import threading
import time
from importlib import import_module

from blobproc_assets.definitions import defs
from blobproc_assets.logs import configure_logging
from blobproc_assets.orchestration.build import tune_garbage_collector
from blobproc_assets.settings.loading import load_settings

_FORK_SERVER_PID = os.getpid()


def _exit_with_parent() -> None:
    """Terminate this run when the fork server exits, since Dagster then marks it failed and retries it."""
    while os.getppid() == _FORK_SERVER_PID:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _watch_parent() -> None:
    if os.getppid() == _FORK_SERVER_PID:  # Skips processes that a run forks.
        threading.Thread(target=_exit_with_parent, daemon=True).start()


_settings = load_settings()
configure_logging(_settings.log_file, _settings.debug)
import_module("dagster._grpc.impl")  # a run's entry point
defs.get_repository_def().load_all_definitions()
tune_garbage_collector()
os.register_at_fork(after_in_child=_watch_parent)
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The fork server must outlive runs that are draining.
