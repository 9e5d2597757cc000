"""Streams OpenDocument spreadsheets, whose cells store their text as it is displayed."""

from collections.abc import Iterator

from lxml import etree

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office import odf
from blobproc_assets.derive.formats.office.package import Element, Package, get_local_name
from blobproc_assets.derive.formats.office.sheets import (
    ColumnSet,
    Sheet,
    SparseRow,
    TextBudget,
    append_sheet,
    check_cell_count,
    find_formula_links,
)
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ROW_SPAN, _COLUMN_SPAN = f"{_TABLE}number-rows-spanned", f"{_TABLE}number-columns-spanned"
_VALUE_ATTRIBUTES = [f"{odf.OFFICE}{prefix}value" for prefix in ("", "string-", "date-", "time-", "boolean-")]
_STREAMED_TAGS = ("font-face-decls", "automatic-styles", "shapes", "table-column", "table-row", "table")


def read_workbook(package: Package) -> BlockDocument:
    if odf.is_style_template(package):
        return odf.read_style_template(package)
    document, styles = BlockDocument(), odf.TextStyles()
    style_roots = package.parse_optional_parts(package.find_parts(r"styles\.xml"))
    side_texts = [text for root in style_roots for text in odf.read_margin_texts(root, styles)]
    sheets: list[tuple[str, Sheet]] = []
    sheet = Sheet()
    sheet_texts: list[str] = []
    hidden_columns, budget = ColumnSet(), TextBudget(len(package.data))
    cell_count = row_count = column_count = hidden_count = 0
    for element in package.stream_elements("content.xml", *(f"{{*}}{tag}" for tag in _STREAMED_TAGS)):
        match get_local_name(element):
            case "table":
                if styles.is_hidden(element):
                    document.omissions["hidden sheets"] += 1
                else:
                    sheets.append((element.get(f"{_TABLE}name", ""), sheet))
                    side_texts += sheet_texts
                    document.omissions["hidden cells"] += hidden_count
                sheet, sheet_texts, hidden_columns = Sheet(), [], ColumnSet()
                cell_count = row_count = column_count = hidden_count = 0
            case "table-column":
                first_column, column_count = (
                    column_count,
                    column_count + _get_repeat_count(element, "columns"),
                )
                if _is_collapsed(element):
                    hidden_columns.add_range(first_column, column_count)
            case "shapes" | "table-row" as tag:
                styles.rewrite_text(element)
                document.links.update(odf.iter_links(element))
                sheet_texts += odf.pop_comments(element)
                sheet_texts += _pop_shape_texts(element)
                repeat_count = _get_repeat_count(element, "rows") if tag == "table-row" else 0
                if repeat_count and (cells := _read_row(element, document, styles)):
                    budget.add_characters(sum(map(len, cells.values())) * repeat_count)
                    row = {} if _is_collapsed(element) else _drop_columns(cells, hidden_columns)
                    hidden_count += (len(cells) - len(row)) * repeat_count
                    check_cell_count(cell_count := cell_count + len(row) * repeat_count)
                    sheet.rows |= (
                        dict.fromkeys(range(row_count, row_count + repeat_count), row) if row else {}
                    )
                    sheet.spans.update(((row_count, column), span) for column, span in _iter_spans(element))
                row_count += repeat_count
            case _:
                styles.add_definitions(element)
    for name, sheet in sheets:
        append_sheet(document, name if len(sheets) > 1 else "", sheet, budget)
    document.omissions["embedded objects"] = odf.count_ole_objects(package)
    # The table of a chart repeats cells of the sheets.
    document.blocks += (block for block in odf.iter_object_blocks(package) if not isinstance(block, Table))
    document.append_paragraphs(side_texts)
    return document


def _is_collapsed(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility") in ("collapse", "filter")


def _drop_columns(row: SparseRow, columns: ColumnSet) -> SparseRow:
    return {column: text for column, text in row.items() if column not in columns}


def _pop_shape_texts(element: Element) -> list[str]:
    shape_tag = f"{odf.DRAWING}*"
    texts = [text for shape in element.iter(shape_tag) for text in odf.iter_paragraph_texts(shape)]
    etree.strip_elements(element, shape_tag, with_tail=False)
    return texts


def _read_row(element: Element, document: BlockDocument, styles: odf.TextStyles) -> SparseRow:
    row: SparseRow = {}
    column = 0
    for cell in element:
        repeat_count = _get_repeat_count(cell, "columns")
        document.links.update(find_formula_links(cell.get(f"{_TABLE}formula", "")))
        text = " ".join(odf.iter_paragraph_texts(cell)) if len(cell) else _get_raw_value(cell)
        if text.strip() and cell.tag == f"{_TABLE}table-cell":
            check_cell_count(len(row) + repeat_count)
            row |= dict.fromkeys(
                range(column, column + repeat_count), decode_symbols(text, styles.get_font(cell))
            )
        column += repeat_count
    return row


def _iter_spans(row: Element) -> Iterator[tuple[int, tuple[int, int]]]:
    """Yield the column index, and the row span and column span, of each merged cell."""
    column = 0
    for cell in row:
        span = _get_count(cell, _ROW_SPAN), _get_count(cell, _COLUMN_SPAN)
        if span != (1, 1):
            yield column, span
        column += _get_repeat_count(cell, "columns")


def _get_raw_value(cell: Element) -> str:
    """Some generators store only the value, without its displayed text."""
    return next(filter(None, map(cell.get, _VALUE_ATTRIBUTES)), "")


def _get_repeat_count(element: Element, axis: str) -> int:
    return _get_count(element, f"{_TABLE}number-{axis}-repeated")


def _get_count(element: Element, attribute: str) -> int:
    count = element.get(attribute, "")
    return int(count) if count.isdecimal() else 1
