import gzip
import io
import json
import socket
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.importers import url_lists
from blobproc_assets.importers.events import Problem
from blobproc_assets.importers.host_throttle import interleave_by_host
from blobproc_assets.importers.url_lists import ListedUrl
from blobproc_assets.streams import http_client
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    load_captures,
    run_import,
    write_file,
)

URL = "https://example.org/a,b;c.pdf"


@pytest.mark.parametrize(
    "text",
    [
        f"{URL}\t7",
        f"# note\n\n7\t{URL}\r\n",
        f'7,"{URL}"',
        f'\ufeffExport of May\n\nTitle;ID;URL\n"Two\nlines";7;"{URL}"\n;;\n',
        f'id,landing_url,pdf_url\n7,https://example.org/,"{URL}#page=2"',
        f'{{"id": 7, "url": "{URL}"}}',
        f'[{{"id": 7, "url": "{URL}"}}]',
        f'// see [1]\r\n```json\r\n[{{"id": 7, "url": "{URL}"}}]\r\n```\r\n',
        f'\ufeff\r\n[\r\n  {{\r\n    "ID": 7,\r\n    "URL": "{URL}"\r\n  }}\r\n]\r\n',
    ],
)
def test_list_formats_yield_same_entry(text):
    for data in (text.encode(), gzip.compress(text.encode())):
        assert list(url_lists.read_url_list("list", io.BytesIO(data))) == [ListedUrl(URL, "7")]


def test_json_array_longer_than_the_line_limit_is_read():
    urls = [f"{URL}?{number}" for number in range(10_000)]
    data = json.dumps(urls).encode()
    assert url_lists.is_url_list(data[:1000])
    assert list(url_lists.read_url_list("list", io.BytesIO(data))) == list(map(ListedUrl, urls))


def test_bad_array_items_are_named_by_number():
    bad_item, entry, truncation = url_lists.read_url_list(
        "list", io.BytesIO(f'["a.pdf", "{URL}", "http://a'.encode())
    )
    assert bad_item.reason.startswith("item 1:")
    assert entry == ListedUrl(URL)
    assert truncation.reason.startswith("item 3 is malformed JSON")


@pytest.mark.parametrize("text", ["id,url\n", "\ufeffID;URL\r\n;\r\n", "url", "[]", "[\n]\n"])
def test_list_without_entries_is_a_complete_import(installation, tmp_path, text):
    report = run_import(installation, write_file(tmp_path / "urls.csv", text))
    assert report.state == "complete"
    assert report.urls == 0


def test_rows_without_a_url_are_reported_by_line(installation, tmp_path):
    report = run_import(installation, write_file(tmp_path / "urls.csv", "id,url\n1,\n2,\n"))
    assert [problem.line for problem in report.problems] == [2, 3]


def test_line_with_two_urls_is_a_problem():
    (problem,) = url_lists.read_url_list("list", io.BytesIO(f"{URL} {URL}".encode()))
    assert "several URLs" in problem.reason


def test_invalid_lines_are_reported_by_number():
    data = f"{URL}\nftp://a/b\nhttp://a:port/\nhttp://u:secret/@a/\n".encode() + b"http://a/\xe9\n"
    first, *problems = url_lists.read_url_list("list", io.BytesIO(data))
    assert first == ListedUrl(URL)
    assert [problem.line for problem in problems] == [2, 3, 4, 5]
    assert "secret" not in str(problems)


@given(st.text('htp:/[]{}",;|\t\n\0 =é'))
def test_arbitrary_text_does_not_affect_next_entry(text):
    # The first line selects the line format, which a leading `[` would not.
    *entries, last = url_lists.read_url_list(
        "list", io.BytesIO(f'{URL}\n{text}\n{{"url": "{URL}"}}'.encode())
    )
    assert last == ListedUrl(URL)
    assert all(isinstance(entry, ListedUrl | Problem) for entry in entries)


def test_urls_are_interleaved_by_host():
    assert list(interleave_by_host(["a1", "a2", "a3", "b1", "b2"], lambda url: url[0])) == [
        "a1",
        "b1",
        "a2",
        "b2",
        "a3",
    ]


@pytest.fixture
def import_urls(create_installation, site, tmp_path):
    def run(*paths, **settings):
        settings = {"allow_private": True, "delay": "0", "retries": 1, **settings}
        run.installation = create_installation({f"imports.{name}": value for name, value in settings.items()})
        list_text = "".join(f"{site.url}{path}\tid{path}\n" for path in paths)
        return run_import(run.installation, write_file(tmp_path / "urls.txt", list_text))

    return run


@pytest.mark.parametrize("cookie", ["seen=1", "city=Köln", "city=Köln".encode().decode("latin-1")])
def test_landing_page_is_followed_with_cookie_and_record_id(import_urls, site, cookie):
    page = b'<html><head><meta content="file?a=1&amp;b=2" name="citation_pdf_url">'
    site.pages = {
        "/doi": (302, {"Location": "/article/"}, b""),
        "/article/": (200, {"Set-Cookie": cookie}, page),
        "/article/file?a=1&b=2": (200, {"Content-Encoding": "gzip"}, gzip.compress(build_minimal_pdf())),
    }
    assert import_urls("/doi").new == 1
    assert site.requests[-1].headers["Cookie"] == cookie
    assert {
        (capture.url, capture.record_id)
        for capture in load_captures(import_urls.installation, build_minimal_pdf())
    } == {
        (f"{site.url}/doi", "id/doi"),
        (f"{site.url}/article/file?a=1&b=2", "id/doi"),
    }
    site.requests.clear()
    assert import_urls("/doi").already_imported == 1
    assert site.requests == []


def test_landing_page_link_uses_base_and_encoding(import_urls, site):
    page = '<html><head><base href="/files/"><meta name="citation_pdf_url" content="ü.pdf">'
    site.pages = {"/article": page.encode(), "/files/%C3%BC.pdf": build_minimal_pdf()}
    assert import_urls("/article").new == 1


def test_downloader_obeys_robots_and_delay(import_urls, site):
    site.pages = {
        "/robots.txt": b"User-agent: blobproc\nDisallow: /closed/*.pdf$\n",
        "/redirect": (302, {"Location": "/closed/b.pdf"}, b""),
        "/a.pdf": build_minimal_pdf(),
    }
    report = import_urls("/closed/a.pdf", "/redirect", "/a.pdf", delay="100ms")
    assert report.new == 1
    assert report.skipped == {"robots": 2}
    assert sorted(site.get_paths()) == ["/a.pdf", "/redirect", "/robots.txt"]
    assert all(later.time - earlier.time >= 0.1 for earlier, later in pairwise(site.requests))


def test_robots_server_error_blocks_host(import_urls, site):
    site.pages = {"/robots.txt": (500, {"Retry-After": 0}, b""), "/a.pdf": build_minimal_pdf()}
    assert import_urls("/a.pdf").state == "partial"
    assert set(site.get_paths()) == {"/robots.txt"}


def test_only_transient_failures_are_retried_by_next_import(import_urls, site):
    busy = (503, {"Retry-After": 0}, b"")
    site.pages = {
        "/busy": [busy, build_minimal_pdf(1)],
        "/down": [busy, busy, build_minimal_pdf(2)],
        "/loop": (302, {"Location": "/loop"}, b""),
        "/file": (302, {"Location": "file:///a.pdf"}, b""),
        "/large": build_minimal_pdf(3, 9000),
        "/page": b"<html>",
    }
    paths = (*site.pages, "/gone")
    report = import_urls(*paths, max_size=5000)
    assert report.skipped == {"bad-redirect": 2, "too-large": 1, "not-pdf": 1, "http-status": 1}
    assert report.new == 1
    assert [problem.where for problem in report.problems] == [f"{site.url}/down"]
    second = import_urls(*paths, max_size=5000)
    assert second.state == "complete"
    assert second.urls == 1
    assert second.new == 1


def test_long_retry_after_defers_host_to_next_import(import_urls, site):
    site.pages = dict.fromkeys(["/a", "/b"], (429, {"Retry-After": 86400}, b""))
    assert import_urls("/a", "/b").failures == 2
    assert len(site.requests) == 2


def test_slow_response_exceeds_url_timeout(import_urls, site):
    def send_slowly(handler):
        for byte in b"HTTP/1.1 200 OK\r\nX: " + b"x" * 200:
            handler.wfile.write(bytes([byte]))
            time.sleep(0.02)

    site.pages["/a"] = send_slowly
    assert "--imports-url-timeout" in import_urls("/a", url_timeout="500ms").problems[0].reason


def test_private_addresses_are_refused_by_default(import_urls, site):
    site.pages["/a.pdf"] = build_minimal_pdf()
    assert import_urls("/a.pdf", allow_private=False).skipped == {"private-address": 1}
    assert site.requests == []
    assert import_urls("/a.pdf").new == 1


def test_redirect_connects_only_to_checked_address(installation, site, tmp_path, monkeypatch):
    """127.0.0.1 simulates a public address and 127.0.0.2, where nothing listens, a private one."""
    resolve, addresses = socket.getaddrinfo, {"public.test": ["127.0.0.1"] * 2, "inner.test": ["127.0.0.2"]}

    def resolve_once(host, *arguments, **options):
        return resolve(addresses[host].pop() if host in addresses else host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_once)
    monkeypatch.setattr(http_client, "is_public", lambda address: address == "127.0.0.1")
    site.pages["/a"] = (302, {"Location": f"http://inner.test:{site.server_port}/b"}, b"")
    report = run_import(
        installation, write_file(tmp_path / "urls", f"http://public.test:{site.server_port}/a")
    )
    assert report.skipped == {"private-address": 1}
    assert site.get_paths() == ["/robots.txt", "/a"]
