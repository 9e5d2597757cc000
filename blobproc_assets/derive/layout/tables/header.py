"""Finds the header rows of a table, and the columns that each heading spans."""

from bisect import bisect
from dataclasses import dataclass, field
from itertools import pairwise, product

from blobproc_assets.derive.layout.tables.fragments import Fragment, TextRow, is_value
from blobproc_assets.derive.layout.tables.rules import Coverage, Rule

_MAX_RULED_LINES = 14
_MAX_UNRULED_LINES = 5
_MAX_WRAP_PITCH_EM = 1.7
_MAX_SPAN_EXTENSION = 6  # columns on each side
_ALIGNMENT_PT = 3


@dataclass(slots=True)
class Band:
    """Consecutive text rows: first those between two rules, and finally those of one row of cells."""

    text_rows: list[TextRow]
    top_rules: list[Rule] = field(default_factory=list)
    may_join_upward: bool = False  # A cell may continue the one above it, where no rule separates them.
    is_header: bool = False


def split_header(bands: list[Band], width: float) -> tuple[list[Band], list[Band]]:
    """Return the header and the body. The header ends at a rule across `width`, or at the first values."""
    line_count = 0
    for index, band in enumerate(bands):
        is_ruled_off = Coverage(band.top_rules).length > 0.9 * width
        data_index = next(
            (position for position, row in enumerate(band.text_rows) if _is_data_row(row)), None
        )
        if index and is_ruled_off and not (data_index is None and _has_subheadings(bands[index - 1], band)):
            return bands[:index], bands[index:]
        # Years in the last lines before a rule are headings.
        if data_index is not None and (
            len(band.text_rows) - data_index > 2 or band is bands[-1] or line_count > 2
        ):
            if line_count + data_index > _MAX_UNRULED_LINES:
                break
            return _split_band(bands, index, data_index)
        if (line_count := line_count + len(band.text_rows)) > _MAX_RULED_LINES:
            break
    return [], bands


def arrange_header(bands: list[Band], edges: list[float], *, is_grid: bool) -> list[Band]:
    """Return the rows of the header `bands`. `edges` delimit the columns."""
    header_rows = []
    for upper_band, lower_band in pairwise(() if is_grid else bands):
        _widen_to_rules(upper_band, lower_band.top_rules, edges)
    for band in bands:
        for index, row in enumerate(() if is_grid else band.text_rows[:-1]):
            _widen_centered(row, band.text_rows[index + 1 :], edges)
        header_rows += _split_at_spanners(band)
    return header_rows


def _is_data_row(row: TextRow) -> bool:
    value_count = sum(is_value(phrase.text) for phrase in row[1:])
    return value_count > 0 and row[0].column == 0 and 2 * value_count >= len(row) - 1


def _has_subheadings(upper: Band, lower: Band) -> bool:
    return len(lower.text_rows) <= _MAX_UNRULED_LINES and any(
        0 < phrase.column < phrase.last_column for row in upper.text_rows[-1:] for phrase in row
    )


def _split_band(bands: list[Band], index: int, data_index: int) -> tuple[list[Band], list[Band]]:
    rows = bands[index].text_rows
    while data_index and rows[data_index - 1][-1].column == 0:  # a subheading of the body
        data_index -= 1
    data_index = _find_row_start(rows, data_index)
    if not data_index:
        return bands[:index], bands[index:]
    upper, lower = Band(rows[:data_index], bands[index].top_rules), Band(rows[data_index:])
    return [*bands[:index], upper], [lower, *bands[index + 1 :]]


def _find_row_start(rows: list[TextRow], data_index: int) -> int:
    """Return the index of the first line of the data row at `data_index`, whose stub may be centered."""
    for index in range(data_index - 1, 0, -1):
        upper, row, lower = (text_row[0] for text_row in rows[index - 1 : index + 2])
        if not row.column or not any(phrase.is_long for phrase in rows[index]):
            break
        if row.y - upper.y > max(1.25 * (lower.y - row.y), 1.5 * row.size):
            return index
    return data_index


def _widen_to_rules(band: Band, rules: list[Rule], edges: list[float]) -> None:
    """Extend each heading over the columns of the rule that is below it alone."""
    centers = [(left + right) / 2 for left, right in pairwise(edges)]
    phrases = [phrase for row in band.text_rows for phrase in row]
    for rule in rules:
        covered = [phrase for phrase in phrases if rule.start < phrase.center_x < rule.end]
        first, last = bisect(centers, rule.start), bisect(centers, rule.end) - 1
        if last - first < len(centers) - 1 and all(phrase.overlaps(covered[0]) for phrase in covered):
            for phrase in covered:
                phrase.column, phrase.last_column = min(first, phrase.column), max(last, phrase.last_column)


def _widen_centered(row: TextRow, lower_rows: list[TextRow], edges: list[float]) -> None:
    """Extend each heading of `row` over the free columns above whose headings it is centered."""
    lower_phrases = {phrase.column: phrase for lower_row in reversed(lower_rows) for phrase in lower_row}
    for index, phrase in enumerate(row):
        if not phrase.column or _is_aligned(phrase, lower_phrases.get(phrase.column)):
            continue
        low = max(row[index - 1].last_column + 1 if index else 1, phrase.column - _MAX_SPAN_EXTENSION)
        high = min(
            row[index + 1].column if index + 1 < len(row) else len(edges),
            phrase.last_column + _MAX_SPAN_EXTENSION,
        )
        offsets_em = {
            (first, last): abs((lower_phrases[first].left + lower_phrases[last].right) / 2 - phrase.center_x)
            // phrase.size
            for first, last in product(
                range(low, phrase.column + 1), range(high - 1, phrase.last_column - 1, -1)
            )
            if first in lower_phrases and last in lower_phrases
        }
        # Of equally centered ranges, the first is the widest.
        if offsets_em and offsets_em[columns := min(offsets_em, key=offsets_em.__getitem__)] < 2:
            phrase.column, phrase.last_column = columns


def _is_aligned(upper: Fragment, lower: Fragment | None) -> bool:
    if not lower or upper.column < upper.last_column:
        return False
    offsets = (upper.left - lower.left, upper.right - lower.right, upper.center_x - lower.center_x)
    return min(map(abs, offsets)) < _ALIGNMENT_PT


def _spans_several(spanners: list[Fragment], row: TextRow) -> bool:
    return any(
        sum(spanner.column <= phrase.column <= spanner.last_column for phrase in row) > 1
        for spanner in spanners
        if spanner.column < spanner.last_column
    )


def _split_at_spanners(band: Band) -> list[Band]:
    """Split `band` where a heading is above or below several others, and where its lines are far apart."""
    bands = [Band(band.text_rows[:1], band.top_rules, may_join_upward=True, is_header=True)]
    for upper, lower in pairwise(band.text_rows):
        is_spaced = lower[0].y - upper[0].y > _MAX_WRAP_PITCH_EM * lower[0].size and len(upper) > 1
        upper_phrases = [phrase for row in bands[-1].text_rows for phrase in row]
        is_divided = _spans_several(upper_phrases, lower) or _spans_several(lower, upper)
        if is_spaced or is_divided:
            bands.append(Band([], may_join_upward=is_divided, is_header=True))
        bands[-1].text_rows.append(lower)
    return bands
