from contextlib import suppress
from struct import pack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.formats.office import xlsx
from blobproc_assets.derive.formats.office.package import DamagedPackageError, Package
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets_tests.support.binary_office_builder import (
    build_xlsb,
    encode_utf16,
    format_xlsb_cell,
    format_xlsb_record,
    format_xlsb_row,
    format_xlsb_string,
)
from blobproc_assets_tests.support.office_builder import format_part
from blobproc_assets_tests.support.pdf_builder import derive_json, derive_text, extract_text


def format_text_cell(column, text):
    return format_xlsb_cell(6, column, format_xlsb_string(text))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        pytest.param(format_xlsb_cell(2, 0, pack("<i", -1234 << 2 | 3)), "-12.34", id="rk"),
        pytest.param(format_xlsb_cell(3, 0, b"\x07"), "#DIV/0!", id="error"),
        pytest.param(format_xlsb_cell(4, 0, b"\1"), "TRUE", id="boolean"),
        pytest.param(format_xlsb_cell(5, 0, pack("<d", 0.256), 2), "25.6%", id="formatted"),
        pytest.param(format_xlsb_cell(6, 0, format_xlsb_string("m"), 1), "μ", id="symbol"),
        pytest.param(format_xlsb_cell(9, 0, pack("<d10x", 42)), "42", id="formula"),
        pytest.param(
            format_text_cell(0, "a") + format_xlsb_record(17, bytes(4) + format_xlsb_string("b")),
            "a\tb",
            id="short-record",
        ),
    ],
)
def test_cell_has_its_displayed_text(cell, expected):
    derivative = derive_text(build_xlsb(format_xlsb_row(0) + cell))
    assert derivative.content.decode() == f"{expected}\n\f"
    assert not derivative.flags


def test_hidden_cells_are_counted():
    records = format_xlsb_record(60, pack("<II8xH", 1, 1, 1))
    records += format_xlsb_row(0) + format_text_cell(0, "Fees") + format_text_cell(1, "x")
    derivative = derive_text(
        build_xlsb(records + format_xlsb_row(1, is_hidden=True) + format_text_cell(0, "y"))
    )
    assert derivative.content == b"Fees\n\f"
    assert derivative.reason == "hidden cells left out: 2"


def test_text_boxes_comments_and_headers_follow_the_cells():
    header = format_xlsb_record(479, bytes(2) + format_xlsb_string("&CHeader") + b"\xff" * 20)
    parts = {
        "xl/drawing.xml": format_part("drawing", "<a:p><a:r><a:t>Box</a:t></a:r></a:p>"),
        "xl/comments.bin": format_xlsb_record(635, bytes(36))
        + format_xlsb_record(637, b"\0" + format_xlsb_string("Comment")),
    }
    relationships = [("drawing", "drawing.xml"), ("comments", "comments.bin")]
    data = build_xlsb(format_text_cell(0, "Cell") + header, parts=parts, relationships=relationships)
    assert extract_text(data).split() == ["Cell", "Box", "Comment", "Header"]


def test_cell_and_formula_links_are_weblinks():
    url = "https://example.org/a"
    tokens = pack("<BH", 0x17, len(url)) + encode_utf16(url) + b"\x42\x01\x67\x01"
    records = format_xlsb_cell(
        8, 0, format_xlsb_string("x") + pack("<HI", 0, len(tokens)) + tokens + bytes(4)
    )
    records += format_xlsb_record(494, bytes(16) + format_xlsb_string("r0") + bytes(12))
    data = build_xlsb(records, relationships=[("hyperlink", "https://example.org/b")])
    assert derive_json(data, Asset.WEBLINKS) == [url, "https://example.org/b"]


def test_truncated_sheet_is_not_a_clean_success():
    derivative = derive_text(build_xlsb(format_xlsb_row(0) + format_text_cell(0, "Fees")[:-3]))
    assert derivative.status is not Status.SUCCESS or Flag.INCOMPLETE in derivative.flags


@given(
    st.lists(
        st.tuples(st.sampled_from([*range(19), 60, 62, 176, 479, 494]), st.binary(max_size=30)), max_size=4
    )
)
def test_arbitrary_records_raise_only_the_package_error(records):
    data = build_xlsb(b"".join(format_xlsb_record(*record) for record in records))
    with suppress(DamagedPackageError):
        assert xlsx.read_workbook(Package(data)).blocks
