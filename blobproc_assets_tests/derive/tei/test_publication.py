import pytest

from blobproc_assets.derive.tei.identifiers import find_identifiers
from blobproc_assets.derive.tei.model import Publication
from blobproc_assets_tests.derive.tei.title_page import GAP, read_title_page
from blobproc_assets_tests.derive.tei.typeset import TITLE

JOURNAL = "River Studies"


def read_masthead(*lines):
    return read_title_page("Maria Okafor", above=[*((line, 8) for line in lines), GAP])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("River Studies 25 (2004) 142–154", (JOURNAL, "25", "", "142", "154")),
        ("River Studies 2004;25(3):142-154", (JOURNAL, "25", "3", "142", "154")),
        ("Okafor et al. River Studies    (2004) 25:142", (JOURNAL, "25", "", "142", "")),
        ("River Studies, June 2004, 25(3): e142", (JOURNAL, "25", "3", "e142", "")),
        ("Riv. Stud. 25, 142 (2004)", ("Riv. Stud.", "25", "", "142", "")),
        ("River Studies, Vol. 25, No. 3, June 2004, pp. 142–154", (JOURNAL, "25", "3", "142", "154")),
        ("River Studies | Volume 25 | Issue 3 | June 2004", (JOURNAL, "25", "3", "", "")),
        (
            "Estudos Fluviais, Belém, v. 25, n. 3, p. 142-154, 2004",
            ("Estudos Fluviais", "25", "3", "142", "154"),
        ),
        ("Водный вестник. 2004. Т. 25, № 3. С. 142–154", ("Водный вестник", "25", "3", "142", "154")),
        ("河流学报 2004年 第25卷 第3期", ("河流学报", "25", "3", "", "")),
    ],
)
def test_masthead_citation_is_parsed(text, expected):
    article = read_masthead(text)
    assert article.publication == Publication(expected[0], False, *expected[1:])
    assert article.identifiers.date == "2004"


def test_journal_name_above_volume_is_used():
    assert read_masthead(JOURNAL, "2004, Vol. 25(3) 142–154").publication.venue == JOURNAL


def test_letter_spaced_chinese_journal_name_is_joined():
    assert read_masthead("第25卷 第3期\t河 流 学 报\tVol.25, No.3").publication.venue == "河流学报"


def test_abbreviation_is_expanded_from_masthead():
    assert read_masthead(JOURNAL, "Riv Stud (2004) 25:142").publication.venue == JOURNAL


def test_citation_notice_provides_journal_and_doi():
    notice = [f"Citation: Okafor M (2004) {TITLE}.", "River Studies 25(3): e142. doi:10.1234/rivers.", "0142"]
    article = read_title_page("Maria Okafor", GAP, *((line, 8) for line in notice))
    assert article.publication == Publication(JOURNAL, False, "25", "3", "e142")
    assert article.identifiers.doi == "10.1234/rivers.0142"


@pytest.mark.parametrize(
    "text",
    [
        "JOURNAL OF LATEX CLASS FILES, VOL. 14, NO. 8, AUGUST 2015",
        "Preprint submitted to Journal of River Studies",
        "Downloaded on May 5, 2004, 10:30",
        "University of Jos, Main Road 25, 142-154 Jos",
    ],
)
def test_other_masthead_text_is_no_publication(text):
    assert read_masthead(text).publication == Publication()


@pytest.mark.parametrize(
    "text",
    [
        "1 See Anders Lund, Water Rights, 25 Riv. Stud. 142 (2004).",
        "1 A. Lund, Riv. Stud. 25, 142 (2004).",
        "* A. Lund, Water Rights, vol. 2 (Jos, 2004), pp. 14–15.",
        "Lund, A., Costa, R. River Studies 25(3): 142.",
    ],
)
def test_work_cited_in_footnote_is_no_publication(text):
    assert read_title_page("Maria Okafor", ("", 300), (text, 8)).publication == Publication()


@pytest.mark.parametrize(
    ("text", "issn", "eissn"),
    [
        ("ISSN 1234-5679 (Print) 2345-678X (Online)", "1234-5679", ""),
        ("ISSN 1234-5679 (Print) 2345-6787 (Online)", "1234-5679", "2345-6787"),
        ("e-ISSN: 2345-6787, p-ISSN: 1234-5679", "1234-5679", "2345-6787"),
        ("1234-5679/© 2004 Upland Press", "1234-5679", ""),
        ("Phone 1234-5679", "", ""),
    ],
)
def test_issn_needs_label_and_valid_check_digit(text, issn, eissn):
    identifiers = find_identifiers([text], [], [])
    assert identifiers.issn == issn
    assert identifiers.eissn == eissn


@pytest.mark.parametrize(
    "lines",
    [
        ["DOI of original article: 10.1234/other", "https://doi.org/10.1234/j.7"],
        ["Supplemental materials: https://doi.org/10.1234/j.7.supp", "https://doi.org/10.1234/j.7"],
        ["ＤＯＩ：１０．１２３４／ｊ．７"],
        ["文章编号10.1234/j.7中图分类号"],
    ],
)
def test_own_doi_is_selected(lines):
    assert find_identifiers(lines, [], []).doi == "10.1234/j.7"


def test_copyright_holder_is_no_journal():
    assert read_masthead("© 2004 Upland Geographical Association\t2004, Vol. 25").publication.venue == ""


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["Published: 30-01-2004"], "2004"),
        (["Published online:", "3 May 2004"], "2004-05-03"),
        (["We reviewed studies published between March 1990 and 2001.", "© 2004 The Authors"], "2004"),
    ],
)
def test_publication_date_is_read_from_its_label(lines, expected):
    assert find_identifiers(lines, [], []).date == expected
