import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine
from blobproc_assets.derive.layout.structure import build_blocks
from blobproc_assets.derive.markdown import write_markdown
from blobproc_assets_tests.derive.tei.typeset import TITLE, generate_prose

TEXTS = [
    TITLE,
    "Abstract",
    "2.1 Sites",
    "Chapter 2",
    "• Sand",
    "1. Sieve it",
    "3\tRead at noon",
    "Figure 1",
    "x = 1",
    "and so on",
    generate_prose(1),
]
STYLES = [Style.intern("Serif", size, bold) for size in (7, 10, 16) for bold in (False, True)]
LINES = st.tuples(
    st.sampled_from(TEXTS), st.sampled_from(STYLES), st.sampled_from([60, 75, 320]), st.integers(0, 25)
)


def count_letters(text):
    return Counter(re.findall(r"[a-zA-Z]", text))


@settings(max_examples=100, derandomize=True)
@given(st.lists(LINES, max_size=25))
def test_no_letter_of_the_text_area_is_lost_or_repeated(rows):
    lines = [
        StyledLine(text, [(text, style)], style, left, left + 3 * len(text), 200 + 12 * row, 1)
        for text, style, left, row in rows
    ]
    markdown = write_markdown(
        build_blocks(analyze_layout([PageLayout(1, 595, 842, lines, [])], (), TITLE), ())
    )
    assert count_letters(markdown) == count_letters("".join(line.text for line in lines))
