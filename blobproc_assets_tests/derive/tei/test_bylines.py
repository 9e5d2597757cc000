import pytest

from blobproc_assets_tests.derive.tei.title_page import GAP, get_names, read_title_page
from blobproc_assets_tests.derive.tei.typeset import (
    BYLINE,
    SURNAMES,
    TITLE,
    PaperBuilder,
    generate_prose,
    get_surnames,
)

UNIVERSITY = ("Department of Geography, University of Jos, Nigeria", 9)
JAPANESE_TITLE = "山地の小河川における土砂輸送の観測とその解析"
CHINESE_TITLE = "山区小型河流泥沙输移过程的观测与分析"
KOREAN_TITLE = "산지 소하천의 유사 이송에 관한 관측과 분석"
RUSSIAN_TITLE = "Перенос наносов в малых горных реках весной"


@pytest.mark.parametrize(
    "rows",
    [
        ["by", GAP, "Maria Okafor", GAP, "A thesis for the degree of Master of Science", GAP, "Ann Arbor"],
        ["A Dissertation", "Presented to the Faculty", "West Lafayette", GAP, "by", "Maria Okafor"],
        ["Maria Okafor", GAP, "Supervisor: Prof. Anders Lund", "Dr. Rosa Costa"],
        ["Maria Okafor", GAP, "Thesis Committee:", ("", 8), "Anders Lund", "Rosa Costa"],
        ["Maria Okafor", GAP, "Anders Lund, Chair", "Rosa Costa"],
        ["Under the supervision of", "Anders Lund", GAP, "Submitted by", "Maria Okafor"],
        ["Supervisor: Anders Lund", "Author: Maria Okafor"],
        ["Dissertation", "vorgelegt von", "Maria Okafor", GAP, "Erstgutachter: Prof. Dr. Anders Lund"],
        ["Thèse présentée et soutenue par", "Maria OKAFOR", GAP, "Directeur de thèse : Anders LUND"],
        ["Master Thesis", GAP, "Maria Okafor", GAP, "Prof. Anders Lund", GAP, "Port Harcourt"],
        ["A Dissertation", GAP, "By", "MARIA OKAFOR", "Port Town, Ohio"],
        ["Supervisor", ("", 8), "associate professor", ("", 8), "Anders Lund", GAP, "Maria Okafor"],
        ["Tesis doctoral", "Autora: Maria Okafor", "Directores: Anders Lund y Rosa Costa"],
    ],
)
def test_thesis_has_only_its_candidate_as_author(rows):
    assert get_names(read_title_page(*rows)) == ["Okafor/Maria"]


@pytest.mark.parametrize(
    "byline",
    [
        "Maria Okafor* & Anders Lund**",
        "MARIA OKAFOR^†^ AND ANDERS LUND^††^",
        "Maria Okafor† and Anders Lund††",
    ],
)
def test_law_review_authors_get_affiliations_from_their_footnotes(byline):
    mark = "*" if "*" in byline else "†"
    article = read_title_page(
        byline,
        GAP,
        "CONTENTS",
        "I. Riparian Rights ............ 3",
        "A. Early Cases ............ 5",
        ("", 200),
        (f"{mark} Professor, Upland Law School. I thank the many readers of drafts, and most of all", 8),
        ("Rosa Costa, Kenji Endo, and Paul Ferro.", 8),
        (f"{mark}{mark} Fellow, Delta University. Thanks to Ann Berg.", 8),
    )
    assert get_names(article) == ["Okafor/Maria", "Lund/Anders"]
    assert [author.affiliations for author in article.authors] == [
        ("Professor, Upland Law School",),
        ("Fellow, Delta University",),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        ["山田 太郎^†1^  高橋 康夫^†2^  佐々木 みどり^†1^"],
        ["山田太郎*・高橋康夫**・佐々木みどり*"],
        ["山田\u3000太郎1），高橋\u3000康夫2），佐々木みどり1）"],
        ["山 田 太 郎\t高 橋 康 夫", "佐々木 みどり"],
        ["正会員 山田 太郎（東都大学） 非会員 高橋 康夫（東都大学） 佐々木 みどり"],
        [
            "山田 太郎  高橋 康夫  佐々木 みどり",
            "Taro YAMADA, Yasuo TAKAHASHI and Midori SASAKI",
            "東都大学工学部",
        ],
    ],
)
def test_japanese_byline_is_split_into_names(rows):
    assert get_names(read_title_page(*rows, title=JAPANESE_TITLE)) == [
        "山田/太郎",
        "高橋/康夫",
        "佐々木/みどり",
    ]


@pytest.mark.parametrize(
    "rows",
    [
        ["张 伟^1,2^，李晓明^1^，欧阳修文^2^"],
        ["张\u3000伟1)  李晓明2)  欧阳修文1)"],
        ["张伟 李晓明 欧阳修文", "（北方大学地理系，北京 100000）"],
        ["张\t伟、李晓明、", "欧阳修文"],
    ],
)
def test_chinese_byline_is_split_into_names(rows):
    assert get_names(read_title_page(*rows, title=CHINESE_TITLE)) == ["张/伟", "李/晓明", "欧阳/修文"]


def test_rare_chinese_surname_is_accepted_after_a_common_one():
    assert get_names(read_title_page("王强，逄大海", title=CHINESE_TITLE)) == ["王/强", "逄/大海"]


def test_chinese_thesis_has_only_its_candidate_as_author():
    rows = ["指导教师：王建国 教授", "作者姓名：李晓明", "学科专业：地理学"]
    assert get_names(read_title_page(*rows, title=CHINESE_TITLE)) == ["李/晓明"]


@pytest.mark.parametrize(
    "byline", ["김민수^*^·이 준^**^·남궁영희^†^", "김 민 수*ㆍ이 준**ㆍ남궁 영희", "김민수, 이준, 남궁영희"]
)
def test_korean_byline_is_split_into_names(byline):
    assert get_names(read_title_page(byline, title=KOREAN_TITLE)) == ["김/민수", "이/준", "남궁/영희"]


def test_chinese_phrase_below_title_is_no_author():
    assert get_names(read_title_page("年度总结", "本期内容", title=CHINESE_TITLE, language="zh")) == []


@pytest.mark.parametrize(
    "rows",
    [
        ["И.И. Петров^1^, А.С. Орлова^2^"],
        ["© 2019 г. И. И. Петров*, А. С. Орлова"],
        ["Петров И.И., д.т.н., профессор, Орлова А.С., аспирант"],
        ["Петров Иван Ильич", "кандидат наук, доцент", GAP, "Орлова Анна Сергеевна"],
        ["И.И. Петров, А.С. Орлова", "Северный университет, Россия", GAP, "I.I. Petrov, A.S. Orlova"],
    ],
)
def test_russian_byline_is_parsed_into_surnames(rows):
    assert get_surnames(read_title_page(*rows, title=RUSSIAN_TITLE)) == ["Петров", "Орлова"]


def test_russian_byline_above_title_gets_its_affiliation():
    above = ["УДК 556.5", GAP, "И.И. Петров, А.С. Орлова", ("Северный университет, Томск", 9), ("", 8)]
    article = read_title_page("ПЕРЕНОС НАНОСОВ В РЕКАХ", title=RUSSIAN_TITLE, above=above)
    assert get_surnames(article) == ["Петров", "Орлова"]
    assert article.authors[0].affiliations == ("Северный университет, Томск",)


def test_journal_citation_below_byline_is_no_author():
    article = read_title_page("Maria Okafor", GAP, "Z. Flusskunde 54, 272-273 (1999)")
    assert get_surnames(article) == ["Okafor"]


def test_authors_between_affiliations_are_all_found():
    rows = ["MARIA OKAFOR", "University of Jos", "and", "ANDERS LUND", "Delta Institute"]
    assert [author.affiliations for author in read_title_page(*rows).authors] == [
        ("University of Jos",),
        ("Delta Institute",),
    ]


def test_double_spaced_byline_is_joined_inside_a_name():
    rows = [
        "Maria Okafor, BS^1^; Rosa Costa, BS^1^; Kenji Endo, MD^2^; Anders",
        ("", 11),
        "Lund, PhD^2^; Li Wei^1^",
    ]
    assert get_surnames(read_title_page(*rows)) == ["Okafor", "Costa", "Endo", "Lund", "Wei"]


def test_byline_after_keywords_is_found():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 18).add_heading("Abstract")
    paper.add_paragraph(generate_prose(24, 9)).add_paragraph("Keywords: Bed Load, Upland Rivers")
    paper.add_paragraph(BYLINE, 11).add_paragraph(f"<sup>1</sup>{UNIVERSITY[0]}", 9)
    article = paper.add_sections().add_references().read_article()
    assert get_surnames(article) == SURNAMES
    assert article.keywords == ["Bed Load", "Upland Rivers"]


def test_signature_at_end_of_editorial_is_the_byline():
    paper = PaperBuilder().add_paragraph(f"<b>{TITLE}</b>", 18).add_sections().add_page().add_sections()
    paper.add_paragraph("Maria Okafor", space_after=0).add_paragraph(f"<i>{UNIVERSITY[0]}</i>")
    assert get_surnames(paper.add_references().read_article()) == ["Okafor"]


@pytest.mark.parametrize(
    "rows",
    [
        ["Anders Lund"],
        ["Maria Okafor, Rosa Costa, kenji endo, Anders Lund", UNIVERSITY],
        ["Maria Okafor, Rosa Costa,", UNIVERSITY],
        ["Maria Okafor^1^", ("^1^University of Jos", 9), ("^2^Delta Institute", 9)],
        ["Maria Okafor, Rosa Costa", "k. endo, a. lund", UNIVERSITY],
        ["Gravel Banks", UNIVERSITY, GAP, "We surveyed the gravel of four streams."],
        ["Maria Okafor", "mo@example.org", UNIVERSITY, "k. endo", "ke@example.org"],
        [
            ("Institute of Soil and Water Science,", 9),
            ("Upland Campus Jos, Nigeria, Centre for", 9),
            ("Alluvial Genomics, University of Jos", 9),
        ],
    ],
    ids=[
        "no evidence",
        "unparsed name",
        "truncated",
        "unused mark",
        "unread row",
        "common words",
        "extra email",
        "inside address",
    ],
)
def test_doubtful_byline_lowers_confidence(rows):
    expected_maximum = 0.8 * read_title_page("Maria Okafor, Rosa Costa", UNIVERSITY).confidence
    assert read_title_page(*rows).confidence < expected_maximum


@pytest.mark.parametrize("row", ["DELTARES Delft", "NIOZ, Texel INP", "May 2019"])
def test_acronym_or_date_below_a_name_is_not_a_name(row):
    assert get_names(read_title_page("Maria Okafor", row)) == ["Okafor/Maria"]


def test_date_does_not_extend_the_last_name():
    article = read_title_page("Maria Okafor, Anders Lund and Carla Costa", "May 2019")
    assert get_surnames(article) == ["Okafor", "Lund", "Costa"]


def test_names_on_separate_rows_may_end_with_an_email_address():
    article = read_title_page("Maria Okafor", "Anders Lund", "Carla Costa (help@example.org)")
    assert get_surnames(article) == ["Okafor", "Lund", "Costa"]


def test_repeated_title_is_not_a_name():
    title = "Upland Sediment Transport Model"
    assert read_title_page(f"{title} 5.1", title=title).authors == []
