import lxml.html
import pytest

from blobproc_assets.models import Asset
from blobproc_assets_tests.support import catalog_factory, go_blobproc, pipeline_driver, samples
from blobproc_assets_tests.web.client import create_client

HOSTILE_TITLE = "<script>a()</script> *and* [b](http://c) in Titles"
HOSTILE_URLS = ['https://example.org/"><img src=x>?[a](b)', "javascript:alert(1)//https://example.org"]


def fetch_lookup_page(client, query="", status=200):
    response = client.get("/lookup", params={"q": query})
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["content-security-policy"]
    return lxml.html.fromstring(response.text)


def test_document_record_and_artifacts_are_served(installation):
    client, paper = create_client(installation), samples.build_paper()
    sha1 = pipeline_driver.receive_document(installation, paper, "https://example.org/paper.pdf")
    assert client.get(f"/documents/{sha1}/pdf").content == paper
    assert "pending" in client.get(f"/documents/{sha1}/text").text
    pipeline_driver.finish_documents(installation, sha1)

    record = client.get(f"/documents/{sha1.upper()}").json()
    assert record["captures"][0]["url"] == "https://example.org/paper.pdf"
    assert {entry["status"] for entry in record["derivatives"].values()} == {"success"}
    for asset in ("pdf", "text", "thumbnail", "tei"):
        response = client.get(f"/documents/{sha1}/{asset}")
        assert response.content == pipeline_driver.read_stored(installation, sha1, asset)
        assert "sandbox" in response.headers["content-security-policy"]
    for accept, expected_type in (("*/*", "text/xml"), ("text/html,*/*", "text/plain")):
        assert (
            expected_type
            in client.get(f"/documents/{sha1}/tei", headers={"Accept": accept}).headers["content-type"]
        )
    assert client.get(f"/documents/{sha1}/weblinks").json() == [samples.get_paper_url()]

    installation.store.delete(installation.layout.locate(Asset.TEI, sha1))
    assert "blobproc verify" in client.get(f"/documents/{sha1}/tei").text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/documents/abc", 404),
        (f"/documents/{'0' * 40}", 404),
        (f"/documents/{'0' * 40}/text", 404),
        (f"/documents/{'0' * 40}/other", 404),
        ("/stats?since=yesterday", 400),
        ("/lookup?q=%00%ff", 404),
    ],
)
def test_invalid_request_gets_4xx(installation, path, status):
    assert create_client(installation).get(path).status_code == status


def test_stats_are_grouped_by_source_and_filtered_by_date(installation):
    catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(3))
    pipeline_driver.receive_document(installation, b"12345", source="crawl")
    client = create_client(installation)
    stats = client.get("/stats").json()
    assert stats["documents"] == 4
    assert stats["bytes"] == 35
    assert stats["derivatives"]["tei"] == {"pending": 1, "success": 3}
    assert {name: entry["documents"] for name, entry in stats["sources"].items()} == {"crawl": 1, "files": 3}
    assert client.get("/stats?until=2020-01-01").json()["sources"] == {}


def test_markup_in_titles_urls_and_queries_is_escaped(installation):
    client, paper = create_client(installation), samples.build_paper(title=HOSTILE_TITLE)
    (sha1,) = {
        pipeline_driver.receive_document(installation, paper, url, source="<i>crawl</i>")
        for url in HOSTILE_URLS
    }
    pipeline_driver.finish_documents(installation, sha1)

    page = fetch_lookup_page(client, HOSTILE_URLS[0])
    assert page.findtext(".//h1") == HOSTILE_TITLE
    assert all(url in page.text_content() for url in HOSTILE_URLS)
    internal_prefixes = ("lookup", "documents/")
    assert {href for href in page.xpath("//a/@href") if not href.startswith(internal_prefixes)} == {
        HOSTILE_URLS[0],
        "http://c",  # extracted from the text as a weblink
        samples.get_paper_url(),
    }
    for rendered_page in (page, fetch_lookup_page(client), fetch_lookup_page(client, HOSTILE_TITLE)):
        assert HOSTILE_TITLE in rendered_page.text_content()
        assert not rendered_page.xpath("//script | //i | //img[not(starts-with(@src, 'documents/'))]")
    assert client.get(page.xpath("//img/@src")[0]).headers["content-type"] == "image/jpeg"


def test_lookup_page_shows_an_adopted_document(installation):
    client = create_client(installation)
    adopted = go_blobproc.write_legacy_objects(installation, "a" * 40)
    go_blobproc.run_adoption(installation)
    assert fetch_lookup_page(client).xpath("//li//a/@href") == [f"lookup?q={adopted}"]
    assert fetch_lookup_page(client, adopted).findtext(".//h1") == f"Document {adopted}"
    assert client.get(f"/documents/{adopted}/pdf").status_code == 404
