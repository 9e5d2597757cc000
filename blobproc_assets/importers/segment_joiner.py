"""Joins segmented WARC records.

A writer segments a record at its file size limit, so the segments are usually in different files, which an
import reads in any order. Their positions are collected first, and their blocks are read again at the end.
"""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from itertools import chain, count, takewhile

from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.events import ImportEvents, ImportPart, Outcome, Problem, Segment
from blobproc_assets.importers.warc_reader import WarcReader, parse_segment
from blobproc_assets.streams.byte_stream import ByteStream, MalformedData
from blobproc_assets.streams.opener import FileOpener
from blobproc_assets.warc.random_access import RecordReader
from blobproc_assets.warc.records import IntactRecord, WarcRecord, scan_records


class SegmentJoiner:
    def __init__(self, opener: FileOpener, warc_reader: WarcReader) -> None:
        self._opener, self._warc_reader, self._record_reader = opener, warc_reader, RecordReader(opener)
        self._lock = threading.Lock()
        self._segments_by_origin: dict[str, dict[int, Segment]] = {}

    def add_segment(self, segment: Segment) -> None:
        with self._lock:
            self._segments_by_origin.setdefault(segment.origin_id, {}).setdefault(segment.number, segment)

    def iter_parts(self) -> Iterator[ImportPart]:
        """Yield a part for each segmented record. Call it after all files have been read."""
        for origin_id, segments in self._segments_by_origin.items():
            name = f"{segments[min(segments)].location} (record {origin_id})"
            yield ImportPart(name, partial(self._iter_events, segments))

    def join_within_file(self, first: Segment) -> Outcome:
        """Join `first` with the later segments in its file, which a CDX file does not list."""
        segments = {first.number: first}
        with self._opener.open(first.location) as file:
            for record in scan_records(file, parse_segment, first.offset, first.location):
                segment = record.value if isinstance(record, IntactRecord) else None
                if segment and segment.origin_id == first.origin_id:
                    segments[segment.number] = replace(segment, location=first.location, offset=record.offset)
                    if segment.is_last:
                        break
        if leading := _get_leading_segments(segments):
            return self._join_segments(leading)
        return _build_missing_problem(first, 1)

    def _iter_events(self, segments: dict[int, Segment], _: int) -> ImportEvents:
        if leading := _get_leading_segments(segments):
            yield self._join_segments(leading)
        if not (leading and leading[-1].is_last):
            yield _build_missing_problem(segments[min(segments)], len(leading) + 1)

    def _join_segments(self, segments: Sequence[Segment]) -> Outcome:
        """Classify the concatenated blocks. The capture has no offset, so it cannot become a pointer."""
        first = segments[0]
        is_incomplete = not segments[-1].is_last or any(segment.is_truncated for segment in segments)
        try:
            with self._open_segment(first) as record, closing(self._read_blocks(segments[1:])) as remainder:
                joined_record = WarcRecord(
                    record.headers, ByteStream(chain(record.block, remainder)), is_incomplete
                )
                value = self._warc_reader.classify_block(joined_record)
        except MalformedData as error:
            return Problem(to_printable(first.location), str(error), first.offset, url=first.url)
        outcome = self._warc_reader.attach_location(
            first.location, IntactRecord(value, first.offset, None, 0)
        )
        assert not isinstance(outcome, Segment)
        return outcome

    def _read_blocks(self, segments: Sequence[Segment]) -> Generator[bytes]:
        for segment in segments:
            with self._open_segment(segment) as record:
                yield from record.block

    def _open_segment(self, segment: Segment) -> AbstractContextManager[WarcRecord]:
        headers = replace(segment, location="", offset=0)
        return self._record_reader.open_record(
            segment.location, segment.offset, lambda record: parse_segment(record) == headers
        )


def _get_leading_segments(segments: dict[int, Segment]) -> list[Segment]:
    """Return segments 1, 2 and so on, up to the first missing number."""
    return [segments[number] for number in takewhile(segments.__contains__, count(1))]


def _build_missing_problem(segment: Segment, missing_number: int) -> Problem:
    reason = (
        f"segment {missing_number} of the record {segment.origin_id} is missing; "
        "pass all of the record's WARC files to one `blobproc fetch --again`"
    )
    return Problem(to_printable(segment.location), reason, segment.offset, url=segment.url)
