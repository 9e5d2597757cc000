"""Large spools and catalogs, for the scale tests and the benchmarks."""

import os
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import batched
from unittest.mock import patch

from blobproc_assets.catalog.counters import get_totals
from blobproc_assets.catalog.derivatives import sample_stored_rows
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.installation import Installation
from blobproc_assets.models import Capture, Priority
from blobproc_assets.settings.loading import load_settings
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.pipeline_driver import process_documents

_PARTITION_KEYS_QUERY = """{ assetNodeOrError(assetKey: {path: ["text"]})
    { ... on AssetNode { partitionKeys } } }"""


def open_installation(data_directory, settings=None):
    return Installation(load_settings({"data_dir": data_directory, **(settings or {})}))


def generate_small_pdfs(numbers):
    """Yield a distinct one-page paper for each of `numbers`."""
    paper = samples.build_paper(page_count=1)
    return (paper + b"\n%%copy %d\n" % number for number in numbers)


def generate_mixed_documents(numbers):
    """Like `generate_small_pdfs`, but every tenth document is encrypted, corrupt or an HTML page."""
    bad_bodies = (samples.build_encrypted_pdf(), b"%PDF-1.4\ncorrupt", samples.build_html_page())
    for number, body in zip(numbers, generate_small_pdfs(numbers), strict=True):
        yield body if number % 10 else bad_bodies[number // 10 % 3] + b"\n%%copy %d\n" % number


def spool_without_fsync(installation, bodies):
    with patch("os.fsync"):
        for number, body in enumerate(bodies):
            capture = Capture("upload", f"http://example.org/{number}")
            ingest_stream(installation.spool, [body], capture, Priority.LIVE)


def count_finished(installation, asset):
    """Return the number of documents whose `asset` is no longer pending."""
    totals = get_totals(installation.catalog, "asset", "status")
    return sum(
        total.documents for (name, status), total in totals.items() if name == asset and status != "pending"
    )


def count_partitions(service):
    return len(service.query_graphql(_PARTITION_KEYS_QUERY)["assetNodeOrError"]["partitionKeys"])


def time_spool_sensor_ticks(installation, extra_tick_count):
    """Evaluate the spool sensor until the journal is empty, then `extra_tick_count` more times.

    Return the duration of each tick in seconds.
    """
    import dagster as dg

    from blobproc_assets.orchestration.build import build_definitions
    from blobproc_assets.orchestration.instance import open_instance

    definitions, durations_s, cursor = build_definitions(installation.settings), [], None
    resources = {"artifacts": definitions.resources["artifacts"]}
    with patch.dict(os.environ), open_instance(installation.settings) as instance:
        while (has_receipts := bool(installation.spool.journal.list_segments())) or extra_tick_count:
            extra_tick_count -= not has_receipts
            with dg.build_sensor_context(
                instance, cursor=cursor, definitions=definitions, resources=resources
            ) as context:
                start_time = time.perf_counter()
                cursor = definitions.resolve_sensor_def("spool").evaluate_tick(context).cursor
                durations_s.append(time.perf_counter() - start_time)
    return durations_s


def measure_upload_megabytes(service, upload_mb):
    """Stream `upload_mb` megabytes to `service`. Return the peak increase of its resident memory in MB."""
    service.upload(b"warm-up")
    initial_bytes = peak_bytes = service.process.memory_info().rss
    with ThreadPoolExecutor(1) as executor:
        upload_future = executor.submit(service.upload, (b"x" * 10**6 for _ in range(upload_mb)))
        while not upload_future.done():
            peak_bytes = max(peak_bytes, service.process.memory_info().rss)
            time.sleep(0.01)
        upload_future.result()
    return (peak_bytes - initial_bytes) / 1e6


def create_cloned_catalog(data_directory, clone_count, settings=None):
    """Process one paper, then copy its catalog rows under `clone_count` random SHA1s. Return its SHA1."""
    with open_installation(data_directory, settings) as installation:
        [sha1] = process_documents(installation, *generate_small_pdfs([0]))
    _clone_rows(data_directory / "catalog.db", sha1, clone_count)
    with open_installation(data_directory, settings) as installation:
        # Clones have no objects, and `check_store` rejects a store that lacks every sampled object.
        row = sample_stored_rows(installation.catalog)[0]
        installation.store.put(installation.layout.locate(row.asset, row.sha1, row.producer), b"clone")
    return sha1


def _clone_rows(database_path, sha1, clone_count):
    rng = random.Random(0)
    with closing(sqlite3.connect(database_path, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA synchronous=OFF; PRAGMA journal_mode=OFF; CREATE TEMP TABLE clones (clone_sha1 TEXT)"
        )
        for batch in batched(sorted(rng.randbytes(20).hex() for _ in range(clone_count)), 50_000):
            connection.execute("BEGIN")
            connection.executemany("INSERT INTO clones VALUES (?)", zip(batch))
            for table in ("documents", "derivatives", "contents"):
                columns = [f'"{row[1]}"' for row in connection.execute(f"PRAGMA table_info({table})")][1:]
                query = f"SELECT clone_sha1, {', '.join(columns)} FROM clones CROSS JOIN {table}"
                connection.execute(f"INSERT INTO {table} {query} WHERE sha1 = ?", [sha1])
            connection.execute("DELETE FROM clones")
            connection.execute("COMMIT")
        connection.execute(
            "UPDATE tallies SET documents = documents * ?1, original_bytes = original_bytes * ?1",
            [clone_count + 1],
        )
        connection.execute("PRAGMA journal_mode=WAL")
