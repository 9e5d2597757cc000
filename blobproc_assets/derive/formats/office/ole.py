"""The OLE container of the binary Office formats, and helpers for rewriting its streams."""

import io
import posixpath
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial

import olefile

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.content import DocumentError, EmbeddedFile
from blobproc_assets.models import Status

STRUCTURE_ERRORS = (OSError, LookupError, ValueError, struct.error)
"""What olefile and the record parsers raise for a damaged file."""
FILLER = "\u200b"
"""Overwrites text whose length must not change."""

_SECTOR_BYTES = 4096  # also the size below which a stream would belong in the mini stream
_IDS_PER_SECTOR = _SECTOR_BYTES // 4
_MIN_SECTOR_BYTES = 512
_HEADER_ID_COUNT, _FAT_SECTOR_COUNT_OFFSET = 109, 44
_FAT_SECTOR, _END_OF_CHAIN, _NO_ID = -3, -2, -1
_ROOT_ENTRY, _STREAM_ENTRY = 5, 2
_MAIN_STREAMS = {"Package", "WordDocument", "Workbook", "Book", "PowerPoint Document"}
_DOCUMENT_STREAMS = (*sorted(_MAIN_STREAMS), "0Table", "1Table", "Data", "Current User")
_PLACEHOLDER = re.compile("\ufdd0([0-9]{7})")


class Placeholders:
    """Short tokens that stand for longer text in a record of fixed size, until a library has parsed it."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self.tables: dict[str, Table] = {}
        """The table that a restored text stands for."""

    def create_token(self, text: str) -> str:
        """Return a token of 8 characters. The first is a noncharacter, which no text contains."""
        key = f"{len(self._texts):07}"
        self._texts[key] = text
        return f"\ufdd0{key}"

    def restore_text(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._texts.get(match[1], ""), text).replace(FILLER, "")


class Container:
    """Parses `data` on first use, so `read_streams` raises one of `STRUCTURE_ERRORS` if it is damaged."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def _file(self) -> olefile.OleFileIO:
        """Bounds the declared sizes, up to which olefile would follow a cyclic chain of sectors."""
        size = len(self.data)
        max_sector_count = size // _MIN_SECTOR_BYTES
        if (fat_sector_count := read_integer(self.data, _FAT_SECTOR_COUNT_OFFSET, 4)) > max_sector_count:
            raise ValueError(f"a container of {size} bytes declares {fat_sector_count} FAT sectors")
        file = olefile.OleFileIO(io.BytesIO(self.data))
        file.num_mini_fat_sectors = min(file.num_mini_fat_sectors, max_sector_count)
        for entry in filter(None, file.direntries):
            # The size also determines whether a stream is in the mini stream.
            entry.size = min(entry.size, max(size, _SECTOR_BYTES))
        return file

    def read_streams(self, *names: str, storage: str = "") -> dict[str, bytes]:
        """Return those of the streams `names` that exist in `storage`, which defaults to the root."""
        paths = {name: posixpath.join(storage, name) for name in names}
        return {
            name: self._file.openstream(path).read()
            for name, path in paths.items()
            if self._file.exists(path)
        }

    def is_encrypted_package(self) -> bool:
        """An OOXML file with a password is an OLE container."""
        with suppress(*STRUCTURE_ERRORS):
            return bool(self._file.exists("EncryptedPackage"))
        return False

    def list_embedded_documents(self) -> list[EmbeddedFile]:
        """Return the Office files among the objects of a document or workbook, each of which is a storage."""
        with suppress(*STRUCTURE_ERRORS):
            storages = {"/".join(path[:-1]) for path in self._file.listdir() if path[-1] in _MAIN_STREAMS}
            return [
                EmbeddedFile(name, "", partial(self._load_storage, name)) for name in sorted(storages - {""})
            ]
        return []

    def _load_storage(self, storage: str, max_bytes: int) -> bytes:
        """Ignores `max_bytes`: a storage is not compressed."""
        with translate_object_errors():
            streams = self.read_streams(*_DOCUMENT_STREAMS, storage=storage)
            return streams.get("Package") or build_container(streams)


@contextmanager
def translate_object_errors() -> Iterator[None]:
    """An `OSError` from a damaged embedded object would otherwise count as a system failure."""
    try:
        yield
    except (zlib.error, *STRUCTURE_ERRORS) as error:
        raise DocumentError(Status.PARSE_ERROR, f"the embedded object is damaged: {error}") from error


def read_integer(data: bytes, offset: int, size: int = 2) -> int:
    if offset + size > len(data):
        raise ValueError(f"offset {offset} is outside a structure of {len(data)} bytes")
    return int.from_bytes(data[offset : offset + size], "little")


def to_signed_16(value: int) -> int:
    return value - 0x10000 if value & 0x8000 else value


def build_container(streams: Mapping[str, bytes]) -> bytes:
    """Write `streams`, padded with zeros, as a compound file of version 4. olefile cannot resize a stream."""
    names = sorted(streams, key=lambda name: (len(name), name.upper()))
    directory = _pack_entry("Root Entry", _ROOT_ENTRY, _NO_ID, 1, _END_OF_CHAIN, 0)
    fat, sectors = [_END_OF_CHAIN], []  # sector 0 is the directory
    for index, name in enumerate(names, 1):
        sector_count = len(streams[name]) // _SECTOR_BYTES + 1
        sectors.append(streams[name].ljust(sector_count * _SECTOR_BYTES, b"\0"))
        sibling = index + 1 if index < len(names) else _NO_ID
        directory += _pack_entry(name, _STREAM_ENTRY, sibling, _NO_ID, len(fat), len(sectors[-1]))
        fat += [*range(len(fat) + 1, len(fat) + sector_count), _END_OF_CHAIN]
    fat_ids = range(len(fat), len(fat) + len(fat) // (_IDS_PER_SECTOR - 1) + 1)
    fat += [_FAT_SECTOR] * len(fat_ids)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9i", 0x3E, 4, 0xFFFE, 12, 6, 1, len(fat_ids), 0, 0, _SECTOR_BYTES, *[_END_OF_CHAIN, 0] * 2
    )
    header += _pack_ids(list(fat_ids), _HEADER_ID_COUNT)
    directory += _pack_entry("", 0, _NO_ID, _NO_ID, 0, 0) * ((_SECTOR_BYTES - len(directory)) // 128)
    packed_fat = _pack_ids(fat, len(fat_ids) * _IDS_PER_SECTOR)
    return b"".join((header.ljust(_SECTOR_BYTES, b"\0"), directory, *sectors, packed_fat))


def _pack_entry(name: str, kind: int, sibling: int, child: int, first_sector: int, size: int) -> bytes:
    encoded_name = f"{name}\0".encode("utf-16-le")
    fields = (len(encoded_name), kind, 1, _NO_ID, sibling, child, first_sector, size)
    return struct.pack("<64sH2B3i36xiQ", encoded_name, *fields)


def _pack_ids(ids: list[int], count: int) -> bytes:
    return struct.pack(f"<{count}i", *ids, *[_NO_ID] * (count - len(ids)))
