import pymupdf
import pytest

from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.lines import _PLAIN_TEXT
from blobproc_assets.derive.layout.text_flow import (
    MARK_END,
    MARK_START,
    is_superscript,
    mark_runs,
    unwrap_lines,
)
from blobproc_assets.derive.text_normalization import LOOSE_ACCENTS, normalize_text
from blobproc_assets_tests.derive.tei.typeset import PaperBuilder, generate_prose, read_layouts


def read_block_texts(paper):
    return [unwrap_lines(block.text) for block in analyze_layout(paper.read_pages()).blocks]


def test_line_has_position_and_styled_runs():
    (line,) = (
        PaperBuilder()
        .add_line(100, 200, '<b>Müller</b> & "sons" wrote <i>this</i><sup>12</sup>')
        .read_pages()[0]
        .lines
    )
    assert line.text == 'Müller & "sons" wrote this12'
    assert round(line.left) == 100
    assert round(line.y) == 200
    assert line.style.size == 10
    styles = [(style.bold, style.italic, style.superscript) for _, style in line.runs]
    assert styles == [(True, False, False), (False, False, False), (False, True, False), (False, False, True)]


def test_leading_superscript_is_detected():
    (line,) = PaperBuilder().add_line(100, 200, "<sup>2</sup>University of Jos").read_pages()[0].lines
    assert mark_runs([line], is_superscript) == f"{MARK_START}2{MARK_END}University of Jos"
    assert line.y == pytest.approx(200, abs=1)


def test_raised_tex_accent_is_composed_with_capital():
    assert (
        PaperBuilder().add_line(100, 200, "ANNA M<sup>¨</sup>ULLER").read_pages()[0].lines[0].text
        == "ANNA MÜLLER"
    )


def test_raised_ring_after_final_number_is_kept():
    (line,) = PaperBuilder().add_line(100, 200, "an angle of 25<sup>˚</sup>").read_pages()[0].lines
    assert line.text == "an angle of 25˚"


def test_text_that_names_ocr_font_keeps_font_sizes():
    paper = PaperBuilder().add_line(60, 200, "Fonts", 11).add_line(60, 220, "The layer uses GlyphLessFont.")
    assert [line.style.size for line in paper.read_pages()[0].lines] == [11, 10]


def test_plain_characters_need_no_normalization():
    plain_text = "".join(filter(_PLAIN_TEXT.fullmatch, map(chr, range(0x10000))))
    assert normalize_text(plain_text) == plain_text
    assert LOOSE_ACCENTS.isdisjoint(plain_text)


def test_repeated_table_cell_is_not_removed_as_running_head():
    paper = PaperBuilder()
    for page in range(3):
        for y in range(40, 820, 20):
            (paper.add_page() if page and y == 40 else paper).add_line(300, y, "Approved")
    assert " ".join(read_block_texts(paper)).count("Approved") == 3 * 39


@pytest.mark.parametrize(
    ("code_points", "expected"),
    [(["f731", "f739"], "19"), (["093f", "0915"], "\u0915\u093f")],
    ids=["old-style digits", "vowel sign before consonant"],
)
def test_typesetting_forms_are_converted(code_points, expected):
    document = pymupdf.open()
    document.new_page().insert_text((72, 72), "AB")
    cmap = document.get_new_xref()
    document.update_object(cmap, "<<>>")
    mappings = "2 beginbfchar <41> <{}> <42> <{}> endbfchar".format(*code_points)
    document.update_stream(cmap, f"1 begincodespacerange <00> <ff> endcodespacerange {mappings}".encode())
    document.xref_set_key(document[0].get_fonts()[0][0], "ToUnicode", f"{cmap} 0 R")
    assert read_layouts(pymupdf.open(stream=document.tobytes()))[0].lines[0].text == expected


def test_rotated_text_is_separated_from_lines():
    document = pymupdf.open()
    document.new_page().insert_text((30, 500), "arXiv:2101.00001v1", rotate=90)
    (page,) = read_layouts(document)
    assert page.lines == []
    assert page.rotated_text == ["arXiv:2101.00001v1"]


def test_running_heads_and_page_numbers_are_removed():
    paper = PaperBuilder().add_paragraph(generate_prose(330))
    assert len(paper.page_lines) > 3
    for page in range(len(paper.page_lines)):
        paper.add_line(60, 50, "Okafor and Wei" if page % 2 else f"River Studies 12 (2020) {page}", 8, page)
        paper.add_line(290, 800, str(101 + page), 8, page)
    assert " ".join(read_block_texts(paper)) == generate_prose(330)


@pytest.mark.parametrize("interval", [1, 5])
def test_line_numbers_are_removed(interval):
    paper = PaperBuilder(spacing=2).add_paragraph(generate_prose(70), 12)
    positions = [(page, y) for page, lines in enumerate(paper.page_lines) for _, y, _, _ in lines]
    for number, (page, y) in enumerate(positions, 1):
        if number % interval == 0:
            paper.add_line(40 - 5 * len(str(number)), y, str(number), 10, page)
    assert " ".join(read_block_texts(paper)) == generate_prose(70)


def test_row_numbers_of_a_list_are_kept():
    paper = PaperBuilder()
    for number in range(1, 13):
        paper.add_line(90, 200 + 16 * number, str(number))
        paper.add_line(130, 200 + 16 * number, "Cargo vessel at the northern berth")
    numbers = [int(word) for word in " ".join(read_block_texts(paper)).split() if word.isdecimal()]
    assert numbers == list(range(1, 13))


def test_interleaved_columns_are_sorted_by_column():
    paper = PaperBuilder()
    for row in range(12):
        paper.add_line(60, 200 + 12 * row, f"left column of running text, row {row}")
        paper.add_line(320, 200 + 12 * row, f"right column of running text, row {row}")
    left, right = read_block_texts(paper)
    assert left.count("left") == 12
    assert right.count("right") == 12


def test_line_fragments_are_joined_in_either_order():
    paper = (
        PaperBuilder()
        .add_line(60, 200, "2.1")
        .add_line(95, 200, "Sampling")
        .add_line(93, 300, "at dawn")
        .add_line(60, 300, "Floods")
    )
    assert read_block_texts(paper) == ["2.1 Sampling", "Floods at dawn"]


def test_drop_capital_is_joined_to_word():
    paper = PaperBuilder().add_line(60, 222, "R", 36).add_line(86, 200, "ivers carry sand to the sea.")
    assert read_block_texts(paper) == ["Rivers carry sand to the sea."]


@pytest.mark.parametrize("options", [{"indent": 12, "space_after": 0}, {"space_after": 8}])
def test_indent_or_gap_separates_paragraphs(options):
    paper, paragraphs = PaperBuilder(), [generate_prose(6, seed) for seed in range(3)]
    for paragraph in paragraphs:
        paper.add_paragraph(paragraph, **options)
    assert read_block_texts(paper) == paragraphs


def test_unwrap_lines_joins_hyphenated_words_and_ranges():
    assert unwrap_lines("sedi-\nment in\n12–\n19 rivers\n河\n流") == "sediment in 12–19 rivers 河流"


@pytest.mark.parametrize("font", ["Odd#22Name", "Odd#3EName", "Odd#3CName"])
def test_markup_in_font_name_does_not_affect_line_bounds(font):
    document = pymupdf.open()
    page = document.new_page()
    page.insert_text((72, 72), "A short line", fontname="cour")
    page.insert_text((72, 144), "A line that is a good deal longer", fontname="helv")
    number = next(font_entry[0] for font_entry in page.get_fonts() if font_entry[3] == "Courier")
    document.update_object(number, f"<</Type/Font/Subtype/Type1/BaseFont/{font}>>")
    first, second = read_layouts(pymupdf.open(stream=document.tobytes()))[0].lines
    assert first.text == "A short line"
    assert second.text == "A line that is a good deal longer"
    assert first.right < 160 < second.right


@pytest.mark.parametrize("font", ["Odd#22Name", "Odd#0AName"])
def test_markup_in_font_name_of_later_run_does_not_truncate_line(font):
    document = pymupdf.open()
    page = document.new_page()
    page.insert_text((72, 72), "First ", fontname="helv")
    page.insert_text((72 + pymupdf.get_text_length("First "), 72), "second", fontname="cour")
    number = next(font_entry[0] for font_entry in page.get_fonts() if font_entry[3] == "Courier")
    document.update_object(number, f"<</Type/Font/Subtype/Type1/BaseFont/{font}>>")
    (line,) = read_layouts(pymupdf.open(stream=document.tobytes()))[0].lines
    assert line.text == "First second"
