"""Reads text that is turned sideways: a whole page, a table beside upright text, or column headings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

from pymupdf import mupdf

from blobproc_assets.derive.layout.lines import PageLayout, StyledLine, read_page
from blobproc_assets.derive.layout.plots import is_near_plot
from blobproc_assets.derive.layout.tables.finder import find_tables
from blobproc_assets.derive.layout.tables.fragments import NO_SOURCE, WordReader
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.rotation import QuarterTurn
from blobproc_assets.derive.pdf.structs import LineStruct, iter_lines
from blobproc_assets.derive.pdf.vectors import Vector

_MIN_LINE_COUNT = 3
_MAX_ROW_PITCH_EM = 6
_MAX_HEADING_LENGTH_PT = 160


def read_sideways_page(
    page: PageLayout, stext: mupdf.FzStextPage, vectors: Sequence[Vector]
) -> PageLayout | None:
    """Turn the sideways lines of `stext` upright, in place, and return `page` with them and its tables.

    Return None if there are too few of them.
    """
    if len(page.rotated_text) < _MIN_LINE_COUNT:
        return None
    structs = _find_sideways_lines(stext)
    boxes = {index: Box.from_rect(struct) for index, struct in structs.items()}
    if all(is_near_plot(box, page.plots) for box in boxes.values()):
        return None
    upright_lines = [line for line in page.lines if line.source_index not in structs]
    upright_length = sum(line.right - line.left for line in upright_lines)
    is_landscape = sum(box.height for box in boxes.values()) > 2 * upright_length
    runs_up = next(iter(structs.values())).direction_y < 0
    # Unless the turned text is the whole page, it goes below the upright text.
    turn = QuarterTurn(runs_up, page.width, page.height, offset=0 if is_landscape else page.height)
    for struct in structs.values():
        turn.turn_line(struct)
    plots = [
        replace(plot, lines=[line for line in plot.lines if line.source_index not in structs])
        for plot in page.plots
    ]
    page, word_reader = replace(read_page(stext, page.number), plots=plots), WordReader(stext)
    lines = [line for line in page.lines if line.source_index in structs]
    turned_vectors = ((*turn.turn_box(*vector[:4]), *vector[4:]) for vector in vectors)
    tables = find_tables(lines, word_reader, turned_vectors) if _has_adjacent_rows(lines) else []
    if is_landscape:
        return replace(page, width=page.height, height=page.width, lines=lines + upright_lines, tables=tables)
    if tables:
        tables = find_tables(upright_lines, word_reader, vectors) + tables
        return replace(page, lines=upright_lines + lines, tables=tables)
    # A vertical column heading keeps the area that it has on the upright page.
    headings = {
        line: _move_to_box(line, box)
        for line in lines
        if (box := boxes[line.source_index]).height < _MAX_HEADING_LENGTH_PT
    }
    tables = find_tables([*upright_lines, *headings.values()], word_reader, vectors)
    cell_lines = {line for table in tables for line in table.lines}
    rotated_text = page.rotated_text + [line.text for line in lines if headings.get(line) not in cell_lines]
    lines = upright_lines + [line for line in headings.values() if line in cell_lines]
    return replace(page, lines=lines, rotated_text=rotated_text, tables=tables)


def _find_sideways_lines(stext: mupdf.FzStextPage) -> dict[int, LineStruct]:
    """Return, by index, the lines that run up the page or those that run down it, whichever are more."""
    lines = {
        index: line
        for index, line in enumerate(iter_lines(stext))
        if abs(line.direction_y) > 0.99 and not line.wmode
    }
    runs_up = 2 * sum(line.direction_y < 0 for line in lines.values()) >= len(lines)
    return {index: line for index, line in lines.items() if (line.direction_y < 0) == runs_up}


def _has_adjacent_rows(lines: Sequence[StyledLine]) -> bool:
    """Return whether some of `lines` are stacked like rows, unlike the axis titles of several charts."""
    pairs = pairwise(sorted(lines, key=attrgetter("y")))
    return any(0.5 < (lower.y - upper.y) / lower.style.size < _MAX_ROW_PITCH_EM for upper, lower in pairs)


def _move_to_box(line: StyledLine, box: Box) -> StyledLine:
    return replace(line, left=box.left, right=box.right, y=box.bottom, source_index=NO_SOURCE)
