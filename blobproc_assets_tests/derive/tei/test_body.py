import pytest

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.layout.text_flow import MARK_END, MARK_START, remove_markers
from blobproc_assets.derive.tei.body.callouts import CalloutFinder
from blobproc_assets.derive.tei.model import ArticleBody, ArticleSection, Caption, Footnote, Person, Reference
from blobproc_assets_tests.derive.tei.typeset import PaperBuilder, generate_prose, get_body_text, get_headings


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_paragraphs_are_joined_across_columns_and_pages(columns):
    paper, paragraph = (
        PaperBuilder().add_front_matter().set_columns(columns),
        generate_prose(130).replace(".", ",").lower().capitalize() + " ends.",
    )
    article = (
        paper.add_heading("Introduction")
        .add_paragraph(paragraph)
        .add_sections(["Methods"])
        .add_references()
        .read_article()
    )
    assert article.body.sections[0] == ArticleSection("Introduction", paragraphs=[paragraph])


def test_section_number_is_split_from_heading():
    article = (
        PaperBuilder()
        .add_front_matter()
        .add_sections(["1. Setting", "1.1 Two basins", "IV. Floods", "B. Droughts"])
        .add_references()
        .read_article()
    )
    actual = [(section.number, section.head) for section in article.body.sections]
    assert actual == [("1", "Setting"), ("1.1", "Two basins"), ("IV", "Floods"), ("", "B. Droughts")]


def test_consecutive_headings_are_separate():
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_sections(["Introduction"])
        .add_paragraph("<b>Materials and methods</b>", space_after=0)
    )
    article = (
        paper.add_paragraph("<b>Sites</b>", space_after=0)
        .add_paragraph(generate_prose())
        .add_references()
        .read_article()
    )
    assert get_headings(article) == ["Introduction", "Materials and methods", "Sites"]


@pytest.mark.parametrize("tag", ["b", "i"])
def test_run_in_heading_is_split_from_paragraph(tag):
    paper = PaperBuilder().add_front_matter().add_sections(["Methods"])
    for prefix in ("Field sites", "Proof", "Sieving"):
        paper.add_paragraph(f"<{tag}>{prefix}.</{tag}> {generate_prose()}")
    article = (
        paper.add_paragraph(f"<i>Salmo trutta</i> lives where {generate_prose().lower()}")
        .add_references()
        .read_article()
    )
    assert get_headings(article) == ["Methods", "Field sites", "Sieving"]
    assert article.body.sections[1].paragraphs[0] == generate_prose()


def test_outline_identifies_heading_in_body_style():
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_sections(["Introduction"])
        .add_paragraph("What the gauges missed", space_after=0)
        .add_paragraph(generate_prose(), indent=12)
    )
    outline = [(1, "2 What the gauges missed", 1)]
    assert get_headings(paper.add_references().read_article(outline=outline)) == [
        "Introduction",
        "What the gauges missed",
    ]


def test_back_matter_sections_are_classified():
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_sections(["Introducción", "Ethics approval", "Resultados", "Funding", "Acknowledgements"], 3)
    )
    article = paper.add_references().add_sections(["Appendix A", "Gauges"], 3).read_article()
    assert [section.kind for section in article.body.sections] == [
        "",
        "",
        "",
        "funding",
        "acknowledgement",
        "annex",
        "annex",
    ]


def test_methods_after_the_references_are_body():
    article = (
        PaperBuilder()
        .add_front_matter()
        .add_sections(["Results", "Discussion"])
        .add_references()
        .add_sections(["Methods", "Sieving"])
        .read_article()
    )
    assert [section.kind for section in article.body.sections] == [""] * 4
    assert len(article.references) == 6


def test_paragraph_is_joined_around_extracted_floats():
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_heading("Introduction")
        .add_paragraph(generate_prose() + " It goes on past the")
    )
    paper.add_paragraph("<b>Figure 1.</b> The two basins from above.", 8, space_after=12).add_paragraph(
        "<b>Table 2</b> Grain sizes", 8
    )
    for row in (("Site", "Size"), ("Upper", "12")):
        paper.y += 11
        paper.add_line(60, paper.y, row[0], 8).add_line(200, paper.y, row[1], 8)
    paper.y += 12
    paper.add_paragraph("floats to its end. " + generate_prose()).add_line(
        60, 770, "<sup>1</sup>Gauges were read at noon.", 8
    )
    article = paper.add_page().add_sections(["Methods"]).add_references().read_article()
    assert article.body.captions == [
        Caption("Figure 1", "1", "The two basins from above.", False),
        Caption("Table 2", "2", "Grain sizes", True, [Table([["Site", "Size"], ["Upper", "12"]])]),
    ]
    assert article.body.footnotes == [Footnote("1", "Gauges were read at noon.")]
    assert "goes on past the floats to its end." in get_body_text(article)


def find_callout_targets(text, references, **floats):
    callouts = CalloutFinder(ArticleBody([ArticleSection(paragraphs=[text])], **floats), references)
    return [
        (remove_markers(text[callout.start : callout.end]), callout.target) for callout in callouts.find(text)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Floods [1, 3] follow (2) rain [2] in [0, 1].", [("[1", "b0"), ("3]", "b2"), ("[2]", "b1")]),
        (f"Floods{MARK_START}1–3{MARK_END} cover 4 km{MARK_START}2{MARK_END}.", [("1", "b0"), ("3", "b2")]),
        ("Floods (2) follow rain (9).", [("(2)", "b1")]),
    ],
)
def test_numeric_callouts_target_references(text, expected):
    assert find_callout_targets(text, [Reference("", label) for label in "123"]) == expected


def test_author_year_callouts_target_references():
    citations = [("Berg", "2019", "a"), ("Berg", "2019", "b"), ("van Dahl", "2001", "")]
    references = [
        Reference(f"({year}{letter})", authors=[Person(name)], year=year) for name, year, letter in citations
    ]
    actual = find_callout_targets(
        "Since 2001, as Berg (2019b) said (Endo, 2019a; van Dahl et al., 2001).", references
    )
    assert actual == [("Berg (2019b)", "b1"), ("Dahl et al., 2001", "b2")]


def test_callouts_follow_semicolons_between_authors_and_lists_of_years():
    references = [Reference("", authors=[Person("Berg")], year=year) for year in ("2001", "2004")]
    actual = find_callout_targets("Sand moves (BERG; LUND, 2001, 2004).", references)
    assert actual == [("BERG; LUND, 2001", "b0"), ("2004", "b1")]


@pytest.mark.parametrize("apostrophe", "'’")
def test_callout_may_have_a_possessive_name(apostrophe):
    callout = f"Berg{apostrophe}s (2001)"
    references = [Reference("", authors=[Person("Berg")], year="2001")]
    assert find_callout_targets(f"In {callout} model.", references) == [(callout, "b0")]


def test_callouts_target_floats_and_footnotes():
    captions = [Caption("", "1", "", False), Caption("", "1", "", True)]
    actual = find_callout_targets(
        f"See Fig. 1, Table 1 and Fig. 7.{MARK_START}4{MARK_END}",
        [],
        captions=captions,
        footnotes=[Footnote("4", "")],
    )
    assert actual == [("1", "fig_0"), ("1", "tab_1"), ("4", "foot_0")]


@pytest.mark.parametrize(
    ("callout", "expected_target"),
    [
        ("Berg and Lund (2001)", "b0"),
        ("Berg (2001)", "b1"),
        ("Berg et al. (2001)", "b2"),
        ("Berg and Endo (2001)", "b3"),
        ("Berg, Costa, et al. (2001)", "b4"),
    ],
)
def test_coauthors_select_among_works_of_one_author_and_year(callout, expected_target):
    author_lists = ["Berg Lund", "Berg", "Berg Lund Endo", "Berg Endo", "Berg Costa Dahl Ferro"]
    references = [
        Reference("", authors=[Person(name) for name in names.split()], year="2001") for names in author_lists
    ]
    assert find_callout_targets(f"See {callout}.", references) == [(callout, expected_target)]


def test_callout_may_have_a_possessive_name_without_s():
    references = [Reference("", authors=[Person("Evans")], year="2001")]
    assert find_callout_targets("In Evans’ (2001) model.", references) == [("Evans’ (2001)", "b0")]


def test_function_arguments_do_not_determine_the_citation_style():
    references = [Reference("", label) for label in "123"]
    assert find_callout_targets("As in [3], use c(1, 2) or f(2).", references) == [("[3]", "b2")]


def test_repeated_superscripts_do_not_determine_the_citation_style():
    text = f"As in [1] and [3], the area{MARK_START}2{MARK_END}" + f" and depth{MARK_START}2{MARK_END}" * 3
    references = [Reference("", label) for label in "123"]
    assert find_callout_targets(text, references) == [("[1]", "b0"), ("[3]", "b2")]
