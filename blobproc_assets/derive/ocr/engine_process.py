"""Calls the engine in a child process, so that a hang or a crash costs only one page."""

import atexit
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from typing import cast

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.errors import Outage
from blobproc_assets.models import Status

_ENTRY_POINT = "from blobproc_assets.derive.ocr.engine import serve_calls; serve_calls()"


class _EngineProcess:
    def __init__(self) -> None:
        self._connection, child_connection = Pipe()
        with child_connection:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _ENTRY_POINT, str(child_connection.fileno())],
                pass_fds=[child_connection.fileno()],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # Tesseract writes warnings for ordinary pages.
                env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Pages run in parallel instead.
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[], object], timeout_s: float) -> object:
        try:
            self._connection.send(function)
            if not self._connection.poll(timeout_s):
                raise DocumentError(Status.TIMEOUT, f"OCR exceeded ocr.page_timeout ({timeout_s:g}s)")
            return self._connection.recv()
        except (EOFError, ConnectionError) as error:
            reason = f"Tesseract exited with code {self._process.wait()}"
            raise DocumentError(Status.PARSE_ERROR, reason) from error

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


_idle_processes: list[_EngineProcess] = []


def call_engine[T](function: Callable[[], T], timeout_s: float) -> T:
    """Return the result of `function`, which must be picklable. Thread-safe."""
    process = _acquire_process()
    try:
        result = process.call(function, timeout_s)
    except BaseException:
        process.kill()
        raise
    _idle_processes.append(process)
    if isinstance(result, Outage | OSError | MemoryError):
        raise result
    if isinstance(result, Exception):
        raise DocumentError(Status.PARSE_ERROR, f"Tesseract failed: {result}")
    return cast(T, result)


def kill_idle_engines(retained_count: int = 0) -> None:
    with suppress(IndexError):  # another thread took the last one
        while len(_idle_processes) > retained_count:
            _idle_processes.pop().kill()


def _acquire_process() -> _EngineProcess:
    with suppress(IndexError):
        while not (process := _idle_processes.pop()).is_alive:
            process.kill()
        return process
    return _EngineProcess()


atexit.register(kill_idle_engines)
os.register_at_fork(after_in_child=_idle_processes.clear)
