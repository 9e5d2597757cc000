"""The records and strings of Excel's binary workbook. Names follow [MS-XLSB]."""

import re
import struct
from collections.abc import Iterator

from blobproc_assets.derive.formats.office.cell_fonts import Runs
from blobproc_assets.derive.formats.office.ole import read_integer

_NULL_LENGTH = 0xFFFFFFFF
# The type has 1 or 2 bytes, and the size up to 4. The high bit of a byte announces another.
_RECORD_HEADER = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")


def iter_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and content of each record."""
    offset = 0
    while (header := _RECORD_HEADER.match(data, offset)) and (
        end := header.end() + _parse_varint(header[2])
    ) <= len(data):
        yield _parse_varint(header[1]), data[header.end() : end]
        offset = end
    if offset != len(data):
        raise ValueError(f"the record at offset {offset} exceeds its part of {len(data)} bytes")


def _parse_varint(data: bytes) -> int:
    return data[0] if len(data) == 1 else data[0] & 0x7F | _parse_varint(data[1:]) << 7


def parse_string(content: bytes, offset: int) -> tuple[str, int]:
    """Return the string at `offset`, and the offset of its end."""
    length = read_integer(content, offset, 4)
    end = offset + 4 + (0 if length == _NULL_LENGTH else 2 * length)
    if end > len(content):
        raise ValueError(f"a string of {length} characters exceeds its record of {len(content)} bytes")
    return content[offset + 4 : end].decode("utf-16-le", "replace"), end


def parse_strings(content: bytes, offset: int, count: int) -> Iterator[str]:
    for _ in range(count):
        text, offset = parse_string(content, offset)
        yield text


def parse_rich_string(content: bytes) -> tuple[str, Runs]:
    text, end = parse_string(content, 1)
    run_count = read_integer(content, end, 4) if content[0] & 1 else 0
    return text, tuple(struct.iter_unpack("<HH", content[end + 4 : end + 4 + 4 * run_count]))
