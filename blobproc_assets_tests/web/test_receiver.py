"""The upload API on a running `serve`, with real curl for its `Expect` and chunking behaviour."""

import gzip
import json
import re
import sqlite3
import subprocess

import httpx
import pytest

from blobproc_assets.catalog import documents
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.settings.loading import load_settings
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1, wait_until
from blobproc_assets_tests.support.executables import find_free_port, require_executable

LIMIT = 3 * 2**20


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("receiver")


@pytest.fixture(scope="module")
def receiver(directory):
    flags = [
        "--access-log",
        directory / "access.log",
        "--urlmap-file",
        directory / "map.db",
        "--urlmap-header",
        "X-Mine",
    ]
    flags += ["--max-upload-size", LIMIT, "--min-free-disk-percent", 0]
    # Nothing listens where the catalog and the store should be.
    flags += [
        "--catalog-url",
        f"postgresql://127.0.0.1:{find_free_port()}/x",
        "--s3-endpoint",
        f"127.0.0.1:{find_free_port()}",
    ]
    with CliRunner(directory / "data").start_service("serve", *flags) as service:
        yield service


@pytest.fixture(scope="module")
def receiver_installation(directory):
    return Installation(load_settings({"data_dir": directory / "data"}))


def run_curl(*arguments, stdin=None):
    return subprocess.run(
        [require_executable("curl"), "-sv", *map(str, arguments)], input=stdin, capture_output=True
    ).stderr.decode()


def load_capture_urls(receiver_installation, sha1):
    registration.register_receipts(receiver_installation)
    return {capture.url for capture in documents.load_captures(receiver_installation.catalog, [sha1])[sha1]}


@pytest.mark.parametrize(("method", "path"), [("POST", "/spool"), ("PUT", "/spool"), ("POST", "/upload")])
def test_upload_is_spooled_and_listed(receiver, receiver_installation, method, path):
    sha1 = compute_sha1(data := f"{method} {path}".encode())
    response = receiver.client.request(method, path, content=data)
    assert response.status_code == 202
    assert response.content == b""
    assert response.headers["Location"] == f"{receiver.url}/spool/{sha1}"
    assert receiver_installation.spool.get_path(sha1).read_bytes() == data
    assert receiver.client.get(f"/spool/{sha1}").status_code == 200
    [line] = [
        entry
        for entry in map(json.loads, receiver.client.get("/spool").iter_lines())
        if entry["name"] == sha1
    ]
    assert line["size"] == len(data)
    assert line["url"] == response.headers["Location"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d", line["t"])


def test_status_codes_match_go_blobproc(receiver):
    get = receiver.client.get
    assert [get(path).status_code for path in (f"/spool/{'0' * 40}", f"/spool/{'z' * 40}", "/spool/abc")] == [
        404,
        404,
        400,
    ]
    assert get("/no/such/path").status_code == 404
    assert receiver.client.delete("/spool").status_code == 405
    assert get("/").json()["id"] == "blobproc serve"


def test_duplicate_urls_are_recorded_from_each_header(receiver, receiver_installation, directory):
    headers = {
        name: f"http://example.org/{name}/é"
        for name in ("X-BLOBPROC-URL", "X-Heritrix-CURI", "X-Original-URL", "X-Mine")
    }
    for name, url in headers.items():
        sha1 = receiver.upload(b"duplicate", **{name: url.encode()})
    assert load_capture_urls(receiver_installation, sha1) == set(headers.values())
    rows = sqlite3.connect(directory / "map.db").execute(
        "SELECT url FROM map WHERE sha1 = ? AND timestamp", [sha1]
    )
    assert {url for (url,) in rows} == set(headers.values())


def test_curl_upload_modes_are_accepted(receiver, receiver_installation, tmp_path):
    file, url = tmp_path / "paper.pdf", f"{receiver.url}/spool"
    upload_modes = [
        ("--data-binary", f"@{file}"),
        ("-F", "note=x", "-F", f"file=@{file}"),
        ("-T", file),
        ("-T", "-"),
    ]
    for index, arguments in enumerate(upload_modes):
        file.write_bytes(data := bytes(range(256)) * 8000 + b"\r\n--%d" % index)
        transcript = run_curl(*arguments, url, stdin=data)
        assert "< HTTP/1.1 100 Continue" in transcript
        assert "< HTTP/1.1 202" in transcript
        assert receiver_installation.spool.get_path(compute_sha1(data)).read_bytes() == data


def test_size_limit_is_exact_and_checked_before_body(receiver, tmp_path):
    receiver.upload(b"x" * LIMIT)
    (file := tmp_path / "large").write_bytes(b"x" * (LIMIT + 1))
    transcript = run_curl("-T", file, f"{receiver.url}/spool")
    assert "< HTTP/1.1 413" in transcript
    assert "100 Continue" not in transcript
    assert "< HTTP/1.1 413" in run_curl("-T", "-", f"{receiver.url}/spool", stdin=file.read_bytes())


@pytest.mark.parametrize(
    ("request_options", "cause"),
    [
        ({"content": b""}, "empty"),
        ({"content": gzip.compress(b"%PDF")[:-4], "headers": {"Content-Encoding": "gzip"}}, "truncated"),
        ({"content": b"x", "headers": {"X-BLOBPROC-SHA1": "0" * 40}}, "SHA1 is"),
        ({"files": [("a", ("a.pdf", b"1")), ("b", ("b.pdf", b"2"))]}, "several files"),
        ({"files": {"a": (None, b"1")}}, "no file"),
        ({"content": b"%PDF", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, "truncated"),
    ],
)
def test_invalid_upload_gets_400_with_cause(receiver, receiver_installation, request_options, cause):
    initial_count = receiver_installation.spool.count_files()
    response = receiver.client.post("/spool", **request_options)
    assert response.status_code == 400
    assert receiver_installation.spool.count_files() == initial_count
    assert cause in response.text


def test_gzip_encoded_upload_is_spooled_decoded(receiver):
    body = gzip.compress(b"two ") + gzip.compress(b"members")
    response = receiver.client.post("/spool", content=body, headers={"Content-Encoding": "gzip"})
    assert response.headers["Location"].endswith(compute_sha1(b"two members"))


def test_access_log_uses_common_log_format(receiver, directory):
    receiver.client.get('/spool/"quoted"')
    line = r"127\.0\.0\.1 - - \[\d\d/\w{3}/\d{4}(:\d\d){3} [+-]\d{4}\] "
    line += r'"GET /spool/%22quoted%22 HTTP/1\.1" 400 \d+\n'
    assert wait_until(lambda: re.search(line, (directory / "access.log").read_text()))


def test_upload_on_low_disk_gets_429_with_logged_url(blobproc):
    with blobproc.start_service("serve", "--min-free-disk-percent", 100) as service:
        response = httpx.post(
            f"{service.url}/spool", content=b"x", headers={"X-Heritrix-CURI": "http://example.org/a"}
        )
    assert response.status_code == 429
    assert response.headers["Retry-After"] == "60"
    assert response.text.strip() == "insufficient disk space"
    assert "http://example.org/a" in service.log_path.read_text()
    assert service.process.returncode == 0
