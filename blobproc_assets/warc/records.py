"""Iterates over the records of a WARC or ARC file, and resynchronizes after a damaged one.

FastWARC parses the headers. Framing is implemented here because its iterator does not read ARC, stops at the
first damaged record, and does not report a truncated gzip file.
"""

import io
import re
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from typing import IO

from fastwarc.warc import HeaderMap

from blobproc_assets.streams.byte_stream import (
    GZIP_MAGIC,
    ZSTD_MAGIC,
    ByteStream,
    MalformedData,
    TruncatedData,
)
from blobproc_assets.warc import zstd_frames

HEADER_LIMIT = 2**18
BLANK_LINE = re.compile(rb"\n\r?\n")
NUMBER = re.compile("[0-9]{1,15}")
LINE_END = re.compile(rb"\n")

_WARC_START = rb"WARC/\d\.\d+\r?\n"
# ARC version 2 has five more fields before the length. Old crawlers left spaces in URLs.
_ARC_LINE = rb"(?P<url>[a-z]{3,8}:.{1,4000}?) [-\w.:]+ (\d{14}) (\S*+).{0,2000} (\d{1,15})\r?\n"
_WARC, _ARC = re.compile(_WARC_START), re.compile(_ARC_LINE)
_RECORD_START_BY_FORMAT = {
    "gzip": re.compile(GZIP_MAGIC),
    "zstd": zstd_frames.FRAME_START,
    "arc": re.compile(rb"(?<=\n)" + _ARC_LINE),
    "warc": re.compile(_WARC_START + rb"(?i:WARC-|Content-)"),
}
_FORMAT_BY_EXTENSION = {"gz": "gzip", "zst": "zstd", "arc": "arc"}

type DictionaryLoader = Callable[[], zstd.ZstdDict | None]


@dataclass(slots=True)  # not frozen, which triples the cost of creating one
class WarcRecord:
    """A WARC record, or an ARC record with the equivalent WARC headers."""

    headers: HeaderMap
    block: ByteStream
    """Readable until the scan advances to the next record."""
    is_incomplete: bool = False
    """True for a segmented record of which `block` lacks the end."""

    def get_header(self, name: str) -> str:
        return (self.headers.get(name) or "").replace("\0", "")

    @property
    def url(self) -> str:
        return self.get_uri("WARC-Target-URI")

    def get_uri(self, name: str) -> str:
        return self.get_header(name).removeprefix("<").removesuffix(">")  # as wget writes them

    def get_time(self, name: str = "WARC-Date") -> datetime:
        """Parse the date header `name`, truncated to seconds so that it equals the CDX timestamp."""
        raw_value = self.get_header(name)
        try:
            date_time = datetime.fromisoformat(_normalize_date(raw_value))
            return date_time.replace(microsecond=0, tzinfo=date_time.tzinfo or UTC).astimezone(UTC)
        except ValueError, OverflowError:
            raise MalformedData(f"{name} {raw_value[:40]!r} is not an ISO 8601 date") from None


@dataclass(slots=True)
class IntactRecord[T]:
    """The callback's result for a record whose framing and checksum were verified."""

    value: T
    offset: int
    length: int | None
    """None if the record shares a gzip member or zstd frame, and so cannot be read by offset."""
    resume_at: int


@dataclass(frozen=True, slots=True)
class DamagedRecord:
    offset: int
    reason: str
    url: str = ""


def _normalize_date(raw_value: str) -> str:
    """Convert an ARC timestamp, or a year or month as WARC 1.1 allows, to a form that Python parses."""
    if re.fullmatch(r"\d{4}(-\d\d)?", raw_value):
        return f"{raw_value}-01-01"[:10]
    return re.sub(r"^(\d{8})(\d{6})$", r"\1T\2", raw_value)


def is_archive(head: bytes) -> bool:
    """Return whether `head`, which must not be gzipped, starts a WARC or ARC file."""
    if head.startswith(zstd_frames.DICTIONARY_MAGIC):
        return True
    if head.startswith(ZSTD_MAGIC):
        with suppress(MalformedData):
            head = ByteStream(ByteStream([head]).decompress_zstd_frame()).peek(32)
    head = head.lstrip(b"\r\n")
    return bool(_WARC.match(head) or head.startswith(b"filedesc://"))


def parse_headers(head: bytes) -> HeaderMap:
    """Parse `head`: a status line, header fields and a blank line."""
    if head.count(b"\n") != head.count(b"\r\n"):
        head = head.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    headers = HeaderMap()
    try:
        headers.parse(io.BytesIO(head))
    except OSError as error:
        raise MalformedData(f"the record's headers are malformed ({error})") from None
    return headers


def scan_records[T](
    file: IO[bytes],
    read_record: Callable[[WarcRecord], T],
    offset: int = 0,
    name: str = "",
    load_dictionary: DictionaryLoader | None = None,
) -> Iterator[IntactRecord[T] | DamagedRecord]:
    """Apply `read_record` to each record from `offset` on. It may raise `MalformedData` to report damage.

    `name` suggests the format in case the first record is damaged. A Zstandard dictionary is read from `file`
    unless `load_dictionary` is given.
    """
    load_dictionary = load_dictionary or cache(partial(zstd_frames.read_dictionary, file))
    stream, is_resyncing = ByteStream.from_file(file, offset), False
    file_format = _guess_format(name)
    while True:
        stream.skip_blank_lines()
        if stream.is_at_end():
            return
        group = RecordGroup(stream, load_dictionary)
        try:
            while record := group.begin_record():
                intact_record = group.end_record(read_record(record))
                is_resyncing, file_format = False, group.file_format
                yield intact_record
        except MalformedData as error:
            # During resynchronization, a false match of a record start is not reported as new damage.
            if group.record or not is_resyncing:
                yield DamagedRecord(group.offset, str(error), group.record.url if group.record else "")
            stream, is_resyncing = ByteStream.from_file(file, group.offset + 1), True
            stream.skip_until(_RECORD_START_BY_FORMAT[group.file_format or file_format])


def guess_record_start(file: IO[bytes], start: int, end: int, name: str) -> int | None:
    """Return the first offset in the range at which a record's headers parse. It may be inside a payload."""
    load_dictionary = cache(partial(zstd_frames.read_dictionary, file))
    stream = ByteStream.from_file(file, start)
    while stream.skip_until(_RECORD_START_BY_FORMAT[_guess_format(name)], end):
        with suppress(MalformedData):
            if RecordGroup(ByteStream([stream.peek(HEADER_LIMIT)]), load_dictionary).begin_record():
                return stream.position
        stream.read(1)
    return None


def _guess_format(name: str) -> str:
    return _FORMAT_BY_EXTENSION.get(name.rpartition(".")[2], "warc")


class RecordGroup:
    """The records at one file offset: one uncompressed record, a gzip member, or a run of zstd frames.

    Call `begin_record` and `end_record` alternately. Both raise `MalformedData`.
    """

    def __init__(self, file_stream: ByteStream, load_dictionary: DictionaryLoader) -> None:
        self.offset, self.file_format = file_stream.position, ""
        self.record: WarcRecord | None = None
        """The latest record, once its headers have been parsed."""
        self._file_stream = self._stream = file_stream
        self._record_count = self._block_size = self._block_end = 0
        self._is_inside_record = self._is_warc = False
        if (magic := file_stream.peek(4)).startswith(GZIP_MAGIC):
            self.file_format, self._stream = "gzip", ByteStream(file_stream.inflate())
        elif zstd_frames.FRAME_START.match(magic):
            self.file_format, self._stream = "zstd", ByteStream(self._decompress_frames(load_dictionary))

    def begin_record(self) -> WarcRecord | None:
        """Parse the headers of the next record, or return None at the end of the group."""
        stream = self._stream
        if stream is self._file_stream:
            if self._record_count:
                return None
        else:
            if not self._record_count:  # otherwise `end_record` has skipped them
                stream.skip_blank_lines()
            if stream.is_at_end():
                return None
        self.record, self._is_inside_record = None, True
        self._is_warc = stream.peek(5) == b"WARC/"
        headers = _read_warc_headers(stream) if self._is_warc else _read_arc_headers(stream)
        self.file_format = self.file_format or ("warc" if self._is_warc else "arc")
        raw_size = headers.get("Content-Length") or ""
        size = int(raw_size) if NUMBER.fullmatch(raw_size) else None
        self.record = WarcRecord(headers, ByteStream(stream.iter_exactly(size or 0)))
        if size is None:
            raise MalformedData(f"Content-Length {raw_size[:40]!r} is not a valid integer")
        self._block_size, self._block_end = size, stream.position + size
        return self.record

    def end_record[T](self, value: T) -> IntactRecord[T]:
        """Skip the rest of the record, verify its framing, and return `value` with the record's position."""
        stream, terminator_lines = self._stream, 2 if self._is_warc else 1
        stream.skip_to(self._block_end)
        if self.file_format == "zstd":
            stream.peek(2 * terminator_lines)  # the terminator may be in a further frame
        self._is_inside_record = False
        self._record_count += 1
        if stream.skip_blank_lines() < terminator_lines and not (
            stream.is_at_end() or _is_at_record_start(stream)
        ):
            raise MalformedData(
                f"the record does not end after its Content-Length of {self._block_size} bytes"
            )
        if stream is self._file_stream:
            return IntactRecord(value, self.offset, self._block_end - self.offset, stream.position)
        if not stream.is_at_end():
            return IntactRecord(value, self.offset, None, self.offset)
        end = self._file_stream.position
        return IntactRecord(value, self.offset, end - self.offset if self._record_count == 1 else None, end)

    def _decompress_frames(self, load_dictionary: DictionaryLoader) -> Iterator[bytes]:
        """Decompress frames until one ends at a record boundary. A record may span several."""
        while True:
            yield from self._file_stream.decompress_zstd_frame(load_dictionary())
            if not self._is_inside_record or self._file_stream.is_at_end():
                return


def _is_at_record_start(stream: ByteStream) -> bool:
    head = stream.peek(8192)
    return bool(_WARC.match(head) or _ARC.match(head))


def _read_warc_headers(stream: ByteStream) -> HeaderMap:
    if not (head := stream.read_through(BLANK_LINE, HEADER_LIMIT)):
        raise TruncatedData(f"the record's headers are truncated or exceed {HEADER_LIMIT} bytes")
    return parse_headers(head)


def _read_arc_headers(stream: ByteStream) -> HeaderMap:
    if not (line := _ARC.match(stream.read_through(LINE_END, 8192) or b"")):
        raise MalformedData("expected a WARC or ARC record header")
    record_type = b"warcinfo" if line["url"].startswith(b"filedesc:") else b"response"
    fields = b"WARC-Type: %s\nWARC-Target-URI: %s\nWARC-Date: %s\nContent-Type: %s\nContent-Length: %s"
    return parse_headers(b"ARC\n" + fields % (record_type, *line.groups()) + b"\n\n")
