"""Counts words, including in scripts that have no spaces between them."""

import re

_KANA = r"\u3041-\u3096\u30a1-\u30fa\u30fc\uff66-\uff9d"
_HAN = r"\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Ends at whitespace. Splitting a long text at once would take ten times its size.
_CHUNK = re.compile(r".{1,8192}\S*", re.DOTALL)
_CJK_RUN = re.compile(f"[{_KANA}{_HAN}]+")
_CJK_PUNCTUATION = re.compile(
    r"[\u3001-\u3004\u3008-\u301f\u30fb\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f“”]"
)
_CJK_LEAD_BYTES = (*range(0xE3, 0xEA), 0xEF, 0xF0)
_IS_WORD_BYTE = bytes(not bytes([byte]).isspace() for byte in range(256))


def count_words(text: str) -> int:
    """Split `text` on whitespace. As in word processors, each Chinese or Japanese character is a word."""
    return sum(_count_chunk_words(chunk[0]) for chunk in _CHUNK.finditer(text))


def _count_chunk_words(text: str) -> int:
    utf8_bytes = text.encode()
    if not any(map(utf8_bytes.__contains__, _CJK_LEAD_BYTES)):
        # Each word has two boundaries. Counting them is several times faster than building a list of words.
        word_mask = int.from_bytes(utf8_bytes.translate(_IS_WORD_BYTE))
        return (word_mask ^ (word_mask << 8)).bit_count() // 2
    remainder, run_count = _CJK_RUN.subn(" ", text)
    character_count = len(text) - len(remainder) + run_count
    return character_count + len(_CJK_PUNCTUATION.sub(" ", remainder).split())
