"""Reads large local archives in subprocesses, because threads would contend for the GIL.

The parent sends a task, or None to continue the current one, and the child responds with one batch of
results. The child therefore commits at most one batch ahead, and exits when the parent closes the pipe.
Several children share a file by byte ranges: one commits its range while the others prefetch theirs.
"""

import gc
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Self

from blobproc_assets.errors import BlobprocError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.events import Problem, RangeEnd
from blobproc_assets.importers.range_reader import RangeReader, ReadTask
from blobproc_assets.importers.spooler import SpoolResult, SpoolResults
from blobproc_assets.streams.heap import raise_trim_threshold

RANGE_BYTES = 16 * 2**20
# Imports allocate many objects and little garbage.
_CHILD_SCRIPT = f"import gc; gc.set_threshold(20_000); from {__name__} import serve_tasks; serve_tasks()"

type _Process = subprocess.Popen[bytes]


@dataclass(frozen=True, slots=True)
class _Prefetch:
    """A request that has no response."""

    task: ReadTask


class ReaderProcesses:
    """A pool that grows to the number of processes that are in use at one time."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[_Process] = SimpleQueue()

    def iter_results(
        self, task: ReadTask, file_size: int, process_count: int, should_continue: Callable[[bool], bool]
    ) -> SpoolResults:
        """Yield the results of a sequential read of `task`, using up to `process_count` processes."""
        if process_count == 1:
            yield from self._read_range(self._acquire_process(), task, should_continue)
            return
        ranges: deque[tuple[_Process, int]] = deque()
        offset: int | None = task.offset
        end = 0
        try:
            while offset is not None and should_continue(True):
                while not ranges or (len(ranges) < process_count and end < file_size):
                    child, start = self._acquire_process(), max(end, offset)
                    ranges.append((child, end := start + RANGE_BYTES))
                    if start > offset:
                        with suppress(BrokenPipeError):  # `_read_range` reports the exit
                            _send_request(child, _Prefetch(replace(task, offset=start, end=end)))
                child, range_end = ranges.popleft()
                if offset < range_end:
                    range_task = replace(task, offset=offset, end=range_end)
                    offset = yield from self._read_range(child, range_task, should_continue)
                else:  # a record spans the whole range
                    self._idle.put(child)
        finally:
            for child, _ in ranges:
                _stop_process(child)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while not self._idle.empty():
            _stop_process(self._idle.get())

    def _read_range(
        self, child: _Process, task: ReadTask, should_continue: Callable[[bool], bool]
    ) -> Generator[SpoolResult, None, int | None]:
        """Yield the results of `task`, and release `child`. Return the next range's offset, if any."""
        request: ReadTask | None = task
        next_offset, is_finished = None, False
        try:
            assert child.stdout
            while not is_finished and should_continue(True):
                _send_request(child, request)
                request, response = None, pickle.load(child.stdout)
                if isinstance(response, BlobprocError):
                    raise response
                batch, is_finished = response
                if batch and isinstance(batch[-1], RangeEnd):
                    next_offset = batch[-1].position
                yield from batch
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            yield Problem(to_printable(task.path), f"the reader process exited with code {child.wait()}")
        finally:
            (self._idle.put if is_finished else _stop_process)(child)
        return next_offset if is_finished else None

    def _acquire_process(self) -> _Process:
        with suppress(Empty):
            return self._idle.get_nowait()
        # A new session, so that SIGINT reaches only the parent, which stops between batches.
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD_SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )


def _send_request(child: _Process, request: ReadTask | _Prefetch | None) -> None:
    assert child.stdin
    pickle.dump(request, child.stdin)
    child.stdin.flush()


def _stop_process(child: _Process) -> None:
    with suppress(BrokenPipeError):
        child.communicate()


def serve_tasks() -> None:
    gc.freeze()
    raise_trim_threshold()
    with closing(RangeReader()) as reader, suppress(EOFError, BrokenPipeError):
        while True:
            if isinstance(request := pickle.load(sys.stdin.buffer), _Prefetch):
                reader.prefetch(request.task)
                continue
            response: object
            try:
                response = reader.read_batch(request)
            except BlobprocError as error:
                response = error
            pickle.dump(response, sys.stdout.buffer)
            sys.stdout.buffer.flush()
