"""The text of a page, classified and indexed for the search for tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, chain, zip_longest
from math import inf
from operator import attrgetter

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.monospace import CONSOLE_LINE, find_monospaced_fonts
from blobproc_assets.derive.layout.tables.fragments import (
    BULLET,
    MIN_CELL_GAP_EM,
    Fragment,
    FragmentIndex,
    TextRow,
)
from blobproc_assets.derive.layout.tables.rules import Drawing, select_rules
from blobproc_assets.derive.pdf.geometry import Box

_LIST_LABEL = re.compile(rf"{BULLET.pattern}|[-–—*o]|[(\[]?(?:\d{{1,3}}|[a-zA-Z]|[ivx]+)[.)\]]|(?:\d+\.)+")
_SECTION_NUMBER = re.compile(r"\d+(?:\.\d+)+\.?")
_MIN_PARAGRAPH_LINES = 3
_MAX_CELL_LINES = 4
_MAX_CAPTION_LINES = 12
_CAPTION_DISTANCE_EM = 5
_get_line = attrgetter("line")


class Ruling(IntEnum):
    NONE = 0
    HORIZONTAL = 1
    GRID = 2


@dataclass(frozen=True, slots=True)
class Candidate:
    box: Box
    lines: list[StyledLine]
    ruling: Ruling
    has_table_caption: bool
    has_figure_caption: bool


class PageIndex(FragmentIndex):
    def __init__(
        self,
        lines: Sequence[StyledLine],
        fragments: Sequence[Fragment],
        paragraphs: Sequence[Sequence[Fragment]],
        drawing: Drawing,
    ) -> None:
        """`lines` and their `fragments` are in content stream order."""
        super().__init__(fragments)
        self.lines = lines
        self.drawing = drawing
        self.paragraph_fragments = set(chain.from_iterable(paragraphs))
        self._paragraphs = paragraphs
        self.claimed_lines: set[StyledLine] = set()

    @cached_property
    def sections(self) -> dict[Fragment, int]:
        """Equal for fragments with no prose between them in the content stream, as those of a table are."""
        prose = set(chain.from_iterable(part for part in self._paragraphs if len(part) > _MAX_CELL_LINES))
        return dict(zip(self.fragments, accumulate(map(prose.__contains__, self.fragments)), strict=True))

    @cached_property
    def monospaced_fonts(self) -> frozenset[str]:
        return find_monospaced_fonts(self.lines)

    @cached_property
    def code_fonts(self) -> frozenset[str]:
        """The monospaced fonts, unless the page is typewritten: only its number is in another font."""
        fonts = self.monospaced_fonts
        has_code = fonts and any(
            (CONSOLE_LINE.match if line.style.font in fonts else lexicon.WORD.search)(line.text)
            for line in self.lines
        )
        return fonts if has_code else frozenset()

    @property
    def has_table_caption(self) -> bool:
        return any(label["table"] for label in self._caption_labels.values())

    @cached_property
    def _caption_labels(self) -> dict[Fragment, re.Match[str]]:
        return dict(_iter_caption_fragments(self.fragments, self.drawing))

    def is_any_reserved(self, fragments: Sequence[Fragment]) -> bool:
        """Return whether one of `fragments` is in a caption, or in an earlier table, chart or listing."""
        return not (
            self._caption_labels.keys().isdisjoint(fragments)
            and self.claimed_lines.isdisjoint(map(_get_line, fragments))
        )

    def build_candidate(self, rows: Sequence[TextRow], box: Box, ruling: Ruling) -> Candidate:
        lines = list(dict.fromkeys(fragment.line for row in rows for fragment in row))
        margin = _CAPTION_DISTANCE_EM * rows[0][0].size
        neighbors = self.select(box.left - 2 * margin, box.top - margin, box.right, box.bottom + 0.6 * margin)
        kinds = {bool(label["table"]) for label in map(self._caption_labels.get, neighbors) if label}
        return Candidate(box, lines, ruling, True in kinds, False in kinds)


def is_list_label(text: str) -> bool:
    return (len(text) == 1 or text[-1] in ".)]") and bool(_LIST_LABEL.fullmatch(text))


def list_cells(row: TextRow) -> TextRow:
    """Return the fragments of `row` that follow a gap wide enough to separate cells, without list labels."""
    cells, right = [], -inf
    for fragment in row:
        if fragment.left - right > MIN_CELL_GAP_EM * fragment.size and not is_list_label(fragment.text):
            cells.append(fragment)
        right = fragment.right
    return cells


def is_cell_row(row: TextRow) -> bool:
    """Return whether `row` has several cells, and is not a line of each of several columns of prose."""
    return len(row) > 1 and len(cells := list_cells(row)) > 1 and not all(cell.is_long for cell in cells)


def is_section_heading(row: TextRow) -> bool:
    """Return whether `row` is a subsection number and a title, both in bold."""
    if len(row) != 2:
        return False
    number, title = row
    return (
        number.line.style.bold
        and title.line.style.bold
        and title.left - number.right < 2 * number.size
        and title.text[0].isalpha()
        and bool(_SECTION_NUMBER.fullmatch(number.text))
    )


def measure_rows(rows: Sequence[TextRow]) -> Box:
    return Box(
        min(row[0].left for row in rows),
        min(fragment.y - 0.8 * fragment.size for fragment in rows[0]),
        max(row[-1].right for row in rows),
        max(fragment.y + 0.2 * fragment.size for fragment in rows[-1]),
    )


def iter_paragraphs(fragments: Sequence[Fragment]) -> Iterator[Sequence[Fragment]]:
    """Yield each run of long lines with the line that ends it, unless the run is the text of a cell."""
    start = 0
    for end, (last, lower) in enumerate(zip_longest(fragments, fragments[1:]), 1):
        is_long = last.is_long
        if is_long and lower:
            max_pitch = 2.5 * lower.size if end - start < 2 else 1.3 * (last.y - fragments[end - 2].y)
            if (
                0 < lower.y - last.y < max_pitch
                and last.left < lower.right
                and lower.left < last.left + 3 * lower.size
            ):
                continue
        long_count = end - start - (not is_long)
        if long_count >= _MIN_PARAGRAPH_LINES and not (
            start and _is_next_cell(fragments[start - 1], fragments[start])
        ):
            yield fragments[start:end]
        start = end


def _is_next_cell(previous: Fragment, fragment: Fragment) -> bool:
    return (
        fragment.left - previous.right > MIN_CELL_GAP_EM * fragment.size
        and -fragment.size < previous.y - fragment.y < 5 * fragment.size
        and not (previous.text.isdecimal() or is_list_label(previous.text))
    )


def _iter_caption_fragments(
    fragments: Sequence[Fragment], drawing: Drawing
) -> Iterator[tuple[Fragment, re.Match[str]]]:
    """Yield the lines of each caption, with its label."""
    for start, fragment in enumerate(fragments):
        if fragment.text[0].isalpha() and (label := lexicon.CAPTION.match(fragment.text)):
            yield fragment, label
            for index in range(start + 1, min(start + _MAX_CAPTION_LINES, len(fragments) - 1)):
                previous, current, following = fragments[index - 1 : index + 2]
                is_beside_label = previous.text == label[0] and abs(current.y - previous.y) < 2
                if not (is_beside_label or _is_wrapped_line(previous, current, following, drawing)):
                    break
                yield current, label


def _is_wrapped_line(previous: Fragment, current: Fragment, following: Fragment, drawing: Drawing) -> bool:
    """Return whether `current` continues the text of `previous`, and is not the first cell of a row."""
    return (
        previous.is_long
        and 0 < current.y - previous.y < 1.45 * current.size
        and current.overlaps(previous)
        and abs(current.size - previous.size) < 0.3
        and (abs(following.y - current.y) > 0.5 * current.size or following.left < current.left)
        and not select_rules(
            drawing.horizontal, previous.y + 3, current.middle_y - 3, current.left, current.right
        )
    )
