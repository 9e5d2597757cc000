"""Line positions, and the detection of overprinted text and interleaved columns.

Each check starts with a cheap test on the plain text.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, islice, pairwise, starmap
from statistics import median
from typing import Any, NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.pdf.structs import BlockStruct, iter_blocks, iter_lines, view_page

_MIN_ROWS = 4
_COLUMN_LINE_CHARS = frozenset(range(12, 76))
_WORDS = re.compile(r"[^\W\d_]{3}|[\u3041-\ud7a3]")  # Excludes the numbers and symbols of tables.
_OVERPRINT_OFFSET_PT = 1.5
_MAX_SHADOW_OFFSET = 0.2  # As a fraction of the line height.
_LINE = re.compile(".+")


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_rect(cls, rectangle: Any) -> Box:
        return cls(rectangle.x0, rectangle.y0, rectangle.x1, rectangle.y1)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    def __and__(self, other: Box) -> Box:
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def __or__(self, other: Box) -> Box:
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))


class TextLine(NamedTuple):
    box: Box
    text: str


def get_line_boxes(stext: mupdf.FzStextPage) -> list[Box]:
    return [Box(line.x0, line.y0, line.x1, line.y1) for line in iter_lines(stext)]


def get_lines(stext: mupdf.FzStextPage, text: str) -> list[TextLine]:
    """Pair the lines of MuPDF's plain `text` with their boxes. Return [] if a glyph maps to a newline."""
    boxes = get_line_boxes(stext)
    texts = list(filter(None, text.split("\n")))
    return list(map(TextLine, boxes, texts)) if len(boxes) == len(texts) else []


def is_overprinted(stext: mupdf.FzStextPage, text: str) -> bool:
    """Whether text is printed over itself, to fake bold or a shadow."""
    texts = list(filter(None, text.split("\n")))
    adjacent_repeats = compress(texts, map(str.startswith, texts[1:], texts))
    mostly_repeats = sum(map(len, set(texts))) < len(text) * 0.55
    if not (mostly_repeats or any(map(_WORDS.search, adjacent_repeats))):
        return False
    lines = get_lines(stext, text)
    positions = sorted((line.box.top, line.box.left, line.text) for line in lines)
    return any(starmap(_is_shadow, pairwise(lines))) or any(
        next_top - top < _OVERPRINT_OFFSET_PT
        and abs(next_left - left) < _OVERPRINT_OFFSET_PT
        and len(words.strip()) > 1
        and (words.startswith(next_words) or next_words.startswith(words))
        for (top, left, words), (next_top, next_left, next_words) in pairwise(positions)
    )


def find_shadow_offsets(stext: mupdf.FzStextPage, text: str) -> list[int]:
    """Return the offset in `text` of each line that the next repeats at nearly the same position."""
    offsets = (match.start() for match in _LINE.finditer(text))
    return list(compress(offsets, starmap(_is_shadow, pairwise(get_lines(stext, text)))))


def _is_shadow(line: TextLine, next_line: TextLine) -> bool:
    if line.text != next_line.text or not _WORDS.search(line.text):
        return False
    offset_pt = max(abs(line.box.left - next_line.box.left), abs(line.box.top - next_line.box.top))
    return offset_pt < _MAX_SHADOW_OFFSET * min(line.box.width, line.box.height)


def sort_into_reading_order(stext: mupdf.FzStextPage, text: str) -> str:
    """Return `text` in content stream order, but separate prose columns that are written row by row."""
    column_char_count = sum(filter(_COLUMN_LINE_CHARS.__contains__, map(len, text.split("\n"))))
    if column_char_count < len(text) * 0.4:
        return text
    page_width = Box.from_rect(view_page(stext)).width
    wide_blocks = (block for block in iter_blocks(stext) if block.x1 - block.x0 >= page_width / 2)
    if not any(_starts_with_row(block, page_width) for block in wide_blocks):
        return text
    lines = get_lines(stext, text)
    line_groups, consumed_count = [], 0
    for start, end in _find_row_ranges(lines, page_width):
        if columns := _split_prose_columns(lines[start:end]):
            line_groups += [lines[consumed_count:start], *columns]
            consumed_count = end
    if not line_groups:
        return text
    line_groups.append(lines[consumed_count:])
    return "".join(map(_join_lines, line_groups))


def _starts_with_row(block: BlockStruct, page_width: float) -> bool:
    if block.first_line == block.last_line:
        return False
    lines = block.iter_lines()
    if not (first := next(lines, None)) or first.x1 - first.x0 > (block.x1 - block.x0) * 0.7:
        return False
    boxes = list(map(Box.from_rect, (first, *islice(lines, 3))))
    return any(_are_side_by_side(*pair, page_width) for pair in pairwise(boxes))


def _are_side_by_side(first: Box, second: Box, page_width: float) -> bool:
    return (
        second.left > first.right
        and abs(second.top - first.top) < first.height
        and min(first.width, second.width) > page_width * 0.18
    )


def _find_row_ranges(lines: Sequence[TextLine], page_width: float) -> Iterator[tuple[int, int]]:
    """Yield the index ranges of lines that alternate across a gutter, including single-column tails."""
    start = 0
    while start < len(lines) - 1:
        first, second = lines[start].box, lines[start + 1].box
        if not _are_side_by_side(first, second, page_width):
            start += 1
            continue
        gutter, end = second.left - first.height, start + 2
        while end < len(lines) and _continues_rows(lines[end - 1].box, lines[end].box, gutter):
            end += 1
        yield start, end
        start = end


def _continues_rows(previous: Box, box: Box, gutter: float) -> bool:
    spans_gutter = box.left < gutter - 2 * box.height and box.right > gutter + box.height
    return not spans_gutter and -2 * box.height < box.top - previous.top < 4 * box.height


def _split_prose_columns(lines: Sequence[TextLine]) -> list[list[TextLine]]:
    """Group `lines` by column. Return [] for a table, whose rows must stay together."""
    edges, right_edge = [], float("-inf")
    for box in sorted(line.box for line in lines):
        if box.left > right_edge:
            edges.append(box.left)
        right_edge = max(right_edge, box.right)
    spans = pairwise([*edges, float("inf")])
    columns = [[line for line in lines if left <= line.box.left < right] for left, right in spans]
    return columns if len(columns) > 1 and all(map(_is_prose, columns)) else []


def _is_prose(column: Sequence[TextLine]) -> bool:
    """Prose has lines of nearly full width, and most of them start in mid-sentence."""
    if len(column) < _MIN_ROWS:
        return False
    widths = [line.box.width for line in column]
    capitalized_count = sum(line.text[0].isupper() or line.text[0].isdigit() for line in column)
    return median(widths) > max(widths) * 0.75 and capitalized_count < len(column) * 0.6


def _join_lines(lines: Sequence[TextLine]) -> str:
    if not lines:
        return ""
    ends = [
        "\n\n" if abs(lower.box.top - upper.box.top) > 1.5 * upper.box.height else "\n"
        for upper, lower in pairwise(lines)
    ]
    return "".join(line.text + end for line, end in zip(lines, [*ends, "\n\n"], strict=True))
