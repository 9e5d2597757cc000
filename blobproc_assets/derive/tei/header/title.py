"""Selects the title among groups of same-style lines on the first pages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.document import DocumentLayout, analyze_layout
from blobproc_assets.derive.layout.heading_candidates import is_emphasised
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine, is_same_size
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import (
    WordSet,
    compute_lowercase_ratio,
    normalize_key,
    unwrap_lines,
)
from blobproc_assets.derive.tei.header.name_lists import parse_names
from blobproc_assets.derive.tei.model import TITLE_PAGE_COUNT, DocumentMetadata
from blobproc_assets.derive.text_normalization import normalize_line

_MIN_CONFIDENT_SCORE = 5.5  # A large, plausible block near the top needs one more signal to reach this.
_NAMES_BELOW_BONUS = 1.2
_METADATA_BONUS = 3.0
_BOOKMARK_BONUS = 1.5
_MAX_COVER_ROWS = 45
_MIN_TITLE_PAGE_DROP = 0.16  # of the page height

_FILE_NAME = re.compile(r"(?i)^microsoft \w+ -|\.\w{2,4}$|_|^untitled|^doi:|\d\.\.\d|^\S+$|^slide \d")
_NAME_LIST = re.compile(r"(?:[^\sa-z]\S* ){1,4}(?<=[,&] )|(?:[^\sa-z]\S* ){2,4}and ")
_INCOMPLETE_ENDING = re.compile(r"(?i)(?:[:,–—-]|\b(?:of|and|in|the|for|on|a|to|with))$")
_VOLUME = re.compile(r"[ ,.|(]{1,3}(?:vol(?:ume)?\b|(?:19|20)\d\d\)?[,;:] ?\d|\d+[(:]\d)")
_LETTERHEAD = re.compile(r"(?i)\b(?:universi|department|faculty|repository|archive\b)")
_DEGREE_STATEMENT = re.compile(
    r"(?i)(?:doctor|master|bachelor) of \w+(?: in [\w ]+)?$|an? (?:\w+ )?(?:thesis"
    r"|dissertation)(?:$|\s(?:sub|pres))"
    r"|(?:submitted|presented) (?:to the|in partial)|in partial fulfil|(?:диссертация|автореферат)\b"
    r"|(?:\w+(?:['’]s|\.)? ){0,3}(?:thesis|dissertation)$"
)
_NUMBERED = re.compile(r"1\.?\t|1\. ")  # the first section
_SENTENCE_BOUNDARY = re.compile(r"[a-z]{2}\. [A-Z]")
_LABELS = (
    _DEGREE_STATEMENT,
    lexicon.GENRE,
    lexicon.SECTION,
    lexicon.ABSTRACT,
    lexicon.KEYWORDS,
    lexicon.REFERENCES,
    lexicon.CAPTION,
)
_NOTE_MARKS = " *∗＊†‡§⋆☆✩"


@dataclass(frozen=True, slots=True)
class Title:
    text: str
    block: TextBlock | None = None  # None if the text is from the metadata
    is_confident: bool = False
    is_prominent: bool = False  # larger or bolder than the body text
    has_byline: bool = False


def find_title(first_pages: Iterable[PageLayout], metadata: DocumentMetadata, front_text: str = "") -> Title:
    """Return the title without running the other stages.

    Later pages are parsed only if the first has no confident match. `front_text` is the case-folded text of
    the first pages, which identifies a journal name without their layout.
    """
    pages = islice(first_pages, TITLE_PAGE_COUNT)
    first_page = list(islice(pages, 1))
    title = choose_title(analyze_layout(first_page), metadata, front_text)
    if title.is_confident or not (later_pages := list(pages)):
        return title
    return choose_title(analyze_layout(first_page + later_pages), metadata, front_text)


def choose_title(document: DocumentLayout, metadata: DocumentMetadata, front_text: str = "") -> Title:
    """Return the highest-scoring title block.

    `metadata.title` is often stale, so it only adds to the score of a matching block.
    """
    pages, body_style, running_heads = document.pages, document.body_style, document.running_heads
    metadata_title = "" if _FILE_NAME.search(metadata.title) else normalize_line(metadata.title)
    metadata_key = normalize_key(metadata_title)
    bookmark_key = normalize_key(metadata.outline[0][1]) if metadata.outline else ""
    declared_keys = {normalize_key(metadata.title), bookmark_key}
    mastheads = [normalize_key(line.text) for line in running_heads[:40] if re.search(r"\d{4}", line.text)]
    best_title, best_score = Title(metadata_title), 0.0
    match_bonus = _METADATA_BONUS if metadata_key else _BOOKMARK_BONUS * bool(bookmark_key)
    for index, page, rows in _iter_search_regions(pages, body_style):
        # A small block on the same page can still win by matching the metadata.
        if best_score > _MIN_CONFIDENT_SCORE + match_bonus * (rows is page.lines):
            break
        blocks = sorted(_group_by_position(rows), key=lambda block: -block.style.size)
        candidates = list(islice(filter(_is_title_candidate, blocks), 8))
        for block in sorted(candidates, key=lambda block: block.top):
            key = normalize_key(block.text)
            is_name = (
                not index
                and block is candidates[0]
                and _is_document_name(block, page, body_style, declared_keys)
            )
            score = (
                _score_prominence(block, candidates[0].style.size, body_style, page)
                + _score_wording(block.text, is_name=is_name)
                - 1.2 * index
            )
            score += max(
                _METADATA_BONUS * _keys_match(key, metadata_key),
                _BOOKMARK_BONUS * _keys_match(key, bookmark_key),
            )
            score -= 2.5 * (
                len(key) < 60
                and (
                    any(key in masthead for masthead in mastheads) or precedes_volume(block.text, front_text)
                )
            )
            score -= 3 * (block.style.size < candidates[0].style.size and bool(_NUMBERED.match(block.text)))
            score -= 1.3 * _is_translation(block, best_title.block)
            if score + _NAMES_BELOW_BONUS <= best_score:  # Parsing names is slow.
                continue
            has_byline = _has_names_below(block, page.lines)
            score += _NAMES_BELOW_BONUS * has_byline
            score -= 1.5 * (len(parse_names(block.lines, strict=True)) > 1)
            # On the third page, a heading without a byline is usually a section heading.
            if score > best_score and (index < 2 or has_byline or not best_title.is_prominent):
                full_block = _append_subtitle(block, page.lines, metadata_key or bookmark_key)
                best_score = score
                best_title = Title(
                    _get_title_text(full_block, metadata.vocabulary),
                    full_block,
                    is_confident=score > _MIN_CONFIDENT_SCORE,
                    is_prominent=block.style.size > 1.1 * body_style.size
                    or block.style.bold > body_style.bold,
                    has_byline=has_byline,
                )
    return Title(metadata_title) if _is_running_text(best_title) else best_title


def _is_running_text(title: Title) -> bool:
    """Return whether `title` is only a paragraph, or the end of one, in a document that prints no title."""
    text = title.text
    if not title.block or title.is_prominent or title.has_byline or title.is_confident:
        return False
    boundary_count = len(_SENTENCE_BOUNDARY.findall(text))
    return compute_lowercase_ratio(text) > 0.3 and (
        (text[0].islower() and len(title.block.lines) > 1) or boundary_count + text.endswith(".") > 1
    )


def _iter_search_regions(
    pages: Sequence[PageLayout], body_style: Style
) -> Iterator[tuple[int, PageLayout, list[StyledLine]]]:
    """Yield each page's large rows, which usually suffice and are cheap to group, and then all its rows."""
    for index, page in enumerate(pages[:TITLE_PAGE_COUNT]):
        yield index, page, [row for row in page.lines if row.style.size > 1.25 * body_style.size]
        yield index, page, page.lines


def precedes_volume(title: str, front_text: str) -> bool:
    """Return whether a volume number follows `title` in `front_text`, which makes it a journal name."""
    suffixes = front_text.split(" ".join(title.casefold().split()))[1:]
    return any(map(_VOLUME.match, suffixes))


def skip_cover_sheet(title: Title, pages: Sequence[PageLayout]) -> Title:
    """Return `title` with the block that repeats it above a byline after a cover sheet, if any."""
    cover = next((page for page in pages if title.block and page.number == title.block.page), None)
    if cover is None or len(cover.lines) > _MAX_COVER_ROWS:
        return title
    key = normalize_key(title.text)
    for page in (page for page in pages[: TITLE_PAGE_COUNT + 1] if page.number > cover.number):
        cell_rows = {row for table in page.tables for row in table.lines}  # of a document control form
        rows = [row for row in page.lines[:_MAX_COVER_ROWS] if row not in cell_rows]
        if not any(row.text[:6].casefold() == title.text[:6].casefold() for row in rows):
            continue
        for block in _group_by_position(rows):
            block_key = normalize_key(block.text[:400])
            if (
                len(block_key) > 0.7 * len(key)
                and _keys_match(block_key, key)
                and _has_names_below(block, page.lines)
            ):
                return replace(title, block=block, is_confident=True)
    return title


def _group_by_position(rows: Sequence[StyledLine]) -> list[TextBlock]:
    """Group `rows` into blocks by position, because first pages are often stored out of reading order."""
    groups: list[list[StyledLine]] = []
    for row in sorted(rows, key=lambda row: (row.y, row.left))[:120]:
        for group in reversed(groups[-12:]):
            if _is_next_line(group, row) and _is_same_phrase(group, row):
                group.append(row)
                break
        else:
            groups.append([row])
    return [TextBlock.from_lines(group) for group in groups]


def _is_next_line(group: list[StyledLine], row: StyledLine) -> bool:
    last_line, size = group[-1], row.style.size
    if (
        row.left > last_line.right + 2 * size
        or row.right < last_line.left - size
        or not is_same_size(last_line.style, row.style)
    ):
        return False
    if previous_line := next((line for line in reversed(group) if line.y < last_line.y - 1), None):
        return row.y - last_line.y < max(last_line.y - previous_line.y + 0.25 * size, 1.3 * size)
    return row.y - last_line.y < (3.1 if _is_incomplete_phrase(last_line, row) else 2.4) * size


def _is_incomplete_phrase(last_line: StyledLine, row: StyledLine) -> bool:
    return row.text[0].islower() or bool(_INCOMPLETE_ENDING.search(last_line.text[-6:]))


def _is_same_phrase(group: list[StyledLine], row: StyledLine) -> bool:
    last_line = group[-1]
    if last_line.style.bold not in (row.style.bold, row.runs[0][1].bold and row.text[0].islower()):
        return False
    if len(group) > 4 or row.y == last_line.y or _is_incomplete_phrase(last_line, row):
        return True
    ends_uppercase_run = (
        len(last_line.text) > 20 and last_line.text.isupper() and sum(map(str.islower, row.text)) > 5
    )
    if ends_uppercase_run or (len(group) == 1 and lexicon.GENRE.match(last_line.text)) or _is_byline(row):
        return False
    return len(row.runs) > 1 or any(
        (style.italic, style.color) == (row.style.italic, row.style.color)
        for style in (last_line.style, last_line.runs[-1][1])
    )


def _is_byline(row: StyledLine) -> bool:
    """Return whether `row` lists authors. Manuscripts use one style for the title and the byline."""
    starts_with_mark = row.runs[0][1].superscript and len(row.runs) > 1
    if starts_with_mark or (row.style.size < 12.5 and not row.style.bold and row.text.istitle()):
        return bool(parse_names([row]))
    return (
        row.style.size < 14.5
        and bool(_NAME_LIST.match(row.text))
        and len(parse_names([row], strict=True)) > 1
    )


def _is_title_candidate(block: TextBlock) -> bool:
    text = block.text
    if not 4 < len(text) < 420 or len(block.lines) > 8 or sum(map(str.isalpha, text)) < 0.55 * len(text):
        return False
    if text[:3].lower() in ("by ", "by\n") and parse_names(block.lines[:2]):
        return False
    return not (
        "@" in text
        or lexicon.ends_with_leader(block.lines[0].text)
        or any(label.match(text) for label in _LABELS)
    )


def _score_prominence(block: TextBlock, max_size: float, body_style: Style, page: PageLayout) -> float:
    size = block.style.size
    page_score = 1.5 * size / max_size + 0.5 * (size == max_size)
    body_score = 2.5 * min(size / body_style.size - 1, 0.6) + 0.5 * block.style.bold
    position_score = 1 - 2.5 * max(0.0, block.top / max(page.height, 1) - 0.3)
    return page_score + body_score + position_score


def _is_document_name(block: TextBlock, page: PageLayout, body_style: Style, declared_keys: set[str]) -> bool:
    """Return whether `block`, the largest of the first page, is a title even if it is short or lowercase.

    It is one of `declared_keys`, or opens the page far below the top, where the name of a journal would be.
    """
    if not is_emphasised(block.style, body_style):
        return False
    return normalize_key(block.text) in declared_keys or (
        block.top > _MIN_TITLE_PAGE_DROP * page.height and all(row.y > block.top - 1 for row in page.lines)
    )


def _score_wording(text: str, *, is_name: bool) -> float:
    word_count = len(text.split()) if text[0] < "\u3000" else len(text) // 2
    score = {1: -1.8, 2: -1.0, 3: -0.4, 4: 0.2}.get(word_count, 0.7 if word_count < 36 else -1.0)
    score -= 0.8 * text[0].islower()
    if is_name:
        score = max(score, 0.2)
    score -= (2.5 if word_count < 13 else 1.0) * bool(lexicon.PERIODICAL.search(text))
    score -= 1.5 * bool(lexicon.IMPRINT.match(text)) + 1.0 * (
        word_count < 9 and bool(_LETTERHEAD.search(text))
    )
    return score - 0.6 * text.endswith(".")


def _is_translation(block: TextBlock, title: TextBlock | None) -> bool:
    """Return whether `block` repeats `title` in a second language. The original is printed first."""
    if title is None or title.page != block.page or not 0.6 < len(block.text) / len(title.text) < 1.6:
        return False
    return 0 < block.top - title.bottom < 5 * title.style.size and block.style.size < 1.05 * title.style.size


def _keys_match(key: str, expected_key: str) -> bool:
    is_long_enough, covers_most = len(key) > 0.3 * len(expected_key), len(expected_key) > 0.6 * len(key)
    return len(expected_key) > 14 and (
        (is_long_enough and key in expected_key) or (covers_most and expected_key in key)
    )


def _has_names_below(block: TextBlock, rows: Sequence[StyledLine]) -> bool:
    below = [row for row in rows if 0 < row.y - block.bottom < 150 and block.overlaps(row)]
    return any(parse_names([row]) for row in sorted(below, key=lambda row: row.y)[:5])


def _append_subtitle(block: TextBlock, rows: Sequence[StyledLine], metadata_key: str) -> TextBlock:
    is_open = block.text.endswith((":", "–", "—", "-"))
    if not is_open and len(metadata_key) <= len(normalize_key(block.text)):
        return block
    max_distance = 2.6 * block.style.size
    blocks = _group_by_position([row for row in rows if 0 < row.y - block.bottom < 4 * max_distance])
    subtitle = next(
        (other for other in blocks if 0 < other.top - block.bottom < max_distance and other.overlaps(block)),
        None,
    )
    if subtitle is None or len(subtitle.lines) > 4:
        return block
    has_separator = is_open and not parse_names(subtitle.lines, strict=True)
    is_in_metadata = normalize_key(block.text + subtitle.text) in metadata_key
    return TextBlock.from_lines(block.lines + subtitle.lines) if has_separator or is_in_metadata else block


def _get_title_text(block: TextBlock, vocabulary: WordSet) -> str:
    text = unwrap_lines(block.text, vocabulary)
    mark, style = block.lines[-1].runs[-1]
    if style.superscript and len(mark.strip(_NOTE_MARKS)) < 2:
        text = text.removesuffix(mark.strip())
    return re.sub(r"^(?:Title|TITLE):\s*", "", text).rstrip(_NOTE_MARKS)
