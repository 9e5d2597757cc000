"""Reads the text of an HTML page as a browser lays it out."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from lxml import etree

from blobproc_assets.derive.blocks import Block, CodeBlock, Heading, ItemList, ListItem, Paragraph
from blobproc_assets.derive.content import Content, DocumentError, ProgressCallback
from blobproc_assets.derive.formats import charsets
from blobproc_assets.derive.formats.baseline_shifts import SUBSCRIPT, SUPERSCRIPT, ShiftFormatter
from blobproc_assets.derive.formats.blocks import BlockDocument, format_ordinal, render_text
from blobproc_assets.derive.formats.css import Declarations, StyleSheet, get_baseline_shift
from blobproc_assets.derive.formats.html_tables import (
    Cell,
    Rows,
    build_data_table,
    build_text_table,
    get_integer,
)
from blobproc_assets.derive.formats.main_content import extract_main_content, get_text
from blobproc_assets.derive.formats.structure import BlockGroup
from blobproc_assets.derive.formats.styled_tables import tag_styled_tables
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols
from blobproc_assets.derive.producers import format_library
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Status

# Browsers continue after these closing tags, where libxml2 would start a second tree.
# It also returns the markup in `noframes`, which is a frameset's only content, as text.
_IGNORED_MARKUP = re.compile(r"</(html|body)\s*>|</?noframes\s*>|\0", re.IGNORECASE)
_META_CHARSET = re.compile(rb"""<meta\s[^<>]{0,200}?charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_WHITESPACE = re.compile(r"[ \t\n\r\f]+")
_LIST_TYPES = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_LIST_TYPES |= {"lower-roman": "i", "upper-roman": "I", "none": "", "disc": "", "circle": "", "square": ""}

_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_SKIPPED_TAGS = {"script", "style", "title", "template", "rt", "rp", "rtc", "annotation", "annotation-xml"}
_SKIPPED_TAGS |= {"datalist", "iframe", "noembed", "xml", "video", "audio", "desc", "metadata", "mphantom"}
_PREFORMATTED_TAGS = {"pre", "textarea", "listing", "xmp", "plaintext"}
_CONTAINER_TAGS = {"ol", "ul", "li", "table", "tr", "td", "th"}
_BLOCK_TAGS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog"),
    *("div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr"),
    *("html", "legend", "main", "nav", "noscript", "p", "section", "summary", "tbody", "tfoot", "thead"),
    *_CONTAINER_TAGS,
    *_HEADING_LEVELS,
    *_PREFORMATTED_TAGS,
}
_SPACED_TAGS = {"button", "input", "option", "select", "img", "svg", "text", "mtd"}
_BLOCK_DISPLAYS = {"block", "flex", "grid", "list-item", "table", "table-row", "table-cell"}
_LINE_NUMBER_CLASSES = ("lineno", "linenos")  # only CSS separates these from the code
_LINE_BREAK_MODES = {"pre", "pre-wrap", "pre-line", "break-spaces"}
_SHIFTS_BY_TAG = {"sup": SUPERSCRIPT, "sub": SUBSCRIPT}
# The shifts of the children of a MathML element.
_MATH_SHIFTS = {"msup": (0, SUPERSCRIPT), "msub": (0, SUBSCRIPT), "msubsup": (0, SUBSCRIPT, SUPERSCRIPT)}
_MAX_CONTAINER_DEPTH = 100  # deeper lists and tables give plain paragraphs, since rendering recurses

type _TableBuilder = Callable[[etree._Element, Rows], list[Block]]


def read_content(
    data: bytes, media_type: str, request: DeriveRequest, on_progress: ProgressCallback
) -> Content:
    label = charsets.get_charset(request.declared_type)
    if not label and (match := _META_CHARSET.search(data)):
        label = match[1].decode()
    return parse_html(charsets.decode_text(data, label)).to_content()


def parse_html(
    markup: str, *, is_web_page: bool = True, linked_styles: StyleSheet | None = None
) -> BlockDocument:
    """Unlike a mail or a book, a web page shows its title, and has scripts that reveal its hidden blocks."""
    document = BlockDocument(tools=(format_library("lxml"), *charsets.TOOLS))
    if (root := _parse_tree(markup)) is not None:
        document.title = _find_title(root)
        document.append_paragraphs([" ".join(document.title.split())] if is_web_page else [])
        style_elements = (element for element in root.iter("style") if element.get("media") != "print")
        style_sheet = StyleSheet((element.text or "" for element in style_elements), linked_styles)
        blocks = _BlockBuilder(style_sheet, is_web_page, build_text_table).build_blocks(root)
        build_model = partial(_build_model, markup, style_sheet, is_web_page)
        document.blocks = [BlockGroup(render_text([*document.blocks, *blocks]), build_model)]
        document.links = {anchor.get("href", "") for anchor in root.iter("a", "area")}
        document.links |= {frame.get("src", "") for frame in root.iter("frame")}
    return document


def _parse_tree(markup: str) -> etree._Element:
    # Old pages never close their <font> tags, and exceed the default depth of 256.
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(_IGNORED_MARKUP.sub("", markup).encode(errors="replace"), parser)
    if parser.error_log.filter_types([etree.ErrorTypes.ERR_RESOURCE_LIMIT]):
        raise DocumentError(Status.TOO_LARGE, "HTML tags are nested more than 2,048 levels deep")
    return root


def _find_title(root: etree._Element) -> str:
    """Any text before `head`, such as a server's warning, moves the title into `body`."""
    titles = (title for title in root.iter("title") if next(title.iterancestors("svg"), None) is None)
    return next((title.text or "" for title in titles), "")


def _build_model(markup: str, style_sheet: StyleSheet, is_web_page: bool) -> list[Block]:
    """Return the blocks of a mail or chapter, or those of a web page's main content under its title."""

    def build_blocks(element: etree._Element) -> list[Block]:
        return _BlockBuilder(style_sheet, is_web_page, build_data_table).build_blocks(element)

    root = _parse_tree(markup)
    if not is_web_page:
        return build_blocks(root)
    title = _find_title(root) or next(map(get_text, root.iter("h1")), "")
    blocks = build_blocks(extract_main_content(root)) or build_blocks(_parse_tree(markup))
    has_title = any(
        isinstance(block, Heading) and (block.level == 1 or not index) for index, block in enumerate(blocks)
    )
    return blocks if has_title else [Heading(title, 1), *blocks]


@dataclass(slots=True)
class _Container:
    """An open list, item, table, row or cell."""

    element: etree._Element
    blocks: list[Block] = field(default_factory=list)
    items: list[ListItem] = field(default_factory=list)
    rows: list[list[Cell]] = field(default_factory=list)
    next_number: int = 1
    list_style: str = ""


@dataclass(slots=True)  # one is built for each element, and `frozen` makes that slow
class _TextStyle:
    font: str = ""
    heading_level: int = 0
    is_preformatted: bool = False
    is_block: bool = False
    keeps_line_breaks: bool = False
    baseline_shift: float = 0
    separates_children: bool = False


class _BlockBuilder:
    """Walks the tree without recursion, since it may be 2,048 levels deep."""

    def __init__(self, style_sheet: StyleSheet, keep_hidden_blocks: bool, build_table: _TableBuilder) -> None:
        self._build_table = build_table
        self._style_sheet, self._keep_hidden_blocks = style_sheet, keep_hidden_blocks
        self._containers: list[_Container] = []
        self._styles = [_TextStyle()]
        self._fragments: list[str] = []
        self._shifts = ShiftFormatter()
        self._shown_options: set[etree._Element] | None = None

    def build_blocks(self, root: etree._Element) -> list[Block]:
        tag_styled_tables(root, self._style_sheet)
        self._containers.append(page := _Container(root))
        walker = etree.iterwalk(root, events=("start", "end"))
        skipped_element = None
        for event, element in walker:
            if event == "end":
                if element is not skipped_element:
                    self._close_element(element)
                if element is not root and not _has_separator_tail(element):
                    self._add_text(element.tail)
            elif self._is_invisible(element, css := self._style_sheet.get_style(element)):
                skipped_element = element
                walker.skip_subtree()
            else:
                self._open_element(element, css)
                self._add_text(element.text)
        self._end_paragraph()
        return page.blocks

    def _is_invisible(self, element: etree._Element, css: Declarations) -> bool:
        if element.tag in _SKIPPED_TAGS or (element.tag == "option" and not self._is_shown_option(element)):
            return True
        if self._styles[-1].is_preformatted and element.get("class") in _LINE_NUMBER_CLASSES:
            return True
        is_hidden = element.get("hidden") is not None or css.get("display") == "none"
        is_hidden |= css.get("visibility") == "hidden"
        # Such blocks are usually tabs or collapsed sections, whatever their tag.
        return is_hidden and not (
            self._keep_hidden_blocks and next(element.iter(*_BLOCK_TAGS), None) is not None
        )

    def _is_shown_option(self, option: etree._Element) -> bool:
        return self._shown_options is None or option in self._shown_options

    def _open_element(self, element: etree._Element, css: Declarations) -> None:
        tag, parent_style = element.tag, self._styles[-1]
        if is_block := tag in _BLOCK_TAGS or css.get("display") in _BLOCK_DISPLAYS:
            self._end_block(parent_style)
        font = css.get("font-family") or element.get("face", parent_style.font).partition(",")[0]
        heading_level = _HEADING_LEVELS.get(tag, parent_style.heading_level)
        white_space = css.get("white-space")
        self._styles.append(
            _TextStyle(
                font.strip(),
                heading_level,
                is_preformatted=parent_style.is_preformatted or _is_listing(element),
                is_block=is_block,
                keeps_line_breaks=white_space in _LINE_BREAK_MODES
                if white_space
                else parent_style.keeps_line_breaks,
                baseline_shift=0 if is_block else parent_style.baseline_shift + _get_shift(element, css),
                separates_children=css.get("display", "").endswith(("flex", "grid")),
            )
        )
        if tag in _CONTAINER_TAGS and len(self._containers) < _MAX_CONTAINER_DEPTH:
            self._end_paragraph()  # inside `pre`, a paragraph is still open
            default_start = len(element.findall("li")) if element.get("reversed") is not None else 1
            start = get_integer(element, "start", default_start)
            self._containers.append(
                _Container(element, next_number=start, list_style=css.get("list-style-type", ""))
            )
        elif tag == "br":
            self._fragments.append(self._shifts.format_run("\n"))
        elif tag == "q":
            self._fragments.append("“")
        elif tag in _SPACED_TAGS:
            self._shown_options = _find_shown_options(element) if tag == "select" else self._shown_options
            self._add_text(f" {_get_input_text(element)}" if tag == "input" else " ")

    def _close_element(self, element: etree._Element) -> None:
        if element.tag == "q":
            self._fragments.append("”")
        elif (parent := element.getparent()) is not None and parent.tag == "mfrac":
            self._fragments.append("/" if element.getnext() is not None else "")
        if element.tag in _CONTAINER_TAGS:
            self._end_paragraph()
        elif self._styles[-1].is_block:
            self._end_block(self._styles[-2])
        elif element.tag in _SPACED_TAGS or self._separates_siblings():
            self._add_text(" ")
        self._styles.pop()
        if element is self._containers[-1].element and len(self._containers) > 1:
            _merge_container(self._containers.pop(), self._containers[-1], self._build_table)

    def _separates_siblings(self) -> bool:
        """Each child of a flex or grid container is a box of its own."""
        return self._styles[-2].separates_children and not self._styles[-2].is_preformatted

    def _add_text(self, text: str | None) -> None:
        if text:
            style = self._styles[-1]
            if not (style.is_preformatted or style.keeps_line_breaks):
                text = _WHITESPACE.sub(" ", text)
            self._fragments.append(
                self._shifts.format_run(decode_symbols(text, style.font), style.baseline_shift)
            )

    def _end_block(self, parent_style: _TextStyle) -> None:
        """Syntax highlighters make each line of a listing a block, which must not split the listing."""
        if not parent_style.is_preformatted:
            self._end_paragraph()
        elif self._fragments and not self._fragments[-1].endswith("\n"):
            self._fragments.append("\n")

    def _end_paragraph(self) -> None:
        text, style = "".join(self._fragments), self._styles[-1]
        self._fragments.clear()
        if not text or text.isspace():
            return
        self._shifts = ShiftFormatter()
        if not style.is_preformatted:
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        text = text.strip("\n")
        paragraph_type = CodeBlock if style.is_preformatted else Paragraph
        block = Heading(text, style.heading_level) if style.heading_level else paragraph_type(text)
        self._containers[-1].blocks.append(block)


def _get_shift(element: etree._Element, css: Declarations) -> float:
    """Return the baseline shift of an inline `element` against its parent."""
    if (parent := element.getparent()) is not None and parent.tag in _MATH_SHIFTS:
        return dict(zip(parent, _MATH_SHIFTS[parent.tag], strict=False)).get(element, 0)
    return _SHIFTS_BY_TAG.get(element.tag) or (get_baseline_shift(css) if css else 0)


def _is_listing(element: etree._Element) -> bool:
    """Doxygen's listings are preformatted only by its external style sheet."""
    return element.tag in _PREFORMATTED_TAGS or (
        element.get("class") == "fragment" and element.find("div[@class='line']") is not None
    )


def _has_separator_tail(element: etree._Element) -> bool:
    """Return whether the tail of `element` is only the newline between two lines of a Doxygen listing."""
    return element.tail == "\n" and element.tag == "div" and element.get("class") == "line"


def _find_shown_options(select: etree._Element) -> set[etree._Element] | None:
    """A drop-down shows its selected or first option. Return None for a list box, which shows all."""
    if select.get("multiple") is not None or get_integer(select, "size", 1) > 1:
        return None
    options = list(select.iter("option"))
    return set([option for option in options if option.get("selected") is not None][-1:] or options[:1])


def _get_input_text(element: etree._Element) -> str:
    input_type = element.get("type", "text").lower()
    if input_type in ("checkbox", "radio"):
        return "☒" if element.get("checked") is not None else ""
    return "" if input_type in ("hidden", "password", "image", "file") else element.get("value", "")


def _merge_container(child: _Container, parent: _Container, build_table: _TableBuilder) -> None:
    """Add the closed `child` to `parent`. A misplaced item, row or cell becomes ordinary blocks."""
    tag, parent_tag = child.element.tag, parent.element.tag
    if tag == "li" and parent_tag in ("ol", "ul"):
        _flush_loose_blocks(parent)
        parent.items.append(ListItem(_consume_item_label(child, parent), child.blocks))
    elif tag in ("td", "th") and parent_tag in ("tr", "table"):
        parent.rows = parent.rows or [[]]
        parent.rows[-1].append(Cell(child.element, child.blocks))
    elif tag == "tr" and parent_tag == "table":
        parent.blocks += child.blocks
        parent.rows += child.rows
    elif child.items:
        _flush_loose_blocks(child)
        if all(map(_is_section, child.items)):
            parent.blocks += (block for item in child.items for block in item.blocks)
        else:
            parent.blocks.append(ItemList(child.items))
    else:
        parent.blocks += (*child.blocks, *build_table(child.element, child.rows))


def _is_section(item: ListItem) -> bool:
    """Pages lay out their sections as lists without bullets."""
    return not item.label and (not item.blocks or isinstance(item.blocks[0], Heading))


def _flush_loose_blocks(container: _Container) -> None:
    """Keep content that stands between list items, such as a nested list, in its position."""
    if container.blocks:
        container.items.append(ListItem("", container.blocks))
        container.blocks = []


def _consume_item_label(item: _Container, parent: _Container) -> str:
    number = get_integer(item.element, "value", parent.next_number)
    parent.next_number = number + (1 if parent.element.get("reversed") is None else -1)
    style = item.element.get("type") or parent.element.get("type", "1")
    if css_style := item.list_style or parent.list_style:
        style = _LIST_TYPES.get(css_style, "1")
    return f"{format_ordinal(number, style)}." if style and parent.element.tag == "ol" else ""
