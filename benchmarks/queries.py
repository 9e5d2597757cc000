"""Time search, a page of `list` and a page of `changes` over HTTP, on synthetic catalogs of several sizes.

python -m benchmarks.queries [--sizes 10000,100000] [--words 300] [--database sqlite|postgresql]

WORDS is the length of each opening text. A million documents of 100 words take 5.3 GB of the temporary
directory on SQLite; TMPDIR=/dev/shm keeps them off the disk. A request counts with the faster of two runs.
Its CPU time is that of the server and the database.
"""

import random
import statistics
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psutil

from benchmarks import harness
from benchmarks.synthetic_catalog import (
    AGE,
    RARE_HOST,
    VOCABULARY,
    fill_catalog,
    generate_paper,
    get_sha1,
)
from blobproc_assets.catalog.listing.query import Position
from blobproc_assets.installation import Installation
from blobproc_assets.models import utc_now
from blobproc_assets.settings.loading import load_settings
from blobproc_assets_tests.support.backends import format_flags
from blobproc_assets_tests.support.cli_runner import CliRunner, Service
from blobproc_assets_tests.support.postgres import Postgres

QUERIES_PER_KIND = 20
REQUESTS_PER_PAGE = 5
POSTGRES_OPTIONS = {"wal_level": "minimal", "max_wal_senders": 0, "max_wal_size": "128MB"}
"""These keep the bulk load out of the write-ahead log."""


def list_title_queries(size):
    """Return the expected SHA1 and a query, for documents of all ages, by kind of query."""
    rng = random.Random(0)
    numbers = [number // 2 * 2 for number in rng.sample(range(size), QUERIES_PER_KIND)]  # even: no failure
    titles = {get_sha1(number): generate_paper(number, 16)[0].title.split() for number in numbers}
    return {
        "first_five_title_words": {sha1: " ".join(words[:5]) for sha1, words in titles.items()},
        "any_five_title_words": {sha1: " ".join(rng.sample(words, 5)) for sha1, words in titles.items()},
    }


def list_word_queries():
    rng = random.Random(0)
    word_counts_and_ranks = {
        "common_word": (1, range(10)),
        "medium_word": (1, range(100, 1000)),
        "rare_word": (1, range(100_000, 200_000)),
        "five_common_words": (5, range(10)),
        "two_frequent_words": (2, range(10, 100)),
        "six_frequent_words": (6, range(10, 100)),
        "three_medium_words": (3, range(100, 1000)),
    }
    return {
        kind: [" ".join(VOCABULARY[rng.sample(ranks, word_count)]) for _ in range(QUERIES_PER_KIND)]
        for kind, (word_count, ranks) in word_counts_and_ranks.items()
    }


def list_pages(client):
    """Return the path and the parameters of each page to time."""
    old_cursor = Position(utc_now() - AGE * 0.9, "f" * 40).to_cursor()
    list_parameters = {
        "list": {},
        "list_old": {"until": "1d", "after": old_cursor},
        "list_failed": {"failed": "true"},
        "list_groups": {"group_by": "reason"},
        "list_host": {"host": "host7.example", "limit": 10},
        "list_rare_host": {"host": RARE_HOST},
        "list_rare_flag": {"flag": "repaired"},
        "list_rare_status": {"status": "encrypted", "source": "crawl"},
        "list_one_day": {"since": "50d", "until": "50d"},
        "list_updated": {"updated_since": "7d", "until": "30d"},
        "list_no_match": {"asset": "pdf", "status": "bad-pdf"},
    }
    return {name: ("/api/list", parameters) for name, parameters in list_parameters.items()} | {
        "changes": ("/api/changes", {"after": client.get("/api/changes").json()["next"]})
    }


@dataclass
class Archive:
    """A filled catalog that `service` serves."""

    size: int
    service: Service
    database_process: psutil.Process | None = None

    def list_pids(self):
        children = self.database_process.children() if self.database_process else []
        return [process.pid for process in (self.service.process, *children)]

    def time_request(self, path, parameters, pids):
        """Return the wall time, and the CPU time of `pids`, in milliseconds."""
        start_cpu_times, start_time = read_cpu_times(pids), time.perf_counter()
        self.service.client.get(path, params=parameters).raise_for_status()
        wall_s = time.perf_counter() - start_time
        cpu_s = sum(end - start_cpu_times[pid] for pid, end in read_cpu_times(pids).items())
        return 1000 * wall_s, 1000 * cpu_s

    def list_requests(self):
        """Return the paths and parameters by kind of request."""
        title_queries = {kind: queries.values() for kind, queries in list_title_queries(self.size).items()}
        return {
            kind: [("/api/search", {"q": query}) for query in queries]
            for kind, queries in (title_queries | list_word_queries()).items()
        } | {kind: [page] * REQUESTS_PER_PAGE for kind, page in list_pages(self.service.client).items()}

    def measure_first_hit_share(self):
        return statistics.mean(
            self.service.client.get("/api/search", params={"q": query}).json()["results"][0]["sha1"] == sha1
            for queries in list_title_queries(self.size).values()
            for sha1, query in queries.items()
        )


def read_cpu_times(pids):
    """Return CPU seconds by PID, from the clocks of `clock_getcpuclockid`. psutil counts in 10 ms ticks."""
    cpu_times = {}
    for pid in pids:
        with suppress(OSError):  # an autovacuum worker has exited
            cpu_times[pid] = time.clock_gettime(~pid << 3 | 2)
    return cpu_times


def measure_archives(archives):
    """Return a report for each archive. Their requests alternate, since a host's speed drifts."""
    reports = [
        {"document_count": archive.size, "first_hit_share": archive.measure_first_hit_share()}
        for archive in archives
    ]
    requests = [archive.list_requests() for archive in archives]
    for kind in requests[0]:
        pids, samples = [archive.list_pids() for archive in archives], [[] for _ in archives]
        for request_group in zip(*(requests_by_kind[kind] for requests_by_kind in requests), strict=True):
            for index, (archive, request) in enumerate(zip(archives, request_group, strict=True)):
                runs = [archive.time_request(*request, pids[index]) for _ in range(2)]
                samples[index].append(tuple(map(min, *runs)))
        for report, archive_samples in zip(reports, samples, strict=True):
            wall_times, cpu_times = zip(*archive_samples, strict=True)
            report[kind] = {
                "median_ms": round(statistics.median(wall_times), 1),
                "max_ms": round(max(wall_times), 1),
                "median_cpu_ms": round(statistics.median(cpu_times), 1),
            }
    return reports


@contextmanager
def serve_archive(size, word_count, postgres):
    settings = {"catalog_url": postgres.create_database()} if postgres else {}
    with harness.create_scratch_directory() as directory:
        with Installation(load_settings(settings | {"data_dir": directory / "data"})) as installation:
            installation.create_directories()
            fill_catalog(installation.catalog, size, word_count)
        with CliRunner(directory / "data", *format_flags(settings)).start_service("serve") as service:
            yield Archive(size, service, postgres and psutil.Process(postgres.process.pid))


def main():
    options = harness.parse_options(__doc__, sizes="10000,100000", words=300, database="sqlite")
    with ExitStack() as stack:
        postgres = None if options.database == "sqlite" else stack.enter_context(Postgres(**POSTGRES_OPTIONS))
        archives = [
            stack.enter_context(serve_archive(int(size), options.words, postgres))
            for size in options.sizes.split(",")
        ]
        harness.print_report({"sizes": measure_archives(archives)})


if __name__ == "__main__":
    main()
