"""Maps the codes of the Symbol, Wingdings and Webdings fonts to Unicode.

Office files store such a character as a code from 0x20 to 0xFF, or as that code plus 0xF000.
"""

import re

from blobproc_assets.derive.formats import dingbats

_PRIVATE_USE_OFFSET = 0xF000
_CODES = range(0x21, 0x100)
_PRIVATE_USE_CODE = re.compile("[\uf020-\uf0ff]")

_SYMBOL = {
    **dict(enumerate("!∀#∃%&∋()∗+,−./0123456789:;<=>?", 0x21)),
    **dict(enumerate("≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_", 0x40)),
    **dict(enumerate("‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x60)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵", 0xA0)),
    **dict(enumerate("ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓", 0xC0)),
    **dict(enumerate("◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪", 0xE0)),
    **dict(enumerate("⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xF1)),
}
_WINGDINGS = dict(enumerate(dingbats.WINGDINGS, _CODES[0]))


def _build_table(characters: dict[int, str]) -> dict[int, str]:
    table = {0x20: " "} | {code: characters.get(code, "\ufffd") for code in _CODES}
    private_use = {code + _PRIVATE_USE_OFFSET: character for code, character in table.items()}
    return table | private_use | {0xA0: " "}  # a no-break space, rather than the euro sign of later versions


_TABLES = {
    "symbol": _build_table(_SYMBOL),
    "wingdings": _build_table(_WINGDINGS),
    "wingdings 2": _build_table(dict(enumerate(dingbats.WINGDINGS_2, _CODES[0]))),
    "wingdings 3": _build_table(dict(enumerate(dingbats.WINGDINGS_3, _CODES[0]))),
    "webdings": _build_table(dict(enumerate(dingbats.WEBDINGS, _CODES[0]))),
}
_TABLES |= dict.fromkeys(("symbolmt", "symbol1"), _TABLES["symbol"])  # PostScript's and LibreOffice's names
# At these codes Wingdings has smileys, bullets, arrows and check marks, and Symbol has rare characters.
_UNKNOWN_FONT_TABLE = _build_table(
    _SYMBOL | {code: _WINGDINGS[code] for code in b"\x4a\x76\xa7\xa8\xd8\xe0\xe8\xfb\xfc\xfd\xfe"}
)


def is_symbol_font(font: str) -> bool:
    return font.lower() in _TABLES


def decode_symbols(text: str, font: str) -> str:
    """Return the characters that `text` shows in `font`. A code without an equivalent maps to U+FFFD."""
    return text.translate(_TABLES[font.lower()]) if is_symbol_font(font) else text


def decode_private_use(text: str, font: str = "") -> str:
    """Decode only the private-use codes of `text`. Without a `font`, assume Symbol or Wingdings."""
    table = _TABLES.get(font.lower(), _UNKNOWN_FONT_TABLE)
    return _PRIVATE_USE_CODE.sub(lambda match: table[ord(match[0])], text)
