"""Extracts the keyword lists."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine, is_same_size
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import WordSet, unwrap_lines

_MAX_LIST_CHARS = 400
_MAX_TERMS = 30
_LABEL_BOUNDARY = re.compile(r"\n(?=[^a-z])|\. (?=K)")
_SEPARATORS = [  # in order of precedence
    re.compile(pattern)
    for pattern in (
        r"[;·•|；∙⋅\ufffd]|\s\.\s",
        r"[,，、](?![^()]*\))",
        r"(?<!\b[A-Z])\.\s",
        r"\s[–—/-]\s",
        r"\t| {2,}|\u3000|(?<=[\u4e00-\u9fff]) ",
    )
]
_LINE_BREAK = re.compile(r"(?<!-)\n")
_BREAK_BEFORE_CAPITAL = re.compile(r"(?<!-)\n(?![a-z(]+\b)")
_LIST_END = re.compile(
    r"(?:\n|\.\s+)(?=JEL\b|PACS\b|MSC\b|(?:\d{4} )?(?:AMS|Mathematics) [Ss]ubj|Abbreviations|DOI\b|Received"
    r"|Correspond|(?:How to|To) cite|Citation:|©|Copyright|中图分类号)"
)
_OTHER_LABELS = (lexicon.IMPRINT, lexicon.SECTION, lexicon.ABSTRACT, lexicon.KEYWORDS)


class KeywordList(NamedTuple):
    terms: list[str]
    lines: list[StyledLine]


def find_keywords_label(text: str) -> re.Match[str] | None:
    """Match a keywords label at the start of `text`, of a line, or of a sentence."""
    if "\n" not in text and ". K" not in text:
        return lexicon.KEYWORDS.match(text)
    boundaries = _LABEL_BOUNDARY.finditer(text, max(0, len(text) - 2 * _MAX_LIST_CHARS))
    labels = (lexicon.KEYWORDS.match(text, boundary.end()) for boundary in boundaries)
    return lexicon.KEYWORDS.match(text) or next(filter(None, labels), None)


def find_keyword_lists(blocks: Sequence[TextBlock], vocabulary: WordSet) -> Iterator[KeywordList]:
    """Yield the keyword lists in `blocks`, which has one for each language of the abstract."""
    last_page = math.inf
    for index, block in enumerate(blocks):
        if block.page > last_page:
            break
        if label := find_keywords_label(block.text):
            text, lines = block.text[label.end() :], block.lines[block.text.count("\n", 0, label.start()) :]
            for next_block in blocks[index + 1 : index + 13]:
                if not _continues_list(text, lines[-1], next_block):
                    break
                text, lines = f"{text}\n{next_block.text}".strip(), lines + next_block.lines
            if terms := _split_terms(_LIST_END.split(text, 1)[0], vocabulary):
                last_page = min(last_page, block.page + 1)
                yield KeywordList(terms, lines)


def find_unlabelled_keywords(
    blocks: Sequence[TextBlock], abstract_end: StyledLine, vocabulary: WordSet
) -> list[KeywordList]:
    """Return the terms that vertical bars separate directly below `abstract_end`."""
    return [
        KeywordList(_split_terms(block.text, vocabulary), block.lines)
        for block in blocks
        if block.page == abstract_end.page
        and 0 < block.top - abstract_end.y < 4 * abstract_end.style.size
        and block.text.count(" |") > 1
        and block.overlaps(abstract_end)
        and not lexicon.PERIODICAL.search(block.text)
    ]


def _continues_list(text: str, last_line: StyledLine, block: TextBlock) -> bool:
    if len(block.text) > _MAX_LIST_CHARS or any(pattern.match(block.text) for pattern in _OTHER_LABELS):
        return False
    is_open = not text or text.endswith((",", ";", "·"))
    if block.page != last_line.page:
        return is_open
    distance_em = (block.top - last_line.y) / block.style.size
    if is_open:
        return -0.3 < distance_em < 3.5
    is_same_list = is_same_size(block.style, last_line.style) and block.left < last_line.right + 30
    return is_same_list and 0 <= distance_em < (2.8 if block.text[0].islower() else 1.6)


def _split_terms(text: str, vocabulary: WordSet) -> list[str]:
    separator = next((pattern for pattern in _SEPARATORS if pattern.search(text)), None)
    # A list with one term on each line may have a separator inside a term.
    if separator is None or len(separator.findall(text)) < text.count("\n") / 2:
        separator = (
            _BREAK_BEFORE_CAPITAL if text[:1].isupper() and re.search(r"\n[A-Z]", text) else _LINE_BREAK
        )
    terms = [unwrap_lines(term, vocabulary).strip(" .。") for term in separator.split(text)[:_MAX_TERMS]]
    return [
        term.removeprefix("and ") for term in terms if (len(term) > 1 or term.isupper()) and len(term) < 100
    ]
