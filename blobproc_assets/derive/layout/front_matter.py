"""Locates a document's title, and the masthead and byline around it, which are prominent but not headings."""

import re
from collections.abc import Sequence

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style, is_same_style
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import compute_lowercase_ratio, normalize_key

_MAX_BLOCKS = 100
_MAX_COVER_BLOCKS = 12
_EMAIL = re.compile(r"\S@\w+\.\w")


def join_title(
    blocks: Sequence[TextBlock], title: str, body_style: Style
) -> tuple[Sequence[TextBlock], TextBlock | None]:
    """Return `blocks` with the consecutive ones that spell `title` joined, and the title's block if any."""
    title_key = normalize_key(title)
    for start in range(min(len(blocks), _MAX_BLOCKS) if title_key else 0):
        key = ""
        for end, block in enumerate(blocks[start : start + 5], start + 1):
            if (
                block.table
                or len(block.text) > 3 * len(title)
                or not (block_key := normalize_key(block.text))
            ):
                break
            if key and is_same_style(block.style, body_style):
                break
            key += block_key
            if key.startswith(title_key) and len(key) <= len(title_key) + 2:  # A note mark can follow.
                title_block = TextBlock.from_lines(
                    [line for part in blocks[start:end] for line in part.lines]
                )
                return [*blocks[:start], title_block, *blocks[end:]], title_block
            if not title_key.startswith(key):
                break
    return blocks, None


def find_front_matter(blocks: Sequence[TextBlock], title_index: int) -> range:
    """Return the indexes of the title page's blocks before the text. A cover has no text."""
    page_indexes = [
        index for index, block in enumerate(blocks[:_MAX_BLOCKS]) if block.page == blocks[title_index].page
    ]
    if _is_cover([blocks[index] for index in page_indexes], blocks[title_index], blocks[-1].page):
        return range(page_indexes[0], page_indexes[-1] + 1)
    end = 0
    for index in range(title_index + 1, page_indexes[-1] + 1):
        block = blocks[index]
        if lexicon.ABSTRACT.match(block.text):
            return range(page_indexes[0], index)
        if lexicon.SECTION.match(block.text) or (
            len(block.text) > 250 and compute_lowercase_ratio(block.text) > 0.5
        ):
            break
        is_consecutive = index == max(end, title_index + 1)
        if _is_attribution(block) or (is_consecutive and _is_centred_byline(blocks, title_index, index)):
            end = index + 1
    return range(page_indexes[0], end)


def _is_cover(page_blocks: Sequence[TextBlock], title: TextBlock, last_page: int) -> bool:
    """Return whether `page_blocks` are only a dominant `title` and a few phrases, before further pages."""
    return (
        last_page > title.page + 1
        and len(page_blocks) <= _MAX_COVER_BLOCKS
        and not any(
            block.table
            or len(block.text) > 250
            or block.style.size > 1.05 * title.style.size
            or lexicon.ITEM_LABEL.match(block.text)
            or lexicon.SECTION.match(block.text)
            or lexicon.ABSTRACT.match(block.text)
            for block in page_blocks
        )
    )


def _is_centred_byline(blocks: Sequence[TextBlock], title_index: int, index: int) -> bool:
    """Return whether the block at `index` is centred under the title, and does not head the next block."""
    title, block = blocks[title_index], blocks[index]
    space_above = block.top - blocks[index - 1].bottom
    return (
        abs(block.left + block.right - title.left - title.right) < block.style.size
        and abs(block.left - title.left) > 3
        and block.style.size < 0.9 * title.style.size
        and not (block.style.bold or block.table or block.text.isupper())
        and (len(block.lines) == 1 or not block.is_prose)
        and not any(
            other.is_prose and len(other.lines) > 1 and 0 < other.top - block.bottom < space_above
            for other in blocks[index + 1 : index + 2]
        )
    )


def _is_attribution(block: TextBlock) -> bool:
    """Return whether `block` has an email address, a postal affiliation, or names with affiliation marks."""
    text = block.text[:400]
    return bool(
        _EMAIL.search(text)
        or (lexicon.INSTITUTION.search(text) and lexicon.COUNTRY.search(text))
        or ("," in text and sum(style.superscript for _, style in block.lines[0].runs) > 1)
    )
