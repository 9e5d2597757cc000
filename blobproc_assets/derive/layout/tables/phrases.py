"""Joins words into phrases: the text of one cell on one baseline."""

import re
from bisect import bisect

from blobproc_assets.derive.layout.tables.fragments import BULLET, Fragment, TextRow, is_value, join_fragments
from blobproc_assets.derive.layout.tables.rules import Drawing

_PREFIX = re.compile(r"[$€£¥±<>≤≥=]")
_LEADER = re.compile(r"(?:\. ?){4,}|…{2,}|[-_=─]{5,}")
_LEADER_CHARACTERS = ".…-_=─"
_SPACE_EM = 0.5
_MONOSPACED_SPACE_EM = 0.75
_MAX_BOUND_GAP_EM = 4


def join_words(words: TextRow, drawing: Drawing | None = None) -> TextRow:
    """Return the phrases of `words`, without leaders. No phrase crosses a vertical rule of `drawing`."""
    y = words[0].middle_y
    rules = drawing.list_vertical_near(y, y) if drawing else []
    borders = [rule.position for rule in rules if rule.start < y < rule.end]
    phrases, previous = [words[0]], words[0]
    for word in words[1:]:
        if not (borders and _is_divided(previous, word, borders)) and _is_same_phrase(previous, word):
            phrases[-1] = join_fragments(phrases[-1], word)
        else:
            phrases.append(word)
        previous = word
    return [phrase for phrase in map(_remove_leader, phrases) if phrase.text]


def _is_divided(first: Fragment, second: Fragment, borders: list[float]) -> bool:
    """Return whether one of `borders` separates two words, even if `first` overflows its cell."""
    start = first.left + 1.5 if second.left < first.right - 1.5 else first.right - 1.5
    return bisect(borders, start) < bisect(borders, second.left + 1.5)


def _is_same_phrase(first: Fragment, second: Fragment) -> bool:
    gap_em = (second.left - first.right) / max(first.size, second.size)
    if gap_em < _SPACE_EM:
        return True
    if BULLET.fullmatch(first.text) and not BULLET.match(second.text):
        return gap_em < _MAX_BOUND_GAP_EM and len(second.text) > 1
    if _PREFIX.fullmatch(first.text) or second.text[0] == "±":
        return gap_em < _MAX_BOUND_GAP_EM
    is_pair_of_values = is_value(first.text) and is_value(second.text) and second.text[0] not in "(["
    return gap_em < _MONOSPACED_SPACE_EM and first.line is second.line and not is_pair_of_values


def _remove_leader(phrase: Fragment) -> Fragment:
    if (
        phrase.text[-1] in _LEADER_CHARACTERS
        and (leader := _LEADER.search(phrase.text))
        and leader.end() == len(phrase.text)
    ):
        phrase.right = min(phrase.right, phrase.left + 0.5 * phrase.size * leader.start())
        phrase.text = phrase.text[: leader.start()].rstrip()
    return phrase
