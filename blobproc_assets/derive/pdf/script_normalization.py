"""Converts the typesetting forms that PDFs use for some scripts to ordinary Unicode."""

import re
import string

from blobproc_assets.derive.formats.symbol_fonts import decode_symbols

CLUSTER_SCRIPT = re.compile(r"[\u0900-\u109f\u1780-\u17ff]")
"""Indic and Southeast Asian scripts, whose glyphs are reordered and combined by syllable."""

_CJK = r"[\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f]"
CJK_CHARACTER = re.compile(_CJK)
_VERTICAL_LINE_BREAK = re.compile(rf"\n(?<={_CJK}\n)(?<![^\n].\n)(?={_CJK}\n)")

_FULL_WIDTH_OFFSET = 0xFEE0
_HALF_WIDTH = {
    ord(character) + _FULL_WIDTH_OFFSET: character
    for character in string.ascii_letters + string.digits + string.punctuation
}
# Punctuation is converted only inside Latin text. In Chinese or Japanese it is meant to be full-width.
_FULL_WIDTH_TEXT = re.compile(r"[０-９Ａ-Ｚａ-ｚ](?:[！-～ ]*[０-９Ａ-Ｚａ-ｚ])?(?:[．，／－](?=\s))?")

# Adobe's fonts put small capitals, old-style digits and parts of large brackets in the private use area.
_PRIVATE_USE = re.compile(r"[\uf001-\uf8ff]")
_ADOBE_CHARACTERS = {
    **{0xF700 + code: chr(code) for code in (*range(0x21, 0x7B), *range(0xE0, 0x100))},
    **dict(enumerate("©®™", 0xF6D9)),
    **dict(
        enumerate("‾⏐⎯®©™" + decode_symbols(bytes(range(0xE6, 0xF0)).decode("latin-1"), "symbol"), 0xF8E5)
    ),
    **dict(enumerate("⎮⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xF8F5)),
    0xF020: " ",
}
_MAC_LIGATURE = re.compile(r"(?<=[a-zA-Z])[\uf001\uf002]|[\uf001\uf002](?=[a-z])")

# The vowel signs that are painted left of their consonant cluster, but stored after it.
_PRE_BASE_VOWEL = r"[\u093f\u09bf\u09c7\u09c8\u0a3f\u0abf\u0b47\u0bc6-\u0bc8\u0d46-\u0d48]"
_CONSONANT = (
    r"[\u0915-\u0939\u0958-\u095f\u0995-\u09b9\u09dc-\u09df\u0a15-\u0a39"
    r"\u0a95-\u0ab9\u0b15-\u0b39\u0b95-\u0bb9\u0d15-\u0d39][\u093c\u09bc\u0a3c]?"
)
_VIRAMA = r"[\u094d\u09cd\u0a4d\u0acd\u0b4d\u0d4d]"
# Independent vowels and vowel signs, none of which a vowel sign can follow.
_VOWEL = r"[\u0905-\u0914\u093e\u0940-\u094c\u0985-\u0994\u09be\u09c0-\u09c3]"
_LEADING_VOWEL = re.compile(rf"(?:(?<!\S)|(?<={_VOWEL})){_PRE_BASE_VOWEL}{_CONSONANT}")
_TRAILING_VOWEL = re.compile(rf"{_CONSONANT}{_PRE_BASE_VOWEL}(?!\S)")
_VISUAL_SYLLABLE = re.compile(rf"({_PRE_BASE_VOWEL})({_CONSONANT}(?:{_VIRAMA}{_CONSONANT})*)")


def normalize_scripts(text: str, non_ascii: str) -> str:
    """`non_ascii` holds the distinct non-ASCII characters of `text`, which is faster to search."""
    if CJK_CHARACTER.search(non_ascii):
        text = _FULL_WIDTH_TEXT.sub(lambda match: match[0].translate(_HALF_WIDTH), join_vertical_lines(text))
    if _PRIVATE_USE.search(non_ascii):
        text = decode_private_use(text)
    if CLUSTER_SCRIPT.search(non_ascii):
        text = reorder_vowel_signs(text)
    return text


def decode_private_use(text: str) -> str:
    text = _MAC_LIGATURE.sub(lambda match: "fi" if match[0] == "\uf001" else "fl", text)
    return text.translate(_ADOBE_CHARACTERS)


def join_vertical_lines(text: str) -> str:
    """Join letter-spaced vertical Chinese or Japanese, which MuPDF puts on one line per character."""
    return _VERTICAL_LINE_BREAK.sub("", text)


def reorder_vowel_signs(text: str) -> str:
    """Convert Indic text from visual to logical order, if its vowel signs follow no consonant."""
    is_visual = len(_LEADING_VOWEL.findall(text)) > len(_TRAILING_VOWEL.findall(text))
    return _VISUAL_SYLLABLE.sub(r"\2\1", text) if is_visual else text
