"""Text outside the body of an Office file: charts, WordArt, buttons, comments, and the tables of slides."""

from struct import pack

import pytest

from blobproc_assets.models import Asset
from blobproc_assets_tests.support import binary_office_builder as binary
from blobproc_assets_tests.support import office_builder as office
from blobproc_assets_tests.support.binary_office_builder import format_ppt_atom, format_ppt_container
from blobproc_assets_tests.support.pdf_builder import derive_all, derive_json, extract_text

CHART_NAMESPACE = "http://schemas.openxmlformats.org/drawingml/2006/chart"


def format_chart_values(tag, values, code="General"):
    """None in `values` is a gap."""
    points = "".join(f'<pt idx="{index}"><v>{value}</v></pt>' for index, value in enumerate(values) if value)
    return f"<{tag}><numRef><numCache><formatCode>{code}</formatCode>{points}</numCache></numRef></{tag}>"


def extract_chart_text(*series):
    plot = "".join(f"<ser>{markup}</ser>" for markup in series)
    chart = f"<chart><plotArea><lineChart>{plot}</lineChart></plotArea></chart>"
    reference = f'<chart xmlns="{CHART_NAMESPACE}" r:id="r0"/>'
    graphic = f'<a:graphicData uri="{CHART_NAMESPACE}">{reference}</a:graphicData>'
    data = office.build_pptx(
        f"<p:graphicFrame><a:graphic>{graphic}</a:graphic></p:graphicFrame>",
        [("chart", "../charts/chart1.xml")],
        {"ppt/charts/chart1.xml": f'<chartSpace xmlns="{CHART_NAMESPACE}">{chart}</chartSpace>'},
    )
    return extract_text(data).strip()


@pytest.mark.parametrize(
    ("code", "value", "expected"), [("General", "8.1999999999999993", "8.2"), ("0%", "0.25", "25%")]
)
def test_chart_values_have_their_format(code, value, expected):
    series = format_chart_values("cat", [45000], "m/d/yyyy") + format_chart_values("val", [value], code)
    assert extract_chart_text(series) == f"2023-03-15\t{expected}"


def test_chart_values_after_a_gap_keep_their_category():
    series = format_chart_values("cat", [2001, 2002, 2003]) + format_chart_values("val", [5, None, 7])
    assert extract_chart_text(series) == "2001\t5\n2002\n2003\t7"


def test_chart_without_categories_has_numbered_rows():
    assert extract_chart_text(format_chart_values("val", [5, 6])) == "1\t5\n2\t6"


def test_scatter_chart_series_keep_their_own_x_values():
    series = (
        format_chart_values("xVal", [x]) + format_chart_values("yVal", [y]) for x, y in ((1, 5), (2, 6))
    )
    assert extract_chart_text(*series) == "1\t5\t2\t6"


WORD_ART = binary.format_word_art("Draft") + binary.format_word_art("Secret", is_hidden=True)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(binary.build_doc([], data_stream=WORD_ART), id="doc"),
        pytest.param(binary.build_ppt(format_ppt_container(0xF004, WORD_ART)), id="ppt"),
        pytest.param(binary.build_xls(binary.format_xls_record(0xEC, WORD_ART)), id="xls"),
    ],
)
def test_visible_word_art_is_read(data):
    assert extract_text(data).split() == ["Draft"]


BUTTON = " MACROBUTTON  NoMacro [Café name] "
WORD_FIELD = (
    '<w:p><w:r><w:fldChar w:fldCharType="begin"/></w:r>'
    f'<w:r><w:instrText>{BUTTON}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r></w:p>'
)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(binary.build_doc([(f"\x13{BUTTON}\x15", b"")]), id="doc"),
        pytest.param(office.build_docx(WORD_FIELD), id="docx"),
        pytest.param(rb"{\rtf1{\field{\*\fldinst{MACROBUTTON NoMacro [Caf\'e9 name]}}{\fldrslt}}}", id="rtf"),
    ],
)
def test_button_field_gives_its_label(data):
    assert extract_text(data).strip() == "[Café name]"


def format_ppt_string(text, instance):
    return format_ppt_atom(0x0FBA, binary.encode_utf16(text), instance)


def test_ppt_comment_is_read_without_its_author():
    comment = format_ppt_container(0x2EE0, format_ppt_string("Author", 0), format_ppt_string("Check", 1))
    assert extract_text(binary.build_ppt(comment)).split() == ["Check"]


@pytest.mark.parametrize(("flags", "expected"), [(0x39, ["May", "Top", "End"]), (0x13, ["Top"]), (0x08, [])])
def test_ppt_date_header_and_footer_are_read_if_shown(flags, expected):
    strings = (format_ppt_string(text, instance) for instance, text in enumerate(["May", "Top", "End"]))
    margins = format_ppt_container(0x0FD9, format_ppt_atom(0x0FDA, pack("<HH", 0, flags)), *strings)
    assert extract_text(binary.build_ppt(margins)).split() == expected


def test_ppt_master_replaced_by_a_fast_save_is_dropped():
    old_master = format_ppt_container(
        0x03F8, binary.format_ppt_shape(binary.format_ppt_text([("Old", 0, 0)]))
    )
    new_shape = binary.format_ppt_shape(binary.format_ppt_text([("New", 0, 0)]))
    data = binary.build_ppt(master_shapes=new_shape, unused_records=old_master)
    assert extract_text(data).split() == ["New"]


def test_ppt_field_inside_a_text_leaves_no_asterisk():
    text = binary.format_ppt_text([("Slide * of 2*", 0, 0)]) + format_ppt_atom(0x0FD8, pack("<I", 6))
    assert extract_text(binary.build_ppt(binary.format_ppt_shape(text))).split() == ["Slide", "of", "2*"]


def format_ppt_cell(bounds, text=""):
    text_box = format_ppt_container(0xF00D, binary.format_ppt_text([(text, 0, 0)])) if text else b""
    return format_ppt_container(0xF004, format_ppt_atom(0xF00F, pack("<4i", *bounds)), text_box)


def test_ppt_table_has_its_rows_and_spans():
    table = format_ppt_container(
        0xF003,
        format_ppt_container(0xF004, format_ppt_atom(0xF122, pack("<HI", 0x039F, 1), 1)),
        format_ppt_cell((10, 10, 20, 20), "High"),
        format_ppt_cell((0, 10, 10, 20)),
        format_ppt_cell((0, 0, 20, 10), "Depth"),
        format_ppt_cell((0, 20, 20, 20)),  # a border
    )
    markdown = derive_all(binary.build_ppt(table), [Asset.MARKDOWN])[Asset.MARKDOWN].content.decode()
    assert (
        markdown
        == '<table>\n<tr><th colspan="2">Depth</th></tr>\n<tr><td></td><td>High</td></tr>\n</table>\n'
    )


def test_pptx_date_is_read():
    properties = '<p:nvSpPr><p:nvPr><p:ph type="dt"/></p:nvPr></p:nvSpPr>'
    shape = f"<p:sp>{properties}<p:txBody><a:p><a:r><a:t>May</a:t></a:r></a:p></p:txBody></p:sp>"
    assert extract_text(office.build_pptx(shape)).split() == ["May"]


def test_docx_image_link_is_a_weblink():
    body = '<w:p><w:r><w:drawing><a:hlinkClick r:id="r0"/></w:drawing></w:r></w:p>'
    data = office.build_docx(body, relationships=[("hyperlink", "https://example.org/a")])
    assert derive_json(data, Asset.WEBLINKS) == ["https://example.org/a"]


@pytest.mark.parametrize(
    ("stored_title", "expected"),
    [("PowerPoint Presentation", "Tides"), ("Slide 1", "Tides"), ("Part 1", "Part 1")],
)
def test_pptx_default_title_is_replaced_by_the_first_heading(stored_title, expected):
    properties = '<p:nvSpPr><p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr>'
    shape = f"<p:sp>{properties}<p:txBody><a:p><a:r><a:t>Tides</a:t></a:r></a:p></p:txBody></p:sp>"
    core = f'<core><title xmlns="http://purl.org/dc/elements/1.1/">{stored_title}</title></core>'
    data = office.build_pptx(shape, parts={"docProps/core.xml": core})
    assert derive_json(data, Asset.METADATA)["title"] == expected
