"""Runs one parse in a forked process, with the limits that the pool applies."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from blobproc_assets.models import Status
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets.settings.field_types import Seconds
from blobproc_assets.workers.main import WorkerFailure
from blobproc_assets.workers.memory_meter import MemoryMeter

_WATCH_INTERVAL_S = 0.1


def call_with_limits(
    function: Callable[[], None], timeout_s: float, limits: LimitSettings
) -> int | WorkerFailure:
    """Return the exit code of a child process that calls `function`, or the reason why it was killed."""
    deadline = time.monotonic() + timeout_s
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    process = psutil.Process(child.pid)
    meter = MemoryMeter(process)
    try:
        while True:
            child.join(min(_WATCH_INTERVAL_S, max(deadline - time.monotonic(), 0)))
            if (code := child.exitcode) is not None:
                return code if code >= 0 else WorkerFailure(Status.BAD_PDF, f"died with signal {-code}")
            if time.monotonic() > deadline:
                return WorkerFailure(Status.TIMEOUT, f"exceeded --timeout ({Seconds(timeout_s)})")
            if meter.measure(include_children=True) > limits.document_memory:
                return WorkerFailure(Status.TOO_LARGE, f"exceeded {limits.describe_memory_limit()}")
    finally:
        with suppress(psutil.NoSuchProcess):
            for descendant in process.children():  # Tesseract
                descendant.kill()
        child.kill()
        child.join()
