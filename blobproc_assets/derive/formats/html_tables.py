"""Builds blocks from the cells of an HTML table, which may hold data or only lay out the page."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree

from blobproc_assets.derive.blocks import Block, CodeBlock, Heading, Paragraph, Table
from blobproc_assets.derive.formats.blocks import render_text

_INTEGER = re.compile(r"\s*(-?[0-9]{1,9})")
_MAX_COLUMN_SPAN = 1000  # HTML's own limit
_MAX_DATA_CELL_LENGTH = 500
_MAX_LABEL_LENGTH = 40


class Cell(NamedTuple):
    element: etree._Element
    blocks: list[Block]


type Rows = Sequence[Sequence[Cell]]


def get_integer(element: etree._Element, attribute: str, default: int) -> int:
    return int(match[1]) if (match := _INTEGER.match(element.get(attribute, ""))) else default


def build_text_table(element: etree._Element, rows: Rows) -> list[Block]:
    """For plain text, where a row is one line unless its cells hold headings or tables."""
    blocks = _join_cells(rows)
    if all(len(row) < 2 for row in rows) or any(isinstance(block, Heading | Table) for block in blocks):
        return blocks
    return _build_grid(rows)


def build_data_table(element: etree._Element, rows: Rows) -> list[Block]:
    """For the document model, where a layout table is replaced by the blocks in its cells."""
    if not _is_layout_table(element, rows):
        return _build_grid(rows)
    blocks = _join_cells(rows)
    return [Paragraph(render_text(blocks, " "))] if _is_one_line(rows) else blocks


def _is_one_line(rows: Rows) -> bool:
    """Return whether the table only aligns short labels with a text, such as a note with its number."""
    if len(rows) != 1 or any(len(cell.blocks) > 1 for cell in rows[0]):
        return False
    blocks = _join_cells(rows)
    texts = [block.text for block in blocks if type(block) is Paragraph and "\n" not in block.text]
    return len(texts) == len(blocks) > 1 and sum(len(text) > _MAX_LABEL_LENGTH for text in texts) < 2


def _is_layout_table(element: etree._Element, rows: Rows) -> bool:
    cells = [cell for row in rows for cell in row]
    if element.get("role") in ("presentation", "none") or len(cells) < 2:
        return True
    if any(cell.element.tag == "th" for cell in cells) or element.find("thead") is not None:
        return False
    filled_counts = [count for row in rows if (count := sum(bool(cell.blocks) for cell in row))]
    return (
        len(filled_counts) < 2
        or max(filled_counts) < 2
        or any(isinstance(block, Table | CodeBlock) for block in _join_cells(rows))
        or any(len(cell.blocks) > 1 and _is_page_section(cell.blocks) for cell in cells)
    )


def _is_page_section(blocks: list[Block]) -> bool:
    has_heading = any(isinstance(block, Heading) for block in blocks)
    return has_heading or len(render_text(blocks)) > _MAX_DATA_CELL_LENGTH


def _join_cells(rows: Rows) -> list[Block]:
    return [block for row in rows for cell in row for block in cell.blocks]


def _build_grid(rows: Rows) -> list[Block]:
    grid: list[list[str]] = []
    spans = {}
    last_covered_row: dict[int, int] = {}  # by column, for cells with `rowspan`
    for row_index, row in enumerate(rows):
        texts: list[str] = []
        grid.append(texts)
        for element, blocks in row:
            while last_covered_row.get(len(texts), -1) >= row_index:
                texts.append("")
            row_span = min(max(get_integer(element, "rowspan", 1), 1), len(rows) - row_index)
            column_span = min(max(get_integer(element, "colspan", 1), 1), _MAX_COLUMN_SPAN)
            if row_span * column_span > 1:
                spans[row_index, len(texts)] = (row_span, column_span)
            for offset in range(column_span):
                last_covered_row[len(texts)] = row_index + row_span - 1
                texts.append("" if offset else render_text(blocks))
            if len(texts) > _MAX_COLUMN_SPAN + len(row):  # spans that would fill a huge, empty grid
                return _join_cells(rows)
    return [Table(grid, spans)]
