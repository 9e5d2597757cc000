"""Identifies monospaced fonts, by name or by the width of their lines."""

import re
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import pairwise

from blobproc_assets.derive.layout.lines import StyledLine

_FONT_NAME = re.compile(
    r"(?i)mono(?!type)|courier|consol|menlo|monaco|typewriter|nimbusmon|cursor|lettergothic"
    r"|(?<!uni)code(?:pro|$)|^(?:cm|sf|ec|tx|t1x)(?:sl|i)?tt|^(?:sf|ec)[si]t\d"
)
_ANONYMOUS_FONT_NAME = re.compile(r"Type3|(?:F|T|TT|R|Font)\d|CIDFont")
_BRACES = re.compile(r"[{}()\[\];,\s]+")
_CODE_SYNTAX = re.compile(r"[{}]|\w ?= ?[^=]|\w\(|;$|^//")
# A prompt before a command, a comment marker, or the index that labels a row of a printed array.
CONSOLE_LINE = re.compile(r"(?:\w{,3}>+|\$) [A-Za-z(]|##(?: |$)|\[\d+,\]")
_LATIN_LETTER = re.compile(r"[A-Za-z]")
_COMMENT_MARKS = ("//", "/*", "#", "\\\\")
_MIN_SAMPLE_COUNT = 4
_WIDTH_TOLERANCE_PT = 1.2  # Line widths are truncated to integers.


def find_monospaced_fonts(rows: Sequence[StyledLine]) -> frozenset[str]:
    """Return the fonts of `rows` that are monospaced. A font without a descriptive name is measured."""
    fonts = {row.style.font for row in rows}
    samples: dict[str, list[StyledLine]] = {font: [] for font in fonts if _ANONYMOUS_FONT_NAME.match(font)}
    for row in rows if samples else ():
        if row.style.font in samples:
            samples[row.style.font].append(row)
    return frozenset(
        font
        for font in fonts
        if (_has_fixed_pitch(samples[font]) if font in samples else _has_monospaced_name(font))
    )


def is_monospaced(line: StyledLine, fonts: Container[str]) -> bool:
    """Return whether `line` is set in `fonts`, apart from a comment, symbols and other scripts."""
    if line.runs[0][1].font not in fonts:
        return False
    for (previous_text, _), (text, style) in pairwise(line.runs):
        if style.font not in fonts and _LATIN_LETTER.search(text):
            return previous_text.rstrip().endswith(_COMMENT_MARKS) or text.lstrip().startswith(_COMMENT_MARKS)
    return line.style.font in fonts


def is_source_code(rows: Sequence[StyledLine]) -> bool:
    """Return whether many of `rows` have the punctuation of a program, unlike typewritten text."""
    sample = rows[:200]
    return sum(bool(_CODE_SYNTAX.search(row.text)) for row in sample) > 0.4 * len(sample)


def is_bracket_line(line: StyledLine) -> bool:
    """Return whether `line` has only brackets, which TeX takes from a mathematical font even in code."""
    return bool(_BRACES.fullmatch(line.text))


@lru_cache(maxsize=256)
def _has_monospaced_name(font: str) -> bool:
    return bool(_FONT_NAME.search(font))


def _has_fixed_pitch(rows: list[StyledLine]) -> bool:
    """Return whether the width of most `rows` is proportional to their character count."""
    samples = {
        (len(row.text) * row.style.size, row.right - row.left)
        for row in rows[:100]
        if len(row.runs) == 1 and len(row.text) > 12 and "\t" not in row.text
    }
    if len({em_count for em_count, _ in samples}) < _MIN_SAMPLE_COUNT:
        return False
    pitch = sorted(width / em_count for em_count, width in samples)[len(samples) // 2]
    match_count = sum(abs(width - pitch * em_count) < _WIDTH_TOLERANCE_PT for em_count, width in samples)
    return 0.49 < pitch < 0.7 and match_count >= max(_MIN_SAMPLE_COUNT, 0.6 * len(samples))
