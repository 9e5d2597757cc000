"""The ZIP container of OOXML, OpenDocument and EPUB files, and helpers for its XML parts."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from lxml import etree

from blobproc_assets.derive.content import DocumentError, EmbeddedFile
from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.models import Status

type Element = etree._Element

MAX_PART_BYTES = 128 * 2**20
"""The limit for a part that is parsed whole. anydoc has the same one."""
MAX_STREAMED_BYTES = 2 * 2**30
TRUE_VALUES = ("1", "true")
_MAX_READS_PER_BYTE, _BASE_READ_LIMIT_BYTES = 10, 16 * 2**20
_MAX_STORED_BYTES = 16 * 2**20
"""Compressing the copy of a smaller package would cost time and save little memory."""
_FORMAT_ERRORS = (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError)
_METADATA_PART = re.compile(r"docProps/core\.xml|meta\.xml|.*\.opf")
_MEDIA_PART = re.compile(r".*\.(png|jpe?g|gif|bmp|tiff?|emf|wmf|wdp|svm|mp[34]|m4[av]|mov|avi|wav|wmv)", re.I)


class DamagedPackageError(Exception):
    """The container or a required part is unreadable."""


@dataclass(frozen=True, slots=True)
class Relationship:
    kind: str
    """The last segment of the type URI, such as `hyperlink`."""
    target: str
    """A part name, or the URL of an external target."""


class Package:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.damaged_part_count = 0
        with _translate_errors():
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        for entry in self._archive.infolist():
            entry.filename = entry.filename.replace("\\", "/")  # as some Windows libraries write it
        self._entries = {entry.filename.lower(): entry for entry in self._archive.infolist()}
        self._unpacked_size = sum(entry.file_size for entry in self._entries.values())
        self._read_limit = _BASE_READ_LIMIT_BYTES + _MAX_READS_PER_BYTE * self._unpacked_size
        self._read_byte_count = 0
        self._relationships: dict[str, Mapping[str, Relationship]] = {}
        if self._unpacked_size > MAX_STREAMED_BYTES + len(data):
            raise DocumentError(Status.TOO_LARGE, f"the file unpacks to more than {MAX_STREAMED_BYTES} bytes")

    def has_part(self, name: str) -> bool:
        return name.lower() in self._entries

    def find_parts(self, pattern: str | re.Pattern[str]) -> list[str]:
        return [entry.filename for entry in self._entries.values() if re.fullmatch(pattern, entry.filename)]

    def read_bytes(self, name: str) -> bytes:
        with _translate_errors():
            entry = self._entries[name.lower()]
            if entry.file_size > MAX_PART_BYTES:
                raise DocumentError(
                    Status.TOO_LARGE,
                    f"part {name} has {entry.file_size} bytes; the limit is {MAX_PART_BYTES}",
                )
            with self._open_entry(entry) as stream:
                return stream.read(entry.file_size + 1)  # the size bounds decompression if the header lies

    def _open_entry(self, entry: zipfile.ZipInfo) -> IO[bytes]:
        """Bounds the total, since any number of sheets or relationships can refer to one part."""
        self._read_byte_count += entry.file_size
        if self._read_byte_count > self._read_limit:
            raise DocumentError(
                Status.TOO_LARGE,
                f"repeated references to parts such as {entry.filename} "
                f"expand the file to more than {self._read_limit} bytes",
            )
        return self._archive.open(entry)

    def get_embedded_file(self, name: str) -> EmbeddedFile:
        return EmbeddedFile(name, guess_type_from_name(name), lambda max_bytes: self.read_bytes(name))

    def parse_part(self, name: str) -> Element:
        parser = etree.XMLParser(
            resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True
        )
        with _translate_errors():
            return etree.fromstring(self.read_bytes(name), parser)

    def parse_optional_parts(self, names: list[str]) -> Iterator[Element]:
        """Yield the root of each readable part, and count the others."""
        for name in dict.fromkeys(names):
            try:
                yield self.parse_part(name)
            except DamagedPackageError:
                self.damaged_part_count += 1

    def stream_elements(self, name: str, *tags: str) -> Iterator[Element]:
        """Yield each element with one of `tags` once it is complete, and then discard its content."""
        with _translate_errors(), self._open_entry(self._entries[name.lower()]) as stream:
            for _, element in etree.iterparse(
                stream, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True
            ):
                yield element
                element.clear()
                if (previous := element.getprevious()) is not None and previous.tag == element.tag:
                    remove_element(previous)

    def read_relationships(self, name: str) -> Mapping[str, Relationship]:
        """Return the OOXML relationships of the part `name` by id. The package itself is named ""."""
        if name not in self._relationships:
            self._relationships[name] = self._parse_relationships(name)
        return self._relationships[name]

    def _parse_relationships(self, name: str) -> dict[str, Relationship]:
        directory, file_name = posixpath.split(name)
        rels_name = posixpath.join(directory, "_rels", f"{file_name}.rels")
        relationships = {}
        for element in self.parse_part(rels_name) if self.has_part(rels_name) else ():
            target = element.get("Target", "")
            if element.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(directory, target)).lstrip("/")
            relationships[element.get("Id", "")] = Relationship(
                posixpath.basename(element.get("Type", "")), target
            )
        return relationships

    def list_targets(self, name: str, *kinds: str) -> list[str]:
        relationships = self.read_relationships(name).values()
        return [relationship.target for relationship in relationships if relationship.kind in kinds]

    def get_main_part(self, default: str) -> str:
        return next(iter(self.list_targets("", "officeDocument")), default)

    def read_title(self) -> str:
        for name in self.find_parts(_METADATA_PART):
            with suppress(DamagedPackageError):
                if title := self.parse_part(name).findtext(".//{http://purl.org/dc/elements/1.1/}title"):
                    return title
        return ""

    def replace_parts(self, replacements: Mapping[str, bytes]) -> bytes:
        """Return a copy of the package with `replacements`, and with empty media files."""
        if not replacements:
            return self.data
        replacements = {name.lower(): content for name, content in replacements.items()}
        buffer = io.BytesIO()
        compression = zipfile.ZIP_DEFLATED if self._unpacked_size > _MAX_STORED_BYTES else zipfile.ZIP_STORED
        with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
            for key, entry in self._entries.items():
                is_copied = key not in replacements and not _MEDIA_PART.fullmatch(key)
                archive.writestr(
                    entry.filename, self.read_bytes(key) if is_copied else replacements.get(key, b"")
                )
        return buffer.getvalue()


@contextmanager
def _translate_errors() -> Iterator[None]:
    """zipfile raises `RuntimeError` for a password, and `OSError` or `ValueError` for invalid offsets."""
    try:
        yield
    except (*_FORMAT_ERRORS, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise DamagedPackageError(str(error)) from error


def serialize_xml(root: Element) -> bytes:
    return etree.tostring(root, encoding="utf-8")


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def get_attribute(element: Element | None, local_name: str, default: str = "") -> str:
    """Look up an attribute in any namespace, since Strict and Transitional OOXML differ in theirs."""
    for name, value in element.items() if element is not None else ():
        if str(name).rpartition("}")[2] == local_name:
            return str(value)
    return default


def remove_element(element: Element, replacement_text: str = "") -> None:
    """Replace `element` by `replacement_text`, and keep the text that follows it."""
    if (parent := element.getparent()) is None:
        return
    if text := replacement_text + (element.tail or ""):
        if (previous := element.getprevious()) is None:
            parent.text = (parent.text or "") + text
        else:
            previous.tail = (previous.tail or "") + text
    element.tail = None
    parent.remove(element)
