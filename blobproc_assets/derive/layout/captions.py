"""Finds the captions of figures and tables."""

from collections.abc import Iterator, Sequence

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style, is_same_size, is_same_style
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import ends_sentence


def find_captions(blocks: Sequence[TextBlock], body_style: Style) -> Iterator[list[TextBlock]]:
    """Yield the blocks of each caption. The first one starts with the label."""
    for start, block in enumerate(blocks):
        label = None if block.table else lexicon.CAPTION.match(block.text)
        if label and not (start and _continues_sentence(blocks[start - 1], block, body_style)):
            end = start + 1
            if label.end() == len(block.text) and end < len(blocks):  # a label on a line of its own
                end += (
                    _can_continue(block, blocks[end])
                    and -1.5 < (blocks[end].top - block.bottom) / block.style.size < 3
                )
            while end < len(blocks) and _is_next_part(blocks[end - 1], blocks[end], body_style):
                end += 1
            yield list(blocks[start:end])


def _continues_sentence(previous: TextBlock, block: TextBlock, body_style: Style) -> bool:
    """Return whether `block` continues `previous`, as when a sentence wraps just before "Table 2"."""
    is_next_line = previous.page == block.page and 0 < block.top - previous.bottom < 1.5 * body_style.size
    return is_next_line and previous.is_prose and is_same_style(block.lines[0].runs[0][1], body_style)


def _can_continue(previous: TextBlock, block: TextBlock) -> bool:
    return block.page == previous.page and not (block.table or lexicon.CAPTION.match(block.text))


def _is_next_part(previous: TextBlock, block: TextBlock, body_style: Style) -> bool:
    """Return whether `block` continues the caption in `previous`, below it or in the next column."""
    size = block.style.size
    if not _can_continue(previous, block) or abs(size - previous.style.size) > 0.13 * size:
        return False
    is_open = previous.is_prose and not ends_sentence(previous.text)
    is_wrapped = is_open and previous.lines[-1].right > max(previous.right, block.right) - 3 * size
    if not is_same_size(block.style, previous.style) and (
        not is_wrapped or is_same_size(block.style, body_style)
    ):
        return False
    if 0 < block.top - previous.bottom < (2 if is_open and block.text[0].islower() else 1.65) * size:
        return block.overlaps(previous) and (block.is_prose or (is_open and block.text[-1] == "."))
    return (
        block.left > previous.right
        and block.is_prose
        and size < 0.95 * body_style.size
        and abs(block.bottom - previous.bottom) < 2.5 * size
    )
