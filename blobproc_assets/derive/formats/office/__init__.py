"""Reads Word, PowerPoint, Excel, OpenDocument, RTF and EPUB files.

anydoc parses them, but silently drops symbols, ruby, page headers and more. The module of each format first
rewrites such content as ordinary text. Workbooks are streamed instead, as anydoc takes 2 kB for each cell,
and EPUB chapters go to the HTML reader.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from blobproc_assets.derive.content import Content, ProgressCallback
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office import binary, docx, epub, odf, ods, pptx, rtf, xlsx
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.office.package import DamagedPackageError, Package
from blobproc_assets.derive.formats.structure import extract_list_numbers
from blobproc_assets.derive.formats.symbol_fonts import decode_private_use
from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets.derive.producers import format_library
from blobproc_assets.derive.request import DeriveRequest

_PACKAGE_READERS: dict[str, Callable[[Package], BlockDocument]] = {
    OFFICE_TYPES["docx"]: docx.read_document,
    OFFICE_TYPES["pptx"]: pptx.read_presentation,
    OFFICE_TYPES["xlsx"]: xlsx.read_workbook,
    OFFICE_TYPES["odt"]: odf.read_document,
    OFFICE_TYPES["odp"]: odf.read_document,
    OFFICE_TYPES["ods"]: ods.read_workbook,
    OFFICE_TYPES["epub"]: epub.read_book,
}
# What PowerPoint stores, in the language of its user interface, until the first slide has a title.
_DEFAULT_SLIDE_TITLE = re.compile(
    r"(?:Presenta\w+ d[aeio] |Présentation |Apresentação do |Презентация )PowerPoint"
    r"|PowerPoint[ -](?:Presentation|Präsentation|プレゼンテーション|演示文稿)"
    r"|(?:Slide|Folie|Diapositiv[aeo]|Dia|Слайд|スライド|幻灯片) 1"
)


def read_content(
    data: bytes, media_type: str, request: DeriveRequest, on_progress: ProgressCallback
) -> Content:
    if media_type in _PACKAGE_READERS:
        document = _read_package(data, media_type)
    elif media_type == OFFICE_TYPES["rtf"]:
        document = rtf.read_document(data)
    else:
        document = binary.read_document(data, media_type)
    content = document.to_content(decode_private_use)
    if media_type in (OFFICE_TYPES["ppt"], OFFICE_TYPES["pptx"]):
        return replace(content, build_blocks=lambda: extract_list_numbers(content.build_blocks()))
    return content


def _read_package(data: bytes, media_type: str) -> BlockDocument:
    try:
        package = Package(data)
        document = _PACKAGE_READERS[media_type](package)
    except DamagedPackageError:
        document = parse_with_anydoc(data)  # recovers what it can, or names the cause, such as a password
        document.omissions["damaged parts"] += 1
        return document
    if (title := package.read_title()) and not _DEFAULT_SLIDE_TITLE.fullmatch(title):
        document.title = title
    document.omissions["damaged parts"] += package.damaged_part_count
    document.tools += (format_library("lxml"),)
    return document
