"""The external objects of a PowerPoint 97-2003 file: hyperlinks and embedded files. Names follow [MS-PPT]."""

import zlib
from functools import partial

from blobproc_assets.derive.content import EmbeddedFile
from blobproc_assets.derive.formats.office import ole
from blobproc_assets.derive.formats.office.ole import read_integer
from blobproc_assets.derive.formats.office.ppt_records import (
    HEADER,
    RecordType,
    get_container_end,
    iter_records,
)
from blobproc_assets.derive.formats.office.sheets import append_fragment

_TARGET_INSTANCE, _FRAGMENT_INSTANCE = 1, 3


def read_links(stream: bytes) -> set[str]:
    """Return the targets that a text or shape refers to. The file also keeps those of deleted links."""
    strings: dict[tuple[int, int], str] = {}  # by link id and instance
    used_ids, link_id, link_end = set(), 0, 0
    for offset, kind, instance, content in iter_records(stream):
        match kind:
            case RecordType.HYPERLINK:
                link_id, link_end = read_integer(stream, offset + 16, 4), get_container_end(stream, offset)
            case RecordType.STRING if offset < link_end:
                strings[link_id, instance] = content.decode("utf-16-le", "replace")
            case RecordType.ACTION:
                used_ids.add(read_integer(content, 4, 4))
    return {
        append_fragment(url, strings.get((link_id, _FRAGMENT_INSTANCE)))
        for link_id in used_ids
        if (url := strings.get((link_id, _TARGET_INSTANCE)))
    }


def list_object_ids(stream: bytes) -> list[int]:
    """Return the distinct persist ids of the embedded objects."""
    persist_ids, object_end = [], 0
    for offset, kind, _, content in iter_records(stream):
        if kind == RecordType.EMBEDDED_OBJECT:
            object_end = get_container_end(stream, offset)
        elif kind == RecordType.OBJECT_PROPERTIES and offset < object_end:
            persist_ids.append(read_integer(content, 16, 4))
    return list(dict.fromkeys(persist_ids))


def get_embedded_file(stream: bytes, persist_id: int, offset: int) -> EmbeddedFile:
    return EmbeddedFile(f"object{persist_id}", "", partial(_load_object, stream, offset))


def _load_object(stream: bytes, offset: int, max_bytes: int) -> bytes | None:
    with ole.translate_object_errors():
        data = stream[offset + HEADER.size : get_container_end(stream, offset)]
        if read_integer(stream, offset) >> 4:  # compressed, after its size
            data = zlib.decompressobj().decompress(data[4:], max_bytes + 1)
        return (
            ole.Container(data).read_streams("Package").get("Package", data)
            if len(data) <= max_bytes
            else None
        )
