"""Process real PDFs on two workers, kill one, disconnect the other temporarily, and audit every document.

python -m benchmarks.cluster_faults PAPERS --documents 2000

Each document is a PDF from PAPERS with a comment appended. Its stored derivatives are compared with those of
an in-process call. The report includes each service's CPU time per document. Requires root and iproute2.
"""

import hashlib
import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import psutil

from benchmarks import harness, hosts
from blobproc_assets.catalog import derivatives, documents, queue
from blobproc_assets.catalog.schema.tables import list_tables
from blobproc_assets.derive.document import derive_assets
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset, Lane
from blobproc_assets.pipeline import lane_state
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until
from blobproc_assets_tests.support.process_tree import measure_tree_cpu_s


def compute_digest(content):
    """Hash `content` without its embedded SHA1 and MD5 values, which differ between copies of a paper."""
    return hashlib.sha1(re.sub(rb"[0-9a-fA-F]{32,40}", b"", content)).digest()


def derive_expected_results(paper_path, limits):
    """Return the expected status and content digest of each derived asset."""
    request = DeriveRequest(frozenset(Asset) - {Asset.PDF}, limits)
    return {
        derivative.asset: (derivative.status, derivative.content and compute_digest(derivative.content))
        for derivative in derive_assets(paper_path.read_bytes(), request)
    }


def list_failed_checks(installation, sha1, url, expected):
    document = derivatives.load_document(installation.catalog, sha1)
    contents = {
        asset: installation.store.get(installation.layout.locate(asset, sha1)) for asset in STORED_ASSETS
    }
    checks = {
        "original": compute_sha1(contents[Asset.PDF] or b"") == sha1,
        "capture": documents.find_by_url(installation.catalog, url) == [sha1],
    }
    for asset, (status, digest) in expected.items():
        checks[f"{asset} status"] = document.get_derivative(asset).status is status
        if asset in contents and digest:
            checks[f"{asset} content"] = compute_digest(contents[asset] or b"") == digest
    return [name for name, has_passed in checks.items() if not has_passed]


def inject_faults(cluster, document_count, disconnect_s):
    """Kill one worker and disconnect the other, each during a run. Return the active run count at each."""

    def count_active_runs():
        leases = queue.list_open_leases(cluster.installation.catalog)
        return sum(bool(lease.lane and lease.pid) for lease in leases)

    def wait_for_two_runs():
        return wait_until(lambda: (run_count := count_active_runs()) >= 2 and run_count, 300)

    killed_worker, disconnected_worker = cluster.workers
    cluster.wait_for_texts(document_count // 5)
    active_run_counts = {"at_kill": wait_for_two_runs()}
    killed_worker.kill()
    time.sleep(2)
    active_run_counts["at_disconnect"] = wait_for_two_runs()  # includes the killed worker's unexpired lease
    disconnected_worker.disconnect()
    time.sleep(disconnect_s)
    disconnected_worker.reconnect()
    return active_run_counts


def measure_bytes_per_document(cluster, document_count):
    installation, sizes = cluster.installation, Counter()
    for bucket in installation.layout.buckets:
        for key, size in installation.store.list(bucket, ""):
            sizes[f"s3 {key.partition('/')[0]}/"] += size
    catalog_tables = {table.name for table in list_tables()}
    query = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
    for state in ("before vacuum", "after vacuum"):
        for table, size in cluster.postgres.execute(query):
            sizes[f"{'catalog' if table in catalog_tables else 'dagster'} {state}"] += size
        cluster.postgres.execute("VACUUM FULL")
    return {name: size // document_count for name, size in sizes.items()}


def measure_cluster(cluster, paper_paths, document_count, disconnect_s):
    installation = cluster.installation
    processes = {
        "coordinator": cluster.coordinator.process,
        "postgres": psutil.Process(cluster.postgres.process.pid),
        "seaweedfs": psutil.Process(cluster.seaweedfs.process.pid),
    }
    start_cpu_s = {name: measure_tree_cpu_s(process) for name, process in processes.items()}

    def upload_copy(number):
        path, url = paper_paths[number % len(paper_paths)], f"https://example.org/{number}.pdf"
        return cluster.coordinator.upload(path.read_bytes() + b"\n%%copy %d\n" % number, url), url, path

    lane_state.pause_lane(installation.catalog, Lane.OCR)  # `derive_expected_results` runs without OCR
    start_time = time.monotonic()
    with ThreadPoolExecutor(4) as executor:
        uploads = list(executor.map(upload_copy, range(document_count)))
    wait_until(lambda: not installation.spool.count_files(), 600, 1)
    _, surviving_worker = (cluster.add_worker("local") for _ in range(2))
    active_run_counts = inject_faults(cluster, document_count, disconnect_s)
    finished_at_reconnect = cluster.count_texts()
    worker_start_cpu_s = measure_tree_cpu_s(surviving_worker.process)
    cluster.wait_for_texts(document_count)
    wait_until(lambda: not queue.has_work(installation.catalog, [Lane.LOCAL], queue.FULL_SCOPE), 300, 1)
    wait_until(lambda: cluster.count_runs_by_status().keys() <= {"SUCCESS", "FAILURE"}, 300, 1)
    wall_s = time.monotonic() - start_time
    cpu_ms = {
        name: round(1000 * (measure_tree_cpu_s(process) - start_cpu_s[name]) / document_count, 1)
        for name, process in processes.items()
    }
    worker_cpu_s = measure_tree_cpu_s(surviving_worker.process) - worker_start_cpu_s
    cpu_ms["worker"] = round(1000 * worker_cpu_s / max(1, document_count - finished_at_reconnect), 1)
    worker_exit_code = surviving_worker.drain()
    limits = installation.settings.limits
    expected = {path: derive_expected_results(path, limits) for path in paper_paths[:document_count]}
    failed_checks = [
        list_failed_checks(installation, sha1, url, expected[path]) for sha1, url, path in uploads
    ]
    return {
        "document_count": document_count,
        "correct_count": failed_checks.count([]),
        "failed_checks": Counter(chain.from_iterable(failed_checks)),
        "active_run_counts": active_run_counts,
        "finished_at_reconnect": finished_at_reconnect,
        "run_counts": cluster.count_runs_by_status(),
        "worker_exit_code": worker_exit_code,
        "wall_s": round(wall_s),
        "cpu_ms_per_document": cpu_ms,
        "bytes_per_document": measure_bytes_per_document(cluster, document_count),
        "load_average": round(os.getloadavg()[1], 1),
    }


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("papers", type=Path)
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--disconnect", type=float, default=70, help="seconds; a lease expires after 45")
    parser.add_argument("--keep", type=Path, help="new directory in which to keep the logs")
    options = parser.parse_args()
    hosts.enter_network_namespace("benchmarks.cluster_faults")
    paper_paths, batch_size = sorted(options.papers.glob("*.pdf")), max(1, options.documents // 8)
    settings = {"processing.workers": 1, "processing.runs": 4, "processing.batch_size": batch_size}
    with (
        harness.create_scratch_directory() as directory,
        hosts.start_cluster(options.keep or directory / "cluster", settings) as cluster,
    ):
        report = measure_cluster(cluster, paper_paths, options.documents, options.disconnect)
    harness.print_report(report)
    raise SystemExit(report["correct_count"] != options.documents)


if __name__ == "__main__":
    main()
