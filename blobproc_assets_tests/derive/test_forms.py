import pymupdf
import pytest

from blobproc_assets.models import Asset, Flag
from blobproc_assets_tests.support.pdf_builder import build_page_pdf, derive_all, derive_text, extract_text

PLACEHOLDER = "Please wait while your viewer loads this form."


def extract_form_lines(labels, fields):
    """Return the text lines of a page with `labels` and (rectangle, value) `fields`."""

    def add_widgets(page):
        for index, (rectangle, value) in enumerate(fields):
            widget = pymupdf.Widget()
            is_checkbox = isinstance(value, bool)
            widget.field_type = (
                pymupdf.PDF_WIDGET_TYPE_CHECKBOX if is_checkbox else pymupdf.PDF_WIDGET_TYPE_TEXT
            )
            widget.field_name, widget.field_value = f"field{index}", value
            widget.rect, widget.text_fontsize = pymupdf.Rect(rectangle), 10
            widget.field_flags = pymupdf.PDF_TX_FIELD_IS_MULTILINE * ("\n" in str(value))
            page.add_widget(widget)

    return list(filter(None, extract_text(build_page_pdf(*labels, change=add_widgets)).strip().split("\n")))


def test_value_follows_label_on_its_left():
    labels = [(72, 100, "Vessel:"), (72, 130, "Port:"), (72, 160, "Cargo:"), (72, 300, "Sign below.")]
    fields = [((200, 118, 400, 134), "Bergen"), ((200, 88, 400, 104), "Nordlys"), ((200, 148, 400, 164), "")]
    assert extract_form_lines(labels, fields) == ["Vessel: Nordlys", "Port: Bergen", "Cargo:", "Sign below."]


def test_values_follow_labels_above_them():
    labels = [(72, 100, "First name"), (300, 100, "Last name"), (72, 140, "Town")]
    fields = [((72, 104, 280, 120), "Ada"), ((300, 104, 500, 120), "Lund"), ((72, 144, 280, 160), "Oslo")]
    assert extract_form_lines(labels, fields) == ["First name Ada", "Last name Lund", "Town Oslo"]


def test_values_replace_blanks_inside_one_line():
    labels = [(72, 100, "Name: ____________________ Date: __________"), (72, 200, "End")]
    fields = [((104, 88, 214, 104), "Ada Lund"), ((246, 88, 300, 104), "3 May")]
    assert extract_form_lines(labels, fields) == ["Name: Ada Lund Date: 3 May", "End"]


def test_table_values_are_ordered_by_row():
    labels = [(100, 100, "Species"), (300, 100, "Count"), (72, 116, "1."), (72, 136, "2."), (72, 300, "End")]
    fields = [
        ((100, 104, 280, 120), "Cod"),
        ((100, 124, 280, 140), "Ling"),
        ((300, 104, 400, 120), "12"),
        ((300, 124, 400, 140), "7"),
    ]
    assert extract_form_lines(labels, fields) == ["Species", "Count", "1. Cod 12", "2. Ling 7", "End"]


def test_value_without_label_keeps_its_position_in_own_line():
    labels = [(72, 100, "Introduction"), (72, 300, "End")]
    assert extract_form_lines(labels, [((72, 200, 400, 216), "Calm")]) == ["Introduction", "Calm", "End"]


def test_multiline_value_stays_together():
    labels = [(72, 100, "Notes:"), (72, 300, "End")]
    fields = [((150, 88, 400, 160), "Calm sea\nat dawn")]
    assert extract_form_lines(labels, fields) == ["Notes: Calm sea at dawn", "End"]


def test_check_mark_precedes_label_of_checked_box():
    labels = [(90, 100, "Sail"), (90, 130, "Motor"), (72, 300, "End")]
    fields = [((72, 90, 84, 102), False), ((72, 120, 84, 132), True)]
    assert extract_form_lines(labels, fields) == ["Sail", "☒ Motor", "End"]


def build_xfa_pdf(template, data="", needs_rendering=True, page_text=PLACEHOLDER):
    packets = [
        '<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/">',
        '<template xmlns="http://www.xfa.org/schema/xfa-template/3.3/">'
        f'<subform name="form" layout="tb">{template}</subform></template>',
        '<xfa:datasets xmlns:xfa="http://www.xfa.org/schema/xfa-data/1.0/">'
        f"<xfa:data><form>{data}</form></xfa:data></xfa:datasets>",
        "</xdp:xdp>",
    ]
    document = pymupdf.open(stream=build_page_pdf((72, 100, page_text)))
    entries = ""
    for packet in packets:
        document.update_object(xref := document.get_new_xref(), "<<>>")
        document.update_stream(xref, packet.encode())
        entries += f"(packet){xref} 0 R"
    document.xref_set_key(document.pdf_catalog(), "AcroForm", f"<</Fields[]/XFA[{entries}]>>")
    document.xref_set_key(document.pdf_catalog(), "NeedsRendering", str(needs_rendering).lower())
    return document.tobytes()


def format_field(name, children="", attributes=""):
    caption = f"<caption><value><text>{name.title()}</text></value></caption>"
    return f'<field name="{name}" {attributes}>{caption}{children}</field>'


def format_draw(text, attributes=""):
    return f"<draw {attributes}><value><text>{text}</text></value></draw>"


CHECKBOX = "<ui><checkButton/></ui>"
XFA_CASES = {
    "caption and value": (format_field("vessel"), "<vessel>Blåmann</vessel>", ["Vessel Blåmann"]),
    "default value": (format_field("port", "<value><text>Oslo</text></value>"), "", ["Port Oslo"]),
    "rich text": (
        '<draw><value><exData><body xmlns="http://www.w3.org/1999/xhtml"><p>Har<b>bour</b></p><p>dues</p>'
        "</body></exData></value></draw>",
        "",
        ["Harbour dues"],
    ),
    "repeated rows": (
        f'<subform name="row" layout="row"><occur max="-1"/>'
        f"{format_field('fish')}{format_field('kg')}</subform>",
        "<row><fish>cod</fish><kg>4</kg></row><row><fish>ling</fish><kg>9</kg></row>",
        ["Fish cod Kg 4", "Fish ling Kg 9"],
    ),
    "data reference": (
        format_field("owner", '<bind match="dataRef" ref="$record.ship.name"/>'),
        "<ship><name>Lund</name></ship>",
        ["Owner Lund"],
    ),
    "choice list": (
        format_field("flag", '<items><text>Norway</text></items><items save="1"><text>NO</text></items>'),
        "<flag>NO</flag>",
        ["Flag Norway"],
    ),
    "checkboxes": (
        format_field("sail", CHECKBOX) + format_field("motor", CHECKBOX),
        "<sail>0</sail><motor>1</motor>",
        ["☐ Sail", "☒ Motor"],
    ),
    "positioned layout": (
        f"<subform>{format_draw('Second', 'y="1in"')}{format_draw('First', 'y="5mm"')}</subform>",
        "",
        ["First", "Second"],
    ),
    "hidden text and password": (
        format_draw("Shown")
        + format_draw("Hint", 'presence="hidden"')
        + format_field("pin", "<ui><passwordEdit/></ui>"),
        "<pin>1234</pin>",
        ["Shown"],
    ),
    "hidden section with a value": (
        f'<subform presence="hidden">{format_field("reason")}</subform>',
        "<reason>ice</reason>",
        ["Reason ice"],
    ),
    "unbound value": (format_draw("Shown"), "<berth>7</berth>", ["Shown", "berth: 7"]),
}


@pytest.mark.parametrize(("template", "data", "expected"), XFA_CASES.values(), ids=XFA_CASES)
def test_xfa_content_replaces_placeholder_page(template, data, expected):
    assert extract_text(build_xfa_pdf(template, data)).strip().split("\n") == expected


def test_tei_has_all_text_of_long_xfa_form():
    template = "".join(format_draw(f"Question {number} for the master") for number in range(300))
    tei = derive_all(build_xfa_pdf(template), [Asset.TEI])[Asset.TEI].content.decode()
    assert tei.count("for the master") >= 300
    assert PLACEHOLDER not in tei


def test_rendered_xfa_page_gains_only_missing_lines():
    template = format_draw("Harbour dues") + format_field("vessel")
    pdf = build_xfa_pdf(template, "<vessel>Nordlys</vessel>", needs_rendering=False, page_text="Harbour dues")
    assert extract_text(pdf).split() == ["Harbour", "dues", "Vessel", "Nordlys"]


def test_malformed_xfa_form_is_flagged():
    assert Flag.DAMAGED_PAGES in derive_text(build_xfa_pdf("<field>")).flags
