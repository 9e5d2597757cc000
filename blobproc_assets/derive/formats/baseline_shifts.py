"""Keeps a raised or lowered number apart from the number before it: 10³ is not 103, nor is 101₂ 1012.

A shift is a distance above the baseline, in em.
"""

import re
from collections.abc import Callable, Iterable

from lxml import etree

SUPERSCRIPT, SUBSCRIPT = 0.5, -0.5
SHIFTS_BY_ESCAPEMENT = {1: SUPERSCRIPT, 2: SUBSCRIPT}
"""By the code that the binary Word and Excel formats store."""
SHIFTS_BY_KEYWORD = {
    "super": SUPERSCRIPT,
    "superscript": SUPERSCRIPT,
    "sub": SUBSCRIPT,
    "subscript": SUBSCRIPT,
}
HALF_POINT = 1 / 24
"""Word's unit for offsets. Absolute lengths assume a font size of 12 points."""

_MIN_SHIFT = 0.15  # converters from PDF align the runs of a line with smaller offsets
_UNITS = {"": HALF_POINT, "pt": 1 / 12, "px": 1 / 16, "%": 0.01, "em": 1, "rem": 1, "ex": 0.5}
_LENGTH = re.compile(r"([-+]?[0-9]{0,6}\.?[0-9]{1,20})([a-z%]*)")
_DIGITS = "0123456789"
_SIGNS = "+-−–\x96"  # the last is the en dash of an RTF file, whose code page is not decoded yet
_SUPERSCRIPT_TABLE = str.maketrans(_DIGITS + _SIGNS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁻")
_SUBSCRIPT_TABLE = str.maketrans(_DIGITS + _SIGNS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₋")
_NUMBER_START = re.compile(rf"[{re.escape(_SIGNS)},.]*+(?:[0-9]|\Z)")  # a sign can be a run of its own


class ShiftFormatter:
    """Formats the consecutive runs of a text."""

    def __init__(self) -> None:
        self._number_shift: float | None = None
        """The shift of the number that the text so far ends in, if it ends in one."""

    def format_run(self, text: str, shift: float = 0) -> str:
        """Return `text` in Unicode superscripts or subscripts if it is a number shifted against another."""
        if abs(shift) >= _MIN_SHIFT and self._number_shift is not None:
            distance = shift - self._number_shift
            if abs(distance) >= _MIN_SHIFT and _NUMBER_START.match(text):
                return text.translate(_SUPERSCRIPT_TABLE if distance > 0 else _SUBSCRIPT_TABLE)
        if text:
            self._number_shift = shift if text[-1] in _DIGITS else None
        return text


def parse_shift(value: str) -> float:
    """Parse a keyword or a length, whose default unit is the half point. Any other `value` gives 0."""
    if length := _LENGTH.fullmatch(value):
        return float(length[1]) * _UNITS.get(length[2], 0)
    return SHIFTS_BY_KEYWORD.get(value, 0)


def get_script_shift(offset: float) -> float:
    """For a run in a reduced font size, which any `offset` makes a superscript or subscript."""
    return offset and (SUPERSCRIPT if offset > 0 else SUBSCRIPT)


def rewrite_shifted_runs(
    runs: Iterable[etree._Element], get_shift: Callable[[etree._Element], float]
) -> None:
    """Rewrite the consecutive OOXML `runs` of one paragraph."""
    formatter = ShiftFormatter()
    for run in runs:
        for element in run.iterchildren("{*}t"):
            if element.text:
                element.text = formatter.format_run(element.text, get_shift(run))
