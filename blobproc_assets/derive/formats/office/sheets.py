"""Collects the non-empty cells of a worksheet."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from blobproc_assets.derive.blocks import Heading, Table
from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats.blocks import BlockDocument, render_text
from blobproc_assets.derive.formats.structure import BlockGroup, split_title_rows
from blobproc_assets.models import Status

MAX_CELLS = 50_000_000
MAX_CHARACTERS = 1_000_000_000
BASE_CHARACTER_LIMIT, CHARACTERS_PER_BYTE = 50_000_000, 500
MAX_COLUMNS = 16_384
_CHARACTERS_PER_CELL = 10  # a cell takes at least the time and memory of this much text
_HYPERLINK_FORMULA = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)
# In a page header, & starts a code for a section, font, color, size or field. && is an ampersand.
_HEADER_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|.)')
_HEADER_CODE_TEXTS = {"&&": "&", "&L": "\t", "&C": "\t", "&R": "\t"}

type SparseRow = dict[int, str]
"""Cell texts by column index."""


@dataclass(slots=True)
class Sheet:
    rows: dict[int, SparseRow] = field(default_factory=dict)
    """The non-empty rows by index, in ascending order."""
    spans: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """Row span and column span of each merged cell, by its row index and column index."""


class ColumnSet:
    """A set of column indexes to which adding a range takes constant time."""

    def __init__(self) -> None:
        self._flags = bytearray(MAX_COLUMNS)

    def add_range(self, start: int, stop: int) -> None:
        if (start := max(start, 0)) < (stop := min(stop, MAX_COLUMNS)):
            self._flags[start:stop] = b"\1" * (stop - start)

    def __contains__(self, column: int) -> bool:
        return 0 <= column < MAX_COLUMNS and bool(self._flags[column])


class TextBudget:
    """Bounds a workbook's text, which shared strings, formats and repeat counts can multiply."""

    def __init__(self, file_size: int) -> None:
        self._limit = min(BASE_CHARACTER_LIMIT + CHARACTERS_PER_BYTE * file_size, MAX_CHARACTERS)
        self._file_size, self._character_count = file_size, 0

    def add_cells(self, count: int) -> None:
        self.add_characters(_CHARACTERS_PER_CELL * count)

    def add_characters(self, count: int) -> None:
        self._character_count += count
        if self._character_count > self._limit:
            raise DocumentError(
                Status.TOO_LARGE,
                f"the cell text expands to more than {self._limit} characters, "
                f"the limit for a file of {self._file_size} bytes",
            )


def check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise DocumentError(Status.TOO_LARGE, f"a sheet spans {cell_count} cells; the limit is {MAX_CELLS}")


def append_fragment(url: str, fragment: str | None) -> str:
    return f"{url}#{fragment}" if fragment else url


def find_formula_links(formula: str) -> list[str]:
    return _HYPERLINK_FORMULA.findall(formula)


def format_header(source: str) -> str:
    return _HEADER_CODE.sub(lambda match: _HEADER_CODE_TEXTS.get(match[0], ""), source)


def append_sheet(document: BlockDocument, name: str, sheet: Sheet, budget: TextBudget) -> None:
    """Append `sheet` as a table without empty rows and columns, under the heading `name` unless empty.

    The reader has added the cell texts to `budget`. This adds the cells of the grid, empty ones too.
    """
    rows = list(sheet.rows.values())
    columns = sorted({column for row in rows for column in row})
    widths = {column: width for width, column in enumerate(columns, 1)}
    check_cell_count(cell_count := sum(widths[max(row)] for row in rows))
    budget.add_cells(cell_count)
    if rows and name:
        document.blocks.append(Heading(name, 2))
        document.title = document.title or name
    grid = [[row.get(column, "") for column in columns[: widths[max(row)]]] for row in rows]
    table = Table(grid, dict(_compact_spans(sheet, columns)))
    document.blocks.append(BlockGroup(render_text([table]), partial(split_title_rows, table)))


def _compact_spans(sheet: Sheet, columns: list[int]) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Yield the position and span of each merged cell, counting only non-empty rows and `columns`."""
    row_indexes = list(sheet.rows)
    for (row_index, column), (row_span, column_span) in sheet.spans.items():
        if column in sheet.rows.get(row_index, ()):
            top, bottom = (bisect_left(row_indexes, index) for index in (row_index, row_index + row_span))
            left, right = (bisect_left(columns, index) for index in (column, column + column_span))
            if bottom > top and (bottom - top) * (right - left) > 1:
                yield (top, left), (bottom - top, right - left)
