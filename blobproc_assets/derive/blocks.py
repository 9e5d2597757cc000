"""The document model: blocks in reading order, for every format. All writers take it as input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    """Each line break is one that the author made. Wrapped lines are joined."""


@dataclass(frozen=True, slots=True)
class CodeBlock(Paragraph):
    """Preformatted text, whose spaces are significant."""


@dataclass(frozen=True, slots=True)
class MarkdownSource(Paragraph):
    """The content of a file that is Markdown already."""


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True, slots=True)
class ListItem:
    label: str
    """The number as the page shows it, such as `2.` or `(a)`. Empty for a bullet."""
    blocks: Sequence[Block]


@dataclass(frozen=True, slots=True)
class ItemList:
    items: Sequence[ListItem]


@dataclass(frozen=True, slots=True)
class Table:
    rows: Sequence[Sequence[str]]
    """Cell texts. A position that a merged cell covers is empty."""
    spans: Mapping[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """Row span and column span of each merged cell, by its row index and column index."""


@dataclass(frozen=True, slots=True)
class Caption:
    """The caption of a figure or table, with its label."""

    text: str


@dataclass(frozen=True, slots=True)
class Note:
    """A footnote or endnote."""

    label: str
    text: str


type Block = Paragraph | Heading | ItemList | Table | Caption | Note
