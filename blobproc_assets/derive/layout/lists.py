"""Nests list items by their indents and label formats."""

import re
from typing import NamedTuple

from blobproc_assets.derive.blocks import Block, ItemList, ListItem, Paragraph
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.passages import Passage, Role
from blobproc_assets.derive.layout.text_blocks import TextBlock

_MAX_DEPTH = 6
_MAX_INDENT_PT = 100  # A larger offset is another column.
_LABEL_FORMATS = ((re.compile(r"\d+"), "1"), (re.compile(r"[a-z]+"), "a"), (re.compile(r"[A-Z]+"), "A"))


class _OpenItem(NamedTuple):
    label_format: str
    source: TextBlock
    siblings: list[ListItem]
    content: list[Block]


class ListBuilder:
    """Appends blocks to `blocks`, or to the open list item that they belong to."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._open_items: list[_OpenItem] = []  # outermost first

    def add_block(self, block: Block, passage: Passage) -> None:
        source = passage.blocks[0]
        if passage.role is Role.ITEM:
            self._add_item(block, source, passage.label.strip())
            return
        if passage.role is Role.NOTE:  # The open items can continue on the next page.
            self._blocks.append(block)
            return
        while self._open_items and not (
            isinstance(block, Paragraph) and _is_item_paragraph(passage, self._open_items[-1].source)
        ):
            self._open_items.pop()
        self._get_container().append(block)

    def _get_container(self) -> list[Block]:
        return self._open_items[-1].content if self._open_items else self._blocks

    def _add_item(self, block: Block, source: TextBlock, label: str) -> None:
        label_format = _get_label_format(label)
        depth = min(self._find_depth(source, label_format), _MAX_DEPTH - 1)
        previous = self._open_items[depth] if depth < len(self._open_items) else None
        del self._open_items[depth:]
        container = self._get_container()
        is_same_list = (
            previous is not None
            and previous.label_format == label_format
            and isinstance(container[-1], ItemList)
        )
        siblings = previous.siblings if previous and is_same_list else []
        if not siblings:
            container.append(ItemList(siblings))
        content = [block]
        siblings.append(ListItem("" if lexicon.BULLET.fullmatch(label) else label, content))
        self._open_items.append(_OpenItem(label_format, source, siblings, content))

    def _find_depth(self, source: TextBlock, label_format: str) -> int:
        """Return the nesting depth of the item at `source`."""
        for depth, item in reversed(list(enumerate(self._open_items))):
            offset = source.indent - item.source.indent
            indent = offset / source.style.size if abs(offset) < _MAX_INDENT_PT else 0
            if item.label_format == label_format and abs(indent) < 1.2:
                return depth
            # The margin can change at a page break, so an indent alone does not prove nesting there.
            if indent > 0.5 and (
                source.page == item.source.page
                or (
                    source.page == item.source.page + 1
                    and all(other.label_format != label_format for other in self._open_items)
                )
            ):
                return depth + 1
        return 0


def _get_label_format(label: str) -> str:
    for pattern, replacement in _LABEL_FORMATS:
        label = pattern.sub(replacement, label)
    return label


def _is_item_paragraph(passage: Passage, item: TextBlock) -> bool:
    """Return whether `passage` is a further paragraph of `item`: below it, and indented past its label."""
    block = passage.blocks[0]
    indent = (min(block.indent, block.left) - item.indent) / item.style.size
    is_text = block.is_prose or passage.role is Role.CODE or block.top - item.bottom < 2 * item.style.size
    return is_text and block.is_below(item) and 0.5 < indent < 4
