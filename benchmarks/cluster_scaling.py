"""Measure scaling from one worker to four, and the coordinator's capacity, with a sleep for derivation.

python -m benchmarks.cluster_scaling --seconds 40 --documents 30000

`scaling` counts the documents finished from a backlog in --seconds. `coordination` has no sleep and no store,
and registers --documents in the catalog while they are being processed. Requires root and iproute2.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import psutil

from benchmarks import fixed_wait, harness, hosts
from blobproc_assets.catalog import documents, queue
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.models import Capture, Priority, Receipt
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until
from blobproc_assets_tests.support.process_tree import measure_tree_cpu_s

WAIT_S, PARSER_COUNT, BATCH_SIZE = 0.25, 2, 80


def scale_workers(cluster, worker_count):
    while len(cluster.workers) < worker_count:
        cluster.add_worker("local", module="benchmarks.fixed_wait")


def measure_scaling(directory, duration_s):
    os.environ[fixed_wait.WAIT_VARIABLE] = str(WAIT_S)
    settings = {"processing.workers": PARSER_COUNT, "processing.runs": 8, "processing.batch_size": BATCH_SIZE}
    rates, max_rate_per_worker = {}, PARSER_COUNT / WAIT_S
    with hosts.start_cluster(directory, settings) as cluster:
        installation = cluster.installation

        def count_active_workers():
            return len({lease.machine for lease in queue.list_open_leases(installation.catalog) if lease.pid})

        for number in range(int(max_rate_per_worker * 5 * (duration_s + 30))):
            ingest_stream(installation.spool, [b"%d" % number], Capture("upload"), Priority.LIVE)
        wait_until(lambda: not installation.spool.count_files(), 300, 1)
        for worker_count in (1, 4):
            scale_workers(cluster, worker_count)
            wait_until(lambda: count_active_workers() >= len(cluster.workers), 300, 0.5)
            cluster.wait_for_texts(cluster.count_texts() + BATCH_SIZE // 2 * worker_count)
            start_count, start_time = cluster.count_texts(), time.monotonic()
            time.sleep(duration_s)
            finished_count = cluster.count_texts() - start_count
            rates[worker_count] = round(finished_count / (time.monotonic() - start_time), 2)
        return {
            "documents_per_s": rates,
            "speedup": round(rates[4] / rates[1], 2),
            "run_counts": cluster.count_runs_by_status(),
        }


def build_receipt(number):
    capture = Capture("upload", f"https://example.org/{number}.pdf")
    return Receipt(compute_sha1(b"%d" % number), 1, capture, Priority.LIVE)


def measure_coordination(directory, document_count, batch_size):
    os.environ[fixed_wait.WAIT_VARIABLE] = "0"
    settings = {"processing.runs": 8, "processing.batch_size": batch_size}
    with hosts.start_cluster(directory, settings) as cluster:

        def register_documents(numbers):
            for batch in batched(numbers, QUERY_BATCH_SIZE):
                documents.register_receipts(cluster.installation.catalog, list(map(build_receipt, batch)))

        def measure_cpu_s():
            return {
                "coordinator": measure_tree_cpu_s(cluster.coordinator.process),
                "postgres": measure_tree_cpu_s(psutil.Process(cluster.postgres.process.pid)),
                "registration": time.process_time(),
                "workers": sum(measure_tree_cpu_s(worker.process) for worker in cluster.workers),
            }

        scale_workers(cluster, 2)
        register_documents([-1])
        cluster.wait_for_texts(1)
        start_cpu_s, start_time = measure_cpu_s(), time.monotonic()
        with ThreadPoolExecutor(1) as executor:
            registration_future = executor.submit(register_documents, range(document_count))
            wall_s = cluster.wait_for_texts(document_count + 1) - start_time
            registration_future.result()
        cpu_s = {name: total_s - start_cpu_s[name] for name, total_s in measure_cpu_s().items()}
        return {
            "documents_per_s": round(document_count / wall_s),
            "cpu_ms_per_document": {name: round(1000 * cpu_s[name] / document_count, 2) for name in cpu_s},
            "cores_used": round(sum(cpu_s.values()) / wall_s, 2),
            "run_counts": cluster.count_runs_by_status(),
        }


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=40, help="0 skips `scaling`")
    parser.add_argument("--documents", type=int, default=30_000, help="0 skips `coordination`")
    parser.add_argument("--batch-size", type=int, default=2500, help="documents per run in `coordination`")
    parser.add_argument("--keep", type=Path, help="directory in which to keep the logs")
    options = parser.parse_args()
    hosts.enter_network_namespace("benchmarks.cluster_scaling")
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    report = {}
    with harness.create_scratch_directory() as scratch_directory:
        directory = options.keep or scratch_directory
        if options.seconds:
            report["scaling"] = measure_scaling(directory / "scaling", options.seconds)
        if options.documents:
            report["coordination"] = measure_coordination(
                directory / "coordination", options.documents, options.batch_size
            )
    harness.print_report(
        report | {"core_count": os.cpu_count(), "load_average": round(os.getloadavg()[1], 1)}
    )


if __name__ == "__main__":
    main()
