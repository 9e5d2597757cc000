"""Builds the cells of a table, with their spans, from its phrases and rules."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.layout.tables.columns import assign_columns, find_separators
from blobproc_assets.derive.layout.tables.fragments import Fragment, FragmentIndex, TextRow, group_rows
from blobproc_assets.derive.layout.tables.header import Band, arrange_header, split_header
from blobproc_assets.derive.layout.tables.rows import split_at_rules, split_body
from blobproc_assets.derive.layout.tables.rules import Coverage, Drawing, Rule, select_rules
from blobproc_assets.derive.layout.tables.wrapping import score_wrap
from blobproc_assets.derive.layout.text_flow import is_right_to_left
from blobproc_assets.derive.pdf.geometry import Box

_MAX_CELLS_PER_PHRASE = 15


@dataclass(slots=True, eq=False)
class _Cell:
    row: int
    column: int
    last_column: int
    phrases: list[Fragment]
    row_span: int = 1

    @property
    def columns(self) -> range:
        return range(self.column, self.last_column + 1)


def build_table(rows: list[TextRow], drawing: Drawing, box: Box) -> Table | None:
    """Return the table of the phrases in `rows`, or None if it would be almost empty.

    Newlines separate the lines of a cell.
    """
    separators = find_separators(rows, drawing.vertical, box)
    assign_columns(rows, separators)
    edges = [box.left, *separators, box.right]
    borders = [
        Coverage(select_rules(drawing.vertical, x - 2, x + 2, box.top, box.bottom)) for x in separators
    ]
    is_grid = 2 * sum(border.length > box.height / 3 for border in borders) > len(borders)
    bands = split_at_rules(rows, _remove_underlines(drawing.horizontal, rows), box, is_grid=is_grid)
    if len(separators) * max(len(bands), len(rows)) > _MAX_CELLS_PER_PHRASE * sum(map(len, rows)):
        return None
    header, body = split_header(bands, box.width)
    bands = arrange_header(header, edges, is_grid=is_grid) + split_body(body, is_grid=is_grid)
    body_rules = Coverage(rule for band in (body[1:] if len(body) > 3 else bands) for rule in band.top_rules)
    if not is_grid:
        borders = [Coverage()] * len(borders)
    grid: list[list[_Cell]] = []
    for index, band in enumerate(bands):
        cells = _build_cells(index, band, borders)
        if grid and band.may_join_upward:
            top_rules = Coverage(band.top_rules)
            for position, cell in enumerate(cells):
                upper, left, right = grid[-1][cell.column], edges[cell.column], edges[cell.last_column + 1]
                is_open = (x := (left + right) / 2) not in top_rules and upper.columns == cell.columns
                if is_open and (
                    band.is_header or _is_same_text(upper, cell, right - left, is_ruled=x in body_rules)
                ):
                    upper.phrases += cell.phrases
                    upper.row_span += 1
                    cells[position] = upper
        grid.append([cell for cell in cells for _ in cell.columns])
    is_mirrored = 2 * sum(is_right_to_left(phrase.text) for phrase in rows[0]) > len(rows[0])
    return _convert_grid(grid, is_mirrored=is_mirrored)


def _remove_underlines(rules: list[Rule], rows: list[TextRow]) -> list[Rule]:
    """Return `rules` without underlines and fraction bars, which are no wider than their text."""
    index = FragmentIndex(list(chain.from_iterable(rows)))
    max_length = max(phrase.right - phrase.left for phrase in index.fragments) + 6
    return [
        rule
        for rule in rules
        if rule.length > max_length
        or not any(
            phrase.left - 2 < rule.start and rule.end < phrase.right + 4
            for phrase in index.select(rule.start, rule.position - 7, rule.end, rule.position + 2)
        )
    ]


def _build_cells(index: int, band: Band, borders: list[Coverage]) -> list[_Cell]:
    """Return the cells of `band`. Columns merge where text crosses them, or their border is interrupted."""
    phrases_by_column = defaultdict(list)
    crossed_columns: set[int] = set()
    for phrase in chain.from_iterable(band.text_rows):
        phrases_by_column[phrase.column].append(phrase)
        if phrase.column < phrase.last_column:
            crossed_columns.update(range(phrase.column + 1, phrase.last_column + 1))
    cells = [_Cell(index, 0, 0, phrases_by_column[0])]
    for column, border in enumerate(borders, 1):
        phrases = phrases_by_column[column]
        is_open = (
            border.length
            and band.text_rows
            and not (phrases and cells[-1].phrases)
            and band.text_rows[0][0].middle_y not in border
        )
        if is_open or column in crossed_columns:
            cells[-1].last_column = column
            cells[-1].phrases += phrases
        else:
            cells.append(_Cell(index, column, column, phrases))
    return cells


def _is_same_text(upper: _Cell, lower: _Cell, width: float, *, is_ruled: bool) -> bool:
    """In a column that `is_ruled` elsewhere, a missing rule is evidence enough."""
    if not (upper.phrases and lower.phrases):
        return True
    last, first = upper.phrases[-1], lower.phrases[0]
    return (
        score_wrap(last, first, width - first.size) >= (0 if is_ruled else 1)
        and first.y - last.y < 1.7 * first.size
    )


def _convert_grid(grid: list[list[_Cell]], *, is_mirrored: bool) -> Table:
    """If `is_mirrored`, the first column is the rightmost one."""
    rows = [[""] * len(grid[0]) for _ in grid]
    spans = {}
    for cell in dict.fromkeys(cell for cells in grid for cell in cells):
        column = len(grid[0]) - 1 - cell.last_column if is_mirrored else cell.column
        rows[cell.row][column] = _join_phrases(cell.phrases)
        if cell.row_span > 1 or cell.column < cell.last_column:
            spans[cell.row, column] = cell.row_span, len(cell.columns)
    return Table(rows, spans)


def _join_phrases(phrases: list[Fragment]) -> str:
    if len(phrases) < 2:
        return phrases[0].text if phrases else ""
    return "\n".join(" ".join(phrase.text for phrase in row) for row in group_rows(phrases))
