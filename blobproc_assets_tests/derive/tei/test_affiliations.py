import pytest

from blobproc_assets_tests.derive.tei.title_page import GAP, read_title_page
from blobproc_assets_tests.derive.tei.typeset import TITLE, PaperBuilder

JOS, DELFT = "University of Jos, Jos, Nigeria", "Delta Institute, Delft, Netherlands"
NUMBERED_BYLINE = "Maria Okafor^1^, Anders Lund^2^"


def get_affiliations(article):
    return [author.affiliations for author in article.authors]


def read_affiliations(byline, rows):
    return get_affiliations(read_title_page((byline, 12), GAP, *((row, 9) for row in rows)))


@pytest.mark.parametrize(
    ("byline", "rows"),
    [
        (NUMBERED_BYLINE, [f"1 {JOS}, 2 {DELFT}"]),
        (NUMBERED_BYLINE, [f"（1. {JOS}；2. {DELFT}）"]),
        (NUMBERED_BYLINE, [f"1. {JOS}", f"2. {DELFT}"]),
        (NUMBERED_BYLINE, [f"{JOS},^1^ and {DELFT}^2^"]),
        (NUMBERED_BYLINE, [f"^1^{JOS}; mo@example.org", f"^2^{DELFT}. Tel.: +31 20 000"]),
        (NUMBERED_BYLINE, ["^1^University of Jos,", "", "Jos, Nigeria;", "", f"^2^Present address: {DELFT}"]),
        ("^1^Maria Okafor, ^2^Anders Lund", [f"^1^{JOS}", f"^2^{DELFT}"]),
        ("Maria Okafor (1), Anders Lund^(2)^", [f"(1) {JOS}", f"(2) {DELFT}"]),
        ("Maria Okafor*, Anders Lund**", [f"*{JOS}", f"**{DELFT}"]),
        ("Maria Okafor^a^, Anders Lund^b,†^", [f"a {JOS}", f"b {DELFT}", "^†^Present address: Port College"]),
        ("Maria Okafor, Anders Lund", [f"M. Okafor is with the {JOS}.", f"A. Lund was with {DELFT}."]),
        ("Maria Okafor, Anders Lund", [*[""] * 30, "M. Okafor (*)", JOS, "", "A. Lund", DELFT]),
    ],
)
def test_affiliation_is_linked_to_its_author(byline, rows):
    assert read_affiliations(byline, rows) == [(JOS,), (DELFT,)]


def test_range_of_marks_links_each_affiliation():
    rows = [f"^1^{JOS}", "^2^Green Valley Trust, Kano", f"^3^{DELFT}"]
    assert read_affiliations("Maria Okafor^1–3^", rows) == [(JOS, "Green Valley Trust, Kano", DELFT)]


def test_departments_share_their_institution():
    rows = [f"Departments of ^1^Geography and ^2^Soil Physics, {JOS}"]
    assert read_affiliations(NUMBERED_BYLINE, rows) == [
        (f"Department of Geography, {JOS}",),
        (f"Department of Soil Physics, {JOS}",),
    ]


def test_affiliations_are_read_from_back_matter():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 18)
    paper.add_paragraph("Maria Okafor<sup>1</sup>, Anders Lund<sup>2</sup>", 12).add_sections().add_page()
    paper.add_heading("Author details").add_paragraph(f"<sup>1</sup>{JOS}. <sup>2</sup>{DELFT}.")
    assert get_affiliations(paper.add_references().read_article()) == [(JOS,), (DELFT,)]


def test_affiliation_without_matching_mark_is_kept():
    article = read_title_page("Maria Okafor", (f"^1^{JOS}", 9), (f"^2^{DELFT}", 9))
    assert article.other_affiliations == [JOS, DELFT]


def read_address_section(*addresses):
    """Return the article by two namesakes that ends with `addresses`, each a list of lines."""
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 18).add_paragraph("Maria Lund, Anders Lund", 12)
    paper.add_paragraph("University of Jos").add_sections().add_references().add_page()
    paper.add_heading("Affiliation:")
    for lines in addresses:
        for line in lines:
            paper.add_paragraph(line, space_after=14 * (line is lines[-1]))
    return paper.read_article()


def test_namesakes_get_their_own_affiliation_and_email_from_back_matter():
    article = read_address_section(
        ["Maria Lund", JOS, "E-mail: maria.lund@example.org"],
        ["Anders Lund", DELFT, "E-mail: lunda@example.org"],
    )
    assert get_affiliations(article) == [(JOS,), (DELFT,)]
    assert [author.email for author in article.authors] == ["maria.lund@example.org", "lunda@example.org"]


def test_short_affiliation_is_not_repeated_beside_its_full_address():
    article = read_address_section(["Maria Lund", JOS], ["Anders Lund", DELFT])
    assert article.other_affiliations == []


def test_callout_to_an_author_is_not_an_affiliation():
    rows = ["Sand Moves (Lund and", "Okafor, 2011; Berg, 2013) Downstream."]
    assert read_affiliations("Maria Okafor", rows) == [()]


def test_compound_noun_for_a_university_is_an_affiliation():
    assert read_affiliations("Maria Okafor", ["Bergbauuniversität Talheim"]) == [
        ("Bergbauuniversität Talheim",)
    ]
