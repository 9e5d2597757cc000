"""Removes the line numbers in the margin of a manuscript or a legal document."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.structs import LineStruct, view_page

_LEADING_NUMBER = re.compile(rb"\n(?:0{1,4}| 0{1,4})[ \n]")
_STEPS = (1, 5, 10)
_MIN_NUMBER_COUNT = 4
_MIN_LINE_COUNT = 8
_MAX_LINE_CHARS = 200  # Of text per numbered line, which allows for a second column.
_PROSE_LINE_CHARS = 30
_ALIGNMENT_PT = 2
_OUTER_MARGIN = 0.1  # Of the page width. Text starts further in.
_HEADER_MARGIN = 0.1  # Of the page height. A header or a footer may be wider than the text.


class _Number(NamedTuple):
    value: int
    start: int
    end: int


class _Column(NamedTuple):
    """Vertically aligned numbers, from the top."""

    numbers: list[_Number]
    box: Box
    baselines: list[float]

    @property
    def step(self) -> int:
        """The constant difference between the values, or 0."""
        steps = {second.value - first.value for first, second in pairwise(self.numbers)}
        return steps.pop() if len(steps) == 1 else 0


class LineNumberRemover:
    """Remembers the numbered margins of a document, to recognize them beside tables and references."""

    def __init__(self) -> None:
        self._known_edges: list[float] = []

    def remove(self, editor: PageEditor) -> bool:
        """Return whether the page had line numbers."""
        candidates = _list_leading_numbers(editor)
        if not self._known_edges:
            candidates = _filter_sequences(candidates, len(editor.text))
        if not candidates:
            return False
        lines = {start: (end, line) for start, end, line in editor.list_lines()}
        numbers = [
            number
            for column in _group_by_column(editor, candidates, lines)
            if self._is_numbered_margin(editor, column, lines)
            for number in column.numbers
        ]
        whole_lines = []
        for number in sorted(numbers, key=lambda number: -number.start):
            line_start, line_end = editor.get_line_span(number.start)
            if remainder := editor.text[number.end : line_end].lstrip():
                editor.replace_glyphs(editor.read_glyphs(line_start, line_end - len(remainder)), [])
            else:
                whole_lines.append(number.start)
        if numbers:
            editor.remove_lines(whole_lines)
        return bool(numbers)

    def _is_numbered_margin(
        self, editor: PageEditor, column: _Column, lines: dict[int, tuple[int, LineStruct]]
    ) -> bool:
        """Distinguish line numbers from those of a list, a table or a chart axis."""
        box, step = column.box, column.step
        if any(abs(edge - box.right) < _ALIGNMENT_PT for edge in self._known_edges):
            return step in _STEPS or len(column.numbers) >= _MIN_NUMBER_COUNT
        if step not in _STEPS or len(column.numbers) < max(_MIN_NUMBER_COUNT, _MIN_LINE_COUNT / step):
            return False
        number_ends = {editor.get_line_span(number.start)[0]: number.end for number in column.numbers}
        texts, is_left_margin, is_right_margin = [], True, True
        for start, (end, line) in lines.items():
            text = editor.text[number_ends.get(start, start) : end].strip()
            if text and line.direction_x > 0.99 and line.y0 < box.bottom and line.y1 > box.top:
                texts.append(text)
                if start not in number_ends and not text.isdigit():
                    is_left_margin &= line.x0 >= box.right - _ALIGNMENT_PT
                    is_right_margin &= line.x1 <= box.left + _ALIGNMENT_PT
        page_box = Box.from_rect(view_page(editor.stext))
        center = (box.left + box.right) / 2 / page_box.width
        is_outside = not _OUTER_MARGIN < center < 1 - _OUTER_MARGIN
        # Unlike a list, line numbering also counts blank lines.
        has_blank_lines = sum(not text.isdigit() for text in texts) < len(column.numbers)
        long_lines = [line for start, (end, line) in lines.items() if end - start >= _PROSE_LINE_CHARS]
        is_numbered = (
            (is_left_margin or is_right_margin)
            and is_running_text(texts, is_likely=is_outside or has_blank_lines)
            and _is_mostly_letters("".join(texts))
            and not _is_inside_text_area(box, long_lines, page_box)
            and not _has_multiline_items(column, long_lines)
        )
        if is_numbered:
            self._known_edges.append(box.right)
        return is_numbered


def _is_mostly_letters(text: str) -> bool:
    """False for rows of data, and for a table of contents with dot leaders."""
    return 2 * sum(map(str.isalpha, text)) > len(text) - text.count(" ")


def _is_inside_text_area(box: Box, lines: Sequence[LineStruct], page_box: Box) -> bool:
    """Return whether several of `lines` cross the column at `box`, above or below it."""
    margin = _HEADER_MARGIN * page_box.height
    crossing_count = sum(
        line.x0 < box.right - _ALIGNMENT_PT
        and line.x1 > box.left + _ALIGNMENT_PT
        and (page_box.top + margin < line.y1 < box.top or box.bottom < line.y0 < page_box.bottom - margin)
        for line in lines
    )
    return crossing_count > 1


def _has_multiline_items(column: _Column, lines: Sequence[LineStruct]) -> bool:
    """Return whether unnumbered `lines` spread the numbers unevenly, as in a list or a table."""
    baselines = column.baselines
    gaps = [lower - upper for upper, lower in pairwise(baselines)]
    typical_gap = median(gaps)
    if column.step > 1 or sum(abs(gap - typical_gap) < _ALIGNMENT_PT for gap in gaps) >= 0.8 * len(gaps):
        return False
    gaps_with_text = {
        index
        for line in lines
        if 0 < (index := bisect_left(baselines, line.y0)) < len(baselines) and baselines[index] > line.y1
    }
    return len(gaps_with_text) >= 0.25 * len(gaps)


def is_running_text(texts: Sequence[str], *, is_likely: bool) -> bool:
    """Unlike the items of a list or the cells of a table, many lines of prose start in mid-sentence."""
    long_texts = [text for text in texts if len(text) >= _PROSE_LINE_CHARS]
    continued_count = sum(not (text[0].isupper() or text[0].isdigit()) for text in long_texts)
    if is_likely:  # A title page has few sentences and many short lines.
        return len(long_texts) >= 0.3 * len(texts) and continued_count >= 1
    word_count = sum(not text.isdigit() for text in texts)
    return len(long_texts) >= 0.5 * word_count and continued_count >= max(2, 0.35 * len(long_texts))


def _list_leading_numbers(editor: PageEditor) -> list[_Number]:
    numbers, shape, position = [], b"\n" + editor.shape, 0
    while match := _LEADING_NUMBER.search(shape, position):
        position = match.end() - 1
        start, end = match.start() + (match[0][1] == ord(" ")), position - 1
        numbers.append(_Number(int(editor.text[start:end]), start, end))
    return numbers


def _filter_sequences(numbers: Sequence[_Number], page_chars: int) -> list[_Number]:
    """Return the numbers of the evenly increasing sequences that could count the lines of the page."""
    if len(numbers) < _MIN_NUMBER_COUNT:
        return []
    values = {number.value for number in numbers}
    selected = set[int]()
    for step in _STEPS:
        for first in [value for value in values if value % step == 0 and value - step not in values]:
            end = first
            while end in values:
                end += step
            if end - first >= max(_MIN_NUMBER_COUNT * step, _MIN_LINE_COUNT, page_chars / _MAX_LINE_CHARS):
                selected.update(range(first, end, step))
    return [number for number in numbers if number.value in selected]


def _group_by_column(
    editor: PageEditor, numbers: Sequence[_Number], lines: dict[int, tuple[int, LineStruct]]
) -> Iterator[_Column]:
    columns: list[list[tuple[_Number, Box]]] = []
    for number in numbers:
        _, line = lines.get(editor.get_line_span(number.start)[0], (0, None))
        if not line or line.direction_x < 0.99:
            continue
        if digits := editor.read_glyphs(number.start, number.end, line).glyphs:
            baseline = digits[0].struct.y
            box = Box(digits[0].left, baseline - 0.7 * digits[0].size, digits[-1].right, baseline)
            column = next((column for column in columns if _is_aligned(column[0][1], box)), None)
            if column is None:
                columns.append(column := [])
            column.append((number, box))
    for column in columns:
        column.sort(key=lambda item: item[1].top)
        lefts, tops, rights, bottoms = zip(*(box for _, box in column), strict=True)
        box = Box(min(lefts), min(tops), max(rights), max(bottoms))
        yield _Column([number for number, _ in column], box, list(bottoms))


def _is_aligned(first: Box, second: Box) -> bool:
    return (
        abs(first.right - second.right) < _ALIGNMENT_PT or abs(first.left - second.left) < _ALIGNMENT_PT / 2
    )
