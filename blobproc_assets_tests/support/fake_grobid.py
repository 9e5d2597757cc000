"""A fake GROBID server: the real HTTP protocol, with no PDF parsing.

Run it as a program with `python -m blobproc_assets_tests.support.fake_grobid --port 8070 --capacity 4`.

The responses follow these files of grobidOrg/grobid:
- GrobidRestService.java and ServiceInfo.java (0.8.2): /api/version, which was plain text up to 0.8.1.
- HealthResource.java (0.8.2, 0.9.0) and TaggerFactory.java (0.9.0): /api/health and its list of models.
- DocumentSource.java (0.9.0): the messages for failures of the PDF converter.
- TEIFormatter.java (0.8.2): the `application` element and its revision label.
"""

import argparse
import hashlib
import json
import math
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from blobproc_assets.grobid.probe_pdf import PROBE_PDF
from blobproc_assets_tests.support.executables import find_free_port

PROBE_SHA1 = hashlib.sha1(PROBE_PDF).hexdigest()
_TEI = """<?xml version="1.0" encoding="UTF-8"?>
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader xml:lang="en"><fileDesc>
<titleStmt><title level="a" type="main">{title}</title></titleStmt>
<sourceDesc><biblStruct><analytic>{authors}</analytic><monogr><imprint/></monogr></biblStruct></sourceDesc>
</fileDesc><encodingDesc><appInfo>
<application version="{version}" ident="GROBID" when="2025-01-01T00:00+0000">{revision_label}</application>
</appInfo></encodingDesc><profileDesc><abstract>{abstract}</abstract></profileDesc></teiHeader>
<text xml:lang="en"><body>{body}</body>
<back><div type="references"><listBibl>{references}</listBibl></div></back></text></TEI>
"""
_AUTHOR = (
    '<author><persName><forename type="first">Author</forename><surname>{}</surname></persName></author>'
)
_REFERENCE = '<biblStruct xml:id="b{0}"><analytic><title level="a">Work {0}</title></analytic></biblStruct>'
_MODELS = ("segmentation", "header", "fulltext", "citation", "reference-segmenter", "affiliation-address")
_CONVERTER_FAILURE = "[BAD_INPUT_DATA] PDF to XML conversion failed with error code: {}"
_CANNED_RESPONSES = {
    "BAD_INPUT_DATA": (500, _CONVERTER_FAILURE.format(1).encode()),
    "TIMEOUT": (500, b"[TIMEOUT] PDF to XML conversion timed out"),
    "PDFALTO_CONVERSION_FAILURE": (
        500,
        b"[PDFALTO_CONVERSION_FAILURE] PDF to XML conversion failed. Cannot find pdfalto executable",
    ),
    "204": (204, b""),
    "503": (503, b""),
    "500": (500, b""),
    "413": (413, b"<html><body>Request Entity Too Large</body></html>"),
    "proxy-error": (502, b"<html><body>Bad Gateway</body></html>"),
    "html": (200, b"<html><body>Down for maintenance</body></html>"),
    "malformed": (200, b'<TEI xmlns="http://www.tei-c.org/ns/1.0"><text><body>R & D</body></text></TEI>'),
    "empty": (200, b'<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader/><text><body/></text></TEI>'),
}


def _parse_release(version):
    """Return the version's numbers. A build of unknown version behaves as the latest release."""
    return tuple(map(int, re.findall(r"\d+", version)[:3])) or (math.inf,)


def build_expected_tei(pdf, version="0.8.2", *, revision=None, worse=False):
    """Return the TEI for `pdf`, given as bytes or SHA1. With `worse`, it has no abstract and less text."""
    sha1 = pdf if isinstance(pdf, str) else hashlib.sha1(pdf).hexdigest()
    has_revision = _parse_release(version) >= (0, 8, 2)
    return _TEI.format(
        revision_label=f'<label type="revision">{revision or version}</label>' if has_revision else "",
        title=f"Document {sha1}",
        version=version,
        authors="".join(map(_AUTHOR.format, ["One"] if worse else ["One", "Two"])),
        abstract="" if worse else f"<div><p>This is the abstract of document {sha1}.</p></div>",
        body=f"<div><head>Section</head><p>A paragraph of document {sha1}.</p></div>" * (1 if worse else 10),
        references="".join(map(_REFERENCE.format, range(1 if worse else 10))),
    ).encode()


@dataclass(frozen=True)
class RecordedRequest:
    sha1: str
    form: dict[str, list[str]]
    headers: dict[str, str]
    concurrent_requests: int
    """Requests that held an engine when this one acquired its engine."""


class FakeGrobid:
    """Each argument is an attribute that may be changed while the server runs.

    A failure is one of GROBID's codes (`NO_BLOCKS`, `BAD_INPUT_DATA`, ...), a key of `_CANNED_RESPONSES`,
    `pdfalto-exit-N` (the converter exits with code N), `worse`, `reset` (closes the connection),
    `crash` (stops the server) or `hang` (blocks until `stop`).
    """

    def __init__(
        self,
        capacity=10,
        delay_s=0.0,
        version="0.8.2",
        *,
        port=None,
        wait_s=1.0,
        worse=False,
        failure=None,
        revision=None,
        delft_models=(),
    ):
        self.capacity = capacity
        self.delay_s = delay_s
        """Seconds, or a function from SHA1 to seconds."""
        self.version = version
        """Also selects the protocol: /api/version is JSON from 0.8.2, and /api/health has a body from 0.9."""
        self.revision = revision
        """None for a build of the release tag, whose revision equals its version."""
        self.delft_models = delft_models
        self.port = find_free_port() if port is None else port
        self.wait_s = wait_s
        """Time that a request waits for an engine before 503."""
        self.worse = worse
        self.failure = failure
        """The failure for every document that has no scripted failure."""
        self.alive = True
        self.requests = []
        """Requests that acquired an engine, excluding probes."""
        self.probe_count = self.overload_count = 0
        self.open_requests = self.peak_requests = 0
        """Requests that hold an engine or wait for one."""
        self.busy_s = 0.0
        self._scripted_failures = {}
        self._engines = threading.Condition()
        self._active_engines = 0
        self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def sha1s(self):
        return [request.sha1 for request in self.requests]

    def script(self, sha1, failure, times=math.inf):
        self._scripted_failures[sha1] = failure, times

    def start(self):
        self._server = server = _GrobidServer(self)
        self.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        """Stop the server and abort the requests in flight, as SIGKILL would."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            server.stopped.set()

    def restart(self):
        self.stop()
        return self.start()

    def handle_get(self, path):
        release = _parse_release(self.version)
        ready = self.alive or release < (0, 9)
        if path == "/api/isalive":
            return (200, b"true") if ready else (503, b"false")
        if path == "/api/health":
            models = dict.fromkeys(_MODELS, "wapiti") | dict.fromkeys(self.delft_models, "delft")
            active, idle = self._active_engines, self.capacity - self._active_engines
            health = {
                "initialized": self.alive,
                "ready": ready,
                "pool": {"initialized": True, "active": active, "idle": idle, "maxActive": self.capacity},
                "models": {"loaded": models, "failed": {}, "totalLoaded": len(models), "totalFailed": 0},
                "grobidHomeConfigured": True,
            }
            return 200 if ready else 503, json.dumps(health).encode() if release >= (0, 9) else b""
        if path == "/api/version":
            as_json = json.dumps({"version": self.version, "revision": self.revision or self.version})
            return 200, (as_json if release >= (0, 8, 2) else self.version).encode()
        return 404, b""

    def handle_document(self, sha1, form, headers, stopped):
        """Return the status code and body, or None to close the connection."""
        with self._engines:
            self.open_requests += 1
            self.peak_requests = max(self.peak_requests, self.open_requests)
            if not self._engines.wait_for(lambda: self._active_engines < self.capacity, self.wait_s):
                self.open_requests -= 1
                self.overload_count += 1
                return 503, b""
            if sha1 == PROBE_SHA1:
                self.probe_count += 1
            elif not stopped.is_set():
                self.requests.append(RecordedRequest(sha1, form, headers, self._active_engines))
            self._active_engines += 1
            failure, times = self._scripted_failures.get(sha1, (None, 0))
            if times:
                self._scripted_failures[sha1] = failure, times - 1
        start_time = time.monotonic()
        try:
            return self._process_document(sha1, failure if times else self.failure, stopped)
        finally:
            with self._engines:
                self.busy_s += time.monotonic() - start_time
                self._active_engines -= 1
                self.open_requests -= 1
                self._engines.notify()

    def _process_document(self, sha1, failure, stopped):
        delay_s = self.delay_s(sha1) if callable(self.delay_s) else self.delay_s
        if stopped.wait(None if failure == "hang" else delay_s) or failure == "reset":
            return None
        if failure == "crash":
            return self.stop()
        if failure in (None, "worse"):
            is_worse = self.worse or failure == "worse"
            return 200, build_expected_tei(sha1, self.version, revision=self.revision, worse=is_worse)
        if failure.startswith("pdfalto-exit-"):
            return 500, _CONVERTER_FAILURE.format(failure.removeprefix("pdfalto-exit-")).encode()
        return _CANNED_RESPONSES.get(failure) or (500, f"[{failure}] Scripted failure".encode())


class _GrobidServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, grobid):
        super().__init__(("127.0.0.1", grobid.port), _GrobidRequestHandler)
        self.grobid = grobid
        self.connections = set()
        self.stopped = threading.Event()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)


class _GrobidRequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send_response(*self.server.grobid.handle_get(self.path))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/api/processFulltextDocument":
            return self._send_response(404, b"")
        sha1, form = None, {}
        for part in body.split(b"--" + self.headers.get_boundary("").encode())[1:-1]:
            head, _, value = part[:-2].partition(b"\r\n\r\n")
            if (name := re.search(rb' name="(.*?)"', head)[1].decode()) == "input":
                sha1 = hashlib.sha1(value).hexdigest()
            else:
                form.setdefault(name, []).append(value.decode())
        if sha1 is None:
            return self._send_response(400, b"")
        if response := self.server.grobid.handle_document(
            sha1, form, dict(self.headers), self.server.stopped
        ):
            return self._send_response(*response)
        self.close_connection = True
        return None

    def _send_response(self, status, body):
        self.send_response(status)
        self.send_header(
            "Content-Type", "application/xml; charset=UTF-8" if b"<TEI" in body else "text/plain"
        )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main():
    parser = argparse.ArgumentParser(description="Serve a fake GROBID on loopback, and print its URL.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--capacity", type=int, default=10)
    parser.add_argument("--delay", dest="delay_s", type=float, default=0, help="seconds a document takes")
    parser.add_argument("--wait", dest="wait_s", type=float, default=1, help="seconds before a 503")
    parser.add_argument("--version", default="0.8.2")
    parser.add_argument("--worse", action="store_true")
    parser.add_argument("--failure", help="failure for every document")
    with FakeGrobid(**vars(parser.parse_args())) as grobid, suppress(KeyboardInterrupt):
        print(grobid.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
