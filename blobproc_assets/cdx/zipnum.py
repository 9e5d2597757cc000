"""Read gzipped CDX, including ZipNum, which has one gzip member per few thousand lines."""

import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from blobproc_assets.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**16
_GZIP_WBITS = 31
_MAX_EXPANSION = 200  # real CDX compresses 5 to 10 times
_UNCHECKED_BYTES = 2**24
_LINE_START = re.compile(rb"\S+ \d{14} ")


def open_decompressed(stream: IO[bytes]) -> IO[bytes]:
    """Return a reader that decompresses `stream` if it is gzip. Closing it leaves `stream` open."""
    chunks = iter(partial(stream.read, _CHUNK_BYTES), b"")
    head = next(chunks, b"") + next(chunks, b"")
    all_chunks = chain([head], chunks)
    return io.BufferedReader(
        _ChunkReader(_inflate_members(all_chunks) if head.startswith(GZIP_MAGIC) else all_chunks)
    )


def validate_gzip(stream: IO[bytes]) -> None:
    """Raise InputError for corrupt gzip or a decompression bomb. Much faster than parsing the lines."""
    reader = open_decompressed(stream)
    while reader.read(_CHUNK_BYTES):
        pass


def _inflate_members(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Decompress gzip members, inserting the newline that some ZipNum writers omit at a member's end."""
    member, is_member_start, is_past_key = zlib.decompressobj(_GZIP_WBITS), True, False
    remaining_bytes = _UNCHECKED_BYTES
    for chunk in chunks:
        remaining_bytes += _MAX_EXPANSION * len(chunk)
        while chunk:
            if member.eof:
                member, is_member_start = zlib.decompressobj(_GZIP_WBITS), True
            try:
                data = member.decompress(chunk, _CHUNK_BYTES)
            except zlib.error as error:
                raise InputError(f"the gzip data is corrupt ({error}); download the file again") from None
            if (remaining_bytes := remaining_bytes - len(data)) < 0:
                raise InputError(
                    f"the gzip data expands over {_MAX_EXPANSION} times; decompress the file first"
                )
            chunk = member.unused_data if member.eof else member.unconsumed_tail
            if data:
                yield b"\n" + data if is_member_start and is_past_key and _LINE_START.match(data) else data
                is_member_start, is_past_key = False, b" " in data.rpartition(b"\n")[2]
    if not member.eof:
        raise InputError("the gzip data is truncated; download the file again")


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._pending = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size
