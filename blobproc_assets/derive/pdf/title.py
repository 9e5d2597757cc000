"""Selects a PDF's title from its XMP metadata, its Info dictionary and its first pages."""

import html
import re
from collections.abc import Container, Iterable, Sequence
from itertools import islice

from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.derive.layout.lines import PageLayout
from blobproc_assets.derive.layout.text_flow import normalize_key
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.properties import get_info_text, iter_outline
from blobproc_assets.derive.pdf.xmp import get_xmp_text
from blobproc_assets.derive.tei.header.title import Title, find_title, precedes_volume
from blobproc_assets.derive.tei.model import DocumentMetadata
from blobproc_assets.derive.text_normalization import REPLACEMENT, normalize_line
from blobproc_assets.derive.word_count import count_words

_MAX_SEARCHED_CHARS = 20_000
_MIN_DESCRIPTIVE_WORDS = 4

# Default values of authoring tools: file names, identifiers and template text.
_PLACEHOLDER = re.compile(
    r"(?i)^(?:untitled|unbenannt|sans titre|sin título|microsoft (?:word|powerpoint)|powerpoint pr[eä]s"
    r"|doi:|pii:|no (?:job )?(?:name|title)|paper title|(?:insert|type|enter) (?:\w+ )?title|https?://)"
    r"|^r graphics output$"
    r"|^(?:document|slide|layout|title|print|page|chapter|unknown|none|null)\W*\d*$"
    r"|\.(?:cdr|docx?|dvi|eps|fm|html?|hwp|indd|jpe?g|odt|p65|pdf|pmd|pptx?|ps|qx[dp]|rtf|tex|tiff?|txt|xlsx?)\)?$"
    rf"|\d\.\.\d|\w_\w|\\|{REPLACEMENT}"
)
_PERIODICAL = re.compile(
    r"(?i)^(?:the |\w+ )?(?:journal of|proceedings of|transactions on|annals of|revista)"
    r"|\bvol(?:ume)?\.? ?\d+\W+(?:no|issue)\b|\bissn\b"
)
_NUMBERED_HEADING = re.compile(r"\d\d?\.? ")
_MARKUP = re.compile(r"</?(?:i|b|em|sub|sup|italic|bold)>")
_CONTENT_WORD = re.compile(r"[a-z]{4,}")


def select_title(
    pdf: PdfFile, pages: Sequence[str], layouts: Iterable[PageLayout], vocabulary: Container[str]
) -> str:
    """Return the title of `pdf`, given the text of its `pages` and the `layouts` of the first ones."""
    front_text = " ".join(" ".join(page[:_MAX_SEARCHED_CHARS] for page in pages[:2]).casefold().split())
    raw_titles = (get_xmp_text(pdf, "dc:title"), get_info_text(pdf, "Title"))
    titles = [normalize_line(_MARKUP.sub("", html.unescape(title))) for title in raw_titles]
    titles = [title for title in dict.fromkeys(titles) if title and not _PLACEHOLDER.search(title)]
    metadata_title = max(
        (title for title in titles if not (_PERIODICAL.search(title) or precedes_volume(title, front_text))),
        key=lambda title: (
            _is_descriptive(title),
            title.casefold() in front_text,
            _is_related(title, vocabulary),
        ),
        default="",
    )
    metadata = DocumentMetadata(
        title=metadata_title, outline=list(islice(iter_outline(pdf), 1)), vocabulary=vocabulary
    )
    try:
        page_title = find_title(layouts, metadata, front_text)
    except Exception as error:  # A layout that the engine cannot process does not fail the derivative.
        to_document_error(error)  # Re-raises system errors.
        page_title = Title("")
    if _is_printed_title(metadata_title, page_title, pages):
        return metadata_title
    if page_title.block and not _prefers_metadata(metadata_title, page_title, front_text, vocabulary):
        return normalize_line(page_title.text.replace(REPLACEMENT, " "))
    return metadata_title or next(iter(titles), "")


def _is_printed_title(title: str, page_title: Title, pages: Sequence[str]) -> bool:
    """Return whether the metadata `title` is a line of page one, and `page_title` body text or a heading."""
    is_body_text = not page_title.is_prominent and page_title.text.count(". ") > 1
    is_heading = not page_title.has_byline and bool(_NUMBERED_HEADING.match(page_title.text))
    return bool(title) and (is_body_text or is_heading) and title in map(str.strip, pages[0].split("\n"))


def _prefers_metadata(title: str, page_title: Title, front_text: str, vocabulary: Container[str]) -> bool:
    """Return whether the metadata `title` is better than `page_title`."""
    if not title:
        return False
    key, page_key = normalize_key(title), normalize_key(page_title.text)
    if REPLACEMENT in page_title.text:
        return not page_title.has_byline or (_is_descriptive(title) and _is_related(title, vocabulary))
    if key == page_key:
        return not title.isupper()
    if key in page_key and page_title.is_prominent:  # The metadata is truncated, or lacks the subtitle.
        return False
    if page_key in key and title.casefold() in front_text:  # The page title lacks a line.
        return True
    if not _is_descriptive(title):
        return count_words(title) > 1 and not (page_title.is_prominent or page_title.has_byline)
    # Metadata is often left over from a template or an earlier document.
    return page_title.is_confident + page_title.has_byline + (not _is_related(title, vocabulary)) < 2


def _is_descriptive(title: str) -> bool:
    return count_words(re.sub(r"\S*\d\S*", "", title) if title.isascii() else title) >= _MIN_DESCRIPTIVE_WORDS


def _is_related(title: str, vocabulary: Container[str]) -> bool:
    """Return whether at least half of the long words of `title` are in the document's `vocabulary`."""
    words = _CONTENT_WORD.findall(title.lower())
    return 2 * sum(word in vocabulary for word in words) >= len(words)
