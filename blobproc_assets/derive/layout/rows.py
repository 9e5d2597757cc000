"""Sorts interleaved columns, and joins lines that MuPDF split at a wide space."""

import re
from bisect import bisect
from collections import Counter
from itertools import pairwise

from blobproc_assets.derive.layout.lines import (
    SCRIPT_SIZE_RATIO,
    StyledLine,
    find_dominant_style,
)
from blobproc_assets.derive.layout.text_flow import is_right_to_left

_MAX_FRAGMENTS = 40
_MIRRORED_LABEL = re.compile(r"([.)])(\d{1,3})")
WIDE_GAP = "\t"  # represents a space wide enough to separate table cells or names


def read_rows(lines: list[StyledLine]) -> list[StyledLine]:
    rows: list[StyledLine] = []
    fragment_count = 0
    for line in _sort_by_column(lines):
        if rows and fragment_count < _MAX_FRAGMENTS and (joined_row := _join_fragments(rows[-1], line)):
            rows[-1] = joined_row
            fragment_count += 1
        else:
            rows.append(line)
            fragment_count = 0
    return rows


def _sort_by_column(lines: list[StyledLine]) -> list[StyledLine]:
    """Return `lines` in content stream order, or by column if the columns are interleaved."""
    column_starts = [
        round(line.left)
        for previous, line in pairwise(lines)
        if -3 < line.y - previous.y < 3
        and line.left > previous.right + 5
        and len(line.text) > 20
        and len(previous.text) > 20
    ]
    if len(column_starts) < (min_count := max(4, len(lines) / 10)):
        return lines
    gutters = sorted(left - 3 for left, count in Counter(column_starts).items() if count >= min_count)
    if not gutters:
        return lines
    band, sort_keys = 0, {}
    for line in sorted(lines, key=lambda line: line.y):
        column = bisect(gutters, line.left)
        spans_columns = bisect(gutters, line.right - 6) > column
        sort_keys[line] = (band + spans_columns, column)
        band += 2 * spans_columns
    return sorted(lines, key=sort_keys.__getitem__)


def _join_fragments(first: StyledLine, second: StyledLine) -> StyledLine | None:
    """Return `first` and `second` as one line, or None if they are not adjacent on one baseline."""
    gap = second.left - first.right
    if gap < -12:  # Some files write the fragments of a line from right to left.
        return (
            _join_fragments(second, first)
            if -2 < first.left - second.right < 0.9 * second.style.size and abs(first.y - second.y) < 2
            else None
        )
    em = max(first.style.size, second.style.size)
    if len(first.text) == 1 and first.text.isupper() and first.style.size > 1.8 * second.style.size:
        return _prepend_drop_capital(first, second) if gap < em / 2 and -em < second.y - first.y < 2 else None
    if (
        abs(first.y - second.y) > 0.55 * em
        or not -0.6 * em < gap < (4.5 if len(first.text) < 7 else 2.6) * em
    ):
        return None
    first_runs, second_runs = list(first.runs), second.runs
    if second.style.size < SCRIPT_SIZE_RATIO * em and second.y < first.y - 0.15 * em:
        second_runs = [(text, style.as_superscript()) for text, style in second_runs]
    elif first.style.size < SCRIPT_SIZE_RATIO * em and first.y < second.y - 0.15 * em:
        first_runs = [(text, style.as_superscript()) for text, style in first_runs]
    if is_right_to_left(first.text) and (label := _MIRRORED_LABEL.fullmatch(second.text)):
        first_runs, second_runs = [(label[2] + label[1] + WIDE_GAP, second.style)], first_runs
    elif is_right_to_left(first.text) and is_right_to_left(second.text):
        first_runs, second_runs = list(second_runs), first_runs
    if gap > 0.25 * em and not first_runs[-1][0].endswith(WIDE_GAP):
        first_runs[-1] = (
            first_runs[-1][0].rstrip() + (WIDE_GAP if gap > 0.9 * em else " "),
            first_runs[-1][1],
        )
    runs = first_runs + second_runs
    style = first.style if first.style == second.style else find_dominant_style(runs)
    y = first.y if style == first.style else second.y
    return StyledLine(
        "".join([run[0] for run in runs]).strip(), runs, style, first.left, second.right, y, first.page
    )


def _prepend_drop_capital(capital: StyledLine, line: StyledLine) -> StyledLine:
    runs = [(capital.text + line.runs[0][0], line.runs[0][1]), *line.runs[1:]]
    return StyledLine(capital.text + line.text, runs, line.style, line.left, line.right, line.y, line.page)
