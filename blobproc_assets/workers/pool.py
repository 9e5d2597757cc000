"""Starts parser processes, kills them at a time or memory limit, and recycles them."""

import ctypes
import mmap
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from typing import IO

import psutil

from blobproc_assets.derive.producers import format_producer
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.errors import WorkersUnavailable
from blobproc_assets.models import Asset, Derivative, Status
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets.settings.field_types import Seconds
from blobproc_assets.workers.limiter import ConcurrencyLimiter
from blobproc_assets.workers.main import Checkpoint, ParsePosition, WorkerFailure
from blobproc_assets.workers.memory_budget import IDLE, MemoryBudget
from blobproc_assets.workers.memory_meter import MemoryMeter

NICENESS, BACKGROUND_NICENESS = 7, 15
"""The receiver and the sensors get the CPU before any parser."""
RECYCLE_AFTER_DOCUMENTS = 2000
RECYCLE_ABOVE_BYTES = 400 * 2**20
_BASE_BYTES = 96 * 2**20
"""The memory that a parser needs for a typical document, excluding the file's bytes."""
_WATCH_INTERVAL_MS = 100
_IDLE_CHECK_INTERVAL_S = 0.25
CANCEL_GRACE_S = 3
_START_TIMEOUT_S = 120
_MAX_PRESTARTED_WORKERS = 4
_ENVIRONMENT = {
    "PYTHONMALLOC": "pymalloc",
    "ORT_DISABLE_TELEMETRY": "1",
    "OMP_THREAD_LIMIT": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class ParseCancelled(Exception):
    """The stop event was set before the parse finished, so the document stays pending."""


@dataclass(slots=True)
class Reservation:
    """A document's claim on the memory budget."""

    arrived_at: float
    size: int


class Preempted(Exception):
    """Older documents need the memory that this document's parser holds."""

    def __init__(self, resident_bytes: int) -> None:
        self.resident_bytes = resident_bytes


class Worker:
    entry_point = "from blobproc_assets.workers.main import main; main()"

    def __init__(self, niceness: int, limits: LimitSettings, budget: MemoryBudget) -> None:
        self._limits, self._budget = limits, budget
        self._usage = budget.create_record()
        self._reservation = Reservation(IDLE, _BASE_BYTES)
        self._runs_tesseract = self._is_killed = False
        self.document_count = 0
        self._connection, child_connection = Pipe()
        self._poller = select.poll()  # `Connection.poll` would set one up for each message
        self._poller.register(self._connection, select.POLLIN)
        with child_connection, tempfile.TemporaryFile() as position_file:
            position_file.truncate(ctypes.sizeof(ParsePosition))
            self._position = ParsePosition.from_buffer(mmap.mmap(position_file.fileno(), 0))
            descriptors = (child_connection.fileno(), position_file.fileno())
            self._process = psutil.Popen(
                [sys.executable, "-P", "-c", self.entry_point, *map(str, (*descriptors, niceness))],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT,
                process_group=0,  # so that Tesseract dies with it, and Ctrl-C reaches only the parent
            )
        self._meter = MemoryMeter(self._process)
        self.reserve(self._reservation)

    def reserve(self, reservation: Reservation) -> None:
        self._reservation = reservation
        self._usage.publish(reservation.arrived_at, reservation.size)

    def wait_until_ready(self, stop: threading.Event) -> None:
        if isinstance(
            failure := self._receive_message(time.monotonic() + _START_TIMEOUT_S, stop), WorkerFailure
        ):
            raise WorkersUnavailable(
                f"a parser process did not start ({failure.reason}); see its output in the log"
            )

    def derive(
        self,
        file: IO[bytes],
        request: DeriveRequest,
        timeout_s: float,
        stop: threading.Event,
        derivatives: list[Derivative],
    ) -> WorkerFailure | None:
        """Append each derivative to `derivatives` as it arrives. Return the failure that ended the parse."""
        self.document_count += 1
        self._runs_tesseract |= request.ocr is not None  # The engine outlives the document.
        self._position.update("open", 0)
        deadline = time.monotonic() + timeout_s
        with suppress(ConnectionError):  # the process has died, which `_receive_message` reports
            self._connection.send((request, timeout_s))
            send_handle(self._connection, file.fileno(), self._process.pid)
        while isinstance(message := self._receive_message(deadline, stop), Derivative | Checkpoint):
            if isinstance(message, Checkpoint):
                request.checkpoints.save(*message)
            else:
                derivatives.append(message)
        if isinstance(message, OSError):
            raise WorkersUnavailable(f"a parser process failed with a system error: {message}")
        if not isinstance(message, WorkerFailure):
            return None
        limit = f" ({Seconds(timeout_s)})" if message.status is Status.TIMEOUT else ""
        return WorkerFailure(message.status, f"the parser {message.reason}{limit} {self._position}")

    def _receive_message(self, deadline: float, stop: threading.Event) -> object:
        cancel_at = float("inf")
        while not self._poller.poll(_WATCH_INTERVAL_MS):
            if stop.is_set():
                cancel_at = min(cancel_at, time.monotonic() + CANCEL_GRACE_S)
            if time.monotonic() > cancel_at:
                raise ParseCancelled
            if time.monotonic() > deadline:
                return WorkerFailure(Status.TIMEOUT, "exceeded its timeout")
            resident_bytes = self._meter.measure(include_children=self._runs_tesseract)
            if resident_bytes > self._limits.document_memory:
                return WorkerFailure(Status.TOO_LARGE, f"exceeded {self._limits.describe_memory_limit()}")
            self._claim_memory(resident_bytes)
        try:
            return self._connection.recv()
        except EOFError, OSError:
            code = int(self._process.wait() or 0)
            exit_status = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
            return WorkerFailure(Status.BAD_PDF, f"died with {exit_status}")

    def _claim_memory(self, resident_bytes: int) -> None:
        arrived_at, size = self._reservation.arrived_at, max(resident_bytes, self._reservation.size)
        if not self._budget.has_capacity(arrived_at, size):
            raise Preempted(resident_bytes)
        self._usage.publish(arrived_at, size)

    def release(self) -> bool:
        """End the reservation. Return False if the process must be recycled."""
        resident_bytes = self._meter.measure(include_children=self._runs_tesseract)
        self.reserve(Reservation(IDLE, resident_bytes))
        return self.document_count < RECYCLE_AFTER_DOCUMENTS and resident_bytes <= RECYCLE_ABOVE_BYTES

    def kill(self) -> None:
        if self._is_killed:
            return
        self._is_killed = True
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._connection.close()
        self._usage.remove()


class WorkerPool:
    """A thread-safe pool of up to `count` parser processes, started on demand."""

    def __init__(self, count: int, niceness: int, limits: LimitSettings) -> None:
        self.count = count
        self._niceness, self._limits = niceness, limits
        self._limiter = ConcurrencyLimiter(count)
        self._budget = MemoryBudget(limits.total_memory)
        self._idle: list[Worker] = []
        self._closed = threading.Event()
        self._evictor_started = threading.Lock()

    def start(self) -> None:
        """Start a few processes in advance, without waiting for them to be ready."""
        prestart_count = min(self._limiter.base_limit, _MAX_PRESTARTED_WORKERS)
        self._idle += (self._spawn_worker() for _ in range(prestart_count - len(self._idle)))

    def derive(
        self, file: IO[bytes], request: DeriveRequest, timeout_s: float, stop: threading.Event
    ) -> tuple[dict[Asset, Derivative], float]:
        """Return a derivative for each requested asset, even after a crash, and the elapsed seconds."""
        derivatives: list[Derivative] = []
        missing_assets = request.assets
        file_size = os.fstat(file.fileno()).st_size
        if file_size > self._limits.max_file_size:
            reason = f"{file_size} bytes exceeds --max-file-size ({self._limits.max_file_size} bytes)"
            return _create_failures(missing_assets, WorkerFailure(Status.TOO_LARGE, reason)), 0
        with self._limiter.acquire_slot():
            started_at = time.monotonic()
            reservation = Reservation(started_at, min(_BASE_BYTES + file_size, self._limits.document_memory))
            is_retry, failure = False, None
            while missing_assets:
                self._wait_for_memory(reservation, stop)
                try:
                    with self._acquire_worker(is_retry, reservation, stop) as worker:
                        failure = worker.derive(
                            file, replace(request, assets=missing_assets), timeout_s, stop, derivatives
                        )
                        self._release_worker(worker, has_failed=bool(failure))
                except Preempted as preemption:
                    size = max(reservation.size, 2 * preemption.resident_bytes)
                    reservation.size, failure = min(size, self._limits.document_memory), None
                missing_assets = request.assets - {derivative.asset for derivative in derivatives}
                if failure:
                    # Retry once in a new process, as earlier work may have corrupted or bloated the first.
                    was_new_process = worker.document_count == 1 and not derivatives
                    if is_retry or (failure.status is Status.TOO_LARGE and was_new_process):
                        break
                    is_retry = True
        failures = _create_failures(missing_assets, failure) if failure else {}
        return {
            derivative.asset: derivative for derivative in derivatives
        } | failures, time.monotonic() - started_at

    def _wait_for_memory(self, reservation: Reservation, stop: threading.Event) -> None:
        while not (stop.is_set() or self._budget.has_capacity(reservation.arrived_at, reservation.size)):
            stop.wait(_WATCH_INTERVAL_MS / 1000)
        if stop.is_set():
            raise ParseCancelled

    def _spawn_worker(self) -> Worker:
        if self._evictor_started.acquire(blocking=False):
            threading.Thread(target=self._evict_idle_workers, name="parser-evictor", daemon=True).start()
        return Worker(self._niceness, self._limits, self._budget)

    def _evict_idle_workers(self) -> None:
        """Free the memory of idle processes whenever the budget is exceeded, also by another run."""
        while not self._closed.wait(_IDLE_CHECK_INTERVAL_S):
            if self._idle and self._budget.is_exceeded():
                self._kill_idle_workers()

    def _pop_idle_worker(self) -> Worker | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _kill_idle_workers(self) -> None:
        while worker := self._pop_idle_worker():
            worker.kill()

    @contextmanager
    def _acquire_worker(
        self, needs_new_process: bool, reservation: Reservation, stop: threading.Event
    ) -> Iterator[Worker]:
        worker = self._pop_idle_worker()
        if worker and needs_new_process:
            worker.kill()
        if not worker or needs_new_process:
            worker = self._spawn_worker()
        try:
            worker.reserve(reservation)
            if not worker.document_count:
                worker.wait_until_ready(stop)
            yield worker
        except BaseException:
            worker.kill()
            raise

    def _release_worker(self, worker: Worker, has_failed: bool) -> None:
        if not has_failed and worker.release():
            self._idle.append(worker)
        else:
            worker.kill()

    def close(self) -> None:
        self._closed.set()
        self._kill_idle_workers()


def _create_failures(assets: frozenset[Asset], failure: WorkerFailure) -> dict[Asset, Derivative]:
    return {
        asset: Derivative(asset, failure.status, format_producer(asset), reason=failure.reason)
        for asset in assets
    }
