"""A hash of a text that copies of one paper share, despite download stamps, cover sheets and producers.

It is a bottom-k MinHash of the sentences that remain after the distributor's additions are removed. Texts
that share a fraction J of those sentences have the same fingerprint with a probability of about J^k.
"""

import hashlib
import heapq
import re
import unicodedata
from collections import Counter
from itertools import filterfalse
from zlib import crc32

_SAMPLE_SIZE = 3
_MIN_SENTENCE_BYTES = 32
_MIN_SENTENCE_COUNT = 30
"""A text with fewer is hashed whole, because short texts from one template share most of their sentences."""
_COVER_MAX_LENGTH_RATIO = 0.3
"""Relative to the longest page."""
_COVER_MIN_NOTICE_RATIO = 0.2
_MIN_ASCII_RATIO = 0.7

_NOTICE_LITERALS = (
    b"download|copyright|\xc2\xa9|licence|license|all rights|terms of|terms and|terms &|personal use|"
    b"permission|repository|to cite|http:|https:|www.|@"
).split(b"|")
_LINE_BREAKS_TO_NEWLINES = bytes.maketrans(b"\r\f", b"\n\n")
_SENTENCE_END = re.compile(rb"\.|\xe3\x80\x82|\xe0\xa5\xa4")  # also the ideographic full stop and the danda
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum())
# Producers often damage the accents and ligatures of a text in Latin script.
_NON_ASCII, _LIGATURE_LETTERS = bytes(range(128, 256)), b"fil"
_NON_LETTERS = _PUNCTUATION + b"0123456789"
_TYPOGRAPHIC_MARK = re.compile(rb"\xe2[\x80\x81].|\xe2\x88\x92|\xc2\xad", re.DOTALL)  # quotes, dashes, minus

type _Page = list[bytes]
"""The lines of a page."""


def compute_text_fingerprint(text: str) -> str | None:
    """Return 32 hex digits, or None if `text` has no letters or digits."""
    content = _TYPOGRAPHIC_MARK.sub(b"", unicodedata.normalize("NFKC", text).lower().encode())
    pages = [list(filter(bytes.strip, page.splitlines())) for page in content.split(b"\f")]
    notice_lines = _find_notice_lines(content)
    content_pages = pages[_find_content_range(_remove_running_lines(pages), notice_lines)]
    # Find the running lines again, since a cover sheet repeats the title.
    body = b" ".join(_join_lines(page, notice_lines) for page in _remove_running_lines(content_pages))
    is_latin = len(body.translate(None, _NON_ASCII)) > len(body) * _MIN_ASCII_RATIO
    ignored_bytes = _PUNCTUATION + _NON_ASCII + _LIGATURE_LETTERS if is_latin else _PUNCTUATION
    sentences = {sentence.translate(None, ignored_bytes) for sentence in _SENTENCE_END.split(body)}
    long_sentences = [sentence for sentence in sentences if len(sentence) >= _MIN_SENTENCE_BYTES]
    if len(long_sentences) >= _MIN_SENTENCE_COUNT:
        sample = b" ".join(heapq.nsmallest(_SAMPLE_SIZE, sorted(long_sentences), key=crc32))
    else:
        sample = (body if long_sentences else content).translate(None, _PUNCTUATION)
    return hashlib.blake2b(sample, digest_size=16).hexdigest() if sample else None


def _remove_running_lines(pages: list[_Page]) -> list[_Page]:
    """Remove the lines that recur, apart from their numbers, on most pages: stamps and page headers."""
    page_keys = [[line.translate(None, _NON_LETTERS) for line in page] for page in pages]
    page_counts = Counter(key for keys in page_keys for key in set(keys) if key)
    min_page_count = max(2, sum(map(bool, pages)) * 0.6)
    return [
        [line for line, key in zip(page, keys, strict=True) if page_counts[key] < min_page_count]
        for page, keys in zip(pages, page_keys, strict=True)
    ]


def _find_content_range(pages: list[_Page], notice_lines: set[bytes]) -> slice:
    """Exclude the cover pages at either end, which are short or consist largely of notices."""
    lengths = [len(_join_lines(page, notice_lines)) for page in pages]
    min_length = max(lengths) * _COVER_MAX_LENGTH_RATIO
    indexes = [
        index
        for index, (page, length) in enumerate(zip(pages, lengths, strict=True))
        if length and length >= max(min_length, (1 - _COVER_MIN_NOTICE_RATIO) * len(b" ".join(page)))
    ]
    return slice(indexes[0], indexes[-1] + 1) if indexes else slice(None)


def _find_notice_lines(content: bytes) -> set[bytes]:
    """Search for each literal separately, which is several times faster than one regular expression."""
    text = content.translate(_LINE_BREAKS_TO_NEWLINES) + b"\n"
    notice_lines = set()
    for literal in _NOTICE_LITERALS:
        end = 0
        while (index := text.find(literal, end)) >= 0:
            end = text.index(b"\n", index)
            notice_lines.add(text[text.rfind(b"\n", 0, index) + 1 : end])
    return notice_lines


def _join_lines(page: _Page, excluded_lines: set[bytes]) -> bytes:
    return b" ".join(filterfalse(excluded_lines.__contains__, page))
