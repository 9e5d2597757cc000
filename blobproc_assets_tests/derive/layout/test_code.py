import pymupdf
import pytest

from blobproc_assets import process_pdf
from blobproc_assets.derive.layout.lines import Style, StyledLine
from blobproc_assets.derive.layout.monospace import find_monospaced_fonts
from blobproc_assets_tests.derive.layout.documents import convert_to_markdown
from blobproc_assets_tests.derive.tei.typeset import TITLE, PaperBuilder, generate_prose

PROSE = generate_prose(6)
CODE = "for gauge in gauges:\n    depth = gauge.read()\n    log.append(depth)"


def convert_fragments(*fragments):
    """Return the Markdown that follows a title and a paragraph. Each fragment is (x, y, text, font name)."""
    document = PaperBuilder().add_heading(TITLE, 18).add_paragraph(PROSE).build_pdf()
    for x, y, text, font_name in fragments:
        document[0].insert_text((x, y), text, fontname=font_name, fontsize=10, lineheight=1.2)
    return convert_to_markdown(document).partition(PROSE)[2].strip()


@pytest.mark.parametrize(
    "code",
    [
        CODE,
        "make install",
        "depth = 1\n\nspeed = 2",
        "x\n    read_gauge(station, hour, unit, retry_count)\n        y",
        "* a comment\n- a removed line\n1. a label",
    ],
)
def test_monospaced_lines_keep_their_breaks_and_indents(code):
    assert convert_fragments((80, 300, code, "cour")) == f"```\n{code}\n```"


def test_positioned_fragments_keep_their_columns():
    fragments = [(60, 300, "if depth:", "cour"), (84, 312, "log()", "cour"), (180, 312, "# once", "cour")]
    assert convert_fragments(*fragments) == "```\nif depth:\n    log()           # once\n```"


def test_comment_in_text_font_stays_in_listing():
    fragments = [(60, 300, "read();\nlog(); // ", "cour"), (120, 312, "only once for each station", "tiit")]
    assert convert_fragments(*fragments) == "```\nread();\nlog(); // only once for each station\n```"


def test_listing_stays_between_the_parts_of_a_sentence():
    introduction, remainder = "The gauge at each station is read with the command", "which prints the depth."
    markdown = convert_fragments(
        (60, 280, introduction, "tiro"), (80, 300, "gauge read", "cour"), (60, 320, remainder, "tiro")
    )
    assert markdown == f"{introduction}\n\n```\ngauge read\n```\n\n{remainder}"


def test_listing_directly_below_its_introduction_is_separate():
    markdown = convert_fragments((60, 288, "Run this:", "tiro"), (60, 300, "gauge read", "cour"))
    assert markdown == "Run this:\n\n```\ngauge read\n```"


def test_listing_is_nested_in_its_list_item():
    markdown = convert_fragments(
        (60, 280, "1. Read it", "tiro"), (80, 300, "gauge read", "cour"), (60, 320, "2. Log it", "tiro")
    )
    assert markdown == "1. Read it\n\n   ```\n   gauge read\n   ```\n2. Log it"


@pytest.mark.parametrize("address", ["https://example.org/gauges", "okafor@example.org"])
def test_address_is_not_code(address):
    assert convert_fragments((60, 300, address, "cour")) == address


def test_monospaced_terms_start_their_own_paragraphs():
    definition = "The distance from the surface to the bed of the river."
    fragments = [
        fragment
        for y, term in ((300, "depth"), (328, "height"))
        for fragment in ((60, y, term, "cour"), (120, y + 12, definition, "tiro"))
    ]
    assert convert_fragments(*fragments).split("\n\n") == ["depth", definition, "height", definition]


def test_program_output_above_a_paragraph_is_not_a_heading():
    markdown = convert_fragments((60, 280, "RESULT TABLE", "cour"), (60, 300, generate_prose(1, 1), "tiro"))
    assert markdown.startswith("```\nRESULT TABLE\n```")


def test_code_is_fenced_when_it_is_longer_than_the_text():
    code = "\n".join(f"depth_{index} = gauge.read(station={index}, unit=metres)" for index in range(25))
    assert convert_fragments((60, 300, code, "cour")) == f"```\n{code}\n```"


def test_typewritten_document_has_no_code():
    document = pymupdf.open()
    document.new_page().insert_textbox((60, 100, 500, 400), PROSE, fontname="cour", fontsize=10)
    assert convert_to_markdown(document) == f"{PROSE}\n"


@pytest.mark.parametrize(("font_name", "expected_fonts"), [("cour", {"F12"}), ("helv", set())])
def test_anonymous_font_is_classified_by_line_widths(font_name, expected_fonts):
    style, texts = Style.intern("F12", 10), [generate_prose(1, seed) for seed in range(6)]
    lines = [
        StyledLine(text, [(text, style)], style, 0, int(pymupdf.get_text_length(text, font_name, 10)), 0, 1)
        for text in texts
    ]
    assert find_monospaced_fonts(lines) == expected_fonts


def test_terms_beside_their_definitions_are_separate():
    entries = {"sand": "passes the sieve", "clay": "stays in the water for a day or more", "silt": "settles"}
    fragments = [
        fragment
        for row, (term, definition) in enumerate(entries.items())
        for fragment in ((60, 300 + 12 * row, term, "cour"), (100, 300 + 12 * row, definition, "tiro"))
    ]
    assert convert_fragments(*fragments).split("\n\n") == [" ".join(entry) for entry in entries.items()]


def test_document_of_source_code_only_is_fenced():
    code = "\n".join(f"depth_{index} = gauge.read(station, unit);" for index in range(8))
    document = pymupdf.open()
    document.new_page().insert_text((60, 200), code, fontname="cour", fontsize=10)
    assert convert_to_markdown(document) == f"```\n{code}\n```\n"


def test_term_directly_below_a_definition_starts_a_paragraph():
    fragments = [(80, 300, "Reads the gauge.", "tiro"), (60, 312, "gauge:reset", "cour")]
    assert convert_fragments(*fragments).startswith("Reads the gauge.\n\n")


def test_long_console_line_is_not_continued_by_the_sentence_below_it():
    code, text = "R> depths <- read_gauges(stations, unit = 'm', retry = TRUE)", PROSE[:80].lower().strip()
    assert (
        convert_fragments((60, 300, code, "cour"), (60, 320, text, "helv")) == f"```\n{code}\n```\n\n{text}"
    )


def test_short_listing_is_in_the_body_of_an_article():
    document = PaperBuilder().add_front_matter().add_sections().add_page().add_references().build_pdf()
    document[0].insert_text((80, 700), "x = 1\ny = 2\nz = 3", fontname="cour", fontsize=10)
    assert "x = 1 y = 2 z = 3" in process_pdf(document.tobytes(), assets=["tei"]).tei
