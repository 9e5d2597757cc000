"""Reads Excel's binary workbook, an OOXML package whose main parts are records. Names follow [MS-XLSB]."""

import re
import struct
from collections.abc import Iterator, Mapping

import xlrd

from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office.cell_fonts import CellFont, FontTable
from blobproc_assets.derive.formats.office.number_formats import NumberFormatter
from blobproc_assets.derive.formats.office.ole import STRUCTURE_ERRORS, read_integer
from blobproc_assets.derive.formats.office.package import DamagedPackageError, Package, Relationship
from blobproc_assets.derive.formats.office.sheet_overlays import Comment, append_overlays
from blobproc_assets.derive.formats.office.sheets import (
    ColumnSet,
    Sheet,
    TextBudget,
    append_fragment,
    append_sheet,
    format_header,
)
from blobproc_assets.derive.formats.office.xlsb_records import (
    iter_records,
    parse_rich_string,
    parse_string,
    parse_strings,
)

_ROW, _SHARED_STRING, _FONT, _NUMBER_FORMAT, _STYLE, _COLUMNS = 0, 19, 43, 44, 47, 60
_WORKBOOK_PROPERTIES, _SHEET, _MERGED_CELL, _HEADER_AND_FOOTER, _HYPERLINK = 153, 156, 176, 479, 494
_START_OF_CELL_STYLES, _COMMENT, _COMMENT_TEXT = 617, 635, 637
_BLANK, _RK, _ERROR, _BOOLEAN, _REAL, _STRING, _STRING_INDEX, _RICH_STRING = 1, 2, 3, 4, 5, 6, 7, 62
_RESULT_TYPES = {8: _STRING, 9: _REAL, 10: _BOOLEAN, 11: _ERROR}  # by the record type of a formula
_CELL_TYPES = {*range(_BLANK, _STRING_INDEX + 1), *_RESULT_TYPES, _RICH_STRING}
_SHORT_CELL_TYPES = range(12, 19)  # `_BLANK` to `_STRING_INDEX` without a column, which is the next one
# The tokens of HYPERLINK("url") and HYPERLINK("url", label), where the label is a string or a cell.
_HYPERLINK_FORMULA = re.compile(
    rb"\x17.\0((?:[ -~]\0)+)(?:\x19\x40..)?(?:\x17.*|[\x24\x44].{6})?(?:\x19\x40..)?[\x22\x42\x62].\x67\x01",
    re.DOTALL,
)


def read_workbook(package: Package, workbook_part: str) -> BlockDocument:
    try:
        return _XlsbReader(package, workbook_part).read_sheets()
    except STRUCTURE_ERRORS as error:
        raise DamagedPackageError(str(error)) from error


class _XlsbReader:
    def __init__(self, package: Package, workbook_part: str) -> None:
        self._package, self._workbook_part = package, workbook_part
        self._document = BlockDocument()
        self._margin_texts: list[str] = []
        self._budget = TextBudget(len(package.data))
        self._fonts, self._numbers = self._read_styles()
        self._shared_strings = [
            parse_rich_string(content)
            for kind, content in self._iter_related_records(workbook_part, "sharedStrings")
            if kind == _SHARED_STRING
        ]

    def read_sheets(self) -> BlockDocument:
        relationships = self._package.read_relationships(self._workbook_part)
        records = [content for kind, content in self._iter_records(self._workbook_part) if kind == _SHEET]
        visible_records = [content for content in records if not read_integer(content, 0, 4)]
        self._document.omissions["hidden sheets"] = len(records) - len(visible_records)
        for content in visible_records:
            relationship_id, name = parse_strings(content, 8, 2)
            self._read_sheet(relationships[relationship_id].target, name if len(visible_records) > 1 else "")
        self._document.append_paragraphs(self._margin_texts)
        return self._document

    def _read_styles(self) -> tuple[FontTable, NumberFormatter]:
        fonts: list[CellFont] = []
        font_indexes: list[int] = []
        format_ids: dict[str, str] = {}
        format_codes: dict[str, str] = {}
        is_cell_style = False  # the named styles come first
        for kind, content in self._iter_related_records(self._workbook_part, "styles"):
            is_cell_style |= kind == _START_OF_CELL_STYLES
            if kind == _FONT:
                fonts.append(CellFont(parse_string(content, 21)[0], escapement=read_integer(content, 6)))
            elif kind == _NUMBER_FORMAT:
                format_codes[str(read_integer(content, 0))] = parse_string(content, 2)[0]
            elif kind == _STYLE and is_cell_style:
                font_indexes.append(read_integer(content, 4))
                format_ids[str(len(format_ids))] = str(read_integer(content, 2))
        records = self._iter_records(self._workbook_part)
        is_1904 = any(content[0] & 1 for kind, content in records if kind == _WORKBOOK_PROPERTIES)
        return FontTable(fonts, font_indexes), NumberFormatter(
            format_ids, format_codes, is_1904, self._budget
        )

    def _read_sheet(self, part: str, heading: str) -> None:
        relationships = self._package.read_relationships(part)
        sheet, row_index, column, is_row_hidden = Sheet(), 0, -1, False
        hidden_columns = ColumnSet()
        for kind, content in self._iter_records(part):
            if kind in _SHORT_CELL_TYPES:
                kind, content = kind - _SHORT_CELL_TYPES[0] + _BLANK, struct.pack("<I", column + 1) + content
            if kind in _CELL_TYPES:
                column, style_index = read_integer(content, 0, 4), read_integer(content, 4, 3)
                value = self._read_cell(kind, content[8:], style_index)
                if isinstance(value, str) and not value.strip():
                    continue
                if is_row_hidden or column in hidden_columns:
                    self._document.omissions["hidden cells"] += 1
                elif isinstance(value, str):
                    sheet.rows.setdefault(row_index, {})[column] = value
                else:
                    self._numbers.set_number(sheet.rows.setdefault(row_index, {}), column, value, style_index)
            elif kind == _ROW:
                row_index, column, is_row_hidden = read_integer(content, 0, 4), -1, bool(content[11] & 0x10)
            elif kind == _COLUMNS and content[16] & 1:
                first, last = struct.unpack_from("<II", content)
                hidden_columns.add_range(first, last + 1)
            elif kind == _MERGED_CELL:
                top, bottom, left, right = struct.unpack_from("<4I", content)
                sheet.spans[top, left] = (bottom - top + 1, right - left + 1)
            elif kind == _HYPERLINK:
                self._add_link(content, relationships)
            elif kind == _HEADER_AND_FOOTER:
                self._margin_texts += map(format_header, parse_strings(content, 2, 6))
        self._numbers.flush()
        append_sheet(self._document, heading, sheet, self._budget)
        append_overlays(self._document, self._package, part, self._iter_comments(part))

    def _add_link(self, content: bytes, relationships: Mapping[str, Relationship]) -> None:
        relationship_id, fragment = parse_strings(content, 16, 2)
        if relationship := relationships.get(relationship_id):
            self._document.links.add(append_fragment(relationship.target, fragment))

    def _read_cell(self, kind: int, content: bytes, style_index: int) -> str | float:
        """`content` starts at the cell's value."""
        value_type = _RESULT_TYPES.get(kind, kind)
        if value_type == _RK:
            number: float = xlrd.sheet.unpack_RK(struct.unpack_from("4s", content)[0])
            return number
        if value_type == _REAL:
            return float(struct.unpack_from("<d", content)[0])
        if value_type == _BOOLEAN:
            return "TRUE" if content[0] else "FALSE"
        if value_type == _ERROR:
            return str(xlrd.error_text_from_code.get(content[0], "#N/A"))
        if value_type == _STRING:
            text, end = parse_string(content, 0)
            if link := _HYPERLINK_FORMULA.match(content, end + 6):  # after the formula's flags and size
                self._document.links.add(link[1].decode("utf-16-le"))
            return self._fonts.decode_text(text, style_index=style_index)
        if value_type == _BLANK:
            return ""
        is_shared = value_type == _STRING_INDEX
        text, runs = (
            self._shared_strings[read_integer(content, 0, 4)] if is_shared else parse_rich_string(content)
        )
        self._budget.add_characters(max(len(text), len(runs)))
        return self._fonts.decode_text(text, runs, style_index)

    def _iter_comments(self, sheet_part: str) -> Iterator[Comment]:
        reference = ""
        for kind, content in self._iter_related_records(sheet_part, "comments"):
            if kind == _COMMENT:
                row_index, column = struct.unpack_from("<4xI4xH", content)
                reference = xlrd.cellname(row_index, column)
            elif kind == _COMMENT_TEXT:
                yield reference, self._fonts.decode_text(*parse_rich_string(content))

    def _iter_related_records(self, part: str, relationship_kind: str) -> Iterator[tuple[int, bytes]]:
        for name in filter(self._package.has_part, self._package.list_targets(part, relationship_kind)):
            yield from self._iter_records(name)

    def _iter_records(self, part: str) -> Iterator[tuple[int, bytes]]:
        return iter_records(self._package.read_bytes(part))
