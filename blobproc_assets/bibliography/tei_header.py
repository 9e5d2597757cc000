"""Reads the bibliographic record from TEI, whether GROBID or the built-in engine wrote it."""

import re
from functools import cache
from typing import cast

from lxml import etree

from blobproc_assets.bibliography.record import BibliographicRecord, parse_doi

NAMESPACES = {"": "http://www.tei-c.org/ns/1.0"}
_HEADER_END = b"</teiHeader>"
_SOURCE = "fileDesc/sourceDesc/biblStruct"
_ELEMENT_NAME = re.compile(r"(?<![^/])[A-Za-z]+")
_ISO_DATE = re.compile(r"\d{4}(?:-\d\d){0,2}")
_CONFIDENCE = re.compile(r"[01](?:\.\d+)?")
# Limits for a header that was misrecognized, and holds a whole page or document in one field.
_MAX_FIELD_LENGTH = 1000
_MAX_ABSTRACT_LENGTH = 20_000


def read_record(tei: bytes) -> BibliographicRecord:
    """Return the record of `tei`, which is empty if the header is malformed.

    Only the header is parsed, since the text is about 30 times as long.
    """
    header_end = tei.find(_HEADER_END)
    if header_end < 0 or (header := _parse_header(tei[:header_end])) is None:
        return BibliographicRecord()
    list_start = tei.find(b"<listBibl", header_end)
    dates = (
        _ISO_DATE.match(element.get("when", ""))
        for path in (f"{_SOURCE}/monogr/imprint/date", "fileDesc/publicationStmt/date")
        for element in header.iterfind(f"{path}[@type='published']", NAMESPACES)
    )
    confidence = find_text(header, "encodingDesc/appInfo/application/label[@type='confidence']")
    return BibliographicRecord(
        title=find_text(header, "fileDesc/titleStmt/title"),
        authors=find_texts(header, f"{_SOURCE}/analytic/author/persName"),
        doi=parse_doi(find_text(header, f"{_SOURCE}//idno[@type='DOI']")) or "",
        date=next((match[0] for match in dates if match), ""),
        venue=find_text(header, f"{_SOURCE}/monogr/title"),
        volume=find_text(header, f"{_SOURCE}/monogr/imprint/biblScope[@unit='volume']"),
        issue=find_text(header, f"{_SOURCE}/monogr/imprint/biblScope[@unit='issue']"),
        abstract=find_text(header, "profileDesc/abstract", _MAX_ABSTRACT_LENGTH),
        # GROBID writes keywords that it cannot split as text, without `term` elements.
        keywords=find_texts(header, "profileDesc/textClass/keywords/term")
        or find_texts(header, "profileDesc/textClass/keywords"),
        reference_count=tei.count(b"<biblStruct", list_start) if list_start >= 0 else 0,
        confidence=float(confidence) if _CONFIDENCE.fullmatch(confidence) else None,
    )


def parse_xml(xml: bytes) -> etree._Element | None:
    """Return None if `xml` is malformed."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, collect_ids=False, remove_comments=True)
    try:
        return etree.fromstring(xml, parser)
    except etree.XMLSyntaxError:
        return None


def _parse_header(xml_prefix: bytes) -> etree._Element | None:
    root = parse_xml(xml_prefix + _HEADER_END + b"</TEI>")
    return None if root is None else root.find("teiHeader", NAMESPACES)


@cache
def _compile_path(path: str) -> etree.XPath:
    return etree.XPath(
        _ELEMENT_NAME.sub(r"tei:\g<0>", path), namespaces={"tei": NAMESPACES[""]}, regexp=False
    )


def find_elements(parent: etree._Element, path: str) -> list[etree._Element]:
    """Like `findall` in the TEI namespace, but compiled: lxml evaluates `findall` step by step."""
    return cast("list[etree._Element]", _compile_path(path)(parent))


def find_texts(parent: etree._Element, path: str, max_length: int = _MAX_FIELD_LENGTH) -> tuple[str, ...]:
    """Return the non-empty texts at `path`. Child elements are separated, as in a name or an abstract."""
    elements = find_elements(parent, path)
    texts = (" ".join(map(str, item.itertext())) if len(item) else item.text or "" for item in elements)
    return tuple(filter(None, (" ".join(text.split())[:max_length] for text in texts)))


def find_text(parent: etree._Element, path: str, max_length: int = _MAX_FIELD_LENGTH) -> str:
    return next(iter(find_texts(parent, path, max_length)), "")
