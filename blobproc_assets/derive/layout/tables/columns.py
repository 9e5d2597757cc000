"""Finds the column separators of a table, from vertical rules and from the gaps in its rows."""

from bisect import bisect, insort
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from blobproc_assets.derive.layout.intervals import Interval
from blobproc_assets.derive.layout.tables.fragments import Fragment, TextRow
from blobproc_assets.derive.layout.tables.rules import Rule
from blobproc_assets.derive.pdf.geometry import Box

_MIN_COLUMN_WIDTH_PT = 7
_MIN_BORDER_LENGTH_PT = 40
_SINGLE_ROW_WEIGHT = 0.5  # A subheading crosses columns, but wrapped text does not.


class _Valley(NamedTuple):
    """A range that fewer phrases cross than the ranges on both sides."""

    x: float
    width: float
    crossing_weight: float


def find_separators(rows: list[TextRow], rules: list[Rule], box: Box) -> list[float]:
    """Return the x of each column separator, in ascending order."""
    separators = _select_ruled_separators(rules, box)
    # In a grid, gaps within a column are usually the spaces of justified text.
    min_support = max(2, 0.4 * sum(len(row) > 1 for row in rows)) if len(separators) > 1 else 0
    gaps = [
        (first.right, second.left)
        for row in rows
        for first, second in pairwise(row)
        if first.right < second.left
    ]
    starts, ends = _prune_gaps(gaps, separators)

    def compute_support(valley: _Valley) -> float:
        """Count the gaps at `valley` that contain no separator yet, less the phrases that cross it."""
        return bisect(starts, valley.x) - bisect(ends, valley.x) - valley.crossing_weight

    for valley in sorted(_iter_valleys(rows), key=lambda valley: (-compute_support(valley), -valley.width)):
        if compute_support(valley) > min_support:
            insort(separators, valley.x)
            starts, ends = _prune_gaps(gaps, separators)
    return separators


def assign_columns(rows: list[TextRow], separators: list[float]) -> None:
    """Set the column range of each phrase. A slight overhang, or one into an occupied column, is no span."""
    for row in rows:
        for phrase in row:
            overhang = min(0.5 * phrase.size, phrase.width / 2)
            phrase.column = bisect(separators, phrase.left + overhang)
            phrase.last_column = bisect(separators, phrase.right - overhang)
        for first, second in pairwise(row):
            _resolve_overlap(first, second)


def _prune_gaps(gaps: list[Interval], separators: list[float]) -> tuple[list[float], list[float]]:
    """Remove the `gaps` that contain one of `separators`. Return the sorted starts and ends of the others."""
    gaps[:] = [gap for gap in gaps if bisect(separators, gap[0] - 2) == bisect(separators, gap[1] + 2)]
    return sorted([start for start, _ in gaps]), sorted([end for _, end in gaps])


def _resolve_overlap(first: Fragment, second: Fragment) -> None:
    if first.last_column >= second.column:
        if first.column < second.column:
            first.last_column = second.column - 1
        elif second.last_column > first.last_column:
            second.column = first.last_column + 1


def _select_ruled_separators(rules: list[Rule], box: Box) -> list[float]:
    """Return the positions at which `rules` cover a good part of the height of `box`."""
    lengths: dict[float, float] = {}
    x = box.left
    for rule in rules:
        if box.left + _MIN_COLUMN_WIDTH_PT < rule.position < box.right - _MIN_COLUMN_WIDTH_PT:
            x = rule.position if rule.position - x > _MIN_COLUMN_WIDTH_PT else x
            lengths[x] = lengths.get(x, 0) + min(rule.end, box.bottom) - max(rule.start, box.top)
    return [x for x, length in lengths.items() if length > min(0.3 * box.height, _MIN_BORDER_LENGTH_PT)]


def _iter_valleys(rows: list[TextRow]) -> Iterator[_Valley]:
    steps = sorted(
        (x, sign * (1 if len(row) > 1 else _SINGLE_ROW_WEIGHT))
        for row in rows
        for phrase in row
        for x, sign in ((phrase.left, 1), (phrase.right, -1))
    )
    weight = 0.0
    for (start, change), (end, next_change) in pairwise(steps):
        weight += change
        if change < 0 < next_change:
            yield _Valley((start + end) / 2, end - start, weight)
