"""Turns text into index terms. Both databases store these as they are, so their results are equal.

The terms are stored data: a change here needs a migration that requests a backfill.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

from blobproc_assets.bibliography.record import BibliographicRecord

# A word has no underscore, so a term with a prefix never equals one. Each field thereby has its own posting
# lists, and a word that is rare in titles is found there quickly, however common it is in the text.
TITLE_PREFIX = "t_"
PAIR_PREFIX = "p_"
HEADER_PREFIX = "h_"

_MAX_WORD_LENGTH = 40
_MAX_INDEXED_LENGTH = 5000
"""Characters of the abstract, or of the other fields together."""

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: a word may begin at any character.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\U00020000-\U000323af"
)
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` excludes their vowel signs
_WORD = re.compile(rf"[\w{_INDIC}]{{1,{_MAX_WORD_LENGTH}}}")
# Diacritics of Latin, Greek, Cyrillic, Hebrew and Arabic, and invisible characters inside words.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d\ufe00-\ufe0f]"
)
_BASE_LETTERS = dict(zip("øłđðħıŧæœþ", [*"olddhit", "ae", "oe", "th"], strict=True))
_UNDECOMPOSED_LETTER = re.compile(f"[{''.join(_BASE_LETTERS)}]")
_SIBILANT_ENDINGS = ("che", "she", "sse", "xe")
_INFLECTED_ENDINGS = ("s", "ie", "use", *_SIBILANT_ENDINGS)
_NAME_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Za-z])")


def split_words(text: str) -> list[str]:
    """Return the words of `text` without case, accents or a plural ending. A CJK character is one word."""
    if not text.isascii():
        text = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
        text = _UNDECOMPOSED_LETTER.sub(lambda match: _BASE_LETTERS[match[0]], text)
        text = _UNSPACED_CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFC", text))
    words = _WORD.findall(text.lower().replace("_", " "))
    return [_to_stem(word) if word.endswith(_INFLECTED_ENDINGS) else word for word in words]


def _to_stem(word: str) -> str:
    """Return one term for a singular and its plural. `caches` resembles `matches`, so `cache` loses its e."""
    if len(word) > 3 and word[-1] == "s" and word[-2] != "s":
        word = word[:-1]
    if len(word) > 3 and word.endswith(_SIBILANT_ENDINGS):
        return word[:-1]
    if len(word) > 3 and word.endswith("ie"):
        return f"{word[:-2]}y"
    return word[:-2] if len(word) > 5 and word.endswith("use") else word  # `virus` has lost its s


def list_terms(text: str) -> list[str]:
    """Return the words of `text` in order, then each pair of adjacent CJK characters."""
    words = split_words(text)
    if not _UNSPACED_CHARACTER.search("".join(words)):
        return words
    pairs = pairwise(word if _UNSPACED_CHARACTER.match(word) else "" for word in words)
    return words + [first + second for first, second in pairs if first and second]


def list_pair_terms(words: Sequence[str]) -> list[str]:
    return [f"{PAIR_PREFIX}{first}_{second}" for first, second in pairwise(words)]


def build_title_key(words: Iterable[str]) -> str:
    """Return the term of a title that has exactly these `words`, in any order."""
    return _build_key("title", " ".join(sorted(words)))


def build_name_key(file_name: str) -> str:
    return _build_key("name", unicodedata.normalize("NFC", file_name.casefold()))


def _build_key(kind: str, value: str) -> str:
    return f"{kind}_{hashlib.blake2b(value.encode(errors='replace'), digest_size=8).hexdigest()}"


def build_record_terms(
    record: BibliographicRecord, metadata_title: str, file_names: Sequence[str]
) -> tuple[str, str]:
    """Return the columns `field_terms`, which are prefixed, and `record_terms`, which are plain words."""
    title_words, title_terms = split_words(record.title), list_terms(record.title)
    names = dict.fromkeys([*file_names, *(_NAME_BOUNDARY.sub(" ", name) for name in file_names)])
    other_title = "" if metadata_title == record.title else metadata_title
    fields = [record.doi, record.date[:4], record.venue, other_title, *names, *record.keywords]
    header_terms = title_terms + list_terms(" ".join([*fields, *record.authors])[:_MAX_INDEXED_LENGTH])
    field_terms = [
        *([build_title_key(title_words)] if title_words else []),
        *map(build_name_key, file_names),
        *list_pair_terms(title_words),
        *(TITLE_PREFIX + term for term in title_terms),
        *(HEADER_PREFIX + term for term in header_terms),
    ]
    record_terms = header_terms + list_terms(record.abstract[:_MAX_INDEXED_LENGTH])
    return " ".join(dict.fromkeys(field_terms)), " ".join(record_terms)
