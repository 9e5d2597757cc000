"""OutbackCDX's API on a real `serve`, and real pywb in front of it."""

import gzip
import json
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import quote_plus
from xml.etree import ElementTree

import httpx
import pytest

from blobproc_assets.catalog import documents
from blobproc_assets.cdx.lines import REVISIT_TYPE
from blobproc_assets.installation import Installation
from blobproc_assets.models import Capture
from blobproc_assets.settings.loading import load_settings
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until
from blobproc_assets_tests.support.executables import find_free_port, require_executable
from blobproc_assets_tests.support.pipeline_driver import receive_document

# Tests identify each line by its offset.
LINES = """\
 CDX N b a m s k r M S V g
- 20200101000000 http://example.org/a text/html 200 AAAA - - 10 1 a.warc.gz
- 20200103000000 https://www.example.org/a warc/revisit - AAAA - - - 2 a.warc.gz
- 20210101000000 http://example.org/A application/pdf 200 BBBB - - 10 3 a.warc.gz
- 20200101000000 http://example.org/a/b?x=1&y=<2> text/html 404 CCCC - - 10 4 a.warc.gz
- 20200101000000 http://example.org/ab text/html 200 DDDD - - 10 5 a.warc.gz
- 20200101000000 http://sub.example.org/ text/html 200 EEEE - - 10 6 a.warc.gz
- 20200101000000 http://example.org:8080/ text/html 200 FFFF - - 10 7 a.warc.gz
- 20200101000000 http://example-two.org/ text/html 200 GGGG - - 10 8 a.warc.gz
- 20200101000000 {"url": "http://other.net/a b", "offset": 9, "filename": "b.warc", "lang": "fr"}
@alias http://old.example.com/ http://example.org/ab
"""


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("index") / "data"


@pytest.fixture(scope="module")
def service(data_dir):
    flags = ("--min-free-disk-percent", 0, "--cdx-max-post-size", 2**22, "--cdx-processes", 1)
    with CliRunner(data_dir).start_service("serve", *flags) as service:
        assert service.client.post("/demo", content=LINES).text == "Added 10 records\n"
        yield service


@pytest.fixture
def client(service):
    return service.client


@pytest.mark.parametrize(
    ("query", "offsets"),
    [
        ("url=EXAMPLE.org/a", "123"),
        ("urlkey=org,example)/a", "123"),
        ("url=example.org/none", ""),
        ("url=old.example.com", "5"),
        ("url=example.org/a*", "12345"),
        ("url=example.org/a*&matchType=default", "12345"),
        ("url=example.org/a&closest=20201231000000", "321"),
        ("url=example.org/a/&matchType=prefix", "4"),
        ("url=example.org/x&matchType=host", "12345"),
        ("url=*.example.org", "1234567"),
        ("url=sub.example.org&matchType=range", "687"),
        ("url=*", "912345687"),
        ("url=example.org/a&from=20200102&to=2020", "2"),
        ("url=example.org/a*&from=2021", "3"),
        ("url=example.org/a&sort=reverse&limit=2", "32"),
        ("url=example.org/a&sort=closest&closest=20200102000000", "213"),
        ("url=example.org/a&sort=closest&closest=20201231000000", "321"),
        ("url=example.org/a&sort=closest&closest=", "123"),
        ("url=example.org/a*&filter=status:2..&filter=!mimetype:.*pdf", "15"),
        ("url=example.org/a*&filter=mime:text", ""),
        ("url=example.org/a*&filter=~!mime:text&limit=1", "2"),
        ("url=example.org/a&collapse=digest", "13"),
        ("url=example.org/a&collapseToLast=timestamp:4", "23"),
    ],
)
def test_plain_query_returns_expected_lines(client, query, offsets):
    assert client.get(f"/demo?{query}&fl=offset").text.split() == list(offsets)


def test_output_formats_have_expected_fields(client):
    response = client.get("/demo?url=example.org/a&from=20200103&limit=1")
    assert (
        response.text
        == "org,example)/a 20200103000000 https://www.example.org/a warc/revisit 0 AAAA - - - 2 a.warc.gz\n"
    )
    assert response.headers["outbackcdx-urlkey"] == "org,example)/a"
    assert client.get("/demo?url=example.org/a&limit=2&output=json&fl=statuscode,length,range").json() == [
        ["statuscode", "length", "range"],
        [200, 10, "bytes=1-10"],
        [0, None, "bytes=2-"],
    ]
    expected_fields = {"url": "http://other.net/a b", "filename": "b.warc", "lang": "fr"}
    assert client.get("/demo?url=other.net/*&output=jsondict").json() == [
        {
            "urlkey": "net,other)/a%20b",
            "timestamp": 20200101000000,
            "status": 0,
            "offset": 9,
            **expected_fields,
        }
    ]
    key, timestamp, json_block = client.get("/demo?url=other.net/*&output=cdxj").text.split(" ", 2)
    assert key == "net,other)/a%20b"
    assert timestamp == "20200101000000"
    assert json.loads(json_block) == {"status": "0", "offset": "9", **expected_fields}
    assert client.get("/demo?url=other.net/*&fl=url").text == "http://other.net/a%20b\n"
    assert client.get("/demo?url=none.net&output=jsondict").json() == []


@pytest.mark.parametrize(
    "query",
    [
        *("limit=1", "url=a&urlkey=a", "url=a&limit=-1", "url=a&fl=nope", "url=a&output=xml", "url=a&from=x"),
        *("url=a*&sort=reverse", "url=a&filter=mime", "url=a&filter=url:(", "q=type:urlquery"),
        "url=a&sort=closest&closest=20201399",
    ],
)
def test_invalid_query_gets_400(client, query):
    assert client.get(f"/demo?{query}").status_code == 400


@pytest.mark.parametrize(
    ("method", "path", "status_code", "name"),
    [
        ("GET", "/demo?url=a&showNumPages=true", 400, "showNumPages"),
        ("GET", "/demo?url=a&omitSelfRedirects=maybe", 400, "omitSelfRedirects"),
        ("GET", "/demo?url=a&requestBody=a", 400, "requestBody"),
        ("GET", "/demo/stats?property=rocksdb.stats", 400, "property"),
        ("POST", "/demo?badLines=keep", 400, "badLines"),
        ("POST", "/demo/access/rules", 501, "access/rules"),
        ("GET", "/api/getBulkImportReport?id=1&format=xml", 400, "format"),
    ],
)
def test_unsupported_parameter_or_route_is_rejected_by_name(client, method, path, status_code, name):
    response = client.request(method, path)
    assert response.status_code == status_code
    assert name in response.text


def test_method_and_request_body_select_post_captures(client):
    lines = (
        "- 2020 http://a.org/s?x=1 - 200 - - - 1 1 f\n"
        "org,a)/s?__wb_method=post&a=1&x=1 2020 http://a.org/s?x=1 - 200 - - - 1 2 f\n"
        '- 2020 {"url": "http://a.org/s?x=1", "method": "POST", "requestBody": "a=2", "offset": 3}\n'
    )
    client.post("/forms", content=lines).raise_for_status()
    for query, offset in {
        "method=GET": "1",
        "method=POST&requestBody=a%3D1": "2",
        "method=post&requestBody=a%3D2": "3",
    }.items():
        assert client.get(f"/forms?url=a.org/s%3Fx=1&fl=offset&{query}").text.split() == [offset]


def test_omit_self_redirects_keeps_redirects_to_other_urls(client):
    targets = ["https://www.a.org/", "/", "https://b.org/", "-"]
    lines = (f"- 2020 http://a.org/ - 301 - {target} - 1 {offset} f" for offset, target in enumerate(targets))
    client.post("/redirects", content="\n".join(lines)).raise_for_status()
    assert client.get("/redirects?url=a.org&fl=offset&omitSelfRedirects=true").text.split() == ["2", "3"]
    assert len(client.get("/redirects?url=a.org&omitSelfRedirects=false").text.splitlines()) == 4


def test_captures_are_listed_from_a_key(client):
    captures = client.get("/demo/captures?key=org,example)/a&limit=2").json()
    assert [capture["compressedoffset"] for capture in captures] == [1, 2]
    assert [capture["length"] for capture in captures] == [10, -1]
    assert captures[0]["original"] == "http://example.org/a"


def test_access_point_serves_the_whole_collection(client):
    assert client.get("/demo/ap/public?url=example.org/a&fl=offset").text.split() == ["1", "2", "3"]


def test_xml_query_applies_date_range(client):
    document = run_xml_query(client, {"url": "example.org/a", "startdate": "20200102", "enddate": "2020"})
    assert [result.findtext("compressedoffset") for result in document.iter("result")] == ["2"]


def test_backtracking_pattern_does_not_hang(client):
    client.post("/hard", content=f"- 2020 http://a.org/{'a' * 200}! - 200 - - - 1 1 f")
    response = client.get("/hard", params={"url": "a.org/*", "filter": "!url:.*/(a+)+", "fl": "offset"})
    assert response.text == "1\n"


def run_xml_query(client, terms, **parameters):
    q = " ".join(f"{name}:{quote_plus(value)}" for name, value in terms.items())
    return ElementTree.fromstring(client.get("/demo", params={"q": q, **parameters}).content)


def test_xml_query_returns_captures_pages_and_summaries(client):
    document = run_xml_query(
        client, {"type": "urlquery", "url": "http://example.org/a", "date": "20200104000000"}
    )
    assert [child.tag for child in document] == ["results", "request"]
    assert [result.findtext("closest") for result in document.iter("result")] == [None, "true", None]
    assert [result.findtext("compressedendoffset") for result in document.iter("result")] == [
        "10",
        None,
        "10",
    ]

    paged = run_xml_query(client, {"url": "example.org/a"}, count=2, start_page=2)
    assert [result.findtext("compressedoffset") for result in paged.iter("result")] == ["3"]
    assert [paged.findtext(f"request/{n}") for n in ("firstreturned", "numreturned", "numresults")] == list(
        "213"
    )

    first, second, _ = run_xml_query(client, {"type": "prefixquery", "url": "example.org/a"}).iter("result")
    summary = "org,example)/a http://example.org/A 2 3 20200101000000 20210101000000"
    assert [child.text for child in first] == summary.split()
    assert second.findtext("originalurl") == "http://example.org/a/b?x=1&y=<2>"

    assert run_xml_query(client, {"url": "none.org"}).findtext("error/title") == "Resource Not In Archive"
    assert run_xml_query(client, {"type": "other"}).findtext("error/title") == "Unsupported query type"


def test_bad_line_rejects_post_unless_skipped(client):
    response = client.post("/strict", content=LINES + "no capture\n")
    assert response.status_code == 400
    assert response.text.splitlines()[0] == "At line: no capture"
    assert "line 12" in response.text
    missing = client.get("/strict?url=example.org/a")
    assert missing.status_code == 404
    assert missing.text == "Collection strict does not exist\n"
    assert client.post("/strict?badLines=skip", content=LINES + "no capture\n").text == "Added 10 records\n"


def test_repeated_post_is_idempotent_and_delete_removes_line(client):
    for _ in range(2):
        client.post("/changing", content=LINES)
    assert client.get("/changing/stats").json()["estimatedRecordCount"] == 9
    first = LINES.splitlines()[1]
    assert client.post("/changing/delete?recanonicalize=0", content=first).text == "Deleted 1 records\n"
    assert client.get("/changing/stats").json()["estimatedRecordCount"] == 9
    client.post("/changing/delete", content=first)
    assert client.get("/changing?url=example.org/a&fl=offset").text.split() == ["2", "3"]
    assert client.post("/absent/delete", content=first).status_code == 404
    assert {"blobproc", "changing", "demo"} <= set(client.get("/api/collections").json())
    assert "8 captures" in client.get("/changing").text


def test_post_is_rejected_for_reserved_name_or_excess_size(client):
    assert client.post("/blobproc", content=LINES).status_code == 403
    assert client.post("/a.b", content=LINES).status_code == 400
    assert "reserved route" in client.post("/api", content=LINES).text
    assert client.get("/upload").status_code == 405
    assert client.post("/huge", content=b"\n" * (2**22 + 1)).status_code == 413


def test_large_posts_and_queries_run_in_subprocesses(service, client):
    def build_batch(part):
        return "".join(f"- 2020 http://a.org/{n:05}/{part} - 200 - - - 1 {n} f\n" for n in range(10_000))

    assert "line 10001" in client.post("/large", content=build_batch(0) + "bad").text
    for body in (build_batch(0), build_batch(1), gzip.compress(build_batch(2).encode())):
        assert client.post("/large", content=body).text == "Added 10000 records\n"
    with client.stream("GET", "/large?url=*") as unfinished_response:
        assert "content-length" not in unfinished_response.headers
        next(unfinished_response.iter_bytes())
    urls = client.get("/large?url=*&fl=url").text.split()
    assert urls == [f"http://a.org/{n:05}/{part}" for n in range(10_000) for part in range(3)]
    wait_until(lambda: client.get("/large/stats").json()["runs"] == 1)

    for child in (children := service.process.children()):
        child.kill()
    assert children
    wait_until(lambda: client.post("/large", content=build_batch(3)).status_code == 200)


def build_warc_record(record_type, url, year, block, extra_headers=""):
    head = (
        f"WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Target-URI: {url}\r\n"
        f"WARC-Date: {year}-01-01T00:00:00Z\r\n"
        f"WARC-Record-ID: <urn:test:{year}>\r\nContent-Type: application/http; msgtype=response\r\n"
        f"{extra_headers}Content-Length: {len(block)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + block + b"\r\n\r\n")


@contextmanager
def run_pywb(directory, collections):
    """Yield a client of a `wayback` process that serves `collections`."""
    (directory / "config.yaml").write_text(json.dumps({"collections": collections}))
    port = find_free_port()
    command = [require_executable("wayback"), "--bind", "127.0.0.1", "--port", str(port)]

    def is_listening():
        assert process.poll() is None
        with suppress(httpx.ConnectError):
            return client.get("/")

    with (
        subprocess.Popen(command, cwd=directory) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30) as client,
    ):
        try:
            wait_until(is_listening)
            yield client
        finally:
            process.kill()


def get_index_url(service):
    return service.url.replace("://", f"://pywb:{service.token}@")


def test_pywb_replays_each_post_request_by_its_body(service, tmp_path):
    url, bodies = "http://example.org/search?x=1&y=%2B", ["", "a=1&limit=5", "a=2&token=two+words"]
    with (tmp_path / "forms.warc.gz").open("wb") as warc:
        for index, body in enumerate(bodies):
            response = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 1\r\n\r\n%d" % index
            request = (
                f"{'POST' if body else 'GET'} /search?x=1&y=%2B HTTP/1.1\r\nContent-Length: {len(body)}\r\n"
                f"Content-Type: application/x-www-form-urlencoded\r\n\r\n{body}"
            )
            year = 2020 + index
            warc.write(build_warc_record("response", url, year, response))
            warc.write(
                build_warc_record(
                    "request", url, year, request.encode(), f"WARC-Concurrent-To: <urn:test:{year}>\r\n"
                )
            )
    lines = subprocess.check_output([require_executable("cdx-indexer"), "-p", "-j", warc.name])
    service.client.post("/requests", content=lines).raise_for_status()
    query = "url={url}&closest={closest}&sort=closest&alt_url={alt_url}"
    index = {"type": "cdx", "api_url": f"{get_index_url(service)}/requests?{query}", "replay_url": ""}
    with run_pywb(tmp_path, {"forms": {"index": index, "archive_paths": f"{tmp_path}/"}}) as pywb:
        path, headers = f"/forms/2020id_/{url}", {"Content-Type": "application/x-www-form-urlencoded"}
        assert pywb.get(path).text == "0"
        assert pywb.post(path, content=bodies[1], headers=headers).text == "1"
        assert pywb.post(path, content=bodies[2], headers=headers).text == "2"


def test_pywb_replays_a_pdf(service, data_dir, tmp_path):
    pdf, url = samples.build_paper(), "http://example.org/Paper.pdf"
    headers = (
        f"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\nContent-Length: {len(pdf)}\r\n\r\n".encode()
    )
    revisit_headers = f"WARC-Refers-To-Target-URI: {url}\r\nWARC-Refers-To-Date: 2020-01-01T00:00:00Z\r\n"
    response = build_warc_record("response", url, 2020, headers + pdf)
    revisit = build_warc_record("revisit", url, 2021, headers, revisit_headers)
    warc = tmp_path / "crawl.warc.gz"
    warc.write_bytes(response + revisit)

    service.client.post(
        "/posted", content=f"- 2020 {url} application/pdf 200 X - - {len(response)} 0 {warc.name}"
    )
    with Installation(load_settings({"data_dir": data_dir})) as installation:
        response_time, revisit_time = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2021))
        location = {"warc": str(warc), "warc_offset": 0, "warc_length": len(response)}
        sha1 = receive_document(installation, pdf, url, captured_at=response_time, **location)
        receive_document(installation, pdf, url)  # an upload, which has no WARC location
        location |= {"warc_offset": len(response), "warc_length": len(revisit)}
        with installation.catalog.begin() as connection:
            documents.add_captures(
                connection, [(sha1, Capture("crawl", url, revisit_time, REVISIT_TYPE, **location))]
            )

    index_url = get_index_url(service)
    collections = {
        "plain": {"index_paths": f"cdx+{index_url}/posted", "archive_paths": f"{tmp_path}/"},
        "xml": {"index_paths": f"xmlquery+{index_url}/posted", "archive_paths": f"{tmp_path}/"},
        "own": {"index_paths": f"cdx+{index_url}/blobproc", "archive_paths": "file://"},
    }
    expected_years = {
        "plain/2020": 2020,
        "xml/2020": 2020,
        "own/202002": 2020,
        "own/202102": 2021,
        "own/2": 2021,
    }
    with run_pywb(tmp_path, collections) as pywb:
        for path, year in expected_years.items():
            replay = pywb.get(f"/{path}id_/{url}")
            assert replay.content == pdf, path
            assert f"01 Jan {year}" in replay.headers["Memento-Datetime"]
