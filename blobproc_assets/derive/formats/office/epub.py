"""Reads an EPUB book's chapters as HTML pages."""

import posixpath
from itertools import islice
from urllib.parse import unquote

from blobproc_assets.derive.blocks import Heading
from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats import charsets
from blobproc_assets.derive.formats.blocks import BlockDocument, render_text
from blobproc_assets.derive.formats.css import StyleSheet
from blobproc_assets.derive.formats.html import parse_html
from blobproc_assets.derive.formats.office.package import DamagedPackageError, Package, get_attribute
from blobproc_assets.models import Status

_TITLE_PAGE_PARAGRAPH_COUNT = 10


def read_book(package: Package) -> BlockDocument:
    chapter_names = _list_chapters(package)
    encryption_roots = package.parse_optional_parts(package.find_parts(r"META-INF/encryption\.xml"))
    references = (reference for root in encryption_roots for reference in root.iter("{*}CipherReference"))
    if {unquote(reference.get("URI", "")) for reference in references} & set(chapter_names):
        raise DocumentError(Status.ENCRYPTED, "the book's chapters are encrypted")
    book = BlockDocument(tools=charsets.TOOLS)
    style_sheet = StyleSheet(
        package.read_bytes(name).decode(errors="replace") for name in package.find_parts(r".*\.css")
    )
    failure_count = 0
    for name in chapter_names:
        try:
            markup = charsets.decode_text(package.read_bytes(name))
            chapter = parse_html(markup, is_web_page=False, linked_styles=style_sheet)
        except DamagedPackageError, DocumentError:
            failure_count += 1
        else:
            book.blocks += chapter.blocks
            book.links |= chapter.links
    if failure_count == len(chapter_names):
        raise DocumentError(Status.PARSE_ERROR, "the book has no readable chapter")
    book.omissions["unreadable chapters"] = failure_count
    if not _has_title(book, title := package.read_title()):
        book.blocks.insert(0, Heading(title, 1))
    return book


def _has_title(book: BlockDocument, title: str) -> bool:
    """Return whether one of the first paragraphs of `book` is its `title`."""
    texts = (text for block in book.blocks for text in render_text([block]).split("\n\n") if text)
    words = title.casefold().split()
    return any(text.casefold().split() == words for text in islice(texts, _TITLE_PAGE_PARAGRAPH_COUNT))


def _list_chapters(package: Package) -> list[str]:
    """Return the part names of the spine, in reading order."""
    root_file = package.parse_part("META-INF/container.xml").find(".//{*}rootfile")
    manifest_name = get_attribute(root_file, "full-path")
    manifest = package.parse_part(manifest_name)
    paths = {
        item.get("id"): unquote(item.get("href", "").partition("#")[0]) for item in manifest.iter("{*}item")
    }
    spine = dict.fromkeys(paths.get(reference.get("idref"), "") for reference in manifest.iter("{*}itemref"))
    return [posixpath.normpath(posixpath.join(posixpath.dirname(manifest_name), path)) for path in spine]
