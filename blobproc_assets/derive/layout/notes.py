"""Finds the footnotes of a page."""

from collections.abc import Sequence
from itertools import pairwise

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style, is_same_size
from blobproc_assets.derive.layout.text_blocks import TextBlock

_MAX_SIZE_RATIO = 0.95  # of the body text
_LOOKBACK_BLOCKS = 40


def find_notes(blocks: Sequence[TextBlock], body_style: Style) -> list[tuple[str, list[TextBlock]]]:
    """Return the label and the blocks of each footnote among one page's `blocks`."""
    notes: list[tuple[str, list[TextBlock]]] = []
    paragraphs = [block for block in blocks if block.is_prose and is_same_size(block.style, body_style)]
    for previous, block in pairwise(blocks):
        if block.table or block.style.size >= _MAX_SIZE_RATIO * body_style.size:
            continue
        follows_note = bool(notes) and notes[-1][1][-1] is previous
        is_next_line = follows_note and block.is_next_line_of(previous)
        label = lexicon.NOTE_LABEL.match(block.text)
        if label and len(block.text) > label.end() + 3:
            if is_next_line or (
                (follows_note or _can_start_notes(previous, block)) and _is_at_foot(block, paragraphs)
            ):
                notes.append((label[0], [block]))
        elif is_next_line and is_same_size(block.style, previous.style):
            notes[-1][1].append(block)
    return notes


def _can_start_notes(previous: TextBlock, block: TextBlock) -> bool:
    """Return False if `previous` shows that `block` is an entry of a reference list or a table's note."""
    if lexicon.REFERENCES.match(previous.text):
        return False
    has_gap = block.top - previous.bottom > 2.5 * block.style.size
    return has_gap or not (previous.table or is_same_size(previous.style, block.style))


def _is_at_foot(block: TextBlock, paragraphs: Sequence[TextBlock]) -> bool:
    """Return whether `block` is below all `paragraphs` of its column."""
    column = [paragraph for paragraph in paragraphs[-_LOOKBACK_BLOCKS:] if paragraph.overlaps(block)]
    if not column:
        return block.lines[0].runs[0][1].superscript
    return all(paragraph.bottom < block.top for paragraph in column)
