"""Detects the garbled text that fonts without a Unicode map produce."""

import re
import string

from blobproc_assets.derive.language import detect_language

GARBLED_THRESHOLD = 0.3
"""The minimum score of a garbled page. Pages of mathematics score up to about 0.1."""

_SYMBOLS = "!\"#$%&'*+<>?@[\\]^`{}~"
_UNMAPPED = re.compile(r"[\ufffd\ue000-\uf8ff]")
_DINGBAT_WORD = re.compile(r"[\u2460-\u27bf]{3,}")
_MIN_DISTINCT_DINGBATS = 15
_RARE_SYMBOL = re.compile("[\xa1-\xbf\u02c6-\u02dd]")
_WORD_OF_ANY_SCRIPT = re.compile(r"[a-z]{3,}|[A-Z]{5,}|[\u0370-\u1fff\u3040-\ud7ff]{2,}")
_SAMPLE_STRIDE = 7
_MIN_SAMPLE_BYTES = 250
_WORD = re.compile(r"[a-z]{3}")
_MIN_SYLLABLE_ERRORS = 5
_MIN_SYLLABLE_ERROR_RATE = 0.005


def _format_indic_class(*offset_ranges: tuple[int, int]) -> str:
    """Return regex ranges for the Unicode blocks from Devanagari to Malayalam, which share one layout."""
    blocks = range(0x900, 0xD80, 0x80)
    return "".join(
        f"{chr(block + first)}-{chr(block + last)}" for block in blocks for first, last in offset_ranges
    )


_SYLLABIC_LETTER = re.compile(r"[\u0900-\u0dff\u1000-\u109f\u1780-\u17ff]")
_NO_CONSONANT = _format_indic_class((0x01, 0x14), (0x3E, 0x4D))
_VOWEL_SIGN = _format_indic_class((0x3E, 0x44), (0x46, 0x48), (0x4A, 0x4C))
_SYLLABLE_ERROR = (  # Compiled on first use, which few documents reach.
    rf"[\s{_NO_CONSONANT}][{_VOWEL_SIGN}].?"
    # Word maps the sign for i, which is painted first, to a consonant that it once preceded.
    rf"|\s([{_format_indic_class((0x15, 0x39))}])\1.?"
    # The signs of Khmer, Burmese and Sinhala that are painted in another order than they are stored.
    r"|[\s\u17b6-\u17c7\u17cb][\u17c1-\u17c3\u17d2].?"
    r"|[\s\u1037\u1038\u103a]\u1031.?|[\s\u0dca-\u0dd8]\u0dd9.?"
)


def _build_byte_classes() -> bytes:
    """Map each UTF-8 byte to a class, so that `bytes.translate` can replace a Python loop."""
    table = bytearray(b"." * 256)
    for members, byte_class in (
        (string.ascii_letters.encode(), "c"),
        (b"aeiouyAEIOUY", "v"),
        (_SYMBOLS.encode(), "#"),
        (b" \n", " "),
        (b"\xc3", "@"),  # Lead byte of the accented Latin-1 letters.
        (b"\xc2\xcb", "~"),  # Lead bytes of the Latin-1 symbols and the spacing accents.
        (b"\xe0\xe1", "^"),  # Lead bytes of the Indic and Southeast Asian scripts.
        (b"\xee\xef", "?"),  # Lead bytes of U+FFFD, private-use characters and full-width forms.
    ):
        for member in members:
            table[member] = ord(byte_class)
    return bytes(table)


_BYTE_CLASSES = _build_byte_classes()


def compute_garbled_score(text: str) -> float:
    """Return the fraction of normalized `text` that is unmapped glyphs, symbol noise or a cipher."""
    if _has_plain_sample(text):
        return 0.0
    classes = text.encode().translate(_BYTE_CLASSES)
    if not (visible_count := len(text) - classes.count(b" ")):
        return 0.0
    vowel_count, consonant_count = classes.count(b"v"), classes.count(b"c")
    if _is_symbol_noise(text, classes.count(b"#") / visible_count) or _is_cipher(
        text, vowel_count, consonant_count, visible_count
    ):
        return 1.0
    # No language is mostly accents: this is Cyrillic decoded as Latin-1, or a wrong glyph order.
    if classes.count(b"@") > max(visible_count / 2, 10):
        return 1.0
    if _is_dingbat_cipher(text, visible_count) or _is_eight_bit_noise(text, classes, visible_count):
        return 1.0
    if classes.count(b"^") > GARBLED_THRESHOLD * visible_count and _has_broken_syllables(text, visible_count):
        return 1.0
    if classes.count(b"?") * 20 < visible_count:
        return 0.0
    return len(_UNMAPPED.findall(text)) / visible_count


def is_natural_language(text: str) -> bool:
    return compute_garbled_score(text) < GARBLED_THRESHOLD and bool(detect_language(text))


def _has_plain_sample(text: str) -> bool:
    """Return whether a sample of a long `text` is far from every threshold, as on most pages."""
    sample = text[::_SAMPLE_STRIDE].encode().translate(_BYTE_CLASSES)
    return (
        len(sample) >= _MIN_SAMPLE_BYTES
        and b"?" not in sample
        and sample.count(b"v") > max(0.48 * sample.count(b"c"), 0.2 * len(sample))
    )


def _has_broken_syllables(text: str, visible_count: int) -> bool:
    """Detect Indic or Southeast Asian text whose glyphs are mapped wrongly, or are in visual order."""
    letter_count = len(_SYLLABIC_LETTER.findall(text))
    errors = [match[0] for match in re.finditer(_SYLLABLE_ERROR, text)]
    return (
        letter_count > GARBLED_THRESHOLD * visible_count
        and len(set(errors)) >= _MIN_SYLLABLE_ERRORS
        and len(errors) >= _MIN_SYLLABLE_ERROR_RATE * letter_count
    )


def _is_symbol_noise(text: str, symbol_share: float) -> bool:
    """Subset fonts number their glyphs from `!` upwards, so their codes decode to many distinct symbols."""
    if symbol_share < 0.35 or len(_WORD.findall(text)) * 40 > len(text):
        return False
    return sum(symbol in text for symbol in _SYMBOLS) >= min(8, max(3, len(text) // 10))


def _is_eight_bit_noise(text: str, classes: bytes, visible_count: int) -> bool:
    """Old Ghostscript numbers the bitmap glyphs of all fonts from 0 to 255, in order of first use."""
    rare_count = classes.count(b"~")
    if rare_count * 50 < visible_count:
        return False
    noise_share = (rare_count + classes.count(b"#") + classes.count(b"@")) / visible_count
    distinct_count = len(set(_RARE_SYMBOL.findall(text)))
    return (
        ((distinct_count >= 12 and noise_share >= 0.1) or (distinct_count >= 6 and noise_share >= 0.35))
        and sum(map(text.count, string.digits)) < 0.3 * visible_count  # A character table has more.
        and sum(map(len, _WORD_OF_ANY_SCRIPT.findall(text))) < 0.2 * visible_count
    )


def _is_dingbat_cipher(text: str, visible_count: int) -> bool:
    """Detect letters that decode to dingbats. Plots, ratings and box drawings use few distinct ones."""
    if "❡" not in text:  # The dingbat that stands for the letter e.
        return False
    dingbats = "".join(_DINGBAT_WORD.findall(text))
    return len(dingbats) > GARBLED_THRESHOLD * visible_count and len(set(dingbats)) >= _MIN_DISTINCT_DINGBATS


def _is_cipher(text: str, vowel_count: int, consonant_count: int, visible_count: int) -> bool:
    """Detect glyph IDs that decode to other letters, as in `Wkh vxuyhb`: few vowels and no language."""
    letter_count = vowel_count + consonant_count
    if letter_count < max(200, visible_count * 0.7) or vowel_count > letter_count * 0.25:
        return False
    is_gene_sequence = sum(map(text.upper().count, "ACGT")) > letter_count * 0.5
    return not is_gene_sequence and not detect_language(text)
