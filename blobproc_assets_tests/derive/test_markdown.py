"""The Markdown writer, checked by rendering its output with markdown-it-py."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from blobproc_assets.derive.blocks import (
    Caption,
    CodeBlock,
    Heading,
    ItemList,
    ListItem,
    Note,
    Paragraph,
    Table,
)
from blobproc_assets.derive.markdown import write_markdown

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TOKENS = [
    *"\\`*_~[]()<>!&#|:-+=.\"'/?@;ab1é中—€",
    *(" ", " ", "\t", "**", "__", "~~", "```", "~~~", "---", "1.", "2)", "&amp;", "&#35;", "<b>", "</td>"),
    *("<!--", "-->", "<div", "<a@b.c>", "<http://a.b>", "[a]", "[a]:", "](", "[ ]"),
]
LINES = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=8).map("".join).filter(str.strip)
TEXTS = st.lists(LINES, min_size=1, max_size=3).map("\n".join)


def build_list(*items):
    return ItemList([ListItem(label, [Paragraph(text), *blocks]) for label, text, *blocks in items])


def render_elements(*blocks):
    """Return the tag and the directly contained text of each rendered element, without line breaks."""
    root = html.fragment_fromstring(RENDERER.render(write_markdown(blocks)), create_parent="div")
    return [
        (element.tag, normalize_space(" ".join(element.xpath("text()"))))
        for element in root.iterdescendants("*")
        if element.tag not in ("br", "thead", "tbody")
    ]


def normalize_space(text):
    return " ".join(text.split())


@settings(max_examples=300)
@given(TEXTS)
def test_any_text_is_rendered_unchanged_in_each_block_kind(text):
    expected = normalize_space(text)
    table = [("table", ""), ("tr", ""), ("th", expected), ("th", "x"), ("tr", "")]
    assert render_elements(
        Paragraph(text),
        Heading(text, 2),
        Caption(text),
        Note("*", text),
        CodeBlock(text),
        Table([[text, "x"], ["y", text]]),
        Table([[text, "x"], [text, ""]], {(1, 0): (1, 2)}),
        build_list(("1.", text, build_list(("", text), ("(a)", text))), ("2.", text)),
    ) == [
        *[("p", expected), ("h2", expected), ("p", expected), ("p", f"* {expected}")],
        *[("pre", ""), ("code", expected)],
        *[*table, ("td", "y"), ("td", expected)],
        *[*table, ("td", expected)],
        *[("ol", ""), ("li", expected), ("ul", ""), ("li", expected), ("li", f"(a) {expected}")],
        ("li", expected),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "As shown before [12], see [3, 4] and [sic].",
        "[12] A. Author, R&D in C# (2020).",
        "https://example.org/~ann/a_b_c?x=1&y=2#top and https://example.org/~bob/d_e",
        "2 * 3 < 7 > 1, p<0.05",
        "if x<y then",
        "0.31*** and 0.12** (*p < .05)",
        "Name: ______ Date: ______",
        r"C:\Users\ann costs ~5 | ~10 $",
        "-5 °C, #1 and 3.14",
    ],
)
def test_ordinary_text_is_not_escaped(text):
    assert write_markdown([Paragraph(text)]) == f"{text}\n"


def test_numbered_heading_is_not_escaped():
    assert write_markdown([Heading("1. Scope", 9)]) == "###### 1. Scope\n"


def test_line_breaks_are_hard_and_blank_lines_separate_paragraphs():
    assert write_markdown([Paragraph("a\n b\n \nc")]) == "a  \nb\n\nc\n"


def test_nested_list_keeps_its_labels():
    inner_list = build_list(("(a)", "x"), ("(b)", "y", build_list(("", "z"))))
    assert write_markdown([build_list(("9.", "a"), ("10.", "b", inner_list))]) == (
        "9. a\n10. b\n    - (a) x\n    - (b) y\n      - z\n"
    )


def test_item_that_wraps_a_deeper_level_joins_the_previous_item():
    wrapper = ListItem("", [build_list(("", "x"))])
    items = [ListItem("1.", [Paragraph("a")]), wrapper, ListItem("2.", [Paragraph("b")])]
    assert write_markdown([ItemList(items)]) == "1. a\n   - x\n2. b\n"


def test_gaps_and_restarts_in_numbering_survive_rendering():
    blocks = [build_list(("1.", "a"), ("5.", "b", build_list(("3)", "x")))), build_list(("1.", "c"))]
    root = html.fragment_fromstring(RENDERER.render(write_markdown(blocks)), create_parent="div")
    assert [element.get("start", "1") for element in root.iter("ol")] == ["1", "5", "3", "1"]


def test_ragged_rows_are_padded_and_empty_rows_dropped():
    assert write_markdown([Table([["a"], ["", " "], ["b", "c"]])]) == "| a |  |\n| --- | --- |\n| b | c |\n"


def test_sparse_table_is_not_padded_to_a_huge_grid():
    assert len(write_markdown([Table([["a"] * 2000, *[["b"]] * 2000])])) < 50_000


def test_spans_give_an_html_table():
    table = Table([["a", "b", ""], ["", "c", "d"], ["e", "f", "g"]], {(0, 0): (2, 1), (0, 1): (1, 2)})
    assert write_markdown([table]).splitlines() == [
        "<table>",
        '<tr><th rowspan="2">a</th><th colspan="2">b</th></tr>',
        "<tr><th>c</th><th>d</th></tr>",
        "<tr><td>e</td><td>f</td><td>g</td></tr>",
        "</table>",
    ]


def test_empty_blocks_give_no_output():
    blocks = [Heading(" ", 1), Paragraph("\n"), Table([]), Table([[""]]), ItemList([ListItem("", [])])]
    assert write_markdown(blocks) == ""
