"""The bibliographic record of a document."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

_DOI = re.compile(
    r"(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/|(?:info:|urn:)?doi[:/\s]\s*)*(10\.\d{4,9}/\S{1,300})",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class BibliographicRecord:
    """A field that the document lacks is empty. The field names are column names and JSON keys."""

    title: str = ""
    authors: tuple[str, ...] = ()
    """Full names, forenames first."""
    doi: str = ""
    """Lower case, without a prefix."""
    date: str = ""
    """ISO 8601: YYYY, YYYY-MM or YYYY-MM-DD."""
    venue: str = ""
    volume: str = ""
    issue: str = ""
    abstract: str = ""
    keywords: tuple[str, ...] = ()
    reference_count: int | None = None
    """None without TEI."""
    confidence: float | None = None
    """The built-in engine's estimate, from 0 to 1. GROBID gives none."""


def parse_doi(text: str) -> str | None:
    """Return the DOI that `text` spells: bare, as `doi:...` or as a doi.org URL."""
    match = _DOI.fullmatch(unquote(text.strip()))
    return match[1].lower() if match and match[1].isprintable() else None
