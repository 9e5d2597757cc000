"""The result type of the Office and HTML readers, and its plain-text rendering."""

import string
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from blobproc_assets.derive.blocks import Block, Caption, Heading, ItemList, Note, Paragraph, Table
from blobproc_assets.derive.content import Content, EmbeddedFile
from blobproc_assets.derive.formats.structure import normalize_blocks, split_pages
from blobproc_assets.derive.text_normalization import normalize_line
from blobproc_assets.models import Flag


@dataclass(slots=True, eq=False)
class BlockDocument:
    blocks: list[Block] = field(default_factory=list)
    links: set[str] = field(default_factory=set)
    title: str = ""
    omissions: Counter[str] = field(default_factory=Counter)
    """How many objects of each kind, such as "hidden rows", were left out."""
    embedded: list[EmbeddedFile] = field(default_factory=list)
    tools: tuple[str, ...] = ()
    warning: str = ""
    """What the reader of this format leaves out without counting it."""

    def append_paragraphs(self, texts: Iterable[str]) -> None:
        """Append each distinct text once, since headers and footers repeat in every section."""
        self.blocks += map(Paragraph, dict.fromkeys(filter(None, map(str.strip, texts))))

    def to_content(self, rewrite_text: Callable[[str], str] = str) -> Content:
        warnings = tuple(f"{kind} left out: {count}" for kind, count in self.omissions.items() if count)
        warnings += (self.warning,) if self.warning else ()
        return Content(
            pages=list(map(rewrite_text, split_pages(render_text(self.blocks)))),
            build_blocks=partial(normalize_blocks, self.blocks, rewrite_text),
            links=frozenset(map(normalize_line, self.links)),
            title=normalize_line(self.title),
            flags=frozenset({Flag.INCOMPLETE} if warnings else ()),
            warnings=warnings,
            tools=self.tools,
            embedded=self.embedded,
        )


def render_text(blocks: Iterable[Block], separator: str = "\n\n") -> str:
    return separator.join(filter(str.strip, map(_render_block, blocks)))


def _render_block(block: Block) -> str:
    match block:
        case Paragraph(text) | Heading(text) | Caption(text):
            return text
        case Note(label, text):
            return f"{label} {text}".strip()
        case ItemList(items):
            lines = (f"{item.label} {render_text(item.blocks, '\n')}".strip() for item in items)
        case Table(rows):
            lines = ("\t".join(" ".join(cell.split()) for cell in row).rstrip() for row in rows)
    return "\n".join(filter(None, lines))


_ROMAN_VALUES = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)
_ROMAN_DIGITS = ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i")


def format_ordinal(number: int, style: str) -> str:
    """Format `number` in the style of an HTML list's `type`: `1`, `a`, `A`, `i` or `I`."""
    digits = ""
    if style in ("a", "A") and number > 0:
        while number:
            number, index = divmod(number - 1, 26)
            digits = string.ascii_lowercase[index] + digits
    elif style in ("i", "I") and 0 < number < 4000:
        for value, digit in zip(_ROMAN_VALUES, _ROMAN_DIGITS, strict=True):
            count, number = divmod(number, value)
            digits += digit * count
    return (digits.upper() if style.isupper() else digits) or str(number)
