"""Entry point of the TEI engine: runs the extraction stages in order."""

from collections.abc import Sequence

from blobproc_assets.derive.layout.document import DocumentLayout
from blobproc_assets.derive.layout.passages import Passage, Role, exclude_lines
from blobproc_assets.derive.layout.structure import build_blocks, convert_note
from blobproc_assets.derive.layout.text_blocks import remove_lines
from blobproc_assets.derive.layout.text_flow import WordSet
from blobproc_assets.derive.tei.body.floats import extract_floats
from blobproc_assets.derive.tei.body.sections import build_sections, group_sections
from blobproc_assets.derive.tei.classification import compute_confidence, is_article
from blobproc_assets.derive.tei.header.front_matter import split_front_matter
from blobproc_assets.derive.tei.header.reader import read_header
from blobproc_assets.derive.tei.model import (
    Article,
    ArticleBody,
    ArticleCounts,
    DocumentMetadata,
    Footnote,
    TeiResult,
)
from blobproc_assets.derive.tei.references.lists import find_references
from blobproc_assets.derive.tei.writer import write_tei
from blobproc_assets.derive.text_normalization import normalize_line

# Low, so that GROBID upgrades these documents first: they may be misclassified articles.
_NON_ARTICLE_CONFIDENCE = 0.1


def build_tei(document: DocumentLayout, metadata: DocumentMetadata) -> TeiResult:
    """Build the TEI of `document`. Its title is `metadata.title`, or the page's title if that is empty."""
    article = read_article(document, metadata)
    article = article._replace(title=normalize_line(metadata.title) or article.title)
    section_count = sum(bool(section.head) for section in article.body.sections)
    counts = ArticleCounts(len(article.authors), section_count, len(article.references))
    return TeiResult(write_tei(article, metadata), article.title, article.confidence, counts)


def read_article(document: DocumentLayout, metadata: DocumentMetadata) -> Article:
    body_style, vocabulary = document.body_style, metadata.vocabulary
    references, reference_lines = find_references(document.blocks, vocabulary)
    remaining_blocks = remove_lines(document.blocks, reference_lines)
    header = read_header(document, document.expand_tables(remaining_blocks), metadata)
    passages, captions = extract_floats(
        exclude_lines(document.passages, reference_lines | header.lines), body_style, vocabulary
    )
    text_passages = [passage for passage in passages if passage.role is not Role.NOTE]
    front_matter, text_passages = split_front_matter(text_passages, header, body_style, vocabulary)
    references_end = max(((line.page, line.y) for line in reference_lines), default=None)
    sections = build_sections(text_passages, references_end, body_style, vocabulary)
    body = ArticleBody(sections, captions, _read_footnotes(passages, vocabulary))
    if not is_article(header, body, references, document.pages):
        return _build_non_article(header.title.text, document, vocabulary)
    return Article(
        title=header.title.text,
        body=body,
        confidence=compute_confidence(header, body, references),
        identifiers=header.identifiers,
        publication=header.publication,
        authors=header.byline.authors,
        other_affiliations=header.byline.other_affiliations,
        front_matter=front_matter,
        abstract=header.abstract.paragraphs,
        keywords=header.keywords,
        references=references,
    )


def _read_footnotes(passages: Sequence[Passage], vocabulary: WordSet) -> list[Footnote]:
    notes = (convert_note(passage, vocabulary) for passage in passages if passage.role is Role.NOTE)
    return [Footnote(note.label, note.text) for note in notes]


def _build_non_article(title: str, document: DocumentLayout, vocabulary: WordSet) -> Article:
    """Build an `Article` for slides or a form: all of the document model, without article analysis."""
    passages, captions = extract_floats(document.passages, document.body_style, vocabulary)
    sections = group_sections(build_blocks(document, vocabulary, passages))
    body = ArticleBody(sections, captions, _read_footnotes(passages, vocabulary))
    return Article(title, body, _NON_ARTICLE_CONFIDENCE * (body != ArticleBody()))
