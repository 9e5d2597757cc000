"""Reads PowerPoint's XML format."""

import re
from collections.abc import Iterator

from lxml import etree

from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.office.charts import rewrite_charts
from blobproc_assets.derive.formats.office.drawingml import iter_paragraph_texts, rewrite_runs
from blobproc_assets.derive.formats.office.package import (
    TRUE_VALUES,
    Element,
    Package,
    get_attribute,
    remove_element,
    serialize_xml,
)
from blobproc_assets.derive.formats.office.slide_numbering import ListCounter, Numbering

_NEEDS_REWRITE = re.compile(rb"Symbol|[Dd]ings|buAutoNum|hidden=|baseline=.-?[1-9]")
_MARGIN_PLACEHOLDERS = ("hdr", "ftr", "dt")
_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}  # by prefix of the scheme
_NUMBER_STYLES |= {"ea1": "一", "circleNumWdBlack": "❶", "circleNum": "①", "thaiAlpha": "ก", "thaiNum": "๑"}
_NUMBER_STYLES |= {"hindiAlpha1": "क", "hindiAlpha": "अ", "hindiNum": "१"}
_NUMBER_STYLES |= {"arabic1": "أ", "arabic2": "أبج", "hebrew2": "א"}
_LABEL_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}", "Minus": "{}-"}


def read_presentation(package: Package) -> BlockDocument:
    slide_parts = package.find_parts(r"ppt/(slides|notesSlides)/[^/]+\.xml")
    main_part = package.get_main_part("ppt/presentation.xml")
    if not slide_parts and package.parse_part(main_part).find(".//{*}sldId") is None:
        return BlockDocument()  # a template, which anydoc rejects as malformed
    replacements = rewrite_charts(package)
    footers: list[str] = []
    for name in slide_parts:
        root = package.parse_part(name)
        if _NEEDS_REWRITE.search(package.read_bytes(name)):
            _remove_hidden_shapes(root)
            rewrite_runs(root)
            for text_body in root.iter("{*}txBody"):
                _insert_list_labels(text_body)
            replacements[name] = serialize_xml(root)
        for shape in list(root.iter("{*}sp")):
            if get_attribute(shape.find(".//{*}ph"), "type") in _MARGIN_PLACEHOLDERS:
                footers += iter_paragraph_texts(shape)
    document = parse_with_anydoc(package.replace_parts(replacements))
    document.append_paragraphs([*footers, *_iter_master_texts(package, slide_parts)])
    for root in package.parse_optional_parts(package.find_parts(r"ppt/comments/[^/]+\.xml")):
        document.append_paragraphs(
            [*(text.text or "" for text in root.iter("{*}text")), *iter_paragraph_texts(root)]
        )
    # anydoc reports the links of text, but not those of shapes and images.
    document.links.update(url for name in slide_parts for url in package.list_targets(name, "hyperlink"))
    return document


def _iter_master_texts(package: Package, slide_parts: list[str]) -> Iterator[str]:
    """Yield the text that slides show from their layouts and masters. Placeholders hold only prompts."""
    layouts = [name for slide in slide_parts for name in package.list_targets(slide, "slideLayout")]
    masters = [name for layout in set(layouts) for name in package.list_targets(layout, "slideMaster")]
    for root in package.parse_optional_parts([*layouts, *sorted(masters)]):
        _remove_hidden_shapes(root)
        for shape in list(root.iter("{*}sp")):
            if shape.find(".//{*}ph") is None:
                yield from iter_paragraph_texts(shape)


def _remove_hidden_shapes(root: Element) -> None:
    for shape in list(root.iter("{*}sp", "{*}grpSp", "{*}graphicFrame")):
        if get_attribute(shape.find("*/{*}cNvPr"), "hidden") in TRUE_VALUES:
            remove_element(shape)


def _insert_list_labels(text_body: Element) -> None:
    """Turn automatic numbers into text, since anydoc continues a list that PowerPoint restarts."""
    counter = ListCounter()
    for paragraph in text_body.iterfind("{*}p"):
        if (text := paragraph.find("*/{*}t")) is None:
            continue
        bullet, level = paragraph.find("{*}pPr/{*}buAutoNum"), get_attribute(paragraph.find("{*}pPr"), "lvl")
        label = counter.take_label(int(level) if level.isdecimal() else 0, _get_numbering(bullet))
        if bullet is not None:
            namespace = f"{{{etree.QName(bullet).namespace}}}"
            bullet.tag = f"{namespace}buChar"
            bullet.set("char", "•")
            run = etree.Element(f"{namespace}r")
            etree.SubElement(run, text.tag).text = label
            paragraph.insert(1, run)


def _get_numbering(bullet: Element | None) -> Numbering | None:
    if bullet is None:
        return None
    scheme, start = bullet.get("type", ""), bullet.get("startAt", "")
    pattern = next((pattern for suffix, pattern in _LABEL_PATTERNS.items() if scheme.endswith(suffix)), "{}.")
    style = next((style for prefix, style in _NUMBER_STYLES.items() if scheme.startswith(prefix)), "1")
    return pattern.format(style), int(start) if start.isdecimal() else 1
