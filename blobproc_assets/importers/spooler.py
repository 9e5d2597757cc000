"""Writes found documents to the spool, and reads on while they are committed. Needs no catalog."""

import hashlib
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

from blobproc_assets.importers.events import (
    FoundDocument,
    ImportEvents,
    Problem,
    ResumePoint,
    Revisit,
    Segment,
    Skipped,
    StoredCapture,
)
from blobproc_assets.ingest.spool_writer import CHUNK_BYTES, SpoolWriter, translate_spool_errors
from blobproc_assets.models import Capture, Priority, Sha1
from blobproc_assets.spool.files import Spool
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable

_MAX_PENDING_COMMITS = 32  # each holds a file descriptor, but no content


@dataclass(frozen=True, slots=True)
class SpooledDocument:
    sha1: Sha1
    capture: Capture
    aliases: Sequence[str]
    final_capture: Capture | None


@dataclass(frozen=True, slots=True)
class StagedDocument:
    """A document in a partial file. Unless it is submitted, `writer.close` must delete that file."""

    document: SpooledDocument
    writer: SpoolWriter | None
    """None in a dry run."""


type _OtherEvent = Revisit | StoredCapture | Skipped | Problem | Segment | ResumePoint
type StagedEvent = StagedDocument | _OtherEvent
type SpoolResult = SpooledDocument | _OtherEvent
type SpoolResults = Generator[SpoolResult]


@dataclass(frozen=True, slots=True)
class Spooler:
    spool: Spool | None
    """None in a dry run."""
    should_continue: Callable[[bool], bool] = lambda _: True
    """Called before each event, with True if the event needs disk space. May block for back-pressure."""

    def iter_results(self, name: str, events: ImportEvents) -> SpoolResults:
        """Yield `events` in order, replacing each document with its result once it is durably spooled."""
        return self.commit_events(self.stage_events(name, events))

    def stage_events(self, name: str, events: ImportEvents) -> Generator[StagedEvent]:
        """Write each document to a partial file, which is not yet part of the archive."""
        try:
            with closing(events):
                for event in events:
                    if not self.should_continue(isinstance(event, FoundDocument)):
                        break
                    yield self._stage_document(event) if isinstance(event, FoundDocument) else event
        except (FileUnreadable, FileUnreachable) as error:
            if self.should_continue(False):
                yield Problem(name, str(error))

    def commit_events(self, events: Generator[StagedEvent]) -> SpoolResults:
        pending: deque[tuple[SpoolResult, Future[None] | None]] = deque()
        commit_count = 0
        with closing(events), ExitStack() as stack:
            # After an error too, no commit outlives the import.
            stack.callback(lambda: wait([commit for _, commit in pending if commit]))
            for event in events:
                commit = None
                if isinstance(event, StagedDocument) and event.writer:
                    _, commit = event.writer.submit(event.document.capture, Priority.BACKFILL)
                    commit_count += 1
                pending.append((event.document if isinstance(event, StagedDocument) else event, commit))
                while pending:
                    if commit := pending[0][1]:
                        if commit_count <= _MAX_PENDING_COMMITS and not commit.done():
                            break
                        commit_count -= 1
                    yield self._wait_for_commit(*pending.popleft())
        yield from starmap(self._wait_for_commit, pending)

    def _wait_for_commit(self, result: SpoolResult, commit: Future[None] | None) -> SpoolResult:
        if commit and self.spool:
            with translate_spool_errors(self.spool):
                commit.result()
        return result

    def _stage_document(self, document: FoundDocument) -> StagedDocument:
        with document.content as content, ExitStack() as stack:
            writer = stack.enter_context(SpoolWriter(self.spool)) if self.spool else None
            if writer:
                writer.write(iter(partial(content.read, CHUNK_BYTES), b""))
                sha1 = writer.sha1
            else:
                sha1 = hashlib.file_digest(content, "sha1").hexdigest()  # type: ignore[call-overload]
            stack.pop_all()
        final_capture = replace(document.capture, url=document.final_url) if document.final_url else None
        return StagedDocument(
            SpooledDocument(sha1, document.capture, document.aliases, final_capture), writer
        )
