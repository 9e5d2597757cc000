import pymupdf
import pytest

from blobproc_assets.derive.blocks import Caption, ItemList, ListItem, Note, Paragraph
from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.structure import build_blocks
from blobproc_assets_tests.derive.layout.documents import (
    add_lines,
    convert_to_markdown,
    read_blocks,
    read_texts,
)
from blobproc_assets_tests.derive.tei.typeset import REFERENCES, PaperBuilder, generate_prose, read_layouts


def build_list(*items):
    return ItemList([ListItem(label, [Paragraph(text), *nested]) for label, text, *nested in items])


@pytest.mark.parametrize(
    ("markers", "labels"),
    [
        (["•", "•"], ["", ""]),
        (["–", "–"], ["", ""]),
        (["1.", "2."], ["1.", "2."]),
        (["(a)", "(b)"], ["(a)", "(b)"]),
    ],
)
def test_items_without_spacing_are_split(markers, labels):
    paper, text = PaperBuilder().add_paragraph("Take these:", space_after=0), generate_prose(3).lower()
    for marker in markers:
        paper.add_paragraph(f"{marker} {text}", hanging_indent=10, space_after=0)
    assert read_blocks(paper) == [Paragraph("Take these:"), build_list(*((label, text) for label in labels))]


def test_bullets_drawn_as_graphics_start_items():
    document = pymupdf.open()
    page = document.new_page()
    for y, text in ((200, "Sieve"), (213, "Scale")):
        page.draw_circle((66, y - 3.5), 1.7, color=None, fill=(0, 0, 0))
        page.insert_text((75, y), text)
    assert convert_to_markdown(document) == "- Sieve\n- Scale\n"


def test_form_values_follow_their_labels():
    document = pymupdf.open()
    page = document.new_page()
    for y, label, value in ((200, "Surname:", "Okafor"), (240, "Station:", "Upper weir")):
        page.insert_text((60, y), label)
        widget = pymupdf.Widget()
        widget.field_type, widget.field_name, widget.field_value = pymupdf.PDF_WIDGET_TYPE_TEXT, label, value
        widget.rect, widget.text_fontsize = pymupdf.Rect(200, y - 11, 400, y + 4), 11
        page.add_widget(widget)
    assert convert_to_markdown(document) == "Surname: Okafor\n\nStation: Upper weir\n"


def test_indented_items_are_nested():
    paper = PaperBuilder()
    for inset, text in (
        (0, "1. Rivers"),
        (20, "• Upper"),
        (40, "• Springs"),
        (20, "• Lower"),
        (0, "2. Lakes"),
    ):
        paper.add_paragraph(text, inset=inset, space_after=0)
    bullets = build_list(("", "Upper", build_list(("", "Springs"))), ("", "Lower"))
    assert read_blocks(paper) == [build_list(("1.", "Rivers", bullets), ("2.", "Lakes"))]


def test_indented_paragraph_belongs_to_item():
    paper = PaperBuilder().add_paragraph("1. Dry the sand.").add_paragraph(generate_prose(), inset=12)
    expected = build_list(("1.", "Dry the sand.", Paragraph(generate_prose())), ("2.", "Weigh it."))
    assert read_blocks(paper.add_paragraph("2. Weigh it.")) == [expected]


def test_adjacent_text_boxes_without_punctuation_are_separate():
    paper = PaperBuilder()
    for x in (60, 320):
        add_lines(
            paper, x, 200, ["Observers measure the depth of the", "river at each station in the spring"]
        )
    assert len(read_blocks(paper)) == 2


def test_number_after_line_wrap_is_not_an_item():
    lines = [
        "The observers measured the depth of the river at gauge number",
        "12. Then they measured the speed of the river at the same gauge.",
    ]
    assert read_texts(add_lines(PaperBuilder(), 60, 200, lines)) == [" ".join(lines)]


def test_caption_and_notes_follow_paragraph_that_they_interrupt():
    paper = PaperBuilder().add_paragraph(generate_prose(9) + " It goes on to the")
    add_lines(paper, 60, 740, ["<sup>1</sup>Read at noon.", "<sup>2</sup>Read at dusk."], 8)
    paper.add_page().add_paragraph("Figure 1. The basin.", 8).add_paragraph("next page. " + generate_prose())
    assert read_blocks(paper) == [
        Paragraph(f"{generate_prose(9)} It goes on to the next page. {generate_prose()}"),
        Note("1", "Read at noon."),
        Note("2", "Read at dusk."),
        Caption("Figure 1. The basin."),
    ]


def test_numbered_references_in_small_print_are_not_notes():
    entries = [f"{number}. {entry}" for number, entry in enumerate(REFERENCES, 1)]
    *_, references = read_blocks(PaperBuilder().add_sections().add_references(entries))
    assert [item.label for item in references.items] == ["1.", "2.", "3.", "4.", "5.", "6."]


def test_references_with_hanging_indent_are_separate_paragraphs():
    texts = read_texts(PaperBuilder().set_columns(2).add_sections().add_references())
    assert texts[-6:] == [entry.replace("<i>", "").replace("</i>", "") for entry in REFERENCES]


def test_displayed_formula_stays_between_its_sentences():
    paper = (
        PaperBuilder()
        .add_paragraph(generate_prose() + " The flow is")
        .add_paragraph("<i>Q = v A</i>", centred=True)
    )
    assert (
        read_texts(paper.add_paragraph("where the area is that of the wetted cross section."))[1] == "Q = v A"
    )


def test_contents_entries_with_leaders_are_separate():
    lines = [f"{name} {'. ' * 30}{page}" for page, name in enumerate(["Rivers", "Lakes"], 3)]
    assert read_texts(add_lines(PaperBuilder(), 60, 200, lines)) == [
        f"Rivers {'.' * 30} 3",
        f"Lakes {'.' * 30} 4",
    ]


def test_rotated_text_is_kept_but_margin_stamp_only_once():
    document = pymupdf.open()
    for name in ("Depth", "Speed", "Width", "Slope"):
        page = document.new_page()
        page.insert_text((30, 500), "Downloaded today", rotate=90)
        page.insert_text((200, 500), name, rotate=90)
    blocks = build_blocks(analyze_layout(read_layouts(document)), ())
    assert [block.text for block in blocks] == ["Downloaded today Depth", "Speed", "Width", "Slope"]


def test_ocr_font_sizes_do_not_split_paragraph():
    document, lines = (
        pymupdf.open(),
        [
            "The observers measured the depth of the river in",
            "Spring and its speed at each station that they",
            "Passed on the way to the delta and the sea.",
        ],
    )
    page = document.new_page()
    for row, (text, scale) in enumerate(zip(lines, (10, 11, 10), strict=True)):
        origin = pymupdf.Point(60, 200 + 13 * row)
        page.insert_text(origin, text, fontsize=scale)
    font = page.get_fonts()[0][0]
    document.xref_set_key(font, "BaseFont", "/GlyphLessFont")
    blocks = build_blocks(analyze_layout(read_layouts(pymupdf.open(stream=document.tobytes()))), ())
    assert blocks == [Paragraph(" ".join(lines))]


def test_drawn_ring_starts_a_nested_item():
    document = pymupdf.open()
    page = document.new_page()
    for x, y, text, fill in ((66, 200, "Sieve", (0, 0, 0)), (96, 213, "Coarse mesh", None)):
        shape = page.new_shape()
        shape.draw_circle((x, y - 3.5), 1.7)
        shape.finish(color=None if fill else (0, 0, 0), fill=fill, width=0.75)
        shape.commit()
        page.insert_text((x + 9, y), text)
    assert convert_to_markdown(document) == "- Sieve\n  - Coarse mesh\n"


def test_sidebar_title_does_not_continue_the_paragraph_beside_it():
    paper = add_lines(PaperBuilder(), 60, 200, ["the observers measure depth and speed at dawn"] * 5)
    assert read_texts(paper.add_line(400, 212, "Key facts", 8))[-1] == "Key facts"


@pytest.mark.parametrize(
    "entries",
    [
        ["bank, 4", "bedload, 12, 30-31", "channel, 7"],
        ["bank ................ 4", "bedload ......... 12, 30", "channel ............. 7"],
    ],
)
def test_lowercase_entries_of_an_index_are_separate(entries):
    assert len(read_texts(add_lines(PaperBuilder(), 60, 200, entries))) == 3


def test_short_remark_does_not_end_a_nested_list():
    paper = PaperBuilder().add_line(60, 200, "• Sand").add_line(80, 214, "• Fine")
    paper.add_line(90, 227, "<i>Rare upstream</i>", 9).add_line(80, 243, "• Coarse")
    assert convert_to_markdown(paper.build_pdf()) == "- Sand\n  - Fine\n\n    Rare upstream\n  - Coarse\n"


def test_nested_list_continues_after_a_footnote_and_a_page_break():
    paper = PaperBuilder().add_paragraph(generate_prose(6)).add_line(60, 700, "• Sand")
    paper.add_line(60, 740, "<sup>1</sup>Read at noon.", 8).add_page().add_line(72, 200, "– Fine")
    assert convert_to_markdown(paper.build_pdf()).endswith("- Sand\n  - Fine\n\n1 Read at noon.\n")


def test_contents_entry_does_not_continue_after_a_page_break():
    entries = [
        "1.1 Sediment transport in small upland rivers ........ 4",
        "1.2 Sediment transport in lakes and in deltas ........ 9",
    ]
    paper = (
        PaperBuilder()
        .add_line(60, 600, entries[0])
        .add_line(60, 640, "x")
        .add_page()
        .add_line(60, 200, entries[1])
    )
    assert entries[1] in read_texts(paper)


def test_line_that_a_smaller_url_dominates_stays_in_its_paragraph():
    document = PaperBuilder().add_heading("Gauges", 18).add_paragraph(generate_prose(6)).build_pdf()
    url = "https://example.org/gauges/readings/latest"
    for x, y, text, size in (
        (60, 300, "The readings of every station in the basin are published each day", 10),
        (60, 312, "online at ", 10),
        (98, 312, url, 9),
    ):
        document[0].insert_text((x, y), text, fontname="tiro", fontsize=size)
    assert convert_to_markdown(document).endswith(f"each day online at {url}\n")


def test_hyphenated_word_is_joined_across_a_symbol():
    lines = ["The gauges of the river were read on each morning of the spring, and the sedi-"]
    paper = add_lines(PaperBuilder(), 60, 100, lines).add_line(200, 114, "x y", 7)
    add_lines(
        paper, 60, 128, ["ment of each sample was dried and weighed in the laboratory on the same day."]
    )
    assert "the sediment of each" in read_texts(paper)[0]
