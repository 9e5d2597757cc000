"""Requests above a documented limit are rejected with little CPU time."""

import gzip
import socket
from contextlib import contextmanager, suppress

import pytest

from blobproc_assets.web.server import MAX_HEADER_BYTES
from blobproc_assets_tests.support.cli_runner import CliRunner


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    blobproc = CliRunner(tmp_path_factory.mktemp("limits") / "data", "--min-free-disk-percent", 0)
    with blobproc.start_service("serve") as running_service:
        running_service.client.get("/api/collections")  # Imports the capture index's modules.
        yield running_service


@contextmanager
def assert_cpu_time_below(service, limit_s):
    def get_cpu_time():
        processes = [service.process, *service.process.children(recursive=True)]
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    start_s = get_cpu_time()
    yield
    assert get_cpu_time() - start_s < limit_s


def send_raw_request(service, request):
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(request)
        return connection.recv(4096)


@pytest.mark.parametrize(("extra_bytes", "status"), [(0, b"202"), (1, b"431")])
def test_header_limit_is_exact(service, extra_bytes, status):
    head = b"POST /spool HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\nX-Padding: "
    head = head.ljust(MAX_HEADER_BYTES + extra_bytes - 4, b"a") + b"\r\n\r\n"
    assert send_raw_request(service, head + b"%PDF-").split()[1] == status


@pytest.mark.parametrize(
    ("prefix", "unit"),
    [(b"GET /", b"aaaaaa"), (b"GET / HTTP/1.1\r\nA: ", b"aaaaaa"), (b"GET / HTTP/1.1\r\n", b"A: b\r\n")],
    ids=["url", "one-header", "many-headers"],
)
def test_50_mb_of_headers_get_431(service, prefix, unit):
    with assert_cpu_time_below(service, 0.5):
        response = send_raw_request(service, prefix + unit * 2**23)
    assert response.startswith(b"HTTP/1.1 431")
    assert str(MAX_HEADER_BYTES).encode() in response


def test_oversized_trailer_closes_the_connection(service):
    head = b"POST /spool HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    response = b""
    with assert_cpu_time_below(service, 0.5), suppress(ConnectionError):
        response = send_raw_request(service, head + b"1\r\na\r\n0\r\nA: " + b"a" * 2**25 + b"\r\n\r\n")
    assert response == b""


def test_gzip_bomb_upload_gets_400(service):
    body = gzip.compress(bytes(10**7)) * 20
    with assert_cpu_time_below(service, 1):
        response = service.client.post("/spool", content=body, headers={"Content-Encoding": "gzip"})
    assert response.status_code == 400
    assert "expands over 200 times" in response.text


def test_oversized_form_header_gets_400(service):
    body = b"--b\r\nContent-Disposition: " + b"a" * 2**17
    content_type = {"Content-Type": "multipart/form-data; boundary=b"}
    response = service.client.post("/spool", content=body, headers=content_type)
    assert response.status_code == 400
    assert "header" in response.text


@pytest.mark.parametrize("line", [b"\n", b"#\n", b"- 2020 http://example.org/ - 200 X - - 1 0 a.warc\n"])
def test_gzip_bomb_posted_as_cdx_gets_400(service, line):
    member = gzip.compress(line * (10**7 // len(line)))
    with assert_cpu_time_below(service, 1):
        response = service.client.post("/crawl?badLines=skip", content=member * 10)
    assert response.status_code == 400
    assert "expands over 200 times" in response.text
