"""Reads Excel's binary format with xlrd, since anydoc takes 1 kB for each cell. Names follow [MS-XLS]."""

import io
import re
import struct
from collections.abc import Iterator

import xlrd

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office import office_art, ole
from blobproc_assets.derive.formats.office.cell_fonts import CellFont, FontTable
from blobproc_assets.derive.formats.office.number_formats import NumberFormatter
from blobproc_assets.derive.formats.office.sheets import (
    Sheet,
    SparseRow,
    TextBudget,
    append_fragment,
    append_sheet,
    format_header,
)
from blobproc_assets.derive.producers import format_library
from blobproc_assets.models import Status

_FORMULA, _END_OF_SUBSTREAM, _HEADER, _FOOTER, _CONTINUE, _SHEET = 0x06, 0x0A, 0x14, 0x15, 0x3C, 0x85
_OBJECT, _DRAWING, _TEXT_OBJECT, _START_OF_SUBSTREAM, _CHART_TEXT = 0x5D, 0xEC, 0x1B6, 0x809, 0x100D
_NOTE = 0x1C
_BIFF8 = 80
_MAX_READS_PER_BYTE = 10
_OBJECT_STORAGE_NAME = re.compile(rb"M\0B\0D\0(?:[0-9A-F]\0){8}\0\0")
_URL_MONIKER = re.compile(
    re.escape(bytes.fromhex("e0c9ea79f9bace118c8200aa004ba90b")) + rb".{4}((?:[^\0].)+)", re.S
)
_FORMULA_TOKENS_OFFSET = 22
# The tokens of HYPERLINK("url") and HYPERLINK("url", label), where the label is a string or a cell.
_HYPERLINK_FORMULA = re.compile(
    rb"\x17(.)(\0[ -~]+)(?:\x19\x40..)?(?:\x17.[\0\1].*|[\x24\x44].{4})?"
    rb"(?:\x19\x40..)?[\x22\x42\x62].\x67\x01",
    re.DOTALL,
)


def read_workbook(container: ole.Container) -> BlockDocument:
    # xlrd's own container parser rejects valid files, such as those with large sectors.
    stream, *_ = container.read_streams("Workbook", "Book").values()
    sheet_records = [content for kind, content in _iter_records(stream, 0) if kind == _SHEET]
    _check_sheet_overlap(stream, sheet_records)
    book = xlrd.open_workbook(
        file_contents=stream,
        logfile=io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
    )
    budget = TextBudget(len(container.data))
    reader = _XlsReader(book, budget)
    document = reader.document
    names = []
    for index, name in enumerate(book.sheet_names()):
        source = book.sheet_by_index(index)
        budget.add_cells(source.nrows)  # xlrd allocates every row up to the last
        if source.visibility:
            document.omissions["hidden sheets"] += 1
        else:
            names.append(name)
            reader.read_cells(source)
        book.unload_sheet(index)
    for name, sheet in zip(names, reader.sheets, strict=True):
        append_sheet(document, name if len(names) > 1 else "", sheet, budget)
    iter_texts = reader.iter_overlay_texts if book.biff_version >= _BIFF8 else reader.iter_excel_95_texts
    for record in sheet_records:  # including chart sheets, which xlrd skips
        if not record[4] & 3:
            document.append_paragraphs(iter_texts(stream, ole.read_integer(record, 0, 4)))
    document.omissions["embedded objects"] = len(_OBJECT_STORAGE_NAME.findall(container.data))
    return document


def _check_sheet_overlap(stream: bytes, sheet_records: list[bytes]) -> None:
    """xlrd would parse the same records again for each sheet that refers to them."""
    if len(sheet_records) <= _MAX_READS_PER_BYTE:
        return
    byte_count = 0
    for record in sheet_records:
        records = _iter_records(stream, ole.read_integer(record, 0, 4))
        byte_count += sum(4 + len(content) for _, content in records)
        if byte_count > _MAX_READS_PER_BYTE * len(stream):
            raise DocumentError(
                Status.PARSE_ERROR, f"the {len(sheet_records)} sheets of the workbook overlap"
            )


class _XlsReader:
    def __init__(self, book: xlrd.Book, budget: TextBudget) -> None:
        self.document = BlockDocument(tools=(format_library("xlrd"), format_library("olefile")))
        self.sheets: list[Sheet] = []
        self._encoding, self._budget = book.encoding, budget
        self._fonts = FontTable(
            (CellFont(font.name, font.escapement) for font in book.font_list),
            [style.font_index for style in book.xf_list],
        )
        format_ids = {str(index): str(style.format_key) for index, style in enumerate(book.xf_list)}
        # xlrd adds its own codes for the built-in formats, of which anydoc has better ones.
        format_codes = {
            str(key): number_format.format_str
            for key, number_format in book.format_map.items()
            if number_format.format_str not in (None, xlrd.formatting.std_format_strings.get(key))
        }
        self._numbers = NumberFormatter(format_ids, format_codes, bool(book.datemode), budget)

    def read_cells(self, sheet: xlrd.sheet.Sheet) -> None:
        indexes = filter(sheet.row_len, range(sheet.nrows))
        rows = {index: row for index in indexes if (row := self._read_row(sheet, index))}
        spans = {(top, left): (bottom - top, right - left) for top, bottom, left, right in sheet.merged_cells}
        self._numbers.flush()
        self.sheets.append(Sheet(rows, spans))
        for link in sheet.hyperlink_list:
            if link.type == "url":
                self.document.links.add(append_fragment(link.url_or_path, link.textmark))

    def _read_row(self, sheet: xlrd.sheet.Sheet, index: int) -> SparseRow:
        row: SparseRow = {}
        is_hidden = index in sheet.rowinfo_map and sheet.rowinfo_map[index].hidden
        for column, (kind, value) in enumerate(
            zip(sheet.row_types(index), sheet.row_values(index), strict=True)
        ):
            if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                continue
            if kind == xlrd.XL_CELL_TEXT:
                runs = tuple(sheet.rich_text_runlist_map.get((index, column), ()))
                self._budget.add_characters(max(len(value), len(runs)))
                if not value.strip():
                    continue
            style_index = sheet.cell_xf_index(index, column)
            if is_hidden or (column in sheet.colinfo_map and sheet.colinfo_map[column].hidden):
                self.document.omissions["hidden cells"] += 1
            elif kind == xlrd.XL_CELL_TEXT:
                row[column] = self._fonts.decode_text(value, runs, style_index)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                row[column] = "TRUE" if value else "FALSE"
            elif kind == xlrd.XL_CELL_ERROR:
                row[column] = xlrd.error_text_from_code.get(value, "#N/A")
            else:
                self._numbers.set_number(row, column, value, style_index)
        return row

    def iter_overlay_texts(self, stream: bytes, offset: int) -> Iterator[str]:
        """Yield the text of the shapes, comments, charts, header and footer of the sheet at `offset`."""
        records, margin_texts = _iter_records(stream, offset), []
        for kind, content in records:
            if kind == _TEXT_OBJECT:
                yield self._read_text_object(content, records)
            elif kind == _CHART_TEXT:
                yield _decode_string(content[3:], content[2])
            elif kind in (_HEADER, _FOOTER) and len(content) > 2:
                margin_texts.append(format_header(_decode_string(content[2:], ole.read_integer(content, 0))))
            elif kind in (_DRAWING, _CONTINUE):
                yield from office_art.iter_word_art(content)
                urls = _URL_MONIKER.findall(content)
                self.document.links.update(url.decode("utf-16-le", "replace") for url in urls)
            elif kind == _FORMULA and (link := _HYPERLINK_FORMULA.fullmatch(content, _FORMULA_TOKENS_OFFSET)):
                self.document.links.add(_decode_string(link[2], link[1][0]))
        yield from margin_texts

    def iter_excel_95_texts(self, stream: bytes, offset: int) -> Iterator[str]:
        """Yield the header and footer of the sheet at `offset`, and count its other texts as omissions."""
        for kind, content in _iter_records(stream, offset):
            self.document.omissions["drawing objects"] += kind == _OBJECT
            self.document.omissions["comments"] += kind == _NOTE
            if kind in (_HEADER, _FOOTER) and content:
                yield format_header(content[1 : 1 + content[0]].decode(self._encoding, "replace"))

    def _read_text_object(self, content: bytes, records: Iterator[tuple[int, bytes]]) -> str:
        """The text and then its runs are in the `records` that follow."""
        length, runs_size = struct.unpack_from("<HH", content, 10)
        text, runs = "", b""
        while length > 0 and (part := next(records, (0, b""))[1]):
            text += _decode_string(part, length)
            length -= (len(part) - 1) >> (part[0] & 1)
        while text and len(runs) < runs_size and (part := next(records, (0, b""))[1]):
            runs += part
        return self._fonts.decode_text(text, tuple(struct.iter_unpack("<HH4x", runs)))


def _iter_records(stream: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield the type and content of the records of the substream at `offset`, and of the charts in it."""
    depth = 0
    while offset + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, offset)
        offset += 4 + size
        yield kind, stream[offset - size : offset]
        depth += (kind == _START_OF_SUBSTREAM) - (kind == _END_OF_SUBSTREAM)
        if depth <= 0:
            return


def _decode_string(content: bytes, length: int) -> str:
    """Decode `length` characters after the flag byte that gives their width."""
    if content[0] & 1:
        return content[1 : 1 + 2 * length].decode("utf-16-le", "replace")
    return content[1 : 1 + length].decode("latin-1")
