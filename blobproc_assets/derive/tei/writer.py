"""Serializes an `Article` as TEI, with the same element structure as GROBID.

String concatenation is several times faster than building an element tree. All text is escaped by
`_format_leaf`, `_format_paragraph` or `_format_attribute`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from urllib.parse import quote

from blobproc_assets.derive.blocks import Block, ItemList, Paragraph, Table
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.text_flow import remove_markers
from blobproc_assets.derive.producers import TEI_VERSION_DATE
from blobproc_assets.derive.tei.body.callouts import CalloutFinder, format_float_id
from blobproc_assets.derive.tei.model import (
    Article,
    ArticleSection,
    Author,
    Caption,
    DocumentMetadata,
    Person,
    Publication,
    Reference,
)
from blobproc_assets.derive.text_normalization import normalize_line

_BACK_MATTER = ("acknowledgement", "funding", "availability", "annex")
_ORGANISATION_TYPES = (
    ("laboratory", re.compile(r"(?i)\blab(?:orat|s?\b)")),
    ("department", re.compile(r"(?i)\b(?:d[eé]part|dept|dipart|facul|fakult|division|school of)")),
    ("institution", lexicon.INSTITUTION),
)
# The schema's anyURI type rejects these. A "#" is invalid only after the first.
_INVALID_URL_CHARACTER = re.compile(r"%(?![0-9A-Fa-f]{2})|[#\[\]]")


def write_tei(article: Article, metadata: DocumentMetadata) -> bytes:
    language = _format_attribute("xml:lang", normalize_line(metadata.language))
    header = (
        _format_file_description(article, metadata)
        + _format_application(metadata, article.confidence)
        + _format_profile(article)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<TEI xmlns="http://www.tei-c.org/ns/1.0">\n'
        f"<teiHeader{language}>\n{header}</teiHeader>\n<text{language}>\n{_format_text(article)}</text>\n</TEI>\n"
    ).encode()


def _format_attribute(name: str, value: str) -> str:
    return f' {name}="{escape(value)}"' if value else ""


def _format_leaf(tag: str, text: str, attributes: str = "") -> str:
    if "&" in text or "<" in text or ">" in text:
        text = escape(text, False)
    return f"<{tag}{attributes}>{text}</{tag}>" if text else ""


def _format_parent(tag: str, children: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{children}</{tag}>\n" if children else ""


def _format_file_description(article: Article, metadata: DocumentMetadata) -> str:
    title = f'<title level="a" type="main">{escape(article.title, False)}</title>'
    identifiers = article.identifiers
    publication_date = _format_date(identifiers.date)
    authors = "".join(map(_format_author, article.authors)) + "".join(
        _format_parent("author", _format_affiliation(text)) for text in article.other_affiliations
    )
    journal = (
        _format_leaf("title", article.publication.venue, ' level="j" type="main"')
        + _format_leaf("idno", identifiers.issn, ' type="ISSN"')
        + _format_leaf("idno", identifiers.eissn, ' type="eISSN"')
    )
    imprint = _format_scope(article.publication) + publication_date
    source_description = (
        _format_parent("analytic", authors + title)
        + f"<monogr>{journal}<imprint>{imprint}</imprint></monogr>\n"
        + _format_leaf("idno", normalize_line(metadata.md5).upper(), ' type="MD5"')
        + _format_identifiers(identifiers.doi, identifiers.arxiv)
    )
    return (
        f"<fileDesc>\n<titleStmt>{title}</titleStmt>\n<publicationStmt><publisher/>{publication_date}</publicationStmt>\n"
        f"<sourceDesc><biblStruct>\n{source_description}</biblStruct></sourceDesc>\n</fileDesc>\n"
    )


def _format_application(metadata: DocumentMetadata, confidence: float) -> str:
    # sandcrawler stores `when` as the result's time. The engine's date keeps the output deterministic.
    labels = _format_leaf("desc", normalize_line(metadata.producer)) + _format_leaf(
        "label", f"{confidence:.2f}", ' type="confidence"'
    )
    version = _format_attribute("version", metadata.version)
    attributes = f' ident="blobproc"{version} when="{TEI_VERSION_DATE}T00:00:00Z"'
    application = _format_parent("application", labels, attributes)
    return f"<encodingDesc><appInfo>{application}</appInfo></encodingDesc>\n"


def _format_profile(article: Article) -> str:
    terms = _format_parent(
        "textClass",
        _format_parent("keywords", "".join(_format_leaf("term", term) for term in article.keywords)),
    )
    abstract = _format_parent(
        "div", "\n".join(_format_leaf("p", paragraph) for paragraph in article.abstract)
    )
    return f"<profileDesc>\n{terms}<abstract>{abstract}</abstract>\n</profileDesc>\n"


def _format_date(iso_date: str) -> str:
    """`iso_date` has only digits and hyphens, so it needs no escaping."""
    return f'<date type="published" when="{iso_date}">{iso_date}</date>' if iso_date else "<date/>"


def _format_identifiers(doi: str, arxiv: str) -> str:
    return _format_leaf("idno", doi, ' type="DOI"') + _format_leaf(
        "idno", arxiv and f"arXiv:{arxiv}", ' type="arXiv"'
    )


def _format_person(person: Person) -> str:
    forenames = person.forenames
    name = _format_leaf("forename", forenames[0], ' type="first"') if forenames else ""
    if len(forenames) > 1:
        name += _format_leaf("forename", " ".join(forenames[1:]), ' type="middle"')
    return f"<persName>{name}{_format_leaf('surname', person.surname)}</persName>"


def _format_author(author: Author) -> str:
    affiliations = "".join(map(_format_affiliation, author.affiliations))
    return _format_parent(
        "author", _format_person(author.person) + _format_leaf("email", author.email) + affiliations
    )


@lru_cache(maxsize=32)  # Co-authors often share an affiliation.
def _format_affiliation(text: str) -> str:
    children = _format_leaf("note", text, ' type="raw_affiliation"')
    for part in re.split(r"[,;] ", text):
        if organisation_type := next(
            (organisation_type for organisation_type, pattern in _ORGANISATION_TYPES if pattern.search(part)),
            None,
        ):
            children += _format_leaf("orgName", part, f' type="{organisation_type}"')
    countries = lexicon.COUNTRY.findall(text)
    return _format_parent(
        "affiliation", children + _format_parent("address", _format_leaf("country", "".join(countries[-1:])))
    )


def _format_text(article: Article) -> str:
    callout_finder = CalloutFinder(article.body, article.references)
    parts: dict[str, list[str]] = {kind: [] for kind in ("", *_BACK_MATTER)}
    for section in article.body.sections:
        parts[section.kind].append(_format_section(section, callout_finder))
    body = parts[""] + [
        _format_figure(index, caption, callout_finder) for index, caption in enumerate(article.body.captions)
    ]
    for index, note in enumerate(article.body.footnotes):
        attributes = f' place="foot"{_format_attribute("n", note.label)} xml:id="foot_{index}"'
        body.append(_format_parent("note", _format_callouts(note.text, callout_finder), attributes))
    back = "".join(_format_parent("div", "".join(parts[kind]), f' type="{kind}"') for kind in _BACK_MATTER)
    bibliography = _format_parent(
        "listBibl",
        "".join(_format_reference(index, reference) for index, reference in enumerate(article.references)),
    )
    back += _format_parent("div", bibliography, ' type="references"')
    front = _format_parent("div", "\n".join(_format_leaf("p", text) for text in article.front_matter))
    return (
        _format_parent("front", front)
        + f"<body>\n{''.join(body) or '<div/>'}</body>\n{_format_parent('back', back)}"
    )


def _format_section(section: ArticleSection, callout_finder: CalloutFinder) -> str:
    head = _format_leaf("head", section.head, _format_attribute("n", section.number))
    paragraphs = [f"\n<p>{_format_callouts(text, callout_finder)}</p>" for text in section.paragraphs]
    # A list is inside a `p`, because s2orc-doc2json skips other children of a `div`.
    paragraphs += [f"\n<p>{_format_block(block)}</p>" for block in section.blocks]
    return _format_parent("div", head + "".join(paragraphs))


def _format_block(block: Block) -> str:
    if not isinstance(block, ItemList):
        return escape(block.text, False) if isinstance(block, Paragraph) else ""
    items = (
        _format_parent("item", "\n".join(map(_format_block, item.blocks)), _format_attribute("n", item.label))
        for item in block.items
    )
    return f"<list>{''.join(items)}</list>"


def _format_callouts(text: str, callout_finder: CalloutFinder) -> str:
    """Return `text` escaped, with a `ref` around each callout."""
    parts: list[str] = []
    position = 0
    for start, end, kind, target in callout_finder.find(text):
        parts += (
            escape(text[position:start], False),
            f'<ref type="{kind}" target="#{target}">{escape(text[start:end], False)}</ref>',
        )
        position = end
    parts.append(escape(text[position:], False))
    return remove_markers("".join(parts))


def _format_figure(index: int, caption: Caption, callout_finder: CalloutFinder) -> str:
    children = (
        _format_leaf("head", caption.head)
        + _format_leaf("label", caption.label)
        + _format_parent("figDesc", _format_callouts(caption.text, callout_finder))
    )
    if caption.is_table:
        # s2orc-doc2json needs a `table` without whitespace between its rows, and TEI needs a cell in it.
        rows = "".join(row for table in caption.tables for row in _iter_table_rows(table))
        children += f"<table>{rows or '<row><cell/></row>'}</table>"
    children += _format_leaf("note", caption.note)
    attributes = ' type="table"' * caption.is_table + f' xml:id="{format_float_id(index, caption.is_table)}"'
    return _format_parent("figure", children, attributes)


def _iter_table_rows(table: Table) -> Iterator[str]:
    """As in GROBID, `cols` is a column span, and the rest of a row span is empty cells."""
    for row_index, row in enumerate(table.rows):
        cells, column = [], 0
        while column < len(row):
            _, span = table.spans.get((row_index, column), (1, 1))
            attribute = f' cols="{span}"' if span > 1 else ""
            cells.append(_format_leaf("cell", row[column], attribute) or f"<cell{attribute}/>")
            column += span
        yield f"<row>{''.join(cells)}</row>"


def _format_reference(index: int, reference: Reference) -> str:
    details = "".join([f"<author>{_format_person(person)}</author>" for person in reference.authors])
    if reference.organisation:
        details += _format_parent("author", _format_leaf("orgName", reference.organisation))
    if reference.doi or reference.arxiv:
        details += _format_identifiers(reference.doi, reference.arxiv)
    if reference.url:
        details += f"<ptr{_format_attribute('target', _escape_url(reference.url))}/>"
    if reference.publication.venue:
        analytic = _format_parent(
            "analytic", _format_leaf("title", reference.title, ' level="a" type="main"') + details
        )
        container = _format_leaf(
            "title",
            reference.publication.venue,
            ' level="m"' if reference.publication.is_book else ' level="j"',
        )
    else:
        analytic, container = "", _format_leaf("title", reference.title, ' level="m" type="main"') + details
    imprint = _format_scope(reference.publication) + _format_date(reference.year)
    monograph = f"<monogr>{container}<imprint>{imprint}</imprint></monogr>"
    raw = _format_leaf("note", reference.raw, ' type="raw_reference"')
    return f'<biblStruct xml:id="b{index}">{analytic}{monograph}{raw}</biblStruct>\n'


def _escape_url(url: str) -> str:
    return "#".join(
        _INVALID_URL_CHARACTER.sub(lambda match: quote(match[0]), part) for part in url.split("#", 1)
    )


def _format_scope(publication: Publication) -> str:
    scope = _format_leaf("biblScope", publication.volume, ' unit="volume"') + _format_leaf(
        "biblScope", publication.issue, ' unit="issue"'
    )
    if publication.last_page:
        span = _format_attribute("from", publication.first_page) + _format_attribute(
            "to", publication.last_page
        )
        return f'{scope}<biblScope unit="page"{span}/>'
    return scope + _format_leaf("biblScope", publication.first_page, ' unit="page"')
