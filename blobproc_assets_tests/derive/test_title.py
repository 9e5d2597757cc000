import json

import pytest
from lxml import etree

from blobproc_assets.models import Asset
from blobproc_assets_tests.derive.tei.typeset import TITLE, PaperBuilder, generate_prose
from blobproc_assets_tests.support.pdf_builder import derive_all, derive_json

METADATA_TITLE = "Notes from the autumn field trip"
JOURNAL = "Upland Water and Soil Letters"


def format_xmp(title):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title><rdf:Alt>'
        '<rdf:li xml:lang="de">Ein Titel in anderer Sprache</rdf:li>'
        f'<rdf:li xml:lang="x-default">{title}</rdf:li>'
        "</rdf:Alt></dc:title></rdf:Description></rdf:RDF></x:xmpmeta>"
    )


def derive_title(paper, info="", xmp=""):
    """Return the title in `metadata`, after checking that it does not depend on the asset."""
    document = paper.build_pdf()
    document.set_metadata({"title": info})
    if xmp:
        document.set_xml_metadata(xmp)
    pdf = document.tobytes()
    derivatives = derive_all(pdf, [Asset.METADATA, Asset.TEI])
    title = json.loads(derivatives[Asset.METADATA].content)["title"]
    assert etree.fromstring(derivatives[Asset.TEI].content).findtext(".//{*}title") == title
    assert derive_json(pdf, Asset.METADATA)["title"] == title
    return title


def build_untitled_page():
    return PaperBuilder().add_paragraph(generate_prose(2))


@pytest.mark.parametrize(
    ("info", "xmp", "expected"),
    [
        ("", format_xmp(METADATA_TITLE), METADATA_TITLE),
        ("draft_3.doc", format_xmp(METADATA_TITLE), METADATA_TITLE),
        ("Paper Title (use style: paper title)", format_xmp("Budget 2024"), "Budget 2024"),
        ("", format_xmp("河流泥沙调查报告"), "河流泥沙调查报告"),
        ("", format_xmp("Sand &amp; mud in deltas"), "Sand & mud in deltas"),
        (METADATA_TITLE, format_xmp("Untitled"), METADATA_TITLE),
        (METADATA_TITLE, "not XML", METADATA_TITLE),
        ("River sediment in spring", format_xmp(METADATA_TITLE), "River sediment in spring"),
    ],
)
def test_page_without_title_uses_best_metadata_title(info, xmp, expected):
    assert derive_title(build_untitled_page(), info, xmp) == expected


@pytest.mark.parametrize(
    "info",
    [
        "Microsoft Word - v3.doc",
        "Proceedings of the Ninth River Conference",
        "Template for authors of this series",
        TITLE[:24],
        TITLE.upper(),
        TITLE.replace("a", "\ufffd"),
    ],
)
def test_title_above_byline_replaces_wrong_metadata_title(info):
    assert derive_title(PaperBuilder().add_front_matter().add_sections(), info) == TITLE


@pytest.mark.parametrize("info", ["R Graphics Output", "(gauge plot.eps)", "gauge notes.txt"])
def test_default_metadata_title_is_ignored(info):
    assert derive_title(build_untitled_page(), info) != info


@pytest.mark.parametrize(
    "text",
    [
        "<b>1. Why does the gauge of the river show no value at night?</b>",
        "Read the gauge. Note the time. Send both to us.",
    ],
    ids=["numbered heading", "sentences"],
)
def test_short_metadata_title_on_first_page_replaces_heading_or_body_text(text):
    paper = PaperBuilder().add_paragraph("gauges", 12, space_after=40)
    paper.add_paragraph(text, 14 if text[0] == "<" else 10, space_after=40).add_paragraph(generate_prose(6))
    assert derive_title(paper, "gauges") == "gauges"


def test_journal_name_in_masthead_and_metadata_is_not_title():
    paper = PaperBuilder().add_paragraph(f"<b>{JOURNAL}</b>", 22, space_after=60).add_front_matter()
    paper.add_sections().add_page().add_line(60, 40, f"{JOURNAL} 2006, 6:3", 8).add_sections()
    assert derive_title(paper, JOURNAL) == TITLE


def test_metadata_provides_case_of_uppercase_page_title():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE.upper()}</b>", 16).add_sections()
    assert derive_title(paper, TITLE) == TITLE


def test_byline_in_title_style_is_excluded_from_title():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 12, space_after=0)
    assert derive_title(paper.add_paragraph("<sup>1</sup><b>Maria OKAFOR</b>", 12).add_sections()) == TITLE


def test_short_lowercase_name_on_title_page_is_preferred_to_subtitle():
    paper = PaperBuilder().add_line(240, 180, "<b>gauge 2.1</b>", 20)
    paper.add_line(190, 215, "A Program for River Records", 14).add_line(240, 245, "Maria Okafor", 12)
    assert derive_title(paper.add_page().add_sections()) == "gauge 2.1"


def test_short_name_at_top_of_page_is_not_preferred_to_title():
    paper = PaperBuilder().add_paragraph("<b>rivers</b>", 22, space_after=40).add_front_matter()
    assert derive_title(paper.add_sections()) == TITLE


def test_short_name_in_metadata_is_preferred_to_heading():
    paper = PaperBuilder().add_paragraph("<b>gauge-conf</b>", 13).add_sections(["Overview of the functions"])
    assert derive_title(paper, "gauge-conf") == "gauge-conf"


@pytest.mark.parametrize("text", [generate_prose(2), generate_prose(3).lower().replace(".", ",")])
def test_paragraph_is_not_title(text):
    assert not derive_title(PaperBuilder().add_paragraph(text))
