from dataclasses import replace

import grobid_tei_xml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine
from blobproc_assets.derive.tei.engine import build_tei
from blobproc_assets.derive.tei.header.title import find_title
from blobproc_assets.derive.tei.model import (
    Article,
    ArticleBody,
    ArticleCounts,
    Caption,
    DocumentMetadata,
    Footnote,
)
from blobproc_assets.derive.tei.references.lists import parse_reference
from blobproc_assets.derive.tei.writer import write_tei
from blobproc_assets.derive.text_normalization import normalize_line
from blobproc_assets_tests.derive.tei.typeset import REFERENCES, SURNAMES, TITLE, PaperBuilder, generate_prose

METADATA = DocumentMetadata(language="en", md5="ab" * 16, producer="blobproc tei/1", version="1")


def build_article():
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_paragraph("DOI: 10.1234/rivers.7", 8)
        .add_paragraph("Published 3 May 2021", 8)
    )
    paper.add_heading("Abstract").add_paragraph(generate_prose(5, 9)).add_sections(
        ["1 Introduction", "2 Methods", "3 Results"]
    )
    return (
        paper.add_paragraph("As Costa and Lund (2003) saw, depth < speed & more.")
        .add_sections(["Acknowledgements"], 2)
        .add_references()
    )


def test_tei_is_parsed_by_grobid_tei_xml():
    result = build_tei(build_article().read_layout(), METADATA)
    document = grobid_tei_xml.parse_document_xml(result.xml)
    header, citation = document.header, document.citations[0]
    assert header.title == TITLE
    assert header.doi == "10.1234/rivers.7"
    assert header.date == "2021-05-03"
    assert [author.surname for author in header.authors] == SURNAMES
    affiliation = header.authors[0].affiliation
    assert affiliation.institution == "University of Jos"
    assert affiliation.address.country == "Nigeria"
    assert document.abstract == generate_prose(5, 9)
    assert document.language_code == "en"
    assert document.pdf_md5 == "AB" * 16
    assert "depth < speed & more." in document.body
    assert document.acknowledgement.startswith("Acknowledgements")
    assert citation.journal == "River Studies"
    assert citation.volume == "10"
    assert citation.pages == "101-119"
    assert citation.date == "2001"
    assert result.title == TITLE
    assert result.counts == ArticleCounts(authors=3, sections=4, references=6)


def test_journal_and_front_matter_are_where_grobid_puts_them():
    paper = build_article().add_line(60, 70, "River Studies 2021;25(3):142-154, ISSN 1234-5679", 8, page=0)
    xml = build_tei(analyze_layout(paper.read_pages()), METADATA).xml
    header = grobid_tei_xml.parse_document_xml(xml).header
    assert header.journal == "River Studies"
    assert header.volume == "25"
    assert header.issue == "3"
    assert header.pages == "142-154"
    assert header.issn == "1234-5679"
    assert "Published 3 May 2021" in etree.fromstring(xml).find(".//{*}front").itertext()


def test_callout_target_resolves_to_reference():
    root = etree.fromstring(build_tei(build_article().read_layout(), METADATA).xml)
    (callout,) = root.iterfind(".//{*}ref")
    (citation,) = root.xpath("id($target)", target=callout.get("target")[1:])
    assert callout.text == "Costa and Lund (2003)"
    assert citation.findtext(".//{*}surname") == "Costa"


@pytest.mark.parametrize("tag", ["figDesc", "note"])
def test_captions_and_footnotes_have_callouts(tag):
    text = "Depth < 2 m, after Berg (2001)."
    body = ArticleBody(captions=[Caption("Figure 1", "1", text, False)], footnotes=[Footnote("1", text)])
    article = Article("", body, 0, references=[parse_reference("Berg, A. (2001). Sand in rivers.")])
    element = etree.fromstring(write_tei(article, METADATA)).find(f".//{{*}}body//{{*}}{tag}")
    assert "".join(element.itertext()) == text
    assert element.find("{*}ref").get("target") == "#b0"


def write_linked_reference(link):
    reference = parse_reference(f"Berg, A. (2001). Sand in rivers. {link}")
    return etree.fromstring(write_tei(Article("", ArticleBody(), 0, references=[reference]), METADATA))


def test_percent_encoded_control_character_is_removed_from_doi():
    root = write_linked_reference("https://doi.org/10.1234%2Fsand%00%01.7")
    assert root.findtext(".//{*}idno[@type='DOI']") == "10.1234/sand.7"


@pytest.mark.parametrize(
    ("path", "expected_path"),
    [
        ("a%20b?c=1&d=é#e", "a%20b?c=1&d=é#e"),
        ("50%a", "50%25a"),
        ("a[1]b", "a%5B1%5Db"),
        ("a#b#c", "a#b%23c"),
    ],
)
def test_reference_link_is_a_valid_uri(path, expected_path):
    root = write_linked_reference(f"https://example.org/{path}")
    assert root.find(".//{*}ptr").get("target") == f"https://example.org/{expected_path}"


def test_tei_identifies_blobproc_as_producer():
    xml = build_tei(build_article().read_layout(), METADATA).xml
    application = etree.fromstring(xml).find(".//{*}application")
    assert application.get("ident") == "blobproc"
    assert application.findtext("{*}desc") == METADATA.producer
    assert b"grobid" not in xml.lower()


def test_tei_is_deterministic():
    layout = build_article().read_layout()
    xml = build_tei(layout, METADATA).xml
    assert build_tei(layout, METADATA).xml == xml
    assert build_tei(build_article().read_layout(), METADATA).xml == xml


def build_slides():
    paper = (
        PaperBuilder(size=(842, 595))
        .add_paragraph("<b>Rivers and their sand</b>", 36)
        .add_paragraph("Maria Okafor, Upland University", 20)
    )
    return (
        paper.add_page()
        .add_heading("Introduction", 30)
        .add_paragraph(generate_prose(3), 20)
        .add_page()
        .add_references()
    )


def build_form():
    paper = (
        PaperBuilder()
        .add_paragraph("<b>Application for a fishing permit</b>", 18)
        .add_paragraph("First Name, Last Name")
    )
    return (
        paper.add_heading("Summary")
        .add_paragraph(generate_prose(4))
        .add_heading("References")
        .add_paragraph("1. Name, telephone")
        .add_paragraph("2. Name")
    )


def test_cv_with_referees_is_not_classified_as_article():
    referees = [
        f"{name} Lund, Manager, Acme Ltd, 2010-2020. Phone 0113 496 0000." for name in ("Jo", "Al", "Bo")
    ]
    paper = (
        PaperBuilder()
        .add_paragraph("<b>Maria Okafor</b>", 18)
        .add_sections(["Experience"])
        .add_references(referees, space_after=6)
    )
    assert build_tei(paper.read_layout(), METADATA).counts.references == 0


def test_non_article_has_text_without_authors_or_references():
    for paper, title, expected_text in (
        (build_slides(), "Rivers and their sand", b"Abara"),
        (build_form(), "Application for a fishing permit", b"Last Name"),
    ):
        result = build_tei(paper.read_layout(), METADATA)
        assert result.title == title
        assert result.counts.authors == 0
        assert result.counts.references == 0
        assert result.confidence == 0.1
        assert expected_text in result.xml
        assert grobid_tei_xml.parse_document_xml(result.xml).header.authors == []


def test_non_article_has_headings_and_lists():
    root = etree.fromstring(build_tei(build_form().read_layout(), METADATA).xml)
    assert [head.text for head in root.iterfind(".//{*}div/{*}head")][-2:] == ["Summary", "References"]
    items = [(item.get("n"), item.text) for item in root.iterfind(".//{*}p/{*}list/{*}item")]
    assert items == [("1.", "Name, telephone"), ("2.", "Name")]


def test_confidence_decreases_with_each_missing_part():
    papers = [
        build_article(),
        PaperBuilder().add_front_matter().add_sections().add_references(),
        PaperBuilder().add_front_matter().add_sections(),
        build_form(),
        PaperBuilder(),
    ]
    scores = [build_tei(paper.read_layout(), METADATA).confidence for paper in papers]
    assert scores == sorted(set(scores), reverse=True)
    assert scores[0] == 1
    assert scores[-1] == 0


def test_document_without_pages_uses_metadata_title():
    metadata = replace(METADATA, title="Sand & <mud>\x00 in rivers")
    assert (
        etree.fromstring(build_tei(analyze_layout([]), metadata).xml).findtext(".//{*}title")
        == "Sand & <mud> in rivers"
    )
    assert find_title([], metadata).text == "Sand & <mud> in rivers"


PHRASES = [
    "Abstract",
    "References",
    "1 Introduction",
    "Table 1",
    "Keywords:",
    "Ann Berg,",
    "[1]",
    "2.",
    "*",
    "]]>",
]
STYLES = st.builds(
    Style,
    st.just("Serif"),
    st.sampled_from([6.0, 10.0, 18.0]),
    st.booleans(),
    st.booleans(),
    superscript=st.booleans(),
)
TEXTS = st.sampled_from([*PHRASES, TITLE, generate_prose(2), *REFERENCES[:2]]) | st.text(max_size=12).map(
    normalize_line
).filter(bool)


@given(
    st.lists(
        st.tuples(st.lists(st.tuples(TEXTS, STYLES), min_size=1, max_size=2), st.integers(0, 9)), max_size=30
    ),
    st.text(),
)
def test_arbitrary_input_produces_well_formed_xml(rows, value):
    lines = [
        StyledLine(
            "".join(text for text, _ in runs), runs, runs[0][1], 60 + 9 * indent, 400, 90 + 12 * row, 1
        )
        for row, (runs, indent) in enumerate(rows)
    ]
    metadata = DocumentMetadata(value, value, value, value, [(1, value, 1)], value)
    result = build_tei(analyze_layout([PageLayout(1, 595, 842, lines, [])], metadata.outline), metadata)
    assert etree.fromstring(result.xml).findtext(".//{*}title") == result.title
    assert 0 <= result.confidence <= 1
