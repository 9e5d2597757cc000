"""Tags the list numbers of a Word 97-2003 file with their style. Names follow [MS-DOC]."""

import struct
from dataclasses import dataclass

from blobproc_assets.derive.formats.office.list_numbers import create_word_tag
from blobproc_assets.derive.formats.office.ole import read_integer

_LIST_TABLE = 0x2E2  # the offset of fcPlfLst in the FIB
_RECORD_BYTES = 28  # of an LSTF, and of an LVLF
_LEVEL_COUNT = 9
_LIST_FLAGS, _IS_SIMPLE_LIST = 26, 1
_NUMBER_FORMAT, _LEVEL_FLAGS, _IS_LEGAL, _NUMBER_POSITIONS, _PROPERTY_SIZES = 4, 5, 4, 6, 24


@dataclass(frozen=True, slots=True)
class _Level:
    header: bytes
    """The LVLF and the properties."""
    template: tuple[int, ...]
    """UTF-16 code units. One below `_LEVEL_COUNT` stands for the number of that level."""


def tag_list_numbers(main: bytes, table: bytes) -> tuple[bytes, bytes]:
    """Return the main and table streams. A changed list table is appended to the table stream."""
    start, size = struct.unpack_from("<II", main, _LIST_TABLE)
    if not size:
        return main, table
    offset = start + 2 + _RECORD_BYTES * read_integer(table, start)
    new_table = bytearray(table[start:offset])
    for list_offset in range(start + 2, offset, _RECORD_BYTES):
        levels = []
        for _ in range(1 if table[list_offset + _LIST_FLAGS] & _IS_SIMPLE_LIST else _LEVEL_COUNT):
            end = offset + _RECORD_BYTES + sum(struct.unpack_from("2B", table, offset + _PROPERTY_SIZES))
            template = struct.unpack_from(f"<{read_integer(table, end)}H", table, end + 2)
            levels.append(_Level(table[offset:end], template))
            offset = end + 2 + 2 * len(template)
        tags = {index: create_word_tag(level.header[_NUMBER_FORMAT]) for index, level in enumerate(levels)}
        for level in levels:
            new_table += _pack_level(level, {} if level.header[_LEVEL_FLAGS] & _IS_LEGAL else tags)
    if len(new_table) == offset - start:
        return main, table
    return main[:_LIST_TABLE] + struct.pack("<I", len(table)) + main[_LIST_TABLE + 4 :], table + new_table


def _pack_level(level: _Level, tags: dict[int, str]) -> bytes:
    header, template, positions = bytearray(level.header), list[int](), []
    for unit in level.template:
        template.append(unit)
        if unit < _LEVEL_COUNT:
            positions.append(len(template))
            template += map(ord, tags.get(unit, ""))
    struct.pack_into(f"{_LEVEL_COUNT}s", header, _NUMBER_POSITIONS, bytes(positions))
    return bytes(header) + struct.pack(f"<H{len(template)}H", len(template), *template)
