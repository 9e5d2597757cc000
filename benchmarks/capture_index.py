"""Load generated CDX lines over HTTP, and compare query latency at a tenth of the lines and at all of them.

python -m benchmarks.capture_index --lines 5000000
"""

import base64
import random
import statistics
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlencode

import sqlalchemy as sa

from benchmarks import harness
from blobproc_assets.cdx.keys import compute_plain_key, compute_urlkey
from blobproc_assets_tests.support.cli_runner import CliRunner
from blobproc_assets_tests.support.process_tree import measure_tree_cpu_s
from blobproc_assets_tests.support.workload import open_installation

LINES_PER_WARC = 10_000
QUERY_COUNT = 1000
MEDIA_TYPES = {
    "html": "text/html",
    "pdf": "application/pdf",
    "jpg": "image/jpeg",
    "js": "application/javascript",
}
DOMAIN_SUFFIXES = ("com", "com", "org", "edu", "de", "co.uk", "ac.jp", "gov", "net", "fr")


class CdxLineGenerator:
    """Generates unsorted lines in crawl order, with a skewed host distribution and random digests."""

    def __init__(self):
        self.rng = rng = random.Random(1)
        letters = "eeeettaaooiinnsshrrdlcumwfgypbvk"
        self._words = ["".join(rng.choices(letters, k=rng.randint(3, 11))) for _ in range(50_000)]
        self._hosts = [self._generate_host() for _ in range(200_000)]
        self._timestamp, self._line_count, self._recent_urls = datetime(2020, 1, 1, tzinfo=UTC), 0, []

    def _choose_word(self):
        return self._words[int(len(self._words) * self.rng.random() ** 3)]

    def _generate_host(self):
        prefix = self.rng.choice(("www.", "www.", "", self._choose_word() + "."))
        return f"{prefix}{self._choose_word()}.{self.rng.choice(DOMAIN_SUFFIXES)}"

    def _generate_url(self):
        rng = self.rng
        if self._recent_urls and rng.random() < 0.1:
            return rng.choice(self._recent_urls)
        host = self._hosts[int(len(self._hosts) * rng.random() ** 4)]
        path = "".join(f"{self._choose_word()}/" for _ in range(rng.randint(0, 4)))
        separator = rng.choice(("-", "_", "-", "%20", "-", "%2C" if rng.random() < 0.3 else ""))
        name = separator.join((self._choose_word().title(), self._choose_word(), str(rng.randrange(10**5))))
        query = f"?page={rng.randrange(99)}&id={rng.getrandbits(32):x}" if rng.random() < 0.25 else ""
        url = f"{rng.choice(('http', 'https'))}://{host}/{path}{name}.{rng.choice(list(MEDIA_TYPES))}{query}"
        if rng.random() < 0.05:
            self._recent_urls = [*self._recent_urls[-99:], url]
        return url

    def generate_line(self):
        rng = self.rng
        self._timestamp += timedelta(seconds=rng.random())
        timestamp = f"{self._timestamp:%Y%m%d%H%M%S}"
        warc_number, index_in_warc = divmod(self._line_count, LINES_PER_WARC)
        if index_in_warc == 0:
            self._offset = 0
            self._warc_name = f"WIDE-{timestamp}-{warc_number:05}-crawl{rng.randrange(99)}.warc.gz"
        url, length, offset = self._generate_url(), int(rng.lognormvariate(9.5, 1.5)) + 400, self._offset
        self._line_count, self._offset = self._line_count + 1, offset + length
        media_type = MEDIA_TYPES[url.partition("?")[0].rpartition(".")[2]]
        status, digest = rng.choice((200,) * 8 + (301, 404)), base64.b32encode(rng.randbytes(20)).decode()
        return (
            f"{compute_urlkey(url)} {timestamp} {url} {media_type} {status} {digest} - - "
            f"{length} {offset} {self._warc_name}\n"
        )


def write_batches(directory, line_count, batch_size):
    """Write CDX files of `batch_size` lines. Return their paths and a sample of the first tenth's URLs."""
    generator, paths, urls = CdxLineGenerator(), [], []
    for start in range(0, line_count, batch_size):
        lines = [generator.generate_line() for _ in range(min(batch_size, line_count - start))]
        paths.append(directory / f"{start}.cdx")
        paths[-1].write_text("".join(lines))
        if start < line_count // 10:
            urls += [line.split()[2] for line in generator.rng.sample(lines, min(QUERY_COUNT, len(lines)))]
    return paths, generator.rng.sample(urls, min(QUERY_COUNT, len(urls)))


def post_batches(service, paths):
    """POST each file. Return the seconds until the last response, and until compaction has finished."""
    start_time = time.monotonic()
    for path in paths:
        service.client.post("/bench", content=path.read_bytes(), timeout=None).raise_for_status()
    post_s, idle_poll_count = time.monotonic() - start_time, 0
    while idle_poll_count < 2:
        is_compacting = service.client.get("/bench/stats").json()["mergingRuns"]
        idle_poll_count = 0 if is_compacting else idle_poll_count + 1
        time.sleep(0.1)
    return post_s, time.monotonic() - start_time


def compare_query_latency(services, queries):
    """Return the median milliseconds on both `services`. Queries alternate, so that noise affects both."""
    latencies_ms = {service: [] for service in services}
    with ExitStack() as stack:
        connections = {
            service: stack.enter_context(closing(HTTPConnection("127.0.0.1", service.port)))
            for service in services
        }
        for query in queries:
            for service, connection in connections.items():
                start_time = time.perf_counter()
                connection.request("GET", f"/bench?{urlencode(query | {'token': service.token})}")
                response = connection.getresponse()
                assert response.status == 200, query
                assert response.read(), query
                latencies_ms[service].append(1000 * (time.perf_counter() - start_time))
    small_ms, large_ms = map(statistics.median, latencies_ms.values())
    return {"small": round(small_ms, 2), "large": round(large_ms, 2), "ratio": round(large_ms / small_ms, 2)}


def measure_index_bytes(data_directory, catalog_url):
    if not catalog_url:  # includes SQLite's free pages and write-ahead log
        return sum(path.stat().st_size for path in data_directory.glob("catalog.db*"))
    with (
        open_installation(data_directory, {"catalog_url": catalog_url}) as installation,
        installation.catalog.connect() as connection,
    ):
        return connection.scalar(sa.text("SELECT pg_total_relation_size('cdx_blocks')"))


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("--lines", type=int, default=5_000_000)
    parser.add_argument("--batch", type=int, default=50_000, help="lines per POST request")
    parser.add_argument("--catalog-urls", nargs=2, default=["", ""], help="two empty PostgreSQL databases")
    options = parser.parse_args()
    with harness.create_scratch_directory() as directory:
        paths, urls = write_batches(directory, options.lines, min(options.batch, options.lines // 10))
        small_runner, large_runner = (
            CliRunner(directory / name, "--min-free-disk-percent", "0", "--catalog-url", url)
            for name, url in zip(("small", "large"), options.catalog_urls, strict=True)
        )
        with small_runner.start_service("serve") as small, large_runner.start_service("serve") as large:
            post_batches(small, paths[: len(paths) // 10])
            post_s, post_and_compaction_s = post_batches(large, paths)
            cpu_s = measure_tree_cpu_s(large.process)
            run_counts = [service.client.get("/bench/stats").json()["runs"] for service in (small, large)]
            exact_ms = compare_query_latency((small, large), [{"url": url} for url in urls])
            prefix_queries = [{"url": url.rpartition("/")[0] + "/*", "limit": 20} for url in urls]
            prefix_ms = compare_query_latency((small, large), prefix_queries)
        text_bytes = sum(path.stat().st_size for path in paths)
        index_bytes = measure_index_bytes(large_runner.data_dir, options.catalog_urls[1])
    harness.print_report(
        {
            "line_count": options.lines,
            "lines_per_s": round(options.lines / post_s),
            "lines_per_s_with_compaction": round(options.lines / post_and_compaction_s),
            "lines_per_cpu_s": round(options.lines / cpu_s),
            "surt_fallback_fraction": round(statistics.mean(not compute_plain_key(url) for url in urls), 3),
            "text_bytes_per_line": round(text_bytes / options.lines),
            "index_bytes_per_line": round(index_bytes / options.lines),
            "size_ratio": round(index_bytes / text_bytes, 3),
            "sorted_run_counts": run_counts,
            "exact_ms": exact_ms,
            "prefix_ms": prefix_ms,
        }
    )


if __name__ == "__main__":
    main()
