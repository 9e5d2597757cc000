"""Rebuilds a table of a PowerPoint 97-2003 file, which stores each cell as a shape."""

import struct
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.formats.office import office_art
from blobproc_assets.derive.formats.office.ppt_records import RecordType, get_container_end

_TABLE_FLAGS = 0x039F
_MAX_MEAN_CELL_AREA = 100
"""In grid positions, of which a merged cell covers several."""


class Bounds(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


type TableCells = dict[Bounds, int | None]
"""The offset of each cell's text record, if it has one."""


class TableCollector:
    """A table is a group whose first shape has the table flag. The others are cells and borders."""

    def __init__(self, stream: bytes) -> None:
        self.tables: list[TableCells] = []
        self._stream = stream
        self._cell_bounds: Bounds | None = None
        self._group_end = self._shape_end = 0
        self._cell_offsets = range(0)

    def add_record(self, offset: int, kind: int, instance: int, content: bytes) -> None:
        match kind:
            case RecordType.GROUP:
                self._group_end = get_container_end(self._stream, offset)
            case RecordType.SHAPE:
                self._cell_bounds, self._shape_end = None, get_container_end(self._stream, offset)
            case RecordType.SHAPE_PROPERTIES | RecordType.SHAPE_PROPERTIES_2:
                if office_art.parse_properties(content, instance).get(_TABLE_FLAGS, 0) & 1:
                    self._cell_offsets = range(self._shape_end, self._group_end)
                    self.tables.append({})
            case RecordType.CHILD_BOUNDS if offset in self._cell_offsets:
                bounds = Bounds(*struct.unpack_from("<4i", content))
                if bounds.left < bounds.right and bounds.top < bounds.bottom:  # not a border
                    self._cell_bounds = bounds
                    self.tables[-1].setdefault(bounds, None)

    def set_cell_text(self, offset: int) -> None:
        """Assign the text record at `offset` to the current shape, if that is a cell."""
        if self._cell_bounds and offset in self._cell_offsets:
            self.tables[-1][self._cell_bounds] = offset


def build_table(cell_texts: Mapping[Bounds, str]) -> Table | None:
    """Return None if the shapes do not line up in rows and columns."""
    lefts, tops = sorted({cell.left for cell in cell_texts}), sorted({cell.top for cell in cell_texts})
    if len(lefts) * len(tops) > _MAX_MEAN_CELL_AREA * len(cell_texts):
        return None
    rows, spans = [[""] * len(lefts) for _ in tops], {}
    for cell, text in cell_texts.items():
        row_index, column_index = bisect_left(tops, cell.top), bisect_left(lefts, cell.left)
        rows[row_index][column_index] = text
        span = (bisect_left(tops, cell.bottom) - row_index, bisect_left(lefts, cell.right) - column_index)
        if span != (1, 1):
            spans[row_index, column_index] = span
    return Table(rows, spans)
