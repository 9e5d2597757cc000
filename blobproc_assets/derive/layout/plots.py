"""Separates plots and diagrams from a page, so that their labels are not read as cells, headings or text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse, islice, pairwise
from math import inf
from operator import attrgetter, itemgetter

from pymupdf import mupdf

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.axes import find_tick_labels
from blobproc_assets.derive.layout.lines import PageLayout, PlotRegion, StyledLine
from blobproc_assets.derive.layout.tables.fragments import LONG_LINE_EM
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.vectors import Vector

_MIN_PATH_COUNT = 6
_MAX_CLUSTERS = 100  # Each costs a pass over the lines of the page.
_MIN_SIZE_PT = 30
_MAX_PATH_GAP_PT = 12
_MAX_PAGE_RATIO = 0.8  # A larger area is the background of the page.
_MIN_FRAME_RATIO = 0.9
_MARGIN_PT = 50  # contains the labels and the title of an axis
_MAX_LONG_LINES = 3  # a title and a legend
_MAX_TEXT_AREA_RATIO = 0.12  # of a diagram; cells fill more of a table
_MIN_TABLE_ROWS = 3
_MIN_PROSE_CHARS = 50
_X_AXIS, _Y_AXIS = 0, 1  # indexes of the start coordinates in a `Vector`
_get_y, _get_source_index = attrgetter("y"), attrgetter("source_index")

type _Bounds = dict[int, tuple[float, float]]  # by axis


def split_plots(page: PageLayout, vectors: list[Vector]) -> tuple[PageLayout, list[Vector]]:
    """Return `page` with the labels of its plots moved from `lines` to `plots`, and the other `vectors`."""
    if any(map(lexicon.CAPTION.match, page.rotated_text)):  # A sideways float is read after it is turned.
        return page, vectors
    finder = _PlotFinder(page)
    if not (plots := list(finder.iter_plots(vectors))):
        return page, vectors
    lines = [line for line in page.lines if line not in finder.claimed_lines]
    other_vectors = set(finder.other_vectors)  # Shaded cells are merged in the order of painting.
    vectors = list(filter(other_vectors.__contains__, vectors)) if other_vectors else []
    return replace(page, lines=lines, plots=_join_panels(plots)), vectors


def is_near_plot(box: Box, plots: Sequence[PlotRegion]) -> bool:
    """Return whether `box` is inside one of `plots`, or in its margin."""
    return any(box & _add_margin(plot.box) == box for plot in plots)


def _add_margin(box: Box) -> Box:
    return Box(box.left - _MARGIN_PT, box.top - _MARGIN_PT, box.right + _MARGIN_PT, box.bottom + _MARGIN_PT)


def _cluster_paths(
    paths: list[Vector], axis: int, bounds: _Bounds
) -> Iterator[tuple[list[Vector], Box | None]]:
    """Split `paths` at the gaps on each axis in turn. A cluster that is too small for a plot has no box.

    `bounds` are the known extents of `paths`.
    """
    if len(paths) < _MIN_PATH_COUNT:
        yield paths, None
        return
    paths = sorted(paths, key=itemgetter(axis))
    starts, limits, limit, end_field = [], [], -inf, axis + 2
    for index, path in enumerate(paths):
        if path[end_field] > limit:
            if path[axis] > limit + _MAX_PATH_GAP_PT:
                starts.append(index)
                limits.append(limit)
            limit = path[end_field]
    for (start, end), upper in zip(pairwise([*starts, len(paths)]), [*limits[1:], limit], strict=True):
        lower = paths[start][axis]
        if upper - lower < _MIN_SIZE_PT:
            yield paths[start:end], None
        elif len(starts) > 1 or not bounds:
            yield from _cluster_paths(paths[start:end], 1 - axis, {axis: (lower, upper)})
        else:
            bounds = bounds | {axis: (lower, upper)}
            (left, right), (top, bottom) = bounds[_X_AXIS], bounds[_Y_AXIS]
            yield paths, Box(left, top, right, bottom)


def _find_frames(paths: Sequence[Vector], box: Box) -> set[Vector]:
    """Return the `paths` that almost fill `box`."""
    min_width, min_height = _MIN_FRAME_RATIO * box.width, _MIN_FRAME_RATIO * box.height
    return {path for path in paths if path[3] - path[1] > min_height and path[2] - path[0] > min_width}


def _join_panels(plots: list[PlotRegion]) -> list[PlotRegion]:
    """Join the `plots` that are near each other, and whose labels are consecutive in the content stream."""
    joined_plots: list[PlotRegion] = []
    for plot in sorted((plot for plot in plots if plot.lines), key=lambda plot: plot.lines[0].source_index):
        last = joined_plots[-1] if joined_plots else None
        if (
            last
            and plot.lines[0].source_index <= last.lines[-1].source_index + 1
            and (_add_margin(last.box) & _add_margin(plot.box)).area
        ):
            lines = sorted(last.lines + plot.lines, key=_get_source_index)
            joined_plots[-1] = PlotRegion(lines, last.box | plot.box)
        else:
            joined_plots.append(plot)
    return joined_plots + [plot for plot in plots if not plot.lines]


class _PlotFinder:
    def __init__(self, page: PageLayout) -> None:
        self._page, self._cluster_count = page, 0
        self.claimed_lines: set[StyledLine] = set()
        self.other_vectors: list[Vector] = []

    @cached_property
    def _captions(self) -> dict[StyledLine, bool]:
        """Map the first line of each caption to whether it belongs to a table."""
        lines = (line for line in self._page.lines if line.text[0].isalpha())
        return {line: bool(label["table"]) for line in lines if (label := lexicon.CAPTION.match(line.text))}

    @cached_property
    def _prose_lines(self) -> list[StyledLine]:
        return [line for line in self._page.lines if len(line.text) > _MIN_PROSE_CHARS]

    @cached_property
    def _prose_sizes(self) -> dict[str, float]:
        """The smallest size of each font of the prose and the captions."""
        styles = {line.style for line in (*self._prose_lines, *self._captions)}
        return {style.font: style.size for style in sorted(styles, key=attrgetter("size"), reverse=True)}

    def iter_plots(self, vectors: list[Vector], *, is_framed: bool = False) -> Iterator[PlotRegion]:
        """A frame or a background can join a plot to other content, so it is searched again without it."""
        for paths, box in _cluster_paths(vectors, _Y_AXIS, {}):
            if box and (plot := self._read_plot(paths, box)):
                yield plot
            elif box and not is_framed and (frames := _find_frames(paths, box)):
                self.other_vectors += frames
                yield from self.iter_plots(list(filterfalse(frames.__contains__, paths)), is_framed=True)
            else:
                self.other_vectors += paths

    def _read_plot(self, paths: list[Vector], box: Box) -> PlotRegion | None:
        """Return the plot of `paths` in `box`, if they have an axis, or are a diagram above its caption."""
        self._cluster_count += 1
        page_area = self._page.width * self._page.height
        if self._cluster_count > _MAX_CLUSTERS or box.area > _MAX_PAGE_RATIO * page_area:
            return None
        left, top, right, bottom = _add_margin(box)
        lines = [
            line
            for line in self._page.lines
            if top < line.y < bottom and left < line.left < line.right < right
        ]
        inner_lines = _select_inside(lines, box)
        if _has_table_rows(inner_lines) or sum(map(_is_long, inner_lines)) > _MAX_LONG_LINES:
            return None
        above, below = self._find_neighbors(box)
        if (above and self._captions.get(above)) or not self._captions.keys().isdisjoint(inner_lines):
            return None
        tick_labels = find_tick_labels(paths, lines)
        if not (tick_labels or (below and self._is_diagram(paths, box, inner_lines, below))):
            return None
        top, bottom = above.y + 1 if above else top, below.y - 1 if below else bottom
        lines = [line for line in lines if top < line.y < bottom and line not in self.claimed_lines]
        labels = self._select_labels(lines, {*inner_lines, *tick_labels}, box)
        self.claimed_lines.update(labels)
        return PlotRegion(labels, box)

    def _find_neighbors(self, box: Box) -> tuple[StyledLine | None, StyledLine | None]:
        """Return the nearest captions or lines of prose above and below `box`."""
        lines = [
            line
            for line in (*self._captions, *self._prose_lines)
            if line.left < box.right and (line.right > box.left or not _is_long(line))
        ]
        return (
            max((line for line in lines if line.y < box.top), key=_get_y, default=None),
            # The label of a caption can be a separate line, on the same baseline as its text.
            min(
                (line for line in lines if line.y > box.bottom),
                key=lambda line: line.y - (line in self._captions),
                default=None,
            ),
        )

    def _is_diagram(
        self, paths: Sequence[Vector], box: Box, lines: Sequence[StyledLine], below: StyledLine
    ) -> bool:
        """Return whether `below` is the caption of a sparse drawing with curves or a font of its own."""
        if self._captions.get(below, True):
            return False
        if (
            sum((line.right - line.left) * line.style.size for line in lines)
            > _MAX_TEXT_AREA_RATIO * box.area
        ):
            return False
        curves = (
            flags
            for left, top, right, bottom, flags, _ in paths
            if not flags & mupdf.FZ_STEXT_VECTOR_IS_RECTANGLE and right - left > 2 and bottom - top > 2
        )
        return all(line.style.font not in self._prose_sizes for line in lines) or (
            next(islice(curves, _MIN_PATH_COUNT - 1, None), None) is not None
        )

    def _select_labels(
        self, lines: Sequence[StyledLine], known_labels: set[StyledLine], box: Box
    ) -> list[StyledLine]:
        """Return the `lines` that are `known_labels`, or have their font and differ from the prose."""
        styles = {line.style for line in known_labels}
        fonts = {style.font for style in styles}

        def is_label(line: StyledLine) -> bool:
            style = line.style
            if style.font not in fonts or style.size >= 0.9 * self._prose_sizes.get(style.font, inf):
                return False
            is_centered = abs(line.left + line.right - box.left - box.right) < 0.1 * box.width
            return is_centered or not (_is_long(line) or (style.bold and style not in styles))

        return [line for line in lines if line in known_labels or is_label(line)]


def _is_long(line: StyledLine) -> bool:
    return line.right - line.left > LONG_LINE_EM * line.style.size


def _select_inside(lines: Sequence[StyledLine], box: Box) -> list[StyledLine]:
    left, top, right, bottom = box
    return [
        line
        for line in lines
        if left < (line.left + line.right) / 2 < right and top < line.y - 0.3 * line.style.size < bottom
    ]


def _has_table_rows(lines: Sequence[StyledLine]) -> bool:
    """Return whether the content stream has consecutive rows of cells, each directly below the last."""
    row_count, is_in_row = 0, False
    for previous, line in pairwise(lines):
        offset_em = (line.y - previous.y) / line.style.size
        if -0.3 < offset_em < 0.3 and line.left > previous.right:
            row_count, is_in_row = row_count + (not is_in_row), True
            if row_count == _MIN_TABLE_ROWS:
                return True
        elif is_in_row and 0 < offset_em < 3 and line.left < previous.left:
            is_in_row = False
        else:
            row_count, is_in_row = 0, False
    return False
