"""Validate and summarize TEI from any producer."""

from dataclasses import dataclass

from lxml import etree

from blobproc_assets.models import Figures

_TEI_NAMESPACE = "http://www.tei-c.org/ns/1.0"
_NAMESPACES = {"t": _TEI_NAMESPACE}
_AUTHORS_PATH = "t:teiHeader/t:fileDesc/t:sourceDesc/t:biblStruct/t:analytic/t:author/t:persName"
_MAX_TITLE_LENGTH = 300


@dataclass(frozen=True, slots=True)
class TeiSummary:
    version: str
    """The `version` attribute of the TEI's `application` element, or "" without one."""
    title: str
    authors: tuple[str, ...]
    abstract: str
    references: int
    body_characters: int
    revision: str = ""
    """The source revision that GROBID writes from 0.8.2."""

    @property
    def figures(self) -> Figures:
        title = self.title[:_MAX_TITLE_LENGTH]
        return {"title": title, "authors": len(self.authors), "references": self.references}


@dataclass(frozen=True, slots=True)
class EmptyTei:
    reason: str


@dataclass(frozen=True, slots=True)
class MalformedTei:
    reason: str


def summarize_tei(xml: bytes) -> TeiSummary | EmptyTei | MalformedTei:
    if not xml.strip():
        return EmptyTei("the XML is empty")
    # With `collect_ids`, one duplicate xml:id would make the whole document invalid.
    parser = etree.XMLParser(resolve_entities=False, no_network=True, collect_ids=False, huge_tree=True)
    try:
        root = etree.fromstring(xml, parser)
    except etree.XMLSyntaxError as error:
        return MalformedTei(f"XML syntax error: {error.msg[:200]}")
    if root.tag != f"{{{_TEI_NAMESPACE}}}TEI":
        return MalformedTei(f"the root element is {root.tag[:60]}, not TEI")
    if root.getroottree().docinfo.internalDTD is not None:
        return MalformedTei("the XML has an internal DTD, whose entities are unsafe to expand")
    application = root.find("t:teiHeader/t:encodingDesc/t:appInfo/t:application", _NAMESPACES)
    summary = TeiSummary(
        version="" if application is None else application.get("version", ""),
        revision="" if application is None else _find_text(application, "t:label[@type='revision']"),
        title=_find_text(root, "t:teiHeader/t:fileDesc/t:titleStmt/t:title"),
        authors=tuple(
            name for person in root.findall(_AUTHORS_PATH, _NAMESPACES) if (name := _find_text(person, "."))
        ),
        abstract=_find_text(root, "t:teiHeader/t:profileDesc/t:abstract"),
        references=len(root.findall("t:text/t:back//t:listBibl/*", _NAMESPACES)),
        body_characters=len(_find_text(root, "t:text/t:body")),
    )
    fields = summary.title, summary.authors, summary.abstract, summary.references, summary.body_characters
    if any(fields) or _find_text(root, "t:text"):
        return summary
    return EmptyTei("the TEI has no title, authors, abstract, text or references")


def _find_text(parent: etree._Element, path: str) -> str:
    """Return the text at `path`, with spaces between elements: GROBID puts none between sentences."""
    element = parent.find(path, _NAMESPACES)
    return "" if element is None else " ".join(" ".join(map(str, element.itertext())).split())
