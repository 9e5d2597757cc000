import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.formats.html import parse_html
from blobproc_assets.models import Status
from blobproc_assets_tests.support.pdf_builder import derive_text, extract_text


def extract_html(markup):
    return extract_text(markup.encode(), declared_type="text/html").removesuffix("\n\f")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        pytest.param(
            "<b>T</b>ide CO<sub>2</sub> <i>a</i><!-- c -->ft <b>x</b>\n<b>y</b>",
            "Tide CO2 aft x y",
            id="inline",
        ),
        pytest.param("a<br>b<div>c</div>d", "a\nb\n\nc\n\nd", id="blocks"),
        pytest.param("<title>Log</title>a<script>x()</script><style>p{}</style>b", "Log\n\nab", id="code"),
        pytest.param(
            "<style>/* c */ SPAN.g, .h {font-family:'Symbol'} .x {display:none} "
            "@media print {.y {display:none}}"
            "</style><span class=g>m</span><i class=g>m</i><i class=x>x</i> <i class=y>y</i>",
            "μm y",
            id="style-sheet",
        ),
        pytest.param("<i style='mso-bidi-font-family:Symbol'>tide</i>", "tide", id="word-font-hint"),
        pytest.param(
            "<font face=Symbol>a&nbsp;<i style='font:7.0pt \"Arial\"'>b", "α b", id="font-shorthand"
        ),
        pytest.param("<style>ol {list-style: upper-roman}</style><ol><li>a</ol>", "I. a", id="list-rule"),
        pytest.param("a<i style='visibility:hidden'>x</i><video>x</video>b", "ab", id="invisible"),
        pytest.param("<i style='display:block'>a</i><i>b</i>", "a\n\nb", id="inline-as-block"),
        pytest.param("<select><option>x<option selected>a</select>", "a", id="drop-down"),
        pytest.param("<q>a</q> <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "“a” 1/2", id="generated"),
        pytest.param(
            "<style>.off {display:none} @media (min-width:9px) {.md\\:on {display:inline}}</style>"
            "<i class='off md:on'>a</i><i class=off>x</i>",
            "a",
            id="revealed-by-media-rule",
        ),
        pytest.param("<style>ol {list-style:none}</style><ol><li>a</ol>", "1. a", id="list-reset"),
        pytest.param("<font face='Wingdings 3'>p</font><font face=Webdings>4</font>", "▲⏵", id="dingbats"),
        pytest.param("<p style='display:flex'><b>Fee</b><i>12</i></p>", "Fee 12", id="flex-items"),
        pytest.param("<pre>a\n  b</pre>", "a\n  b", id="preformatted"),
        pytest.param("<ruby>潮<rp>(</rp><rt>しお</rt><rp>)</rp></ruby>が", "潮が", id="ruby"),
        pytest.param("<ruby>潮<rt>しお</rt>風<rt>かぜ</ruby>が", "潮風が", id="ruby-unclosed"),
        pytest.param(
            '5 <font face="Symbol">m</font>g <i style="font-family:Symbol">a</i>', "5 μg α", id="symbol"
        ),
        pytest.param("<ol start=3><li>a<li value=9>b<li>c</ol>", "3. a\n9. b\n10. c", id="list-start"),
        pytest.param(
            "<ol type=I><li>a<ol type=a><li>b</ol><li>c</ol>", "I. a\na. b\nII. c", id="list-nested"
        ),
        pytest.param(
            "<ol><li>a</li><ul><li>b</li></ul><li>c</li></ol>", "1. a\nb\n2. c", id="list-misnested"
        ),
        pytest.param("<ol reversed><li>a<li>b</ol>", "2. a\n1. b", id="list-reversed"),
        pytest.param('<ol style="list-style: none"><li>a</ol>', "a", id="list-unnumbered"),
        pytest.param("<table><tr><td rowspan=2>a<td>b<tr><td>c</table>", "a\tb\n\tc", id="table"),
        pytest.param("<table><tr><td><h1>a</h1>b<td>c</table>", "a\n\nb\n\nc", id="layout-table"),
        pytest.param("a<span hidden>x</span>b<div hidden>tab</div>", "ab\n\ntab", id="hidden"),
        pytest.param("Port<input value=Leith><input type=hidden value=x>", "Port Leith", id="form"),
    ],
)
def test_markup_extracts_as_displayed(markup, expected):
    assert extract_html(markup) == expected


def test_meta_charset_is_used():
    assert extract_text('<meta charset="koi8-r">Да'.encode("koi8-r"), declared_type="text/html") == "Да\n\f"


@pytest.mark.parametrize("tag", ["<font size=2>", "<ul><li>"])
def test_deeply_nested_page_is_read_to_its_end(tag):
    count = 2000 // tag.count("<")
    markup = "<html><body>" + f"{tag}tide<br>" * count + "</body></html><p>Last words"
    assert extract_html(markup).split() == [*["tide"] * count, "Last", "words"]


def test_table_with_excessive_spans_yields_paragraphs():
    assert extract_html("<table>" + "<tr><td rowspan=9999>a<td>b" * 1100) == "\n\n".join("ab" * 1100)


def test_page_beyond_the_depth_limit_is_too_large():
    assert derive_text(b"<font>tide" * 3000, declared_type="text/html").status is Status.TOO_LARGE


TAGS = ("p", "ol", "ul", "li", "table", "tr", "td", "th", "tbody", "caption", "b", "h1", "pre")


@given(st.lists(st.tuples(st.sampled_from(["", "/"]), st.sampled_from(TAGS)), max_size=12))
def test_misnested_markup_loses_no_word(tags):
    markup = "".join(f"<{slash}{tag}> w{index} " for index, (slash, tag) in enumerate(tags))
    words = [word for word in extract_html(f"first {markup}").split() if word.startswith("w")]
    assert sorted(words) == sorted(f"w{index}" for index in range(len(tags)))


def test_frameset_gives_its_fallback_text_and_links_to_its_frames():
    markup = '<frameset><frame src="https://example.org/a"><noframes><body><p>See <b>tides</b></noframes>'
    assert extract_html(markup) == "See tides"
    assert "https://example.org/a" in parse_html(markup).links


def test_misplaced_title_is_extracted():
    assert (
        parse_html("Warning<svg><title>Icon</title></svg><html><head><title>Tides</title>").title == "Tides"
    )


def test_meta_charset_after_a_long_script_applies():
    markup = f"<script>{'x;' * 5000}</script><meta charset=iso-8859-2><p>żółć"
    assert extract_text(markup.encode("iso-8859-2"), declared_type="text/html").strip() == "żółć"


def test_white_space_property_keeps_line_breaks():
    markup = "<div style='white-space:pre-wrap'>a\nb<p style='white-space:normal'>c\nd</div>"
    assert extract_html(markup) == "a\nb\n\nc d"
