"""Input, intermediate and output records of the TEI engine."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from blobproc_assets.derive.blocks import Block, Table

TITLE_PAGE_COUNT = 3  # One or two cover sheets may precede the article.


@dataclass(frozen=True, slots=True)
class DocumentMetadata:
    title: str = ""
    author: str = ""
    language: str = ""
    md5: str = ""
    outline: Sequence[tuple[int, str, int]] = ()  # level, title, page
    producer: str = ""
    version: str = ""
    vocabulary: Container[str] = ()  # the document's words, for dehyphenation


@dataclass(frozen=True, slots=True)
class ArticleCounts:
    authors: int = 0
    sections: int = 0
    references: int = 0


@dataclass(frozen=True, slots=True)
class TeiResult:
    xml: bytes
    title: str
    confidence: float
    counts: ArticleCounts


class Person(NamedTuple):
    surname: str
    forenames: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Author:
    person: Person
    affiliations: tuple[str, ...] = ()
    email: str = ""


@dataclass(frozen=True, slots=True)
class Identifiers:
    doi: str = ""
    arxiv: str = ""
    date: str = ""  # ISO 8601: YYYY, YYYY-MM or YYYY-MM-DD
    issn: str = ""
    eissn: str = ""


class Publication(NamedTuple):
    """The journal or book in which a work was published, and its position there."""

    venue: str = ""
    is_book: bool = False  # or proceedings; otherwise a journal
    volume: str = ""
    issue: str = ""
    first_page: str = ""
    last_page: str = ""


class Reference(NamedTuple):
    raw: str
    label: str = ""
    authors: Sequence[Person] = ()
    organisation: str = ""
    title: str = ""
    publication: Publication = Publication()
    year: str = ""
    doi: str = ""
    arxiv: str = ""
    url: str = ""
    are_editors: bool = False  # whether `authors` edited the work


@dataclass(frozen=True, slots=True)
class ArticleSection:
    head: str = ""
    number: str = ""
    kind: str = ""  # empty in the body, else GROBID's type of back matter
    paragraphs: list[str] = field(default_factory=list)  # superscripts are delimited by text_flow.mark_runs
    blocks: list[Block] = field(default_factory=list)  # instead of `paragraphs`, in a non-article


@dataclass(frozen=True, slots=True)
class Caption:
    head: str
    label: str
    text: str
    is_table: bool
    tables: list[Table] = field(default_factory=list)  # the panels, or the parts whose columns differ
    note: str = ""  # a translation of the caption, and the notes below a table


@dataclass(frozen=True, slots=True)
class Footnote:
    label: str
    text: str


@dataclass(frozen=True, slots=True)
class ArticleBody:
    sections: list[ArticleSection] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)
    footnotes: list[Footnote] = field(default_factory=list)


class Article(NamedTuple):
    title: str
    body: ArticleBody
    confidence: float
    identifiers: Identifiers = Identifiers()
    publication: Publication = Publication()
    authors: Sequence[Author] = ()
    other_affiliations: Sequence[str] = ()  # not linked to an author
    front_matter: Sequence[str] = ()  # paragraphs that belong to no header field
    abstract: Sequence[str] = ()
    keywords: Sequence[str] = ()
    references: Sequence[Reference] = ()
