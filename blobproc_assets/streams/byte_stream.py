"""A byte stream with look-ahead. Archives, gzip members and HTTP bodies are read as nested streams."""

import re
from collections.abc import Iterable, Iterator
from compression import zstd
from functools import partial
from typing import IO, Self

from isal import isal_zlib

CHUNK_BYTES = 2**20
GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
GZIP, ZLIB, RAW_DEFLATE = 31, 15, -15

_INPUT_BLOCK_BYTES = 2**16  # small, because the input after a member's end is copied
_MAX_MATCH_BYTES = 2**13
_LINE_ENDS = re.compile(rb"[\r\n]+")


class MalformedData(Exception):
    """The data does not conform to its format."""


class TruncatedData(MalformedData):
    pass


class ByteStream:
    def __init__(self, source: Iterable[bytes], position: int = 0) -> None:
        self._source = filter(None, source)
        self._buffer, self._offset = b"", 0
        self.position = position

    @classmethod
    def from_file(cls, file: IO[bytes], offset: int = 0) -> Self:
        file.seek(offset)
        return cls(iter(partial(file.read, CHUNK_BYTES), b""), offset)

    def __iter__(self) -> Iterator[bytes]:
        while chunk := self.read(CHUNK_BYTES):
            yield chunk

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes without consuming them, or fewer at the end of the stream."""
        if (missing_bytes := size - len(self._buffer) + self._offset) > 0:
            pieces = [self._buffer[self._offset :]] if missing_bytes < size else []
            try:
                while missing_bytes > 0 and (chunk := next(self._source, b"")):
                    pieces.append(chunk)
                    missing_bytes -= len(chunk)
            finally:
                self._buffer, self._offset = b"".join(pieces), 0
        return self._buffer[self._offset : self._offset + size]

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes. The result is empty only at the end of the stream."""
        if (offset := self._offset) == len(self._buffer):  # a hot path, so the helpers are inlined
            self._buffer, offset = next(self._source, b""), 0
        chunk = self._buffer[offset : offset + size]
        self._offset = offset + len(chunk)
        self.position += len(chunk)
        return chunk

    def iter_exactly(self, size: int) -> Iterator[bytes]:
        while size:
            if not (chunk := self.read(min(size, CHUNK_BYTES))):
                raise TruncatedData(f"the data is truncated: expected {size} more bytes")
            size -= len(chunk)
            yield chunk

    def skip_to(self, position: int) -> None:
        while (size := position - self.position) > 0:
            if not self._fill_buffer():
                raise TruncatedData(f"the data is truncated: expected {size} more bytes")
            self._advance_position(min(size, len(self._buffer) - self._offset))

    def skip_blank_lines(self) -> int:
        line_count = 0
        while self._fill_buffer() and self._buffer[self._offset] in b"\r\n":
            line_ends = _LINE_ENDS.match(self._buffer, self._offset)
            assert line_ends
            line_count += line_ends[0].count(b"\n")
            self._advance_position(len(line_ends[0]))
        return line_count

    def is_at_end(self) -> bool:
        return not self._fill_buffer()

    def read_through(self, end: re.Pattern[bytes], limit: int) -> bytes | None:
        """Read through the first match of `end`.

        Return None and consume nothing if it is not within `limit`.
        """
        if not (match := end.search(self._buffer, self._offset, self._offset + limit)):
            self.peek(limit)
            match = end.search(self._buffer, self._offset, self._offset + limit)
        return self.read(match.end() - self._offset) if match else None

    def skip_until(self, start: re.Pattern[bytes], end: float = float("inf")) -> bool:
        """Skip to the first match of `start`. Return False if there is none before the position `end`."""
        while self.position < end and (window := self.peek(8 * _MAX_MATCH_BYTES)):
            if match := start.search(window):
                self._advance_position(match.start())
                return self.position < end
            self._advance_position(
                len(window) - _MAX_MATCH_BYTES if len(window) > _MAX_MATCH_BYTES else len(window)
            )
        return False

    def inflate(self, wbits: int = GZIP) -> Iterator[bytes]:
        """Decompress one gzip member or deflate stream, and verify its checksum at the end."""
        decompressor = isal_zlib.decompressobj(wbits)
        while not decompressor.eof:
            self._fill_buffer()
            block = memoryview(self._buffer)[self._offset : self._offset + _INPUT_BLOCK_BYTES]
            try:
                chunk = decompressor.decompress(block, CHUNK_BYTES)
            except isal_zlib.error as error:  # type: ignore[misc]
                raise MalformedData(f"the compressed data is corrupt ({error})") from None
            if not (block or chunk or decompressor.eof):
                raise TruncatedData("the compressed data is truncated")
            self._advance_position(
                len(block)
                - len(decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail)
            )
            yield chunk

    def inflate_members(self) -> Iterator[bytes]:
        while self.peek(3) == GZIP_MAGIC:
            yield from self.inflate()

    def decompress_zstd_frame(self, dictionary: zstd.ZstdDict | None = None) -> Iterator[bytes]:
        """Decompress one Zstandard frame, and verify its checksum at the end. A skippable frame is empty."""
        decompressor = zstd.ZstdDecompressor(dictionary)
        while not decompressor.eof:
            block = self.read(_INPUT_BLOCK_BYTES) if decompressor.needs_input else b""
            if decompressor.needs_input and not block:
                raise TruncatedData("the compressed data is truncated")
            try:
                chunk = decompressor.decompress(block, CHUNK_BYTES)
            except zstd.ZstdError as error:
                raise MalformedData(f"the compressed data is corrupt ({error})") from None
            self._advance_position(
                -len(decompressor.unused_data)
            )  # the end of the last block, which is still buffered
            yield chunk

    def _fill_buffer(self) -> bool:
        if self._offset == len(self._buffer):
            self._buffer, self._offset = next(self._source, b""), 0
        return bool(self._buffer)

    def _advance_position(self, size: int) -> None:
        self._offset += size
        self.position += size
