"""Removes running heads, page numbers and line numbers from pages."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from operator import attrgetter
from statistics import median

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.intervals import Interval
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine
from blobproc_assets.derive.pdf.repair.line_numbers import is_running_text

_NOT_LETTERS = (string.digits + string.punctuation + " ").encode()
_PAGE_NUMBER = re.compile(r"(?i)[-–—|\[( ]*(?:page |p\. ?)?(\d{1,5})(?: ?(?:of|/) ?\d+)?[-–—|\]) ]*")
_PLAIN_PAGE_NUMBER = re.compile(
    r"(?:(?:[A-Z]{1,2}|\d{1,2}) ?- ?)?\d{1,4}|[ivx]{1,6}|(?i:page) \d+(?: of \d+)?"
)
_DELIMITED_PAGE_NUMBER = re.compile(r"\d{1,4}(?: +[|•] |  +[^a-z]+$)|.*(?: [|•] | {2}) *\d{1,4}$")
_MARGIN_RATIO = 0.19  # of the page height; the margin of a book-sized text area on A4
_EDGE_RATIO = 0.09
_FREQUENT_RATIO = 0.3  # of the pages; heads can alternate between odd and even pages


@dataclass(frozen=True, slots=True)
class _Margins:
    page: PageLayout
    lines: list[StyledLine]
    outer_groups: list[list[StyledLine]]  # the first and last lines of the page, if a gap detaches them
    text_size: float
    text_extent: Interval  # the first and last baselines without `outer_groups`

    @classmethod
    def from_page(cls, page: PageLayout, default_size: float) -> _Margins:
        lines = sorted(page.lines, key=attrgetter("y"))
        top, bottom = _MARGIN_RATIO * page.height, (1 - _MARGIN_RATIO) * page.height
        groups = [_take_detached_lines(lines), _take_detached_lines(lines[::-1])]
        if len(lines) > 30:  # The text area of a full page can have wider margins.
            top, bottom = (
                max([top, *(line.y for line in groups[0])]),
                min([bottom, *(line.y for line in groups[1])]),
            )
        margin_lines = [line for line in lines if not top < line.y < bottom]
        sizes = sorted([line.style.size for line in lines if len(line.text) > 20])
        inner_lines = lines[len(groups[0]) : len(lines) - len(groups[1])]
        extent = (inner_lines[0].y, inner_lines[-1].y) if inner_lines else (page.height / 2, page.height / 2)
        return cls(page, margin_lines, groups, sizes[len(sizes) // 2] if sizes else default_size, extent)

    def is_outermost(self, line: StyledLine) -> bool:
        """Return whether `line` is in a detached first or last row."""
        return any(
            line in group and abs(group[-1].y - group[0].y) < line.style.size / 2
            for group in self.outer_groups
        )

    def is_small(self, line: StyledLine) -> bool:
        return line.style.size < 1.15 * self.text_size

    def is_at_edge(self, line: StyledLine) -> bool:
        return not _EDGE_RATIO * self.page.height < line.y < (1 - _EDGE_RATIO) * self.page.height


def strip_headers_footers(pages: Sequence[PageLayout]) -> tuple[list[PageLayout], list[StyledLine]]:
    """Return `pages` without headers, footers and line numbers, and the removed running heads."""
    if not pages:
        return [], []
    if line_numbers := _find_line_numbers(pages):
        pages = _remove_lines(pages, line_numbers)
    sizes = [line.style.size for page in pages for line in page.lines[5:8] if len(line.text) > 20]
    default_size = median(sizes or [12])
    margins = [_Margins.from_page(page, default_size) for page in pages]
    text_area = _measure_text_area(margins)
    repeated_lines = [*_find_repeated_lines(margins, text_area), *_find_section_heads(margins, text_area)]
    numbered_heads = list(_find_numbered_heads(margins))
    removed_lines = {*numbered_heads, *_find_page_numbers(margins, text_area), *_find_margin_notes(pages)}
    inner_lines = set(_find_inner_lines(margins, removed_lines.union(repeated_lines)))
    outer_lines = [line for line in repeated_lines if line not in inner_lines]
    stripped_pages = _remove_lines(pages, removed_lines.union(outer_lines))
    return _remove_margin_stamps(stripped_pages), list(dict.fromkeys(outer_lines + numbered_heads))


def _remove_lines(pages: Sequence[PageLayout], lines: set[StyledLine]) -> list[PageLayout]:
    """Return `pages` without `lines`, and without the tables that consist of them."""
    return [
        replace(
            page,
            lines=[line for line in page.lines if line not in lines],
            tables=[region for region in page.tables if not lines.issuperset(region.lines)],
        )
        for page in pages
    ]


def _find_inner_lines(margins: Sequence[_Margins], head_lines: set[StyledLine]) -> Iterator[StyledLine]:
    """Yield the `head_lines` that other text separates from the page edge, such as the labels of a form."""
    for margin in margins:
        middle = margin.page.height / 2
        baselines = [
            line.y
            for line in margin.lines
            if line not in head_lines and (not margin.is_at_edge(line) or lexicon.CAPTION.match(line.text))
        ]
        top, bottom = min([middle, *baselines]), max([middle, *baselines])
        yield from (line for line in margin.lines if top + 3 < line.y < bottom - 3 and line in head_lines)


def _take_detached_lines(lines: Sequence[StyledLine]) -> list[StyledLine]:
    """Return the `lines` before the first vertical gap, if they are at most three lines high."""
    for index, (previous, line) in enumerate(pairwise(lines[:12]), 1):
        if abs(previous.y - lines[0].y) > 3 * previous.style.size:
            return []
        if abs(line.y - previous.y) > 1.7 * previous.style.size:
            return list(lines[:index])
    return list(lines) if len(lines) < 3 else []


def _find_repeated_lines(margins: Sequence[_Margins], text_area: Interval) -> Iterator[StyledLine]:
    """Yield lines whose letters repeat at one height on several pages, or on two at the page edge.

    A line that is on few pages must also be outermost and small, unlike a repeated note or slide title.
    """
    text_top, text_bottom = text_area
    groups: dict[tuple[bytes, int], list[tuple[_Margins, StyledLine]]] = defaultdict(list)
    for margin in margins:
        for line in margin.lines:
            if len(letter_key := _get_letter_key(line)) > 2 and not line.runs[0][1].superscript:
                groups[letter_key, round(line.style.size)].append((margin, line))
    for occurrences in groups.values():
        if occurrences[0][0] is occurrences[-1][0]:  # on one page only
            continue
        margin, line = occurrences[len(occurrences) // 2]
        if (
            lexicon.CAPTION.match(line.text)
            or lexicon.CHAPTER_WORD.fullmatch(line.text)
            or _is_table_cell(line, margin.page)
        ):
            continue
        heights = Counter(height for height, _ in {(round(line.y / 4), line.page) for _, line in occurrences})
        text_counts = Counter(line.text for _, line in occurrences)
        for margin, line in occurrences:
            if text_counts[line.text] == 1 and not (margin.is_small(line) or margin.is_at_edge(line)):
                continue  # a numbered heading, such as "Exercise 3"
            repeat_count = sum(heights[round(line.y / 4) + offset] for offset in (-1, 0, 1))
            is_large = line.style.size > max(1.3 * margin.text_size, 14)
            if repeat_count >= (2 if margin.is_at_edge(line) else max(3, min(len(margins) // 4, 6))) and (
                repeat_count > (0.6 if is_large else _FREQUENT_RATIO) * len(margins)
                or (margin.is_outermost(line) and not is_large and not text_top < line.y < text_bottom)
            ):
                yield line


def _measure_text_area(margins: Sequence[_Margins]) -> Interval:
    """Return the top and bottom that the text of a fifth of the pages reaches, without detached rows."""
    tops, bottoms = map(sorted, zip(*(margin.text_extent for margin in margins), strict=True))
    return tops[len(tops) // 5] - 3, bottoms[-1 - len(bottoms) // 5] + 3


def _find_section_heads(margins: Sequence[_Margins], text_area: Interval) -> Iterator[StyledLine]:
    """Yield running heads that name the current section, and so can be unique.

    They share their height and style with the heads of many other pages, most of which do repeat.
    """
    text_top, text_bottom = text_area
    groups: dict[tuple[int, Style], list[StyledLine]] = defaultdict(list)
    for margin in margins[1:]:
        for line in chain.from_iterable(margin.outer_groups):
            if not text_top < line.y < text_bottom and margin.is_small(line) and margin.is_outermost(line):
                groups[round(line.y), line.style].append(line)
    for lines in groups.values():
        if len({line.page for line in lines}) > max(5, _FREQUENT_RATIO * len(margins)):
            text_lines = [line for line in lines if len(_get_letter_key(line)) > 2]
            if len({line.text for line in text_lines}) < 0.6 * len(text_lines):
                yield from (line for line in text_lines if not lexicon.CAPTION.match(line.text))


def _find_numbered_heads(margins: Sequence[_Margins]) -> Iterator[StyledLine]:
    """Yield the detached lines at a page's edge that carry its number. These need no repetition."""
    for margin in margins:
        for group in margin.outer_groups:
            is_lone_footer = len(group) == 1 and group[0].y > (1 - _MARGIN_RATIO) * margin.page.height
            if all((is_lone_footer or margin.is_at_edge(line)) and margin.is_small(line) for line in group):
                yield from _select_numbered_row(sorted(group, key=attrgetter("left")), margin)


def _select_numbered_row(lines: list[StyledLine], margin: _Margins) -> list[StyledLine]:
    for line in lines:
        row = [other for other in lines if abs(other.y - line.y) < 3]
        if line.style.size < 0.95 * margin.text_size and _DELIMITED_PAGE_NUMBER.match(line.text):
            return row
        if (
            _PLAIN_PAGE_NUMBER.fullmatch(line.text)
            and all(
                other is line or max(other.left - line.right, line.left - other.right) > 4 * line.style.size
                for other in row
            )
            and (len(row) == 1 or _is_within_text_width(line, margin.page))
            and not _is_in_number_column(line, margin.page)
        ):
            return row
    return []


def _is_within_text_width(number: StyledLine, page: PageLayout) -> bool:
    """Return False for a `number` in the side margin, where it can share a baseline with the body text."""
    tolerance = 1.5 * number.style.size
    return any(
        line.left - tolerance < number.right
        and number.left < line.right + tolerance
        and abs(line.y - number.y) > 3
        and len(line.text) > 30
        for line in page.lines
    )


def _is_in_number_column(number: StyledLine, page: PageLayout) -> bool:
    return any(
        line is not number
        and abs(line.right - number.right) < 2
        and len(line.text) < 12
        and line.text[-1].isdigit()
        for line in page.lines
    )


def _get_letter_key(line: StyledLine) -> bytes:
    return line.text[:36].encode().translate(None, _NOT_LETTERS)[:20]


def _is_table_cell(cell: StyledLine, page: PageLayout) -> bool:
    """Return whether the text of `cell` also repeats within its column of `page`."""
    letter_key = _get_letter_key(cell)
    column = (line for line in page.lines if line.left == cell.left and line.style is cell.style)
    return sum(_get_letter_key(line) == letter_key for line in column) > 2


def _find_page_numbers(margins: Sequence[_Margins], text_area: Interval) -> Iterator[StyledLine]:
    """Yield numbers that have a constant offset from the page index, or are isolated at the page edge."""
    text_top, text_bottom = text_area
    by_offset: dict[tuple[int, int], list[tuple[_Margins, StyledLine]]] = defaultdict(list)
    for margin in margins:
        for line in margin.lines:
            if len(line.text) < 18 and (number := _PAGE_NUMBER.fullmatch(line.text)):
                by_offset[int(number[1]) - line.page, round(line.y / 20)].append((margin, line))
                if margin.is_at_edge(line) and [line] in margin.outer_groups:
                    yield line
    for numbers in by_offset.values():
        if numbers[0][0] is not numbers[-1][0]:
            is_frequent = len(numbers) > _FREQUENT_RATIO * len(margins)
            yield from (
                line
                for margin, line in numbers
                if is_frequent or (margin.is_outermost(line) and not text_top < line.y < text_bottom)
            )


def _remove_margin_stamps(pages: list[PageLayout]) -> list[PageLayout]:
    """Return `pages` without the rotated text that repeats on most of them, except on the first."""
    counts = Counter(text for page in pages[1:] for text in set(page.rotated_text))
    stamps = {text for text, count in counts.items() if count > max(1, 0.6 * len(pages))}
    if not stamps:
        return pages
    return pages[:1] + [
        replace(page, rotated_text=[text for text in page.rotated_text if text not in stamps])
        for page in pages[1:]
    ]


def _find_margin_notes(pages: Sequence[PageLayout]) -> Iterator[StyledLine]:
    """Yield watermarks, and notes beside the text area, that repeat at one position on most pages."""
    groups: dict[tuple[str, float, float], list[StyledLine]] = defaultdict(list)
    for page in pages if len(pages) > 3 else ():
        long_lines = [line for line in page.lines if len(line.text) > 45]
        text_left = min([line.left for line in long_lines], default=0)
        text_right = max([line.right for line in long_lines], default=page.width)
        for line in page.lines:
            if line.right < text_left or line.left > text_right or line.style.size > 30:
                groups[line.text, line.left, line.y].append(line)
    for lines in groups.values():
        if len({line.page for line in lines}) > max(3, 0.6 * len(pages)):
            yield from lines


def _find_line_numbers(pages: Sequence[PageLayout]) -> set[StyledLine]:
    """Return manuscript line numbers, if at least 35% of `pages` number every line or every fifth."""
    number_columns = [column for page in pages if (column := _find_number_column(page))]
    if len(number_columns) < 0.35 * len(pages):
        return set()
    right_edges = {
        round(line.right) + tolerance
        for lines in number_columns
        for line in lines
        for tolerance in (-1, 0, 1)
    }
    return {line for page in pages for line in _get_numeric_lines(page) if round(line.right) in right_edges}


def _get_numeric_lines(page: PageLayout) -> list[StyledLine]:
    return [line for line in page.lines if line.text.isdecimal() and len(line.text) < 6]


def _find_number_column(page: PageLayout) -> list[StyledLine]:
    """Return the right-aligned numbers on `page` that increase by 1 or 5 beside most rows of its prose."""
    numerals = _get_numeric_lines(page)
    if len(numerals) < 4:
        return []
    steps = [
        (line, step)
        for previous, line in pairwise(
            sorted(numerals, key=lambda line: (line.right > page.width / 2, line.y))
        )
        if (step := int(line.text) - int(previous.text)) in (1, 5) and abs(line.right - previous.right) < 8
    ]
    row_count = len({round(line.y / 6) for line in page.lines})
    if len(steps) <= 2 or sum(step for _, step in steps) <= 0.6 * row_count:
        return []
    is_prose = is_running_text([line.text for line in page.lines], is_likely=False)
    return [line for line, _ in steps] if is_prose else []
