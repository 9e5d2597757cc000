"""Reads the binary Word, Excel and PowerPoint formats.

anydoc reads the body of a document or presentation, after `doc` or `ppt` has rewritten what it would misread.
office-oxide adds what anydoc omits from a document.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import office_oxide

from blobproc_assets.derive.blocks import Paragraph
from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats import charsets
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office import doc, ole, ole_summary, ppt, xls
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.structure import BlockGroup
from blobproc_assets.derive.media_types import OFFICE_TYPES, OLE_TYPE
from blobproc_assets.derive.producers import format_library
from blobproc_assets.models import Status

_OBJECT_STREAM_NAME = "\x03ObjInfo\0".encode("utf-16-le")
_WINDOWS_1252_CODES = {
    ord(text): code for code in range(256) if (text := bytes([code]).decode("cp1252", "ignore"))
}


def read_document(data: bytes, media_type: str) -> BlockDocument:
    container = ole.Container(data)
    if container.is_encrypted_package():
        raise DocumentError(Status.ENCRYPTED, "the document requires a password")
    if media_type == OFFICE_TYPES["ppt"]:
        return _read_powerpoint(container)  # whose stored title is a default, or that of the first slide
    if media_type == OLE_TYPE:
        raise DocumentError(Status.NOT_PDF, "the file is an OLE container of an unsupported type")
    document = _read_word(container) if media_type == OFFICE_TYPES["doc"] else _read_excel(container)
    document.title = ole_summary.read_title(container) or document.title
    document.embedded = container.list_embedded_documents()
    other_object_count = document.omissions["embedded objects"] - len(document.embedded)
    document.omissions["embedded objects"] = max(other_object_count, 0)
    return document


def _read_word(container: ole.Container) -> BlockDocument:
    placeholders = ole.Placeholders()
    try:
        document, rewritten = _parse_rewritten(container, doc.rewrite_document, placeholders)
    except DocumentError as error:
        if error.status is Status.PARSE_ERROR:
            return _read_word_95(container.data)
        raise
    document.omissions["embedded objects"] = container.data.count(_OBJECT_STREAM_NAME)
    supplement = _read_supplement(rewritten, document)
    document.append_paragraphs(map(placeholders.restore_text, supplement.texts))
    with suppress(*ole.STRUCTURE_ERRORS):  # counted already
        document.append_paragraphs(doc.read_word_art(container))
    document.links |= supplement.links
    document.tools += (format_library("office-oxide"),)
    return document


def _read_powerpoint(container: ole.Container) -> BlockDocument:
    placeholders = ole.Placeholders()
    document, _ = _parse_rewritten(container, ppt.rewrite_presentation, placeholders)
    document.blocks = [
        placeholders.tables.get(block.text, block) if type(block) is Paragraph else block
        for block in document.blocks
    ]
    try:
        ppt.add_side_content(container, document)
    except ole.STRUCTURE_ERRORS:
        document.omissions["damaged parts"] = 1
    return document


def _read_excel(container: ole.Container) -> BlockDocument:
    try:
        return xls.read_workbook(container)
    except DocumentError, MemoryError:
        raise
    except Exception:  # xlrd has no common class for its errors, and some are assertions
        document = parse_with_anydoc(container.data)  # recovers what it can, or names the cause
        document.omissions["damaged parts"] += 1
        return document


def _parse_rewritten(
    container: ole.Container,
    rewrite_file: Callable[[ole.Container, ole.Placeholders], bytes],
    placeholders: ole.Placeholders,
) -> tuple[BlockDocument, bytes]:
    """Return the body and the rewritten file. A file that cannot be rewritten is parsed as it is."""
    data, is_damaged = container.data, False
    try:
        data = rewrite_file(container, placeholders)
    except ole.STRUCTURE_ERRORS:
        is_damaged = True
    document = parse_with_anydoc(data, rewrite_text=placeholders.restore_text)
    document.omissions["damaged parts"] += is_damaged
    document.tools = (format_library("olefile"),)
    return document, data


def _read_supplement(data: bytes, document: BlockDocument) -> _Supplement:
    """A failure counts as a damaged part of `document`."""
    supplement = _Supplement()
    try:
        tree = office_oxide.Document.from_bytes(data, "doc").to_ir_json()
    except office_oxide.OfficeOxideError:
        document.omissions["damaged parts"] += 1
    else:
        json.loads(tree, object_hook=supplement.collapse_node)
    return supplement


def _read_word_95(data: bytes) -> BlockDocument:
    """Read Word 6 and 95, which anydoc rejects."""
    try:
        text = office_oxide.Document.from_bytes(data, "doc").plain_text()
    except office_oxide.OfficeOxideError as error:
        raise DocumentError(Status.PARSE_ERROR, f"the Word document cannot be parsed: {error}") from error
    with suppress(UnicodeError, DocumentError):  # office-oxide decodes every code page as Windows-1252
        text = charsets.decode_text(text.translate(_WINDOWS_1252_CODES).encode("latin-1"))
    return BlockDocument(
        [BlockGroup(text, lambda: map(Paragraph, text.splitlines()))],
        tools=(format_library("office-oxide"), *charsets.TOOLS),
        warning="read as Word 6 or 95: list numbers and symbols are not decoded, and hidden text is kept",
    )


@dataclass
class _Supplement:
    """Headers, footers, text boxes, comments and links, collected from office-oxide's tree."""

    texts: list[str] = field(default_factory=list)
    links: set[str] = field(default_factory=set)

    def collapse_node(self, node: dict[str, Any]) -> str:
        """Return the text of `node`, whose children are collapsed already. This keeps no tree in memory."""
        if node.get("hyperlink"):
            self.links.add(node["hyperlink"])
        kind = node.get("type")
        if kind in ("text", "line_break"):
            return str(node.get("text", "\n"))
        children = [*node.get("content", ()), *node.get("rows", ()), *node.get("cells", ())]
        children += [*node.get("items", ()), node.get("nested") or ""]
        text = ("" if kind in ("paragraph", "heading") else "\n").join(filter(None, children))
        if kind == "text_box" or (
            kind == "endnote" and ("author" in node or node.get("marker") == "comment")
        ):
            self.texts.append(text)
        if "elements" in node:  # a section
            self.texts += (node[key] or "" for key in node if key.endswith(("header", "footer")))
        return text
