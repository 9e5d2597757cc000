"""Identifies the ligatures of Calibri, the default font of Microsoft Office, by their widths.

Unicode has no character for ti, tt or ft, so PDF printers leave them unmapped or map them wrongly.
"""

import re

from blobproc_assets.derive.pdf.fonts.font import LoadedFont
from blobproc_assets.derive.text_normalization import REPLACEMENT

CALIBRI_FONT = re.compile(r"Calibri|\ACIDFont\+")  # Microsoft Print to PDF does not name its fonts.

# The glyph ID, and the regular and bold widths in thousandths of an em.
_LIGATURES = {
    "ff": (299, 583, 601),
    "ffi": (312, 808, 839),
    "ft": (332, 616, 636),
    "tf": (414, 612, 633),
    "ti": (415, 557, 585),
    "tt": (425, 634, 656),
    "tti": (427, 856, 895),
}
_LIGATURE_BY_WIDTH = {
    width: text for text, (_, *widths) in _LIGATURES.items() if "t" in text for width in widths
}
_MAX_WEIGHT_DIFFERENCE = 40
_LETTER_OF_LIGATURE_WIDTH = "N"  # As wide as tt in bold italic.


def decode_ligatures(font: LoadedFont, name: str, *, is_composite: bool) -> dict[int, str]:
    """Return the text of the ligatures by code."""
    if is_composite:
        return _decode_glyph_ids(font, _MAX_WEIGHT_DIFFERENCE if "Calibri" in name else 0)
    if "Light" in name or font.has_encoding:
        return {}
    # Quartz numbers the glyphs of a subset from `!` on, so an unmapped one reads as that ASCII character.
    return {
        code: text
        for code in font.codes
        if (text := _LIGATURE_BY_WIDTH.get(font.get_width(code)))
        and "!" <= (character := font.decode(code)) <= "~"
        and character != _LETTER_OF_LIGATURE_WIDTH
    }


def _decode_glyph_ids(font: LoadedFont, width_tolerance: int) -> dict[int, str]:
    return {
        glyph_id: text
        for text, (glyph_id, *widths) in _LIGATURES.items()
        if any(abs(font.get_width(glyph_id) - width) <= width_tolerance for width in widths)
        and font.decode(glyph_id) in (REPLACEMENT, chr(glyph_id), text[0], text[-1])
    }
