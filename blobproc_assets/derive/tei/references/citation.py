"""Parses one citation string into its fields.

Most styles share one order: creators, often with the year (creators.py), then the title and the venue
(work.py), the volume and pages (locator.py), and links (links.py).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from blobproc_assets.derive.tei.model import Person, Reference
from blobproc_assets.derive.tei.references.authors import NameFormat, has_initials, parse_leading_names
from blobproc_assets.derive.tei.references.creators import Creators, match_date, parse_creators
from blobproc_assets.derive.tei.references.journal import is_journal_name
from blobproc_assets.derive.tei.references.links import (
    NO_LINKS,
    Links,
    find_links,
    remove_links,
    split_description,
)
from blobproc_assets.derive.tei.references.locator import find_locator, find_publication_year
from blobproc_assets.derive.tei.references.normalization import normalize_citation
from blobproc_assets.derive.tei.references.quotations import split_quoted_title
from blobproc_assets.derive.tei.references.work import parse_work
from blobproc_assets.errors import InputError

MAX_CITATION_CHARS = 20_000  # enough for 1,000 authors
_MAX_WORK_CHARS = 1500  # Text this far beyond the authors is commentary.

_SOURCE_PREFIX = re.compile(r"[(\[]?(?:(?P<year>\d{4}) )?(?P<name>[^\d;“\"《「『]{3,110})\d")
_PERSONAL_NAME = re.compile(r"(?![JZ]\b|N Engl|C\. ?R\.)[A-Z]\b|\w+,? [A-IK-Z]{1,3}[.,]|\w+, J|.*\bet al\b")
_YEAR_BEFORE_TITLE = re.compile(r"\d{3}[a-z]?\)[.:] .{0,8}[^\W\d]{4}")  # from its second digit


@dataclass(frozen=True, slots=True)
class Citation:
    """The fields of a citation. A field that the citation lacks is empty."""

    authors: tuple[Person, ...] = ()
    editors: tuple[Person, ...] = ()  # of a book that is cited as a whole
    organisation: str = ""
    title: str = ""
    venue: str = ""  # the journal, or the book or proceedings that contain the work
    is_venue_book: bool = False
    year: str = ""
    volume: str = ""
    issue: str = ""
    first_page: str = ""
    last_page: str = ""
    doi: str = ""
    arxiv: str = ""
    url: str = ""


class CitationParts(NamedTuple):
    """What can be parsed from a citation without the entry before it."""

    text: str
    description: str
    trailer: str  # the links and notes after the description
    links: Links
    creators: Creators


def parse_citation(text: str) -> Citation:
    """Parse `text`, one bibliography entry or footnote citation in any common style.

    Raise `InputError` if `text` is longer than `MAX_CITATION_CHARS`.
    """
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, got {type(text).__name__}")
    if len(text) > MAX_CITATION_CHARS:
        raise InputError(
            f"text has {len(text):,} characters, and the limit for a citation is {MAX_CITATION_CHARS:,}: "
            "pass one citation per call"
        )
    reference = complete_reference(split_citations([text])[0])
    people, publication = tuple(reference.authors), reference.publication
    return Citation(
        authors=() if reference.are_editors else people,
        editors=people if reference.are_editors else (),
        organisation=reference.organisation,
        title=reference.title,
        venue=publication.venue,
        is_venue_book=publication.is_book,
        year=reference.year,
        volume=publication.volume,
        issue=publication.issue,
        first_page=publication.first_page,
        last_page=publication.last_page,
        doi=reference.doi,
        arxiv=reference.arxiv,
        url=reference.url,
    )


def split_citations(texts: Sequence[str], name_format: NameFormat | None = None) -> list[CitationParts]:
    """Run each step on all `texts` in turn, which keeps its patterns in the CPU cache."""
    normalized_texts = [normalize_citation(text[:MAX_CITATION_CHARS]) for text in texts]
    pairs = [(head, tail[:_MAX_WORK_CHARS]) for head, tail in map(split_description, normalized_texts)]
    links = [
        find_links(description[-20:] + trailer) if trailer else NO_LINKS for description, trailer in pairs
    ]
    creators = [parse_creators(description, name_format) for description, _ in pairs]
    return [
        CitationParts(text, description, trailer, links[index], creators[index])
        for index, (text, (description, trailer)) in enumerate(zip(texts, pairs, strict=True))
    ]


def complete_reference(
    parts: CitationParts,
    label: str = "",
    italics: Sequence[str] = (),
    previous_authors: Sequence[Person] = (),
) -> Reference:
    """Parse the rest of a citation with the context of its list: `italics` are its italic phrases."""
    text, description, trailer, links, creators = parts
    if creators.is_ditto:
        coauthors = creators.people
        creators = creators._replace(
            people=[*previous_authors[:1], *coauthors] if coauthors else previous_authors
        )
    if italics and italics[0].startswith("J. ") and description.startswith(italics[0], creators.end - 2):
        creators = creators._replace(end=creators.end - 2)  # The "J." of a journal was parsed as an initial.
    if len(creators.people) < 2 and (source := _match_bare_source(description)):
        creators, year, start = Creators(), source["year"] or "", source.start("name")
    else:
        year, start = match_date(description, creators.end)
    remainder = description[start : start + _MAX_WORK_CHARS].lstrip(" .,:;-–")
    if not start:
        creators, remainder = _extract_authors_after_title(remainder)
    title, publication, work_year = parse_work(remainder, year, italics, bool(links.doi))
    people, organisation = tuple(creators.people), creators.organisation
    has_full_name = len(people) == 1 and people[0].forenames and not has_initials(people)
    is_name_doubtful = organisation or (has_full_name and not previous_authors)
    if is_name_doubtful and not title and not publication.venue:  # A web page may have only a title.
        people, organisation, title = (), "", description[: creators.end]
    year = (
        year or work_year or find_publication_year(remove_links(trailer)) or find_publication_year(remainder)
    )
    title = title.strip(" ,.;:")
    return Reference(
        text, label, people, organisation, title, publication, year, *links, creators.are_editors
    )


def _match_bare_source(text: str) -> re.Match[str] | None:
    """Match a citation that has only a journal name and a locator, as in a running head."""
    source = _SOURCE_PREFIX.match(text)
    if not source or _PERSONAL_NAME.match(source["name"]) or _YEAR_BEFORE_TITLE.match(text, source.end()):
        return None
    start = source.start("name")
    locator = find_locator(text[start : start + 200], source["year"] or "")
    name = text[start : start + locator.start].rstrip(" .,:([")
    has_position = locator.is_complete or (locator.year and (locator.volume or locator.first_page))
    return (
        source if has_position and start + locator.start <= source.end() and is_journal_name(name) else None
    )


def _extract_authors_after_title(text: str) -> tuple[Creators, str]:
    """Parse a style that starts with the title. Return the authors, and `text` without them."""
    quoted = split_quoted_title(text)
    start = len(text) - len(quoted[1].lstrip(" .,")) if quoted else text.find(". ") + 2
    people, length = parse_leading_names(text[start:])
    if start < 12 or not has_initials(people):
        return Creators(), text
    return Creators(people), text[:start] + text[start + length :].lstrip(" .,")
