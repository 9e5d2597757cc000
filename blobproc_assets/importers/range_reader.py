"""Reads byte ranges of a local archive, inside a reader process.

Where a range's first record starts is known only once the range before it has been read. `prefetch` therefore
guesses the offset, and stages the documents without committing them. They are used only if the guess equals
the offset of the next task, so the results are always those of a sequential read.
"""

import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from blobproc_assets.errors import BlobprocError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.events import ImportEvents, ResumePoint
from blobproc_assets.importers.spooler import Spooler, SpoolResult, SpoolResults, StagedDocument, StagedEvent
from blobproc_assets.importers.warc_reader import WarcReader
from blobproc_assets.spool.files import Spool
from blobproc_assets.streams.ranged_file import FileUnreadable
from blobproc_assets.warc.records import guess_record_start

_BATCH_DURATION_S = 0.2
MAX_PREFETCHED_DOCUMENTS = 256  # each holds a file descriptor
_MAX_PREFETCHED_EVENTS = 20_000
_MAX_PREFETCHED_BYTES = 64 * 2**20

_get_spool = cache(Spool)  # all ranges share its journal segment and its threads


@dataclass(frozen=True, slots=True)
class ReadTask:
    warc_reader: WarcReader
    path: str
    offset: int
    spool_root: Path | None
    end: int | None = None

    def create_spooler(self) -> Spooler:
        return Spooler(_get_spool(self.spool_root) if self.spool_root else None)

    def stage_events(self) -> Generator[StagedEvent]:
        return self.create_spooler().stage_events(to_printable(self.path), self._iter_events())

    def _iter_events(self) -> ImportEvents:
        try:
            with Path(self.path).open("rb", buffering=0) as file:
                yield from self.warc_reader.iter_events(file, self.path, self.offset, self.end)
        except OSError as error:
            raise FileUnreadable(str(error.strerror)) from None


class RangeReader:
    def __init__(self) -> None:
        self._task: ReadTask | None = None
        self._staged_events: deque[StagedEvent] = deque()
        self._later_events: Generator[StagedEvent] | None = None
        self._results: SpoolResults | None = None

    def prefetch(self, task: ReadTask) -> None:
        """Stage events from the first apparent record in the range of `task`. Commit nothing."""
        assert task.end is not None
        self.close()
        # An error is ignored, because it recurs in `read_batch` unless the guess was wrong.
        with suppress(BlobprocError, OSError), Path(task.path).open("rb", buffering=0) as file:
            if (offset := guess_record_start(file, task.offset, task.end, task.path)) is not None:
                task = replace(task, offset=offset)
                self._later_events = task.stage_events()
                self._stage_up_to_limits(self._later_events)
                self._task = task

    def read_batch(self, task: ReadTask | None) -> tuple[list[SpoolResult], bool]:
        """Start `task`, or continue the current one. Return a batch of results and whether it is the last."""
        if task:
            if task != self._task:
                self.close()
                self._later_events = task.stage_events()
            self._task, self._results = None, task.create_spooler().commit_events(self._iter_events())
        assert self._results
        return _collect_batch(self._results)

    def close(self) -> None:
        """Abandon the current task, and delete its uncommitted files."""
        while self._staged_events:
            if isinstance(event := self._staged_events.pop(), StagedDocument) and event.writer:
                event.writer.close()
        if self._later_events:
            self._later_events.close()
        self._task = self._later_events = self._results = None

    def _stage_up_to_limits(self, events: Generator[StagedEvent]) -> None:
        document_count = total_bytes = 0
        for event in events:
            self._staged_events.append(event)
            if isinstance(event, StagedDocument) and event.writer:
                document_count, total_bytes = document_count + 1, total_bytes + event.writer.size
            if (
                document_count >= MAX_PREFETCHED_DOCUMENTS
                or total_bytes >= _MAX_PREFETCHED_BYTES
                or len(self._staged_events) >= _MAX_PREFETCHED_EVENTS
            ):
                break

    def _iter_events(self) -> Generator[StagedEvent]:
        while self._staged_events:
            yield self._staged_events.popleft()
        yield from self._later_events or ()


def _collect_batch(results: SpoolResults) -> tuple[list[SpoolResult], bool]:
    """Return the next batch of `results` and whether it is the last. Only its last resume point is kept."""
    batch: list[SpoolResult] = []
    last_resume_point: list[SpoolResult] = []
    deadline = time.monotonic() + _BATCH_DURATION_S
    for result in results:
        if isinstance(result, ResumePoint):
            last_resume_point = [result]
        else:
            batch.append(result)
        if time.monotonic() > deadline:
            return batch + last_resume_point, False
    return batch + last_resume_point, True
