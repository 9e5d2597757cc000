"""The records of a PowerPoint 97-2003 file. Names follow [MS-PPT]."""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum

from blobproc_assets.derive.formats.office.ole import read_integer

HEADER = struct.Struct("<HHI")


class RecordType(IntEnum):
    SLIDE_PERSIST = 0x03F3
    MASTER = 0x03F8
    PLACEHOLDER = 0x0BC3
    TEXT_HEADER = 0x0F9F
    TEXT_CHARS = 0x0FA0
    TEXT_STYLE = 0x0FA1
    TEXT_BYTES = 0x0FA8
    NUMBERING = 0x0FAC
    OUTLINE_HEADER = 0x0FAF
    FONT = 0x0FB7
    STRING = 0x0FBA
    OBJECT_PROPERTIES = 0x0FC3
    EMBEDDED_OBJECT = 0x0FCC
    HYPERLINK = 0x0FD7
    HEADERS_AND_FOOTERS = 0x0FD9
    ACTION = 0x0FF3
    TAG_DATA = 0x138B
    PERSIST_DIRECTORY = 0x1772
    COMMENT = 0x2EE0
    GROUP = 0xF003
    SHAPE = 0xF004
    SHAPE_PROPERTIES = 0xF00B
    CHILD_BOUNDS = 0xF00F
    SHAPE_PROPERTIES_2 = 0xF122


def get_container_end(stream: bytes, offset: int) -> int:
    return offset + HEADER.size + read_integer(stream, offset + 4, 4)


def iter_records(stream: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield the offset, type, instance and content of each record. A container's children follow it."""
    offset, container_ends = 0, [len(stream)]
    while container_ends:
        start = offset + HEADER.size
        if start > container_ends[-1]:
            offset = container_ends.pop()
            continue
        flags, kind, size = HEADER.unpack_from(stream, offset)
        # The data of a tag need not be records, so a child must not reach past its container.
        end = min(start + size, container_ends[-1])
        if flags & 0xF == 0xF or kind == RecordType.TAG_DATA:
            container_ends.append(end)
            end = start
        yield offset, kind, flags >> 4, stream[start:end]
        offset = end


def read_persist_offsets(stream: bytes) -> dict[int, int]:
    """Return the offset of each top-level object, such as a slide, by its id."""
    offsets: dict[int, int] = {}
    for _, kind, _, content in iter_records(stream):
        if kind == RecordType.PERSIST_DIRECTORY:
            values = (value for (value,) in struct.iter_unpack("<I", content))
            for entry in values:  # each is followed by its offsets
                count, first_id = divmod(entry, 1 << 20)
                offsets.update(zip(range(first_id, first_id + count), values, strict=False))
    return offsets


def drop_old_versions(stream: bytes, persist_offsets: Iterable[int]) -> bytes:
    """A fast save appends the changed slides, and a directory that overrides their offsets."""
    containers, end = [], 0
    for offset in sorted(persist_offsets):
        if end <= offset <= len(stream) - HEADER.size:  # in a damaged directory, objects can overlap
            end = get_container_end(stream, offset)
            containers.append(stream[offset:end])
    return b"".join(containers) or stream
