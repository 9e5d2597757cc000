import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blobproc_assets.cdx import lines
from blobproc_assets.cdx.keys import compute_line_key, compute_plain_key, compute_urlkey, load_offline_surt
from blobproc_assets.cdx.lines import CdxLine

SESSION = "0123456789abcdef0123456789ABCDEF"
URL_PARTS = (
    *"aB1/?&=.-_%#:;@+()~ \\\tü\u212a",
    *("/a", "/B.pdf", "//", "/./", "/../", "?b=2", "&a=1", "&a-b=2", "&a", ":80", ":443", "www."),
    *("%20", "%2F", "%25", "%23", "%C3%9c", "%41", "%7f", "%0a", "%2", ".aspx"),
    *(f"{name}={SESSION}" for name in ("sid", "PHPSESSID", "jsessionid")),
    *("cfid=1&cftoken=2", f"ASPSESSIONIDabcdefgh={'x' * 24}", f"/({'x' * 24})/a.aspx", f"/(S({'x' * 24}))/"),
)
URLS = st.tuples(
    st.sampled_from(["http://", "HTTPS://"] * 3 + ["", "ftp://", "http://https://"]),
    st.sampled_from(["", "", "www.", "WWW2.", "www.www.", "wwwx.", "1.", "a_b.", "u@"]),
    st.sampled_from(["example.org"] * 4 + ["a.co.uk", "org", "2.3.4", "a..org", "xn--a.de", "0x7f.a1"]),
    st.sampled_from(["/", "/", "/a", "?", ""]),
    st.lists(st.sampled_from(URL_PARTS), max_size=6).map("".join),
).map("".join)


@pytest.fixture(autouse=True)
def forbid_dns_lookup(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname_ex", lambda host: pytest.fail(f"looked up {host}"))


def test_fast_path_key_equals_surt_key():
    fast_path_urls = []

    @settings(max_examples=2500)
    @given(URLS)
    def check_key(url):
        if key := compute_plain_key(url):
            assert key == load_offline_surt()(url)
            fast_path_urls.append(url)

    check_key()
    assert len(fast_path_urls) > 300


def test_fast_path_equals_surt_for_every_character_and_escape():
    units = [*map(chr, range(256)), *(f"%{byte:02X}" for byte in range(256))]
    for template in ("http://a{}b.org/", "http://a.org/a{}b", "http://a.org/{}", "http://a.org/?z{}=1&z=2{}"):
        for url in (template.replace("{}", unit) for unit in units):
            assert not compute_plain_key(url) or compute_plain_key(url) == load_offline_surt()(url)


def test_key_equals_surt_key_for_corpus_urls(corpus):
    for file in (corpus / "crawl").glob("*.cdx*"):
        with file.open("rb") as stream:
            for line in lines.read_lines(stream):
                assert compute_urlkey(line.url) == load_offline_surt()(line.url)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("example.org", "org,example)/"),
        ("HTTPS://WWW2.Example.ORG:443/A/B.PDF#p2", "org,example)/a/b.pdf"),
        ("http://bücher.de/ü", "de,xn--bcher-kva)/%c3%bc"),
        ("http://example.org:8080/a?b=2&a=1&", "org,example:8080)/a?&a=1&b=2"),
        ("http://193.51.50.30/favicon.ico", "30,50,51,193)/favicon.ico"),
        ("http://3279880203/blah", "11,0,127,195)/blah"),
        ("http://10.1.2/", "2,0,1,10)/"),
        ("http://1.2.3.400/", "400,3,2,1)/"),
        ("http://example.org:port/a b", "http://example.org:port/a%20b"),
    ],
)
def test_known_urls_have_expected_keys(url, key):
    assert compute_urlkey(url) == key


@given(URLS | st.text(min_size=1))
def test_any_text_has_a_printable_key(url):
    assert all("!" <= character <= "~" for character in compute_urlkey(url))


def test_line_key_keeps_only_post_parameters_of_urlkey():
    assert compute_line_key(CdxLine("a.org/x", "", "http://a.org/y")) == "org,a)/y"
    assert (
        compute_line_key(CdxLine("a.org/x?__wb_method=post&a=1", "", "http://a.org/y"))
        == "org,a)/y?__wb_method=post&a=1"
    )
