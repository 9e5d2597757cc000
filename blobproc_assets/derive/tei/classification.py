"""Classifies a document as an article or not, and scores the extraction."""

import re
from collections.abc import Sequence
from itertools import islice

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import PageLayout
from blobproc_assets.derive.tei.header.reader import ArticleHeader
from blobproc_assets.derive.tei.model import ArticleBody, Reference

_MAX_SLIDE_ROWS = 25  # mean per page
_MIN_LIST_LENGTH = 3
_DOUBT_FACTOR = 0.75  # for each sign of a wrong byline, which is worse than none
_MEETING = re.compile(r"(?i)\b(?:minutes|agenda|meeting|programme|newsletter)\b")
_CONTACT = re.compile(r"(?i)\b(?:phone|tel)\W+\d|\w@\w+\.")  # Excludes a CV's referees.


def is_article(
    header: ArticleHeader, body: ArticleBody, references: Sequence[Reference], pages: Sequence[PageLayout]
) -> bool:
    """Return whether the document is a scholarly article.

    A reference list is sufficient. The other signals also occur in forms and reports, so two are required.
    """
    is_landscape = all(page.width > page.height for page in pages)
    if is_landscape and sum(len(page.lines) for page in pages) < _MAX_SLIDE_ROWS * len(pages):
        return False
    works = (reference for reference in references if not _CONTACT.search(reference.raw))
    references = list(islice(works, _MIN_LIST_LENGTH))
    paragraphs = [
        *header.abstract.paragraphs,
        *(text for section in body.sections for text in section.paragraphs),
    ]
    prose_length = sum(len(text) for text in paragraphs if len(text) > 100)
    if not prose_length or len(references) == _MIN_LIST_LENGTH:
        return prose_length > 0
    label = header.abstract.label.lower()
    strong_signals = (label and "summ" not in label, header.identifiers.doi or header.identifiers.arxiv)
    authors = header.byline.authors
    # The title block of a working paper or a technical note. In minutes, the venue also parses as a name.
    has_dated_byline = authors and header.has_dateline and not _MEETING.search(header.title.text)
    weak_signals = (
        has_dated_byline,
        has_dated_byline and (len(authors) > 2 or prose_length > 2000) and header.byline.doubt_count < 2,
        header.keywords,
        references,
        any(author.affiliations for author in authors),
        sum(bool(lexicon.SECTION.match(section.head)) for section in body.sections) > 2,
        len(body.footnotes) > 2 and header.title.is_confident and authors,
        prose_length > 2000 and any(strong_signals),
        prose_length > 10_000 and header.title.is_confident and authors,
    )
    return sum(map(bool, (*strong_signals, *weak_signals))) > 1


def compute_confidence(header: ArticleHeader, body: ArticleBody, references: Sequence[Reference]) -> float:
    """Return a score from 0 to 1: the weighted fraction of article parts found, less for weak evidence."""
    complete_reference_count = sum(
        bool(reference.authors and reference.year and (reference.title or reference.publication.venue))
        for reference in references
    )
    standard_sections = (
        section for section in body.sections if section.number or lexicon.SECTION.match(section.head)
    )
    is_affiliated = any(author.affiliations for author in header.byline.authors)
    completeness = (
        0.2 * (1 if header.title.is_confident else 0.5 * bool(header.title.text))
        + 0.2 * (1 if is_affiliated else 0.7 * bool(header.byline.authors))
        + 0.15 * (1 if header.abstract.label else 0.7 * bool(header.abstract.paragraphs))
        + 0.15 * len(list(islice(standard_sections, 3))) / 3
        + 0.3 * complete_reference_count / max(len(references), 1)
    )
    return round(completeness * _DOUBT_FACTOR ** min(header.byline.doubt_count, 3), 2)
