"""Writes the document model as CommonMark, with pipe tables, or HTML tables where cells span."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from blobproc_assets.derive.blocks import (
    Block,
    Caption,
    CodeBlock,
    Heading,
    ItemList,
    ListItem,
    MarkdownSource,
    Note,
    Paragraph,
    Table,
)
from blobproc_assets.derive.markdown_escaping import escape_inline, escape_paragraph, may_contain_markup
from blobproc_assets.derive.text_normalization import collapse_whitespace

_BLANK_LINES = re.compile(r"\n\s*\n")
_BACKTICKS = re.compile(r"`+")
_CLOSING_HASHES = re.compile(r"(?<![^ ])(?=#+$)")
_ORDERED_MARKER = re.compile(r"(0|[1-9][0-9]{0,8})([.)])")
_INTERRUPTING_MARKER = re.compile(r"(?:-|1[.)]) ")
"""Only a list that starts like this can follow a paragraph without a blank line."""
_LIST_SEPARATOR = "<!-- -->"
_MAX_PADDED_CELLS = 1_000_000

type _Leaf = Paragraph | Heading | Table | Caption | Note


def write_markdown(blocks: Iterable[Block]) -> str:
    markdown = _write_blocks(blocks, is_in_item=False)
    return markdown and f"{markdown}\n"


def _write_blocks(blocks: Iterable[Block], *, is_in_item: bool) -> str:
    parts: list[str] = []
    previous_element: Block | ListItem | None = None
    for element in _flatten_lists(blocks):
        if markdown := _write_item(element) if isinstance(element, ListItem) else _write_block(element):
            if previous_element:
                parts.append(_choose_separator(previous_element, element, markdown, is_in_item))
            parts.append(markdown)
            previous_element = element
    return "".join(parts)


def _flatten_lists(blocks: Iterable[Block]) -> Iterator[_Leaf | ListItem]:
    """Replace each list by its items. An item that only wraps a deeper level joins the item before it."""
    for block in blocks:
        if not isinstance(block, ItemList):
            yield block
            continue
        items: list[tuple[str, list[Block]]] = []
        for item in block.items:
            if item.label or not (item.blocks and isinstance(item.blocks[0], ItemList)):
                items.append((item.label, list(item.blocks)))
            elif items:
                items[-1][1].extend(item.blocks)
            else:
                yield from _flatten_lists(item.blocks)
        yield from (ListItem(label, item_blocks) for label, item_blocks in items)


def _choose_separator(
    previous_element: Block | ListItem, element: Block | ListItem, markdown: str, is_in_item: bool
) -> str:
    if not isinstance(element, ListItem):
        return "\n\n"
    if not isinstance(previous_element, ListItem):
        is_tight = is_in_item and type(previous_element) is Paragraph and _INTERRUPTING_MARKER.match(markdown)
        return "\n" if is_tight else "\n\n"
    first, second = map(_ORDERED_MARKER.fullmatch, (previous_element.label, element.label))
    if first and second and first[2] == second[2]:
        # A renderer numbers the items of one list consecutively, whatever their markers.
        return "\n" if int(second[1]) == int(first[1]) + 1 else f"\n\n{_LIST_SEPARATOR}\n\n"
    return "\n\n" if first or second else "\n"


def _write_item(item: ListItem) -> str:
    """A label that CommonMark has no marker for, such as `(a)`, becomes the start of a bullet's text."""
    marker, blocks = "-", item.blocks
    if _ORDERED_MARKER.fullmatch(item.label):
        marker = item.label
    elif item.label and blocks and type(first_block := blocks[0]) in (Paragraph, Heading):
        assert isinstance(first_block, Paragraph | Heading)
        blocks = [replace(first_block, text=f"{item.label} {first_block.text.lstrip()}"), *blocks[1:]]
    elif item.label:
        blocks = [Paragraph(item.label), *blocks]
    if not (content := _write_blocks(blocks, is_in_item=True)):
        return "" if marker == "-" else marker
    first_line, *other_lines = content.split("\n")
    indent = " " * (len(marker) + 1)
    return "\n".join([f"{marker} {first_line}", *(line and indent + line for line in other_lines)])


def _write_block(block: _Leaf) -> str:
    match block:
        case MarkdownSource(text):
            return text.strip("\n")
        case CodeBlock(text):
            fence = "`" * max([3, *(len(run) + 1 for run in _BACKTICKS.findall(text))])
            return f"{fence}\n{text.strip('\n')}\n{fence}" if text.strip() else ""
        case Paragraph(text) | Caption(text):
            return _write_paragraphs(text)
        case Heading(text, level):
            title = _CLOSING_HASHES.sub(r"\\", escape_inline(collapse_whitespace(text)))
            return title and f"{'#' * min(max(level, 1), 6)} {title}"
        case Note(label, text):
            return _write_paragraphs(f"{label} {text}")
        case Table():
            return _write_table(block)


def _write_paragraphs(text: str) -> str:
    """A blank line in `text` starts a new paragraph, and any other line break is a hard break."""
    if "\n" not in text:
        return escape_paragraph(collapse_whitespace(text))
    paragraphs = filter(None, map(_normalize_lines, _BLANK_LINES.split(text)))
    return "\n\n".join(escape_paragraph(paragraph).replace("\n", "  \n") for paragraph in paragraphs)


def _normalize_lines(text: str) -> str:
    return "\n".join(filter(None, map(collapse_whitespace, text.split("\n"))))


def _write_table(table: Table) -> str:
    rows = [row for row in table.rows if any(map(str.strip, row))]
    if not rows:
        return ""
    has_spans = any(span != (1, 1) for span in table.spans.values())
    return _write_html_table(table) if has_spans else _write_pipe_table(rows)


def _write_pipe_table(rows: Sequence[Sequence[str]]) -> str:
    column_count = max(map(len, rows))
    # Only the header must be complete, so the output for a huge, sparse sheet stays proportional to it.
    is_padded = column_count * len(rows) <= _MAX_PADDED_CELLS + 4 * sum(map(len, rows))
    lines = [_write_pipe_row(rows[0], column_count), "|" + " --- |" * column_count]
    lines += (_write_pipe_row(row, column_count if is_padded else len(row)) for row in rows[1:])
    return "\n".join(lines)


def _write_pipe_row(row: Sequence[str], column_count: int) -> str:
    row_text = "".join(row)
    if "|" in row_text or not row_text.isprintable() or may_contain_markup(row_text):
        row = [
            escape_inline(_normalize_lines(text)).replace("|", "\\|").replace("\n", " <br> ") for text in row
        ]
    return f"| {' | '.join(row)} |{'  |' * (column_count - len(row))}"


def _write_html_table(table: Table) -> str:
    lines = ["<table>"]
    header_row_count = max([1, *(span[0] for (row_index, _), span in table.spans.items() if not row_index)])
    covered_until: dict[int, int] = {}  # by column index, the first row that no span covers
    for row_index, row in enumerate(table.rows):
        tag = "th" if row_index < header_row_count < len(table.rows) else "td"
        cells = []
        for column_index, text in enumerate(row):
            if covered_until.get(column_index, 0) > row_index:
                continue
            row_span, column_span = table.spans.get((row_index, column_index), (1, 1))
            for covered_index in range(column_index, column_index + column_span):
                covered_until[covered_index] = row_index + row_span
            attributes = f' rowspan="{row_span}"' if row_span > 1 else ""
            attributes += f' colspan="{column_span}"' if column_span > 1 else ""
            content = html.escape(_normalize_lines(text), quote=False).replace("\n", " <br> ")
            cells.append(f"<{tag}{attributes}>{content}</{tag}>")
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return "\n".join([*lines, "</table>"])
