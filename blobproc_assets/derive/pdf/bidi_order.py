"""Sorts the directional runs of a line from visual to logical order."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from itertools import accumulate, batched, groupby, pairwise

from blobproc_assets.derive.pdf.structs import CharStruct

WORD_GAP_EM = 0.15
ARABIC_LETTER = re.compile("[\u0620-\u064a\u066e-\u06d5]")
FRACTION_SEPARATOR = "\u2009"
"""Separates a numerator from its denominator. MuPDF emits no thin space, and normalization widens it."""
_MAX_CLUSTER_GLYPHS = 5
# A formula in terms of `_classify_run`: tokens, and the spaces next to an operator or before a unit.
_FORMULA = re.compile(r"[^r ]+(?:(?:(?<=[-=/]) +| +(?=[-=/])|(?<=0) (?=a))[^r ]+)*")
_EDGE_CLASSES = "-=. "  # At either end of a formula, these belong to the sentence.
_RUN_CLASSES = {" ": " ", "-": "-", "/": "-", FRACTION_SEPARATOR: "/"} | dict.fromkeys("∞|√∑∫∂∇", "a")
_RUN_CLASSES |= dict.fromkeys("([{", "(") | dict.fromkeys(")]}", ")")
_OPENING_BRACKETS, _CLOSING_BRACKETS = "([{", ")]}"
_MIRRORED = dict(
    zip(_OPENING_BRACKETS + _CLOSING_BRACKETS, _CLOSING_BRACKETS + _OPENING_BRACKETS, strict=True)
)
_MIRRORED_QUOTES = {"«": "»", "»": "«"}
_BRACKET_PATTERNS = (re.compile(r"[][(){}]"), re.compile("[«»]"))  # A page may map the two kinds differently.


class Direction(Enum):
    RTL = auto()
    LTR = auto()
    NUMBER = auto()
    NEUTRAL = auto()


_DIRECTIONS = {
    **dict.fromkeys(("R", "AL"), Direction.RTL),
    **dict.fromkeys(("EN", "AN", "ET"), Direction.NUMBER),
    "L": Direction.LTR,
}


@dataclass(slots=True)
class DirectionalGlyph:
    character: str
    left: float
    right: float
    direction: Direction
    paint_index: float
    struct: CharStruct

    def get_center(self) -> float:
        return (self.left + self.right) / 2


@dataclass(slots=True)
class DirectionalRun:
    """Consecutive glyphs of one direction, already in logical order."""

    direction: Direction
    glyphs: list[DirectionalGlyph]
    left: float
    right: float

    @classmethod
    def from_glyph(cls, direction: Direction, glyph: DirectionalGlyph) -> DirectionalRun:
        return cls(direction, [glyph], glyph.left, glyph.right)

    def get_center(self) -> float:
        return (self.left + self.right) / 2

    def append_glyph(self, glyph: DirectionalGlyph) -> None:
        """A mark does not extend the run: MuPDF puts it after whichever glyph was painted before it."""
        self.glyphs.append(glyph)
        if glyph.right > glyph.left:
            if self.left == self.right:
                self.left, self.right = glyph.left, glyph.right
            else:
                self.left, self.right = min(self.left, glyph.left), max(self.right, glyph.right)

    def is_next_to(self, glyph: DirectionalGlyph) -> bool:
        """A run may have gaps, into which a fallback font paints its glyphs separately."""
        max_gap_pt = WORD_GAP_EM * glyph.struct.size
        for other in self.glyphs[: -_MAX_CLUSTER_GLYPHS - 1 : -1]:  # Twice as fast as `any`.
            if glyph.left - other.right < max_gap_pt and other.left - glyph.right < max_gap_pt:
                return True
        return False


@cache
def get_direction(character: str) -> Direction:
    return _DIRECTIONS.get(unicodedata.bidirectional(character), Direction.NEUTRAL)


def sort_logically(runs: Sequence[DirectionalRun], is_rtl: bool) -> Iterator[tuple[DirectionalRun, bool]]:
    """Sort `runs` in the paragraph direction, reversing each phrase of the opposite direction.

    Yield each run, and whether it is part of right-to-left text.
    """
    ordered_runs = sorted(runs, key=DirectionalRun.get_center, reverse=is_rtl)
    embedded_indexes = _find_embedded_runs(ordered_runs, Direction.LTR if is_rtl else Direction.RTL)
    if is_rtl:
        _keep_brackets_paired(ordered_runs, embedded_indexes)
        embedded_indexes.update(_find_formula_runs(ordered_runs))
    for is_embedded, indexes in groupby(range(len(ordered_runs)), embedded_indexes.__contains__):
        phrase = [ordered_runs[index] for index in sorted(indexes, reverse=is_embedded)]
        if is_rtl == is_embedded and _is_stacked(phrase):
            phrase.sort(key=lambda run: run.glyphs[0].paint_index)
        yield from ((run, is_rtl != is_embedded) for run in phrase)


def _is_stacked(phrase: Sequence[DirectionalRun]) -> bool:
    """Return whether runs, given from the left, lie above each other, as in a fraction."""
    return any(left.right - right.left > right.glyphs[0].struct.size / 3 for left, right in pairwise(phrase))


def _find_formula_runs(ordered: Sequence[DirectionalRun]) -> Iterator[int]:
    """Yield the indexes of the runs in formulas, which are read from the left. `ordered` is from the right.

    An expression without a variable is no formula: the bidirectional algorithm lays it out from the right.
    """
    visual_runs = ordered[::-1]
    classes = "".join([_classify_run(run.glyphs[0].character) for run in visual_runs])
    for match in _FORMULA.finditer(classes) if "=" in classes or "/" in classes else ():
        start, end = _strip_span(classes, *match.span(), _EDGE_CLASSES)
        if start == end:
            continue
        is_half_open_interval = (
            visual_runs[start].glyphs[0].character == visual_runs[end - 1].glyphs[0].character
        )
        if not (is_half_open_interval or _has_nested_brackets(classes[start:end])):
            start, end = _strip_span(classes, start, end, _EDGE_CLASSES + "()")
        formula = classes[start:end]
        is_negated = match.start() < start < end and visual_runs[start - 1].glyphs[0].character == "−"
        if ("=" in formula and "a" in formula) or "/" in formula or is_negated:
            yield from range(len(ordered) - end, len(ordered) - start + is_negated)


def _strip_span(text: str, start: int, end: int, characters: str) -> tuple[int, int]:
    start = end - len(text[start:end].lstrip(characters))
    return start, start + len(text[start:end].rstrip(characters))


@cache
def _classify_run(character: str) -> str:
    """Classify by the first `character`: `r` or `a` for letters, `0` for a number, `=` for an operator."""
    if character in _RUN_CLASSES:
        return _RUN_CLASSES[character]
    if unicodedata.category(character) == "Sm":
        return "="
    return {Direction.RTL: "r", Direction.LTR: "a", Direction.NUMBER: "0"}.get(get_direction(character), ".")


def _has_nested_brackets(classes: str) -> bool:
    depths = list(accumulate((character == "(") - (character == ")") for character in classes))
    return min(depths) == depths[-1] == 0


def _keep_brackets_paired(ordered: Sequence[DirectionalRun], embedded: set[int]) -> None:
    """Assign one direction to both brackets of a pair. `ordered` runs from right to left."""
    brackets = [index for index, run in enumerate(ordered) if run.glyphs[0].character in _MIRRORED]
    for right, left in pairwise(brackets):
        is_opening = ordered[left].glyphs[0].character in _OPENING_BRACKETS
        if is_opening and embedded.issuperset(range(right + 1, left + 1)):  # As in "Smith (2021)".
            embedded.add(right)
    for right, left in batched(brackets, 2, strict=True) if len(brackets) % 2 == 0 else ():
        if right in embedded and left not in embedded:  # The brackets separate two phrases.
            while right in embedded and ordered[right].direction is Direction.NEUTRAL:
                embedded.remove(right)
                right -= 1


def _find_embedded_runs(ordered: Sequence[DirectionalRun], opposite: Direction) -> set[int]:
    """Return the indexes of runs in `opposite` phrases and in numbers such as 3.5 or B12."""
    strong_indexes = [index for index, run in enumerate(ordered) if run.direction is not Direction.NEUTRAL]
    embedded_indexes = set[int]()
    for first, last in pairwise(strong_indexes):
        directions = ordered[first].direction, ordered[last].direction
        if opposite is Direction.RTL or Direction.RTL in directions:
            belong_together = directions == (opposite, opposite)
        else:
            separator = "".join([run.glyphs[0].character for run in ordered[first + 1 : last]])
            belong_together = (
                (directions[1] is opposite or " " not in separator)
                and "، " not in separator  # The space is left of the comma, so the list runs leftwards.
            )
        if belong_together and not (opposite is Direction.LTR and _is_rtl_range(ordered, first, last)):
            embedded_indexes.update(range(first, last + 1))
    return embedded_indexes


def _is_rtl_range(ordered: Sequence[DirectionalRun], first: int, last: int) -> bool:
    """Return whether these runs, given from the right, are a range such as 2019–2021 that ascends leftwards.

    Unicode's bidirectional algorithm lays out a range so, unless a hyphen joins it in Hebrew.
    """
    if last != first + 2 or ordered[first + 1].glyphs[0].character not in "–-":
        return False
    start, dash, end = ("".join(glyph.character for glyph in run.glyphs) for run in ordered[first : last + 1])
    if not (start + end).isdecimal() or (len(start), start) >= (len(end), end):
        return False
    neighbors = [*ordered[max(first - 1, 0) : first], *ordered[last + 1 : last + 2]]
    following_letter = next((run for run in ordered[last:] if run.glyphs[0].character.isalpha()), None)
    return (
        not any(run.glyphs[0].character in "–-/" for run in neighbors)
        and not (following_letter and following_letter.direction is Direction.LTR)
        and (dash == "–" or any(ARABIC_LETTER.match(run.glyphs[0].character) for run in ordered))
    )


def mirror_brackets(lines: Sequence[Sequence[tuple[DirectionalRun, bool]]]) -> None:
    """Swap the brackets of right-to-left text if the page maps them by shape instead of by meaning."""
    texts = ["".join([run.glyphs[0].character for run, _ in line]) for line in lines]
    for pattern in _BRACKET_PATTERNS:
        brackets, reversed_score = [], 0
        for line, text in zip(lines, texts, strict=True):
            for match in pattern.finditer(text):
                run, is_rtl = line[index := match.start()]
                if is_rtl:
                    brackets.append(run.glyphs[0])
                    opening_score = text[index + 1 : index + 2].isalnum() - text[:index][-1:].isalnum()
                    reversed_score += -opening_score if match[0] in _OPENING_BRACKETS + "«" else opening_score
        for bracket in brackets if reversed_score > 0 else ():
            bracket.struct.code_point = ord(
                _MIRRORED.get(bracket.character) or _MIRRORED_QUOTES[bracket.character]
            )
