"""Locates tables by their rules: grids, and runs of bands between horizontal rules of equal extent."""

import re
from collections import defaultdict
from collections.abc import Iterator
from heapq import nlargest
from itertools import filterfalse, groupby, pairwise
from math import inf

from blobproc_assets.derive.layout.tables.aligned import Direction, add_stub_column, follow_rows
from blobproc_assets.derive.layout.tables.fragments import Fragment, TextRow, group_rows
from blobproc_assets.derive.layout.tables.page_index import (
    Candidate,
    PageIndex,
    Ruling,
    is_cell_row,
    is_section_heading,
    list_cells,
    measure_rows,
)
from blobproc_assets.derive.layout.tables.rules import Drawing, Rule, find_frames, select_rules
from blobproc_assets.derive.pdf.geometry import Box

_NOTE_START = re.compile(r"(?i)(?:notes?|sources?|abbreviations?) ?[.:]")
_MIN_WIDTH_PT = 50
_EXTENT_TOLERANCE_PT = 4
_BORDER_MARGIN_PT = 8
_MAX_STACKS = 60  # Each costs a pass over the text that it encloses.
_MAX_BLANK_EM = 5
_MAX_HEADER_GAP_EM = 1.6  # from its baseline to the rule below it


def iter_ruled_candidates(page: PageIndex) -> Iterator[Candidate]:
    drawing = page.drawing
    frames = [frame for frame in find_frames(drawing) if frame.width > _MIN_WIDTH_PT]
    frame_rules = [Rule(y, frame.left, frame.right) for frame in frames for y in (frame.top, frame.bottom)]
    for stack in (*_iter_grid_stacks(frames, drawing), *_list_rule_stacks(drawing.horizontal + frame_rules)):
        if len(page.select(*stack[0] | stack[-1])) < 2:
            continue
        for is_tabular, bands in groupby(stack, lambda band: _is_tabular_band(page, band)):
            if is_tabular and (candidate := _build_candidate(page, list(bands))):
                yield candidate


def _iter_grid_stacks(frames: list[Box], drawing: Drawing) -> Iterator[list[Box]]:
    """Yield the bands of each of `frames` that is closed, and divided in both directions."""
    for frame in frames:
        if (
            _has_inner_border(frame, drawing)
            and min(_list_borders(frame, drawing)) < frame.left + _BORDER_MARGIN_PT
        ):
            rules = select_rules(drawing.horizontal, frame.top + 5, frame.bottom - 5, frame.left, frame.right)
            if dividers := [rule.position for rule in rules if rule.length > frame.width / 2]:
                yield _split_box(frame.left, frame.right, [frame.top, *dividers, frame.bottom])


def _list_rule_stacks(all_rules: list[Rule]) -> list[list[Box]]:
    """Return the bands between the rules of each extent, the widest first."""
    rules = sorted(rule for rule in all_rules if rule.length > _MIN_WIDTH_PT)
    starts = _cluster_values([rule.start for rule in rules])
    ends = _cluster_values([rule.end for rule in rules])
    positions = defaultdict(list)
    for rule in rules:
        positions[starts[rule.start], ends[rule.end]].append(rule.position)
    stacks = filter(None, (_split_box(*extent, positions[extent]) for extent in positions))
    return nlargest(_MAX_STACKS, stacks, key=lambda stack: stack[0].width)


def _split_box(left: float, right: float, positions: list[float]) -> list[Box]:
    return [Box(left, top, right, bottom) for top, bottom in pairwise(positions) if bottom - top > 1]


def _cluster_values(values: list[float]) -> dict[float, float]:
    """Map each of `values` to the least value of its cluster."""
    clusters, first = {}, -inf
    for value in sorted(values):
        first = clusters[value] = value if value - first > _EXTENT_TOLERANCE_PT else first
    return clusters


def _list_borders(box: Box, drawing: Drawing) -> list[float]:
    """Return the x of each vertical rule that covers most of the height of `box`."""
    if not (rules := drawing.list_vertical_near(box.top, box.bottom)):
        return []
    lengths: dict[int, float] = defaultdict(float)
    for x, top, bottom in select_rules(rules, box.left, box.right + 2, box.top, box.bottom):
        lengths[round(x)] += min(bottom, box.bottom) - max(top, box.top)
    return [x for x, length in lengths.items() if length > 0.55 * box.height]


def _has_inner_border(box: Box, drawing: Drawing) -> bool:
    if not drawing.vertical:
        return False
    inner_box = Box(box.left + _BORDER_MARGIN_PT, box.top, box.right - _BORDER_MARGIN_PT, box.bottom)
    return bool(_list_borders(inner_box, drawing))


def _select_fragments(page: PageIndex, box: Box) -> list[Fragment]:
    return page.select(box.left + 2, box.top, box.right - 2, box.bottom)


def _is_protruding(row: TextRow, box: Box) -> bool:
    return row[0].left < box.left - 1.5 * row[0].size or row[-1].right > box.right + 2 * row[-1].size


def _is_tabular_band(page: PageIndex, band: Box) -> bool:
    """Return whether the space between two rules can be a part of a table."""
    fragments = _select_fragments(page, band)
    if not fragments:
        return band.height < 8 or bool(_list_borders(band, page.drawing))
    if page.is_any_reserved(fragments):
        return False
    rows = group_rows(fragments)
    if any(_is_protruding(row, band) for row in rows):
        return False
    if _has_inner_border(band, page.drawing):
        return True
    size = rows[0][0].size
    baselines = [band.top, *(row[0].y for row in rows), band.bottom + size]
    if any(lower - upper > _MAX_BLANK_EM * size for upper, lower in pairwise(baselines)):
        return False
    other_rows = list(filterfalse(is_cell_row, rows))
    if len(other_rows) == len(rows) and all(len(list_cells(row)) < 2 for row in rows):  # a subheading
        return band.height < (8 if _list_borders(band, page.drawing) else 3) * size
    return sum(_is_prose_row(row, band) for row in other_rows) <= len(rows) - len(other_rows)


def _is_prose_row(row: TextRow, box: Box) -> bool:
    """Return whether `row` can be a line of a page of one or two columns that is as wide as `box`."""
    cells = list_cells(row)
    return (
        bool(cells)
        and cells[0].left < box.left + 3 * row[0].size
        and cells[0].width > 0.38 * box.width
        and not is_cell_row(row)
    )


def _build_candidate(page: PageIndex, bands: list[Box]) -> Candidate | None:
    for index in (0, -1):  # A title or notes, between the table and a rule of the page.
        while bands and _is_margin_band(page, bands[index], bands):
            del bands[index]
    if not bands:
        return None
    box = bands[0]._replace(bottom=bands[-1].bottom)
    is_grid = _has_inner_border(box, page.drawing)
    rows = group_rows(_select_fragments(page, box))
    if not is_grid and (note_index := _find_notes(rows, box)):
        rows, box = rows[:note_index], box._replace(bottom=measure_rows(rows[note_index:]).top)
    if not rows or not (is_grid or any(map(is_cell_row, rows))):
        return None
    seed = max(rows, key=lambda row: len(list_cells(row)))
    upper_rows, lower_rows = (_extend_rows(page, rows, seed, box, direction) for direction in Direction)
    rows = [*reversed(upper_rows), *rows, *lower_rows]
    if not select_rules(page.drawing.horizontal, box.top, box.bottom, box.left - 100, box.left - 5):
        rows = add_stub_column(page, rows)
    box |= measure_rows(rows)
    return page.build_candidate(rows, box, Ruling.GRID if is_grid else Ruling.HORIZONTAL)


def _is_margin_band(page: PageIndex, band: Box, bands: list[Box]) -> bool:
    """Return whether `band`, the first or last of `bands`, is outside the table."""
    if _has_inner_border(band, page.drawing):
        return False
    rows = group_rows(_select_fragments(page, band))
    if any(len(list_cells(row)) > 1 for row in rows):  # Beside a grid, this can be a numbered heading.
        return (
            bool(page.drawing.vertical)
            and any(is_section_heading(row) or _is_prose_row(row, band) for row in rows)
            and not _list_borders(band, page.drawing)
            and sum(_has_inner_border(other, page.drawing) for other in bands) > 1
        )
    if _list_borders(band, page.drawing):
        return all(_is_note_row(row, band) for row in rows[:1])
    return not rows or rows[0][0].left < band.left + 0.2 * band.width


def _find_notes(rows: list[TextRow], box: Box) -> int | None:
    """Return the index of the first row of notes, if they follow the last row of cells inside `box`."""
    start = next((index for index in reversed(range(len(rows))) if len(list_cells(rows[index])) > 1), 0) + 1
    return next((index for index in range(start, len(rows)) if _is_note_row(rows[index], box)), None)


def _is_note_row(row: TextRow, box: Box) -> bool:
    is_wide = _is_prose_row(row, box) and row[-1].right > box.left + 0.6 * box.width
    return is_wide or (len(row) == 1 and bool(_NOTE_START.match(row[0].text)))


def _extend_rows(
    page: PageIndex, rows: list[TextRow], seed: TextRow, box: Box, direction: Direction
) -> list[TextRow]:
    """Return a header above the first rule, or the rows below the last one."""
    next_rows = follow_rows(page, rows, seed, box, direction)
    if next_rows and all(
        _has_inner_border(area, page.drawing) for area in (box, measure_rows(next_rows[::direction]))
    ):
        return []  # another grid
    if (
        direction is Direction.UP
        and next_rows
        and box.top - next_rows[0][0].y > _MAX_HEADER_GAP_EM * seed[0].size
    ):
        return []  # a running head or a section heading
    min_cell_count = max(2, len(list_cells(seed)) // 2 + 1)
    is_continued = any(len(list_cells(row)) >= min_cell_count for row in next_rows[:2])
    return next_rows if is_continued and not any(_is_protruding(row, box) for row in next_rows) else []
