"""The synchronous Tika routes, on a running receiver."""

import csv
import gzip
import io
import os
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage

import pytest
from lxml import etree

from blobproc_assets.settings.derive import OcrSettings
from blobproc_assets.tika.options import ParseOptions
from blobproc_assets.workers.pool import BACKGROUND_NICENESS, NICENESS
from blobproc_assets_tests.support import executables, samples
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until
from blobproc_assets_tests.web.client import create_client

MAX_REQUESTS = 3


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    flags = ("--config", os.devnull, "--min-free-disk-percent", 0, "--tika-workers", 1)
    limits = ("--tika-max-requests", MAX_REQUESTS, "--max-file-size", 500_000)
    with CliRunner(tmp_path_factory.mktemp("tika") / "data", *flags, *limits).start_service(
        "serve"
    ) as service:
        yield service


@pytest.fixture
def client(receiver, monkeypatch):
    """The `tika` package, configured so that it does not download and start a server."""
    monkeypatch.setenv("TIKA_CLIENT_ONLY", "1")
    monkeypatch.setenv("TIKA_LOG_FILE", "")
    import tika.detector
    import tika.language
    import tika.parser

    assert tika.tika.TikaClientOnly
    return tika


def test_tika_client_parses_files_and_buffers(client, receiver, tmp_path):
    (path := tmp_path / "paper.pdf").write_bytes(samples.build_paper())
    parse_result = client.parser.from_file(str(path), receiver.url)
    assert parse_result["status"] == 200
    assert samples.AUTHORS in parse_result["content"]
    expected = {"Content-Type": "application/pdf", "xmpTPg:NPages": "2", "resourceName": "paper.pdf"}
    assert expected.items() <= parse_result["metadata"].items()
    assert (
        client.parser.from_file(str(path), receiver.url, service="text")["content"] == parse_result["content"]
    )
    metadata = client.parser.from_file(str(path), receiver.url, service="meta")["metadata"]
    assert metadata["dc:title"] == samples.TITLE
    xhtml = client.parser.from_file(str(path), receiver.url, xmlContent=True)["content"]
    assert len(etree.fromstring(xhtml).findall(".//{*}div[@class='page']")) == 2
    assert (
        client.parser.from_buffer("Good evening, Dave", receiver.url)["content"].strip()
        == "Good evening, Dave"
    )
    assert "Please sign in" in client.parser.from_buffer(samples.build_html_page(), receiver.url)["content"]
    assert client.tika.detectType1("type", str(path), receiver.url) == (200, "application/pdf")
    assert client.tika.detectLang1("file", str(path), receiver.url) == (200, "en")


def test_tika_client_gets_language_and_version(client, receiver, monkeypatch):
    monkeypatch.setattr(client.language, "ServerEndpoint", receiver.url)
    assert client.language.from_buffer("This is just a test of the service") == "en"
    assert client.language.from_buffer("<html> ceci est une phrase courte en français".encode()) == "fr"
    status_code, version = client.tika.callServer("get", receiver.url, "/version", None, {})
    assert status_code == 200
    assert version.startswith("Apache Tika 3.")


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_compressed_body_is_decoded(receiver, encoding, compress):
    body = compress(samples.build_paper())
    [metadata] = receiver.client.put(
        "/rmeta/text", content=body, headers={"Content-Encoding": encoding}
    ).json()
    assert samples.AUTHORS in metadata["X-TIKA:content"]


@pytest.mark.parametrize(
    ("password", "status_code", "expected_text"),
    [("secret", 200, samples.AUTHORS), ("other", 422, "password is wrong")],
)
def test_password_header_opens_encrypted_pdf(receiver, password, status_code, expected_text):
    headers = {"Password": password, "Accept": "text/plain"}
    response = receiver.client.put("/tika", content=samples.build_encrypted_pdf(), headers=headers)
    assert response.status_code == status_code
    assert expected_text in response.text


def test_meta_returns_csv_and_single_fields(receiver):
    def put_paper(path, accept):
        return receiver.client.put(path, content=samples.build_paper(), headers={"Accept": accept})

    rows = {key: values for key, *values in csv.reader(io.StringIO(put_paper("/meta", "text/csv").text))}
    assert rows["dc:title"] == [samples.TITLE]
    assert len(rows["pdf:charsPerPage"]) == 2
    assert put_paper("/meta/xmpTPg:NPages", "text/plain").text == "2"
    assert put_paper("/meta/Content-Type", "application/json").json() == {"Content-Type": "application/pdf"}
    assert put_paper("/meta/absent", "text/plain").status_code == 404


def test_tika_4_routes_are_served_by_default(receiver):
    metadata = receiver.client.put("/tika/json", content=samples.build_paper()).json()
    assert samples.AUTHORS in metadata["tk:content"]
    assert metadata["tk:content-handler-type"] == "MARKDOWN"
    assert {"tk:parsed-by", "tk:digest:SHA1", "tk:embedded-depth", "pdf:chars-per-page"} <= metadata.keys()
    assert not [key for key in metadata if key.startswith("X-TIKA")]
    assert receiver.client.put("/tika/json/html", content=b"a").json()["tk:content"].startswith("<html")
    assert receiver.client.put("/detect", content=samples.build_paper()).text == "application/pdf"


def test_markdown_handlers_return_markdown(receiver):
    def put_page(path, accept="*/*"):
        return receiver.client.put(path, content=b"<html><h2>Tides</h2>", headers={"Accept": accept})

    [metadata] = put_page("/rmeta/markdown").json()
    assert metadata["X-TIKA:content"] == "## Tides\n"
    assert metadata["X-TIKA:content_handler"] == "ToMarkdownContentHandler"
    assert put_page("/tika/md").json()["X-TIKA:content"] == "## Tides\n"
    assert put_page("/tika/md", "text/plain").text == "## Tides\n"
    assert put_page("/tika", "text/markdown").text == "## Tides\n"
    assert put_page("/tika", "text/plain").text.strip() == "Tides"


def test_api_version_4_changes_default_formats_and_keys(create_installation):
    client = create_client(create_installation({"tika.api_version": 4}))
    assert client.get("/version").text.startswith("Apache Tika 4.")
    assert client.put("/tika/text", content=b"Plain words").text.strip() == "Plain words"
    assert client.put("/tika", content=b"<html><h2>Tides</h2>").text == "## Tides\n"
    assert client.put("/tika/html", content=b"Plain words").headers["Content-Type"].startswith("text/html")
    [metadata] = client.put("/rmeta", content=b"Plain words", headers={"writeLimit": "5"}).json()
    assert metadata["tk:content"] == "Plain"
    assert metadata["tk:exception:write-limit-reached"] == "true"


@pytest.mark.parametrize(
    ("headers", "has_attachment_text"),
    [
        ({}, True),
        ({"maxEmbeddedResources": "0"}, False),
        ({"X-Tika-Skip-Embedded": "true"}, False),
        ({"X-Tika-PDFextractInlineImages": "false", "X-Tika-OCRtimeoutSeconds": "60"}, True),
    ],
)
def test_headers_limit_attachments(receiver, headers, has_attachment_text):
    mail = EmailMessage()
    mail.set_content("Body text")
    mail.add_attachment("Attached text", filename="a.txt")
    headers = {"Content-Type": "message/rfc822", "Accept": "text/plain", **headers}
    text = receiver.client.put("/tika", content=bytes(mail), headers=headers).text
    assert "Body text" in text
    assert ("Attached text" in text) == has_attachment_text


@pytest.mark.parametrize(
    ("path", "headers", "status_code", "expected_text"),
    [
        ("/rmeta/pdf", {}, 400, "markdown"),
        ("/tika", {"X-Tika-PDFsortByPosition": "true"}, 400, "x-tika-pdfsortbyposition"),
        ("/tika", {"X-Tika-OCRpageSegMode": "6"}, 400, "x-tika-ocrpagesegmode"),
        ("/tika", {"fetcherName": "in"}, 400, "fetchername"),
        ("/tika", {"Content-Encoding": "br"}, 415, "'br'"),
        ("/tika", {"Content-Encoding": "gzip"}, 400, "not valid gzip"),
        ("/meta", {"Accept": "application/rdf+xml"}, 406, "application/rdf+xml"),
    ],
)
def test_unsupported_option_is_rejected_by_name(receiver, path, headers, status_code, expected_text):
    response = receiver.client.put(path, content=b"Plain words", headers=headers)
    assert response.status_code == status_code
    assert expected_text in response.text


def test_config_form_part_is_rejected_by_name(receiver):
    response = receiver.client.post("/tika/json", data={"config": "{}"}, files={"file": ("a.txt", b"a")})
    assert response.status_code == 400
    assert "`config`" in response.text


def test_receiver_process_neither_stores_nor_parses(receiver):
    assert "Tika Server" in receiver.client.get("/tika").text
    original_paths = set((receiver.log_path.parent / "data").rglob("*"))
    assert receiver.client.put("/rmeta", content=samples.build_paper(5)).status_code == 200
    assert set((receiver.log_path.parent / "data").rglob("*")) == original_paths
    assert not [mapping for mapping in receiver.process.memory_maps() if "mupdf" in mapping.path]


@pytest.mark.parametrize(
    ("path", "accept", "media_type", "prefix"),
    [
        ("/tika", "text/plain", "text/plain", "1 < 2"),
        ("/tika", "text/html", "text/html", "<html"),
        ("/tika", "*/*", "text/xml", "<html"),
        ("/tika", "application/json", "application/json", "<html"),
        ("/tika/text", "application/json", "application/json", "1 < 2"),
        ("/tika/text", "*/*", "application/json", "1 < 2"),
        ("/tika/main", "*/*", "text/plain", "1 < 2"),
        ("/tika", "text/html;q=0.5, text/plain", "text/plain", "1 < 2"),
    ],
)
def test_accept_header_selects_format(receiver, path, accept, media_type, prefix):
    response = receiver.client.put(path, content=b"1 < 2 & <script>", headers={"Accept": accept})
    assert response.headers["Content-Type"].startswith(media_type)
    content = response.json()["X-TIKA:content"] if media_type == "application/json" else response.text
    assert content.startswith(prefix)
    if prefix == "<html":
        assert etree.fromstring(content).findtext(".//{*}p") == "1 < 2 & <script>"


def test_declared_charset_is_used(receiver):
    headers = {"Accept": "text/plain", "Content-Type": 'text/csv; Charset="Windows-1252"'}
    assert receiver.client.put("/tika", content=b"Caf\xe9;5 \x80", headers=headers).text.strip() == "Café;5 €"


def test_rmeta_supports_handlers_forms_and_failures(receiver):
    (ignored_metadata,) = receiver.client.put("/rmeta/ignore", content=samples.build_paper()).json()
    assert "X-TIKA:content" not in ignored_metadata
    assert len(ignored_metadata["pdf:charsPerPage"]) == 2
    form = {"upload": ("a.pdf", samples.build_paper())}
    (truncated_metadata,) = receiver.client.post(
        "/rmeta/form/text", files=form, headers={"writeLimit": "5"}
    ).json()
    assert truncated_metadata["X-TIKA:content"] == "Tidal"
    assert truncated_metadata["X-TIKA:EXCEPTION:write_limit_reached"] == "true"
    (failure_metadata,) = receiver.client.put("/rmeta", content=samples.build_encrypted_pdf()).json()
    assert failure_metadata["X-TIKA:EXCEPTION:container_exception"].startswith("encrypted")
    assert failure_metadata["Content-Type"] == "application/pdf"
    assert failure_metadata["pdf:encrypted"] == "true"


def test_invalid_requests_get_4xx(receiver):
    def get_status(body, path="/tika", **headers):
        return receiver.client.put(path, content=body, headers=headers).status_code

    assert get_status(samples.build_encrypted_pdf()) == 422
    assert get_status(b"") == 422
    assert get_status(bytes(range(256))) == 415
    assert get_status(b"a" * 500_001) == 413
    assert get_status(b"a", Accept="image/png") == 406
    assert get_status(gzip.compress(b"a" * 500_001), **{"Content-Encoding": "gzip"}) == 413
    assert get_status(b"a", writeLimit="many") == 400
    assert get_status(b"a", **{"X-Tika-OCRLanguage": "../eng"}) == 400
    assert get_status(b"a", Origin="http://elsewhere.example") == 403
    assert receiver.client.post("/async", json=[]).status_code == 404


def test_scan_gets_ocr_unless_header_disables_it(receiver):
    executables.require_executable("tesseract")

    def parse_scan(**headers):
        return receiver.client.put("/rmeta/text", content=samples.build_scan(), headers=headers).json()[0]

    with_ocr = parse_scan()
    assert "harbour master" in with_ocr["X-TIKA:content"]
    assert with_ocr["pdf:ocrPageCount"] == "1"
    assert ParseOptions.from_headers({"x-tika-pdfocrstrategy": "OCR_AND_TEXT"}, OcrSettings()).force_ocr
    without_ocr = parse_scan(**{"X-Tika-PDFOcrStrategy": "no_ocr"})
    assert "X-TIKA:content" not in without_ocr
    assert "OCR did not run" in without_ocr["X-TIKA:EXCEPTION:warn"]


def test_concurrent_requests_share_one_worker(receiver):
    def extract_text(seed):
        return receiver.client.put("/tika", content=f"word{seed}", headers={"Accept": "text/plain"}).text

    with ThreadPoolExecutor(MAX_REQUESTS) as threads:
        assert [text.strip() for text in threads.map(extract_text, range(9))] == [
            f"word{n}" for n in range(9)
        ]
    # Tika workers have a niceness between that of the local lane and that of OCR workers.
    nicenesses = [child.nice() - os.nice(0) for child in receiver.process.children()]
    assert sum(NICENESS < niceness < BACKGROUND_NICENESS for niceness in nicenesses) == 1


def test_max_requests_returns_503_without_blocking_uploads(receiver):
    def get_status():
        return receiver.client.put("/tika", content=b"a").status_code

    open_connections = [socket.create_connection(("127.0.0.1", receiver.port)) for _ in range(MAX_REQUESTS)]
    for connection in open_connections:
        connection.sendall(
            b"PUT /tika HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"
        )
        assert b"100 Continue" in connection.recv(100)
    assert get_status() == 503
    sha1 = receiver.upload(b"an upload")
    assert receiver.client.get(f"/spool/{sha1}").status_code == 200
    for connection in open_connections:
        connection.close()
    wait_until(lambda: get_status() == 200)
