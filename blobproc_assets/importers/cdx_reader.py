"""Imports from CDX and CDXJ files: each listed record that is not yet stored is read by byte range."""

import io
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import batched, islice
from pathlib import Path
from typing import IO
from urllib.parse import quote

from blobproc_assets.cdx import lines
from blobproc_assets.cdx.lines import NONE, REVISIT_TYPE, BadLine, CdxLine
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.errors import InputError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.events import (
    FoundDocument,
    ImportEvents,
    Outcome,
    Problem,
    ResumePoint,
    Revisit,
    Segment,
    Skipped,
    SkipReason,
    StoredCapture,
)
from blobproc_assets.importers.segment_joiner import SegmentJoiner
from blobproc_assets.importers.warc_reader import WarcReader, to_digest_alias
from blobproc_assets.models import Capture, Sha1, parse_media_type
from blobproc_assets.streams.opener import FileOpener, is_s3, is_web
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable
from blobproc_assets.warc.random_access import RecordReader


def is_cdx(head: bytes) -> bool:
    """Return whether the decompressed bytes `head` start a CDX or CDXJ file."""
    return any(lines.read_lines(io.BytesIO(head), lambda _: None)) or b"CDX " in head[:8]


@dataclass(frozen=True, slots=True)
class CdxReader:
    opener: FileOpener
    warc_reader: WarcReader
    record_reader: RecordReader
    segment_joiner: SegmentJoiner
    warc_base: str
    """The directory or URL that file names are relative to. Defaults to that of the CDX file."""
    find_stored: Callable[[Collection[str]], Mapping[str, Sha1]]

    def iter_events(self, location: str, position: int) -> ImportEvents:
        """Yield the events of the CDX file at `location`, skipping the first `position` entries."""
        with self.opener.open(location) as file:
            for batch in batched(islice(_iter_entries(to_printable(location), file), position, None), 200):
                yield from (entry for entry in batch if isinstance(entry, Problem))
                yield from self._process_batch(
                    location, [entry for entry in batch if isinstance(entry, CdxLine)]
                )
                yield ResumePoint(position := position + len(batch))

    def _process_batch(self, index_location: str, batch: list[CdxLine]) -> Iterator[Outcome]:
        sha1_by_alias = self.find_stored([to_digest_alias(line.digest) for line in batch])
        first_by_alias: dict[str, tuple[CdxLine, Capture]] = {}
        duplicates = []
        for line_index, line in enumerate(batch):
            alias = to_digest_alias(line.digest)
            classification = self._classify_line(index_location, line, alias, sha1_by_alias.get(alias))
            if not isinstance(classification, Capture):
                yield classification
            elif alias in first_by_alias:
                duplicates.append((alias, line, classification))
            else:
                first_by_alias[alias or str(line_index)] = (line, classification)
        thread_count, fetched_aliases = self.opener.settings.connections, set[str]()
        for outcome in map_in_threads(self._fetch_record, first_by_alias.values(), thread_count):
            fetched_aliases.update(outcome.aliases if isinstance(outcome, FoundDocument) else ())
            yield outcome
        yield from (
            Revisit(alias, capture, True) for alias, _, capture in duplicates if alias in fetched_aliases
        )
        unfetched_lines = (
            (line, capture) for alias, line, capture in duplicates if alias not in fetched_aliases
        )
        yield from map_in_threads(self._fetch_record, unfetched_lines, thread_count)

    def _classify_line(
        self, index_location: str, line: CdxLine, alias: str, sha1: Sha1 | None
    ) -> Outcome | Capture:
        """Return the capture to fetch for `line`, or its final outcome if no download is needed."""
        declared_type = "" if line.mime == NONE else parse_media_type(line.mime)
        is_revisit, payload_filter = declared_type == REVISIT_TYPE, self.warc_reader.payload_filter
        if line.status not in ("200", "206", NONE, "0") and not (is_revisit and line.status == "304"):
            return Skipped(SkipReason.HTTP_STATUS)
        if not (sha1 or is_revisit or payload_filter.may_accept(declared_type, line.url)):
            return Skipped(SkipReason.NOT_PDF)
        if not (warc := self._resolve_warc_location(index_location, line.filename)):
            reason = f"the CDX file name {line.filename!r} is missing or outside the WARC directory"
            return Problem(to_printable(index_location), reason, url=line.url, is_damage=True)
        capture = Capture(
            self.warc_reader.label,
            line.url,
            line.captured_at,
            declared_type,
            warc=to_printable(warc),
            warc_offset=line.warc_offset,
            warc_length=line.warc_length,
        )
        if is_revisit and alias:
            return Revisit(alias, capture, payload_filter.may_accept(declared_type, line.url))
        return StoredCapture(sha1, capture) if sha1 else capture

    def _fetch_record(self, request: tuple[CdxLine, Capture]) -> Outcome:
        (line, capture), warc_reader = request, self.warc_reader
        offset = capture.warc_offset or 0
        location = line.filename if is_web(line.filename) else capture.warc  # with its credentials
        try:
            record = self.record_reader.read_record(
                location, offset, capture.warc_length, warc_reader.classify_record
            )
            outcome = warc_reader.attach_location(location, record)
            if isinstance(outcome, Segment):
                outcome = self.segment_joiner.join_within_file(outcome)
        except (FileUnreadable, FileUnreachable) as error:
            hint = "" if self.warc_base else "; set --warcs to the location of the WARC files"
            return Problem(capture.warc, f"{error}{hint}", offset, url=line.url)
        if isinstance(outcome, Problem):  # retry: repairing the WARC does not change the CDX version
            return replace(outcome, url=line.url, is_damage=False)
        if (
            isinstance(outcome, FoundDocument)
            and not outcome.capture.truncated
            and to_digest_alias(line.digest)
        ):
            return replace(outcome, aliases=[*outcome.aliases, to_digest_alias(line.digest)])
        return outcome

    def _resolve_warc_location(self, index_location: str, name: str) -> str | None:
        """Resolve the file name of a CDX line.

        Only a local CDX file may refer to arbitrary paths and buckets.
        """
        is_local = not (is_web(index_location) or is_s3(index_location))
        if name == NONE:
            return None
        if is_web(name) or (is_local and not self.warc_base and (is_s3(name) or name.startswith("/"))):
            return name
        base = self.warc_base or posixpath.dirname(
            index_location.partition("?")[0] if is_web(index_location) else index_location
        )
        if ".." in Path(name).parts and not (is_local and not self.warc_base):
            return None
        return f"{base.rstrip('/')}/{(quote(name) if is_web(base) else name).lstrip('/')}"


def _iter_entries(location: str, file: IO[bytes]) -> Iterator[CdxLine | Problem]:
    bad_lines: list[BadLine] = []

    def drain_problems() -> Iterator[Problem]:
        while bad_lines:
            line = bad_lines.pop(0)
            yield Problem(location, line.reason, line=line.number, is_damage=True)

    try:
        for line in lines.read_lines(file, bad_lines.append):
            yield from drain_problems()
            yield line
    except FileUnreadable:
        raise
    except InputError as error:
        yield Problem(location, str(error), is_damage=True)
    yield from drain_problems()
