import pytest

from blobproc_assets_tests.derive.layout.documents import add_lines, read_texts
from blobproc_assets_tests.derive.tei.typeset import PaperBuilder, generate_prose


@pytest.mark.parametrize(
    "lines",
    [
        [(60, 45, "314"), (450, 45, "River Studies")],
        [(400, 800, "Rivers and Lakes | 155")],
        [(290, 800, "ix")],
        [(290, 720, "A-11")],
        [(270, 800, "Page 3 of 9")],
    ],
)
def test_numbered_head_is_removed_from_one_page_document(lines):
    paper = PaperBuilder().add_paragraph(generate_prose(6))
    for x, y, text in lines:
        paper.add_line(x, y, text, 8)
    assert read_texts(paper) == [generate_prose(6)]


@pytest.mark.parametrize("text", ["Delta Research Institute, 12 Quay Street", "<sup>1</sup>Read at noon."])
def test_last_line_of_one_page_document_is_kept(text):
    paper = PaperBuilder().add_paragraph(generate_prose(6)).add_line(60, 800, text, 8)
    assert len(read_texts(paper)) == 2


def test_total_under_a_column_of_amounts_is_kept():
    paper = PaperBuilder().add_paragraph(generate_prose(6))
    for y, name, amount in ((700, "Sand", "120"), (730, "Gravel", "130"), (790, "Total", "250")):
        paper.add_line(60, y, name).add_line(500, y, amount)
    assert "Total 250" in read_texts(paper)


def build_pages(page_count):
    paper = PaperBuilder()
    for index in range(page_count):
        (paper.add_page() if index else paper).add_line(60, 400, generate_prose(1, index))
    return paper


def test_source_line_on_two_of_many_pages_is_kept():
    paper = build_pages(8)
    for page, label in ((1, "Depth at noon"), (4, "Speed at dusk")):
        paper.add_line(60, 775, label, 8, page).add_line(60, 785, "Source: own data", 8, page)
    assert " ".join(read_texts(paper)).count("Source: own data") == 2


def test_form_label_on_every_page_is_kept_but_margin_note_is_removed():
    paper = build_pages(5)
    for page in range(5):
        paper.add_line(60, 300, "Signature", 10, page).add_line(10, 350, "Preprint", 8, page)
    texts = read_texts(paper)
    assert texts.count("Signature") == 5
    assert "Preprint" not in texts


def test_chapter_numbers_at_one_height_are_kept():
    paper = build_pages(8)
    for page in range(0, 8, 2):
        paper.add_line(60, 70, f"Chapter {page + 1}", 20, page)
    assert " ".join(read_texts(paper)).count("Chapter") == 4


def test_numbered_heading_on_every_page_is_kept():
    paper = build_pages(4)
    for page in range(4):
        paper.add_line(60, 100, f"Exercise {page + 1}", 16, page)
    assert " ".join(read_texts(paper)).count("Exercise") == 4


def test_repeated_line_below_other_text_is_kept():
    paper = build_pages(4)
    for page, name in enumerate(["Okafor", "Lindqvist", "Moreau", "Tanaka"]):
        paper.add_line(60, 45, "Water Board", 8, page)
        paper.add_line(60, 100, name, 10, page).add_line(60, 130, "Due on receipt", 10, page)
    text = " ".join(read_texts(paper))
    assert text.count("Due on receipt") == 4
    assert "Water Board" not in text


def build_book(heads):
    paper = PaperBuilder()
    for index, head in enumerate(heads):
        (paper.add_page() if index else paper).add_line(60, 80, head, 9)
        paper.y = 110
        paper.add_paragraph(generate_prose(12, index))
    return paper


def test_running_head_of_a_one_page_section_is_removed():
    heads = ["1.1 Sources"] * 7 + ["1.2 Springs"] + ["1.3 Mouths"] * 2
    assert set(read_texts(build_book(heads))).isdisjoint(heads)


def test_repeated_label_at_the_top_of_the_text_area_is_kept():
    paper = PaperBuilder()
    for index in range(14):
        if index:
            paper.add_page()
        if index % 4 == 0:
            paper.add_line(60, 102, "Field notes", 9)
            paper.y = 130
        paper.add_paragraph(generate_prose(12, index))
    assert " ".join(read_texts(paper)).count("Field notes") == 4


def test_repeated_title_of_slides_with_short_lines_is_kept():
    paper = PaperBuilder(size=(363, 272))
    for index in range(12):
        if index:
            paper.add_page()
        if index % 4:
            add_lines(paper, 20, 60, [generate_prose(1, 10 * index + row)[:50] for row in range(8)])
        else:
            add_lines(paper.add_line(12, 19, "Agenda", 14.3), 20, 100, ["Sand", "Gravel", "Clay"])
    assert read_texts(paper).count("Agenda") == 3
