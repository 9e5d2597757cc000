from functools import partial
from itertools import accumulate
from struct import pack

import pytest

from blobproc_assets.derive.formats.baseline_shifts import SUBSCRIPT, SUPERSCRIPT, ShiftFormatter
from blobproc_assets_tests.support import binary_office_builder as binary
from blobproc_assets_tests.support import office_builder as office
from blobproc_assets_tests.support.pdf_builder import extract_text

PLAIN, RAISED, LOWERED = range(3)  # also the escapement codes of the binary formats
RUNS = [
    ("10", PLAIN),
    ("-", RAISED),
    ("3", RAISED),
    (" m", PLAIN),
    ("2", RAISED),
    (" 1", PLAIN),
    ("st", RAISED),
]
RUNS += [(" see", PLAIN), ("1", RAISED), ("2", RAISED)]  # one note number in two runs
RUNS += [(" 101", PLAIN), ("2", LOWERED), (" CO", PLAIN), ("2", LOWERED)]
TEXT = "".join(text for text, _ in RUNS)


def format_runs(*templates):
    """`templates` are for the plain, the raised and the lowered runs."""
    return "".join(templates[position] % text for text, position in RUNS)


def build_ppt():
    style = pack("<IHI", len(TEXT) + 1, 0, 0)
    style += b"".join(pack("<IIh", len(text), 1 << 19, (0, 30, -25)[position]) for text, position in RUNS)
    atoms = ((0x0F9F, pack("<I", 1)), (0x0FA8, TEXT.encode()), (0x0FA1, style))
    return binary.build_ppt(
        binary.format_ppt_shape(b"".join(binary.format_ppt_atom(*atom) for atom in atoms))
    )


def format_workbook_runs():
    """Return the start offset and font index of each run."""
    starts = accumulate((len(text) for text, _ in RUNS[:-1]), initial=0)
    fonts = (
        (0, binary.SUPERSCRIPT_FONT_INDEX, binary.SUBSCRIPT_FONT_INDEX)[position] for _, position in RUNS
    )
    return b"".join(map(partial(pack, "<HH"), starts, fonts))


def build_docx(property_tag, *values, paragraph="<w:p>%s</w:p>"):
    runs = format_runs(*(office.format_run("%s", f'<w:{property_tag} w:val="{value}"/>') for value in values))
    styles = (
        '<w:style w:styleId="Up"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>'
        '<w:style w:styleId="Offset"><w:rPr><w:position w:val="-6"/></w:rPr></w:style>'
        '<w:style w:styleId="Down"><w:basedOn w:val="Offset"/></w:style>'
    )
    parts = {"word/styles.xml": office.format_part("w:styles", styles)}
    return office.build_docx(paragraph % runs, parts, [("styles", "styles.xml")])


def build_odf(extension, *positions, body="<text:p>%s</text:p>"):
    """The spans inherit their position from a parent style."""
    styles = "".join(
        f'<style:style style:name="P{index}"><style:text-properties style:text-position="{position}"/>'
        f'</style:style><style:style style:name="T{index}" style:parent-style-name="P{index}"/>'
        for index, position in enumerate(positions)
    )
    runs = format_runs(*(f'<text:span text:style-name="T{index}">%s</text:span>' for index in range(3)))
    return office.build_odf(extension, body % runs, styles)


def build_styled_html(raised_style, lowered_style):
    style_sheet = f"<style>i {{{raised_style}}} b {{{lowered_style}}}</style>"
    return (style_sheet + format_runs("%s", "<i>%s</i>", "<b>%s</b>")).encode()


XLS_STRING = pack("<HBH", len(TEXT), 8, len(RUNS)) + TEXT.encode() + format_workbook_runs()
XLSB_STRING = b"\1" + binary.format_xlsb_string(TEXT) + pack("<I", len(RUNS)) + format_workbook_runs()
ALIGNMENTS = ("baseline", "superscript", "subscript")
SLIDE_RUNS = format_runs(
    *(f'<a:r><a:rPr baseline="{value}"/><a:t>%s</a:t></a:r>' for value in (0, 30000, -8000))
)
SHEET_RUNS = format_runs(*(f'<r><rPr><vertAlign val="{value}"/></rPr><t>%s</t></r>' for value in ALIGNMENTS))
ODS_TABLE = (
    "<table:table><table:table-row><table:table-cell><text:p>%s</text:p>"
    "</table:table-cell></table:table-row></table:table>"
)
DOCUMENTS = {
    "html": format_runs("%s", "<sup>%s</sup>", "<sub>%s</sub>").encode(),
    "html-keyword": build_styled_html("vertical-align: super", "vertical-align: sub"),
    "html-length": build_styled_html("vertical-align: .4em", "vertical-align: -3px"),
    "html-edge": build_styled_html("vertical-align: top; font-size: 70%", "font-variant-position: sub"),
    "html-relative": build_styled_html("position: relative; top: -4pt", "position: relative; bottom: -0.3em"),
    "html-mathml": format_runs(
        "<mn>%s</mn>", "<msup><mrow></mrow><mn>%s</mn></msup>", "<msub><mrow></mrow><mn>%s</mn></msub>"
    ).encode(),
    "epub": office.build_epub(
        format_runs("%s", '<span class="up">%s</span>', "<sub>%s</sub>"),
        {"a.css": ".up {vertical-align: 33%}"},
    ),
    "docx": build_docx("vertAlign", *ALIGNMENTS),
    "docx-insertion": build_docx("vertAlign", *ALIGNMENTS, paragraph="<w:p><w:ins>%s</w:ins></w:p>"),
    "docx-offset": build_docx("position", 0, 6, "-3pt"),
    "docx-style": build_docx("rStyle", "Plain", "Up", "Down"),
    "pptx": office.build_pptx(f"<p:sp><p:txBody><a:p>{SLIDE_RUNS}</a:p></p:txBody></p:sp>"),
    "xlsx": office.build_xlsx(f'<row><c t="inlineStr"><is>{SHEET_RUNS}</is></c></row>'),
    "xls": binary.build_xls(binary.format_xls_record(0xFD, bytes(10)), XLS_STRING),
    "xlsb": binary.build_xlsb(binary.format_xlsb_cell(7, 0, bytes(4)), XLSB_STRING),
    "odt": build_odf("odt", "0% 100%", "super 58%", "sub 58%"),
    "odt-offset": build_odf("odt", "4% 100%", "25% 100%", "-8% 58%"),
    "ods": build_odf("ods", "0%", "super", "sub", body=ODS_TABLE),
    "doc": binary.build_doc([(text, pack("<HB", 0x2A48, position)) for text, position in RUNS]),
    "doc-offset": binary.build_doc(
        [(text, pack("<Hh", 0x4845, (0, 6, -4)[position])) for text, position in RUNS]
    ),
    "ppt": build_ppt(),
    "rtf": rb"{\rtf1 %b}" % format_runs("%s", r"{\super %s}", r"{\sub %s}").encode(),
    "rtf-offset": rb"{\rtf1 %b}" % format_runs(r"\up0 %s", r"\up %s", r"\dn4 %s").encode(),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_shifted_number_does_not_join_the_number_before_it(name):
    declared_type = "text/html" if name.startswith("html") else ""
    assert extract_text(DOCUMENTS[name], declared_type=declared_type).strip() == "10⁻³ m2 1st see12 101₂ CO2"


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        pytest.param([("20", 0), ("19", 0.05)], "2019", id="small-offset"),
        pytest.param([("20", 0.25), ("19", 0.25)], "2019", id="raised-line"),
        pytest.param([("10", 0.25), ("3", 0.75)], "10³", id="exponent-in-a-raised-line"),
        pytest.param([("SO", 0), ("4", SUBSCRIPT), ("2-", SUPERSCRIPT)], "SO4²⁻", id="charge"),
        pytest.param([("10", 0), ("2x", SUPERSCRIPT)], "10²x", id="variable"),
        pytest.param([("5", 0), ("-th", SUPERSCRIPT)], "5-th", id="ordinal"),
    ],
)
def test_run_is_formatted_by_its_shift_against_the_preceding_number(runs, expected):
    formatter = ShiftFormatter()
    assert "".join(formatter.format_run(*run) for run in runs) == expected


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(rb"{\rtf1 10{\super\'963}}", id="rtf-code"),
        pytest.param(rb"{\rtf1 10{\super\endash 3}}", id="rtf-control-word"),
        pytest.param(
            office.build_docx(
                f'<w:p>{office.format_run("10")}<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
                "<w:noBreakHyphen/><w:t>3</w:t></w:r></w:p>"
            ),
            id="docx-no-break-hyphen",
        ),
    ],
)
def test_dash_is_the_sign_of_an_exponent(data):
    assert extract_text(data).strip() == "10⁻³"
