"""List numbers in scripts other than Latin, and formats that are read in part."""

from struct import pack, pack_into

import pytest

from blobproc_assets.derive.formats.office.doc_lists import tag_list_numbers
from blobproc_assets.derive.formats.office.list_numbers import create_word_tag, format_number
from blobproc_assets.models import Flag
from blobproc_assets_tests.support import binary_office_builder as binary
from blobproc_assets_tests.support import office_builder as office
from blobproc_assets_tests.support.pdf_builder import derive_text, extract_text


def build_numbered_docx(*levels):
    """Each of `levels` is a number format, a label template and further markup. Numbers start at 3."""
    markup = "".join(
        f'<w:lvl w:ilvl="{index}"><w:start w:val="3"/><w:numFmt w:val="{number_format}"/>{properties}'
        f'<w:lvlText w:val="{template}"/></w:lvl>'
        for index, (number_format, template, properties) in enumerate(levels)
    )
    numbering = f'<w:abstractNum w:abstractNumId="1">{markup}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>'
    body = "".join(
        office.format_paragraph("x", f'<w:numPr><w:ilvl w:val="{index}"/><w:numId w:val="1"/></w:numPr>')
        for index in range(len(levels))
    )
    parts = {"word/numbering.xml": office.format_part("w:numbering", numbering)}
    return office.build_docx(body, parts, [("numbering", "numbering.xml")])


@pytest.mark.parametrize(
    ("number", "style", "expected"),
    [
        (10, "一", "十"),
        (21, "一", "二十一"),
        (100, "一", "一百"),
        (105, "一", "一百零五"),
        (110, "一", "一百一十"),
        (12, "壹", "壹拾贰"),
        (10, "๑", "๑๐"),
        (11, "а", "л"),
        (11, "甲", None),
    ],
)
def test_number_is_formatted_in_its_style(number, style, expected):
    assert format_number(number, style) == expected


def test_docx_label_has_the_script_of_each_level_unless_it_forces_digits():
    data = build_numbered_docx(
        ("chineseCounting", "第%1条", ""), ("ganada", "%1-%2.", ""), ("decimal", "%1.%3", "<w:isLgl/>")
    )
    assert extract_text(data).split() == ["第三条", "x", "三-다.", "x", "3.3", "x"]
    assert not derive_text(data).flags


def test_docx_with_an_unsupported_number_format_is_flagged():
    data = build_numbered_docx(("cardinalText", "%1.", ""))
    assert extract_text(data).split() == ["3.", "x"]
    assert Flag.INCOMPLETE in derive_text(data).flags
    assert derive_text(data).reason == "list number formats left out: 1"


def test_odt_label_has_its_script():
    style = (
        '<text:list-style style:name="L"><text:list-level-style-number text:level="1" '
        'style:num-format="一, 二, 三, ..." style:num-suffix="、"/></text:list-style>'
    )
    body = '<text:list text:style-name="L"><text:list-item><text:p>x</text:p></text:list-item></text:list>'
    assert extract_text(office.build_odf("odt", body, style)).split() == ["一、", "x"]


def test_pptx_label_has_its_script():
    paragraph = '<a:pPr><a:buAutoNum type="ea1ChsPeriod" startAt="2"/></a:pPr><a:r><a:t>x</a:t></a:r>'
    data = office.build_pptx(f"<p:sp><p:txBody><a:p>{paragraph}</a:p></p:txBody></p:sp>")
    assert extract_text(data).split() == ["二.", "x"]


def test_ppt_label_has_its_script():
    text, numbering = binary.format_ppt_text([("x", 0, 0)]), binary.format_ppt_numbering((18, 2))
    assert extract_text(binary.build_ppt(binary.format_ppt_shape(text, numbering))).split() == ["②", "x"]


def test_doc_list_table_is_appended_with_a_tag_after_each_number():
    def format_list_table(template):
        level = pack("<IBx9s13xH", 1, 0x25, b"\2", len(template)) + binary.encode_utf16(template)
        return pack("<H26xBx", 1, 1) + level

    main, table = bytearray(0x400), format_list_table("第\0条")
    pack_into("<II", main, 0x2E2, 0, 30)
    new_main, new_table = tag_list_numbers(bytes(main), table)
    assert new_table == table + format_list_table(f"第\0{create_word_tag('chineseCounting')}条")
    assert new_main[0x2E2:0x2EA] == pack("<II", len(table), 30)


def test_word_95_file_is_flagged():
    fib = bytearray(0x400)
    pack_into("<HH20xII20xI", fib, 0, 0xA5DC, 101, 0x400, 0x405, 5)
    data = binary.build_container({"WordDocument": bytes(fib) + b"Fees\r"})
    assert extract_text(data).split() == ["Fees"]
    assert Flag.INCOMPLETE in derive_text(data).flags


def test_word_95_text_is_decoded_in_its_code_page():
    text = "Смотритель маяка каждое утро записывал погоду"
    fib = bytearray(0x400)
    pack_into("<HH20xII20xI", fib, 0, 0xA5DC, 101, 0x400, 0x400 + len(text), len(text))
    data = binary.build_container({"WordDocument": bytes(fib) + text.encode("cp1251")})
    assert extract_text(data).strip() == text


def test_excel_95_file_has_its_page_header():
    record, end = binary.format_xls_record, binary.format_xls_record(0x0A)
    book = record(0x809, pack("<HH4x", 0x500, 5)) + record(0x42, pack("<H", 1252))
    book += record(0x85, pack("<IH2p", len(book) + 16, 0, b"S")) + end
    sheet = record(0x809, pack("<HH4x", 0x500, 0x10)) + record(0x14, pack("9p", b"&LMar\xe9es")) + end
    assert extract_text(binary.build_container({"Book": book + sheet})).split() == ["Marées"]
