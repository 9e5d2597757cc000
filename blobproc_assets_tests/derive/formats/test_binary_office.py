import tracemalloc
import zlib
from struct import pack, pack_into

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.formats.office import binary, ole
from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets_tests.support.binary_office_builder import (
    build_doc,
    build_ppt,
    build_xls,
    encode_utf16,
    format_form_field,
    format_ppt_atom,
    format_ppt_container,
    format_ppt_numbering,
    format_ppt_shape,
    format_ppt_text,
    format_xls_label,
    format_xls_number,
    format_xls_record,
    format_xls_string,
)
from blobproc_assets_tests.support.office_builder import build_docx, format_paragraph
from blobproc_assets_tests.support.pdf_builder import derive_json, derive_text

HIDDEN, DELETED, SYMBOL_FONT = pack("<HB", 0x083C, 1), pack("<HB", 0x0800, 1), pack("<HH", 0x4A4F, 1)
CHARACTER_STYLE = pack("<HH", 0x4A30, 1)


def extract_complete_text(data):
    text = derive_text(data)
    assert text.reason == ""
    return text.content.decode().removesuffix("\n\f")


@given(st.lists(st.integers(0, 9000), min_size=1, max_size=4))
def test_built_container_yields_back_its_streams(sizes):
    streams = {f"stream{index}": bytes([index + 1]) * size for index, size in enumerate(sizes)}
    actual = ole.Container(ole.build_container(streams)).read_streams(*streams)
    assert {name: content.rstrip(b"\0") for name, content in actual.items()} == streams


@pytest.mark.parametrize("encoding", ["utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    ("run", "expected"),
    [
        pytest.param(("x", b""), "axb", id="plain"),
        pytest.param(("x", HIDDEN), "ab", id="hidden"),
        pytest.param(("x", pack("<HB", 0x083C, 0x81)), "ab", id="hidden-by-toggle"),
        pytest.param(("x\ry", DELETED), "ab", id="deleted"),
        pytest.param(("m\rl", SYMBOL_FONT), "aμ\n\nλb", id="symbol-font"),
        pytest.param(("(", pack("<3H", 0x6A09, 1, 0xF0B1)), "a±b", id="inserted-symbol"),
        pytest.param(('\x13SYMBOL 109 \\f "Symbol"\x15', b""), "aμb", id="symbol-field"),
    ],
)
def test_doc_run_extracts_as_displayed(run, expected, encoding):
    assert extract_complete_text(build_doc([("a", b""), run, ("b", b"")], encoding=encoding)) == expected


def test_doc_ruby_yields_its_base_after_an_astral_character():
    runs = [("𠮷\x13 EQ \\* jc2 \\o\\ad(\\s\\up 9(しおかぜ),潮風)\x15", b""), ("x", HIDDEN), ("b", b"")]
    assert extract_complete_text(build_doc(runs)) == "𠮷潮風b"


def test_doc_equation_field_is_flagged():
    assert derive_text(build_doc([("a \x13EQ \\f(1,2)\x15", b"")])).flags == {Flag.INCOMPLETE}


def test_doc_character_style_sets_the_symbol_font():
    data = build_doc([("m", CHARACTER_STYLE), ("m", b"")], style_properties=SYMBOL_FONT)
    assert extract_complete_text(data) == "μm"


def test_doc_paragraph_style_hides_text_unless_a_run_overrides_it():
    data = build_doc(
        [("x", b""), ("a", pack("<HB", 0x083C, 0x81))], style_properties=HIDDEN, paragraph_style=2
    )
    assert extract_complete_text(data) == "a"


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("CHECKBOX", format_form_field(1, 0, default=1), "☐"),
        ("CHECKBOX", format_form_field(1, 25, default=1), "☒"),
        ("DROPDOWN", format_form_field(2, 1, entries=["no", "yes, " * 9 + "yes"]), "yes, " * 9 + "yes"),
    ],
    ids=["cleared", "checked-by-default", "drop-down"],
)
def test_doc_form_field_yields_its_state(name, field, expected):
    runs = [(f"a \x13 FORM{name} ", b""), ("\x01", pack("<HI", 0x6A03, 0)), ("\x15", b"")]
    assert extract_complete_text(build_doc(runs, data_stream=field)) == f"a {expected}"


def test_doc_with_an_unreadable_form_field_keeps_its_text_and_is_flagged():
    text = derive_text(build_doc([("tide \x13 FORMCHECKBOX \x01\x15", b"")]))
    assert text.content.startswith(b"tide")
    assert text.reason == "damaged parts left out: 1"


def test_ppt_shape_has_list_numbers_that_restart():
    runs = [("a\r", 0, 0), ("b\rc\r", 0, 1), ("d\r", 0, 2), ("e\r", 0, 3), ("f", 0, 4)]
    numbering = format_ppt_numbering((3, 4), (4, 1), (3, 4), None, (3, 4))
    data = build_ppt(format_ppt_shape(format_ppt_text(runs, [0, 1, 1, 0, 0, 0]), numbering))
    assert extract_complete_text(data) == "4. a\n(i) b\n(ii) c\n5. d\ne\n4. f"


def test_ppt_placeholder_has_list_numbers():
    data = build_ppt(
        outline_text=format_ppt_text([("a\rb", 0, 0)]), outline_numbering=format_ppt_numbering((9, 1))
    )
    assert extract_complete_text(data) == "a) a\nb) b"


def test_ppt_has_symbols_and_master_text_but_no_hidden_shape():
    shapes = format_ppt_shape(format_ppt_text([("40 ", 0, 0), ("m", 1, 0), ("m", 0, 0)]))
    shapes += format_ppt_shape(format_ppt_text([("x", 0, 0)]), is_hidden=True)
    data = build_ppt(shapes, master_shapes=format_ppt_shape(format_ppt_text([("Draft", 0, 0)])))
    assert extract_complete_text(data) == "40 μm\n\nDraft"


def build_ppt_with_object(compressed_data):
    reference = format_ppt_container(0x0FCC, format_ppt_atom(0x0FC3, pack("<16xI4x", 4)))
    shape = format_ppt_shape(format_ppt_text([("a", 0, 0)]))
    return build_ppt(shape + reference, storage=format_ppt_atom(0x1011, bytes(4) + compressed_data, 1))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(build_xls(format_xls_label(0, 0, "Fees")), id="binary"),
        pytest.param(ole.build_container({"Package": build_docx(format_paragraph("Fees"))}), id="package"),
    ],
)
def test_ppt_embedded_document_is_read(data):
    assert extract_complete_text(build_ppt_with_object(zlib.compress(data))).split() == ["a", "Fees"]


@pytest.mark.parametrize(
    "data",
    [b"damaged", zlib.compress(ole.build_container({"Equation Native": b""}))],
    ids=["damaged", "equation"],
)
def test_ppt_unread_embedded_object_is_flagged(data):
    assert derive_text(build_ppt_with_object(data)).reason == "1 of 1 attachments were not read"


def test_doc_embedded_workbook_is_read():
    streams = ole.Container(build_doc([("a", b"")])).read_streams("WordDocument", "1Table")
    streams |= ole.Container(build_xls(format_xls_label(0, 0, "Fees"))).read_streams("Workbook")
    data = bytearray(ole.build_container(streams | {"_1": b""}))
    # The directory is _1, 1Table, Workbook, WordDocument. Make _1 a storage that holds Workbook.
    pack_into("<2B3i", data, 4096 + 128 + 66, 1, 1, -1, 2, 3)
    pack_into("<i", data, 4096 + 2 * 128 + 72, 4)
    pack_into("<i", data, 4096 + 3 * 128 + 72, -1)
    assert extract_complete_text(bytes(data)).split() == ["a", "Fees"]


def test_doc_title_is_its_stored_property():
    title = "Приливы\0".encode("cp1251")
    section = pack("<6I2I2I", 40 + len(title), 2, 1, 24, 2, 32, 2, 1251, 30, len(title)) + title
    summary = pack("<H22xI16xI", 0xFFFE, 1, 48) + section
    streams = ole.Container(build_doc([("a", b"")])).read_streams("WordDocument", "1Table")
    data = ole.build_container(streams | {"\x05SummaryInformation": summary})
    assert derive_json(data, Asset.METADATA)["title"] == "Приливы"


def test_ppt_links_in_use_are_weblinks():
    records = b"".join(
        format_ppt_container(
            0x0FD7,
            format_ppt_atom(0x0FD3, pack("<I", link_id)),
            format_ppt_atom(0x0FBA, encode_utf16(f"https://example.org/{link_id}"), 1),
        )
        for link_id in (1, 2)
    )
    data = build_ppt(records + format_ppt_atom(0x0FF3, pack("<4xI8x", 2)))
    assert derive_json(data, Asset.WEBLINKS) == ["https://example.org/2"]


def test_xls_cells_have_symbols_and_number_formats():
    rich_text = pack("<HBH", 5, 8, 2) + b"40 mm" + pack("<4H", 3, 1, 4, 0)
    cells = format_xls_record(0xFD, pack("<3HI", 0, 0, 0, 0)) + format_xls_label(0, 1, "a", 1)
    cells += format_xls_number(0, 2, 0.256, 2) + format_xls_number(0, 3, 7)
    assert extract_complete_text(build_xls(cells, rich_text)) == "40 μm\tα\t25.6%\t7"


def test_xls_has_text_boxes_and_headers():
    records = format_xls_record(0x14, format_xls_string("&LTides&R&P")) + format_xls_label(0, 0, "a")
    records += format_xls_record(0x5D, pack("<5H16x", 0x15, 18, 6, 1, 0))
    records += format_xls_record(0x1B6, pack("<10xHH4x", 5, 24))
    records += format_xls_record(0x3C, b"\x0040 ") + format_xls_record(0x3C, b"\1" + encode_utf16("mm"))
    records += format_xls_record(0x3C, b"".join(pack("<HH4x", *run) for run in [(3, 1), (4, 0), (5, 0)]))
    assert extract_complete_text(build_xls(records)) == "a\n\n40 μm\n\nTides"


def test_xls_hidden_row_is_omitted_and_flagged():
    hidden_row = format_xls_record(0x208, pack("<H10xI", 1, 0x20))
    text = derive_text(build_xls(hidden_row + format_xls_label(0, 0, "a") + format_xls_label(1, 0, "x")))
    assert text.content == b"a\n\f"
    assert text.reason == "hidden cells left out: 1"


def test_xls_hyperlink_formula_is_a_weblink():
    tokens = b"\x17\x15\0https://example.org/t" + b"\x17\x02\0go" + b"\x42\x02\x67\x01"
    formula = format_xls_record(0x06, pack("<3Hd6xH", 0, 0, 0, 1, len(tokens)) + tokens)
    assert derive_json(build_xls(formula), Asset.WEBLINKS) == ["https://example.org/t"]


def test_xls_takes_under_400_bytes_per_cell():
    data = build_xls(b"".join(format_xls_number(*divmod(index, 10), index) for index in range(10_000)))
    tracemalloc.start()
    try:
        binary.read_document(data, OFFICE_TYPES["xls"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 400 * 10_000


@pytest.mark.parametrize("other_streams", [{}, {"WordDocument": b""}])
def test_container_with_an_encrypted_package_is_encrypted(other_streams):
    data = ole.build_container({"EncryptedPackage": b"", "EncryptionInfo": b"", **other_streams})
    assert derive_text(data).status is Status.ENCRYPTED


def test_ppt_records_after_opaque_tag_data_are_read():
    tag = format_ppt_container(0x1388, format_ppt_atom(0x138B, b"\x01" * 11))
    data = build_ppt(tag + format_ppt_shape(format_ppt_text([("m", 1, 0)])))
    assert extract_complete_text(data) == "μ"
