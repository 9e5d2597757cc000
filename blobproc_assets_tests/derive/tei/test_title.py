import pytest

from blobproc_assets.derive.tei.header.title import find_title
from blobproc_assets.derive.tei.model import DocumentMetadata
from blobproc_assets_tests.derive.tei.title_page import complete_and_read
from blobproc_assets_tests.derive.tei.typeset import (
    BYLINE,
    TITLE,
    PaperBuilder,
)


def test_title_is_preferred_to_larger_masthead_or_genre_label():
    paper = (
        PaperBuilder()
        .add_paragraph("<b>Journal of River Studies</b>", 24)
        .add_paragraph("<b>Research Article</b>", 18)
        .add_front_matter()
        .add_sections()
    )
    assert find_title(paper.read_pages(), DocumentMetadata(title="Microsoft Word - draft3.doc")).text == TITLE


def test_title_includes_subtitle_without_footnote_mark():
    paper = (
        PaperBuilder()
        .add_paragraph(f"<b>{TITLE}:</b>", 18)
        .add_paragraph("a view from four basins<sup>1</sup>", 14)
        .add_paragraph(BYLINE)
        .add_sections()
    )
    assert find_title(paper.read_pages(), DocumentMetadata()).text == f"{TITLE}: a view from four basins"


def test_bilingual_article_uses_first_title():
    paper = (
        PaperBuilder()
        .add_paragraph(TITLE, 17, space_after=14)
        .add_paragraph("<i>Transporte de sedimentos em rios de montanha</i>", 17)
    )
    assert complete_and_read(paper.add_paragraph(BYLINE, 11)).title == TITLE


def test_stale_metadata_does_not_replace_page_title():
    assert (
        complete_and_read(
            PaperBuilder().add_front_matter(), title="Template for authors of this journal"
        ).title
        == TITLE
    )


def test_title_fragments_out_of_stream_order_are_sorted():
    paper = PaperBuilder().add_line(60, 90, "<b>Sediment transport in the</b>", 18)
    paper.add_line(122, 112, "<b>rivers of Jos</b>", 18).add_line(300, 400, "Open review", 8)
    paper.add_line(60, 112, "<b>upland</b>", 18).add_line(60, 140, BYLINE, 12)
    assert (
        find_title(paper.read_pages(), DocumentMetadata()).text
        == "Sediment transport in the upland rivers of Jos"
    )


def test_degree_statement_or_byline_is_not_title():
    paper = PaperBuilder().add_paragraph(TITLE.upper(), 12, centred=True, space_after=40)
    paper.add_paragraph("DOCTOR OF PHILOSOPHY", 12, centred=True, space_after=40)
    paper.add_paragraph("By MARIA N. OKAFOR", 12, centred=True, space_after=30)
    paper.add_paragraph("Port Town", 12, centred=True)
    assert find_title(paper.read_pages(), DocumentMetadata()).text == TITLE.upper()


@pytest.mark.parametrize(
    "text",
    [
        "Why does the sand in small rivers move in spring? . . . . . . . . 2",
        "<b>1. Why does the sand in small rivers move in spring?</b>",
    ],
)
def test_short_title_is_preferred_to_contents_entry_or_first_heading(text):
    paper = PaperBuilder().add_paragraph("sand FAQ", 17).add_paragraph(text, 12).add_sections()
    assert find_title(paper.read_pages(), DocumentMetadata()).text == "sand FAQ"
