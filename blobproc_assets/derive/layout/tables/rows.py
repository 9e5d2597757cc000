"""Groups the text rows of a table into rows of cells, whose text may wrap."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median

from blobproc_assets.derive.layout.monospace import find_monospaced_fonts
from blobproc_assets.derive.layout.tables.fragments import Fragment, TextRow, is_value
from blobproc_assets.derive.layout.tables.header import Band
from blobproc_assets.derive.layout.tables.rules import Rule
from blobproc_assets.derive.layout.tables.wrapping import is_continuation, score_wrap
from blobproc_assets.derive.pdf.geometry import Box

type _OpenCells = dict[int, Fragment]
"""The last phrase in each column of the current row."""

_MIN_RULED_ROWS = 3
_MIN_IDENTIFIERS = 4
_MIN_PITCH_EM = 0.85  # Lines that are closer belong to vertically centered cells.
_MAX_TIGHT_PITCH_EM = 1.5
_MAX_WRAP_PITCH_EM = 1.7
_MIN_BLANK_PITCH_EM = 2.2


def split_at_rules(rows: list[TextRow], rules: list[Rule], box: Box, *, is_grid: bool) -> list[Band]:
    """Return the bands between `rules`. Only a grid keeps its empty bands."""
    positions = [rule.position for rule in rules]
    rows_by_band = defaultdict(list)
    for row in rows:
        rows_by_band[bisect(positions, max(row, key=lambda phrase: phrase.size).middle_y)].append(row)
    bands: list[Band] = []
    top_rules: list[Rule] = []
    for index, (top, bottom) in enumerate(pairwise([box.top, *positions, box.bottom])):
        is_blank_row = is_grid and bands and bottom - top > 1.2 * rows[0][0].size and index < len(rules)
        if rows_by_band[index] or (is_blank_row and any(rule.length > 0.9 * box.width for rule in top_rules)):
            bands.append(Band(rows_by_band[index], top_rules, may_join_upward=is_grid))
            top_rules = []
        top_rules += rules[index : index + 1]
    return bands


def split_body(bands: list[Band], *, is_grid: bool) -> list[Band]:
    """Return the rows of cells in `bands`. If rules separate most rows, few bands are split."""
    if len(bands) == 1 and (spaced_rows := _split_at_blank_lines(bands[0])):
        return spaced_rows
    if all(len(band.text_rows) < 2 for band in bands):
        return bands
    splitter = _RowSplitter(bands, is_grid=is_grid)
    if _has_identifier_stubs(bands):
        return [row for band in bands for row in _split_band(band, splitter.starts_identifier_row)]
    if is_grid and len(bands) >= _MIN_RULED_ROWS:
        return [row for band in bands for row in _split_ruled_band(band, splitter)]
    groups = [_split_band(band, splitter.starts_unruled_row) for band in bands]
    if len(bands) >= _MIN_RULED_ROWS:
        is_ruled = 2 * sum(len(group) == 1 for group in groups) >= len(bands)
    else:
        is_ruled = (
            is_grid
            and sum(len(row.text_rows[0]) > 2 for group in groups for row in group if row.text_rows) < 4
        )
    if is_ruled:
        groups = [_split_ruled_band(band, splitter) for band in bands]
    return [row for group in groups for row in group]


def _split_ruled_band(band: Band, splitter: _RowSplitter) -> list[Band]:
    """A band with several rows of values is a group of rows, which may start with a subheading."""
    rows = _split_band(band, splitter.starts_ruled_row)
    return rows if len(rows) < _MIN_RULED_ROWS else _split_band(band, splitter.starts_unruled_row)


def _split_at_blank_lines(band: Band) -> list[Band]:
    """Return the rows of `band` if blank lines separate them, and each has prose and at most one stub."""
    phrases = [phrase for row in band.text_rows for phrase in row if phrase.column]
    if 2 * sum(phrase.is_long for phrase in phrases) <= len(phrases):
        return []
    rows = _split_band(band, lambda _cells, _row, pitch: pitch > _MIN_BLANK_PITCH_EM)
    has_one_stub = all(sum(line[0].column == 0 for line in row.text_rows) <= 1 for row in rows)
    return rows if has_one_stub and len(rows) >= _MIN_RULED_ROWS else []


def _has_identifier_stubs(bands: list[Band]) -> bool:
    """Return whether `bands` have several rows each, which are labelled with lowercase names or code.

    A lowercase initial is then no evidence of a wrapped cell.
    """
    line_count = sum(len(band.text_rows) for band in bands)
    main_bands = [band for band in bands if 2 * len(band.text_rows) > line_count]
    stubs = [row[0] for band in main_bands or bands for row in band.text_rows if row[0].column == 0]
    names = [stub for stub in stubs if stub.text[0].islower()]
    min_count = max(_MIN_IDENTIFIERS, 0.7 * len(stubs), 1.5 * len(main_bands or bands))
    if len(names) < min_count or (main_bands and stubs[0].text[0].isupper() and len(bands) > 1):
        return False
    # If each row has its own rules, a command with spaces may wrap between them.
    fonts = find_monospaced_fonts([name.line for name in names]) if main_bands else ()
    return sum(" " not in name.text or name.line.style.font in fonts for name in names) >= min_count


def _split_band(band: Band, starts_row: Callable[[_OpenCells, TextRow, float], bool]) -> list[Band]:
    if len(band.text_rows) < 2:
        return [band]
    rows = [Band(band.text_rows[:1], band.top_rules, band.may_join_upward)]
    cells = {phrase.column: phrase for row in band.text_rows[:1] for phrase in row}
    for upper, lower in pairwise(band.text_rows):
        if starts_row(cells, lower, _measure_pitch(upper, lower)):
            rows.append(Band([]))
            cells = {}
        rows[-1].text_rows.append(lower)
        for phrase in lower:
            cells[phrase.column] = phrase
    return rows


class _RowSplitter:
    """Tells a new row from wrapped text: by stacked values, then by spacing, then by wording."""

    def __init__(self, bands: list[Band], *, is_grid: bool) -> None:
        self._is_grid = is_grid
        self._column_widths: dict[int, float] = defaultdict(float)
        for phrase in (phrase for band in bands for row in band.text_rows for phrase in row):
            if phrase.column == phrase.last_column:
                self._column_widths[phrase.column] = max(self._column_widths[phrase.column], phrase.width)
        pitches = [
            (pitch, lower)
            for band in bands
            for upper, lower in pairwise(band.text_rows)
            if (pitch := _measure_pitch(upper, lower)) > _MIN_PITCH_EM
        ]
        self._row_pitch = median([pitch for pitch, row in pitches if _is_labeled(row)] or [0])
        self._tight_pitch = min(0.9 * self._row_pitch, _MAX_TIGHT_PITCH_EM)
        has_row_spacing = sum(pitch < self._tight_pitch for pitch, _ in pitches) > 1
        self._max_wrap_pitch = (
            0.97 * self._row_pitch if has_row_spacing else max(1.15 * self._row_pitch, _MAX_WRAP_PITCH_EM)
        )

    def starts_unruled_row(self, cells: _OpenCells, row: TextRow, pitch: float) -> bool:
        is_tight = pitch < self._tight_pitch
        if any(_iter_stacked_values(cells, row)):
            return len(row) > 1 or not is_tight
        scores = self._score_wraps(cells, row)
        score, has_stub = sum(scores), row[0].column == 0
        if pitch < _MIN_PITCH_EM:
            return len(scores) > 1 and score < 0
        if is_tight:
            return has_stub and score < 0 and len(row) > 1
        if pitch > self._max_wrap_pitch and (self._row_pitch or score <= 0):
            return True
        return score < 0 or (score == 0 and (has_stub or not scores or 2 * len(row) > len(cells)))

    def starts_identifier_row(self, cells: _OpenCells, row: TextRow, pitch: float) -> bool:
        if len(row) > 1 and row[0].column == 0 and 0 in cells and pitch > _MIN_PITCH_EM:
            return not is_continuation(cells[0], row[0])
        return self.starts_unruled_row(cells, row, pitch)

    def starts_ruled_row(self, cells: _OpenCells, row: TextRow, _pitch: float) -> bool:
        stacked_count = sum(_iter_stacked_values(cells, row))
        is_full = len(row) > max(1, len(cells) / 2) and not row[0].text[0].islower()
        if stacked_count > 1 or (stacked_count and is_full):
            return True
        return not self._is_grid and is_full and sum(self._score_wraps(cells, row)) < -1

    def _score_wraps(self, cells: _OpenCells, row: TextRow) -> list[int]:
        return [
            score_wrap(cells[phrase.column], phrase, self._column_widths[phrase.column])
            for phrase in row
            if phrase.column in cells
        ]


def _is_labeled(row: TextRow) -> bool:
    """Return whether `row` looks like the first line of a row of cells."""
    return len(row) > 1 and row[0].column == 0 and not any(phrase.text[0].islower() for phrase in row[:2])


def _iter_stacked_values(cells: _OpenCells, row: TextRow) -> Iterator[bool]:
    """Yield whether each phrase of `row` is a value below another value."""
    return (
        is_value(lower.text) and is_value(upper.text) and not is_continuation(upper, lower)
        for lower in row
        if (upper := cells.get(lower.column))
    )


def _measure_pitch(upper: TextRow, lower: TextRow) -> float:
    """Return the distance between the baselines, in font sizes."""
    return (lower[0].y - upper[0].y) / max(lower[0].size, lower[-1].size)
