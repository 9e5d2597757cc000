"""Reads OpenDocument text and presentations, and has the helpers that spreadsheets share."""

from collections.abc import Iterable, Iterator

from lxml import etree

from blobproc_assets.derive.blocks import Block, Paragraph, Table
from blobproc_assets.derive.formats.baseline_shifts import ShiftFormatter, get_script_shift, parse_shift
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.office.list_numbers import create_odf_tag
from blobproc_assets.derive.formats.office.package import (
    Element,
    Package,
    get_attribute,
    get_local_name,
    remove_element,
    serialize_xml,
)
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols, is_symbol_font

DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_PARAGRAPH_TAGS = ("{*}p", "{*}h")
_WHITESPACE_BY_TAG = {"s": " ", "tab": "\t", "line-break": "\n"}


def read_document(package: Package) -> BlockDocument:
    if is_style_template(package):
        return read_style_template(package)
    root, styles = package.parse_part("content.xml"), TextStyles()
    style_roots = list(package.parse_optional_parts(package.find_parts(r"styles\.xml")))
    _tag_list_numbers(root)
    replacements = {}
    if style_roots and _tag_list_numbers(style_roots[0]):
        replacements["styles.xml"] = serialize_xml(style_roots[0])
    _remove_unused_master_pages(root, style_roots)
    margin_texts = [text for style_root in style_roots for text in read_margin_texts(style_root, styles)]
    margin_texts += (element.text or "" for element in root.iter("{*}header-decl", "{*}footer-decl"))
    styles.add_definitions(root)
    styles.rewrite_text(root)
    styles.tag_headings(root)
    comments = list(pop_comments(root))
    for field in list(root.iter("{*}fieldmark")):
        remove_element(field, _get_form_field_text(field))
    for paragraph in list(root.iter(*_PARAGRAPH_TAGS)):
        _move_shapes_after(paragraph)
    for body in list(root.iter(f"{OFFICE}text")):  # shapes anchored to a page
        for shape in list(body.iterchildren(f"{DRAWING}*")):
            _move_shapes_after(shape)
    etree.strip_tags(root, "{*}numbered-paragraph")
    replacements["content.xml"] = serialize_xml(root)
    is_text = root.find(f"*/{OFFICE}text") is not None
    document = parse_with_anydoc(package.replace_parts(replacements), "odt" if is_text else None)
    document.omissions["embedded objects"] = count_ole_objects(package)
    document.blocks += iter_object_blocks(package)
    document.append_paragraphs([*margin_texts, *comments])
    document.links.update(url for part in (root, *style_roots) for url in iter_links(part))
    return document


def is_style_template(package: Package) -> bool:
    """A template may have only styles. In a damaged file, the manifest still lists the content."""
    if package.has_part("content.xml"):
        return False
    entries = package.parse_part("META-INF/manifest.xml")
    return all(get_attribute(entry, "full-path") != "content.xml" for entry in entries)


def read_style_template(package: Package) -> BlockDocument:
    document = BlockDocument()
    document.append_paragraphs(read_margin_texts(package.parse_part("styles.xml"), TextStyles()))
    return document


def _tag_list_numbers(root: Element) -> bool:
    """Return whether any list style has changed."""
    is_changed = False
    for level in root.iter("{*}list-level-style-number", "{*}outline-level-style"):
        if tag := create_odf_tag(get_attribute(level, "num-format")):
            level.set(f"{_STYLE}num-format", "1")
            level.set(f"{_STYLE}num-suffix", tag + get_attribute(level, "num-suffix"))
            is_changed = True
    return is_changed


def _remove_unused_master_pages(content_root: Element, style_roots: list[Element]) -> None:
    """The first master page of a text document is its default."""
    used_names = {"Standard"} | {
        get_attribute(element, "master-page-name") or get_attribute(element, "next-style-name")
        for root in (content_root, *style_roots)
        for element in root.iter("{*}style", "{*}page", "{*}master-page")
    }
    has_default = content_root.find(f"*/{OFFICE}text") is not None
    for master_page in [page for root in style_roots for page in root.iter("{*}master-page")][has_default:]:
        if get_attribute(master_page, "name") not in used_names:
            remove_element(master_page)


class TextStyles:
    """The styles that change which characters a span shows."""

    def __init__(self) -> None:
        self._font_families: dict[str, str] = {}
        self._fonts: dict[str, str] = {}
        self._hidden_styles: set[str] = set()
        self._shifts: dict[str, float] = {}
        self._outline_levels: dict[str, str] = {}

    def add_definitions(self, root: Element) -> None:
        for face in root.iter("{*}font-face"):
            self._font_families[get_attribute(face, "name")] = get_attribute(face, "font-family").strip("'\"")
        for style in root.iter("{*}style"):
            name, properties = get_attribute(style, "name"), style.find("{*}text-properties")
            font = get_attribute(properties, "font-name") or get_attribute(properties, "font-family")
            parent_name = get_attribute(style, "parent-style-name")
            inherited_font = self._fonts.get(parent_name, "")
            self._fonts[name] = self._font_families.get(font, font) or inherited_font
            self._shifts.pop(name, None)
            if position := get_attribute(properties, "text-position"):
                self._shifts[name] = _parse_text_position(position)
            elif parent_name in self._shifts:
                self._shifts[name] = self._shifts[parent_name]
            inherited_level = "1" if name == "Title" else self._outline_levels.get(parent_name, "")
            self._outline_levels[name] = get_attribute(style, "default-outline-level", inherited_level)
            self._hidden_styles.discard(name)  # content.xml and styles.xml reuse automatic names
            if (
                get_attribute(properties, "display") == "none"
                or get_attribute(style.find("{*}table-properties"), "display") == "false"
                or (parent_name in self._hidden_styles and not get_attribute(properties, "display"))
            ):
                self._hidden_styles.add(name)

    def is_hidden(self, element: Element) -> bool:
        return get_attribute(element, "style-name") in self._hidden_styles

    def get_font(self, element: Element) -> str:
        return self._fonts.get(get_attribute(element, "style-name"), "")

    def tag_headings(self, root: Element) -> None:
        """Turn the paragraphs that have a title or heading style into headings, which anydoc finds by tag."""
        for paragraph in list(root.iter(f"{_TEXT}p")):
            level = self._outline_levels.get(get_attribute(paragraph, "style-name"), "")
            if level.isdecimal() and int(level):
                paragraph.tag = f"{_TEXT}h"
                paragraph.set(f"{_TEXT}outline-level", level)
                paragraph.set(f"{_TEXT}is-list-header", "true")  # takes no outline number

    def rewrite_text(self, root: Element) -> None:
        """Decode symbol fonts and shifted numbers, and remove hidden text, ruby readings and page numbers."""
        etree.strip_elements(root, "{*}ruby-text", "{*}page-number", with_tail=False)
        for shape in list(root.iter(f"{DRAWING}*")):
            if get_attribute(shape, "display") in ("none", "printer"):
                remove_element(shape)
        for element in list(root.iter("{*}span", "{*}section", *_PARAGRAPH_TAGS)):
            if self.is_hidden(element) or get_attribute(element, "display") == "none":
                parent = element.getparent()
                remove_element(element)
                if parent is not None and get_local_name(parent) == "list-item" and not len(parent):
                    remove_element(parent)  # would take a number
            elif is_symbol_font(font := self.get_font(element)):
                element.text = decode_symbols(element.text or "", font)
                for child in element:
                    child.tail = decode_symbols(child.tail or "", font)
        for paragraph in root.iter(*_PARAGRAPH_TAGS):
            if self._shifts and len(paragraph):
                self._rewrite_shifted_runs(paragraph)

    def _rewrite_shifted_runs(self, paragraph: Element) -> None:
        formatter, open_shifts = ShiftFormatter(), [0.0]
        for event, element in etree.iterwalk(paragraph, events=("start", "end")):
            if event == "start":
                open_shifts.append(self._shifts.get(get_attribute(element, "style-name"), open_shifts[-1]))
                if get_local_name(element) in _WHITESPACE_BY_TAG:
                    formatter.format_run(" ")
                element.text = element.text and formatter.format_run(element.text, open_shifts[-1])
            else:
                open_shifts.pop()
                element.tail = element.tail and formatter.format_run(element.tail, open_shifts[-1])


def _parse_text_position(value: str) -> float:
    """`value` is an offset and an optional font size, such as `-8% 58%`."""
    offset, _, font_size = value.partition(" ")
    shift = parse_shift(offset)
    return shift if font_size in ("", "100%") else get_script_shift(shift)


def read_margin_texts(styles_root: Element, styles: TextStyles) -> list[str]:
    """Return the text of the master pages: headers and footers, without the placeholders of slides."""
    styles.add_definitions(styles_root)
    texts: list[str] = []
    for master_page in list(styles_root.iter("{*}master-page")):
        styles.rewrite_text(master_page)
        etree.strip_elements(master_page, "{*}sheet-name", "{*}page-count", with_tail=False)
        for region in master_page:
            is_placeholder = get_attribute(region, "class") not in ("", "header", "footer")
            is_shown = get_attribute(region, "display") != "false" and get_local_name(region) != "notes"
            if is_shown and not is_placeholder:
                texts += iter_paragraph_texts(region)
    return texts


def count_ole_objects(package: Package) -> int:
    return len(package.find_parts(r"Object ?\d+"))


def iter_object_blocks(package: Package) -> Iterator[Block]:
    """Yield the titles, text and tables of embedded charts and documents. anydoc reads only formulas."""
    for root in package.parse_optional_parts(package.find_parts(r"[^/]+/content\.xml")):
        etree.strip_elements(root, "{*}desc")
        tables = []
        for table in list(root.iter("{*}table")):
            rows = table.iter("{*}table-row")
            tables.append(Table([[" ".join(iter_paragraph_texts(cell)) for cell in row] for row in rows]))
            remove_element(table)
        yield from map(Paragraph, iter_paragraph_texts(root))
        yield from tables


def pop_comments(root: Element) -> Iterator[str]:
    """Remove the comments, which anydoc would merge into the sentence with their author and date."""
    for comment in list(root.iter("{*}annotation")):
        yield from iter_paragraph_texts(comment)
        remove_element(comment)


def iter_links(root: Element) -> Iterable[str]:
    return (get_attribute(element, "href") for element in root.iter("{*}a", "{*}event-listener"))


def iter_paragraph_texts(root: Element) -> Iterator[str]:
    return map(_format_inline_content, root.iter(*_PARAGRAPH_TAGS))


def _format_inline_content(element: Element) -> str:
    fragments = [element.text or ""]
    for child in element:
        if not str(child.tag).startswith(DRAWING):  # a shape's paragraphs are visited separately
            fragments.append(_WHITESPACE_BY_TAG.get(get_local_name(child)) or _format_inline_content(child))
        fragments.append(child.tail or "")
    return "".join(fragments)


def _get_form_field_text(field: Element) -> str:
    parameters = [(get_attribute(child, "name"), get_attribute(child, "value")) for child in field]
    if get_attribute(field, "type").endswith("FORMCHECKBOX"):
        return "☒" if ("Checkbox_Checked", "true") in parameters else "☐"
    entries = [value for name, value in parameters if name == "Dropdown_ListEntry"]
    return next(
        (entry for index, entry in enumerate(entries) if ("Dropdown_Selected", str(index)) in parameters), ""
    )


def _move_shapes_after(anchor: Element) -> None:
    """Move the content of the shapes in `anchor` behind it. anydoc drops it or fuses it with the sentence."""
    last_block = anchor
    for shape in list(anchor.iter(f"{DRAWING}*")):
        if next(shape.iterancestors(*_PARAGRAPH_TAGS), anchor) is anchor:
            for block in list(shape.iterchildren(*_PARAGRAPH_TAGS, "{*}list", "{*}table", "{*}section")):
                last_block.addnext(block)
                last_block = block
