"""Reads the reference list from TEI, whether GROBID or the built-in engine wrote it."""

from typing import TypedDict

from lxml import etree

from blobproc_assets.bibliography.record import parse_doi
from blobproc_assets.bibliography.tei_header import find_elements, find_text, find_texts, parse_xml

_MAX_RAW_LENGTH = 20_000


class CitedWork(TypedDict):
    """A field that the reference lacks is None."""

    title: str | None
    authors: list[str]
    year: str | None
    venue: str | None
    volume: str | None
    issue: str | None
    first_page: str | None
    doi: str | None
    raw: str | None


def read_references(tei: bytes) -> list[CitedWork] | None:
    """Return None if `tei` is malformed."""
    if (root := parse_xml(tei)) is None:
        return None
    return list(map(_read_reference, find_elements(root, "text//listBibl/biblStruct")))


def _read_reference(element: etree._Element) -> CitedWork:
    def find_attribute(path: str, name: str) -> str:
        children = find_elements(element, f"{path}[@{name}]")
        return children[0].get(name, "") if children else ""

    # A work that is not part of a journal or book has its own title in `monogr`.
    title, venue = find_text(element, "analytic/title"), find_text(element, "monogr/title")
    if (
        not title
        and not find_elements(element, "analytic")
        and not find_text(element, "monogr/title[@level='j']")
    ):
        title, venue = venue, ""
    pages = "monogr/imprint/biblScope[@unit='page']"
    return CitedWork(
        title=title or None,
        authors=[*find_texts(element, "*/author/persName"), *find_texts(element, "*/author/orgName")],
        year=find_attribute("monogr/imprint/date", "when")[:4] or None,
        venue=venue or None,
        volume=find_text(element, "monogr/imprint/biblScope[@unit='volume']") or None,
        issue=find_text(element, "monogr/imprint/biblScope[@unit='issue']") or None,
        first_page=find_attribute(pages, "from") or find_text(element, pages) or None,
        doi=parse_doi(find_text(element, ".//idno[@type='DOI']")),
        raw=find_text(element, "note[@type='raw_reference']", _MAX_RAW_LENGTH) or None,
    )
