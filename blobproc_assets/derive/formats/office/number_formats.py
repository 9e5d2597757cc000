"""Formats a worksheet's numbers as Excel displays them, such as dates and percentages.

anydoc implements Excel's format codes, but applies them only to a workbook. The numbers are therefore passed
to it in batches, each as a small workbook of one column.
"""

import io
import re
import zipfile
from collections.abc import Mapping
from xml.sax.saxutils import escape, quoteattr

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.office.sheets import SparseRow, TextBudget

_BATCH_SIZE = 10_000
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(E[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GENERAL = "0"
_MAX_CODE_LENGTH = 1000  # Excel allows 255. The literals of a code are repeated in every cell.
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONSHIP_TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class NumberFormatter:
    def __init__(
        self,
        format_ids: Mapping[str, str],
        format_codes: Mapping[str, str],
        is_1904: bool,
        budget: TextBudget,
    ) -> None:
        """`format_ids` is keyed by style index, and `format_codes` by format id."""
        self._format_ids = format_ids
        self._format_codes = {
            key: code for key, code in format_codes.items() if len(code) <= _MAX_CODE_LENGTH
        }
        self._is_1904, self._budget = is_1904, budget
        self._pending: list[tuple[SparseRow, int, str]] = []

    def set_cell(self, row: SparseRow, column: int, value: str, style_index: str) -> None:
        """Set `row[column]` to `value`. It is replaced by its formatted text, at the latest on `flush`."""
        row[column] = value
        format_id = self._format_ids.get(style_index, _GENERAL)
        is_plain_integer = format_id == _GENERAL and value.isdecimal() and len(value) < 12
        if is_plain_integer or not _NUMBER.fullmatch(value):
            return
        if self._is_general(format_id) and (number := float(value)) and not 1e-9 <= abs(number) < 1e21:
            row[column] = f"{number:.15G}"  # anydoc would write every zero
            return
        self._pending.append((row, column, format_id))
        if len(self._pending) >= _BATCH_SIZE:
            self.flush()

    def set_number(self, row: SparseRow, column: int, number: float, style_index: int) -> None:
        """Call `set_cell` for a value of a binary format."""
        self.set_cell(row, column, str(number).removesuffix(".0"), str(style_index))

    def flush(self) -> None:
        if self._pending:
            [table] = parse_with_anydoc(self._build_workbook(), "xlsx").blocks
            assert isinstance(table, Table)
            for (row, column, _), cells in zip(self._pending, table.rows[1:-1], strict=True):
                row[column] = cells[0]
            self._budget.add_characters(sum(len(cells[0]) for cells in table.rows[1:-1]))
            self._pending.clear()

    def _is_general(self, format_id: str) -> bool:
        return format_id == _GENERAL or self._format_codes.get(format_id, "").lower() == "general"

    def _build_workbook(self) -> bytes:
        format_ids = dict.fromkeys(format_id for _, _, format_id in self._pending)
        style_indexes = {format_id: index for index, format_id in enumerate(format_ids)}
        formats = "".join(
            f"<numFmt numFmtId={quoteattr(format_id)} formatCode={quoteattr(self._format_codes[format_id])}/>"
            for format_id in format_ids
            if format_id in self._format_codes
        )
        cell_styles = "".join(f"<xf numFmtId={quoteattr(format_id)}/>" for format_id in format_ids)
        rows = "".join(
            f'<row><c s="{style_indexes[format_id]}"><v>{escape(row[column])}</v></c></row>'
            for row, column, format_id in self._pending
        )
        # A format can give an empty text, and anydoc trims empty rows at both ends.
        boundary = '<row><c t="b"><v>1</v></c></row>'
        parts = {
            "_rels/.rels": _format_relationships(officeDocument="workbook.xml"),
            "_rels/workbook.xml.rels": _format_relationships(worksheet="sheet.xml", styles="styles.xml"),
            "workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONSHIP_TYPES}">'
            f'<workbookPr date1904="{self._is_1904:d}"/>'
            '<sheets><sheet name="numbers" r:id="worksheet"/></sheets></workbook>',
            "styles.xml": f"<styleSheet {_MAIN}><numFmts>{formats}</numFmts>"
            f"<cellXfs>{cell_styles}</cellXfs></styleSheet>",
            "sheet.xml": f"<worksheet {_MAIN}><sheetData>{boundary}{rows}{boundary}</sheetData></worksheet>",
        }
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        return buffer.getvalue()


def _format_relationships(**targets: str) -> str:
    elements = "".join(
        f'<Relationship Id="{kind}" Type="{_RELATIONSHIP_TYPES}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{elements}</Relationships>'
