import pytest

from blobproc_assets.derive.tei.identifiers import find_identifiers
from blobproc_assets.derive.tei.model import Identifiers
from blobproc_assets_tests.derive.tei.title_page import GAP, complete_and_read, read_title_page, start_paper


def test_identifiers_of_cited_works_are_ignored():
    front_lines = [
        "The data that we use here were first described at 10.1000/other and elsewhere.",
        "Published: 3 May 2021",
    ]
    assert find_identifiers(front_lines, [], []) == Identifiers(date="2021-05-03")
    assert find_identifiers([*front_lines, "https://doi.org/10.1234/a(b)5."], [], []).doi == "10.1234/a(b)5"
    stamp = "arXiv:2101.00001v2 [physics.geo-ph] 12 Jan 2021"
    assert find_identifiers([], [], [stamp]) == Identifiers(arxiv="2101.00001v2", date="2021-01-12")


def test_doi_with_full_width_punctuation_is_found():
    assert find_identifiers(["DOI：10.5555／j.1004－9037.01"], [], []).doi == "10.5555/j.1004-9037.01"


@pytest.mark.parametrize(
    ("rows", "expected_date"),
    [
        (["February 6, 2023"], "2023-02-06"),
        (["6th February 2023"], "2023-02-06"),
        (["2023-02-06, minor revisions 2024-01-01"], "2023-02-06"),
        (["Feb. 2023 (updated)"], "2023-02"),
        (["This version: February 6, 2023"], "2023-02-06"),
        (["February 6, 2023", "Published 3 May 2023"], "2023-05-03"),
        (["Received", "6 February 2023"], ""),
        (["Report 2023"], ""),
    ],
)
def test_dateline_below_the_title_is_the_default_date(rows, expected_date):
    assert read_title_page("Maria Okafor", GAP, *rows).identifiers.date == expected_date


def test_doi_in_a_list_item_is_not_the_documents():
    item = "1. The sand data were described in an earlier study of the river by Berg and"
    paper = start_paper().add_paragraph(item, space_after=0).add_paragraph("Lund, DOI:10.1234/sand.7")
    assert complete_and_read(paper).identifiers.doi == ""
