import pymupdf
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from blobproc_assets.derive.urls.finder import find_urls
from blobproc_assets.models import Asset
from blobproc_assets_tests.derive.tei.typeset import PaperBuilder
from blobproc_assets_tests.support.pdf_builder import build_page_pdf, derive_json


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("(see https://example.org/a).", "https://example.org/a"),
        ("https://example.org/Tide_(sea), and", "https://example.org/Tide_(sea)"),
        ("见https://example.org/a。然后", "https://example.org/a"),
        ("https://example.org/long-\nname here", "https://example.org/long-name"),
        ("https://example.org/\ndata/tides.csv", "https://example.org/data/tides.csv"),
        ("https://example.\norg/data", "https://example.org/data"),
        ("https://doi.org/10.1000/0003\n-066X.48", "https://doi.org/10.1000/0003-066X.48"),
        ("https:\n//example.org", "https://example.org"),
        ("https://\nexample.org/a_\nb/\nc.html.", "https://example.org/a_b/c.html"),
        ("https://doi.org/10.\n1000/182.\n12. Next", "https://doi.org/10.1000/182"),
        ("https://example.org/a.\nThe next sentence", "https://example.org/a"),
        ("https://example.org/\nand so on", "https://example.org/"),
        ("https://example.org/a\nand/or more", "https://example.org/a"),
        ("https://example.org/port/\nberths. They are free.", "https://example.org/port/berths"),
        ("(https://example.org/port/\nberths) and", "https://example.org/port/berths"),
        ("https://example.org/port/\nberth-list (accessed 3 May)", "https://example.org/port/berth-list"),
        ("https://example.org/port/\nrespectively. They", "https://example.org/port/"),
        ("https://example.org/port/\ne.g. for tides", "https://example.org/port/"),
        ("(https://example.org/)-\nbased tools", "https://example.org/"),
        ("https://doi.org/10.5555/sea.2020.31\n0562. Next", "https://doi.org/10.5555/sea.2020.310562"),
        (
            "https://doi.org/10.5555/sea.2020.3105\n62. Accessed 3 May",
            "https://doi.org/10.5555/sea.2020.310562",
        ),
        ("https://doi.org/10.5555/s0012\n3-012-4641-8.", "https://doi.org/10.5555/s00123-012-4641-8"),
        ("https://doi.org/10.55\n55/sea.1", "https://doi.org/10.5555/sea.1"),
        ("https://doi.org/10.5555/\npp.113.2178", "https://doi.org/10.5555/pp.113.2178"),
        ("https://doi.org/ 10.5555/sea.1", "https://doi.org/10.5555/sea.1"),
        ("https://doi.org/10.5555/sea.31\n12. Berg A.", "https://doi.org/10.5555/sea.31"),
        ("https://doi.org/10.5555/sea.31\n2019. Tides", "https://doi.org/10.5555/sea.31"),
        ("1203\nhttps://doi.org/10.5555/sea.31\n1204\nBerg", "https://doi.org/10.5555/sea.31"),
        ("https://doi.org/10.5555/sea.31\n\n417\n", "https://doi.org/10.5555/sea.31"),
        ("https://doi.org/10.5555/sea.31\n1234-5678/© 2021", "https://doi.org/10.5555/sea.31"),
        (
            "https://doi.org/10.5555/(SICI)46:6<400::AID>3.0.CO;2-Y",
            "https://doi.org/10.5555/(SICI)46:6%3C400::AID%3E3.0.CO;2-Y",
        ),
        ("https://example.org/wiki/\nTide has more", "https://example.org/wiki/Tide"),
        (f"{'wide line ' * 9}\nhttps://example.org/\nberths. Next", "https://example.org/berths"),
        (f"{'wide line ' * 9}\nhttps://example.org/\nberths\npiers", "https://example.org/"),
        ("https://example.org/a.html\n# a comment", "https://example.org/a.html"),
        ("https://example.org/∼keeper/tide−list", "https://example.org/~keeper/tide-list"),
        ("https://example.org/˜keeper/tide‒list", "https://example.org/~keeper/tide-list"),
        ("<https://example.org/a>", "https://example.org/a"),
        ("https://example.o\nrg/tides/list", "https://example.org/tides/list"),
        ("at www.example.org/a.csv, or", "http://www.example.org/a.csv"),
        ("3WWW.EXAMPLE.ORG", "http://WWW.EXAMPLE.ORG"),
        ("www.\nexample.org.", "http://www.example.org"),
        ("www.example.org or https://www.example.org/", "https://www.example.org/"),
        ("https://example.org/a.² Then", "https://example.org/a"),
        ("https://example.org/a[12].", "https://example.org/a"),
        ("https://example.org/a?id[1]", "https://example.org/a?id[1]"),
        ("https://example.org.12 Then", "https://example.org"),
        ("https://example.org.The next", "https://example.org"),
        ("https://example.org,and", "https://example.org"),
        ("https://example.org/a.html.The next", "https://example.org/a.html"),
        ("https://example.org/a.Accessed 3 May", "https://example.org/a"),
        ("https://example.org/a(accessed 3 May)", "https://example.org/a"),
        ("https://example.org/a—a list", "https://example.org/a"),
        ("http://192.0.2.12:8080/a", "http://192.0.2.12:8080/a"),
        ("https://example.orgและ", "https://example.org"),
        (
            "https://example.org/web/2020/https://example.net/a",
            "https://example.org/web/2020/https://example.net/a",
        ),
        (
            "https://example.org/?to=https://example.net/a,b",
            "https://example.org/?to=https://example.net/a,b",
        ),
    ],
)
def test_printed_url_is_extracted_completely(text, url):
    assert find_urls([text]) == [url]


@pytest.mark.parametrize(
    "text", ["https://example.org/tid\nes now", "https://example.org/ti-\ndes", "https://example.org/ti\n"]
)
def test_hyperlink_resolves_ambiguous_line_break(text):
    assert find_urls([text], ["https://example.org/tides"]) == ["https://example.org/tides"]


def test_weblinks_are_sorted_union_of_printed_and_linked_urls():
    def add_links(page):
        for uri in ("https://a.example/x", "https://b.example/", "mailto:a@b.example", "javascript:go()"):
            page.insert_link({"kind": pymupdf.LINK_URI, "from": pymupdf.Rect(9, 9, 50, 50), "uri": uri})
        page.insert_link({"kind": pymupdf.LINK_GOTO, "from": pymupdf.Rect(9, 9, 50, 50), "page": 0})

    pdf = build_page_pdf((72, 100, "ftp://c.example/f and https://b.example/"), change=add_links)
    assert derive_json(pdf, Asset.WEBLINKS) == [
        "ftp://c.example/f",
        "https://a.example/x",
        "https://b.example/",
    ]


@seed(1)
@given(
    st.lists(st.sampled_from(["http", "://", "\n", " ", "a.b", "/", "-", "(", ")", ".", "7"])).map("".join)
)
def test_every_url_has_scheme_and_no_whitespace(text):
    for url in find_urls([f"http://{text}"]):
        assert url.startswith("http://")
        assert url.split() == [url]


@pytest.mark.parametrize(
    "text", ["the www. prefix", "mail@www.example.org", "awww.so.sad", "www.example", "http://www"]
)
def test_text_without_complete_host_has_no_url(text):
    assert find_urls([text]) == []


@pytest.mark.parametrize("separator", [",", ";", "|", ".", ")(", ",\n"])
def test_adjacent_urls_are_separated(separator):
    urls = ["https://example.net/a", "https://example.org/b"]
    assert find_urls([separator.join(urls)]) == urls


def test_url_continues_across_footer_and_running_head():
    pages = [
        f"Tide Notes 12\n\n{body}\n\nHarbour Board, page {number} of 2\n\n{number}\n\n"
        for number, body in enumerate(["See https://example.org/port/", "berths/list.csv for details."], 1)
    ]
    assert find_urls(pages) == ["https://example.org/port/berths/list.csv"]


@pytest.mark.parametrize(
    "pages",
    [
        ["Text\n\n3 See https://example.org/\n", "berths. More text\n"],
        ["Text\n\nhttps://example.org/\n", "berths/piers are full\n\nhttps://example.org/\n"],
    ],
    ids=["footnote", "footer"],
)
def test_url_below_body_does_not_continue_on_next_page(pages):
    assert find_urls(pages) == ["https://example.org/"]


@pytest.mark.parametrize(("vocabulary", "path"), [({"dredging"}, "dredging"), ((), "dred-ging")])
def test_hyphen_is_removed_only_inside_known_word(vocabulary, path):
    assert find_urls(["https://example.org/dred-\nging"], (), vocabulary) == [f"https://example.org/{path}"]


def test_url_does_not_continue_in_next_html_paragraph():
    html = b"<html><body><p>https://example.org/</p><p>v2.10 is out</p></body></html>"
    assert derive_json(html, Asset.WEBLINKS, declared_type="text/html") == ["https://example.org/"]


@pytest.mark.parametrize("suffix", ["", " They are free."])
@pytest.mark.parametrize(("punctuation", "mark"), [("", "3"), (".", "12"), (",", "4,5"), (".", "a")])
def test_superscript_after_url_is_excluded(punctuation, mark, suffix):
    url = "https://example.org/tides/2024"
    pdf = PaperBuilder().add_line(60, 100, f"See {url}{punctuation}<sup>{mark}</sup>{suffix}").build_pdf()
    assert derive_json(pdf.tobytes(), Asset.WEBLINKS) == [url]


SEGMENTS = st.lists(st.sampled_from(["tides", "port-list", "v2", "north_sea", "2024a1"]), max_size=4)
URLS = st.builds(
    lambda host, segments, name: "/".join([host, *segments, name]),
    st.sampled_from(["https://example.org", "http://www.example.co.uk", "ftp://data.example.net"]),
    SEGMENTS,
    st.sampled_from(["list.csv", "index.php?id=70311&lang=en", "berths"]),
)


@seed(1)
@given(
    URLS,
    st.sampled_from(["{}. Next", "({}) and", "{}, which"]),
    st.sampled_from(["\n", " \n", "\n\f"]),
    st.data(),
)
def test_url_wrapped_after_any_delimiter_is_rejoined(url, template, line_break, data):
    offsets = [index + 1 for index, character in enumerate(url) if character in "/-_?=&."]
    offset = data.draw(st.sampled_from(offsets[1:]))
    text = "See " + template.format(url[:offset] + line_break + url[offset:])
    assert find_urls(text.split("\f")) == [url]


@seed(1)
@given(
    URLS,
    st.sampled_from(["", ".", ")."]),
    st.sampled_from(["The end.", "and more", "12. Berg", "[3] Lund", "2019."]),
)
def test_complete_url_is_not_joined_with_next_line(url, punctuation, next_line):
    assert find_urls([f"See {url}{punctuation}\n{next_line}"]) == [url]


def test_superscripts_are_excluded_in_every_block_and_line():
    paper = PaperBuilder().add_paragraph("No address here.", space_after=40)
    for block in "ab":
        for line in "cd":
            paper.add_paragraph(f"See https://www.example.org/{block}{line}<sup>7</sup> too", space_after=0)
        paper.y += 40
    expected = [f"https://www.example.org/{path}" for path in ("ac", "ad", "bc", "bd")]
    assert derive_json(paper.build_pdf().tobytes(), Asset.WEBLINKS) == expected


@pytest.mark.parametrize(
    "text", ["https://example.org/ti\nlist/a.html", "https://example.o\n", "https://example.org/-\n)"]
)
def test_url_that_is_cut_off_at_line_end_yields_only_hyperlinks(text):
    targets = ["https://example.org/", "https://example.org/tides/list/a.html"]
    assert find_urls([text], targets) == targets
