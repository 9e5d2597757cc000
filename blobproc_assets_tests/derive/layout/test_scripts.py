"""Layout of scripts that run from right to left, or have no spaces."""

import pymupdf

from blobproc_assets_tests.derive.layout.documents import convert_to_markdown
from blobproc_assets_tests.derive.layout.table_sheet import Sheet

HEBREW_FONT = pymupdf.Font(script=pymupdf.mupdf.UCDN_SCRIPT_HEBREW)


def put_right_aligned(page, right, y, text):
    """Draw `text` in visual order, which reverses Hebrew."""
    font, glyphs = (pymupdf.Font("helv"), text) if text.isascii() else (HEBREW_FONT, text[::-1])
    writer = pymupdf.TextWriter(page.rect)
    writer.append((right - font.text_length(glyphs, 10), y), glyphs, font, 10)
    writer.write_text(page)


def convert_chinese_lines(lines):
    document = pymupdf.open()
    page = document.new_page()
    for index, line in enumerate(lines):
        page.insert_text((60, 200 + 26 * index), line, fontname="china-s", fontsize=12)
    return convert_to_markdown(document)


def test_hebrew_table_starts_at_its_right_column():
    rows = [["תחנה", "עומק", "זרימה"], ["נהר", "12", "3"], ["אגם", "45", "6"]]
    sheet = Sheet().add_rows([[""] * 3] * 3, (100, 200, 300, 400), is_grid=True)
    for row_index, row in enumerate(rows):
        for column_index, text in enumerate(row):
            put_right_aligned(sheet.page, 395 - 100 * column_index, 112 + 17 * row_index, text)
    assert [table.rows for table in sheet.read_tables()] == [rows]


def test_hebrew_items_start_with_the_number_on_their_right():
    document = pymupdf.open()
    page = document.new_page()
    for y, label, text in ((200, ".1", "מדידה"), (213, ".2", "חישוב")):
        put_right_aligned(page, 500, y, label)
        put_right_aligned(page, 488, y, text)
    assert convert_to_markdown(document) == "1. מדידה\n2. חישוב\n"


def test_widely_spaced_chinese_lines_are_one_paragraph():
    lines = ["观测人员每天早晨在上游的渡口测量河水的深度和流", "速并把结果记入日志。"]
    assert convert_chinese_lines(lines) == "".join(lines) + "\n"


def test_first_of_several_check_boxes_is_not_a_bullet():
    assert convert_chinese_lines(["□是□否"]) == "□是□否\n"
