import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.layout.text_flow import MARK_END, MARK_START, remove_markers
from blobproc_assets.derive.tei.model import Person, Publication
from blobproc_assets.derive.tei.references.authors import detect_name_format
from blobproc_assets.derive.tei.references.lists import parse_reference
from blobproc_assets_tests.derive.tei.typeset import REFERENCES, PaperBuilder, generate_prose, get_headings

TITLE = "Do floods move gravel? Evidence from 12 rivers"
STYLES = {
    "vancouver": "Müller AB, van Dam C. {t}. {j}. 2019 Mar;12(3):45-67.",
    "colon": "Müller AB and van Dam C: {t}. {j} 12: 45-67, 2019.",
    "bare year": "Müller AB, van Dam C. 2019 {t}. <{j}> 12, 45–67.",
    "apa": "Müller, A. B., & van Dam, C. (2019). {t}. {j}, 12(3), 45–67.",
    "harvard": "Müller, A.B. and van Dam, C. (2019) ‘{t}’, <{j}>, 12(3), pp. 45–67.",
    "harvard, volume": "Müller, A.B. and van Dam, C. (2019), “{t}”, {j}, Vol. 12 No. 3, pp. 45-67.",
    "name, year": "Müller, A.B., van Dam, C., 2019. {t}. {j} 12, 45–67.",
    "chicago": "Müller, Anna B., and Carl van Dam. 2019. “{t}.” <{j}> 12 (3): 45–67.",
    "mla": "Müller, Anna, and Carl van Dam. “{t}.” <{j}> 12, no. 3 (2019): 45–67.",
    "ieee": "A. B. Müller and C. van Dam, “{t},” <{j}>, vol. 12, no. 3, pp. 45–67, Mar. 2019.",
    "acm": "Anna B. Müller and Carl van Dam. 2019. {t}. <{j}> 12, 3 (2019), 45–67.",
    "bibtex": "Anna Müller and Carl van Dam. {t}. {j}, 12(3):45–67, 2019.",
    "lncs": "Müller, A.B., van Dam, C.: {t}. {j} 12(3), 45–67 (2019)",
    "acs": "Müller, A. B.; van Dam, C. {t}. <{j}> 2019, <12>, 45–67.",
    "nature": "Müller, A. B. & van Dam, C. {t}. <{j}> 12, 45–67 (2019).",
    "abnt": "MÜLLER, A. B.; VAN DAM, C. {t}. {j}, São Paulo, v. 12, n. 3, p. 45-67, 2019.",
    "abnt, full": "MÜLLER, Anna B.; VAN DAM, Carl. {t}. {j}, v. 12, n. 3, p. 45-67, 2019.",
    "commas": "A.B. Müller, C. van Dam, {t}, <{j}> 12 (2019) 45–67.",
    "ams": "A. B. Müller and C. van Dam, <{t}>, {j} 12 (2019), no. 3, 45–67.",
    "iop": "Müller A B and van Dam C 2019 {t} <{j}> 12 45–67",
    "aps": "A. B. Müller and C. van Dam, {j} 12, 45 (2019).",
    "rsc": "A. B. Müller and C. van Dam, <{j}>, 2019, 12, 45–67.",
    "acs, short": "Müller, A. B.; van Dam, C. <{j}> 2019, <12>, 45–67.",
}


def parse_tagged_reference(text, **options):
    return parse_reference(text.replace("<", MARK_START).replace(">", MARK_END), **options)


def test_surname_with_apostrophe_is_parsed():
    reference = parse_tagged_reference(
        "Sean O’Neill and Maria D’Angelo. Floods in spring. River Studies, 12(3):45–67, 2019."
    )
    assert [person.surname for person in reference.authors] == ["O’Neill", "D’Angelo"]


@pytest.mark.parametrize("journal", ["River Studies", "J. Geophys. Res"])
@pytest.mark.parametrize("style", STYLES)
def test_citation_style_is_parsed_into_fields(style, journal):
    reference = parse_tagged_reference(STYLES[style].format(t=TITLE, j=journal))
    assert [person.surname.lower() for person in reference.authors] == ["müller", "van dam"]
    assert reference.title == (TITLE if "{t}" in STYLES[style] else "")
    publication = reference.publication
    assert publication.venue == journal
    assert reference.year == "2019"
    assert publication.volume == "12"
    assert publication.first_page == "45"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Berg, A. (2004). <Rivers of the north> (2nd ed.). Upland Press.", "Rivers of the north"),
        ("Berg, A. Rivers of the North; Upland: Oslo, Norway, 2004.", "Rivers of the North"),
        (
            "Berg A. Growth of E. coli vs. algae in streams. Water Res. 2004;3:1-9.",
            "Growth of E. coli vs. algae in streams",
        ),
        (
            "Berg A. Sand bars. II. Their growth in floods. Water Res. 2004;3:1-9.",
            "Sand bars. II. Their growth in floods",
        ),
        ("Berg A. 1999 floods in review. Water Res. 2004;3:1998-2001.", "1999 floods in review"),
        ("Berg A, Lund B, et al; Upland Study Group. Sand in bars. Water Res. 2004;3:1-9.", "Sand in bars"),
        ("Berg, A. (2004). ‘Big water’ in the hills. Water, 3, 1-9.", "‘Big water’ in the hills"),
        (
            "Berg A. Sand maps [Internet]. 2004 [cited 2019 May 7]. Available from: https://example.org",
            "Sand maps",
        ),
    ],
)
def test_title_with_ambiguous_punctuation_is_parsed(text, title):
    reference = parse_tagged_reference(text)
    assert reference.title == title
    assert reference.year == "2004"
    assert reference.authors[0].surname == "Berg"


def test_chapter_reference_has_book_as_venue():
    reference = parse_tagged_reference(
        "Berg, A. (2004). Sand bars. In B. Lund (Ed.), Rivers of the north (pp. 5–9). Upland Press."
    )
    assert reference.title == "Sand bars"
    assert reference.publication == Publication("Rivers of the north", True, "", "", "5", "9")


def test_organisation_is_not_parsed_as_person():
    reference = parse_tagged_reference(
        "World Water Council. The state of rivers. Geneva: Upland Press; 2004."
    )
    assert reference.authors == ()
    assert reference.organisation == "World Water Council"
    assert reference.title == "The state of rivers"


def test_doi_with_line_break_is_rejoined():
    reference = parse_tagged_reference(
        "Berg A. Sand. Water. 2004;3:1. arXiv:2101.00001. https://doi.org/10.1234/water. 2004.17."
    )
    assert reference.doi == "10.1234/water.2004.17"
    assert reference.arxiv == "2101.00001"
    assert reference.url == ""


def test_leading_dashes_repeat_previous_authors():
    assert parse_tagged_reference(
        "———. 2004. Sand bars. Oslo: Upland.", previous_authors=[Person("Berg")]
    ).authors == (Person("Berg"),)


def test_detected_name_format_resolves_ambiguous_name():
    name_format = detect_name_format(["Anna Berg and Carl Lund. Sand.", "Rosa Costa and Li Wei. Mud."])
    assert parse_tagged_reference("Anna B. Dahl. Silt. Water, 2004.", name_format=name_format).authors == (
        Person("Dahl", ("Anna", "B")),
    )


@given(
    st.lists(
        st.sampled_from([*" ".join(STYLES.values()).split(), MARK_START, MARK_END, "In", "et al.", "", "("])
    ).map(" ".join)
)
def test_arbitrary_reference_preserves_raw_string(text):
    assert parse_reference(text).raw == remove_markers(text)


def read_surnames_and_years(paper):
    return [(reference.authors[0].surname, reference.year) for reference in paper.read_article().references]


EXPECTED = [(entry.split(",")[0], str(2001 + n)) for n, entry in enumerate(REFERENCES)]


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"hanging_indent": 14},
        {"hanging_indent": 0, "space_after": 5},
        {"hanging_indent": 0, "indent": 14},
        {"hanging_indent": 0},
    ],
    ids=str,
)
def test_unnumbered_list_is_split_into_entries(options, columns):
    assert (
        read_surnames_and_years(
            PaperBuilder()
            .add_front_matter()
            .set_columns(columns)
            .add_sections(sentence_count=16)
            .add_references(**options)
        )
        == EXPECTED
    )


@pytest.mark.parametrize("label", ["[{}] ", "{}. ", "{} ", "({}) ", "<sup>{}</sup>", "[Ab0{}] "])
def test_labelled_list_is_split_into_entries(label):
    entries = [label.format(number) + entry for number, entry in enumerate(REFERENCES, 1)]
    assert (
        read_surnames_and_years(
            PaperBuilder()
            .add_front_matter()
            .add_sections()
            .add_references(entries, "Literaturverzeichnis", hanging_indent=0)
        )
        == EXPECTED
    )


def test_numbered_list_is_found_without_heading():
    entries = [f"[{number}] {entry}" for number, entry in enumerate(REFERENCES, 1)]
    assert (
        read_surnames_and_years(
            PaperBuilder().add_front_matter().add_sections().add_references(entries, heading="")
        )
        == EXPECTED
    )


def test_author_year_list_is_found_under_unknown_heading():
    assert (
        read_surnames_and_years(
            PaperBuilder().add_front_matter().add_sections().add_references(heading="Heimildir")
        )
        == EXPECTED
    )


def test_numbered_instructions_are_not_references():
    steps = [f"{number}. Lower the sampler and wait, as in 2019." for number in range(1, 7)]
    assert (
        PaperBuilder()
        .add_front_matter()
        .add_paragraph(f"Abstract. {generate_prose()}")
        .add_sections()
        .add_references(steps, heading="")
        .read_article()
        .references
        == []
    )


def test_list_continues_after_float_until_next_section():
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_sections()
        .add_references(REFERENCES[:3])
        .add_paragraph("<b>Figure 3.</b> Floods of 2010.", 9)
    )
    paper.add_references(REFERENCES[3:], heading="").add_heading("Appendix").add_paragraph(
        "In 2015 we found this. " + generate_prose(), 9
    )
    assert read_surnames_and_years(paper) == EXPECTED
    assert get_headings(paper.read_article())[-1] == "Appendix"


OTHER_TEXTS = [
    "Anna B. Berg (Member, IEEE) received the Ph.D. degree from Upland University, Oslo, in 2004.",
    "Carl Lund, PhD, is a lecturer at Upland University. Since 2009, he has studied floods.",
    "Received: 14 March 2019. Accepted: 3 May 2019",
    "© 2019 by the authors. Licensee Upland Press, Oslo.",
    "Abstract: Floods of 2004, and of later years, moved the gravel.",
]


@pytest.mark.parametrize("label", ["", "[{}] "])
@pytest.mark.parametrize("text", OTHER_TEXTS)
def test_text_after_list_is_not_part_of_a_reference(text, label):
    entries = [label.format(number) + entry for number, entry in enumerate(REFERENCES, 1)]
    paper = PaperBuilder().add_front_matter().add_sections().add_references([*entries, text])
    references = paper.read_article().references
    assert len(references) == len(REFERENCES)
    assert references[-1].raw.endswith(REFERENCES[-1].replace("</i>", "")[-12:])


@pytest.mark.parametrize("heading", ["Appendix A", "Notes"])
def test_works_cited_under_a_later_heading_are_not_references(heading):
    paper = PaperBuilder().add_front_matter().add_sections().add_references().add_heading(heading)
    paper.add_paragraph("Dahl, E. (2015), p. 4, disputes these measurements.", 9)
    assert read_surnames_and_years(paper) == EXPECTED


def test_paragraph_after_numbered_list_is_not_part_of_last_entry():
    entries = [f"[{number}] {entry}" for number, entry in enumerate(REFERENCES, 1)]
    paper = PaperBuilder().add_front_matter().add_sections().add_references(entries)
    paper.y += 8
    paper.add_paragraph("Proof of the lemma. " + generate_prose(2), 9)
    assert "lemma" not in paper.read_article().references[-1].raw


def test_title_that_resembles_a_biography_is_a_reference():
    entries = ["Aas B. Sand is a moving target. Water Res. 2000;3:1-9.", *REFERENCES]
    paper = PaperBuilder().add_front_matter().add_sections().add_references(entries, space_after=6)
    assert read_surnames_and_years(paper) == [("Aas", "2000"), *EXPECTED]


def start_list(entries=REFERENCES):
    return PaperBuilder().add_front_matter().add_sections().add_page().add_references(entries)


def get_raw_texts(paper):
    return [reference.raw for reference in paper.read_article().references]


def test_link_in_another_font_size_stays_in_its_entry():
    paper = start_list().add_paragraph("https://example.org/sand/ferro.pdf", 8, indent=14)
    assert paper.read_article().references[-1].url == "https://example.org/sand/ferro.pdf"


def test_index_ends_the_list():
    paper = start_list().add_page().add_heading("Index", 9).add_paragraph("Berg, A., 12, 2001", 9)
    assert get_raw_texts(paper) == get_raw_texts(start_list())


def test_entry_resumes_after_a_figure():
    paper = start_list([*REFERENCES, "Gray, A. B. Bedload and banks of a gravel stream in the"]).add_page()
    paper.add_paragraph("Figure 3: Depth of the river.", space_after=20)
    paper.add_paragraph("upper basin. River Studies, 4:1-9, 2007.", 9, indent=14)
    assert paper.read_article().references[-1].year == "2007"


def test_row_with_wide_spaces_starts_an_entry():
    paper = start_list().add_page().add_line(60, 100, "Hydrolab (2007).", 9)
    paper.add_line(220, 100, "Bedload and banks of a gravel stream.", 9).add_line(500, 100, "In", 9)
    paper.add_line(74, 111, "Sand in the rivers of the upper basin, pages 1-9. Delta Press, Delft.", 9)
    assert len(get_raw_texts(paper)) == len(REFERENCES) + 1


@pytest.mark.parametrize(
    "link",
    [
        "http: //www.example.org/sand.html.",
        "http://www. example.org/sand.html",
        "http://www.example. org/sand. html. Accessed 1/2/2020.",
        "http://www.example.org/sand.html. 12/03/2020",
    ],
)
def test_url_is_joined_across_line_breaks(link):
    assert (
        parse_reference(f"Berg A (2001). Sand in rivers. URL {link}").url
        == "http://www.example.org/sand.html"
    )


def test_access_date_after_a_quoted_title_is_not_a_locator():
    reference = parse_reference(
        "Berg A (2001). “Sand in rivers.” Accessed 2018-08-07, URL http://example.org"
    )
    assert reference.publication == Publication()


def test_title_may_start_with_a_version_number():
    reference = parse_reference("Berg JR (1993). D4.5: Programs for Sand Transport. Delta Press, Delft.")
    assert reference.title == "D4.5: Programs for Sand Transport"


def test_entry_that_is_mostly_a_link_in_another_font_size_is_kept():
    paper = start_list().add_paragraph(
        "Gray, A. B. (2007). Bedload of a gravel stream. Mailing list,", 9, space_after=0
    )
    for line in ("https://example.org/archives/of/the/sediment/list/", "spring/messages/070680.html"):
        paper.add_paragraph(line, 8.3, indent=14, space_after=0)
    assert paper.read_article().references[-1].url.endswith("list/spring/messages/070680.html")
