"""Decides whether a phrase continues the cell above it, from its wording and width."""

import re

from blobproc_assets.derive.layout.tables.fragments import BULLET, Fragment, is_value

_OPEN_END = re.compile(r"(?:\S[-‐–/]|[,;&±=]|\b(?:and|or|of|the|in|for|to|with|by|de)|[(\[][^)\]]*)$")


def is_continuation(upper: Fragment, lower: Fragment) -> bool:
    """Return whether `upper` ends, or `lower` starts, in the middle of an expression."""
    return bool(_OPEN_END.search(upper.text)) or (lower.text[0] in "([±" and upper.text[0] not in "([")


def score_wrap(upper: Fragment, lower: Fragment, column_width: float) -> int:
    """Return 1 if `lower` probably continues the cell of `upper`, -1 if not, and 0 without evidence."""
    if lower.column == 0 and upper.line.style.bold != lower.line.style.bold:
        return -1
    if is_continuation(upper, lower) or BULLET.match(lower.text):
        return 1
    first_word_width = lower.width * len(lower.text.split()[0]) / len(lower.text)
    would_fit = upper.width + first_word_width + lower.size < column_width
    if would_fit or is_value(lower.text) or upper.text == lower.text:
        return -1
    return int(lower.text[0].islower() and (" " in upper.text or not upper.text[0].islower()))
