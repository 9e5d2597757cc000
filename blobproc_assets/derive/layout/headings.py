"""Accepts heading candidates by what follows them, and by how the document uses their style."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.front_matter import find_front_matter
from blobproc_assets.derive.layout.heading_candidates import (
    DISPLAY_SIZE_RATIO,
    HeadingCandidate,
    build_candidate,
    get_bookmark_key,
    is_emphasised,
)
from blobproc_assets.derive.layout.heading_levels import assign_levels
from blobproc_assets.derive.layout.lines import Style, is_same_size, is_same_style
from blobproc_assets.derive.layout.text_blocks import LARGE_SIZE_RATIO, TextBlock, Typography
from blobproc_assets.derive.layout.text_flow import compute_lowercase_ratio

_TITLE_SIZE_RATIO = 1.4  # of the body text
_MIN_COMPLETE_OUTLINE_ENTRIES = 8  # An outline of this size is assumed to list every heading level.
_MIN_STYLE_EXAMPLES = 4  # This many headings show that a lowercase phrase in their style is one too.
_MAX_SHORT_PAGES = 2  # In a longer document, a heading style is expected to repeat.

type Outline = Sequence[tuple[int, str, int]]  # level, title, page


@dataclass(frozen=True, slots=True)
class SectionHeading:
    number: str
    length: int  # characters of the block; the remainder of a run-in heading's block is its paragraph
    is_run_in: bool
    level: int


def find_headings(
    blocks: Sequence[TextBlock], typography: Typography, outline: Outline, title: TextBlock | None
) -> dict[TextBlock, SectionHeading]:
    """Return the headings among `blocks`. A `title` above a byline is the only one of level 1."""
    body_style = typography.body
    bookmarks = {get_bookmark_key(text): level for level, text, _ in reversed(outline)}
    front_matter = find_front_matter(blocks, blocks.index(title)) if title in blocks else range(0)
    selector = _HeadingSelector(blocks, body_style, len(bookmarks) >= _MIN_COMPLETE_OUTLINE_ENTRIES)
    for index in reversed(range(len(blocks))):
        if index not in front_matter and (candidate := build_candidate(blocks, index, typography, bookmarks)):
            selector.add_candidate(candidate)
    selected = selector.select_headings()
    headings = {
        blocks[heading.index]: SectionHeading(
            heading.number, len(heading.raw_text), heading.is_run_in, level + bool(front_matter)
        )
        for heading, level in zip(selected, assign_levels(selected, bookmarks), strict=True)
    }
    if title and (front_matter or (title not in headings and _is_prominent_title(title, body_style))):
        headings[title] = SectionHeading("", len(title.text), False, 1)
    return headings


class _HeadingSelector:
    """Takes the candidates in reverse order, because a heading can precede another heading."""

    def __init__(self, blocks: Sequence[TextBlock], body_style: Style, has_complete_outline: bool) -> None:
        self._blocks, self._body_style, self._has_complete_outline = blocks, body_style, has_complete_outline
        self._by_style: dict[Hashable, list[HeadingCandidate]] = defaultdict(list)
        self._paragraph_leaders: set[int] = set()  # indexes of the candidates that a paragraph follows
        self._content_leaders: set[int] = set()  # indexes of the prominent ones that any content follows

    def add_candidate(self, candidate: HeadingCandidate) -> None:
        self._by_style[candidate.style_key].append(candidate)
        index = candidate.index
        if candidate.is_run_in or self._precedes_paragraph(index):
            self._paragraph_leaders.add(index)
        leads_content = _is_prominent(candidate, self._body_style) and (
            "." in candidate.number or self._is_page_title(index) or self._precedes_content(index)
        )
        if leads_content or (not candidate.is_run_in and self._is_sidebar_title(index)):
            self._content_leaders.add(index)

    def select_headings(self) -> list[HeadingCandidate]:
        headings = {
            heading.index: heading
            for group in self._by_style.values()
            for heading in self._select_from(group)
        }
        return [headings[index] for index in sorted(headings)]

    def _select_from(self, group: Sequence[HeadingCandidate]) -> Iterator[HeadingCandidate]:
        """Yield the headings in one style `group`. If most members precede a paragraph, all are accepted."""
        if sum(not candidate.is_lowercase for candidate in group) < _MIN_STYLE_EXAMPLES:
            group = [candidate for candidate in group if not candidate.is_lowercase]
        if not group:
            return
        leaders = [candidate for candidate in group if candidate.index in self._paragraph_leaders]
        is_heading_style = self._is_heading_style(group, leaders)
        accepts_all = (
            is_heading_style
            and len(leaders) > 0.7 * len(group)
            and group[0].style.size >= 0.97 * self._body_style.size
        )
        leads_content = 2 * sum(candidate.index in self._content_leaders for candidate in group) >= len(group)
        is_outline_style = 2 * sum(candidate.is_bookmarked for candidate in group) > len(group)
        for candidate in group:
            signal_count = (
                (candidate.index in self._paragraph_leaders) + candidate.is_known + is_heading_style
            )
            if (
                signal_count > 1
                or accepts_all
                or (is_outline_style and candidate.is_bookmarked)
                or (leads_content and candidate.index in self._content_leaders)
            ):
                yield candidate

    def _is_heading_style(
        self, group: Sequence[HeadingCandidate], leaders: Sequence[HeadingCandidate]
    ) -> bool:
        known_count, is_numbered = sum(candidate.is_known for candidate in leaders), bool(group[0].number)
        if group[0].is_run_in:
            return known_count > 0 or (len(group) > 1 and (is_numbered or not self._has_complete_outline))
        is_typical = len(leaders) >= len(group) / 2 >= sum(candidate.is_sentence for candidate in group)
        is_short = self._blocks[-1].page - self._blocks[0].page < _MAX_SHORT_PAGES
        return known_count > 1 or (
            is_typical and (len(leaders) > 1 or known_count > 0 or is_numbered or is_short)
        )

    def _is_page_title(self, index: int) -> bool:
        block, body_style = self._blocks[index], self._body_style
        is_text_font = block.style.font == body_style.font  # unlike the title of a chart
        min_ratio = DISPLAY_SIZE_RATIO if block.style.bold and is_text_font else _TITLE_SIZE_RATIO
        return block.style.size > min_ratio * body_style.size and (
            block.page == self._blocks[0].page or self._blocks[index - 1].page != block.page
        )

    def _is_sidebar_title(self, index: int) -> bool:
        """Return whether the block at `index` is a short bold phrase directly above narrow small print."""
        if index + 1 == len(self._blocks):
            return False
        block, text = self._blocks[index : index + 2]
        return (
            block.style.bold > text.style.bold
            and block.style.size < 0.97 * self._body_style.size
            and len(block.text) < 40
            and block.text[-1].isalpha()
            and len(text.lines) > 1
            and text.text[0].isupper()
            and compute_lowercase_ratio(text.text) > 0.4  # unlike the address below a name
            and text.width < 20 * text.style.size
            and text.is_below(block)
            and text.top - block.bottom < 3 * text.style.size
            and abs(text.left - block.left) < 2
        )

    def _precedes_paragraph(self, index: int) -> bool:
        """Return whether a paragraph follows the block at `index`, directly or after other headings."""
        if index + 1 == len(self._blocks):
            return False
        block, next_block, *later_blocks = self._blocks[index : index + 3]
        body_style = self._body_style
        is_below = (
            0 < next_block.top - block.bottom < 5 * body_style.size + block.style.size
            and next_block.left < block.right + 40
        )
        is_beside = (
            abs(next_block.top - block.top) < 4
            and len(next_block.lines) > 2
            and is_same_style(next_block.style, body_style)
        )
        if not (is_below or is_beside or next_block.page > block.page):
            return False
        is_smaller_prose = (
            len(next_block.lines) > 2
            and 0.75 * body_style.size < next_block.style.size <= 1.02 * block.style.size
        )
        if (
            next_block.is_prose
            and not next_block.text[0].islower()
            and (is_same_size(next_block.style, body_style) or is_smaller_prose)
        ):
            return True
        is_in_series = index + 2 in self._paragraph_leaders and all(
            is_same_style(block.style, other.style) for other in (next_block, *later_blocks)
        )
        return (
            index + 1 in self._paragraph_leaders
            and next_block.style.size < 1.1 * block.style.size
            and not is_in_series
        )

    def _precedes_content(self, index: int) -> bool:
        """Return whether a table, a list or any less prominent text follows the block at `index`."""
        if index + 1 == len(self._blocks):
            return False
        block, next_block = self._blocks[index : index + 2]
        style, next_style, distance = block.style, next_block.style, next_block.top - block.bottom
        is_large = style.size > LARGE_SIZE_RATIO * self._body_style.size  # A picture can be in between.
        if not (
            next_block.page == block.page
            and 0 < distance < (25 if is_large else 5) * style.size
            and next_block.left < block.right + 40
            and block.left < next_block.right + 40
        ):
            return False
        if next_block.table:
            return True
        if next_style.size > 1.05 * style.size:  # A short distance makes `block` a kicker.
            return index + 1 in self._content_leaders and distance > 4 * style.size
        if index + 1 in self._content_leaders:
            return not is_same_style(next_style, style)
        is_above_text = next_style is self._body_style and abs(next_block.left - block.left) < 2
        if is_large and style.bold and is_above_text:
            return True
        is_less_prominent = (
            next_style.size < 0.95 * style.size
            or style.bold > next_style.bold
            or style.color != next_style.color
        )
        return (
            is_less_prominent
            and next_style.size > 0.75 * self._body_style.size
            and _is_content(next_block.text)
        )


def _is_prominent_title(title: TextBlock, body_style: Style) -> bool:
    return (
        is_emphasised(title.style, body_style)
        and title.text[-1] != "."
        and title.text[0].isalnum()
        and not lexicon.CAPTION.match(title.text)
    )


def _is_prominent(candidate: HeadingCandidate, body_style: Style) -> bool:
    """Return whether the style of `candidate` alone can make it a heading."""
    style, text = candidate.style, candidate.text
    if candidate.is_run_in or candidate.has_body_style or style.size < 0.97 * body_style.size:
        return False
    if style.size > DISPLAY_SIZE_RATIO * body_style.size:
        return not (len(text) > 80 and text[-1] in ".”")
    return (
        (is_emphasised(style, body_style) or style.color != body_style.color)
        and not candidate.is_sentence
        and text[-1] != "."
    )


def _is_content(text: str) -> bool:
    """Return False for the numbers and short labels of a chart."""
    return bool(
        lexicon.ITEM_LABEL.match(text)
        or (len(text) > 7 and not text[0].islower() and lexicon.WORD.search(text))
    )
