import pytest

from blobproc_assets_tests.derive.tei.title_page import GAP, complete_and_read, read_title_page, start_paper
from blobproc_assets_tests.derive.tei.typeset import (
    ABSTRACT,
    PaperBuilder,
)


@pytest.mark.parametrize(
    "text", ["<b>Keywords:</b> bed load; rivers; floods.", "Index Terms—bed load, rivers, floods"]
)
def test_keywords_are_separated_from_abstract(text):
    article = complete_and_read(
        PaperBuilder()
        .add_front_matter()
        .add_paragraph(f"Abstract. {ABSTRACT}", space_after=0)
        .add_paragraph(text)
    )
    assert article.keywords == ["bed load", "rivers", "floods"]
    assert article.abstract == [ABSTRACT]


@pytest.mark.parametrize(
    "rows",
    [
        ["Keywords Bed load . Rivers .", "Floods"],
        ["Keywords: Bed load. Rivers.", "Floods."],
        ["Keywords: Bed load, Rivers, and Floods", "JEL codes: Q25, Q54"],
        ["Keywords:", "Bed", "load", "Rivers", "Floods"],
        ["Keywords: Bed load, Rivers,", "", "Floods"],
        ["キーワード：Bed load，Rivers、Floods"],
    ],
)
def test_keyword_list_is_split_into_terms(rows):
    assert read_title_page("Maria Okafor", GAP, *rows).keywords == ["Bed load", "Rivers", "Floods"]


def test_keywords_at_end_of_long_article_are_found():
    paper = PaperBuilder().add_front_matter().add_sections(["1 Introduction"]).add_page().add_sections()
    paper.add_page().add_sections().add_paragraph("Keywords: bed load · rivers")
    assert paper.add_references().read_article().keywords == ["bed load", "rivers"]


@pytest.mark.parametrize("text", ["Keywords: sand, gravel, R.", "sand | gravel | R"])
def test_keywords_may_be_unlabelled_or_one_letter(text):
    paper = start_paper().add_heading("Abstract").add_paragraph(ABSTRACT, 9).add_paragraph(text, 8)
    assert complete_and_read(paper).keywords == ["sand", "gravel", "R"]
