"""Reduces the vector graphics of a page to horizontal and vertical rules."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.layout.intervals import merge_intervals
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.vectors import Vector

TOLERANCE_PT = 2.5  # Rules this close are collinear, or touch.
_MAX_THICKNESS_PT = 4.5
_MIN_LENGTH_PT = 6
_STRIP_HEIGHT_PT = 256
_WHITE = 0xFFFFFFFF
_get_position, _get_start, _get_end = itemgetter(0), itemgetter(1), itemgetter(2)

# A plot has thousands of paths, and plain tuples are several times cheaper to build than named ones.
type _Segment = tuple[float, float, float]  # the fields of a `Rule`
type _Curve = tuple[float, float, float, float, float]  # middle y, left, top, right, bottom


class Rule(NamedTuple):
    position: float  # y of a horizontal rule, x of a vertical one
    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Drawing:
    """Rules sorted by position. The outline of a shaded area counts as rules."""

    horizontal: list[Rule]
    vertical: list[Rule]
    curves: list[_Curve]  # the bounds of all other paths, from the top
    _strips: dict[tuple[float, float], list[Rule]] = field(default_factory=dict, init=False)

    def list_vertical_near(self, top: float, bottom: float) -> list[Rule]:
        """Return a superset of the vertical rules that overlap the range from `top` to `bottom`.

        If each cell has its own borders, a scan of all vertical rules for each row takes quadratic time.
        """
        start = top // _STRIP_HEIGHT_PT * _STRIP_HEIGHT_PT
        end = (bottom // _STRIP_HEIGHT_PT + 1) * _STRIP_HEIGHT_PT
        if (start, end) not in self._strips:
            self._strips[start, end] = [
                rule for rule in self.vertical if rule.start < end and start < rule.end
            ]
        return self._strips[start, end]

    def has_more_curves(self, box: Box, max_count: int) -> bool:
        """Return whether more than `max_count` curves are mostly within `box`."""
        first, last = (bisect_left(self.curves, y, key=_get_position) for y in (box.top, box.bottom))
        curves = (
            Box(left, top, right, bottom)
            for _, left, top, right, bottom in self.curves[first:last]
            if box.left < (left + right) / 2 < box.right
        )
        inner_curves = (curve for curve in curves if (curve & box).area > 0.6 * curve.area)
        return any(islice(inner_curves, max_count, None))

    def crop(self, box: Box) -> Drawing:
        return Drawing(
            select_rules(self.horizontal, box.top, box.bottom, box.left, box.right),
            select_rules(
                self.list_vertical_near(box.top, box.bottom), box.left, box.right, box.top, box.bottom
            ),
            self.curves,
        )


class Coverage:
    """The union of the extents of collinear rules."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._bounds = [
            bound for extent in merge_intervals([rule[1:] for rule in rules], 0) for bound in extent
        ]
        self.length = sum(self._bounds[1::2]) - sum(self._bounds[::2])

    def __contains__(self, coordinate: float) -> bool:
        return bisect_right(self._bounds, coordinate) % 2 == 1


def build_drawing(vectors: Iterable[Vector], typed_rules: Iterable[Rule]) -> Drawing:
    """`typed_rules` are rows of dashes or dots."""
    horizontal: list[_Segment] = list(typed_rules)
    vertical: list[_Segment] = []
    curves: list[_Curve] = []
    fills: dict[int, list[Box]] = defaultdict(list)
    for left, top, right, bottom, flags, color in vectors:
        width, height = right - left, bottom - top
        if height <= _MAX_THICKNESS_PT and height <= width:
            horizontal.append(((top + bottom) / 2, left, right))
        elif width <= _MAX_THICKNESS_PT:
            vertical.append(((left + right) / 2, top, bottom))
        elif not flags & mupdf.FZ_STEXT_VECTOR_IS_RECTANGLE:
            curves.append(((top + bottom) / 2, left, top, right, bottom))
        elif flags & mupdf.FZ_STEXT_VECTOR_IS_STROKED:
            horizontal += (top + 1, left, right), (bottom - 1, left, right)
            vertical += (left + 1, top, bottom), (right - 1, top, bottom)
        elif color != _WHITE and color >> 24:
            box, boxes = Box(left, top, right, bottom), fills[color]
            if not (boxes and (box & boxes[-1]).area > 0.9 * box.area):  # Word shades each line again.
                boxes.append(box)
    for boxes in fills.values():
        horizontal += _trace_outline(boxes)
        vertical += _trace_outline([Box(box.top, box.left, box.bottom, box.right) for box in boxes])
    return Drawing(
        _merge_collinear(horizontal), _merge_collinear(vertical), sorted(curves, key=_get_position)
    )


def select_rules(rules: list[Rule], low: float, high: float, start: float, end: float) -> list[Rule]:
    """Return the `rules` at positions from `low` to `high` that overlap the range from `start` to `end`."""
    first = bisect_left(rules, low - TOLERANCE_PT, key=_get_position)
    last = bisect_right(rules, high + TOLERANCE_PT, key=_get_position)
    return [rule for rule in rules[first:last] if rule.start < end and start < rule.end]


def find_frames(drawing: Drawing) -> list[Box]:
    """Return the bounds of each connected set of horizontal and vertical rules."""
    parents: dict[Rule, Rule] = {}

    def find_root(rule: Rule) -> Rule:
        while (parent := parents.setdefault(rule, rule)) != rule:
            parents[rule] = parents[parent]
            rule = parent
        return rule

    links = []
    for vertical in drawing.vertical:
        x, top, bottom = vertical
        if touched := select_rules(drawing.horizontal, top, bottom, x - TOLERANCE_PT, x + TOLERANCE_PT):
            root = find_root(touched[0])
            for rule in touched[1:]:
                parents[find_root(rule)] = root
            links.append((root, vertical))
    horizontals, verticals = defaultdict(list), defaultdict(list)
    for rule in parents:
        horizontals[find_root(rule)].append(rule)
    for rule, vertical in links:
        verticals[find_root(rule)].append(vertical)
    return [
        Box(
            min(map(_get_start, horizontals[root])),
            min(map(_get_start, rules)),
            max(map(_get_end, horizontals[root])),
            max(map(_get_end, rules)),
        )
        for root, rules in verticals.items()
    ]


def _trace_outline(boxes: list[Box]) -> Iterator[_Segment]:
    """Yield the top and bottom edges of `boxes`, except where two boxes abut."""
    edges = [(box.top, box.left, box.right, 1) for box in boxes]
    edges += [(box.bottom, box.left, box.right, -1) for box in boxes]
    for group in _group_by_position(edges, 0.3):
        steps = sorted(step for _, left, right, sign in group for step in ((left, sign), (right, -sign)))
        depth, start = 0, 0.0
        for end, change in steps:
            if depth and end - start > 1:
                yield group[0][0], start, end
            depth, start = depth + change, end


def _merge_collinear(segments: list[_Segment]) -> list[Rule]:
    merged = []
    for group in _group_by_position(segments, TOLERANCE_PT):
        group.sort(key=_get_start)
        position, start, end = group[0]
        for next_position, next_start, next_end in group:
            if next_start > end + TOLERANCE_PT:
                merged.append((position, start, end))
                position, start, end = next_position, next_start, next_end
            elif next_end > end:
                end = next_end
        merged.append((position, start, end))
    return sorted(
        [Rule(position, start, end) for position, start, end in merged if end - start >= _MIN_LENGTH_PT]
    )


def _group_by_position[T: tuple[float, ...]](items: list[T], tolerance: float) -> Iterator[list[T]]:
    """Sort `items`, and yield each run that is within `tolerance` of its first item."""
    items.sort(key=_get_position)
    start = 0
    while start < len(items):
        end = bisect_right(items, items[start][0] + tolerance, start, key=_get_position)
        yield items[start:end]
        start = end
