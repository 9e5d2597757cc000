"""Completes the Unicode maps of symbol, mathematics and bitmap fonts."""

import re
from collections.abc import Iterable, Mapping

from blobproc_assets.derive.formats.symbol_fonts import decode_symbols
from blobproc_assets.derive.pdf.fonts import tex_encodings
from blobproc_assets.derive.pdf.fonts.calibri import CALIBRI_FONT, decode_ligatures
from blobproc_assets.derive.pdf.fonts.font import LoadedFont
from blobproc_assets.derive.pdf.fonts.glyph_names import (
    DINGBAT_BY_NAME,
    decode_glyph_name,
    decode_greek_glyph_name,
)
from blobproc_assets.derive.text_normalization import REPLACEMENT

FIRST_RENUMBERED_CODE = ord("!")

_UNMAPPED = re.compile(r"[\0-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_SYMBOL_FONT = re.compile(
    r"(?:\A|\+|\A[A-Z][a-z]{5})(Symbol|Wingdings(?:[ -]?[23])?)(?:MT|PS|Std|Set)?(?![a-zA-Z])"
)
_SYMBOL_CHARACTERS = frozenset(
    decode_symbols(bytes(range(0x20, 0x100)).decode("latin-1"), "symbol") + "µ·-*~^¯"
)
_MAX_SYMBOL_GLYPHS = 256
_MAX_CHECKED_CODES = 94  # The printable ASCII characters.
# The 3B2 typesetting system names each glyph C and its code in one of these encodings.
_ENCODING_BY_3B2_FONT = (
    (re.compile("AdvP4C4E74|AdvMacMthSy|AdvMT_?SY"), tex_encodings.OMS | {138: "]"}),
    (re.compile("AdvP4C4E51|AdvMacMthIt"), tex_encodings.OML),
    (re.compile("AdvP4C4E5[9E]"), tex_encodings.OT1),
    (re.compile("AdvPSSym"), {code: decode_symbols(chr(code), "symbol") for code in range(0x21, 0x100)}),
)
_3B2_OPERATORS = {"onequarter": "=", "eth": "(", "Thorn": ")", "thorn": "+", "onehalf": "[", "zero": "′"}
_MATH_FONT = re.compile(
    r"CM(?:EX|SY|BSY|MI)|Math|MT(?:MI|SY|EX)|[tp]x(?:ex|sy|mi)|stmary|Universal-|^Gen_|\+Gen_"
)
_CZECH_FONT = re.compile(r"\+(?i:cs(?:r|bx?|ti|sl|ss|tt)\d)")
_GREEK_FONT = re.compile(r"[+-]g[lmorst][a-z]{2}\d{4}")
_DINGBAT_FONT = re.compile("Dingbats")
# LaTeX's picture environment and Xy-pic draw lines, circles and arrow tips with these fonts.
_DRAWING_FONT = re.compile(r"(?:\A|\+)(?:(?:LINE|LCIRCLE)W?10|XY(?:[AB]TIP|DASH|CIRC|LINE|CM[AB]T))")
_NAME_PATTERNS = (
    _SYMBOL_FONT,
    _MATH_FONT,
    _CZECH_FONT,
    _GREEK_FONT,
    _DINGBAT_FONT,
    _DRAWING_FONT,
    CALIBRI_FONT,
    *dict(_ENCODING_BY_3B2_FONT),
)
_CANDIDATE_FONT = re.compile("|".join(pattern.pattern for pattern in _NAME_PATTERNS))
_ZERO_WIDTH_SPACE = "\u200b"  # Normalization removes it.


def complete_outline_font(font: LoadedFont, name: str, *, is_composite: bool) -> None:
    """Map the glyphs of the font families that are known by `name` to lack a correct Unicode map."""
    if not _CANDIDATE_FONT.search(name):
        return
    if symbol_font := _SYMBOL_FONT.search(name):
        codes = range(_MAX_SYMBOL_GLYPHS) if is_composite else font.codes
        font.override(_decode_symbol_font(font, codes, symbol_font[1]))
    elif CALIBRI_FONT.search(name):
        font.override_sequences(decode_ligatures(font, name, is_composite=is_composite))
    elif is_composite:
        return
    elif _DINGBAT_FONT.search(name):
        glyph_names = font.list_glyph_names().items()
        font.override({code: DINGBAT_BY_NAME[key] for code, key in glyph_names if key in DINGBAT_BY_NAME})
    elif _GREEK_FONT.search(name):
        characters = {code: decode_greek_glyph_name(key) for code, key in font.list_glyph_names().items()}
        font.override({code: character for code, character in characters.items() if character})
    elif _DRAWING_FONT.search(name):
        font.override(dict.fromkeys(font.codes, _ZERO_WIDTH_SPACE))
    else:
        font.override(_decode_glyph_names(font, name))


def unmap_renumbered_font(font: LoadedFont, name: str) -> None:
    """Quartz numbers the glyphs of a subset from `!` on. Old versions map those codes to themselves."""
    if (
        name[6:7] == "+"
        and not font.has_encoding
        and all(
            font.decode(code) == chr(code) and font.get_width(code)
            for code in font.codes[:_MAX_CHECKED_CODES]
        )
    ):
        font.override(dict.fromkeys(font.codes, REPLACEMENT))


def complete_bitmap_font(font: LoadedFont, widths: Mapping[int, float]) -> bool:
    """Return whether any character was guessed."""
    overrides = _decode_bitmap_font(font, widths)
    font.override(overrides)
    return bool(set(overrides.values()) - {REPLACEMENT})


def _decode_bitmap_font(font: LoadedFont, widths: Mapping[int, float]) -> dict[int, str]:
    """MuPDF takes the code of a glyph with a meaningless name for its character, which is right for ASCII."""
    names = font.encoded_names
    codes = [code for code in widths if not decode_glyph_name(names[code])]
    if font.has_unicode_map:
        codes = [code for code in codes if names[code].lstrip("a") == str(code)]
        # Ghostscript takes pdfTeX's glyph names for those of Zapf Dingbats, and writes that Unicode map.
        if not any(font.decode(code) == DINGBAT_BY_NAME.get(names[code]) for code in codes):
            codes = [code for code in codes if _UNMAPPED.match(font.decode(code))]
    if not codes:
        return {}
    is_renumbered = 3 < len(widths) < 100 and max(widths) <= len(widths)
    encoding = {} if is_renumbered else tex_encodings.infer_encoding(widths, font.is_type3_dash)
    overrides = {}
    for code in codes:
        current_character = font.decode(code)
        fallback = chr(code) if current_character == DINGBAT_BY_NAME.get(names[code]) else current_character
        character = encoding.get(code, REPLACEMENT if _UNMAPPED.match(fallback) else fallback)
        if character != current_character:
            overrides[code] = character
    return overrides


def _decode_symbol_font(font: LoadedFont, codes: Iterable[int], family: str) -> dict[int, str]:
    """Producers map these fonts to U+F0xx, or to the Latin letters that share their codes."""
    family = re.sub(r"[ -]?([23])", lambda match: f" {match[1]}", family)
    overrides = {}
    for code in codes:
        character = font.decode(code)
        is_latin = ord(character) < 0x100 and (family != "Symbol" or character not in _SYMBOL_CHARACTERS)
        if is_latin or 0xF020 <= ord(character) <= 0xF0FF:
            overrides[code] = decode_symbols(character, family)
    return overrides


def _decode_glyph_names(font: LoadedFont, font_name: str) -> dict[int, str]:
    encoding = next((table for pattern, table in _ENCODING_BY_3B2_FONT if pattern.search(font_name)), {})
    overrides = {}
    for code, name in font.list_glyph_names().items():
        # MuPDF truncates the code points of mathematical letters, such as u1D465, to 16 bits.
        if not (encoding or name.startswith("u1") or font.decode(code) == REPLACEMENT):
            continue
        if encoding and re.fullmatch(r"C\d+", name):
            character = encoding.get(int(name[1:]), "")
        elif encoding:
            character = _3B2_OPERATORS.get(name, "") if encoding.get(0) == "−" else ""
        elif re.fullmatch(r"MT\d+", name) and "Gen_" in font_name and 32 <= int(name[2:]) < 256:
            character = bytes([int(name[2:])]).decode("cp1252", "replace")
        else:
            character = decode_glyph_name(name)
        if character:
            overrides[code] = character
    return overrides
