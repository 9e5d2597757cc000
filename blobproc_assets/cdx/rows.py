"""The stored form of a capture: a position, which is its sort key, and a value.

A position is the URL key, timestamp, file name and offset, separated by spaces. Writing an existing position
replaces its value.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from compression import zstd
from itertools import accumulate
from operator import add

from blobproc_assets.cdx.lines import CdxLine
from blobproc_assets.credentials import strip_credentials

type Row = tuple[bytes, bytes]

DELETED = b""
"""The tombstone value, which hides an older row at the same position."""
FIRST_POSITION = b"!"
"""Captures sort at or after this position, and aliases before it."""
END_POSITION = b"\xff"
MAX_KEY_CHARACTERS = 1000  # a PostgreSQL index entry is at most 2,700 bytes
BLOCK_BYTES = 2**15


def shorten_key(key: str) -> str:
    if len(key) <= MAX_KEY_CHARACTERS:
        return key
    return key[:MAX_KEY_CHARACTERS] + hashlib.blake2b(key.encode(), digest_size=16).hexdigest()


def to_alias_position(key: str) -> bytes:
    return f"\x01{shorten_key(key)}".encode()


def to_row(key: str, line: CdxLine) -> Row:
    if "@" in "".join(line):
        line = CdxLine._make(map(strip_credentials, line))
    position = f"{shorten_key(key)} {line.timestamp} {line.filename} {line.offset}"
    long_key = key if len(key) > MAX_KEY_CHARACTERS else ""
    return position.encode(), "\t".join((long_key, *line[2:9], *line[11:])).encode()


def to_line(position: bytes, value: bytes) -> CdxLine:
    key, timestamp, location = position.decode().split(" ", 2)
    filename, _, offset = location.rpartition(" ")
    fields = value.decode().split("\t")
    return CdxLine._make((fields[0] or key, timestamp, *fields[1:8], offset, filename, *fields[8:]))


def compress_block(positions: Sequence[bytes], values: Sequence[bytes]) -> bytes:
    parts = [b""] * (2 * len(positions))
    parts[::2], parts[1::2] = positions, values
    return zstd.compress(b"\n".join(parts), 1)


def decompress_block(block: bytes) -> tuple[list[bytes], list[bytes]]:
    parts = zstd.decompress(block).split(b"\n")
    return parts[::2], parts[1::2]


def to_blocks(rows: Mapping[bytes, bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Sort `rows` and yield the last position and the compressed data of each block."""
    positions = sorted(rows)
    values = list(map(rows.__getitem__, positions))
    offsets = list(accumulate(map(add, map(len, positions), map(len, values)), initial=0))
    start = 0
    while start < len(positions):
        end = bisect_left(offsets, offsets[start] + BLOCK_BYTES, start, len(positions))
        yield positions[end - 1], compress_block(positions[start:end], values[start:end])
        start = end
