import pytest

from blobproc_assets_tests.derive.tei.title_page import complete_and_read, start_paper
from blobproc_assets_tests.derive.tei.typeset import (
    ABSTRACT,
    PaperBuilder,
    generate_prose,
    get_body_text,
)


@pytest.mark.parametrize(
    "add_abstract",
    [
        lambda paper: paper.add_heading("Abstract").add_paragraph(ABSTRACT),
        lambda paper: paper.add_paragraph("A B S T R A C T", 8).add_paragraph(ABSTRACT, 8),
        lambda paper: paper.add_paragraph(f"<b>Abstract</b>—{ABSTRACT}", 9),
        lambda paper: paper.add_paragraph(f"<b>Zusammenfassung:</b> {ABSTRACT} © 2020 Upland Press Ltd.", 9),
        lambda paper: paper.add_paragraph(f"<b>{ABSTRACT}</b>"),
        lambda paper: paper.add_paragraph("Received 3 May 2020", 8).add_paragraph(ABSTRACT, inset=40),
    ],
    ids=["heading", "spaced", "run-in", "german", "bold", "narrow"],
)
def test_abstract_is_extracted_from_each_layout(add_abstract):
    article = complete_and_read(add_abstract(PaperBuilder().add_front_matter()))
    assert article.abstract == [ABSTRACT]
    assert ABSTRACT not in get_body_text(article)


def test_structured_abstract_continues_on_next_page():
    paper = PaperBuilder().add_front_matter()
    paper.y += 330
    paper.add_heading("Abstract", 14)
    for seed, part in enumerate(["Background", "Methods", "Results", "Conclusions"]):
        paper.add_heading(part, 11).add_paragraph(generate_prose(9, seed + 50), 11)
    assert len(paper.page_lines) == 2
    abstract = " ".join(complete_and_read(paper).abstract)
    assert abstract.startswith("Background")
    assert abstract.endswith(generate_prose(9, 53))


def test_first_body_paragraph_is_not_abstract():
    assert (
        PaperBuilder()
        .add_front_matter()
        .add_paragraph(generate_prose(6))
        .add_paragraph(generate_prose(6, 1))
        .add_sections(["Methods"])
        .add_references()
        .read_article()
        .abstract
        == []
    )


@pytest.mark.parametrize(("language", "seed"), [("en", 1), ("pt", 2)])
def test_abstract_in_document_language_is_preferred(language, seed):
    paper = (
        PaperBuilder()
        .add_front_matter()
        .add_heading("Resumo")
        .add_paragraph(generate_prose(5, 2), 9)
        .add_heading("Abstract")
        .add_paragraph(generate_prose(5, 1), 9)
    )
    assert complete_and_read(paper, language=language).abstract == [generate_prose(5, seed)]


def test_translated_abstract_and_keywords_move_to_front_matter():
    translation = "O rio transporta areia fina pelas estações, onde se mede a profundidade na primavera."
    paper = PaperBuilder().add_front_matter().add_heading("Resumo").add_paragraph(translation, 9)
    paper.add_paragraph("Palavras-chave: areia; primavera", 9).add_heading("Abstract").add_paragraph(
        ABSTRACT, 9
    )
    article = complete_and_read(paper.add_paragraph("Keywords: sediment; spring", 9), language="en")
    assert article.keywords == ["sediment", "spring"]
    assert article.front_matter == ["Resumo", translation, "Palavras-chave: areia; primavera"]


def test_abstract_label_in_small_capitals_is_recognized():
    paper = PaperBuilder().add_front_matter().add_paragraph(f"abstract: {ABSTRACT}", 8)
    assert complete_and_read(paper).abstract == [ABSTRACT]


def test_abstract_continues_after_a_paragraph_that_ends_in_italics():
    notice = (
        f"{generate_prose(2, 98)} See <i>Studies of Rivers and of the Sand that They Carry to the Sea.</i>"
    )
    paper = start_paper().add_heading("Abstract").add_paragraph(notice, 9).add_paragraph(ABSTRACT, 9)
    assert complete_and_read(paper).abstract[1:] == [ABSTRACT]


def test_label_without_a_sentence_is_not_an_abstract():
    subtitle = "Abstract Sediment Notation (ASN.1) library for the Delta system, version 4.19"
    assert complete_and_read(start_paper().add_paragraph(subtitle, space_after=40)).abstract == []


@pytest.mark.parametrize("heading", ["1 Introduction", "1 Sand"])
def test_quotation_in_the_first_section_is_not_an_abstract(heading):
    paper = start_paper("Sand in small rivers").add_heading(heading, 14).add_paragraph(ABSTRACT, 9, inset=25)
    assert complete_and_read(paper).abstract == []


def test_abstract_includes_its_bulleted_list():
    paper = start_paper().add_heading("Abstract").add_paragraph(f"{ABSTRACT} We measure:", 9)
    paper.add_paragraph("• sand and", 9).add_paragraph("• gravel.", 9).add_paragraph(ABSTRACT, 9)
    assert " ".join(complete_and_read(paper).abstract).endswith(f"sand and • gravel. {ABSTRACT}")


def test_text_below_a_table_of_contents_is_not_an_abstract():
    paper = start_paper().add_paragraph("Sand . . . . . . . . 2", space_after=30).add_paragraph(ABSTRACT, 9)
    assert complete_and_read(paper).abstract == []
