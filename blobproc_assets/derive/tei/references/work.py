"""Parses the part of a citation after its authors into the title and the publication.

Explicit delimiters have priority: quotation marks, the type code of GB/T 7714, the slashes of GOST and "In".
Without them, a locator marks an article and an imprint marks a book.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from blobproc_assets.derive.tei.model import Publication
from blobproc_assets.derive.tei.references.book import GENRE, find_title_end, has_book_marker, has_imprint
from blobproc_assets.derive.tei.references.journal import find_journal_start, is_journal_name
from blobproc_assets.derive.tei.references.locator import (
    ANY_YEAR,
    MONTH,
    Locator,
    find_locator,
    find_publication_year,
)
from blobproc_assets.derive.tei.references.normalization import CJK_CHARACTER
from blobproc_assets.derive.tei.references.quotations import split_quoted_title
from blobproc_assets.derive.tei.references.venue import (
    CONTAINER_PREFIX,
    EDITOR_ROLE,
    clean_journal_name,
    clean_venue,
    is_publisher,
    parse_container,
    parse_source,
)
from blobproc_assets.derive.tei.references.words import (
    CONFERENCE,
    PERIODICAL,
    count_lowercase_words,
    has_venue_keyword,
    is_capitalized,
)

_TYPE_CODE = re.compile(r"\[(?P<type>[A-Z]{1,2})(?:/[A-Z]{2})?\](?P<container>\.? ?//)?| ?(?<!:)// ?")
_RESPONSIBILITY = re.compile(r" / .*")
_LANGUAGE_CODE = re.compile(r"^[a-z]{2,3}\. (?=In ?:)")  # printed by biblatex
_LEADING_DATE = re.compile(rf"\(?({ANY_YEAR})(?:\)[.,]?|[.,]) (?=\D)")
_CONTAINER = re.compile(CONTAINER_PREFIX)
_CONTAINER_AFTER_TITLE = re.compile(rf"[.,?!;):][”\"’]? {CONTAINER_PREFIX}")
_LEADING_CONTAINER = re.compile(
    rf"in |{CONTAINER_PREFIX}(?:Proc|.*\b(?:{EDITOR_ROLE}[;,)]|edited by|Éditeur))"
)
# Bluebook, OSCOLA and McGill put the volume before the journal: "12 Harv. L. Rev. 45 (2019)".
_LEGAL_LOCATOR = re.compile(
    rf"(?:^|, |[(\[](?P<year>{ANY_YEAR})[)\]],? )(?:(?P<volume>\d{{1,4}})(?: ?\((?P<issue>\d+)\)|:\d+)? )?"
    r"(?P<venue>[A-Z][^\d,;:()]{0,70}(?:\d(?:d|th)\b)?)(?: (?P<page>\d{1,5})(?:(?:,| at|, at) [\d–-]+)?)?"
    rf"(?:,? ?\([^()]{{0,30}}?(?P<decided>{ANY_YEAR})\)|, {ANY_YEAR}| \([A-Z]+\))?\.?$"
)
_SINGLE_PAGE = re.compile(r"\b[pSsС]\.? ?\d++(?! ?[-–—])")
_CITED_PAGE = re.compile(r", p\. ?(\d+)\.?$")
_LEGAL_CUE = re.compile(rf"[,)\]] (?:\d{{1,4}}(?:\(\d+\)|:\d+)? (?!{MONTH})[A-Z]|(?<=\d\] )[A-Z]{{2}})")


class Work(NamedTuple):
    title: str
    publication: Publication
    year: str


def parse_work(text: str, known_year: str = "", italics: Sequence[str] = (), has_doi: bool = False) -> Work:
    """Parse `text`, which follows the authors and `known_year`. `italics` are its italic phrases."""
    if quoted := split_quoted_title(text):
        return _parse_after_title(*quoted, known_year, is_part=True)
    if ("[" in text or "//" in text) and (delimiter := _TYPE_CODE.search(text)):
        title, source = _RESPONSIBILITY.sub("", text[: delimiter.start()]), text[delimiter.end() :]
        if delimiter["container"] or delimiter["type"] in ("C", "A"):
            source = "In: " + source.lstrip(" .")
        elif delimiter["type"] not in (None, "J", "N"):
            return Work(title, Publication(), find_publication_year(source))
        return _parse_after_title(title, source, known_year, is_part=True)
    if _LEADING_CONTAINER.match(text):
        return _parse_after_title("", text, known_year, is_part=True)
    if container := _find_container(text):
        title_end = container.start() + (container[0][0] in "?!)")
        return _parse_after_title(
            text[:title_end], text[text.index(" ", container.start()) :], known_year, is_part=True
        )
    if legal := _parse_legal_locator(text):
        return legal
    locator = find_locator(text, known_year)
    return _parse_article(text, locator, italics) or _parse_book(text, known_year, italics, has_doi, locator)


def _find_container(text: str) -> re.Match[str] | None:
    """Return the "In" that introduces the book or proceedings after a title, or None."""
    for prefix in _CONTAINER_AFTER_TITLE.finditer(text, 3):
        punctuation, has_colon = prefix[0][0], ":" in prefix[0][1:]
        if (punctuation == ")" and not has_colon) or prefix[0].startswith(": I"):
            continue
        starts_sentence = punctuation == "." and not prefix[0].islower()
        if has_colon or starts_sentence or not _is_title_continued(text[prefix.end() :]):
            return prefix
    return None


def _is_title_continued(text: str) -> bool:
    """Return whether `text`, which follows "in", is the end of a title before a journal."""
    clause, _, remainder = text.partition(". ")
    return bool(re.search(r"\d[;(:] ?\d", remainder)) and not CONFERENCE.search(clause) and "(" not in clause


def _parse_after_title(title: str, source: str, known_year: str, is_part: bool) -> Work:
    """Parse `source`, which follows `title`. `is_part` is true if the work is expected to have a venue."""
    source = _LANGUAGE_CODE.sub("", source.lstrip(" .,;:"))
    if legal := _parse_legal_locator(source):
        return legal._replace(title=title)
    if date := _LEADING_DATE.match(source):
        known_year, source = date[1], source[date.end() :]
    if GENRE.match(source.lstrip("([")) and not has_venue_keyword(source):  # Its numbers identify a report.
        page = _CITED_PAGE.search(source)
        publication = Publication(first_page=page[1] if page else "")
        return Work(title, publication, known_year or find_publication_year(source))
    prefix = _CONTAINER.match(source)
    source = source[prefix.end() :] if prefix else source
    locator = find_locator(source, known_year)
    is_journal = not prefix or (
        locator.is_complete and is_journal_name(source[: locator.start].rstrip(" .,("))
    )
    venue = parse_source(source, locator, is_part) if is_journal else parse_container(source, locator)
    year = locator.year if locator.is_complete or locator.first_page else ""
    publication = _build_publication(venue, not is_journal, locator)
    return Work(title, publication, year or known_year or find_publication_year(source))


def _build_publication(venue: str, is_book: bool, locator: Locator) -> Publication:
    is_book = is_book or (not locator.is_complete and bool(CONFERENCE.search(venue)))
    if locator.is_labelled or locator.is_complete or locator.last_page or (venue and not is_book):
        return Publication(
            venue, is_book, locator.volume, locator.issue, locator.first_page, locator.last_page
        )
    # A single number after the year of a book is the cited page.
    is_page = locator.year and not venue
    return Publication(venue, is_book, first_page=(locator.first_page or locator.volume) if is_page else "")


def _parse_legal_locator(text: str) -> Work | None:
    if not (cue := _LEGAL_CUE.search(", " + text)):
        return None
    legal = _LEGAL_LOCATOR.search(text, max(cue.start() - 8, 0))
    if not legal or not (legal["volume"] or legal["year"]) or count_lowercase_words(legal["venue"]):
        return None
    if not legal["page"] and not (legal["volume"] and PERIODICAL.search(legal["venue"])):
        return None
    publication = Publication(
        clean_venue(legal["venue"]), False, legal["volume"] or "", legal["issue"] or "", legal["page"] or ""
    )
    year = legal["year"] or legal["decided"] or find_publication_year(text[legal.end("venue") :])
    return Work(text[: legal.start()], publication, year)


def _parse_article(text: str, locator: Locator, italics: Sequence[str]) -> Work | None:
    """Parse `text` as a title, a journal and `locator`. Return None if it has the form of a book."""
    if not (locator.volume or locator.issue or locator.first_page):
        return None
    head = text[: locator.start].rstrip(" .,;:([-–—")
    start = _find_journal_start(head, italics)
    name = head[start:]
    if not (locator.is_complete or _is_serial(text, name, start, locator)):
        return None
    if GENRE.match(name) or (not locator.volume and is_publisher(name)):
        return None
    if not start and (count_lowercase_words(name) > 2 or len(name) > 90):
        title, venue = name, ""
    else:
        title, venue = head[:start], clean_journal_name(name, text[locator.start :])
    year = locator.year or find_publication_year(text[locator.end :])
    return Work(title, _build_publication(venue, False, locator), year)


def _find_journal_start(head: str, italics: Sequence[str]) -> int:
    """Return the start of the journal name in `head`. Styles italicize either that name or the title."""
    for phrase in italics:
        if len(phrase) > 2 and head.endswith(phrase):
            return find_journal_start(head, len(head) - len(phrase))
    if italics and italics[0].count(" ") > 2 and head.startswith(f"{italics[0]}, "):
        return len(italics[0]) + 2
    return find_journal_start(head)


def _is_serial(text: str, name: str, name_start: int, locator: Locator) -> bool:
    """Return whether `name`, before a `locator` with only one of volume, issue and pages, is a periodical."""
    if PERIODICAL.search(name):
        return True
    is_title = not name_start and (count_lowercase_words(name) or (locator.is_labelled and "." not in name))
    is_cited_page = _SINGLE_PAGE.search(text, locator.start, locator.end + 1) and not locator.has_month
    return not (
        is_title
        or is_cited_page
        or has_imprint(name)
        or has_imprint(text[locator.end :].lstrip(" .,;()"))
        or has_book_marker(text, locator.end)
        or CONFERENCE.search(text, 0, name_start)
    )


def _parse_book(text: str, known_year: str, italics: Sequence[str], has_doi: bool, locator: Locator) -> Work:
    if (GENRE.match(text) and count_lowercase_words(text) < 3) or not re.search(r"[^\W\d]{2}", text):
        return _parse_after_title("", text, known_year, is_part=False)
    end = find_title_end(text)
    phrase = italics[0] if italics and " " in italics[0] and text.startswith(italics[0]) else ""
    if len(phrase) > end or (len(phrase) > 20 and text.startswith((",", ";", " ("), len(phrase))):
        end = find_title_end(phrase) if "(" in phrase else len(phrase)
    head = clean_venue(text[: locator.start])
    if (
        end < len(head)
        and ". " in head
        and is_capitalized(head)
        and is_journal_name(head)
        and not has_imprint(head)
    ):
        end = 0  # an abbreviated journal name without a title or a volume
    title, source = text[:end], text[end:]
    has_italic_source = any(phrase in source for phrase in italics if len(phrase) > 6)
    is_part = has_doi or locator.has_month or has_italic_source or bool(CJK_CHARACTER.match(text))
    return _parse_after_title(title, source, known_year, is_part)
