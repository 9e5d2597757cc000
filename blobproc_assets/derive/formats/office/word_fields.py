"""The Word fields that store no result, so that their text must come from the instruction."""

import re

from blobproc_assets.derive.formats.symbol_fonts import decode_symbols

_SYMBOL = re.compile(r"\s*SYMBOL\s+([0-9]{1,5}|0x[0-9a-f]{1,4})\b", re.IGNORECASE)
_FONT_SWITCH = re.compile(r'\\f\s*(?:"([\w ]+)"|(\w+))')
_BUTTON = re.compile(r"\s*(?:MACRO|GOTO)BUTTON\s+\S+\s(.*)", re.IGNORECASE | re.DOTALL)
_EQUATION = re.compile(r"\s*EQ\b", re.IGNORECASE)
# Word writes ruby as `EQ ... \o(\s\up 9(reading),base)`.
_RUBY = re.compile(r"(?>.*?\\up)[^)]*+\)[,;](.+)\)\s*", re.DOTALL)


def get_field_text(instruction: str) -> str:
    """Return the text of a symbol, button or ruby field, U+FFFD for another equation field, or else ""."""
    if button := _BUTTON.match(instruction):
        return button[1].strip()
    if _EQUATION.match(instruction):
        return ruby[1] if (ruby := _RUBY.fullmatch(instruction)) else "\ufffd"
    if not (symbol := _SYMBOL.match(instruction)):  # such as `SYMBOL 109 \f "Symbol"`
        return ""
    code = int(symbol[1], 16 if "x" in symbol[1].lower() else 10)
    font = _FONT_SWITCH.search(instruction)
    return decode_symbols(chr(code), font[1] or font[2] if font else "") if 0x20 <= code < 0xD800 else ""
