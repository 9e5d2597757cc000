"""Finds the bullets that OCR has read as other symbols, such as `¢`, `©` and `+`."""

import re
from collections.abc import Sequence

_MARKED_LINE = re.compile(r"[¢©®°+*•] +[^\W\d_]")
_COPYRIGHT_NOTICE = re.compile(r"©.*(?:\b(?:19|20)\d\d\b|copyright|rights reserved|\bauthors?\b)", re.I)
_LETTER_MARKED_LINE = re.compile(r"e [A-Z][^\W\d_]")
_SENTENCE_END = re.compile(r"[^\W\d_]{3}[.!?]\s*$")
_MAX_ITEM_LINES = 4


def find_misread_bullets(lines: Sequence[str]) -> list[int]:
    """Return the indexes of the `lines` whose first character is a misread bullet."""
    groups: list[list[int]] = []
    for index, line in enumerate(lines):
        follows_item = bool(groups) and index - groups[-1][-1] <= _MAX_ITEM_LINES
        if _MARKED_LINE.match(line) and not _COPYRIGHT_NOTICE.match(line):
            if not follows_item:
                groups.append([])
            groups[-1].append(index)
        # `e` is also a word, so it only continues a list, and only where a new sentence must start.
        elif follows_item and _LETTER_MARKED_LINE.match(line) and _SENTENCE_END.search(lines[index - 1]):
            groups[-1].append(index)
    return [index for group in groups if _is_list(lines, group) for index in group]


def _is_list(lines: Sequence[str], indexes: list[int]) -> bool:
    """No line starts with a real `¢`. The other marks also start notes and credits."""
    marks = {lines[index][0] for index in indexes}
    is_introduced = indexes[0] > 0 and lines[indexes[0] - 1].rstrip().endswith(":")
    has_items = len({lines[index] for index in indexes}) >= (2 if is_introduced else 3)
    return "¢" in marks or (has_items and marks not in ({"+"}, {"*"}))


def restore_bullets(text: str) -> str:
    lines = text.split("\n")
    line_indexes = [index for index, line in enumerate(lines) if line.strip()]
    for position in find_misread_bullets([lines[index] for index in line_indexes]):
        lines[line_indexes[position]] = "•" + lines[line_indexes[position]][1:]
    return "\n".join(lines)
