import lxml.html
import pytest

from blobproc_assets.catalog.listing import query as list_query
from blobproc_assets.derive.blocks import Paragraph, Table
from blobproc_assets.derive.markdown import write_markdown
from blobproc_assets.models import Asset, Lane, utc_now
from blobproc_assets.pipeline import lane_state
from blobproc_assets.web.lookup import paging, preview
from blobproc_assets_tests.support.catalog_factory import generate_sha1s, insert_documents
from blobproc_assets_tests.support.indexed_documents import add_document, commit_derivative
from blobproc_assets_tests.support.pipeline_driver import receive_document
from blobproc_assets_tests.web.client import create_client

TIMEOUT = {"status": "timeout", "reason": "no result after 60 s"}


@pytest.fixture
def fetch_page(installation):
    client = create_client(installation)

    def fetch_main_element(url, status_code=200):
        response = client.get(url)
        assert response.status_code == status_code
        return lxml.html.fromstring(response.text).find(".//main")

    return fetch_main_element


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(paging, "PAGE_SIZE", 2)
    monkeypatch.setattr(paging, "SCAN_TIMEOUT_S", 600)
    monkeypatch.setattr(list_query, "MAX_SCANNED_DOCUMENTS", 2)


def list_hits(page):
    return [href.removeprefix("lookup?q=") for href in page.xpath(".//ol[@class='hits']//a/@href")]


def collect_pages(fetch_page, url):
    pages = [fetch_page(url)]
    while next_urls := pages[-1].xpath(".//a[@rel='next']/@href"):
        pages.append(fetch_page(next_urls[0]))
    return pages


def insert_sparse_matches(installation):
    """Return four documents with Markdown, newest first. Others are between them and on both sides."""
    sha1s = generate_sha1s(4)
    for sha1 in [None, *sha1s]:
        if sha1:
            insert_documents(installation, [sha1])
        insert_documents(installation, generate_sha1s(5, f"after {sha1}"), markdown=None)
    return sha1s[::-1]


def render_fragment(markdown):
    return lxml.html.fragment_fromstring(preview.render_markdown(markdown), create_parent=True)


def test_empty_archive_says_how_to_add_documents(fetch_page):
    assert "blobproc run" in fetch_page("lookup").text_content()


@pytest.mark.usefixtures("small_pages")
def test_sparse_filter_gives_full_pages_and_no_empty_last_page(installation, fetch_page):
    sha1s = insert_sparse_matches(installation)
    pages = collect_pages(fetch_page, "lookup?asset=markdown&status=&host=")
    assert list(map(list_hits, pages)) == [sha1s[:2], sha1s[2:]]


@pytest.mark.usefixtures("small_pages")
def test_scan_that_times_out_offers_to_continue_and_denies_no_match(installation, fetch_page, monkeypatch):
    monkeypatch.setattr(paging, "SCAN_TIMEOUT_S", 0)
    sha1s = insert_sparse_matches(installation)
    pages = collect_pages(fetch_page, "lookup?asset=markdown")
    assert "Older ones may match too" in pages[0].text_content()
    assert not any("No document matches" in page.text_content() for page in pages)
    assert [sha1 for page in pages for sha1 in list_hits(page)] == sha1s


@pytest.mark.usefixtures("small_pages")
def test_groups_add_up_every_page_or_say_that_they_are_partial(installation, fetch_page, monkeypatch):
    monkeypatch.setattr(paging.listing, "MAX_PAGE_SIZE", 2)
    insert_documents(installation, generate_sha1s(5), tei=TIMEOUT)
    assert fetch_page("lookup?group_by=reason").xpath(".//li/h2/text()") == ["5 documents"]
    monkeypatch.setattr(paging, "SCAN_TIMEOUT_S", 0)
    assert "These counts cover only" in fetch_page("lookup?group_by=reason").text_content()


@pytest.mark.usefixtures("small_pages")
def test_search_is_paged_and_filtered(installation, fetch_page):
    sha1s = [
        add_document(installation, f"Tides {number}", url=f"https://{'ab'[number % 2]}.example/{number}")
        for number in range(8)
    ]
    pages = collect_pages(fetch_page, "lookup?q=tides&host=a.example")
    assert len(pages) == 2
    assert {sha1 for page in pages for sha1 in list_hits(page)} == set(sha1s[::2])


def test_word_that_is_also_a_sha1_prefix_lists_both_documents(installation, fetch_page):
    prefix_sha1 = add_document(installation, "Tides", sha1="face" + "0" * 36)
    assert fetch_page("lookup?q=face").findtext(".//h1") == "Tides"
    title_sha1 = add_document(installation, "Face recognition")
    page = fetch_page("lookup?q=face")
    assert list_hits(page) == [title_sha1]
    assert f"lookup?q={prefix_sha1}" in page.xpath(".//a/@href")


def test_ambiguous_file_name_links_to_each_document(installation, fetch_page):
    sha1s = {add_document(installation, name, path=f"/{name}/paper.pdf") for name in ("Tides", "Dunes")}
    assert set(list_hits(fetch_page("lookup?q=paper.pdf"))) == sha1s


@pytest.mark.parametrize(
    ("parameters", "status_code", "expected_text"),
    [
        ("since=yesterday", 400, "expected YYYY-MM-DD"),
        ("failed=perhaps", 400, "expected true or false"),
        ("hosts=example.org", 400, "unknown parameter 'hosts'"),
        ("group_by=colour", 400, "reason, host"),
        ("after=x", 400, "invalid cursor"),
        ("q=tides&offset=-1", 400, "invalid offset"),
        ("q=tides", 404, "No document matches"),
        ("q=https://example.org/a.pdf", 404, "no document was captured at"),
    ],
)
def test_request_without_a_result_names_the_cause(fetch_page, parameters, status_code, expected_text):
    assert expected_text in fetch_page(f"lookup?{parameters}", status_code).text_content()


def test_paused_lane_is_shown_once_with_its_remedy(installation, fetch_page):
    sha1 = receive_document(installation, b"%PDF-1.4")
    lane_state.pause_lane(installation.catalog, Lane.LOCAL, "disk maintenance")
    for url in (f"lookup?q={sha1}", "lookup?status=pending,needs-ocr"):
        text = fetch_page(url).text_content()
        assert text.count("disk maintenance") == 1
        assert "blobproc resume local" in text


def test_success_that_waits_for_ocr_shows_the_cause(installation, fetch_page):
    row = {"lane": Lane.OCR, "queued_at": utc_now()}
    [sha1] = insert_documents(installation, generate_sha1s(1), text=row)
    lane_state.BLOCK_REASONS.save(installation.catalog, Lane.OCR, "Tesseract is not on the PATH")
    assert "Tesseract is not on the PATH" in fetch_page(f"lookup?q={sha1}").text_content()


def test_long_document_is_cut_and_links_to_the_whole(installation, fetch_page, monkeypatch):
    monkeypatch.setattr(preview, "MAX_PREVIEW_BYTES", 101)
    sha1 = add_document(installation, "Tides")
    commit_derivative(installation, sha1, Asset.MARKDOWN, "é".encode() * 1000)
    page = fetch_page(f"lookup?q={sha1}")
    assert page.find(".//article").text_content().strip() == "é" * 50
    assert page.xpath(".//a[. = 'Open the whole document']/@href") == [f"documents/{sha1}/markdown"]


def test_document_without_markdown_shows_its_text_or_that_it_is_lost(installation, fetch_page):
    sha1 = add_document(installation, "Tides", text="# <b>text</b>")
    assert fetch_page(f"lookup?q={sha1}").find(".//article").text_content().strip() == "# <b>text</b>"
    installation.store.delete(installation.layout.locate(Asset.TEXT, sha1))
    assert "blobproc verify" in fetch_page(f"lookup?q={sha1}").text_content()


@pytest.mark.parametrize("spans", [{}, {(0, 0): (1, 2)}])
def test_written_table_is_rendered_and_its_text_stays_text(spans):
    text = "<img src=x> & *b*"
    fragment = render_fragment(write_markdown([Table([["a\nb", ""], [text, "c"]], spans), Paragraph(text)]))
    assert fragment.xpath(".//th/br")
    assert fragment.xpath(".//td/text()") == [text, "c"]
    assert fragment.findtext("p") == text


def test_html_table_that_the_preview_cuts_is_closed():
    assert preview.render_markdown("<table>\n<tr><td>a</td></tr>").endswith("</tr></table></div>\n")


@pytest.mark.parametrize(
    "markdown",
    [
        "<script>a()</script>",
        "a <img src=x> b",
        "![a](https://example.org/a.png)",
        "[a](javascript:a()) [b](/spool) [c](//example.org) <data:text/html,a>",
        "<table>\n<tr><td onclick=a()>b</td></tr>\n</table>",
        "<table>\n<tr><td><img src=x></td></tr>\n</table>",
        "<table>\n<tr><td>a</td></tr>\n</table><style>a</style>",
        "</article></main><h1>a",
    ],
)
def test_markup_of_a_markdown_file_becomes_text(markdown):
    fragment = render_fragment(markdown)
    assert {element.tag for element in fragment.iterdescendants()} <= {"p", "a"}
    assert not fragment.xpath(".//@*[name() != 'class']")


def test_padding_of_short_table_rows_is_bounded(monkeypatch):
    monkeypatch.setattr(preview, "_MAX_TOKENS", 100)
    table = "|a" * 10 + "\n" + "|-" * 10 + "\n" + "|b\n" * 10 + "\n"
    assert len(render_fragment(table * 5).findall(".//table")) == 1


@pytest.mark.parametrize(
    ("user_agent", "accept"), [("Java/21", "text/html, */*"), ("Mozilla/5.0", "application/json")]
)
def test_root_answers_a_program_with_json_that_names_the_page(installation, user_agent, accept):
    response = create_client(installation).get("/", headers={"User-Agent": user_agent, "Accept": accept})
    assert "http://localhost/lookup" in response.json()["about"]
