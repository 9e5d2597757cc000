"""Converts the passages of a PDF to the document model."""

import re
from collections.abc import Iterator, Sequence

from blobproc_assets.derive.blocks import Block, Caption, Heading, Note, Paragraph
from blobproc_assets.derive.layout.code import convert_code
from blobproc_assets.derive.layout.document import DocumentLayout
from blobproc_assets.derive.layout.lines import PageLayout
from blobproc_assets.derive.layout.lists import ListBuilder
from blobproc_assets.derive.layout.passages import Passage, Role
from blobproc_assets.derive.layout.tables.assembly import convert_tables
from blobproc_assets.derive.layout.text_flow import WordSet, unwrap_lines

_SPACED_LEADER = re.compile(r"\. (?=\.)")


def build_blocks(
    layout: DocumentLayout, vocabulary: WordSet, passages: Sequence[Passage] | None = None
) -> list[Block]:
    """Return the blocks of `layout`, or only those of its `passages`."""
    blocks: list[Block] = []
    lists = ListBuilder(blocks)
    rotated_pages = [page for page in reversed(layout.pages) if page.rotated_text]
    for passage in layout.passages if passages is None else passages:
        while rotated_pages and rotated_pages[-1].number < passage.blocks[0].page:
            blocks.append(_convert_rotated_text(rotated_pages.pop(), vocabulary))
        for block in _convert_passage(passage, vocabulary):
            lists.add_block(block, passage)
    return blocks + [_convert_rotated_text(page, vocabulary) for page in reversed(rotated_pages)]


def convert_note(passage: Passage, vocabulary: WordSet) -> Note:
    return Note(passage.label.rstrip(".) \t\n"), unwrap_lines(passage.text[len(passage.label) :], vocabulary))


def _convert_rotated_text(page: PageLayout, vocabulary: WordSet) -> Paragraph:
    return Paragraph(unwrap_lines("\n".join(page.rotated_text), vocabulary))


def _convert_passage(passage: Passage, vocabulary: WordSet) -> Iterator[Block]:
    if passage.role is Role.TABLE:
        yield from convert_tables(passage, vocabulary)
        return
    if passage.role is Role.NOTE:
        yield convert_note(passage, vocabulary)
        return
    if passage.role is Role.CODE:
        yield convert_code([line for block in passage.blocks for line in block.lines])
        return
    text = unwrap_lines(passage.text[len(passage.label) :], vocabulary)
    if " . . . ." in text:
        text = _SPACED_LEADER.sub(".", text)
    heading = passage.heading
    if passage.role is Role.CAPTION:
        yield Caption(text)
    elif heading and not heading.is_run_in:
        yield Heading(text, heading.level)
    elif heading and "." in heading.number:  # Any other run-in heading reads as part of its paragraph.
        yield Heading(unwrap_lines(passage.text[: heading.length], vocabulary), heading.level)
        yield Paragraph(unwrap_lines(passage.text[heading.length :], vocabulary).lstrip(" .:—–"))
    else:
        yield Paragraph(text)
