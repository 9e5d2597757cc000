import pytest

from blobproc_assets.derive.blocks import Caption, Paragraph, Table
from blobproc_assets.derive.extractors.tei import extract_tei
from blobproc_assets.derive.pdf.session import mupdf_session
from blobproc_assets.models import Asset
from blobproc_assets_tests.derive.layout.table_sheet import EDGES, ROWS, Sheet
from blobproc_assets_tests.derive.tei.typeset import PaperBuilder

SENTENCE = "The gauges of the river were read on each morning of the spring, and again in the evening."
PROSE = f"{SENTENCE}\n{SENTENCE}\n{SENTENCE}"
LABELS = "Upper Lower Dry Wet 0 5 10 15 Depth"


def draw_plot(sheet, left=120, *, is_vertical=False, font="tiro"):
    """Draw four panels in a grid, whose labels are aligned like cells, and one axis with ticks."""
    top, page = sheet.y + 30, sheet.page
    for index, label in enumerate(["Upper", "Lower", "Dry", "Wet"]):
        x, y = left + 80 * (index % 2), top + 40 * (index // 2)
        page.draw_rect((x, y, x + 80, y + 40), width=0.5)
        sheet.put_text(x + 25, y + 20, label, font)
    for index in range(4):
        if is_vertical:
            y = top + 70 - 20 * index
            page.draw_line((left - 4, y), (left, y), width=0.5)
            sheet.put_text(left - 16, y + 3, str(5 * index), font)
        else:
            x = left + 20 + 40 * index
            page.draw_line((x, top + 80), (x, top + 84), width=0.5)
            sheet.put_text(x - 2, top + 94, str(5 * index), font)
    sheet.put_text(left + 68, top + 112, "Depth", font)
    sheet.y = top + 120
    return sheet


def draw_mosaic(sheet, font):
    top = sheet.y + 10
    for row, (upper, lower) in enumerate([(0, 60), (60, 100)]):
        for column, (left, right) in enumerate([(120, 190), (190, 280), (280, 340)]):
            sheet.page.draw_rect((left, top + upper, right, top + lower), width=0.5)
            sheet.put_text(left + 10, top + upper + 20, f"{'AB'[row]}{column}", font)
    sheet.y = top + 110
    return sheet


def get_texts(sheet):
    return [block.text for block in sheet.read_blocks()]


@pytest.mark.parametrize("is_vertical", [False, True], ids=["x axis", "y axis"])
def test_labels_of_plot_with_ticks_are_one_paragraph(is_vertical):
    sheet = draw_plot(Sheet().add_text(PROSE), is_vertical=is_vertical).add_text("Figure 1: Depths")
    assert sheet.read_blocks()[1:] == [Paragraph(LABELS), Caption("Figure 1: Depths")]


def test_adjacent_panels_are_one_paragraph():
    sheet = draw_plot(Sheet().add_text(PROSE))
    sheet.y -= 150
    assert get_texts(draw_plot(sheet, left=330))[1:] == [f"{LABELS} {LABELS}"]


def test_centered_title_of_plot_is_not_a_heading():
    sheet = Sheet().add_text(PROSE)
    sheet.page.insert_text((165, sheet.y + 20), "Depth by site", fontname="tibo", fontsize=12)
    assert get_texts(draw_plot(sheet).add_text(PROSE))[1] == f"Depth by site {LABELS}"


def test_numbered_heading_below_plot_is_not_a_label():
    sheet = draw_plot(Sheet().add_text(PROSE), left=72, font="helv")
    sheet.page.insert_text((70, sheet.y + 8), "2.1", fontname="hebo", fontsize=11)
    sheet.page.insert_text((98, sheet.y + 8), "Gauges", fontname="hebo", fontsize=11)
    sheet.y += 14
    assert "2.1 Gauges" in get_texts(sheet.add_text(PROSE))


def test_plot_follows_the_paragraph_that_it_interrupts():
    sheet = draw_plot(Sheet().add_text(PROSE.removesuffix(" evening."))).add_page()
    assert get_texts(sheet.add_text("evening, when the level of the water was at its highest."))[1:] == [
        LABELS
    ]


def test_rotated_labels_of_plot_are_kept():
    sheet = draw_plot(Sheet().add_text(PROSE))
    for x, text in ((85, "Speed"), (97, "at noon"), (109, "in spring")):
        sheet.put_text(x, sheet.y - 60, text, "tiro", rotate=90)
    assert get_texts(sheet)[1:] == [LABELS, "Speed at noon in spring"]


@pytest.mark.parametrize("is_framed", [False, True], ids=["apart", "in one frame"])
def test_table_below_plot_is_kept(is_framed):
    sheet = draw_plot(Sheet()).add_ruled_table()
    if is_framed:
        sheet.page.draw_rect((50, 90, 450, sheet.y + 20))
    assert sheet.read_tables() == [Table(ROWS)]


def test_sparse_grid_in_another_font_above_figure_caption_is_not_a_table():
    sheet = draw_mosaic(Sheet().add_text(PROSE), "tiro").add_text("Figure 1: Shares")
    assert sheet.read_blocks()[1] == Paragraph("A0 A1 A2 B0 B1 B2")


@pytest.mark.parametrize(("above", "font"), [("Table 1: Shares", "tiro"), (PROSE, "helv")])
def test_sparse_grid_with_table_caption_or_text_font_is_a_table(above, font):
    sheet = draw_mosaic(Sheet().add_text(above), font).add_text("Figure 1: Shares")
    assert sheet.read_tables() == [Table([["A0", "A1", "A2"], ["B0", "B1", "B2"]])]


def test_grid_with_figure_caption_is_a_table():
    sheet = Sheet().add_text(PROSE).add_rows(ROWS, EDGES, is_grid=True).add_text("Figure 1: Stations")
    assert sheet.read_tables() == [Table(ROWS)]


def test_labels_are_not_in_the_body_of_an_article():
    sheet = Sheet()
    sheet.document = PaperBuilder().add_front_matter().add_sections().add_references().build_pdf()
    draw_plot(sheet.add_page().add_text("Appendix", font="hebo").add_text(PROSE))
    with mupdf_session():
        assert b"Upper" not in extract_tei(sheet.open_document(Asset.TEI)).content


def test_labels_are_in_the_text_of_another_document():
    with mupdf_session():
        assert LABELS.encode() in extract_tei(draw_plot(Sheet()).open_document(Asset.TEI)).content


def test_sideways_caption_beside_plot_is_a_caption():
    sheet = draw_plot(Sheet())
    for x, text in (
        (290, "Figure 1: Depths at the four sites"),
        (301, "in a dry and in a wet"),
        (312, "season."),
    ):
        sheet.put_text(x, sheet.y, text, rotate=90)
    assert Caption("Figure 1: Depths at the four sites in a dry and in a wet season.") in sheet.read_blocks()
