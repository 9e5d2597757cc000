import pytest

from blobproc_assets_tests.derive.layout.documents import add_lines, convert_to_markdown, read_headings
from blobproc_assets_tests.derive.tei.typeset import TITLE, PaperBuilder, generate_prose


def build_report(*headings):
    paper = PaperBuilder()
    for text, size in headings:
        paper.add_heading(text, size).add_paragraph(generate_prose(3))
    return paper


def test_levels_follow_font_sizes():
    paper = build_report(("Rivers", 18), ("Sources", 14), ("Springs", 11), ("Mouths", 14), ("Lakes", 18))
    assert [level for level, _ in read_headings(paper)] == [1, 2, 3, 2, 1]


def test_levels_follow_numbers_in_one_style():
    paper = build_report(("1 Rivers", 12), ("1.1 Sources", 12), ("1.1.1 Springs", 12), ("2 Lakes", 12))
    assert [level for level, _ in read_headings(paper)] == [1, 2, 3, 1]


def test_levels_follow_outline_in_one_style():
    paper = build_report(("Rivers", 12), ("Springs", 12), ("Lakes", 12))
    outline = [(1, "Rivers", 0), (2, "Springs", 0), (1, "Lakes", 0)]
    assert [level for level, _ in read_headings(paper, outline=outline)] == [1, 2, 1]


def test_title_is_level_one_and_byline_is_not_a_heading():
    paper = PaperBuilder().add_paragraph("<b>RESEARCH ARTICLE</b>", 20).add_front_matter()
    paper.add_heading("Abstract", 14).add_paragraph(generate_prose()).add_sections(["Introduction"])
    assert read_headings(paper.add_references(), title=TITLE) == [
        (1, TITLE),
        (2, "Abstract"),
        (2, "Introduction"),
        (2, "References"),
    ]


def test_repeated_slide_title_is_a_heading_on_each_slide():
    paper, titles = PaperBuilder(size=(842, 595)), ["Aims", "Findings", "Findings", "Outlook"]
    for index, title in enumerate(titles):
        (paper.add_page() if index else paper).add_line(60, 50, title, 32)
        add_lines(
            paper, 60, 200, ["• Sand moves with each spring flood", "• Gravel stays for many years"], 18
        )
    assert read_headings(paper) == [(1, title) for title in titles]


def test_title_of_slide_with_only_a_table_is_a_heading():
    title = "Depth and speed at each of the stations"
    paper = PaperBuilder(size=(842, 595)).add_line(60, 100, title, 26)
    for row, name in enumerate(["Station", "Upper weir", "Lower weir", "Old mill", "Delta"]):
        for x, text in ((60, f"{name} of the main river channel"), (350, f"{row}.5"), (500, f"1{row}.2")):
            paper.add_line(x, 200 + 20 * row, text)
    assert convert_to_markdown(paper.build_pdf()).startswith(f"# {title}\n\n|")


def test_bold_line_above_short_list_is_a_heading():
    paper = PaperBuilder().add_paragraph(generate_prose()).add_heading("Equipment", 10)
    assert read_headings(paper.add_paragraph("• Sieve").add_paragraph("• Scale")) == [(1, "Equipment")]


@pytest.mark.parametrize("number", ["4", "Chapter 4"])
def test_chapter_number_joins_title(number):
    paper = PaperBuilder().add_paragraph(number, 30).add_heading("Deltas", 20).add_paragraph(generate_prose())
    assert read_headings(paper) == [(1, f"{number} Deltas")]


def test_wrapped_heading_is_one_heading():
    paper = add_lines(PaperBuilder(), 60, 100, ["Why", "rivers move their sand", "To The Sea"], 24)
    paper.y = 170
    assert read_headings(paper.add_paragraph(generate_prose())) == [
        (1, "Why rivers move their sand To The Sea")
    ]


def test_widely_spaced_heading_lines_are_joined():
    paper = PaperBuilder().add_paragraph("<b>Sediment in rivers and</b>", 14, space_after=10)
    paper.add_paragraph("<b>Upland Lakes</b>", 14).add_paragraph(generate_prose())
    assert read_headings(paper) == [(1, "Sediment in rivers and Upland Lakes")]


def test_unnumbered_heading_is_below_subsection_but_references_are_not():
    paper = build_report(("1 Rivers", 12), ("1.1 Sources", 12), ("Springs", 12), ("References", 12))
    assert [level for level, _ in read_headings(paper)] == [1, 2, 3, 1]


@pytest.mark.parametrize(
    "lines",
    [
        ["<i>“The water rose in the night.” (P7)</i>"],
        ["1. Label four bags", "2. Weigh the sand", "3. Close the bags"],
        ["<b>Figure 2. Depth by month</b>"],
        ["<b>Note:</b>"],
    ],
)
def test_quotation_list_and_label_are_not_headings(lines):
    paper = PaperBuilder().add_paragraph(generate_prose())
    for line in lines:
        paper.add_paragraph(line)
    assert read_headings(paper.add_paragraph(generate_prose())) == []


def test_axis_title_is_not_a_heading():
    paper = PaperBuilder().add_paragraph(generate_prose(12)).add_line(200, 300, "<b>Depth by month</b>", 11)
    assert read_headings(add_lines(paper, 200, 320, ["30", "20", "10"], 8)) == []


def test_numbered_sentences_in_italics_are_not_headings():
    paper = PaperBuilder().add_sections(["Introduction"])
    for number in (1, 2):
        paper.add_paragraph(f"<i>{number}. The gauge is sound at every depth.</i>")
        paper.add_paragraph(generate_prose(4, number))
    assert read_headings(paper) == [(1, "Introduction")]


def test_subsection_number_overrides_an_outline_entry_of_the_same_title():
    paper = PaperBuilder().add_sections(["1 Rivers", "1.1 Sites", "1.2 Summary", "2 Summary"])
    outline = [(1, "Summary", 1), (1, "Rivers", 1), (2, "Sites", 1)]
    assert [level for level, _ in read_headings(paper, outline=outline)] == [1, 2, 2, 1]


def test_one_long_line_in_small_print_does_not_make_short_lines_headings():
    paper = PaperBuilder().add_paragraph("Printed on recycled paper in Delft", 6)
    for day in range(1, 13):
        paper.add_paragraph(f"Walk to the gauge on day {day}", 11, space_after=12)
    assert read_headings(paper) == []


@pytest.mark.parametrize(
    ("lines", "expected_headings"),
    [
        (["The basin has three", "dams and nine", "wells."], [(1, "Key facts")]),
        (["Three dams and", "nine wells"], [(1, "Key facts")]),
        (["Delta Institute", "Delft, Netherlands"], []),
    ],
)
def test_bold_phrase_in_a_sidebar_is_a_heading_only_above_prose(lines, expected_headings):
    paper = PaperBuilder().add_paragraph(generate_prose(9)).add_line(400, 300, "<b>Key facts</b>", 8)
    for index, text in enumerate(lines):
        paper.add_line(400, 316 + 10 * index, text, 8)
    assert read_headings(paper) == expected_headings


@pytest.mark.parametrize("text", ["2.6 .INCLUDE", "2.6 <stdio.h>", "2.6 MD4", "2.6 The case x = 1"])
def test_bold_subsection_is_a_heading_whatever_its_wording(text):
    assert read_headings(build_report(("2.5 Sites", 12), (text, 12))) == [(1, "2.5 Sites"), (1, text)]


def test_bookmarked_block_is_a_heading_whatever_its_wording():
    titles = ["<gauge unit=m>", "read/2"]
    outline = [(1, title, 0) for title in titles]
    paper = build_report(*((title, 10) for title in titles))
    assert read_headings(paper, outline=outline) == [(1, title) for title in titles]


@pytest.mark.parametrize(("heading_count", "is_heading"), [(4, True), (1, False)])
def test_lowercase_phrase_is_a_heading_only_in_an_established_style(heading_count, is_heading):
    titles = [*["Rivers", "Lakes", "Springs", "Deltas"][:heading_count], "gauge_log"]
    assert ((1, "gauge_log") in read_headings(build_report(*((title, 14) for title in titles)))) == is_heading


@pytest.mark.parametrize("label", ["Warning:", "Tip", "Copyright © 2019 Water Board"])
def test_admonition_label_and_copyright_notice_are_not_headings(label):
    paper = build_report(("Rivers", 12), (label, 12), ("Lakes", 12))
    assert read_headings(paper) == [(1, "Rivers"), (1, "Lakes")]


def test_centred_author_and_date_are_not_headings():
    paper = PaperBuilder().add_paragraph(TITLE, 17, centred=True)
    paper.add_paragraph("Maria Okafor", 12, centred=True, space_after=10)
    paper.add_paragraph("February 6, 2023", 12, centred=True, space_after=24)
    assert read_headings(paper.add_paragraph(generate_prose()), title=TITLE) == [(1, TITLE)]


def test_title_is_the_only_heading_of_a_cover():
    paper = PaperBuilder().add_heading(TITLE, 24).add_heading("Second edition", 18)
    paper.add_paragraph("Printed for the Water Board")
    for seed, title in enumerate(["Rivers", "Lakes"]):
        paper.add_page().add_heading(title, 14).add_paragraph(generate_prose(6, seed))
    assert read_headings(paper, title=TITLE) == [(1, TITLE), (2, "Rivers"), (2, "Lakes")]


def test_chapter_label_on_two_lines_joins_title():
    paper = PaperBuilder().add_line(60, 100, "<b>CHAPTER</b>").add_line(60, 124, "<b>FIVE</b>", 14)
    paper.y = 150
    paper.add_heading("DELTAS", 14).add_paragraph(generate_prose())
    assert read_headings(paper) == [(1, "CHAPTER FIVE DELTAS")]


def test_large_bold_line_above_lowercase_entries_is_a_heading():
    paper = PaperBuilder().add_paragraph(generate_prose())
    for title in ("Gauges", "Sieves"):
        paper.add_heading(title, 12).add_paragraph("calibrate once a year")
    assert read_headings(paper) == [(1, "Gauges"), (1, "Sieves")]


def test_contents_entry_without_leader_is_not_a_heading():
    paper = PaperBuilder().add_paragraph("1.1 Sources . . . . . . . . 2").add_heading("2 Lakes", 10)
    paper.add_paragraph("2.1 Shores . . . . . . . . 9")
    assert read_headings(paper.add_sections(["1 Rivers"])) == [(1, "1 Rivers")]


@pytest.mark.parametrize(
    "line",
    [
        "<b>Station:</b> <i>Old mill</i>",
        "<b>Check these parts of the gauge before the first reading of each day:</b>",
    ],
)
def test_lead_in_is_not_a_heading(line):
    paper = PaperBuilder()
    for seed in range(2):
        paper.add_paragraph(line).add_paragraph(generate_prose(4, seed))
    assert read_headings(paper) == []
