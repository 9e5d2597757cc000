"""Corrects the line boundaries that MuPDF finds in right-to-left text."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice, pairwise
from math import inf
from typing import NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.pdf.bidi import may_contain_rtl
from blobproc_assets.derive.pdf.bidi_order import FRACTION_SEPARATOR
from blobproc_assets.derive.pdf.structs import (
    BlockStruct,
    CharStruct,
    LineStruct,
    iter_blocks,
    iter_lines,
    link_chars,
    unlink_line,
)

_RTL_MARKS = re.compile("[\u0591-\u05bd\u05c1\u05c2\u05c7\u064b-\u065f\u0670]+\\Z")
_RTL_LETTER = re.compile("[\u05d0-\u05f2\u0620-\u064a\u066e-\u06d3]")
_MAX_GAP_EM = 0.5
_MAX_BASELINE_OFFSET_EM = 0.1
_MAX_FORMULA_OFFSET_EM = 0.9
_MAX_FORMULA_FRAGMENTS = 50
_SAMPLE_LETTERS = 200
_MAX_INDEX_SIZE_RATIO = 0.8


class _Fragment(NamedTuple):
    block: BlockStruct
    line: LineStruct
    chars: list[CharStruct]
    text: str
    anchor: CharStruct
    """The first right-to-left letter, or else the middle character."""
    is_rtl: bool

    def measure_offset_em(self, other: _Fragment) -> float:
        """Return the distance from the baseline of `other`."""
        offset_pt = min(abs(self.anchor.y - other.anchor.y), abs(self.chars[0].y - other.anchor.y))
        return float(offset_pt / (other.anchor.size or 1))

    def covers_text_of(self, other: _Fragment) -> bool:
        """Return whether this lies on glyphs of `other` that are on either baseline. An index may."""
        is_index = self.anchor.size < _MAX_INDEX_SIZE_RATIO * other.anchor.size
        return any(
            self.line.x0 < (char.left_x + char.right_x) / 2 < self.line.x1
            and min(abs(char.y - other.anchor.y), abs(char.y - self.anchor.y))
            <= 2 * _MAX_BASELINE_OFFSET_EM * char.size
            and (_RTL_LETTER.match(character) if is_index else character.isalnum())
            for char, character in zip(other.chars, other.text, strict=True)
        )


def merge_line_fragments(stext: mupdf.FzStextPage) -> None:
    """MuPDF starts a new line at each jump of the pen: between runs, fonts and the parts of a formula."""
    for row in _group_into_rows(list(_iter_fragments(stext))):
        fragments_by_line = {id(fragment.line): fragment for fragment in row}
        max_gap_em = inf if _is_justified(row) else _MAX_GAP_EM
        for lines in group_adjacent_lines([fragment.line for fragment in row], max_gap_em):
            fragments = [fragments_by_line[id(line)] for line in lines]
            text = "".join(fragment.text for fragment in fragments)
            if len(fragments) > 1 and may_contain_rtl(text) and not _is_overprinted(fragments):
                _merge_fragments(stext, fragments)


def move_leading_marks(stext: mupdf.FzStextPage) -> None:
    """MuPDF appends the marks that begin a line in paint order to the preceding line."""
    if _is_painted_leftwards(stext):  # Then each mark follows its base.
        return
    for line, next_line in pairwise(iter_lines(stext)):
        chars = list(line.iter_chars())
        match = _RTL_MARKS.search(_get_text(chars))
        if match and match.start() and chars[0].x <= chars[match.start() - 1].x:
            link_chars(line, chars[: match.start()])
            marks, next_chars = chars[match.start() :], list(next_line.iter_chars())
            for mark in marks:
                mark.x = mark.left_x = mark.right_x = next_line.x0
                mark.y = next_chars[0].y if next_chars else mark.y
            link_chars(next_line, marks + next_chars)


def group_adjacent_lines(row: Sequence[LineStruct], max_gap_em: float) -> list[list[LineStruct]]:
    """Split `row` at its column gaps. Each group keeps the order of `row`."""
    max_gap_pt = max_gap_em * CharStruct.from_address(row[0].first_char).size
    group_starts, right = [], -inf
    for line in sorted(row, key=lambda line: line.x0):
        if line.x0 - right > max_gap_pt:
            group_starts.append(line.x0)
        right = max(right, line.x1)
    groups = defaultdict(list)
    for line in row:
        groups[bisect(group_starts, line.x0)].append(line)
    return list(groups.values())


def extend_box(target: LineStruct | BlockStruct, line: LineStruct) -> None:
    target.x0, target.x1 = min(target.x0, line.x0), max(target.x1, line.x1)


def _iter_fragments(stext: mupdf.FzStextPage) -> Iterator[_Fragment]:
    for block in iter_blocks(stext):
        for line in block.iter_lines():
            if line.first_char and line.direction_x > 0.99:
                text = _get_text(chars := list(line.iter_chars()))
                letter = _RTL_LETTER.search(text)
                yield _Fragment(
                    block,
                    line,
                    chars,
                    text,
                    chars[letter.start() if letter else len(chars) // 2],
                    bool(letter),
                )


def _group_into_rows(fragments: Sequence[_Fragment]) -> Iterator[Sequence[_Fragment]]:
    """Yield each right-to-left fragment with the consecutive fragments around it that share its row.

    On a right-to-left page these include the parts of formulas, which may be off the baseline.
    """
    text = "".join(fragment.text for fragment in fragments)
    is_rtl_page = 3 * len(_RTL_LETTER.findall(text)) > sum(map(str.isalpha, text))

    def is_in_row(fragment: _Fragment, rtl_fragment: _Fragment) -> bool:
        may_be_formula = is_rtl_page and not fragment.is_rtl
        max_offset_em = _MAX_FORMULA_OFFSET_EM if may_be_formula else _MAX_BASELINE_OFFSET_EM
        return fragment.measure_offset_em(rtl_fragment) <= max_offset_em

    end = 0
    for index, fragment in enumerate(fragments):
        if index >= end and fragment.is_rtl:
            start = index
            while start > end and is_in_row(fragments[start - 1], fragment):
                start -= 1
            end = index + 1
            while end < len(fragments) and is_in_row(fragments[end], fragment):
                end += 1
            yield _remove_overlays(fragments[start:end], fragment)


def _remove_overlays(row: Sequence[_Fragment], rtl_fragment: _Fragment) -> list[_Fragment]:
    """Omit the fragments off the baseline that belong to another row or are a shadow."""
    is_aligned = [fragment.measure_offset_em(rtl_fragment) <= _MAX_BASELINE_OFFSET_EM for fragment in row]
    aligned_fragments = list(compress(row, is_aligned))
    if len(row) > _MAX_FORMULA_FRAGMENTS:  # Bounds the quadratic comparison.
        return aligned_fragments
    return [
        fragment
        for fragment, aligned in zip(row, is_aligned, strict=True)
        if aligned or not any(map(fragment.covers_text_of, aligned_fragments))
    ]


def _is_justified(row: Sequence[_Fragment]) -> bool:
    """Return whether `row` is single words with spaces and equal gaps, unlike the cells of a table."""
    if len(row) < 3 or any(len(fragment.text.split()) != 1 for fragment in row):
        return False
    lines = sorted((fragment.line for fragment in row), key=lambda line: line.x0)
    gaps = [right.x0 - left.x1 for left, right in pairwise(lines)]
    space_count = sum(" " in fragment.text for fragment in row)
    return space_count >= len(gaps) and bool(max(gaps) - min(gaps) < 0.05 * row[0].anchor.size)


def _merge_fragments(stext: mupdf.FzStextPage, fragments: Sequence[_Fragment]) -> None:
    chars = list(fragments[0].chars)
    for previous, fragment in pairwise(fragments):
        upper, lower = previous.chars[-1], fragment.chars[0]
        if lower.y - upper.y > lower.size / 2 and fragment.line.x0 < upper.x + lower.size / 4:
            chars.append(separator := lower.copy_into(stext))
            separator.code_point = ord(FRACTION_SEPARATOR)
        chars += fragment.chars
    target = next((fragment for fragment in fragments if fragment.is_rtl), fragments[0])
    link_chars(target.line, chars)
    for fragment in fragments:
        if fragment is not target:
            extend_box(target.line, fragment.line)
            extend_box(target.block, fragment.line)
            fragment.line.first_char = None
            unlink_line(stext, fragment.block, fragment.line)


def _is_painted_leftwards(stext: mupdf.FzStextPage) -> bool:
    """Return whether the right-to-left letters are painted in logical order, as Pango does."""
    chars = (char for line in iter_lines(stext) for char in line.iter_chars())
    letters = list(
        islice((char for char in chars if _RTL_LETTER.match(chr(char.code_point))), _SAMPLE_LETTERS)
    )
    return sum(second.x < first.x for first, second in pairwise(letters)) > 0.6 * len(letters)


def _is_overprinted(fragments: Sequence[_Fragment]) -> bool:
    """Return whether a fragment repeats another at an overlapping position, as in imitated bold."""
    spans = sorted((fragment.text, fragment.line.x0, fragment.line.x1) for fragment in fragments)
    return any(
        text == next_text and next_left < (left + right) / 2
        for (text, left, right), (next_text, next_left, _) in pairwise(spans)
    )


def _get_text(chars: Iterable[CharStruct]) -> str:
    return "".join([chr(char.code_point) for char in chars])
