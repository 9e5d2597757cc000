"""Finds the axes of a plot: equal, short strokes in a row or a column, which point at numbers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pymupdf import mupdf

from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.tables.fragments import is_value
from blobproc_assets.derive.pdf.vectors import Vector

_MIN_TICK_COUNT, _MAX_TICK_COUNT = 3, 200
_MAX_LABEL_CHARS = 8
# MuPDF adds the miter limit to each side of the box of a stroke. The difference of the sides is its length.
_MAX_TICK_BOX_PT = 24
_MIN_TICK_PT, _MAX_TICK_PT = 1, 9
_IS_STROKED = mupdf.FZ_STEXT_VECTOR_IS_STROKED

type _Ticks = dict[tuple[int, int], list[float]]
"""The positions of strokes along an axis, by their extent across it."""


def find_tick_labels(paths: Iterable[Vector], lines: Sequence[StyledLine]) -> list[StyledLine]:
    """Return the `lines` that label one axis among `paths`, or none if there is no axis."""
    numbers = [line for line in lines if len(line.text) <= _MAX_LABEL_CHARS and is_value(line.text)]
    if len(numbers) < _MIN_TICK_COUNT:
        return []
    for ticks, select_labels in zip(_group_ticks(paths), (_select_x_labels, _select_y_labels), strict=True):
        for (start, end), positions in ticks.items():
            if _MIN_TICK_COUNT <= len(positions) <= _MAX_TICK_COUNT:
                labels = select_labels(numbers, positions, (start + end) / 2)
                if len(labels) >= _MIN_TICK_COUNT:
                    return labels
    return []


def _group_ticks(paths: Iterable[Vector]) -> tuple[_Ticks, _Ticks]:
    """Return the short vertical strokes among `paths`, and the horizontal ones."""
    x_ticks: _Ticks = defaultdict(list)
    y_ticks: _Ticks = defaultdict(list)
    for left, top, right, bottom, flags, _ in paths:
        if flags & _IS_STROKED and (width := right - left) < _MAX_TICK_BOX_PT:
            length = bottom - top - width
            if _MIN_TICK_PT < length < _MAX_TICK_PT:
                x_ticks[int(top), int(bottom)].append((left + right) / 2)
            elif _MIN_TICK_PT < -length < _MAX_TICK_PT:
                y_ticks[int(left), int(right)].append((top + bottom) / 2)
    return x_ticks, y_ticks


def _select_x_labels(numbers: Sequence[StyledLine], tick_xs: Sequence[float], y: float) -> list[StyledLine]:
    return [
        line
        for line in numbers
        if 0.5 < abs((line.y - y) / line.style.size - 0.35) < 2.2
        and any(line.left < x < line.right for x in tick_xs)
    ]


def _select_y_labels(numbers: Sequence[StyledLine], tick_ys: Sequence[float], x: float) -> list[StyledLine]:
    """A stroke on the baseline is an underscore."""
    return [
        line
        for line in numbers
        if 0 < max(line.left - x, x - line.right) < 1.5 * line.style.size
        and any(0.15 < (line.y - y) / line.style.size < 0.75 for y in tick_ys)
    ]
