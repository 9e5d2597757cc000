"""Finds the boundary between a title and the journal name that follows it.

The name ends at the locator, so the search goes backwards: over abbreviations, then over commas.
"""

import re

from blobproc_assets.derive.tei.references.normalization import CJK_CHARACTER
from blobproc_assets.derive.tei.references.words import (
    count_lowercase_words,
    has_venue_keyword,
    is_capitalized,
    score_abbreviation,
)

_BOUNDARY = re.compile(
    r"[.?!](?:[”’\"'»]? (?![:(&]|(?:o[fn]|für) (?:the )?[A-Z])|(?<=[a-z]{3}\.)"
    r"(?=[A-Z][a-z]{2})|(?<=[?!]))|,[”’\"]? |"
    r"\.(?=[\u3040-\u9fff])"
)
_TITLE_ABBREVIATION = re.compile(
    r"(?:\b(?:vs|v|spp?|subsp|var|cv|St|Dr|Mr|Mrs|Mt|[Nn]o|nov|gen|al|e\.g|i\.e|ca"
    r"|Jr|Ph|cf)|(?:^|[ (.])[A-Z])$"
)
_QUALIFIER = re.compile(
    r"(?:and|&|und|et) |(?i:(?:new |\d\w* )?(?:ser(?:ies|ie|\.)?|série|part|sect(?:ion"
    r"|\.)?|reihe|special issue))\b"
    r"|[A-Z]\d?$"
)
_TRAILING_CAPITALIZED = re.compile(
    r"(?<= )(?:[A-Z][\w.:&-]*+ (?:(?:of|and|the|on|in|&) ){0,2}){0,7}[A-Z][\w.]*$"
)
_UNDOTTED_NAME = re.compile(r"(?:\w+ )*J(?: \w+)+|\w+ \w+ J")  # Vancouver style
_CJK_LAST_WORD = re.compile(r"(?<=[ 、])[^ 、]+$")


def find_journal_start(text: str, italic_start: int = -1) -> int:
    """Return the offset of the journal name at the end of `text`. It is 0 if `text` has no title.

    `italic_start` is the offset of the italic phrase that ends `text`, or -1.
    """
    boundaries = [
        (match.start(), match.end()) for match in _BOUNDARY.finditer(text) if match.end() < len(text)
    ]
    if text.endswith((": ", "& "), 0, max(italic_start, 0)):  # Only a part of the name is italic.
        italic_start = -1
    if italic_start >= 0:
        boundaries = [boundary for boundary in boundaries if boundary[1] <= italic_start]
        if not boundaries or boundaries[-1][1] < italic_start - 1:
            return italic_start
    _skip_abbreviations(text, boundaries)
    if not boundaries:
        return _find_unpunctuated_start(text)
    if text[boundaries[-1][0]] == ",":
        return _skip_commas(text, boundaries) if italic_start < 0 else boundaries[-1][1]
    end, start = boundaries[-1]
    last_word = text[:end].rpartition(" ")[2]
    is_unpunctuated = (  # IOP style: "Title in lowercase Phys. Rev. B"
        text[end] == "."
        and ("." in text[start:] or " " not in text[start:-2])
        and (
            last_word == "J"
            or (len(last_word) > 1 and last_word.istitle() and score_abbreviation(last_word) > 0)
        )
        and _is_abbreviated(text[start:])
    )
    if is_unpunctuated:
        return _find_unpunctuated_start(text[:end]) or start
    return start


def is_title_abbreviation(text: str, period_index: int) -> bool:
    """Return whether the period at `period_index` ends an initial or an abbreviation such as "vs."."""
    return bool(_TITLE_ABBREVIATION.search(text, max(period_index - 6, 0), period_index))


def is_journal_name(text: str) -> bool:
    """Return whether all of `text` has the form of one journal name."""
    boundaries = [match.span() for match in _BOUNDARY.finditer(text) if match.end() < len(text)]
    _skip_abbreviations(text, boundaries)
    return not boundaries and count_lowercase_words(text) < 2


def _is_abbreviated(name: str) -> bool:
    return "." in name or len(name) < 3 or score_abbreviation(name.rpartition(" ")[2]) > 0


def _skip_abbreviations(text: str, boundaries: list[tuple[int, int]]) -> None:
    """Pop the trailing `boundaries` that are periods inside an abbreviated journal name."""
    while boundaries and text[boundaries[-1][0]] == ".":
        end, next_start = boundaries[-1]
        is_first = len(boundaries) == 1
        segment = text[0 if is_first else boundaries[-2][1] : end]
        words = segment.split()
        if not words or len(words) > 6 or text[end + 1] in "”’\"'»":
            return
        score = score_abbreviation(words[-1])
        if not is_capitalized(segment) and not (
            len(words) < 3 and len(words[-1]) < 4 and _is_abbreviated(text[next_start:])
        ):
            return
        if words[-1] in ("I", "V", "X") and len(words) == 1:  # the number of a part
            return
        if len(words[-1]) > 3 and _UNDOTTED_NAME.fullmatch(text, next_start):
            return
        is_next_abbreviated = _is_abbreviated(text[next_start:])
        if score > 0:
            is_inside = len(words) < 3 or is_next_abbreviated or words[-1] == "J"
            is_inside = is_inside and (len(words) < 5 or not is_first)
        elif score == 0:
            is_next_complete = has_venue_keyword(text[next_start:])
            is_inside = len(words) < 4 if is_next_abbreviated else len(words) == 1 and not is_next_complete
        else:
            is_inside = (
                not is_first and len(words) < 3 and _is_name_continued(text, boundaries, is_next_abbreviated)
            )
        if not is_inside:
            return
        boundaries.pop()


def _is_name_continued(text: str, boundaries: list[tuple[int, int]], is_next_abbreviated: bool) -> bool:
    """Return whether the complete word before the last of `boundaries` is inside a journal name."""
    previous_word = text[: boundaries[-2][0]].rpartition(" ")[2]
    segment = text[boundaries[-2][1] : boundaries[-1][0]]
    if (
        text[boundaries[-2][0]] != "."
        or not segment.replace(" ", "").isalpha()
        or segment.isupper()
        or CJK_CHARACTER.match(segment)
    ):
        return False
    return (is_next_abbreviated and " " not in segment) or (
        (previous_word == "J" or (previous_word[:2].istitle() and len(previous_word) > 1))
        and score_abbreviation(previous_word) > 0
    )


def _skip_commas(text: str, boundaries: list[tuple[int, int]]) -> int:
    """Return the start of a journal name whose last segment follows a comma."""
    comma_start = boundaries[-1][1]
    last_segment = text[comma_start:]
    if CJK_CHARACTER.search(last_segment):
        return comma_start
    is_qualifier = bool(_QUALIFIER.match(last_segment))
    if not is_qualifier and ("." in last_segment or has_venue_keyword(last_segment)):
        return comma_start
    next_start = comma_start
    for index in reversed(range(max(len(boundaries) - 4, 1), len(boundaries))):
        if text[boundaries[index][0]] != ",":
            break
        end, start = boundaries[index - 1]
        segment = text[start : boundaries[index][0]]
        if text[end] != ",":  # The title ends with a period, so the name may contain commas.
            sentence_boundaries = boundaries[:index]
            _skip_abbreviations(text, sentence_boundaries)
            if count_lowercase_words(text[start:]) > 1 or segment[:1].islower() or not sentence_boundaries:
                break
            end, start = sentence_boundaries[-1]
            if text[end] == "." and is_title_abbreviation(text, end):
                break
            return start
        if not is_capitalized(segment):
            break
        if has_venue_keyword(segment):
            return start
        if is_qualifier and next_start == comma_start:
            next_start = start
    return next_start


def _find_unpunctuated_start(text: str) -> int:
    """Return the start of the capitalized words that follow a lowercase title without punctuation."""
    if CJK_CHARACTER.search(text):
        last_word = _CJK_LAST_WORD.search(text, 8)
        return last_word.start() if last_word else 0
    name = _TRAILING_CAPITALIZED.search(text, max(len(text) - 70, 0))
    return name.start() if name and count_lowercase_words(text[: name.start()]) > 1 else 0
