"""Restores ligatures that are mapped to only one of their letters, as in `signifcant` and `speciic`.

Some PDF editors keep the first letter, and so does MuPDF for a glyph name such as `T_h`. Ghostscript 9 keeps
the last.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from blobproc_assets.derive.pdf.fonts.font import LoadedFont
from blobproc_assets.derive.text_normalization import REPLACEMENT

_LIGATURE_NAME = re.compile(r"(f?f[fil]|[A-Za-z](?:_[A-Za-z])+)(?:\..*)?")
# The range of each ligature's width, as a multiple of the width of its last letter.
_WIDTH_RATIOS = {
    "fi": (1.7, 2.6),
    "ffi": (2.6, 3.9),
    "fl": (1.7, 2.6),
    "ffl": (2.6, 3.9),
    "ff": (1.6, 3.0),
    "Th": (1.8, 2.4),
}
_LIGATURE_LETTERS = frozenset("fihltT")


def restore_ligatures(font: LoadedFont) -> bool:
    """Return whether any ligature was guessed, because its glyph has no name."""
    if font.maps_sequences:
        return False
    named_ligatures = _decode_glyph_names(font)
    guesses = {} if named_ligatures or not font.has_unicode_map else _guess_from_widths(font)
    font.override_sequences(named_ligatures or guesses)
    return bool(guesses)


def _decode_glyph_names(font: LoadedFont) -> dict[int, str]:
    return {
        code: text
        for code, letter in font.letters.items()
        if code != ord(letter)
        and (match := _LIGATURE_NAME.fullmatch(font.encoded_names.get(code, "")))
        and letter in (text := match[1].replace("_", ""))
    }


def _guess_from_widths(font: LoadedFont) -> dict[int, str]:
    codes_by_letter = defaultdict(list)
    for code, letter in font.letters.items():
        codes_by_letter[letter].append(code)
    repeated_letters = {letter for letter, codes in codes_by_letter.items() if len(codes) > 1}
    # Small capitals and half-width forms repeat other letters too, and their `l` is as wide as `fl`.
    if not repeated_letters <= _LIGATURE_LETTERS:
        return {}
    ligatures: dict[int, str] = {}
    for letter in repeated_letters:
        widths = {code: font.get_width(code) for code in codes_by_letter[letter]}
        ligatures |= _match_widths(letter, widths)
    if "fi" in ligatures.values():
        return ligatures
    # Without the most frequent ligature, a wide `f` may also be the first letter of `fi` or `fl`.
    return {code: f"f{REPLACEMENT}" for code, text in ligatures.items() if text == "ff"}


def _match_widths(letter: str, widths: Mapping[int, int]) -> dict[int, str]:
    letter_width = min(widths.values())
    return {
        code: text
        for text, (min_ratio, max_ratio) in _WIDTH_RATIOS.items()
        if text.endswith(letter)
        for code, width in widths.items()
        if min_ratio * letter_width <= width < max_ratio * letter_width
    }
