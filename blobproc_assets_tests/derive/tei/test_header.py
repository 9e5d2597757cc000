import pytest

from blobproc_assets_tests.derive.tei.title_page import complete_and_read, start_paper
from blobproc_assets_tests.derive.tei.typeset import (
    ABSTRACT,
    SURNAMES,
    TITLE,
    PaperBuilder,
    generate_prose,
    get_surnames,
)


def test_header_is_read_from_page_after_cover_sheet():
    cover = (
        PaperBuilder()
        .add_paragraph("<b>Northern University Repository</b>", 20, space_after=40)
        .add_paragraph(f"<b>{TITLE}</b>", 16)
    )
    article = complete_and_read(
        cover.add_paragraph("Okafor, Maria")
        .add_page()
        .add_front_matter()
        .add_paragraph(ABSTRACT, 9, inset=30)
    )
    assert article.title == TITLE
    assert get_surnames(article) == SURNAMES
    assert article.abstract == [ABSTRACT]


def test_single_font_manuscript_is_segmented():
    paper = (
        PaperBuilder(spacing=2)
        .add_paragraph(TITLE, 12, centred=True, space_after=0)
        .add_paragraph("Maria Okafor", 12, centred=True, space_after=0)
    )
    paper.add_paragraph("University of Jos", 12, centred=True).add_page().add_paragraph(
        "Abstract", 12, centred=True, space_after=0
    )
    paper.add_paragraph(ABSTRACT, 12, space_after=0).add_page()
    for head in ("Introduction", "Methods"):
        paper.add_paragraph(head, 12, centred=True, space_after=0).add_paragraph(
            generate_prose(9), 12, indent=36, space_after=0
        )
    article = paper.add_references().read_article()
    assert article.title == TITLE
    assert get_surnames(article) == ["Okafor"]
    assert article.abstract == [ABSTRACT]
    assert [section.head for section in article.body.sections] == ["Introduction", "Methods"]


def test_text_outside_header_fields_is_kept_as_front_matter():
    byline, dates = "Maria Okafor for the Upland Rivers Group", "Received 3 May 2020"
    paper = PaperBuilder().add_paragraph("Research Article", 9).add_paragraph(f"<b>{TITLE}</b>", 18)
    paper.add_paragraph(byline, 12).add_paragraph(dates, 8).add_heading("Abstract").add_paragraph(ABSTRACT)
    assert complete_and_read(paper).front_matter == ["Research Article", byline, dates]


@pytest.mark.parametrize(
    ("title", "expected_surnames"), [(TITLE, ["Okafor"]), ("Minutes of the annual meeting of anglers", [])]
)
def test_dated_byline_makes_an_article_without_abstract_or_references(title, expected_surnames):
    paper = start_paper(title).add_paragraph("February 6, 2023", 12, centred=True)
    paper.add_sections(["1 Sand", "2 Gravel"], sentence_count=20)
    assert get_surnames(paper.read_article()) == expected_surnames
