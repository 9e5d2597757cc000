"""Converts bullets that are vector graphics, as in pages printed by a browser, to text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.layout.lines import BLACK, StyledLine
from blobproc_assets.derive.layout.text_flow import is_right_to_left
from blobproc_assets.derive.pdf.vectors import Vector

_MAX_MARKS = 300  # More are the points of a chart.
_GRID_PT = 4
_MAX_FILLED_SIZE_PT = 12
_MAX_RING_BOX_PT = 45  # MuPDF adds the miter limit to the box of a stroked curve, so its size is unknown.
_RING_RADIUS_PT = 1.5


class _Mark(NamedTuple):
    x: float  # of the center
    y: float
    radius: float
    color: int


def insert_drawn_bullets(lines: Sequence[StyledLine], vectors: Iterable[Vector]) -> None:
    """Prefix "•" to the `lines` that follow a small dot, ring or square.

    The keys of a legend differ in color, and most points of a chart have no label. So a bullet must be
    aligned with another of its color, or be black on a page whose marks are mostly bullets.
    """
    marks = _find_marks(vectors)
    if not 0 < len(marks) < _MAX_MARKS:
        return
    bullets = _match_bullets(lines, marks)
    column_sizes = Counter((round(bullet.x), bullet.color) for bullet in bullets.values())
    for line, (x, _, radius, color) in bullets.items():
        is_black = f"{color:08x}".endswith(BLACK)
        if column_sizes[round(x), color] > 1 or (is_black and 2 * len(bullets) > len(marks)):
            line.left, line.right = min(line.left, x - radius), max(line.right, x + radius)
            line.text, line.runs = f"• {line.text}", [("• ", line.runs[0][1]), *line.runs]


def _find_marks(vectors: Iterable[Vector]) -> list[_Mark]:
    """Return the `vectors` whose box is a small square."""
    marks = []
    for left, top, right, bottom, flags, color in vectors:
        size = right - left
        if size > 2 and abs(size - bottom + top) < 0.5:
            is_ring = flags == mupdf.FZ_STEXT_VECTOR_IS_STROKED
            if size < (_MAX_RING_BOX_PT if is_ring else _MAX_FILLED_SIZE_PT):
                radius = _RING_RADIUS_PT if is_ring else size / 2
                marks.append(_Mark((left + right) / 2, (top + bottom) / 2, radius, color))
    return marks


def _match_bullets(lines: Sequence[StyledLine], marks: Sequence[_Mark]) -> dict[StyledLine, _Mark]:
    marks_by_row = defaultdict(list)
    for mark in marks:
        marks_by_row[round(mark.y / _GRID_PT)].append(mark)
    return {
        line: mark
        for line in lines
        for offset in range(4)
        for mark in marks_by_row.get(round(line.y / _GRID_PT) - offset, ())
        if _is_bullet_of(mark, line)
    }


def _is_bullet_of(mark: _Mark, line: StyledLine) -> bool:
    size = line.style.size
    distance = mark.x - line.right if is_right_to_left(line.text) else line.left - mark.x
    return (
        mark.radius < 0.275 * size
        and 0.2 * size < distance - mark.radius < 1.5 * size
        and 0 < line.y - mark.y < 0.6 * size
    )
