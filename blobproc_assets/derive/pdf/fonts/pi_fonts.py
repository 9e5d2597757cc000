"""Decodes pi fonts, which hold symbols at the codes of letters, so that `p < 5 μg` extracts as `p , 5 mg`.

Each typesetter has its own, with opaque names and no Unicode map, so glyphs are identified by shape.
"""

import re

from blobproc_assets.derive.formats.symbol_fonts import decode_symbols
from blobproc_assets.derive.pdf.fonts.font import LoadedFont
from blobproc_assets.derive.pdf.fonts.glyph_shapes import (
    Shape,
    find_character,
    measure_distance,
    measure_shape,
)
from blobproc_assets.derive.text_normalization import REPLACEMENT

# 3B2 names every font Adv. Those that it converts from OpenType, or marks with a style, are text fonts.
_PI_FONT = re.compile(r"Adv(?!OT|.*\.[BI])|(?i:math(?!.*extension)|greek|symb)|Pi(?![a-z])|Universal")

_MAX_GLYPH_COUNT = 60  # A larger font is a text font, or is no subset and has mostly unused glyphs.
# Right-to-left text paints a bracket as its mirror image.
_SUSPECT_CHARACTER = re.compile(rf"(?![()\[\]«»])[!-\u02ff€{REPLACEMENT}]")
_TEXT_FONT_LETTER_COUNT = 2
_MAX_GLYPH_EM = 1.3  # Larger glyphs are logos and display operators.
_SAME_SHAPE_DISTANCE, _OTHER_SHAPE_DISTANCE = 0.3, 0.7
_MIN_DISTANCE_RATIO = 1.25
_DASH_BY_LETTER = {"e": "–", "d": "—"}  # 3B2's dashes have the shape of a minus sign.


def complete_pi_font(font: LoadedFont, name: str) -> bool:
    """Return whether any character was guessed. `font` has one-byte codes."""
    if not (_PI_FONT.search(name) and font.is_embedded):
        return False
    overrides = _decode_glyphs(font)
    font.override(overrides)
    return bool(set(overrides.values()) - {REPLACEMENT})


def _decode_glyphs(font: LoadedFont) -> dict[int, str]:
    """Return the character, or U+FFFD, for each code whose glyph is not what the font maps it to."""
    glyph_ids = font.list_glyph_ids()
    if len(glyph_ids) > _MAX_GLYPH_COUNT:
        return {}
    overrides, letter_count = {}, 0
    # Lowercase letters come first, since two correct ones show that this is a text font.
    for code in sorted(glyph_ids, reverse=True):
        character = font.decode(code)
        if not _SUSPECT_CHARACTER.match(character) or not (outline := font.load_outline(glyph_ids[code])):
            continue
        if max(outline.width, outline.height) > _MAX_GLYPH_EM:
            return {}
        if (actual_character := _identify_glyph(measure_shape(outline), character)) != character:
            overrides[code] = actual_character
        elif (letter_count := letter_count + character.islower()) == _TEXT_FONT_LETTER_COUNT:
            return {}
    return overrides


def _identify_glyph(shape: Shape, mapped_character: str) -> str:
    mapped_distance = measure_distance(shape, mapped_character, _SAME_SHAPE_DISTANCE)
    if mapped_distance < _SAME_SHAPE_DISTANCE:
        return mapped_character
    if not (match := find_character(shape, decode_symbols(mapped_character, "symbol"))):
        return REPLACEMENT if mapped_distance > _OTHER_SHAPE_DISTANCE else mapped_character
    distance, character = match
    if mapped_distance < _MIN_DISTANCE_RATIO * distance or character.lower() == mapped_character:
        return mapped_character
    return _DASH_BY_LETTER.get(mapped_character, character) if character == "−" else character
