from itertools import permutations

import pytest

from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine
from blobproc_assets_tests.derive.layout.documents import add_lines, read_texts
from blobproc_assets_tests.derive.tei.typeset import PaperBuilder


def add_text_box(paper, name, x, y, size=10):
    return add_lines(
        paper,
        x,
        y,
        [f"{name} has three lines of text in", "which observers measure depth", "and speed in spring."],
        size,
    )


def read_first_words(paper):
    return [text.split()[0] for text in read_texts(paper)]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_slide_is_read_from_title_to_last_column_in_any_stream_order(order):
    paper = PaperBuilder(size=(842, 595))
    for index in order:
        add_text_box(paper, f"Column{index}", 60 + 250 * index, 250)
    paper.add_line(60, 100, "Title across all of the three columns that are on this wide slide", 26)
    assert read_first_words(paper) == ["Title", "Column0", "Column1", "Column2"]


def test_caption_drawn_last_is_read_at_its_position():
    paper = PaperBuilder()
    for name, x, y in (("First", 60, 100), ("Second", 60, 400), ("Third", 320, 100), ("Fourth", 320, 400)):
        add_text_box(paper, name, x, y)
    paper.add_line(60, 350, "Figure 1. The basin.", 8)
    assert read_first_words(paper) == ["First", "Figure", "Second", "Third", "Fourth"]


def test_columns_drawn_in_two_parts_are_read_whole():
    paper, line = PaperBuilder(), "the observers measure depth and speed at"
    for y, ending in ((200, line), (236, "the end.")):
        for x, name in ((60, "left"), (320, "right")):
            add_lines(paper, x, y, [f"{name} {line}", line, ending])
    names = [word for word in " ".join(read_texts(paper)).split() if word in ("left", "right")]
    assert names == ["left", "left", "right", "right"]


def test_sidebar_in_small_print_follows_main_column():
    paper = PaperBuilder()
    add_lines(
        paper,
        200,
        100,
        ["Main text of the page, in a wide column that runs on to the right margin of it"] * 3 + ["end."],
    )
    assert read_first_words(add_text_box(paper, "Sidebar", 40, 100, size=7)) == ["Main", "Sidebar"]


def test_contents_entries_keep_their_page_numbers():
    paper = PaperBuilder()
    for row, name in enumerate(["Rivers", "Lakes", "Deltas"]):
        paper.add_line(60, 200 + 30 * row, f"<b>{name}</b>").add_line(500, 200 + 30 * row, str(4 * row + 3))
    paper.add_line(60, 150, "<b>Contents</b>", 16)
    assert read_texts(paper) == ["Contents", "Rivers 3", "Lakes 7", "Deltas 11"]


def test_right_to_left_columns_are_read_from_the_right():
    style = Style.intern("Serif", 10)
    lines = [
        StyledLine(text, [(text, style)], style, left, left + 200, 100 + 12 * row, 1)
        for text, left in (("שמאל", 60), ("ימין", 320))
        for row in range(4)
    ]
    blocks = analyze_layout([PageLayout(1, 595, 842, lines, [])]).blocks
    assert [block.lines[0].text for block in blocks] == ["ימין", "שמאל"]


def test_vertical_lines_are_read_from_the_right():
    style = Style.intern("Mincho", 10)
    lines = [
        StyledLine(character, [(character, style)], style, left, left + 10, 100 + 10 * row, 1)
        for text, left in (("山川草木", 500), ("春夏秋冬", 460))
        for row, character in enumerate(text)
    ]
    blocks = analyze_layout([PageLayout(1, 595, 842, lines, [])]).blocks
    assert [block.text[0] for block in blocks] == ["山", "春"]


def test_rows_inside_the_left_column_do_not_interrupt_it():
    paper = PaperBuilder().add_line(60, 300, "Shallow").add_line(60, 140, "Deep")
    for y, name, value in ((400, "Mean", "high"), (430, "Range", "wide")):
        paper.add_line(60, y, name).add_line(200, y, value)
    paper.add_line(60, 500, "End of the left column.").add_line(
        320, 140, "The right column has one sentence only."
    )
    assert read_texts(paper)[-1] == "The right column has one sentence only."
