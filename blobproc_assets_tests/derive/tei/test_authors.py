import pytest

from blobproc_assets.derive.tei.model import Person
from blobproc_assets.derive.tei.names import parse_byline_name
from blobproc_assets_tests.derive.tei.title_page import complete_and_read
from blobproc_assets_tests.derive.tei.typeset import (
    BYLINE,
    SURNAMES,
    TITLE,
    PaperBuilder,
    get_surnames,
)


@pytest.mark.parametrize(
    "byline",
    [
        BYLINE,
        "Maria Okafor, MD, PhD; Jan van der Berg, M.Sc.; Li Wei, BPharm",
        "M. Okafor<sup>a,</sup>*, J.P. van der Berg<sup>b</sup> & L. Wei<sup>a</sup>",
        "Maria Okafor · Jan van der Berg · Li Wei",
        "By Dr. Maria Okafor, Prof. Jan van der Berg, and Li Wei, Senior Member, IEEE",
        "Okafor M<sup>1</sup>, van der Berg JP<sup>2</sup>, Wei L<sup>1</sup>",
        "Okafor, M.; van der Berg, J. P.; Wei, L.",
        "Maria Okafor1*, Jan van der Berg2 and Li Wei1,2 for the Upland Rivers Group",
    ],
)
def test_byline_format_is_parsed_into_surnames(byline):
    assert get_surnames(complete_and_read(PaperBuilder().add_front_matter(byline))) == SURNAMES


def test_byline_wrapped_inside_names_is_parsed():
    names = [
        f"{first}{last}"
        for first in ("Ander", "Bern", "Carl", "Dahl")
        for last in ("son", "berg", "ini", "mann")
    ]
    byline = ", ".join(f"Katarina {'J. ' * (n % 2)}{name}<sup>1</sup>" for n, name in enumerate(names))
    assert get_surnames(complete_and_read(PaperBuilder().add_front_matter(byline))) == names


def test_authors_in_grid_get_affiliation_below_name():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 18, centred=True, space_after=90)
    for x, name, institution in (
        (90, "Maria Okafor", "University of Jos"),
        (340, "Li Wei", "Delta Institute"),
    ):
        paper.add_line(x, 145, name, 11).add_line(x, 158, institution, 11).add_line(x, 171, "Port Town", 11)
    authors = complete_and_read(paper).authors
    assert [(author.person.surname, author.affiliations) for author in authors] == [
        ("Okafor", ("University of Jos Port Town",)),
        ("Wei", ("Delta Institute Port Town",)),
    ]


def test_author_gets_affiliation_by_mark_and_email_by_surname():
    authors = complete_and_read(
        PaperBuilder().add_front_matter().add_paragraph("Correspondence: m.okafor@example.org", 9)
    ).authors
    jos, delft = (
        "Department of Geography, University of Jos, Nigeria",
        "Delta Research Institute, Delft, Netherlands",
    )
    assert [author.affiliations for author in authors] == [(jos,), (delft,), (jos, delft)]
    assert [author.email for author in authors] == ["m.okafor@example.org", "", ""]


def test_company_below_name_is_parsed_as_affiliation():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 18, space_after=90)
    author_blocks = [
        ("Maria Okafor", "University of Jos", "mo@example.org"),
        ("Anders Lund", "Deep River", "al@example.org"),
    ]
    for x, author_block in zip((100, 350), author_blocks, strict=True):
        for y, row in zip((140, 154, 168), author_block, strict=True):
            paper.add_line(x, y, row, 12)
    actual = [
        (author.person.surname, *author.affiliations, author.email)
        for author in complete_and_read(paper).authors
    ]
    assert actual == [(name.split()[-1], *details) for name, *details in author_blocks]


def test_affiliation_without_space_after_mark_is_matched():
    paper = (
        PaperBuilder()
        .add_paragraph(f"<b>{TITLE}</b>", 18)
        .add_paragraph("Maria Okafor<sup>1</sup>, Li Wei<sup>1</sup>", 12)
    )
    paper.add_paragraph("<sup>1</sup>University of Jos", space_after=0).add_paragraph(
        "*Corresponding author: li@example.org", space_after=20
    )
    assert {author.affiliations for author in complete_and_read(paper).authors} == {("University of Jos",)}


def test_supervisors_are_not_authors():
    paper = (
        PaperBuilder()
        .add_paragraph(f"<b>{TITLE}</b>", 18, space_after=90)
        .add_line(60, 160, "Maria Okafor", 12)
    )
    paper.add_line(400, 146, "Supervisors", 12).add_line(400, 160, "Anders Lund", 12).add_line(
        400, 174, "Rosa Costa", 12
    )
    assert get_surnames(complete_and_read(paper)) == ["Okafor"]


@pytest.mark.parametrize(
    ("metadata_author", "expected"),
    [("Maria Okafor", ["Okafor"]), ("Ali Özer; Jo O'Neil", ["Özer", "O'Neil"]), ("Tom Typist", [])],
)
def test_metadata_author_is_used_only_if_present_in_text(metadata_author, expected):
    paper = (
        PaperBuilder()
        .add_paragraph(f"<b>{TITLE}</b>", 18)
        .add_sections()
        .add_paragraph("This letter was written by Maria Okafor, Ali Özer and Jo O'Neil in Jos.")
    )
    assert get_surnames(paper.add_references().read_article(author=metadata_author)) == expected


@pytest.mark.parametrize(
    ("text", "person"),
    [
        ("Ana Maria dos Santos", Person("dos Santos", ("Ana", "Maria"))),
        ("WANG Xiao-Ming", Person("Wang", ("Xiao-Ming",))),
        ("JOHN F. O’NEIL JR.", Person("O’Neil", ("John", "F"))),
        ("Łukasz Żółć", Person("Żółć", ("Łukasz",))),
        ("Department of Physics", None),
        ("Open Access", None),
    ],
)
def test_byline_name_is_split_into_surname_and_forenames(text, person):
    assert parse_byline_name(text) == person
