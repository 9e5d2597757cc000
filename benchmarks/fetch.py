"""Measure `blobproc fetch` against a warcio loop that writes and fsyncs each PDF.

    python -m benchmarks.fetch [--megabytes 2000] [--files 4] [--rounds 3]

Both run as separate processes on the same generated WARC.gz files. By compressed size, about half of the
records are PDFs, a third are images, and a sixth are HTML pages and requests.
"""

import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import time

from benchmarks import harness

WARCIO_SCRIPT = """
import hashlib, os, sys
from warcio.archiveiterator import ArchiveIterator
os.mkdir(sys.argv[1])
for name in sys.argv[2:]:
    with open(name, "rb") as warc:
        for record in ArchiveIterator(warc):
            body = record.content_stream().read() if record.rec_type == "response" else b""
            if body.startswith(b"%PDF-"):
                with open(f"{sys.argv[1]}/{hashlib.sha1(body).hexdigest()}.pdf", "wb") as file:
                    file.write(body)
                    file.flush()
                    os.fsync(file.fileno())
print(len(os.listdir(sys.argv[1])))
"""
SITE_URL = "https://example.org"


def build_gzip_record(record_type, url, block):
    header = (
        f"WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Record-ID: <urn:{record_type}:{url}>\r\n"
        f"WARC-Target-URI: {url}\r\nWARC-Date: 2026-05-01T12:00:00Z\r\n"
        f"Content-Type: application/http; msgtype={record_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return gzip.compress(header.encode() + block + b"\r\n\r\n", 6)


def build_record_pair(url, media_type, body):
    """Return the response record and the request record of `url`, each as one gzip member."""
    header = f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}\r\n\r\n"
    request = f"GET {url} HTTP/1.1\r\nHost: example.org\r\nAccept: */*\r\n\r\n"
    response_record = build_gzip_record("response", url, header.encode() + body)
    return response_record + build_gzip_record("request", url, request.encode())


def write_warcs(directory, total_mb, file_count):
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 10))) for _ in range(3000)]
    lines = [f'<p class="{word}">{" ".join(rng.choices(words, k=8))}</p>\n'.encode() for word in words]

    def generate_html(size):
        return b"".join(rng.choices(lines, k=size // 80))

    def generate_pdf():
        # As in real papers, incompressible streams alternate with plain text objects.
        numbers = range(rng.randint(5, 50))
        objects = (b"%d 0 obj\n" % number + generate_html(5000) + rng.randbytes(20_000) for number in numbers)
        return b"%PDF-1.5\n" + b"".join(objects) + b"\nstartxref\n9\n%%EOF\n"

    html_records = [
        build_record_pair(f"{SITE_URL}/{number}", "text/html", generate_html(rng.randint(5000, 90_000)))
        for number in range(200)
    ]
    image_records = [
        build_record_pair(f"{SITE_URL}/{number}.jpg", "image/jpeg", rng.randbytes(rng.randint(5000, 150_000)))
        for number in range(100)
    ]
    paths = [directory / f"crawl-{number}.warc.gz" for number in range(file_count)]
    for path in paths:
        with path.open("wb") as warc:
            while warc.tell() < total_mb * 10**6 / file_count:
                warc.writelines([*rng.choices(html_records, k=12), *rng.choices(image_records, k=5)])
                url = f"{SITE_URL}/{path.name}/{warc.tell()}.pdf"
                warc.write(build_record_pair(url, "application/pdf", generate_pdf()))
    return paths


def measure_python(*arguments):
    """Run Python with `arguments`. Return its resource usage and its stdout."""
    os.sync()
    start_time = time.monotonic()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    stdout = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, stdout
    wall_s, cpu_s = time.monotonic() - start_time, usage.ru_utime + usage.ru_stime
    return {"wall_s": wall_s, "cpu_s": cpu_s, "peak_mb": usage.ru_maxrss / 1024}, stdout


def main():
    options = harness.parse_options(__doc__, megabytes=2000, files=4, rounds=3)
    runs_by_tool = {"warcio": [], "fetch": []}
    with harness.create_scratch_directory() as warc_directory:
        warc_paths = write_warcs(warc_directory, options.megabytes, options.files)
        for _ in range(options.rounds):
            with harness.create_scratch_directory() as directory:
                warcio_usage, pdf_count = measure_python("-c", WARCIO_SCRIPT, directory / "pdfs", *warc_paths)
                fetch_usage, fetch_report = measure_python(
                    "-m", "blobproc_assets", "fetch", *warc_paths, "--json", "--data-dir", directory / "data"
                )
            assert json.loads(fetch_report)["documents"] == int(pdf_count)
            runs_by_tool["warcio"].append(warcio_usage)
            runs_by_tool["fetch"].append(fetch_usage)
    medians = {
        tool: {metric: round(statistics.median(run[metric] for run in runs), 2) for metric in runs[0]}
        for tool, runs in runs_by_tool.items()
    }
    speedup = round(medians["warcio"]["wall_s"] / medians["fetch"]["wall_s"], 2)
    harness.print_report(
        {"warc_mb": options.megabytes, "pdf_count": int(pdf_count), **medians, "speedup": speedup}
    )


if __name__ == "__main__":
    main()
