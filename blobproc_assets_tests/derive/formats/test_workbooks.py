import io
import subprocess
import sys
import zipfile

import pytest

from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets_tests.support.office_builder import (
    build_odf,
    build_xlsx,
    build_zip,
    format_part,
    format_relationships,
)
from blobproc_assets_tests.support.pdf_builder import derive_json, derive_text, extract_text


def format_text_cell(reference, text):
    return f'<c r="{reference}" t="inlineStr"><is><t>{text}</t></is></c>'


def format_ods_row(cell_content, cell_attributes="", row_attributes=""):
    cell = f"<table:table-cell {cell_attributes}>{cell_content}</table:table-cell>"
    return f"<table:table-row {row_attributes}>{cell}</table:table-row>"


def build_ods(rows):
    return build_odf("ods", f"<table:table>{rows}</table:table>")


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("General", "0.30000000000000004", "0.3"),
        ("General", "3.0000000000000001E-104", "3E-104"),
        ("0.0%", "0.256", "25.6%"),
        ("yyyy-mm-dd", "45000", "2023-03-15"),
        ("00000", "42", "00042"),
        ("#,##0.00 &quot;€&quot;", "-1234.5", "-1,234.50 €"),
    ],
)
def test_xlsx_number_has_its_format(code, value, expected):
    styles = f'<numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts>'
    styles += '<cellXfs><xf/><xf numFmtId="164"/></cellXfs>'
    data = build_xlsx(f'<row><c s="1"><v>{value}</v></c><c><v>7</v></c></row>', styles=styles)
    assert extract_text(data) == f"{expected}\t7\n\f"


def test_xlsx_string_has_symbols_and_no_ruby_readings():
    strings = (
        '<si><r><t>5 </t></r><r><rPr><rFont val="Symbol"/></rPr><t>m</t></r><r><t>g_x000D_</t></r></si>'
        "<si><t>潮</t><rPh><t>シオ</t></rPh></si>"
    )
    row = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="b"><v>1</v></c></row>'
    assert extract_text(build_xlsx(row, strings=strings)) == "5 μg\t潮\tTRUE\n\f"


def test_xlsx_cells_keep_their_columns():
    rows = f"<row>{format_text_cell('A1', 'a')}{format_text_cell('C1', 'b')}</row><row/>"
    rows += f"<row>{format_text_cell('C3', 'c')}{format_text_cell('XFD3', 'd')}</row>"
    assert extract_text(build_xlsx(rows)) == "a\tb\n\tc\td\n\f"


def test_xlsx_cell_and_formula_links_are_weblinks():
    data = build_xlsx(
        '<row><c t="str"><f>HYPERLINK("https://example.org/a","x")</f><v>x</v></c></row>',
        after_rows='<hyperlinks><hyperlink ref="A1" r:id="r0"/></hyperlinks>',
        relationships=[("hyperlink", "https://example.org/b")],
    )
    assert derive_json(data, Asset.WEBLINKS) == ["https://example.org/a", "https://example.org/b"]


def test_xlsx_text_boxes_comments_and_headers_follow_the_cells():
    parts = {
        "xl/drawing.xml": format_part("wsDr", "<a:p><a:r><a:t>Bo</a:t></a:r><a:r><a:t>x</a:t></a:r></a:p>"),
        "xl/comments.xml": format_part("comments", "<comment><text><t>Note</t></text></comment>"),
    }
    data = build_xlsx(
        f"<row>{format_text_cell('A1', 'Cell')}</row>",
        after_rows="<headerFooter><oddHeader>&amp;L&amp;12Left&amp;RRight &amp;P</oddHeader></headerFooter>",
        parts=parts,
        relationships=[("drawing", "drawing.xml"), ("comments", "comments.xml")],
    )
    assert extract_text(data) == "Cell\n\nBox\n\nNote\n\nLeft\tRight\n\f"


def test_xlsx_hidden_content_is_flagged_and_counted():
    rows = f'<row>{format_text_cell("A1", "a")}</row><row hidden="1">{format_text_cell("A2", "b")}</row>'
    text = derive_text(build_xlsx(rows, other_sheets='<sheet name="x" state="hidden" r:id="r0"/>'))
    assert text.content == b"a\n\f"
    assert text.flags == {Flag.INCOMPLETE}
    assert text.reason == "hidden sheets left out: 1; hidden cells left out: 1"


def test_xlsx_formula_without_a_result_is_flagged_and_counted():
    text = derive_text(build_xlsx("<row><c><v>n/a</v></c><c><f>1+1</f><v/></c></row>"))
    assert text.content == b"n/a\n\f"
    assert text.reason == "formulas without a stored result left out: 1"


def test_ods_has_repeated_cells_links_text_boxes_and_comments():
    link = '<text:p><text:a xlink:href="https://example.org/t">a</text:a></text:p>'
    rows = format_ods_row(link, 'table:number-columns-repeated="2"', 'table:number-rows-repeated="2"')
    rows += format_ods_row(
        "", 'table:number-columns-repeated="16384"', 'table:number-rows-repeated="1000000"'
    )
    rows += format_ods_row(
        "<office:annotation><text:p>Note</text:p></office:annotation><text:p>b</text:p>"
        "<draw:frame><draw:text-box><text:p>Box</text:p></draw:text-box></draw:frame>"
    )
    assert extract_text(build_ods(rows)) == "a\ta\na\ta\nb\n\nNote\n\nBox\n\f"
    assert derive_json(build_ods(rows), Asset.WEBLINKS) == ["https://example.org/t"]


def test_ods_above_the_cell_limit_is_too_large():
    repeats = ('table:number-columns-repeated="16384"', 'table:number-rows-repeated="1000000"')
    assert derive_text(build_ods(format_ods_row("<text:p>a</text:p>", *repeats))).status is Status.TOO_LARGE


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_large_xlsx_takes_under_300_mb(tmp_path, layout):
    if layout == "dense":
        rows, word_count = f"<row>{'<c><v>1234.5</v></c>' * 10}</row>" * 20_000, 200_000
    else:
        rows = f'<row r="1">{format_text_cell("A1", "a")}</row>'
        rows += f'<row r="5000">{format_text_cell("ZZ5000", "z")}</row>'
        word_count = 2
    (path := tmp_path / "large.xlsx").write_bytes(build_xlsx(rows))
    script = (
        "import sys, blobproc_assets; print(len(blobproc_assets.process_pdf(sys.argv[1]).text.split()));"
        "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    )
    actual_word_count, peak_kb = map(
        int, subprocess.check_output([sys.executable, "-c", script, path]).split()
    )
    assert actual_word_count == word_count
    assert peak_kb < 300_000


def test_ods_hidden_sheets_rows_and_columns_are_omitted_and_flagged():
    styles = (
        '<style:style style:name="off"><style:table-properties table:display="false"/></style:style>'
        '<style:style style:name="greek"><style:text-properties style:font-name="Symbol"/></style:style>'
    )
    cell = '<table:table-cell table:style-name="greek"><text:p>a</text:p></table:table-cell>'
    body = (
        '<table:table><table:table-column/><table:table-column table:visibility="collapse"/>'
        f'<table:table-row>{cell * 2}</table:table-row><table:table-row table:visibility="filter">{cell}'
        f'</table:table-row></table:table><table:table table:style-name="off">'
        f"{format_ods_row('<text:p>x</text:p>')}"
        "</table:table>"
    )
    text = derive_text(build_odf("ods", body, styles))
    assert text.content.decode() == "α\n\f"
    assert text.reason == "hidden cells left out: 2; hidden sheets left out: 1"


@pytest.mark.parametrize(("after_rows", "is_incomplete"), [("", False), ('<drawing r:id="r0"/>', True)])
def test_missing_drawing_is_damage_only_if_the_sheet_uses_it(after_rows, is_incomplete):
    data = build_xlsx(
        "<row><c><v>4</v></c></row>", after_rows=after_rows, relationships=[("drawing", "a.xml")]
    )
    assert (Flag.INCOMPLETE in derive_text(data).flags) is is_incomplete


def test_threaded_comment_replaces_its_legacy_copy():
    comments = "".join(
        f'<comment ref="{cell}"><text><t>{text}</t></text></comment>'
        for cell, text in (("A1", "[Threaded comment] Dredged"), ("A2", "Estimated"))
    )
    parts = {
        "xl/a.xml": format_part(
            "ThreadedComments", '<threadedComment ref="A1"><text>Dredged</text></threadedComment>'
        ),
        "xl/b.xml": format_part("comments", comments),
    }
    data = build_xlsx("", parts=parts, relationships=[("threadedComment", "a.xml"), ("comments", "b.xml")])
    assert derive_text(data).content.split() == [b"Dredged", b"Estimated"]


@pytest.mark.parametrize(("cell_type", "is_incomplete"), [("n", False), ("s", True)])
def test_missing_string_table_is_damage_only_if_a_cell_uses_it(cell_type, is_incomplete):
    relationships = format_relationships(("worksheet", "sheet.xml"), ("sharedStrings", "missing.xml"))
    rows = f'<row><c t="{cell_type}"><v>4</v></c></row>'
    data = build_xlsx(rows, parts={"xl/_rels/workbook.xml.rels": relationships})
    assert (Flag.INCOMPLETE in derive_text(data).flags) is is_incomplete


def test_xlsx_with_backslashes_in_its_part_names_is_read():
    with zipfile.ZipFile(io.BytesIO(build_xlsx(f"<row>{format_text_cell('A1', 'Fees')}</row>"))) as archive:
        data = build_zip({name.replace("/", "\\"): archive.read(name) for name in archive.namelist()})
    assert extract_text(data, declared_type=OFFICE_TYPES["xlsx"]) == "Fees\n\f"


def test_xlsx_embedded_workbook_is_read():
    parts = {"xl/inner.xlsx": build_xlsx(f"<row>{format_text_cell('A1', 'Fees')}</row>")}
    data = build_xlsx("", parts=parts, relationships=[("package", "inner.xlsx")])
    assert extract_text(data).split() == ["Fees"]
