import random
from itertools import pairwise

import pytest

from blobproc_assets.derive.blocks import Caption, Paragraph, Table
from blobproc_assets.derive.pdf.session import mupdf_session
from blobproc_assets.models import Asset
from blobproc_assets_tests.derive.layout.table_sheet import EDGES, ROWS, Sheet
from blobproc_assets_tests.derive.tei.typeset import REFERENCES, generate_prose

WRAPPED_ROWS = [
    ["Station", "Bed", "Depth"],
    ["Upper ford below the\nold bridge", "Gravel and coarse\nsand", "1.5"],
    ["Mill pond", "Silt", "3.25"],
    ["Estuary", "Mud with layers of sedi-\nment", "12"],
]
MORE_ROWS = [["North weir", "2", "0.33"], ["South weir", "2.5", "0.31"], ["Harbor", "9", "0.02"]]
PROSE = "\n".join(generate_prose(8)[start : start + 48].strip() for start in range(0, 384, 48)) + "."


def draw_grid(sheet, rows=ROWS):
    return sheet.add_rows(rows, is_grid=True)


def draw_shaded_rows(sheet, rows=ROWS):
    for index, row in enumerate(rows):
        top = sheet.y
        sheet.add_rows([row])
        if index % 2 == 0:
            sheet.page.draw_rect((EDGES[0], top, EDGES[-1], sheet.y), color=None, fill=0.9, overlay=False)
    return sheet


TABLE_STYLES = [draw_grid, Sheet.add_ruled_table, draw_shaded_rows, Sheet.add_rows]


@pytest.mark.parametrize("draw_table", TABLE_STYLES)
def test_table_without_caption_is_found_between_paragraphs(draw_table):
    blocks = draw_table(Sheet().add_text(PROSE), ROWS).add_text("The gauges held.").read_blocks()
    assert [type(block) for block in blocks] == [Paragraph, Table, Paragraph]
    assert blocks[1] == Table(ROWS)


@pytest.mark.parametrize("draw_table", TABLE_STYLES)
def test_wrapped_cell_is_one_cell(draw_table):
    (table,) = draw_table(Sheet().add_text("The sediment varies."), WRAPPED_ROWS).read_tables()
    assert table.rows[1:] == [
        ["Upper ford below the old bridge", "Gravel and coarse sand", "1.5"],
        ["Mill pond", "Silt", "3.25"],
        ["Estuary", "Mud with layers of sediment", "12"],
    ]


def test_wrapped_cell_is_one_cell_without_space_between_rows():
    (table,) = Sheet().add_ruled_table(WRAPPED_ROWS[:3], padding=0).read_tables()
    assert [row[0] for row in table.rows] == ["Station", "Upper ford below the old bridge", "Mill pond"]


def test_grid_keeps_empty_cells_and_column_spans():
    rows = [["Station", "Flow", None], ["Ford", "", "0.42"], ["Pond", "3.25", "0.08"]]
    (table,) = draw_grid(Sheet(), rows).read_tables()
    assert table == Table([["Station", "Flow", ""], *rows[1:]], {(0, 1): (1, 2)})


def test_grid_cell_without_a_lower_border_spans_rows():
    sheet = Sheet().add_rows(ROWS[:1], is_grid=True)
    top = sheet.y
    sheet.put_text(EDGES[0] + 3, top + 20, "Ford").add_rows([["1", "2"], ["3", "4"]], EDGES[1:], is_grid=True)
    sheet.page.draw_rect((EDGES[0], top, EDGES[1], sheet.y), width=0.5)
    (table,) = sheet.read_tables()
    assert table == Table([ROWS[0], ["Ford", "1", "2"], ["", "3", "4"]], {(1, 0): (2, 1)})


def test_heading_spans_the_columns_of_its_rule():
    sheet = Sheet().add_rule().add_rows([["", "Flow", ""]]).add_rule(EDGES[1], EDGES[-1])
    (table,) = sheet.add_rows(ROWS[:1]).add_rule().add_rows(ROWS[1:]).add_rule().read_tables()
    assert table.rows[:2] == [["Station", "Flow", ""], ["", "Depth", "Speed"]]
    assert table.spans == {(0, 0): (2, 1), (0, 1): (1, 2)}


def test_rule_separates_cells_that_almost_touch():
    rows = [["Year", "Peak", "Days"], ["1998", "1204", "3"], ["1999", "1377", "2"]]
    assert Sheet().add_rows(rows, (70, 94, 140, 180), is_grid=True).read_tables() == [Table(rows)]


def test_typewritten_table_is_split_at_runs_of_spaces():
    header, *lines = (f"{name:<14}{depth:>7}{speed:>9}" for name, depth, speed in ROWS)
    blocks = Sheet().add_text("\n".join([header, "-" * 30, *lines]), font="cour").read_blocks()
    assert blocks == [Table(ROWS)]


def test_table_in_one_column_leaves_the_other_column_alone():
    sheet = Sheet().add_text(PROSE, x=330)
    sheet.y = 103
    assert sheet.add_rows(ROWS, (70, 170, 230, 290)).read_tables() == [Table(ROWS)]


def test_stacked_tables_stay_apart():
    sheet = draw_grid(Sheet()).add_text("Weirs")
    assert draw_grid(sheet, MORE_ROWS).read_tables() == [Table(ROWS), Table(MORE_ROWS)]


@pytest.mark.parametrize("angle", [90, 270])
@pytest.mark.parametrize("upright_text", ["River Studies", PROSE])
def test_sideways_table_is_read_upright(angle, upright_text):
    landscape = Sheet(842, 595).add_text("Table 1. Flow at each station").add_ruled_table()
    sheet = Sheet().add_text(upright_text, x=250 if angle == 90 else 70)
    sheet.page.show_pdf_page(sheet.page.rect, landscape.document, rotate=angle)
    blocks = sheet.read_blocks()
    assert Table(ROWS) in blocks
    assert Caption("Table 1. Flow at each station") in blocks


def test_vertical_headings_are_cells():
    sheet = Sheet().add_rows([["\n\n"] * 3], is_grid=True)
    for x, heading in zip(EDGES, ROWS[0], strict=False):
        sheet.put_text(x + 12, sheet.y - 3, heading, rotate=90)
    assert draw_grid(sheet, ROWS[1:]).read_blocks() == [Table(ROWS)]


@pytest.mark.parametrize("continuation", ["", "Table 1 (continued)"])
@pytest.mark.parametrize("header", [[], ROWS[:1]])
def test_continued_table_is_one_table(continuation, header):
    sheet = Sheet().add_text("Table 1. Flow")
    draw_grid(draw_grid(sheet).add_page().add_text(continuation), header + MORE_ROWS)
    assert sheet.read_blocks() == [Caption("Table 1. Flow"), Table(ROWS + MORE_ROWS)]


@pytest.mark.parametrize("text", ["Table 2. Weirs", PROSE])
def test_table_on_the_next_page_after_other_text_is_another_table(text):
    sheet = draw_grid(Sheet().add_text("Table 1. Flow")).add_page().add_text(text)
    assert draw_grid(sheet, MORE_ROWS).read_tables() == [Table(ROWS), Table(MORE_ROWS)]


def draw_prose_columns(sheet):
    sheet.add_rule(70, 540).add_text(PROSE).y = 100
    sheet.add_text(PROSE, x=320).add_rule(70, 540)


def draw_contents(sheet):
    sheet.add_rows([["1", "Rivers", "3"], ["2", "Gauges", "9"], ["3", "Floods", "17"], ["4", "Silt", "40"]])


def draw_byline(sheet):
    names = [
        ["Maria Okafor", "Jan Berg", "Li Wei"],
        ["University of Jos", "Delta Institute", "Hohai University"],
    ]
    sheet.add_rows([*names, ["Nigeria", "Netherlands", "China"]])


def draw_references(sheet):
    rows = [[f"{index}.", f"{text[:50]}\n{text[50:100]}"] for index, text in enumerate(REFERENCES, 1)]
    sheet.add_rule(70, 560).add_rows(
        [left + right for left, right in zip(rows, rows[3:], strict=False)], (70, 90, 320, 340, 560)
    ).add_rule(70, 560)


def draw_formulas(sheet):
    sheet.add_rows(
        [[f"q{index}", "=", f"{index} + 2", f"({index})"] for index in range(1, 6)], (70, 110, 150, 400, 450)
    )


def draw_chart(sheet):
    for tick in range(50, -1, -10):
        sheet.add_rule(95).put_text(75, sheet.y + 3, str(tick))
        for x in (150, 250, 350):
            sheet.put_text(x, sheet.y + 14, str(tick + x // 100))
        sheet.y += 20


def draw_byline_with_emails(sheet):
    names = ["Ada", "Jan", "Wei"]
    rows = [names, ["Delta Institute"] * 3, ["Delft"] * 3, [f"{name}@example.org" for name in names]]
    sheet.add_rows(rows, padding=0)


def draw_keywords_beside_abstract(sheet):
    rows = [
        ["Keywords:", "The gauges of the lower basin were read daily."],
        ["Rivers", "Dutch observers sent their notes away."],
        ["Gauges", "Delft kept them until the great flood."],
        ["Floods", "Their notes survive."],
    ]
    sheet.add_ruled_table([["ARTICLE INFO", "ABSTRACT"], *rows], (70, 200, 500))


def draw_bar_chart_labels(sheet):
    ticks = ["2", "4", "8", "24"]
    sheet.add_ruled_table(
        [ticks, ["", "0.1%", "", "***"], ["**", "*", "", ""], ticks], (70, 110, 150, 190, 230)
    )


@pytest.mark.parametrize(
    "draw",
    [
        draw_prose_columns,
        draw_contents,
        draw_byline,
        draw_byline_with_emails,
        draw_keywords_beside_abstract,
        draw_references,
        draw_formulas,
        draw_chart,
        draw_bar_chart_labels,
    ],
)
def test_other_aligned_text_is_not_a_table(draw):
    draw(sheet := Sheet())
    assert sheet.read_tables() == []


def test_sparse_table_of_numbers_with_a_stub_is_a_table():
    rows = [["Year", "Depth", "Speed"], ["1998", "1.5", ""], ["2003", "", "0.4"], ["2011", "2.5", ""]]
    assert draw_grid(Sheet(), rows).read_tables() == [Table(rows)]


def test_column_of_email_addresses_is_in_a_table():
    rows = [["Site", "Contact", "Depth"], *([name, "ford@example.org", depth] for name, depth, _ in ROWS[1:])]
    assert Sheet().add_rows(rows).read_tables() == [Table(rows)]


def test_cells_with_borders_of_their_own_are_read_down_the_whole_page():
    sheet, rows = Sheet(), [[f"Site {index}", f"{index}.5", f"0.{index}"] for index in range(30)]
    for row in rows:
        for left, right in pairwise(EDGES):
            sheet.page.draw_rect((left, sheet.y, right, sheet.y + 17), width=0.5)
        sheet.add_rows([row]).y += 3
    assert sheet.read_tables() == [Table(rows)]


def test_recording_rules_does_not_change_the_text():
    sheet = draw_grid(Sheet().add_text(PROSE))
    with mupdf_session():
        assert sheet.open_document(Asset.MARKDOWN).text == sheet.open_document(Asset.TEXT).text


@pytest.mark.parametrize("seed", range(12))
def test_random_table_keeps_every_word_once(seed):
    generator = random.Random(seed)
    sheet, words = Sheet().add_text("Table 1. Noise"), []
    for _ in range(generator.randint(3, 9)):
        edges = sorted(generator.sample(range(70, 500, 45), generator.randint(3, 6)))
        row = [f"w{len(words) + index}x" for index in range(len(edges) - 1)]
        words += row
        sheet.add_rows([row], edges, is_grid=generator.random() < 0.5, padding=generator.choice([0, 6]))
    text = str(sheet.read_blocks())
    assert [word for word in words if text.count(word) != 1] == []


def test_first_line_of_a_row_with_a_centered_stub_is_not_a_header():
    sheet = Sheet().add_rows([["Site", "Description", "Since"]], edges := (70, 140, 340, 410), padding=12)
    description = "A shallow crossing of gravel and of\nstones that the observers reach on\nfoot in summer"
    for name in ("Ford", "Weir", "Quay"):
        sheet.add_rows([[f"\n{name}", description, "\n1990"]], edges, padding=12)
    assert [row[0] for row in sheet.read_tables()[0].rows] == ["Site", "Ford", "Weir", "Quay"]


def test_scatter_plot_with_crossed_axes_is_not_a_table():
    sheet = Sheet().add_rows([["", ""]] * 2, (70, 220, 370), is_grid=True, padding=60)
    for x in (80, 230):
        for y in (120, 140, 190, 215):
            sheet.put_text(x + y / 5, y, "Carabus").put_text(x + y / 5 + 12, y + 3, "Pardosa")
    assert sheet.read_tables() == []


def test_row_that_a_page_break_splits_is_one_row():
    header, edges = ["Site", "Description", "Since"], (70, 140, 340, 410)
    sheet = Sheet().add_rows([header, ["Ford", "A crossing of", "1990"]], edges, is_grid=True).add_page()
    sheet.add_rows([header, ["", "gravel", ""], ["Weir", "A low dam", "1994"]], edges, is_grid=True)
    assert [row[1] for row in sheet.read_tables()[0].rows[1:]] == ["A crossing of gravel", "A low dam"]


def test_caption_of_a_later_part_is_kept_if_it_has_other_words():
    sheet = Sheet().add_text("Table 1. Flow in summer").add_ruled_table().add_page()
    blocks = sheet.add_text("Table 1. Flow in winter").add_ruled_table().read_blocks()
    assert blocks[-1].text == "Table 1. Flow in winter"


def test_sentences_of_a_row_between_blank_lines_stay_in_one_row():
    edges, sheet = (40, 100, 330, 560), Sheet().add_text("Table 1. Sites")
    sentences = (
        "Observers reach it on foot in summer\nBoats are needed\nThe gauge on the northern bank is read daily"
    )
    for name in ("Ford", "Weir", "Quay"):
        sheet.add_rows([[f"\n{name}", sentences, sentences]], edges, padding=14)
    assert [row[0] for row in sheet.read_tables()[0].rows] == ["Ford", "Weir", "Quay"]
