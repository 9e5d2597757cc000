"""Fragments: the pieces of a line that can be the text of separate cells."""

import re
from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from operator import attrgetter, itemgetter

from pymupdf import mupdf

from blobproc_assets.derive.layout.intervals import merge_intervals
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.text_flow import is_right_to_left
from blobproc_assets.derive.pdf.structs import CharStruct, LineStruct, iter_lines

NO_SOURCE = -1  # as the `source_index` of a line that must not be split
BULLET = re.compile(r"[•◦▪■□●○‣⁃∙·➢➤►▶❖♦◆\ue000-\uf8ff\ufffd]")
_VALUE = re.compile(r"\W*\d(?!.*[^\W\d_]{3})")
# The radical sign, which serves as a check mark, hangs from its baseline in these fonts.
_TEX_SYMBOL_FONT = re.compile(r"(?i)CMB?SY|LMMathSym|MTSY|[tp]xsy")
_SPACES = frozenset(map(ord, " \t\xa0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u3000"))
LONG_LINE_EM = 13
_ROW_TOLERANCE_EM = 0.42
MIN_CELL_GAP_EM = 0.7
_get_y, _get_left = attrgetter("y"), attrgetter("left")


@dataclass(slots=True, eq=False)
class Fragment:
    text: str
    left: float
    right: float
    y: float  # the baseline
    size: float
    line: StyledLine
    column: int = 0
    last_column: int = 0

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def center_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def middle_y(self) -> float:
        return self.y - 0.3 * self.size

    @property
    def is_long(self) -> bool:
        return self.right - self.left > LONG_LINE_EM * self.size

    def overlaps(self, other: Fragment) -> bool:
        return self.left < other.right and other.left < self.right


type TextRow = list[Fragment]
"""Fragments on one baseline, from left to right."""


def is_value(text: str) -> bool:
    """Return whether `text` is numeric, such as `12`, `-0.4**`, `3 (5%)` or `1.2 ± 0.1`."""
    return bool(_VALUE.match(text))


def group_rows(fragments: Iterable[Fragment]) -> list[TextRow]:
    rows: list[TextRow] = []
    row: TextRow = []
    y, size = -inf, 0.0
    for fragment in sorted(fragments, key=_get_y):
        offset = fragment.y - y
        if offset > _ROW_TOLERANCE_EM * size and offset > _ROW_TOLERANCE_EM * fragment.size:
            rows.append(row := [])
            size = 0.0
        if fragment.size > 1.1 * size:  # A superscript does not determine the baseline.
            y, size = fragment.y, fragment.size
        row.append(fragment)
    for row in rows:
        if len(row) > 1:
            row.sort(key=_get_left)
    return rows


def join_fragments(first: Fragment, second: Fragment) -> Fragment:
    separator = " " if second.left - first.right > 0.1 * first.size or first.line is second.line else ""
    main = second if second.size > 1.1 * first.size or BULLET.fullmatch(first.text) else first
    right = max(first.right, second.right)
    return Fragment(first.text + separator + second.text, first.left, right, main.y, main.size, main.line)


class WordReader:
    """Splits lines into words. Reading glyph positions is slow, so callers select the lines."""

    def __init__(self, stext: mupdf.FzStextPage) -> None:
        self._stext = stext

    @cached_property
    def _structs(self) -> list[LineStruct]:
        return list(iter_lines(self._stext))

    def read_words(self, line: StyledLine) -> list[Fragment]:
        """Return the words of `line`, or all of it as one word if its glyphs do not match its text."""
        texts, size = line.text.split(), line.style.size
        has_spaces = len(texts) > 1 or len(line.text) * size < line.right - line.left
        if is_right_to_left(line.text) and line.source_index != NO_SOURCE:
            if phrases := _split_at_gaps(line, self._structs[line.source_index]):
                return phrases
        elif has_spaces and line.source_index != NO_SOURCE:
            extents = _measure_words(self._structs[line.source_index])
            if len(extents) == len(texts) and extents == sorted(extents):
                return [
                    Fragment(text, left, right, line.y, size, line)
                    for text, (left, right) in zip(texts, extents, strict=True)
                ]
        is_raised = line.text == "√" and _TEX_SYMBOL_FONT.search(line.style.font)
        return [
            Fragment(
                line.text, line.left, line.right, line.y + 0.7 * size if is_raised else line.y, size, line
            )
        ]


def _split_at_gaps(line: StyledLine, struct: LineStruct) -> list[Fragment]:
    """Return the phrases of a right-to-left `line`, from the left, or none if its glyphs do not match.

    MuPDF does not end a line where the direction changes, so a number joins the cell beside it.
    """
    glyphs, address = [], struct.first_char
    while address:
        char = CharStruct.from_address(address)
        if char.code_point not in _SPACES:
            glyphs.append((char.x, char.x + abs(char.right_x - char.left_x)))
        address = char.next
    characters, size = re.findall(r"\S\s*", line.text), line.style.size
    if len(characters) != len(glyphs):
        return []
    extents = merge_intervals(glyphs, MIN_CELL_GAP_EM * size)
    texts: dict[tuple[float, float], str] = defaultdict(str)
    for character, (left, _) in zip(characters, glyphs, strict=True):
        texts[extents[bisect(extents, left, key=itemgetter(0)) - 1]] += character
    return [Fragment(texts[extent].strip(), *extent, line.y, size, line) for extent in extents]


def _measure_words(line: LineStruct) -> list[tuple[float, float]]:
    extents = []
    first = last = None
    address, view = line.first_char, CharStruct.from_address
    while address:
        char = view(address)
        if char.code_point not in _SPACES:
            first, last = first or char, char
        elif first and last:
            extents.append((first.x, last.x + last.right_x - last.left_x))
            first = None
        address = char.next
    if first and last:
        extents.append((first.x, last.x + last.right_x - last.left_x))
    return extents


class FragmentIndex:
    """Range queries over the fragments of a page."""

    def __init__(self, fragments: Sequence[Fragment]) -> None:
        self.fragments = fragments

    @cached_property
    def _index(self) -> tuple[list[Fragment], list[float]]:
        positions = {fragment: fragment.middle_y for fragment in self.fragments}
        return sorted(positions, key=positions.__getitem__), sorted(positions.values())

    def select(self, left: float, top: float, right: float, bottom: float) -> list[Fragment]:
        """Return the fragments from `top` to `bottom` that overlap the range from `left` to `right`."""
        fragments, positions = self._index
        band = fragments[bisect_left(positions, top) : bisect_left(positions, bottom)]
        return [fragment for fragment in band if fragment.left < right and left < fragment.right]
