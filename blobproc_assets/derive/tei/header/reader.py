"""Extracts the article header: title, authors, abstract, keywords and imprint."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.document import DocumentLayout
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.text_blocks import TextBlock, remove_lines
from blobproc_assets.derive.layout.text_flow import WordSet, compute_lowercase_ratio
from blobproc_assets.derive.tei.header.abstract import Abstract, find_abstract
from blobproc_assets.derive.tei.header.authors import AuthorList, find_authors, parse_metadata_authors
from blobproc_assets.derive.tei.header.keywords import (
    KeywordList,
    find_keyword_lists,
    find_unlabelled_keywords,
)
from blobproc_assets.derive.tei.header.publication import find_publication, find_self_citations
from blobproc_assets.derive.tei.header.title import Title, choose_title, skip_cover_sheet
from blobproc_assets.derive.tei.identifiers import find_identifiers, parse_dateline
from blobproc_assets.derive.tei.model import DocumentMetadata, Identifiers, Publication

_MAX_FRONT_PAGES = 5  # A manuscript may list its authors' addresses for pages before the abstract.
_MAX_FRONT_BLOCKS = 600
_MAX_FINAL_BLOCKS = 10  # A citation notice or the keywords may end the article.
_MAX_DATELINE_BLOCKS = 20
_EVENT_LABEL = re.compile(r"(?i)(?:received|revised|accepted)\b")  # Its date may be on the next line.
_INTRODUCTION = re.compile(r"(?i)(?:[1I]\.?\s+)introduction")  # Unnumbered, it may be a part of an abstract.
_WORD = re.compile(r"[^\W\d_]{4,}")


@dataclass(frozen=True, slots=True)
class ArticleHeader:
    title: Title
    byline: AuthorList
    abstract: Abstract
    keywords: list[str]
    identifiers: Identifiers
    publication: Publication
    has_dateline: bool  # a line with only a date below the title
    lines: set[StyledLine]
    other_blocks: list[TextBlock]  # of `lines`, with text that no field has


def read_header(
    document: DocumentLayout, blocks: Sequence[TextBlock], metadata: DocumentMetadata
) -> ArticleHeader:
    """Extract the header from `blocks`, which must exclude the references and their names and DOIs."""
    pages, vocabulary = document.pages, metadata.vocabulary
    title = skip_cover_sheet(choose_title(document, metadata), pages)
    title_page = title.block.page if title.block else pages[0].number if pages else 0
    front_blocks = _select_front_blocks(blocks, title_page)
    keyword_lists = list(find_keyword_lists(front_blocks, vocabulary)) or list(
        find_keyword_lists(blocks[-_MAX_FINAL_BLOCKS:], vocabulary)
    )
    keyword_lines = {line for keyword_list in keyword_lists for line in keyword_list.lines}
    byline = AuthorList()
    if title.block:
        page = next(page for page in pages if page.number == title_page)
        byline = find_authors(title.block, page, blocks, keyword_lines, metadata)
    if not byline.authors:
        byline = parse_metadata_authors(metadata.author, document.blocks)
    lines = byline.lines.union(title.block.lines if title.block else ())
    abstract = find_abstract(
        remove_lines(front_blocks, lines), title.block, document.body_style, metadata.language, vocabulary
    )
    if abstract.lines and not keyword_lists:
        keyword_lists = find_unlabelled_keywords(front_blocks, abstract.lines[-1], vocabulary)
        keyword_lines = {line for keyword_list in keyword_lists for line in keyword_list.lines}
    keywords = _choose_keywords(keyword_lists, abstract)
    dateline = _find_dateline(front_blocks, title.block) if title.block else ""
    identifiers, publication = _read_imprint(
        document, blocks, title, title_page, byline, dateline, vocabulary
    )
    lines.update(abstract.lines, abstract.translation_lines, keyword_lines)
    # Only the last lines of an abstract can have other text: a copyright notice.
    checked_lines = lines.difference(abstract.lines[:-2])
    field_texts = [metadata.title or title.text, abstract.label, *abstract.paragraphs, *keywords]
    other_blocks = _find_unused_blocks(blocks, checked_lines, [*field_texts, *_list_texts(byline)])
    return ArticleHeader(
        title, byline, abstract, keywords, identifiers, publication, bool(dateline), lines, other_blocks
    )


def _select_front_blocks(blocks: Sequence[TextBlock], title_page: int) -> list[TextBlock]:
    """Return the blocks of the first pages, up to the page after the introduction's heading."""
    front_blocks = [
        block for block in blocks[:_MAX_FRONT_BLOCKS] if block.page < title_page + _MAX_FRONT_PAGES
    ]
    headings = (block for block in front_blocks if block.page >= title_page and len(block.text) < 25)
    introduction = next((block for block in headings if _INTRODUCTION.match(block.text)), None)
    return [block for block in front_blocks if not introduction or block.page <= introduction.page + 1]


def _choose_keywords(keyword_lists: Sequence[KeywordList], abstract: Abstract) -> list[str]:
    """Return the terms that share most words with `abstract`, and are therefore in its language."""
    text = " ".join(abstract.paragraphs).lower()
    return max(
        (keyword_list.terms for keyword_list in keyword_lists),
        key=lambda terms: sum(word in text for word in _WORD.findall(" ".join(terms).lower())),
        default=[],
    )


def _find_dateline(blocks: Sequence[TextBlock], title: TextBlock) -> str:
    """Return the date that has a line of its own between `title` and the text, or ""."""
    below = [block for block in blocks if block.page == title.page and block.top > title.bottom]
    for block in sorted(below, key=lambda block: block.top)[:_MAX_DATELINE_BLOCKS]:
        if len(block.text) > 150 and compute_lowercase_ratio(block.text) > 0.5:
            break
        for line in block.lines:
            if _EVENT_LABEL.match(line.text):
                return ""
            if date := parse_dateline(line.text):
                return date
    return ""


def _read_imprint(
    document: DocumentLayout,
    blocks: Sequence[TextBlock],
    title: Title,
    title_page: int,
    byline: AuthorList,
    dateline: str,
    vocabulary: WordSet,
) -> tuple[Identifiers, Publication]:
    first_blocks = [block for block in blocks[:_MAX_FRONT_BLOCKS] if block.page <= title_page]
    running_heads = [line for line in document.running_heads if line.page <= title_page + 2]
    self_citations = find_self_citations(
        title.text, [*first_blocks, *blocks[-_MAX_FINAL_BLOCKS:]], vocabulary
    )
    publication, volume_year = Publication(), ""
    if title.block:
        publication, volume_year = find_publication(
            title.block,
            [block for block in first_blocks if block.page == title_page],
            running_heads,
            self_citations,
            [author.person.surname for author in byline.authors[:3]],
        )
    identifiers = find_identifiers(
        [line.text for block in first_blocks if not _is_list_item(block) for line in block.lines],
        [line.text for line in running_heads if line.page <= title_page + 1],
        [text for page in document.pages if page.number <= title_page for text in page.rotated_text],
        self_citations,
        volume_year or dateline,
    )
    return identifiers, publication


def _is_list_item(block: TextBlock) -> bool:
    """Return whether `block` is a list item of running text, whose DOIs identify other works."""
    is_item = len(block.lines) > 1 and block.text[0].isdecimal() and lexicon.ITEM_LABEL.match(block.text)
    return bool(is_item) and compute_lowercase_ratio(block.text) > 0.5


def _list_texts(byline: AuthorList) -> Iterator[str]:
    for author in byline.authors:
        yield from (author.person.surname, *author.person.forenames, author.email)
    yield from {text for author in byline.authors for text in author.affiliations}
    yield from byline.other_affiliations


def _find_unused_blocks(
    blocks: Sequence[TextBlock], lines: set[StyledLine], field_texts: Sequence[str]
) -> list[TextBlock]:
    """Return the parts of `blocks` in `lines` that have a word that is in none of `field_texts`."""
    field_text = " ".join([*field_texts, "keywords words index terms"]).lower()
    pages = {line.page for line in lines}
    parts = (
        TextBlock.from_lines([line for line in block.lines if line in lines])
        for block in blocks
        if block.page in pages and not lines.isdisjoint(block.lines)
    )
    words = set(field_text.replace(",", " ").split())
    return [
        part
        for part in parts
        if not all(word in words or word in field_text for word in _WORD.findall(part.text.lower()))
    ]
