"""Measure the GROBID lane through the CLI, against fake hosts that only sleep.

    python -m benchmarks.grobid_lane [--scenarios lanes,rerun] [--documents 4000] [--archive-size 20000]

lanes: the utilization of three unequal hosts, and the text throughput with the hosts up and down.
rerun: a rerun that is killed at half of its documents and then restarted.
"""

import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from itertools import batched

from benchmarks import harness
from blobproc_assets.catalog import documents
from blobproc_assets.catalog.counters import count_by_asset
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.documents.originals import PRODUCER
from blobproc_assets.models import Asset, Capture, Derivative, Priority, Receipt, Status
from blobproc_assets.pipeline.results import store_derivative
from blobproc_assets.store_binding import check_store
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1, wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.pipeline_driver import create_writer
from blobproc_assets_tests.support.workload import count_finished, generate_small_pdfs, open_installation

HOST_SPECS = ((4, 0.8), (10, 0.5), (24, 0.6))
"""Engine count and seconds per document of each host. The total capacity is 65 documents per second."""


class FakeGrobidHosts(ExitStack):
    def __init__(self):
        super().__init__()
        self.hosts = [self.enter_context(FakeGrobid(*spec, version="0.8.1")) for spec in HOST_SPECS]
        self.flags = [f"--grobid-host={host.url}" for host in self.hosts]
        self.capacity_per_s = sum(engine_count / delay_s for engine_count, delay_s in HOST_SPECS)

    def count_requests_by_sha1(self):
        return Counter(sha1 for host in self.hosts for sha1 in host.sha1s)

    def count_requests(self):
        return sum(len(host.requests) for host in self.hosts)


def start_command(runner, *arguments):
    command = runner.build_command(*arguments)
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def measure_lanes(directory, options):
    pdf_directory = harness.write_pdfs(directory / "pdfs", generate_small_pdfs(range(options.documents)))

    def measure_texts_per_s(data_directory):
        installation, start_time = open_installation(data_directory), time.perf_counter()
        process = start_command(CliRunner(data_directory, *grobid.flags), "run", pdf_directory)
        wait_until(lambda: count_finished(installation, "text") == options.documents, 1800, 0.25)
        texts_per_s = options.documents / (time.perf_counter() - start_time)
        process.wait()
        return round(texts_per_s, 1)

    with FakeGrobidHosts() as grobid:
        report = {"texts_per_s_hosts_up": measure_texts_per_s(directory / "up")}
        for host in grobid.hosts:
            host.stop()
        report["texts_per_s_hosts_down"] = measure_texts_per_s(directory / "down")
        for host in grobid.hosts:
            host.start().requests.clear()
        # Process the TEI backlog of the second run, whose catalog has no learned concurrency limits.
        process = start_command(CliRunner(directory / "down", *grobid.flags), "run")
        wait_until(grobid.count_requests, interval_s=0.01)
        start_time = time.perf_counter()
        wait_until(lambda: grobid.count_requests() >= options.documents, 1800, 0.05)
        utilization = options.documents / (time.perf_counter() - start_time) / grobid.capacity_per_s
        assert process.wait() == 0
    return report | {"utilization": round(utilization, 3)}


def populate_archive(installation, document_count):
    """Write originals and GROBID 0.8.1 TEI directly to the store and the catalog."""
    check_store(installation)
    writer = create_writer(installation)
    for bodies in batched(generate_small_pdfs(range(document_count)), QUERY_BATCH_SIZE):
        receipts = [
            Receipt(compute_sha1(body), len(body), Capture("upload"), Priority.LIVE) for body in bodies
        ]
        with installation.catalog.begin() as connection:
            edit, _ = documents.insert_documents(connection, receipts)
            for receipt, body in zip(receipts, bodies, strict=True):
                tei = build_expected_tei(receipt.sha1, "0.8.1")
                for derivative in (
                    Derivative(Asset.PDF, Status.SUCCESS, PRODUCER, body),
                    Derivative(Asset.TEI, Status.SUCCESS, "grobid/0.8.1 consolidate=0", tei),
                ):
                    pending_row = DerivativeRow(receipt.sha1, derivative.asset)
                    edit.put(store_derivative(writer, pending_row, derivative, derivative.producer).row)
            edit.write()
    installation.store.flush()


def measure_rerun(directory, options):
    with FakeGrobidHosts() as grobid, open_installation(directory / "data") as installation:
        blobproc = CliRunner(directory / "data", *grobid.flags)
        populate_archive(installation, options.archive_size)
        for host in grobid.hosts:
            host.version = "0.8.2"
        start_time = time.perf_counter()
        process = start_command(blobproc, "rerun", "tei")
        wait_until(lambda: grobid.count_requests() >= options.archive_size // 2, 1800)
        process.kill()
        process.wait()
        blobproc("rerun", "tei")
        wall_s, request_counts = time.perf_counter() - start_time, grobid.count_requests_by_sha1()
        return {
            "document_count": len(request_counts),
            "resent_count": sum(request_count > 1 for request_count in request_counts.values()),
            "engine_count": sum(engine_count for engine_count, _ in HOST_SPECS),
            "utilization": round(len(request_counts) / wall_s / grobid.capacity_per_s, 3),
            "remaining_outdated_count": blobproc.run_json("rerun", "tei")["outdated"],
            "producers": count_by_asset(installation.catalog, "producer")[Asset.TEI],
        }


SCENARIOS = {"lanes": measure_lanes, "rerun": measure_rerun}


def main():
    options = harness.parse_options(
        __doc__, scenarios=",".join(SCENARIOS), documents=4000, archive_size=20_000
    )
    report = {}
    for name in options.scenarios.split(","):
        with harness.create_scratch_directory() as directory:
            report[name] = SCENARIOS[name](directory, options)
    harness.print_report(report)


if __name__ == "__main__":
    main()
