"""Builders of web archives, and a loopback HTTP server with scripted responses."""

import base64
import gzip
import hashlib
import re
import threading
import time
from collections import namedtuple
from compression import zstd
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest

from blobproc_assets.catalog import documents
from blobproc_assets.importers.job import ImportJob
from blobproc_assets.options import FetchOptions

DATE = "2026-05-01T12:00:00Z"


def build_minimal_pdf(seed=0, size=2000):
    """Return bytes that an import accepts as a PDF. Use `samples.build_paper` for one that parses."""
    filler = hashlib.shake_128(str(seed).encode()).hexdigest(size // 2).encode()
    return b"%PDF-1.4\n1 0 obj\n" + filler + b"\nstartxref\n9\n%%EOF\n"


def compute_digest(data):
    return base64.b32encode(hashlib.sha1(data).digest()).decode()


def encode_chunked(body, size=700):
    chunks = [body[start : start + size] for start in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])


def build_record(record_type, url, block, **headers):
    fields = {"Type": record_type, "Target_URI": url, "Date": DATE, **headers}
    lines = "".join(f"WARC-{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    head = f"WARC/1.0\r\n{lines}Content-Type: application/http\r\nContent-Length: {len(block)}\r\n\r\n"
    return head.encode() + block + b"\r\n\r\n"


def build_response(url, body, http_headers="Content-Type: application/pdf", status=200, **headers):
    block = f"HTTP/1.1 {status} X\r\n{http_headers}\r\n\r\n".encode() + body
    return build_record(
        "response", url, block, **{"Payload_Digest": f"sha1:{compute_digest(body)}", **headers}
    )


def build_revisit(url, http_headers="Content-Type: application/pdf", **headers):
    return build_record("revisit", url, f"HTTP/1.1 200 OK\r\n{http_headers}\r\n\r\n".encode(), **headers)


def gzip_records(*records):
    return b"".join(gzip.compress(record, 1, mtime=0) for record in records)


@cache
def train_zstd_dictionary():
    samples = [build_response(f"http://a/{seed}", build_minimal_pdf(seed, 200)) for seed in range(40)]
    return zstd.train_dict(samples, 2048)


def compress_zstd(data, dictionary=None):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}, zstd_dict=dictionary)


def build_skippable_frame(content, magic=0x184D2A5D):
    """The default `magic` is the dictionary frame's in "Zstandard Compression for WARC Files" 1.0."""
    return magic.to_bytes(4, "little") + len(content).to_bytes(4, "little") + content


def build_zstd_frames(*records):
    """Return a frame with a compressed dictionary, followed by one frame per record."""
    dictionary = train_zstd_dictionary()
    dictionary_frame = build_skippable_frame(compress_zstd(dictionary.dict_content))
    return [dictionary_frame, *(compress_zstd(record, dictionary) for record in records)]


def build_segments(url, body, split_offsets, **last_headers):
    """Return a response record as WARC 1.1 segments, with its block split at `split_offsets`."""
    block = b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n" + body
    origin_id = f"<urn:sha1:{compute_digest(url.encode())}>"
    first, *blocks = (block[start:end] for start, end in pairwise([0, *split_offsets, len(block)]))
    segments = [build_record("response", url, first, Record_ID=origin_id, Segment_Number=1)]
    for number, content in enumerate(blocks, 2):
        headers = {"Segment_Total_Length": len(block), **last_headers} if number > len(blocks) else {}
        segments.append(
            build_record(
                "continuation", url, content, Segment_Origin_ID=origin_id, Segment_Number=number, **headers
            )
        )
    return segments


def build_warc(count, size=2000):
    return gzip_records(
        *(build_response(f"http://example.org/{n}.pdf", build_minimal_pdf(n, size)) for n in range(count))
    )


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def run_import(installation, *sources, **options):
    return ImportJob(installation, FetchOptions(sources=list(map(str, sources)), **options)).run()


def load_captures(installation, data):
    sha1 = hashlib.sha1(data).hexdigest()
    return documents.load_captures(installation.catalog, [sha1])[sha1]


RecordedRequest = namedtuple("RecordedRequest", "path headers time body")


class Site(ThreadingHTTPServer):
    """`pages` maps a path to bytes, a `(status, headers, body)` tuple, or a function of the handler.

    A list of these gives consecutive responses, and its last item repeats.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests, self.supports_ranges = {}, [], True

    def get_paths(self):
        return [request.path for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(RecordedRequest(self.path, self.headers, time.monotonic(), body))
        page = self.server.pages.get(self.path, (404, {}, b""))
        if isinstance(page, list):
            page = page.pop(0) if len(page) > 1 else page[0]
        with suppress(ConnectionError):
            if callable(page):
                page(self)
            else:
                self.send_page(*(self._apply_range(page) if isinstance(page, bytes) else page))

    do_POST = do_GET

    def send_page(self, status, headers, body):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _apply_range(self, data):
        match = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (match and self.server.supports_ranges):
            return 200, {}, data
        start, end = int(match[1]), min(int(match[2] or len(data)), len(data) - 1)
        if start >= len(data):
            return 416, {}, b""
        return 206, {"Content-Range": f"bytes {start}-{end}/{len(data)}"}, data[start : end + 1]

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
