"""Turns a reader's blocks into the document model: resolves groups, and normalizes all text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, takewhile

from blobproc_assets.derive.blocks import Block, ItemList, ListItem, Note, Paragraph, Table
from blobproc_assets.derive.text_normalization import normalize_text

_LINE_NUMBER = re.compile(r"^([0-9]{1,3}[.)]) ", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class BlockGroup(Paragraph):
    """Content that is `text` in plain text, and other blocks in the document model. Never nested."""

    build_blocks: Callable[[], Iterable[Block]]


def split_pages(text: str) -> list[str]:
    """Split `text` at form feeds and normalize it. Unlike in a PDF, tabs are kept."""
    pages = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\f").split("\f")
    return ["\t".join(map(normalize_text, page.split("\t"))) for page in pages]


def normalize_blocks(blocks: Iterable[Block], rewrite_text: Callable[[str], str] = str) -> Iterator[Block]:
    def normalize_string(text: str) -> str:
        return rewrite_text("\n".join(split_pages(text)))

    def normalize_row(row: Sequence[str]) -> Sequence[str]:
        is_plain = (text := "".join(row)).isascii() and text.isprintable()
        return row if is_plain else list(map(normalize_string, row))

    def normalize_item(item: ListItem) -> ListItem:
        return ListItem(normalize_string(item.label), list(normalize_blocks(item.blocks, rewrite_text)))

    for block in blocks:
        match block:
            case BlockGroup():
                yield from normalize_blocks(block.build_blocks(), rewrite_text)
            case ItemList(items):
                yield ItemList([normalize_item(item) for item in items if item.blocks])
            case Table(rows):
                yield replace(block, rows=list(map(normalize_row, rows)))
            case Note(label, text):
                yield Note(label, normalize_string(text))
            case _:
                yield replace(block, text=normalize_string(block.text))


def extract_list_numbers(blocks: Iterable[Block]) -> Iterator[Block]:
    """Turn the numbers that the slide readers put into the text into the labels of list items."""
    for block in blocks:
        if isinstance(block, ItemList):
            yield ItemList([new_item for item in block.items for new_item in _extract_item_numbers(item)])
        elif type(block) is Paragraph:
            introduction, items = _split_numbered_lines(block.text)
            yield from (Paragraph(introduction), ItemList(items))
        else:
            yield block


def _extract_item_numbers(item: ListItem) -> list[ListItem]:
    match item.blocks:
        case [Paragraph(text), *blocks] if not item.label and _LINE_NUMBER.match(text):
            *items, last_item = _split_numbered_lines(text)[1]
            return [*items, ListItem(last_item.label, [*last_item.blocks, *extract_list_numbers(blocks)])]
        case blocks:
            return [ListItem(item.label, list(extract_list_numbers(blocks)))]


def _split_numbered_lines(text: str) -> tuple[str, list[ListItem]]:
    introduction, *parts = _LINE_NUMBER.split(text)
    return introduction, [ListItem(label, [Paragraph(part)]) for label, part in batched(parts, 2)]


def split_title_rows(table: Table) -> list[Block]:
    """Turn the unmerged one-cell rows above a sheet's header into paragraphs. Rows may be ragged."""
    first_merged_index = min((row_index for row_index, _ in table.spans), default=None)
    title_rows = list(takewhile(lambda row: len(row) == 1, table.rows[:first_merged_index]))
    count = len(title_rows)
    if len(table.rows) - count < 2 and len(table.rows) > 1:  # no header with data follows
        return [table]
    spans = {
        (row_index - count, column_index): span for (row_index, column_index), span in table.spans.items()
    }
    return [*(Paragraph(text) for [text] in title_rows), Table(table.rows[count:], spans)]
