"""Unicode normalization and dehyphenation."""

import re
import string
import unicodedata
from collections.abc import Container
from functools import cached_property
from itertools import pairwise, takewhile

REPLACEMENT = "\ufffd"

_SUBSTITUTES = dict.fromkeys("\t\v\f\r\x85\u2028\u2029", " ") | {"\u2010": "-", "\u2011": "-"}
# Controls, odd spaces, surrogates, and forms that exist only for typesetting: the micro sign,
# Kangxi radicals, ligatures and Arabic letter shapes. Blanket NFKC would flatten exponents too.
_SPECIAL_CHARACTER = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\xa0\xad\xb5\u2000-\u200b\u2010\u2011\u2028\u2029\u202f\u2060"
    r"\u2f00-\u2fd5\ud800-\udfff\ufb00-\ufdff\ufe70-\ufeff\ufffe\uffff]"
)
# Latin, Greek, Cyrillic, punctuation and operators, without combining marks, are always in NFC.
_POSSIBLY_NOT_NFC = re.compile(r"[^\x00-\u02ff\u0388-\u0482\u2002-\u20cf\u2190-\u2328]")
_PLAIN_BYTES = b"\n" + bytes(range(0x20, 0x7F))
_SURROGATE_PAIR = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")

COMBINING_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
LOOSE_ACCENTS = frozenset(COMBINING_ACCENTS)
_LOOSE_ACCENT = re.compile(rf"([{''.join(COMBINING_ACCENTS)}])([A-Za-zı])")
_ACUTE_QUOTATION = re.compile(r"´\w+[´`'’](?!\w)")
_CONTRACTION = re.compile(r"[´`]s(?![\w´])")

_LINE_END_HYPHEN = re.compile(r"- ?\n(?:\n(?=[A-Za-zà-ÿА-я]))?(\d|[^\W\d_]+)")
_LABEL_ENDING = re.compile(r"\.? \d\d?\b|\.(?: [A-Z][a-z]{0,4}\.){2}")  # `Table 2`, `Trans. Am. Math.`
_MIN_WRAPPED_LINE_CHARS = 30
_HYPHEN = ord("-")  # `int in bytes` is much faster than `bytes in bytes`.
_PUNCTUATION = string.punctuation.replace("-", "")
_FOLDING = bytes.maketrans(
    (string.ascii_uppercase + _PUNCTUATION).encode(),
    (string.ascii_lowercase + " " * len(_PUNCTUATION)).encode(),
)
# Fallbacks for documents too short to contain their compounds a second time.
_COMPOUND_HEADS = ("well", "self", "cross", "half", "high", "low", "long", "short", "large", "two", "three")
_COMPOUND_TAILS = ("based", "related", "specific", "induced", "driven", "free", "known", "term", "scale")
_SUFFIXES = ("ness", "ment", "ments", "ings", "ened", "ening", "ering", "lights", "lighted", "lighting")
_INNER_WORDS = ("of", "the", "to", "and", "by", "for")
_CONJUNCTIONS = ("and", "or", "und", "oder")


def normalize_text(text: str) -> str:
    """Return NFC text that is valid in UTF-8 and XML, with ligatures expanded and controls removed."""
    # Searching only the characters outside printable ASCII is faster, and usually finds nothing.
    special_characters = (
        text.encode(errors="surrogatepass").translate(None, _PLAIN_BYTES).decode(errors="surrogatepass")
    )
    if _SPECIAL_CHARACTER.search(special_characters):
        text = _SPECIAL_CHARACTER.sub(_replace_special_character, text)
    return unicodedata.normalize("NFC", text) if _POSSIBLY_NOT_NFC.search(special_characters) else text


def normalize_line(text: str) -> str:
    """Apply `normalize_text` and collapse whitespace, for titles, names and messages."""
    return collapse_whitespace(normalize_text(text))


def collapse_whitespace(text: str) -> str:
    """Strip `text`, and replace each run of whitespace with one space."""
    # The space is the only printable whitespace. Both tests take a third of the time of a split.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def _replace_special_character(match: re.Match[str]) -> str:
    character, text, index = match[0], match.string, match.start()
    if character in _SUBSTITUTES:
        return _SUBSTITUTES[character]
    if character == "\xad":  # A soft hyphen shows only at the end of a line.
        return "-" if text[index + 1 : index + 3].lstrip(" ")[:1] in ("", "\n") else ""
    if "\ud800" <= character <= "\udfff":
        if pair := _SURROGATE_PAIR.match(text, index):
            return pair[0].encode("utf-16", "surrogatepass").decode("utf-16")
        return "" if index and _SURROGATE_PAIR.match(text, index - 1) else REPLACEMENT
    if unicodedata.category(character)[0] == "C":
        return ""
    return unicodedata.normalize("NFKC", character)


def compose_accents(text: str) -> str:
    """Convert `M¨uller` to `Müller`: old TeX fonts print an accent and its letter as two glyphs."""
    if not any(map(text.__contains__, COMBINING_ACCENTS)):
        return text
    # Where accented letters exist, a loose acute or grave stands for an apostrophe.
    apostrophes = "´`" if "é" in text or "á" in text else ""

    def compose_match(match: re.Match[str]) -> str:
        accent, letter = match.groups()
        composed_letter = unicodedata.normalize("NFC", letter.replace("ı", "i") + COMBINING_ACCENTS[accent])
        follows_letter = text[max(match.start() - 1, 0)].isalpha()
        begins_word = accent != "`" and text[match.end() : match.end() + 2].replace(" ", "1").isalpha()
        is_apostrophe = accent in apostrophes or _CONTRACTION.match(text, match.start())
        is_quote = not follows_letter and _ACUTE_QUOTATION.match(text, match.start())
        is_letter = len(composed_letter) == 1 and composed_letter < "\u0180"
        return (
            composed_letter
            if is_letter and (follows_letter or begins_word) and not (is_apostrophe or is_quote)
            else match[0]
        )

    return _LOOSE_ACCENT.sub(compose_match, text)


class Vocabulary:
    """The words of a text that no line end splits. It also contains `head-` and `-tail` of compounds."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _words(self) -> set[bytes]:
        # `bytes.translate` folds case and punctuation several times faster than `str.lower`.
        return set(_LINE_END_HYPHEN.sub("\0", self._text).encode().translate(_FOLDING).split())

    @cached_property
    def _compound_parts(self) -> set[bytes]:
        parts: set[bytes] = set()
        for compound in [word for word in self._words if _HYPHEN in word]:
            for head, tail in pairwise(compound.split(b"-")):
                parts.update((head + b"-" + tail, head + b"-", b"-" + tail))
        return parts

    def __contains__(self, word: object) -> bool:
        key = str(word).encode().translate(_FOLDING)
        return key in self._words or (_HYPHEN in key and key in self._compound_parts)


def join_hyphens(text: str, words: Container[str] | None = None) -> str:
    """Join words that are hyphenated at a line end, keeping the hyphens of compounds.

    `words` decides ambiguous cases, and defaults to the `Vocabulary` of `text`.
    """
    vocabulary = Vocabulary(text) if words is None else words

    def join_match(match: re.Match[str]) -> str:
        preceding_text = text[max(0, match.start() - 80) : match.start()]
        if not preceding_text[-1:].isalnum():
            return match[0]
        token, tail = preceding_text.rsplit(None, 1)[-1], match[1]
        head = token if token.isalpha() else "".join(takewhile(str.isalpha, reversed(token)))[::-1]
        if tail[0].isupper() and "\n\n" in match[0] and not _continues_block(preceding_text, head, match):
            return match[0]
        if not head or tail.isdigit() or "://" in token or "www." in token:
            return f"-{tail}"
        if (head + tail).lower() in vocabulary:
            return tail
        if tail in _CONJUNCTIONS and text.startswith(" ", match.end()):  # As in "pre- and post-war".
            return match[0]
        is_chained = (token.endswith(f"-{head}") and head in _INNER_WORDS) or (
            text.startswith("-", match.end()) and tail in _INNER_WORDS
        )
        return f"-{tail}" if is_chained or _is_compound(head, tail, vocabulary) else tail

    return _LINE_END_HYPHEN.sub(join_match, text)


def _continues_block(preceding_text: str, head: str, match: re.Match[str]) -> bool:
    """Return whether the capitalized word of `match`, which starts a block, continues `head` on a full line.

    MuPDF starts a block at a hanging indent. The label of a caption or a journal's footer continues nothing.
    """
    tail = match[1]
    return (
        len(preceding_text.rpartition("\n")[2]) >= _MIN_WRAPPED_LINE_CHARS
        and head[:1].isupper()
        and head.isupper() == tail.isupper()
        and not _LABEL_ENDING.match(match.string, match.end())
    )


def _is_compound(head: str, tail: str, words: Container[str]) -> bool:
    if len(head) == 1 or head.isupper() != tail.isupper() or tail[:2].istitle():
        return True
    head, tail = head.lower(), tail.lower()
    if f"{head}-{tail}" in words or (len(tail) > 3 and f"-{tail}" in words):
        return True
    if len(head) < 3 or tail in _SUFFIXES:
        return False
    if len(tail) > 3 and (
        head in _COMPOUND_HEADS or f"{head}-" in words or (len(head) > 3 and tail in _COMPOUND_TAILS)
    ):
        return True
    return len(tail) > 2 and head in words and tail in words
