"""Tables among the listings, contents pages and plots of technical documents."""

import pytest

from blobproc_assets.derive.blocks import CodeBlock, Table
from blobproc_assets_tests.derive.layout.table_sheet import EDGES, LINE_PITCH, ROWS, Sheet
from blobproc_assets_tests.derive.tei.typeset import generate_prose

PROSE = "\n".join(generate_prose(8)[start : start + 48].strip() for start in range(0, 384, 48)) + "."
OUTPUT = "\n".join(f"{name:<14}{depth:>7}{speed:>9}" for name, depth, speed in ROWS)
FUNCTION_ROWS = [
    ["Function", "Result"],
    ["depth()", "distance to the bed"],
    ["speed()", "mean of the readings"],
    ["width()", "distance between banks"],
    ["slope()", "fall of the water level"],
]


def add_monospaced_rows(sheet, rows):
    for row in rows:
        sheet.y += LINE_PITCH + 4
        for x, text in zip(EDGES, row, strict=False):
            sheet.put_text(x + 3, sheet.y - 4, text, "cour")
    return sheet


def draw_column_borders(sheet, top, edges):
    for x in edges:
        sheet.page.draw_line((x, top), (x, sheet.y), width=0.5)


@pytest.mark.parametrize("is_shaded", [False, True])
def test_console_output_is_a_code_block(is_shaded):
    sheet = Sheet().add_text(PROSE)
    if is_shaded:
        sheet.page.draw_rect((65, sheet.y, 410, sheet.y + 50), color=None, fill=0.9)
    blocks = sheet.add_text(OUTPUT, font="cour").read_blocks()
    assert blocks[1:] == [CodeBlock(OUTPUT)]


def test_console_output_that_fills_its_page_is_not_a_table():
    assert Sheet().add_text(f"> print(flow)\n{OUTPUT}", font="cour").read_tables() == []


def test_monospaced_table_with_a_caption_is_a_table():
    sheet = Sheet().add_text(PROSE).add_text("Table 1. Flow").add_text(OUTPUT, font="cour")
    assert sheet.read_tables() == [Table(ROWS)]


def test_monospaced_cells_below_a_ruled_header_are_a_table():
    sheet = Sheet().add_text(PROSE).add_rule().add_rows(ROWS[:1]).add_rule()
    assert add_monospaced_rows(sheet, ROWS[1:]).add_rule().read_tables() == [Table(ROWS)]


def test_monospaced_cells_in_a_grid_are_a_table():
    sheet = Sheet().add_text(PROSE).add_rule()
    top = sheet.y
    for row in ROWS:
        add_monospaced_rows(sheet, [row]).add_rule()
    draw_column_borders(sheet, top, EDGES)
    assert sheet.read_tables() == [Table(ROWS)]


def test_index_with_leaders_is_not_a_table():
    entries = [[f"gauge_{index}", ". " * 12, str(index * 37 % 90 + 1)] for index in range(12)]
    assert Sheet().add_rows(entries, (70, 130, 215, 250)).read_tables() == []


def test_leaders_before_several_columns_of_values_are_in_a_table():
    rows = [[f"Site {index}", str(index + 10), str(index * 7)] for index in range(12)]
    sheet = Sheet().add_rows([[f"{name} {'.' * 30}", *values] for name, *values in rows])
    assert sheet.read_tables() == [Table(rows)]


def test_framed_plot_with_a_horizontal_axis_is_not_a_table():
    rows = [
        ["Depth", None, None, None, "Ford"],
        ["0.0", "0.2", "0.4", "0.6", ""],
        ["Speed", None, None, None, None],
    ]
    assert Sheet().add_rows(rows, range(70, 400, 60), is_grid=True).read_tables() == []


def test_blank_questionnaire_with_a_numbered_scale_is_a_table():
    rows = [["Topic", "1", "2", "3", "4"], *([name, "", "", "", ""] for name, *_ in ROWS[1:])]
    assert Sheet().add_rows(rows, range(70, 400, 60), is_grid=True).read_tables() == [Table(rows)]


def test_lowercase_identifiers_start_rows_without_rules_between_them():
    sheet = Sheet()
    top = sheet.y
    sheet.add_ruled_table(FUNCTION_ROWS, EDGES[:2] + EDGES[3:], padding=0).y -= 6
    draw_column_borders(sheet, top, EDGES[:2] + EDGES[3:])
    assert sheet.read_tables() == [Table(FUNCTION_ROWS)]


def test_subheading_of_a_ruled_group_is_a_row():
    sheet, groups = Sheet().add_rule().add_rows(ROWS[:1]).add_rule(), []
    for name in ("North", "South", "West"):
        groups += (group := [[name, "", ""], *ROWS[1:]])
        sheet.add_rows(group).add_rule()
    draw_column_borders(sheet, 100, EDGES)
    assert sheet.read_tables() == [Table([ROWS[0], *groups])]


def test_running_head_above_a_grid_is_not_its_header():
    sheet = Sheet().add_rows([["River Manual", "", "Page 12"]])
    sheet.y += 10
    assert sheet.add_rows(ROWS, is_grid=True).read_tables() == [Table(ROWS)]


def test_section_between_a_page_rule_and_a_grid_is_not_in_the_table():
    sheet = Sheet().add_rule().add_rows([["Flow", "Gauges of the lower basin"]], (70, 110, 410))
    sheet.add_text("The observers read each of the gauges in the morning.").y += 12
    top = sheet.add_rule().y
    for row in ROWS:
        sheet.add_rows([row]).add_rule()
    draw_column_borders(sheet, top, EDGES[1:-1])
    assert sheet.read_tables() == [Table(ROWS)]


def test_check_mark_of_tex_is_in_the_row_that_it_hangs_into():
    sheet = (
        Sheet().add_text("Table 1. Gauges").add_rule().add_rows([["Station", "Since", "Staffed"]]).add_rule()
    )
    for name, *_ in ROWS[1:]:
        sheet.put_text(EDGES[2] + 3, sheet.y + 1.5, "\xd6", "symb")
        sheet.add_rows([[name, "1990", ""]], padding=0)
    for xref, _, _, font_name, *_ in sheet.add_rule().page.get_fonts():
        if font_name == "Symbol":
            sheet.document.xref_set_key(xref, "BaseFont", "/CMSY10")
            sheet.document.xref_set_key(xref, "Encoding", "<</Differences [214 /radical]>>")
    assert [row[2] for row in sheet.read_tables()[0].rows] == ["Staffed", "√", "√", "√"]


def test_numbered_headings_below_a_table_caption_are_not_a_table():
    rows = [["2.3", "Gauges"], ["Each has a staff.", None], ["2.3.1", "Readings at the fords and the weirs"]]
    assert Sheet().add_text("Table 1. Flow").add_rows(rows, (70, 110, 410)).read_tables() == []


def test_subsection_heading_between_a_page_rule_and_a_grid_is_not_in_the_table():
    sheet = Sheet().add_rule().put_text(73, 118, "2.3", "hebo").put_text(98, 118, "Gauges", "hebo")
    top = sheet.y = 125
    for row in ROWS:
        sheet.add_rule().add_rows([row])
    draw_column_borders(sheet.add_rule(), top, EDGES[1:-1])
    assert sheet.read_tables() == [Table(ROWS)]


def test_justified_lines_below_a_table_caption_are_not_a_table():
    rows = [["The", "gauges", "stand"], ["on", "either", "bank"]]
    assert Sheet().add_text("Table 1. Flow").add_rows(rows, padding=0).read_tables() == []


def test_monospaced_page_with_a_proportional_running_head_has_no_table():
    sheet = Sheet().put_text(70, 50, "River Manual")
    assert sheet.add_text(OUTPUT, font="cour").read_tables() == []


def test_word_that_overflows_its_cell_is_not_joined_to_the_next_cell():
    rows = [["Station", "Depth", "Speed"], ["Northumberlandshire", "1.5", "0.42"], ["Ford", "3.25", "0.08"]]
    assert Sheet().add_rows(rows, (70, 130, 200, 270), is_grid=True).read_tables() == [Table(rows)]
