"""Child processes that are restarted when they exit, and terminated with their parent."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum

import psutil

from blobproc_assets.backoff import compute_backoff_s

log = logging.getLogger(__name__)

DRAIN_TIMEOUT_S = 20
_ENTRY_POINT = "from blobproc_assets.services.entry_points import main; main()"
_MAX_RESTART_DELAY_S = 30
_STABLE_UPTIME_S = 10


class Service(StrEnum):
    RECEIVER = "receiver"
    FORWARDER = "forwarder"
    CODE = "code-server"
    DAEMON = "daemon"
    UI = "ui"
    WORKER = "worker"


class ChildProcess:
    def __init__(self, service: Service, *arguments: object, descriptors: Sequence[int] = ()) -> None:
        self._service, self._descriptors = service, descriptors
        self._command = [sys.executable, "-P", "-c", _ENTRY_POINT, service, *map(str, arguments)]
        self._group_ids: list[int] = []
        """Process group ids. Runs stay in the code server's group after it exits."""
        self._restart_delay_s = 0.0
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # Dagster duplicates its log there.
            pass_fds=self._descriptors,
            process_group=0,
        )
        self._group_ids = [*filter(_has_live_processes, self._group_ids), self._process.pid]
        self._started_at, self._restart_at = time.monotonic(), 0.0

    def restart_if_exited(self) -> None:
        if self._process.poll() is None:
            return
        if not self._restart_at:
            was_stable = time.monotonic() - self._started_at > _STABLE_UPTIME_S
            self._restart_delay_s = (
                0 if was_stable else compute_backoff_s(1, self._restart_delay_s or 0.25, _MAX_RESTART_DELAY_S)
            )
            self._restart_at = time.monotonic() + self._restart_delay_s
            log.warning(
                f"the {self._service} process exited with code {self._process.returncode}; restarting"
            )
        if time.monotonic() >= self._restart_at:
            self._start()

    def send_signal(self, signal_number: signal.Signals) -> None:
        for group_id in self._group_ids:
            with suppress(ProcessLookupError):
                os.killpg(group_id, signal_number)

    def is_running(self) -> bool:
        return self._process.poll() is None or any(map(_has_live_processes, self._group_ids))


def _has_live_processes(group_id: int) -> bool:
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group_id and process.status() != psutil.STATUS_ZOMBIE:
                return True
    return False


def stop_processes(children: Sequence[ChildProcess]) -> None:
    for signal_number, timeout_s in ((signal.SIGTERM, DRAIN_TIMEOUT_S), (signal.SIGKILL, 5)):
        for child in children:
            child.send_signal(signal_number)
        deadline = time.monotonic() + timeout_s
        while any(child.is_running() for child in children) and time.monotonic() < deadline:
            time.sleep(0.1)


def monitor_processes(children: Sequence[ChildProcess], stop_event: threading.Event) -> None:
    while not stop_event.wait(0.25):
        for child in children:
            child.restart_if_exited()
