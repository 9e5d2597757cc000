"""Small Office files that declare or repeat a huge amount of content, and damaged files."""

import io
import zipfile
from contextlib import suppress
from struct import pack, pack_into

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blobproc_assets.derive import attachments
from blobproc_assets.derive.content import Content, DocumentError, EmbeddedFile
from blobproc_assets.derive.formats import office as office_reader
from blobproc_assets.derive.formats.office import office_art, ole, ole_summary, ppt_tables, sheets
from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets.models import Status
from blobproc_assets_tests.support import binary_office_builder as binary
from blobproc_assets_tests.support import office_builder as office
from blobproc_assets_tests.support.binary_office_builder import format_ppt_atom, format_ppt_container
from blobproc_assets_tests.support.pdf_builder import derive_text, extract_text

LONG_TEXT = "x" * 8000
DIRECTORY_OFFSET = 4096
SUMMARY_STREAM = "\x05SummaryInformation"


def read_parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def build_repetitive_xlsx():
    return office.build_xlsx(
        '<row><c t="s"><v>0</v></c></row>' * 2000, strings=f"<si><t>{LONG_TEXT * 20}</t></si>"
    )


def build_repetitive_xlsb():
    string = b"\1" + binary.format_xlsb_string(LONG_TEXT[:7000]) + pack("<I4H", 2, 0, 1, 9, 0)
    return binary.build_xlsb(binary.format_xlsb_record(18, bytes(8)) * 20_000, string)


def build_repetitive_xls():
    cells = b"".join(binary.format_xls_record(0xFD, pack("<H8x", row)) for row in range(3000))
    return binary.build_xls(cells, pack("<HB", 32_000, 0) + b"x" * 32_000)


def build_repetitive_ods():
    cell = f"<table:table-cell><text:p>{LONG_TEXT}</text:p></table:table-cell>"
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    return office.build_odf("ods", f"<table:table>{row}</table:table>")


@pytest.mark.parametrize(
    "build_workbook",
    [build_repetitive_xlsx, build_repetitive_xlsb, build_repetitive_xls, build_repetitive_ods],
)
def test_workbook_that_repeats_a_long_string_is_too_large(build_workbook, monkeypatch):
    monkeypatch.setattr(sheets, "BASE_CHARACTER_LIMIT", 0)
    derivative = derive_text(build_workbook())
    assert derivative.status is Status.TOO_LARGE
    assert derivative.reason.startswith("the cell text expands to more than")


def test_xlsx_that_repeats_a_long_number_format_is_too_large(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CHARACTERS", 10_000)
    styles = (
        f'<numFmts><numFmt numFmtId="164" formatCode="0&quot;{LONG_TEXT[:200]}&quot;"/></numFmts>'
        '<cellXfs><xf numFmtId="164"/></cellXfs>'
    )
    data = office.build_xlsx("<row><c><v>1</v></c></row>" * 100, styles=styles)
    assert derive_text(data).status is Status.TOO_LARGE


def test_xlsx_that_spans_millions_of_empty_cells_is_too_large():
    rows = f"<row>{'<c><v>1</v></c>' * 16_000}</row>" + '<row><c r="XFD1"><v>1</v></c></row>' * 3000
    assert derive_text(office.build_xlsx(rows)).status is Status.TOO_LARGE


def test_xlsx_whose_sheets_all_refer_to_one_part_is_too_large():
    derivative = derive_text(office.build_xlsx(" " * 2**20, other_sheets='<sheet r:id="r0"/>' * 1000))
    assert derivative.status is Status.TOO_LARGE
    assert "xl/sheet.xml" in derivative.reason


def test_empty_xls_rows_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CHARACTERS", 10_000)
    assert derive_text(binary.build_xls(binary.format_xls_number(2000, 0, 1))).status is Status.TOO_LARGE


def test_xls_whose_sheets_overlap_is_a_parse_error():
    start, end = binary.format_xls_record(0x809, pack("<HH12x", 0x600, 5)), binary.format_xls_record(0x0A)
    sheet = binary.format_xls_record(0x85, bytes(6) + binary.format_xls_string("S", "B"))
    derivative = derive_text(ole.build_container({"Workbook": start + sheet * 100 + end}))
    assert derivative.reason == "the 100 sheets of the workbook overlap"


def test_runs_out_of_order_do_not_repeat_text():
    string = b"\1" + binary.format_xlsb_string("tide") + pack("<I8H", 4, 4, 0, 0, 0, 4, 0, 0, 0)
    assert extract_text(binary.build_xlsb(binary.format_xlsb_cell(7, 0, bytes(4)), string)).strip() == "tide"


def test_chart_whose_series_share_no_points_is_too_large():
    series = "".join(f'<ser><val><pt idx="{index}"><v>1</v></pt></val></ser>' for index in range(200))
    chart = f"<chartSpace><chart><plotArea><barChart>{series}</barChart></plotArea></chart></chartSpace>"
    derivative = derive_text(office.build_docx("<w:p/>", {"word/charts/chart1.xml": chart}))
    assert derivative.status is Status.TOO_LARGE
    assert derivative.reason.startswith("the 200 points of a chart span 40000 cells")


def test_ppt_shapes_on_a_diagonal_are_not_a_table():
    cells = {ppt_tables.Bounds(index, index, index + 1, index + 1): "x" for index in range(200)}
    assert ppt_tables.build_table(cells) is None


def test_word_art_inside_a_property_table_is_not_searched():
    content = binary.format_word_art("Draft").ljust(60, b"\0")
    assert not list(office_art.iter_word_art(format_ppt_atom(0xF00B, content, 10)))


def test_stream_with_a_cyclic_chain_and_a_huge_size_is_no_longer_than_its_container():
    data = bytearray(ole.build_container({"Workbook": b"x"}))
    pack_into("<Q", data, DIRECTORY_OFFSET + 128 + 120, 2**26)
    pack_into("<i", data, len(data) - 4096 + 4, 1)  # sector 1 follows itself
    assert len(ole.Container(bytes(data)).read_streams("Workbook")["Workbook"]) <= len(data)


def test_container_with_a_huge_fat_sector_count_is_rejected():
    data = bytearray(ole.build_container({"Workbook": b"x"}))
    pack_into("<I", data, 44, 2**31)
    with pytest.raises(ValueError, match="declares 2147483648 FAT sectors"):
        ole.Container(bytes(data)).read_streams("Workbook")


def format_summary(code_page, title_value):
    section = pack("<8I", 0, 2, 1, 24, 2, 32, 2, code_page) + title_value
    return pack("<H22xI16xI", 0xFFFE, 1, 48) + section


@pytest.mark.parametrize(
    ("code_page", "value", "expected"),
    [
        pytest.param(1252, pack("<II", 0x1000, 2**32 - 1), "", id="huge-vector"),
        pytest.param(1200, pack("<II", 30, 6) + binary.encode_utf16("潮汐\0"), "潮汐", id="utf-16"),
        pytest.param(1252, pack("<II", 31, 3) + binary.encode_utf16("潮汐\0"), "潮汐", id="unicode-string"),
        pytest.param(65001, pack("<II", 30, 7) + "潮汐\0".encode(), "潮汐", id="utf-8"),
    ],
)
def test_title_is_read_only_from_a_string_property(code_page, value, expected):
    data = ole.build_container({SUMMARY_STREAM: format_summary(code_page, value)})
    assert ole_summary.read_title(ole.Container(data)) == expected


def test_attachment_whose_text_exceeds_the_budget_stops_the_next_one():
    files = [EmbeddedFile(name, "", lambda max_bytes: b"x") for name in ("first", "second")]
    content = attachments.append_attachments(
        Content([""], list, embedded=files),
        attachments.UnpackBudget(byte_count=100),
        0,
        lambda data, file: Content([LONG_TEXT], list),
    )
    assert [result.status for result in content.attachments] == [Status.SUCCESS, Status.TOO_LARGE]


def build_xlsb_parts():
    records = binary.format_xlsb_record(60, pack("<II8xH", 3, 3, 1)) + binary.format_xlsb_row(0)
    records += binary.format_xlsb_cell(7, 0, bytes(4)) + binary.format_xlsb_cell(5, 1, pack("<d", 0.5), 2)
    records += binary.format_xlsb_record(176, pack("<4I", 0, 1, 0, 0))
    string = b"\1" + binary.format_xlsb_string("103") + pack("<I2H", 1, 2, 2)
    return read_parts(binary.build_xlsb(records, string))


def build_ppt_streams():
    text_box = format_ppt_container(0xF00D, binary.format_ppt_text([("a\rb", 1, 0)]))
    table = format_ppt_container(
        0xF003,
        format_ppt_container(0xF004, format_ppt_atom(0xF122, pack("<HI", 0x039F, 1), 1)),
        format_ppt_container(0xF004, format_ppt_atom(0xF00F, pack("<4i", 0, 0, 9, 9)), text_box),
    )
    link = format_ppt_container(0x0FD7, format_ppt_atom(0x0FD3, bytes(4)), format_ppt_atom(0x0FBA, b"a\0", 1))
    reference = format_ppt_container(0x0FCC, format_ppt_atom(0x0FC3, pack("<16xI4x", 4)))
    shapes = table + link + reference + binary.format_word_art("Draft")
    data = binary.build_ppt(shapes, storage=format_ppt_atom(0x1011, bytes(8), 1))
    return ole.Container(data).read_streams("PowerPoint Document", "Current User")


def build_doc_streams():
    data = binary.build_doc(
        [("10", b""), ("3", pack("<Hh", 0x4845, 6))], data_stream=binary.format_word_art("a")
    )
    summary = format_summary(1252, pack("<II", 30, 2) + b"a\0")
    return ole.Container(data).read_streams("WordDocument", "1Table", "Data") | {SUMMARY_STREAM: summary}


def build_xls_streams():
    records = binary.format_xls_label(0, 0, "a", 1) + binary.format_xls_number(0, 1, 0.5, 2)
    records += binary.format_xls_record(0xEC, binary.format_word_art("Draft"))
    return ole.Container(binary.build_xls(records)).read_streams("Workbook")


@st.composite
def draw_damaged_bytes(draw, data):
    """Truncate or mutate `data`, without counting its padding."""
    damaged, offsets = bytearray(data), st.integers(0, len(data.rstrip(b"\0")) - 1)
    for offset, value in draw(st.lists(st.tuples(offsets, st.integers(0, 255)), max_size=4)):
        damaged[offset] = value
    return bytes(damaged[: draw(st.none() | offsets)])


def read_with_attachments(data, extension):
    """Unlike `derive_text`, does not convert unexpected exceptions."""
    content = office_reader.read_content(data, OFFICE_TYPES[extension], None, None)
    list(content.build_blocks())
    for file in content.embedded:
        file.load(2**20)
    return content


@pytest.mark.parametrize(
    ("extension", "parts", "build_file"),
    [
        pytest.param("xlsx", build_xlsb_parts(), office.build_zip, id="xlsb"),
        pytest.param("ppt", build_ppt_streams(), ole.build_container, id="ppt"),
        pytest.param("doc", build_doc_streams(), ole.build_container, id="doc"),
        pytest.param("xls", build_xls_streams(), ole.build_container, id="xls"),
    ],
)
@settings(max_examples=50)
@given(source=st.data())
def test_damaged_binary_part_gives_content_or_a_document_error(extension, parts, build_file, source):
    name = source.draw(st.sampled_from([name for name in parts if not name.endswith(".rels")]))
    data = build_file(parts | {name: source.draw(draw_damaged_bytes(parts[name]))})
    with suppress(DocumentError):
        assert read_with_attachments(data, extension).pages
