"""The Heritrix script, run by the JSR-223 engine that bean.xml names, with no extra JVM permissions."""

import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from xml.etree import ElementTree

import pytest

from blobproc_assets.catalog import documents
from blobproc_assets.ingest import registration
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import require_executable

BEAN_FILE = Path(__file__).parents[2] / "deploy/heritrix/bean.xml"
FAKE_HERITRIX = Path(__file__).with_name("FakeHeritrix.java")
PDF = b"%PDF-1.4 one"
FAST_START_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def get_bean_property(name):
    return ElementTree.parse(BEAN_FILE).find(f".//property[@name='{name}']").get("value")


def get_groovy_classpath():
    """Return Groovy's core and JSR-223 jars from a conda-forge or an Apache installation."""
    prefix = Path(require_executable("groovy")).resolve().parents[1]
    directories = (prefix / "lib", prefix / "libexec/groovy/lib")
    patterns = ("groovy-[0-9]*.jar", "groovy-jsr223*.jar")
    return ":".join(str(jar) for path in directories for pattern in patterns for jar in path.glob(pattern))


@pytest.fixture
def run_crawl(tmp_path):
    def run_script(url, *fetches, **properties):
        """Return the annotation of each (status, content type, body) in `fetches`, without its prefix."""
        command = [require_executable("java"), *FAST_START_FLAGS, "-cp", get_groovy_classpath()]
        command += [f"-Dblobproc.{name}={value}" for name, value in {"url": url, **properties}.items()]
        command += [
            FAKE_HERITRIX,
            get_bean_property("engineName"),
            BEAN_FILE.parent / get_bean_property("path"),
        ]
        for index, (status, content_type, body) in enumerate(fetches):
            (body_file := tmp_path / str(index)).write_bytes(body)
            command += [str(status), content_type, body_file]
        output = subprocess.check_output(command, text=True)
        return [line.removeprefix("blobproc:") for line in output.splitlines()]

    return run_script


def test_pdfs_are_uploaded_regardless_of_content_type(run_crawl, blobproc, installation, monkeypatch):
    monkeypatch.setenv("BLOBPROC_SERVER_TOKEN", "a-token")
    with blobproc.start_service("serve") as receiver:
        annotations = run_crawl(
            f"{receiver.url}/spool",
            (200, "application/PDF; charset=binary", PDF),
            (200, "application/octet-stream", b"%PDF-1.4 two"),
            (200, "application/zip", b"PK"),
            (404, "application/pdf", b"not found"),
        )
    assert annotations == ["sent", "sent", "", ""]
    assert registration.register_receipts(installation) == 2
    assert documents.find_by_url(installation.catalog, "https://example.org/0") == [compute_sha1(PDF)]


def test_transient_errors_are_retried_until_the_receiver_is_marked_down(run_crawl):
    statuses, request_bodies = [503, 202, 413, 429, 500, 500, 202], []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            request_bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.pop(0))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/spool"
        annotations = run_crawl(url, *[(200, "application/pdf", PDF)] * 5, attempts=2)
        server.shutdown()
    assert annotations == ["sent", "failed", "failed", "failed", "sent"]
    assert request_bodies == [PDF] * 7


def test_upload_times_out_when_the_receiver_does_not_read(run_crawl):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/spool"
        annotations = run_crawl(url, (200, "application/pdf", PDF * 2_000_000), timeout=1, attempts=1)
    assert annotations == ["failed"]
