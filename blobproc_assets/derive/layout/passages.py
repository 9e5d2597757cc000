"""Assigns each text block a role, and joins the blocks of a paragraph across columns, pages and floats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import groupby
from operator import attrgetter

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.captions import find_captions
from blobproc_assets.derive.layout.code import find_listings
from blobproc_assets.derive.layout.entries import ends_index_entry, starts_term
from blobproc_assets.derive.layout.front_matter import join_title
from blobproc_assets.derive.layout.headings import Outline, SectionHeading, find_headings
from blobproc_assets.derive.layout.lines import Style, StyledLine, is_same_size, is_same_style
from blobproc_assets.derive.layout.notes import find_notes
from blobproc_assets.derive.layout.text_blocks import TextBlock, Typography, remove_lines
from blobproc_assets.derive.layout.text_flow import ends_sentence


class Role(Enum):
    PARAGRAPH = auto()
    HEADING = auto()
    ITEM = auto()
    CAPTION = auto()
    TABLE = auto()
    PLOT = auto()
    NOTE = auto()
    CODE = auto()


@dataclass(slots=True, eq=False)
class Passage:
    """One logical unit of text, with the blocks that it comprises."""

    role: Role
    blocks: list[TextBlock]
    label: str = ""  # of a list item or a note, as a prefix of `text`
    heading: SectionHeading | None = None  # of a heading, or of a paragraph that starts with a run-in heading
    resumes_paragraph: bool = False  # after a displayed formula

    @property
    def text(self) -> str:
        """The text, with its line breaks."""
        return "\n".join([block.text for block in self.blocks])


def build_passages(
    blocks: Sequence[TextBlock], typography: Typography, outline: Outline, title: str
) -> list[Passage]:
    """Return the passages of `blocks`. A float or a note follows the paragraph that it interrupts."""
    body_style = typography.body
    blocks, title_block = join_title(blocks, title, body_style)
    floats = _find_floats(blocks, body_style)
    headings = find_headings(
        [block for block in blocks if block not in floats or block.table], typography, outline, title_block
    )
    listings = {
        block: listing
        for listing in find_listings(blocks, typography.code_fonts, floats.keys() | headings.keys())
        for block in listing
    }
    joiner = _ParagraphJoiner(body_style, _has_indented_paragraphs(blocks, body_style))
    for _, page_blocks in groupby(blocks, attrgetter("page")):
        notes: list[Passage] = []
        for block in page_blocks:
            if listing := listings.get(block):
                if block is listing[0]:
                    joiner.add_listing(listing)
            elif not (passage := floats.get(block)):
                joiner.add_block(block, headings.get(block))
            elif block is passage.blocks[0]:
                (notes if passage.role is Role.NOTE else joiner.passages).append(passage)
        joiner.passages += notes
    return joiner.passages


def exclude_lines(passages: Sequence[Passage], lines: set[StyledLine]) -> list[Passage]:
    """Return `passages` without `lines`. One that loses its first line also loses its label or heading."""
    remaining_passages = []
    for passage in passages:
        blocks = remove_lines(passage.blocks, lines)
        if blocks == passage.blocks:
            remaining_passages.append(passage)
        elif blocks and passage.blocks[0].lines[0] in lines:
            remaining_passages.append(Passage(Role.PARAGRAPH, blocks))
        elif blocks:
            remaining_passages.append(replace(passage, blocks=blocks))
    return remaining_passages


def _find_floats(blocks: Sequence[TextBlock], body_style: Style) -> Mapping[TextBlock, Passage]:
    """Map each block that is outside the text flow to its table, plot, caption or note."""
    passages = [Passage(Role.TABLE, [block]) for block in blocks if block.table]
    passages += (Passage(Role.PLOT, [block]) for block in blocks if block.is_plot)
    passages += (Passage(Role.CAPTION, caption) for caption in find_captions(blocks, body_style))
    floats = {block: passage for passage in passages for block in passage.blocks}
    for _, page_blocks in groupby(blocks, attrgetter("page")):
        for label, note_blocks in find_notes(list(page_blocks), body_style):
            if floats.keys().isdisjoint(note_blocks):
                floats.update(dict.fromkeys(note_blocks, Passage(Role.NOTE, note_blocks, label)))
    return floats


def _has_indented_paragraphs(blocks: Sequence[TextBlock], body_style: Style) -> bool:
    """Return whether a first-line indent is the document's mark of a new paragraph."""
    indents = [
        _is_indented(block)
        for block in blocks
        if len(block.lines) > 2 and block.text[0].isupper() and is_same_size(block.style, body_style)
    ]
    return sum(indents) > max(2, 0.4 * len(indents))


def _is_indented(block: TextBlock) -> bool:
    return block.lines[0].left > block.left + 0.5 * block.style.size


class _ParagraphJoiner:
    """Appends the blocks of the text flow to `passages`."""

    def __init__(self, body_style: Style, has_indented_paragraphs: bool) -> None:
        self.passages: list[Passage] = []
        self._body_style, self._has_indented_paragraphs = body_style, has_indented_paragraphs
        self._open_paragraph: Passage | None = None  # the last one of running text

    def add_block(self, block: TextBlock, heading: SectionHeading | None) -> None:
        last, paragraph = self.passages[-1] if self.passages else None, self._open_paragraph
        label = lexicon.ITEM_LABEL.match(block.text)
        if heading and not heading.is_run_in:
            self._start_passage(Passage(Role.HEADING, [block], heading=heading))
        elif label and not (paragraph and _starts_inline_item(paragraph, block, label["number"])):
            self._start_passage(Passage(Role.ITEM, [block], label[0], heading))
        elif heading:
            self._start_passage(Passage(Role.PARAGRAPH, [block], heading=heading))
        elif paragraph and _completes_word(paragraph.blocks[-1], block):
            paragraph.blocks.append(block)
        elif last and last.role in (Role.PARAGRAPH, Role.ITEM) and self._continues(last, block):
            last.blocks.append(block)
            if self._is_running_text(block):
                self._open_paragraph = last
        elif not (paragraph and paragraph is not last and self._resumes(paragraph.blocks[-1], block)):
            self._start_passage(Passage(Role.PARAGRAPH, [block]))
        elif last and last.role is Role.PARAGRAPH and block.is_below(paragraph.blocks[-1]):
            self._start_passage(Passage(Role.PARAGRAPH, [block], resumes_paragraph=True))
        else:
            paragraph.blocks.append(block)

    def add_listing(self, blocks: list[TextBlock]) -> None:
        """Add a listing. It ends the open paragraph, unless it is a float at the top of the next column."""
        self.passages.append(Passage(Role.CODE, blocks))
        if self._open_paragraph:
            previous = self._open_paragraph.blocks[-1]
            is_interrupted = _is_wrapped(previous, previous) and not ends_sentence(previous.text)
            if blocks[0].is_below(previous) or not is_interrupted:
                self._open_paragraph = None

    def _start_passage(self, passage: Passage) -> None:
        self.passages.append(passage)
        block = passage.blocks[0]
        # The label of a panel, such as "b) Depth", has the form of an item but not the size of the text.
        is_item = passage.role is Role.ITEM and (
            block.is_prose or is_same_size(block.style, self._body_style)
        )
        if passage.role is Role.HEADING:
            self._open_paragraph = None
        elif is_item or passage.resumes_paragraph or self._is_running_text(block):
            self._open_paragraph = passage

    def _is_running_text(self, block: TextBlock) -> bool:
        """Return False for a formula or the label of a figure, which can interrupt a paragraph."""
        if block.is_prose:
            return is_same_size(block.style, self._body_style)
        return is_same_style(block.style, self._body_style) and (
            block.text[-1] == "." or len(lexicon.WORD.findall(block.text)) > 7
        )

    def _continues(self, passage: Passage, block: TextBlock) -> bool:
        """Return whether `block` belongs to `passage`, which directly precedes it."""
        previous = passage.blocks[-1]
        if lexicon.ends_with_leader(previous.text) or _starts_reference(previous, block):
            return False
        if _completes_word(previous, block):
            return True
        if _is_beside(previous, block) and (len(block.lines) == 1 or not previous.is_prose):
            return True  # the parts of a formula, or a label and its value
        if not (_has_words(block) or _has_words(previous)):  # the scale of an axis
            return previous.page == block.page
        if block.is_below(previous) and _starts_entry(previous, block):
            return False
        if block.is_next_line_of(previous) and is_same_size(block.style, previous.style):
            return (
                block.text[0].islower()
                or _is_hanging(passage, block)
                or (
                    not ends_sentence(previous.text)
                    and (_is_wrapped(previous, block) or not block.text[0].isalnum())
                )
            )
        has_paragraph_gap = block.is_below(previous) and block.top - previous.bottom < 5 * block.style.size
        return (
            previous.is_prose
            and (block.text[0].islower() or not has_paragraph_gap)
            and self._resumes(previous, block)
        )

    def _resumes(self, previous: TextBlock, block: TextBlock) -> bool:
        """Return whether `block` continues the paragraph of `previous` after a float or a column break."""
        if not is_same_size(block.style, previous.style) or lexicon.ends_with_leader(previous.text):
            return False
        is_complete, is_text = ends_sentence(previous.text), block.is_prose or block.text[-1] in ".:"
        if block.text[0].islower() and not is_complete:
            return is_text or is_same_style(block.style, previous.style)
        if not (is_text and _is_wrapped(previous, block)) or _is_indented(block):
            return False
        if block.text[0].islower():
            return True
        if not is_complete:  # Text boxes on slides lack final punctuation, but also contain none.
            return previous.style.bold == block.style.bold and any(
                "." in part.text for part in (previous, block)
            )
        return (
            self._has_indented_paragraphs
            and not block.is_below(previous)
            and len(block.lines) > 1
            and abs(block.lines[0].left - block.lines[-1].left) < 2
            and is_same_style(block.lines[0].runs[0][1], previous.style)
        )


def _completes_word(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether `block` starts with the remainder of a word that is hyphenated in `previous`."""
    return (
        previous.text[-1] == "-"
        and previous.text[-3:-1].isalpha()
        and len(previous.lines[-1].text) > 25
        and block.text[:2].isalpha()
        and block.text[:2].islower()
        and is_same_style(previous.lines[-1].runs[-1][1], block.lines[0].runs[0][1])
    )


def _starts_inline_item(paragraph: Passage, block: TextBlock, number: str | None) -> bool:
    """Return whether the `number` that starts `block` is inside a sentence that a column break splits."""
    previous = paragraph.blocks[-1]
    return (
        bool(number)
        and paragraph.role is Role.PARAGRAPH
        and not (block.is_below(previous) or ends_sentence(previous.text))
        and _is_wrapped(previous, block)
    )


def _starts_reference(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether `block` starts a bibliography entry: it has a hanging indent, or `previous` ends one."""
    if not block.text[0].isupper():
        return False
    min_indent = 0.5 * block.style.size
    return (block.is_prose and block.lines[-1].left - block.lines[0].left > min_indent) or (
        len(previous.lines) > 1
        and block.is_next_line_of(previous)
        and previous.lines[-1].left - block.left > min_indent
    )


def _starts_entry(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether `block` is the next entry of an index, or the next term below an indented definition."""
    last_line, row = previous.lines[-1], block.lines[0]
    free_width = max(previous.right, row.right) - last_line.right
    if last_line.text[-1].isdigit() and ends_index_entry(last_line, row, free_width):
        return True
    return (row.text[0].islower() and starts_term(previous.lines, row, free_width)) or (
        previous.text[-1] in ".)"
        and last_line.left - row.left > 1.5 * block.style.size
        and (len(previous.lines) > 1 or len(block.lines) == 1)
        and not (block.is_prose and _is_wrapped(previous, block))
    )


def _is_hanging(passage: Passage, block: TextBlock) -> bool:
    """Return whether `block` is the indented remainder of a list item or a bibliography entry."""
    first_block = passage.blocks[0]
    return 0.5 < (block.left - first_block.lines[0].left) / block.style.size < 5 and (
        passage.role is Role.ITEM or (len(first_block.lines) == 1 and _is_wrapped(passage.blocks[-1], block))
    )


def _is_beside(previous: TextBlock, block: TextBlock) -> bool:
    tolerance = (0.5 if _has_words(block) else 1.5) * block.style.size  # Formulas have raised parts.
    top = previous.bottom if previous.is_prose else previous.top  # A sidebar does not continue a paragraph.
    return (
        previous.page == block.page
        and block.left > previous.lines[-1].right - 2
        and top - 2 * tolerance < block.top < previous.bottom + tolerance
    )


def _has_words(block: TextBlock) -> bool:
    return block.is_prose or bool(lexicon.WORD.search(block.text))


def _is_wrapped(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether the last line of `previous` is too full for the first word of `block`."""
    first_line = block.lines[0]
    word_width = len(first_line.text.split(None, 1)[0][:20]) * 0.55 * block.style.size
    column_width = (
        previous.width if len(previous.lines) > 1 else max(previous.width, block.width - word_width)
    )
    return (
        len(previous.lines[-1].text) > 25
        and previous.lines[-1].right + word_width + block.style.size > previous.left + column_width
    )
