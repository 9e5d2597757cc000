"""Escapes text for CommonMark and GFM, only where it would otherwise be parsed as markup."""

import re
import string
from itertools import pairwise

_PUNCTUATION = re.escape(string.punctuation)
_INLINE_MARKERS = ("\\", "`", "*", "_", "~", "<", "&", "](")
# `[12]` is a link only before `(`, since no link reference definition is ever written.
# Each alternative starts with a literal, which `re` searches for much faster.
_INLINE_SYNTAX = re.compile(
    rf"\\(?=[{_PUNCTUATION}])|&(?=#?\w{{1,32}};)|\((?<=\]\()|<(?=[!?])|<(?<![^\n]<)(?=[A-Za-z/])"
)
_TAG_OR_AUTOLINK_START = re.compile(r"<(?=[A-Za-z/]|[^\s<>]+@)")
_DELIMITER_RUNS = {delimiter: re.compile(rf"{re.escape(delimiter)}+") for delimiter in "`*_~"}
_BLOCK_START = re.compile(
    r"""^(?:
        \d{1,9}+(?=[.)](?:\ |$))                       # the escape follows a list number
      | (?= \#{1,6}(?:\ |$) | > | [-+*](?:\ |$)
          | =+$ | [:|\ ]*+-[-:|\ ]*$                   # setext underline, table delimiter row
          | \[(?:[\ xX]\]|(?:\\.|[^\\\[\]])*+\]:) )    # task, link reference definition
    )""",
    re.MULTILINE | re.VERBOSE | re.ASCII | re.DOTALL,
)
_FENCE_OR_BREAK = re.compile(r"^(?:`{3,}|~{3,}|(?:\* ?){3,}$|(?:_ ?){3,}$)", re.MULTILINE)


def may_contain_markup(text: str) -> bool:
    """Return False if `text` needs no inline escaping. Substring tests are faster than a character class."""
    return any(map(text.__contains__, _INLINE_MARKERS))


def escape_inline(text: str) -> str:
    """Escape the content of a heading or a table cell."""
    if not may_contain_markup(text):
        return text
    indexes = {match.start() for match in _INLINE_SYNTAX.finditer(text)}
    if ">" in text:
        indexes.update(match.start() for match in _TAG_OR_AUTOLINK_START.finditer(text))
    for delimiter in _DELIMITER_RUNS:
        if delimiter in text:
            indexes.update(index for run in _find_active_runs(text, delimiter) for index in range(*run))
    boundaries = [0, *sorted(indexes), len(text)]
    return "\\".join(text[start:end] for start, end in pairwise(boundaries))


def escape_paragraph(text: str) -> str:
    """Escape a paragraph whose lines are stripped and not blank."""
    text = escape_inline(text)
    if not ("\n" in text or _BLOCK_START.match(text) or _FENCE_OR_BREAK.match(text)):
        return text  # `sub` would test `^` at every offset.
    return _BLOCK_START.sub(r"\g<0>\\", _FENCE_OR_BREAK.sub(_escape_fence_or_break, text))


def _escape_fence_or_break(match: re.Match[str]) -> str:
    # After other lines, an unescaped remainder of the run could close emphasis.
    character = match[0][0]
    return match[0].replace(character, f"\\{character}", -1 if match.start() or character == "`" else 1)


def _find_active_runs(text: str, delimiter: str) -> list[tuple[int, int]]:
    """Return the runs of `delimiter` that can open or close a span, or none if no two can form a pair."""
    runs = [match.span() for match in _DELIMITER_RUNS[delimiter].finditer(text)]
    if delimiter == "`":
        return runs if len(runs) > 1 else []
    active_runs, has_opener, has_pair = [], False, False
    for start, end in runs:
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        can_open, can_close = _can_open(delimiter, before, after), _can_open(delimiter, after, before)
        has_pair |= has_opener and can_close
        has_opener |= can_open
        if can_open or can_close:
            active_runs.append((start, end))
    return active_runs if has_pair else []


def _can_open(delimiter: str, outer: str, inner: str) -> bool:
    """Apply CommonMark's flanking rules to a run between the characters `outer` and `inner`."""
    return not (inner.isspace() or (outer.isalnum() and (delimiter == "_" or inner in string.punctuation)))
