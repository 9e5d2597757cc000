import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from blobproc_assets.derive.formats.markdown_source import escape_raw_html


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# Tides\n\n<script>run()</script>", "# Tides\n\n&lt;script>run()&lt;/script>"),
        ("`<b>` is <b>bold</b>, <https://example.org>", "`<b>` is &lt;b>bold&lt;/b>, <https://example.org>"),
        ("```html\n<p>\n```\n\np < 0.05", "```html\n<p>\n```\n\np < 0.05"),
    ],
    ids=["block", "inline", "code"],
)
def test_raw_html_is_escaped_outside_code(source, expected):
    assert escape_raw_html(source) == expected


@given(
    st.lists(st.sampled_from(["<script>", "<div>", "```", "`", "\n", "\n\n", "    ", "|", "-|-", "> ", "a"]))
)
def test_rendered_source_contains_no_raw_html(parts):
    rendered_html = MarkdownIt("commonmark").enable("table").render(escape_raw_html("".join(parts)))
    assert "<script" not in rendered_html
    assert "<div" not in rendered_html
