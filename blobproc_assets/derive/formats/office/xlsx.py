"""Streams Excel's XML format, in memory proportional to the text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from blobproc_assets.derive.formats.baseline_shifts import parse_shift, rewrite_shifted_runs
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office import xlsb
from blobproc_assets.derive.formats.office.number_formats import NumberFormatter
from blobproc_assets.derive.formats.office.package import (
    TRUE_VALUES,
    Element,
    Package,
    get_attribute,
    get_local_name,
)
from blobproc_assets.derive.formats.office.sheet_overlays import Comment, append_overlays
from blobproc_assets.derive.formats.office.sheets import (
    MAX_COLUMNS,
    ColumnSet,
    Sheet,
    SparseRow,
    TextBudget,
    append_fragment,
    append_sheet,
    find_formula_links,
    format_header,
)
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols

_CELL_RANGE = re.compile(r"([A-Z]{1,3})([0-9]{1,7}):([A-Z]{1,3})([0-9]{1,7})")
_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")


def read_workbook(package: Package) -> BlockDocument:
    workbook_part = package.get_main_part("xl/workbook.xml")
    if workbook_part.endswith(".bin"):
        return xlsb.read_workbook(package, workbook_part)
    workbook, relationships = package.parse_part(workbook_part), package.read_relationships(workbook_part)
    reader = _XlsxReader(package, workbook_part, workbook)
    sheets = [sheet for sheet in workbook.iter("{*}sheet") if sheet.get("state", "visible") == "visible"]
    reader.document.omissions["hidden sheets"] = len(workbook.findall(".//{*}sheet")) - len(sheets)
    for sheet in sheets:
        if relationship := relationships.get(get_attribute(sheet, "id")):
            reader.read_sheet(relationship.target, sheet.get("name", "") if len(sheets) > 1 else "")
        else:
            package.damaged_part_count += 1
    reader.document.append_paragraphs(reader.margin_texts)
    return reader.document


class _XlsxReader:
    def __init__(self, package: Package, workbook_part: str, workbook: Element) -> None:
        self.document = BlockDocument()
        self.margin_texts: list[str] = []
        self._package, self._budget = package, TextBudget(len(package.data))
        self._shared_strings = [
            _format_rich_text(item)
            for name in package.list_targets(workbook_part, "sharedStrings")
            if package.has_part(name)  # some writers omit an empty table, but keep its relationship
            for item in package.stream_elements(name, "{*}si")
        ]
        styles = next(package.parse_optional_parts(package.list_targets(workbook_part, "styles")), None)
        is_1904 = get_attribute(workbook.find("{*}workbookPr"), "date1904") in TRUE_VALUES
        self._numbers = _create_number_formatter(styles, is_1904, self._budget)
        self._fonts = _read_cell_fonts(styles) if styles is not None else {}

    def read_sheet(self, part: str, heading: str) -> None:
        relationships = self._package.read_relationships(part)
        sheet, row_index = Sheet(), -1
        hidden_columns = ColumnSet()
        drawings = []
        for element in self._package.stream_elements(
            part, "{*}row", "{*}col", "{*}hyperlink", "{*}headerFooter", "{*}mergeCell", "{*}drawing"
        ):
            match get_local_name(element):
                case "row":
                    number = element.get("r", "")
                    row_index = max(row_index + 1, int(number) - 1 if number.isdecimal() else 0)
                    if row := self._read_row(element, hidden_columns):
                        sheet.rows[row_index] = row
                case "mergeCell" if cell_range := _CELL_RANGE.fullmatch(element.get("ref", "")):
                    left, right = map(_get_column_index, cell_range.group(1, 3))
                    top, bottom = int(cell_range[2]) - 1, int(cell_range[4]) - 1
                    sheet.spans[top, left] = (bottom - top + 1, right - left + 1)
                case "col" if element.get("hidden") in TRUE_VALUES:
                    first, last = int(element.get("min", "1")), int(element.get("max", "0"))
                    hidden_columns.add_range(first - 1, last)
                case "hyperlink" if relationship := relationships.get(get_attribute(element, "id")):
                    self.document.links.add(append_fragment(relationship.target, element.get("location")))
                case "drawing" if relationship := relationships.get(get_attribute(element, "id")):
                    drawings.append(relationship.target)
                case "headerFooter":
                    self.margin_texts += (format_header(child.text or "") for child in element)
        self._numbers.flush()
        append_sheet(self.document, heading, sheet, self._budget)
        append_overlays(self.document, self._package, part, self._iter_comments(part), drawings)

    def _read_row(self, element: Element, hidden_columns: ColumnSet) -> SparseRow:
        row: SparseRow = {}
        is_hidden = element.get("hidden") in TRUE_VALUES
        column = -1
        for cell in element:
            letters = cell.get("r", "").rstrip("0123456789")
            column = _get_column_index(letters) if letters else column + 1
            if not (text := self._read_cell(cell)):
                continue
            self._budget.add_characters(len(text))
            if text.isspace():
                continue
            if is_hidden or column in hidden_columns:
                self.document.omissions["hidden cells"] += 1
            elif cell.get("t", "n") == "n":
                self._numbers.set_cell(row, column, text, cell.get("s", "0"))
            else:
                row[column] = decode_symbols(text, self._fonts.get(cell.get("s", "0"), ""))
        return row

    def _read_cell(self, cell: Element) -> str:
        value, formula = "", None
        for child in cell:
            match get_local_name(child):
                case "v":
                    value = child.text or ""
                case "is":
                    return _format_rich_text(child)
                case "f":
                    formula = child.text or ""
        if formula is not None:
            self.document.links.update(find_formula_links(formula))
            self.document.omissions["formulas without a stored result"] += (
                not value and cell.get("t") != "str"
            )
        match cell.get("t"):
            case "s" if value:
                is_valid = value.strip().isdecimal() and int(value) < len(self._shared_strings)
                return self._shared_strings[int(value)] if is_valid else "\ufffd"
            case "b" if value:
                return "TRUE" if value in TRUE_VALUES else "FALSE"
        return value

    def _iter_comments(self, sheet_part: str) -> Iterator[Comment]:
        for root in self._package.parse_optional_parts(self._package.list_targets(sheet_part, "comments")):
            for comment in root.iter("{*}comment"):
                for text in comment.iterfind("{*}text"):
                    yield comment.get("ref", ""), _format_rich_text(text)


def _format_rich_text(item: Element) -> str:
    """Join the runs of a string. Ruby readings are in `rPh` elements, which are skipped."""
    fragments = []
    if len(item) > 1:
        rewrite_shifted_runs(item.iterfind("{*}r"), _get_shift)
    for child in item:
        match get_local_name(child):
            case "t":
                fragments.append(child.text or "")
            case "r":
                font = get_attribute(child.find("{*}rPr/{*}rFont"), "val")
                fragments.append(decode_symbols(child.findtext("{*}t") or "", font))
    return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), "".join(fragments))


def _get_shift(run: Element) -> float:
    return parse_shift(get_attribute(run.find("{*}rPr/{*}vertAlign"), "val"))


def _read_cell_fonts(styles: Element) -> dict[str, str]:
    """Return the font name by the style index that cells have in `s`."""
    fonts = enumerate(styles.iterfind("{*}fonts/{*}font"))
    names = {str(index): get_attribute(font.find("{*}name"), "val") for index, font in fonts}
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): names.get(style.get("fontId", "0"), "") for index, style in cell_styles}


def _create_number_formatter(styles: Element | None, is_1904: bool, budget: TextBudget) -> NumberFormatter:
    cell_styles = styles.findall("{*}cellXfs/{*}xf") if styles is not None else []
    formats = styles.findall("{*}numFmts/{*}numFmt") if styles is not None else []
    format_ids = {str(index): style.get("numFmtId", "0") for index, style in enumerate(cell_styles)}
    format_codes = {element.get("numFmtId", ""): element.get("formatCode", "") for element in formats}
    return NumberFormatter(format_ids, format_codes, is_1904, budget)


@lru_cache(MAX_COLUMNS)
def _get_column_index(letters: str) -> int:
    number = 0
    for letter in letters[:4].strip("$").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1
