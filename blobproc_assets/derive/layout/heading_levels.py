"""Assigns heading levels by subsection number, outline and style, in that order of precedence."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.heading_candidates import HeadingCandidate, get_bookmark_key
from blobproc_assets.derive.layout.lines import Style, is_same_size


class _Rank(NamedTuple):
    outline_level: int  # 0 if the outline omits the heading
    number_depth: int  # 0 without a decimal number, but 1 for back matter
    style: Style
    emphasis: tuple[bool, ...]  # compares headings of one size; greater is more prominent

    def is_parent_of(self, other: _Rank) -> bool:
        if self.number_depth and other.number_depth > 1:
            return self.number_depth < other.number_depth
        if self.outline_level and other.outline_level:
            return self.outline_level < other.outline_level
        if self.number_depth > other.number_depth > 0:
            return False
        if not is_same_size(self.style, other.style):
            return self.style.size > other.style.size
        if self.emphasis != other.emphasis:
            return self.emphasis > other.emphasis
        return self.number_depth > 1 and not other.number_depth


def assign_levels(headings: Iterable[HeadingCandidate], bookmarks: Mapping[str, int]) -> Iterator[int]:
    """Yield the level of each heading: one below the nearest preceding heading that outranks it."""
    ancestors: list[_Rank] = []
    for heading in headings:
        text, number, style = heading.text, heading.number, heading.style
        rank = _Rank(
            bookmarks.get(get_bookmark_key(heading.raw_text), 0),
            number.count(".") + 1 if number[-1:].isdigit() else int(_is_back_matter(text)),
            style,
            (not heading.is_run_in, text.isupper(), style.bold, not style.italic),
        )
        while ancestors and not ancestors[-1].is_parent_of(rank):
            ancestors.pop()
        yield len(ancestors) + 1
        if not lexicon.ABSTRACT.fullmatch(text):  # Its style can outrank the sections that follow.
            ancestors.append(rank)


def _is_back_matter(text: str) -> bool:
    return bool(lexicon.REFERENCES.match(text) or lexicon.classify_back_matter(text))
