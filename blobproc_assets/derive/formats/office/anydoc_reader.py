"""Converts anydoc's document model to blocks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath

import anydoc

from blobproc_assets.derive.blocks import (
    Block,
    CodeBlock,
    Heading,
    ItemList,
    ListItem,
    Note,
    Paragraph,
    Table,
)
from blobproc_assets.derive.content import DocumentError, EmbeddedFile
from blobproc_assets.derive.formats.blocks import BlockDocument, format_ordinal, render_text
from blobproc_assets.derive.formats.office.list_numbers import resolve_tags
from blobproc_assets.derive.formats.structure import BlockGroup
from blobproc_assets.models import Status

_LIST_STYLES = {
    "decimal": "1",
    "lower_alpha": "a",
    "upper_alpha": "A",
    "lower_roman": "i",
    "upper_roman": "I",
}
_NUMBER_LABEL = re.compile(r"\d|\w[.)]|[^\W\0-\xff]")  # a bare Latin letter is a bullet in a symbol font
_OBJECT_TYPE = "application/vnd.ms-ole-object"


def parse_with_anydoc(
    data: bytes, format_name: anydoc.Format | None = None, rewrite_text: Callable[[str], str] = str
) -> BlockDocument:
    """Return the body followed by the footnotes. The title is the first heading."""
    try:
        source = anydoc.to_document(data, format_name)
    except anydoc.EncryptedError as error:
        raise DocumentError(Status.ENCRYPTED, "the document requires a password") from error
    except anydoc.ResourceLimitError as error:
        raise DocumentError(Status.TOO_LARGE, str(error)) from error
    except anydoc.ConvertError as error:
        raise DocumentError(Status.PARSE_ERROR, str(error)) from error
    converter = _BlockConverter(rewrite_text)
    blocks = converter.convert_blocks(source.blocks)
    notes = source.notes
    for note in notes:
        blocks += converter.convert_blocks(note.blocks)
    if notes or converter.has_layout_table:
        blocks = [BlockGroup(render_text(blocks), partial(_build_model, source, rewrite_text))]
    embedded_files = [_to_embedded_file(asset) for asset in source.assets if asset.media_type == _OBJECT_TYPE]
    return BlockDocument(
        blocks, converter.links, converter.first_heading, converter.omissions, embedded_files
    )


def _build_model(source: anydoc.Document, rewrite_text: Callable[[str], str]) -> list[Block]:
    """Convert `source` with numbered references to its notes, and without layout tables."""
    notes = source.notes
    labels = {note.id: f"[{number}]" for number, note in enumerate(notes, 1)}
    converter = _BlockConverter(rewrite_text, labels, unwraps_layout_tables=True)
    blocks = converter.convert_blocks(source.blocks)
    return blocks + [
        Note(labels[note.id], render_text(converter.convert_blocks(note.blocks))) for note in notes
    ]


def _to_embedded_file(asset: anydoc.Asset) -> EmbeddedFile:
    return EmbeddedFile(PurePosixPath(asset.origin_part).name, "", lambda max_bytes: asset.data)


class _BlockConverter:
    def __init__(
        self,
        rewrite_text: Callable[[str], str],
        note_labels: Mapping[str, str] | None = None,
        *,
        unwraps_layout_tables: bool = False,
    ) -> None:
        self._rewrite_text, self._note_labels = rewrite_text, note_labels or {}
        self._unwraps_layout_tables = unwraps_layout_tables
        self.has_layout_table = False
        self.links: set[str] = set()
        self.first_heading = ""
        self.omissions: Counter[str] = Counter()

    def convert_blocks(self, sources: Iterable[anydoc.Block]) -> list[Block]:
        blocks: list[Block] = []
        for source in sources:
            if table := source.table:
                blocks += self._convert_table(table)
            elif item_list := source.list:
                blocks.append(ItemList(list(self._convert_items(item_list))))
            elif children := source.blocks:
                blocks += self.convert_blocks(children)
            elif source.kind == "heading":
                blocks.append(heading := Heading(self._format_inlines(source.content), source.level or 1))
                self.first_heading = self.first_heading or heading.text
            elif source.kind == "code_block":
                blocks.append(CodeBlock(source.text or ""))
            else:
                blocks.append(Paragraph(source.text or self._format_inlines(source.content)))
        return blocks

    def _convert_table(self, table: anydoc.Table) -> list[Block]:
        grid = [[slot.cell for slot in row] for row in table.grid]
        cells = {
            (row_index, column_index): cell
            for row_index, row in enumerate(grid)
            for column_index, cell in enumerate(row)
            if cell
        }
        if table.kind == "layout" or len(cells) == 1:
            self.has_layout_table = True
            if self._unwraps_layout_tables:
                return [block for cell in cells.values() for block in self.convert_blocks(cell.blocks)]
        rows = [
            [render_text(self.convert_blocks(cell.blocks)) if cell else "" for cell in row] for row in grid
        ]
        spans = {
            position: span
            for position, cell in cells.items()
            if (span := (cell.row_span, cell.col_span)) != (1, 1)
        }
        return [Table(rows, spans)]

    def _convert_items(self, item_list: anydoc.List) -> Iterator[ListItem]:
        style = _LIST_STYLES.get(item_list.marker)
        for number, item in enumerate(item_list.items, item_list.start):
            label = item.marker_label or (f"{format_ordinal(number, style)}." if style else "")
            label = self._resolve_number_tags(label)
            blocks = self.convert_blocks(item.blocks)
            is_bullet = not (style or _NUMBER_LABEL.search(label))
            is_only_wrapper = bool(blocks) and isinstance(blocks[0], ItemList)  # around a deeper level
            yield ListItem("" if is_bullet or is_only_wrapper else label.strip(), blocks)

    def _format_inlines(self, inlines: Iterable[anydoc.Inline] | None) -> str:
        fragments = []
        for inline in inlines or ():
            if inline.target and inline.target.kind == "external":
                self.links.add(inline.target.value)
            if inline.kind == "line_break":
                fragments.append("\n")
            elif inline.kind == "note_ref":
                fragments.append(self._note_labels.get(inline.note_id or "", ""))
            elif inline.kind == "checkbox":
                fragments.append("☒" if inline.checked else "☐")
            else:
                fragments.append(inline.text or self._format_inlines(inline.content))
        return self._rewrite_text(self._resolve_number_tags("".join(fragments)))

    def _resolve_number_tags(self, text: str) -> str:
        text, unsupported_count = resolve_tags(text)
        self.omissions["list number formats"] += unsupported_count
        return text
