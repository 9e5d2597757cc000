import pymupdf
import pytest

from blobproc_assets.models import Flag
from blobproc_assets_tests.support.pdf_builder import (
    PROSE,
    build_page_pdf,
    build_raw_pdf,
    concatenate_pdfs,
    derive_text,
    extract_words,
    format_lines,
    format_text,
)

BODY = (*PROSE, *PROSE, *PROSE, *PROSE)
VISIBLE, HIDDEN = format_text("(visible) Tj", 100, 400), format_text("(hidden) Tj", 400, 400)


def format_numbered(lines, first=1, step=1, x=40, number_first=False):
    content = ""
    for row, line in enumerate(lines):
        number, y = first + row, 700 - 20 * row
        text = format_text(f"({line}) Tj", 90, y)
        label = (
            format_text(f"({number}) Tj", x - 4 * len(str(number)), y, size=8) if number % step == 0 else ""
        )
        content += label + text if number_first else text + label
    return content


def format_list_with_wrapped_items():
    content, y = "", 750
    for number in range(1, 13):
        lines = ("Read the gauge at the end of the pier, and", *PROSE[1 : 1 + number % 3])
        content += format_text(f"({number}) Tj", 40, y) + format_lines(lines, 60, y)
        y -= 14 * len(lines)
    return content


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("box", ["/CropBox[50 50 300 800]", "/CropBox[300 800 50 50]/UserUnit 2"])
def test_text_outside_crop_box_is_left_out(box, rotation):
    corners = format_text("(first) Tj", 52, 790) + format_text("(last) Tj", 280, 53)
    pdf = build_raw_pdf(corners + VISIBLE + HIDDEN, page_entries=f"{box}/Rotate {rotation}")
    assert extract_words(pdf) == "first last visible"


def test_text_outside_media_box_is_left_out():
    assert extract_words(build_raw_pdf(VISIBLE + format_text("(slug) Tj", 100, -40))) == "visible"


def test_text_outside_clip_path_is_left_out():
    content = f"q 0 0 300 842 re W n {VISIBLE}{HIDDEN}Q " + format_text("(after) Tj", 400, 300)
    assert extract_words(build_raw_pdf(content)) == "visible after"


def test_text_outside_form_box_is_left_out():
    form = ("/Subtype/Form/BBox[0 0 300 842]", VISIBLE + HIDDEN)
    assert extract_words(build_raw_pdf("/X Do", streams=[form], resources="/XObject<</X {0}>>")) == "visible"


def test_description_of_image_is_left_out():
    image = ("/Subtype/Image/Width 1/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray", "x")
    figure = "/Figure<</ActualText(A chart of storms)>>BDC q 50 0 0 50 100 600 cm /X Do Q EMC "
    pdf = build_raw_pdf(figure + VISIBLE, streams=[image], resources="/XObject<</X {0}>>")
    assert extract_words(pdf) == "visible"


def test_partly_clipped_line_is_kept():
    assert extract_words(build_raw_pdf(f"0 403 595 20 re W n {VISIBLE}")) == "visible"


def test_value_that_overflows_its_field_is_kept():
    def add_field(page):
        widget = pymupdf.Widget()
        widget.field_type, widget.field_name = pymupdf.PDF_WIDGET_TYPE_TEXT, "notes"
        widget.rect, widget.text_fontsize, widget.field_value = pymupdf.Rect(120, 88, 180, 104), 10, PROSE[0]
        page.add_widget(widget)

    assert extract_words(build_page_pdf((72, 100, "Notes:"), change=add_field)) == f"Notes: {PROSE[0]}"


@pytest.mark.parametrize(
    "options",
    [{}, {"number_first": True}, {"step": 5}, {"first": 988}, {"x": 560}, {"x": 84, "number_first": True}],
    ids=["after", "before", "every fifth", "continued", "right margin", "close to the text"],
)
def test_line_numbers_are_removed(options):
    text = derive_text(build_raw_pdf(format_numbered(BODY, **options)))
    assert text.content.decode().split() == " ".join(BODY).split()
    assert text.flags == {Flag.LINE_NUMBERS_REMOVED}


def test_line_numbers_painted_as_one_column_are_removed():
    numbers = format_lines(map(str, range(1, 29)), x=40, leading=20)
    assert extract_words(build_raw_pdf(numbers + format_lines(BODY, x=90, leading=20))) == " ".join(BODY)


def test_line_numbers_are_removed_from_later_page_without_prose():
    last_lines = ("Acknowledgements", "None.")
    pdf = concatenate_pdfs(
        build_raw_pdf(format_numbered(BODY)), build_raw_pdf(format_numbered(last_lines, first=25))
    )
    assert extract_words(pdf) == " ".join((*BODY, *last_lines))


def test_line_numbers_are_removed_from_title_page_with_blank_lines():
    lines = (
        "Associations of lamp height with the range of a light",
        "and its cost: a survey of northern stations",
        "",
        *(f"Department of {name}, Northern Maritime College" for name in ("Optics", "History", "Geography")),
        "",
        *(f"Keeper {name}, Station on the Northern Shore" for name in ("Okafor", "Lund", "Costa")),
    )
    pdf = build_raw_pdf(format_numbered(lines, x=80))
    assert extract_words(pdf).split() == " ".join(lines).split()


def test_line_that_starts_with_a_number_keeps_it():
    lines = (*BODY[:5], "12 keepers served there over the years, and", *BODY[6:])
    assert extract_words(build_raw_pdf(format_numbered(lines))) == " ".join(lines)


@pytest.mark.parametrize(
    "content",
    [
        format_numbered(
            [f"Station {letter} on the northern shore of the island" for letter in "ABCDEFGHIJKL"]
        ),
        format_numbered(["buoy"] * 12),
        format_numbered(BODY, x=200),
        format_lines(PROSE, x=60, y=750, leading=10) + format_numbered(BODY, x=75),
        format_numbered([f"buoy {row}.25 17.50 3.75 120.00 64.25 9.50" for row in range(12)]),
        format_numbered([f"the keeper {'. ' * 60}"] * 12, x=560),
        format_list_with_wrapped_items(),
    ],
    ids=["list", "table", "inside the text", "listing", "data", "contents", "wrapped items"],
)
def test_other_numbered_rows_keep_their_numbers(content):
    assert " 11 " in extract_words(build_raw_pdf(content))
