import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.errors import InputError
from blobproc_assets.exports.giashard.sharding import Suffixes, compute_shard

# What giashardid prints, with its list of 2021.
VECTORS = [
    ("google.com", "google", 48),
    ("http://www.reddit.com/", "reddit", 249),
    ("http://www.reddit.com./", "reddit", 249),
    ("www.reddit.com.", "reddit", 249),
    ("tulas-handy-charts.de/en/index.html", "tulas-handy-charts", 179),
    ("localhost/ford_a/ford_a_restore_2013_02.html", "localhost", 24),
    ("https://www.futuremovieshop.fi/%s", "futuremovieshop", 128),
    ("HTTP://WWW.GOOGLE.COM/", "google", 48),
    ("https://scholar.google.co.uk/x", "google", 48),
    ("https://www.bbc.co.uk/news", "bbc", 92),
    ("https://eprints.soton.ac.uk/1/a.pdf", "soton", 190),
    ("https://arxiv.org/pdf/1906.02444", "arxiv", 29),
    ("ftp://ftp.ncbi.nlm.nih.gov/pub/a.pdf", "nih", 182),
    ("https://www.gov.uk/a.pdf", "www", 10),
    ("https://alice.blogspot.com/p", "alice", 211),
    ("https://alice.blogspot.co.uk/", "alice", 211),
    ("https://mybucket.s3.amazonaws.com/a.pdf", "mybucket", 165),
    ("https://demo.hf.space/", "hf", 147),
    ("https://blogspot.com/p", "https:", 46),
    ("http://localhost:8000/a", "http:", 213),
    ("http://192.168.1.10/a.pdf", "1", 238),
    ("http://10.20.30.40:8080/", "30", 52),
    ("http://[2001:db8::1]/a", "http:", 213),
    ("http://example.com:8080/a", "example", 61),
    ("http://example.co.uk:8080/a", "co", 27),
    ("example.co.uk:8080/a", "example", 61),
    ("http://user:pw@example.com/", "example", 61),
    ("http://BÜCHER.de/", "bücher", 240),
    ("http://xn--bcher-kva.de/", "xn--bcher-kva", 74),
    ("http://пример.рф/", "пример", 159),
    ("http://a.b.ck/", "a", 190),
    ("http://www.ck/", "www", 10),
    ("http://foo.bar.unknowntld/", "bar", 128),
]
CHANGED_SINCE_2021 = ("https://alice.blogspot.co.uk/", "https://demo.hf.space/")


@pytest.fixture(scope="module")
def suffixes():
    return Suffixes.load()


def test_shard_id_matches_giashard_with_its_suffix_list(blobproc, corpus):
    options = ("--suffix-list", corpus / "public-suffixes-2021.dat")
    urls, slugs, shards = zip(*VECTORS, strict=True)
    assert blobproc("shard-id", *options, *urls).stdout.split() == list(map(str, shards))
    assert blobproc("shard-id", "-s", *options, *urls).stdout.split() == list(slugs)


def test_packaged_list_differs_only_in_changed_rules(suffixes):
    differing = [
        url
        for url, slug, shard in VECTORS
        if (suffixes.get_slug(url), compute_shard(slug, 8)) != (slug, shard)
    ]
    assert tuple(differing) == CHANGED_SINCE_2021


def test_shard_id_reads_a_pipe_and_stops_at_the_first_input_without_a_slug(blobproc):
    lines = b"\xef\xbb\xbfgoogle.com\r\nhttp://google.de/\r\r/relative/path\ngoogle.com\n"
    result = subprocess.run(blobproc.build_command("shard-id", "-n", 12), input=lines, capture_output=True)
    assert result.returncode == 1
    assert result.stdout == b"1328\n1328\n\n"
    assert b"'/relative/path'" in result.stderr


@pytest.mark.parametrize("url", ["bücher.de/x", "/relative/path", "a", "", "//intranet/a"])
def test_input_without_a_host_has_no_slug(suffixes, url):
    assert suffixes.get_slug(url) == ""


@pytest.mark.parametrize(
    ("url", "slug"),
    [
        ("http://example.co.uk:8080/%zz", "example"),
        ("http://example.co.uk:8080/?q=%zz", "co"),
        ("http://example.co.uk:port/", "example"),
        ("http://b%C3%BCcher.de/", "bücher"),
        ("http://kobe.jp/", "kobe"),
        ("http://shop.公司.cn/", "公司"),
        ("http://shop.xn--55qx5d.cn/", "shop"),
        ("file:///tmp/a.pdf", "file:"),
    ],
)
def test_slug_of_an_unusual_url_matches_giashard(suffixes, url, slug):
    assert suffixes.get_slug(url) == slug


def test_extra_rules_extend_the_suffix_list(tmp_path):
    (rules := tmp_path / "rules").write_bytes(b"\xef\xbb\xbf// ours\r\n\r\n Example.org\t\r\n")
    suffixes = Suffixes.load(extra_rules=rules)
    assert compute_shard(suffixes.get_slug("http://lab.example.org/"), 8) == 58
    assert suffixes.get_slug("http://bbc.co.uk/") == "bbc"
    rules.write_text("example.org\nhttp://example.com/\n")
    with pytest.raises(InputError, match="line 2"):
        Suffixes.load(extra_rules=rules)


@given(st.text() | st.text("ab.:/%@[]?#ü3").map("http://{}".format))
def test_any_input_has_a_shard_or_no_slug(suffixes, url):
    slug = suffixes.get_slug(url)
    assert "/" not in slug
    assert 0 <= compute_shard(slug, 4) < 16
