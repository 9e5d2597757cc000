"""The shapes that the binary Office formats share. Names follow [MS-ODRAW]."""

import re
import struct
from collections.abc import Iterator

# The header of an OfficeArtFOPT record: the version and property count, the type, and the size.
# The pattern starts with the type, since searching for a literal is fast.
_PROPERTIES_HEADER = re.compile(rb"\x0b\xf0(?<=(.[\0-\x0f])..)(...\0)", re.DOTALL)
_PROPERTY = struct.Struct("<HI")
_ID_MASK, _IS_COMPLEX = 0x3FFF, 0x8000
_WORD_ART_TEXT, _WORD_ART_FLAGS, _IS_WORD_ART = 0x00C0, 0x00FF, 0x4000
_SHAPE_FLAGS, _IS_HIDDEN = 0x03BF, 0x20002


def parse_properties(content: bytes, count: int) -> dict[int, int]:
    """Return the values by property id. The value of a complex property is the size of its data."""
    return {key & _ID_MASK: value for key, value in _PROPERTY.iter_unpack(content[: _PROPERTY.size * count])}


def is_hidden(properties: dict[int, int]) -> bool:
    return properties.get(_SHAPE_FLAGS, 0) & _IS_HIDDEN == _IS_HIDDEN


def iter_word_art(data: bytes) -> Iterator[str]:
    """Yield the text of the WordArt shapes and watermarks in `data`, which may hold other content too."""
    end = 0
    while header := _PROPERTIES_HEADER.search(data, end):
        count, size = int.from_bytes(header[1], "little") >> 4, int.from_bytes(header[2], "little")
        end = header.end()
        table_size, record_end = _PROPERTY.size * count, end + size
        if table_size > min(size, len(data) - end):
            continue
        table, end = data[end : end + table_size], end + table_size
        properties = parse_properties(table, count)
        if not properties.get(_WORD_ART_FLAGS, 0) & _IS_WORD_ART or is_hidden(properties):
            continue
        offset = end
        for key, data_size in _PROPERTY.iter_unpack(table):
            if key & _IS_COMPLEX:
                if key & _ID_MASK == _WORD_ART_TEXT and offset + data_size <= record_end:
                    yield data[offset : offset + data_size].decode("utf-16-le", "replace").rstrip("\0")
                    end = offset + data_size
                    break
                offset += data_size
