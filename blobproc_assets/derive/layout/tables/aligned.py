"""Locates tables by the alignment of their text, starting from one row of cells: the seed."""

from bisect import bisect
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby, pairwise

from blobproc_assets.derive.layout.tables.fragments import Fragment, TextRow, group_rows, is_value
from blobproc_assets.derive.layout.tables.page_index import (
    Candidate,
    PageIndex,
    Ruling,
    is_cell_row,
    is_section_heading,
    list_cells,
    measure_rows,
)
from blobproc_assets.derive.pdf.geometry import Box

_MAX_ROW_PITCH_EM = 3
_MAX_TEXT_ROW_PITCH_EM = 6  # Cells that contain sentences are set further apart.
_MAX_WRAP_PITCH_EM = 1.6
_MAX_SEED_DISTANCE_EM = 20
_MIN_UNCAPTIONED_ROWS = 3
_MAX_SINGLE_ROWS = 5  # consecutive rows of wrapped text and subheadings


class Direction(IntEnum):
    UP = -1
    DOWN = 1


def iter_aligned_candidates(page: PageIndex, rows: list[TextRow]) -> Iterator[Candidate]:
    """Yield the candidates that grow from `rows`, the text that is side by side."""
    visited: set[Fragment] = set()
    for seed in _find_seeds(page, rows):
        if not visited.isdisjoint(seed) or page.is_any_reserved(seed) or is_section_heading(seed):
            continue
        box = measure_rows([seed])
        upper_rows, lower_rows = (follow_rows(page, [seed], seed, box, direction) for direction in Direction)
        if not (upper_rows or lower_rows):
            continue
        table_rows = add_stub_column(page, [*reversed(upper_rows), seed, *lower_rows])
        visited.update(*table_rows)
        candidate = page.build_candidate(table_rows, measure_rows(table_rows), Ruling.NONE)
        if candidate.has_table_caption or sum(len(row) > 1 for row in table_rows) >= _MIN_UNCAPTIONED_ROWS:
            yield candidate


def follow_rows(
    page: PageIndex, rows: list[TextRow], seed: TextRow, box: Box, direction: Direction
) -> list[TextRow]:
    """Return the rows beyond `rows` that fit the columns of `seed`, the nearest first."""
    gaps = [(first.right, second.left) for first, second in pairwise(seed) if second.left - first.right > 2]
    row = rows[0 if direction is Direction.UP else -1]
    sections = {page.sections[fragment] for fragment in seed + row}
    has_long_cells = any(fragment.is_long for fragment in seed[1:])
    max_pitch = seed[0].size * (_MAX_TEXT_ROW_PITCH_EM if has_long_cells else _MAX_ROW_PITCH_EM)
    next_rows: list[TextRow] = []
    confirmed_count = 0
    while len(next_rows) - confirmed_count <= _MAX_SINGLE_ROWS:
        previous, row = row, _find_next_row(page, row, box, direction * max_pitch)
        if not row or page.is_any_reserved(row) or not sections.issuperset(map(page.sections.get, row)):
            break
        if is_section_heading(row):
            break
        bridges = [fragment for fragment in row if _is_bridge(fragment, gaps)]
        if any(bridge in page.paragraph_fragments or bridge.width > 0.75 * box.width for bridge in bridges):
            break
        if is_cell_row(row):
            if direction is Direction.DOWN and 2 * len(bridges) > len(list_cells(row)):
                break
            confirmed_count = len(next_rows) + 1
        elif len(next_rows) == confirmed_count:
            is_edge = (
                _is_header_top(row[0], previous, seed)
                if direction is Direction.UP
                else not bridges and _is_cell_end(row[0], previous, seed)
            )
            confirmed_count += is_edge
        next_rows.append(row)
    return next_rows[:confirmed_count]


def add_stub_column(page: PageIndex, rows: list[TextRow]) -> list[TextRow]:
    """Return `rows` with the labels on their left, if most of them have one and no paragraph is there."""
    box = measure_rows(rows)
    neighbors = page.select(box.left - 25 * rows[0][0].size, box.top, box.left, box.bottom)
    stubs = [fragment for fragment in neighbors if fragment.right <= box.left]
    if len(stubs) < 2:
        return rows
    baselines = {round(row[0].y) for row in rows}
    aligned_count = len(baselines.intersection(round(stub.y) for stub in stubs))
    is_aligned = aligned_count >= max(2, 0.6 * len(rows), 0.8 * len(stubs))
    # Beside cells of several lines, labels are fewer and may be vertically centered.
    is_centered = len(stubs) < sum(row[0].is_long for row in rows) and not any(
        stub.is_long or is_value(stub.text) for stub in stubs
    )
    if (
        not (is_aligned or is_centered)
        or page.is_any_reserved(stubs)
        or not page.paragraph_fragments.isdisjoint(stubs)
        or any(page.sections[stub] != page.sections[rows[-1][0]] for stub in stubs)
    ):
        return rows
    return group_rows([*stubs, *(fragment for row in rows for fragment in row)])


def _find_seeds(page: PageIndex, rows: list[TextRow]) -> list[TextRow]:
    """Return the runs of cells in `rows` that belong to one section, the longest first.

    A run with no other nearby is a running head or a numbered formula, and is omitted.
    """
    runs = (list(run) for row in rows for _, run in groupby(row, page.sections.get))
    seeds = [run for run in runs if run[0].line not in page.claimed_lines and is_cell_row(run)]
    last_seeds: dict[int, TextRow] = {}
    paired_starts: set[Fragment] = set()
    for seed in seeds:
        start, section = seed[0], page.sections[seed[0]]
        upper = last_seeds.get(section)
        if upper and start.y - upper[0].y < _MAX_SEED_DISTANCE_EM * start.size:
            paired_starts.update((upper[0], start))
        last_seeds[section] = seed
    return sorted((seed for seed in seeds if seed[0] in paired_starts), key=len, reverse=True)


def _find_next_row(page: PageIndex, row: TextRow, box: Box, distance: float) -> TextRow:
    """Return the nearest row within `distance` below `row`, or above it if `distance` is negative."""
    positions = [fragment.middle_y for fragment in row]
    start = max(positions) + 0.01 if distance > 0 else min(positions) - 0.01
    top, bottom = sorted((start, start + distance))
    rows = group_rows(page.select(box.left, top, box.right, bottom))
    return rows[0 if distance > 0 else -1] if rows else []


def _is_bridge(fragment: Fragment, gaps: list[tuple[float, float]]) -> bool:
    index = bisect(gaps, (fragment.left, 0))
    return index < len(gaps) and gaps[index][1] < fragment.right


def _is_header_top(fragment: Fragment, lower_row: TextRow, seed: TextRow) -> bool:
    is_adjacent = lower_row[0].y - fragment.y < 2 * fragment.size
    return is_adjacent and fragment.left > seed[0].right and fragment.size < 1.1 * seed[0].size


def _is_cell_end(fragment: Fragment, upper_row: TextRow, seed: TextRow) -> bool:
    is_adjacent = fragment.y - upper_row[0].y < _MAX_WRAP_PITCH_EM * fragment.size
    return is_adjacent and (fragment.left > seed[0].right or fragment.text[0].islower())
