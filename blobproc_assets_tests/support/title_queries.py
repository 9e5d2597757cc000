"""Measures how often a corpus paper is the first hit for five words of the title in its JATS."""

import random

from lxml import etree

from blobproc_assets.monitoring.search import search_documents
from blobproc_assets_tests.support.cli_runner import compute_sha1


def list_title_queries(papers_directory):
    """Return (SHA1, query) pairs by kind of query."""
    rng, queries = random.Random(0), {"first five words": [], "any five words": []}
    for path in sorted(papers_directory.glob("*.jats.xml")):
        sha1 = compute_sha1(path.with_suffix("").with_suffix(".pdf").read_bytes())
        words = etree.parse(path).xpath("string(//article-meta/title-group/article-title)").split()
        queries["first five words"].append((sha1, " ".join(words[:5])))
        queries["any five words"].append((sha1, " ".join(rng.sample(words, min(5, len(words))))))
    return queries


def measure_first_hit_share(installation, queries):
    pages = ((sha1, search_documents(installation, query, limit=1)) for sha1, query in queries)
    return sum([hit["sha1"] for hit in page.results] == [sha1] for sha1, page in pages) / len(queries)


def assert_titles_are_found(installation, papers_directory):
    for kind, queries in list_title_queries(papers_directory).items():
        assert measure_first_hit_share(installation, queries) >= 0.95, kind
