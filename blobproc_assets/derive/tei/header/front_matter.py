"""Separates the text around the header, such as dates, licences and cover sheets, from the main text."""

from collections.abc import Sequence

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style
from blobproc_assets.derive.layout.passages import Passage, exclude_lines
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import WordSet, unwrap_lines
from blobproc_assets.derive.tei.body.sections import is_main_text
from blobproc_assets.derive.tei.header.reader import ArticleHeader


def split_front_matter(
    passages: Sequence[Passage], header: ArticleHeader, body_style: Style, vocabulary: WordSet
) -> tuple[list[str], list[Passage]]:
    """Return the paragraphs of the front matter that no field of `header` has, and the other `passages`."""
    blocks: list[TextBlock] = []
    if title := header.title.block:
        body_start = max(
            [(title.page, title.bottom), *((line.page, line.y) for line in header.abstract.lines[:1])]
        )
        blocks = [
            block
            for passage in passages
            for block in passage.blocks
            if block.page <= body_start[0] and _is_front_matter(block, passage, body_start, body_style)
        ]
    ordered_blocks = sorted([*blocks, *header.other_blocks], key=lambda block: (block.page, block.top))
    return (
        [unwrap_lines(block.text, vocabulary) for block in ordered_blocks],
        exclude_lines(passages, {line for block in blocks for line in block.lines}),
    )


def _is_front_matter(
    block: TextBlock, passage: Passage, body_start: tuple[int, float], body_style: Style
) -> bool:
    if lexicon.SECTION.match(block.text):
        return False
    is_above = (block.page, block.bottom) < body_start and not (block.is_prose and len(block.lines) > 3)
    is_small_print = block.style.size < 0.9 * body_style.size
    is_label = not (passage.heading or is_main_text(passage, body_style))
    return is_above or is_small_print or is_label or bool(lexicon.IMPRINT.match(block.text))
