"""Joins the parts of a heading that spacing or style has put in separate blocks."""

import re
from collections.abc import Sequence
from dataclasses import replace

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style, is_same_style
from blobproc_assets.derive.layout.text_blocks import LARGE_SIZE_RATIO, TextBlock

_INCOMPLETE_ENDING = re.compile(r"(?i)(?:[,&–—-]|\b(?:of|and|in|the|for|on|to|with))$")


def join_title_parts(blocks: Sequence[TextBlock], body_style: Style) -> list[TextBlock]:
    joined_blocks: list[TextBlock] = []
    for block in blocks:
        is_large = block.style.size > LARGE_SIZE_RATIO * body_style.size
        if (
            (is_large or block.style.bold > body_style.bold)
            and joined_blocks
            and len(block.lines) < 4
            and not block.table
        ):
            previous = joined_blocks[-1]
            if _is_first_part(previous, block) or (
                is_large and (_is_number_of(previous, block, body_style) or _is_split_number(previous, block))
            ):
                joined_block = TextBlock.from_lines(joined_blocks.pop().lines + block.lines)
                block = replace(joined_block, style=block.style)
        joined_blocks.append(block)
    return joined_blocks


def _is_first_part(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether `block` continues the phrase of `previous` on the next line."""
    return (
        len(previous.lines) < 4
        and not previous.table
        and is_same_style(previous.style, block.style)
        and block.is_below(previous)
        and block.top - previous.bottom < 2.2 * block.style.size
        and block.text[0].isalpha()
        and not lexicon.ITEM_LABEL.match(block.text)
        and bool(block.text[0].islower() or _INCOMPLETE_ENDING.search(previous.text[-6:]))
    )


def _is_number_of(number: TextBlock, title: TextBlock, body_style: Style) -> bool:
    """Return whether `number` is a chapter number, such as "4" or "Chapter 4", above or beside `title`."""
    size = max(number.style.size, title.style.size)
    return (
        not number.table
        and number.style.size > 0.95 * body_style.size
        and -size < title.top - number.bottom < 4 * size
        and number.left < title.right
        and title.left < number.right + 4 * size
        and bool(lexicon.CHAPTER_NUMBER.fullmatch(number.text))
        and title.text[0].isalpha()
        and not title.text[0].islower()
    )


def _is_split_number(word: TextBlock, number: TextBlock) -> bool:
    """Return whether `word` and `number` are the two lines of a chapter number, such as "Chapter" and "4"."""
    return bool(
        lexicon.CHAPTER_WORD.fullmatch(word.text)
        and lexicon.CHAPTER_NUMBER.fullmatch(f"{word.text} {number.text}")
        and abs(number.top - word.bottom) < 3 * number.style.size
    )
