"""Measure the latency of single uploads and short commands, and the resource usage of an idle `up`.

python -m benchmarks.latency --paper PDF [--uploads 8] [--idle 60] [--scans 500]
"""

import random
import statistics
import sys
import time
import timeit
from functools import partial
from itertools import count, islice
from pathlib import Path

from benchmarks import harness
from blobproc_assets import process_pdf
from blobproc_assets.catalog.counters import get_totals
from blobproc_assets.catalog.derivatives import load_document
from blobproc_assets.catalog.queue import list_open_leases
from blobproc_assets.models import Asset, Lane, Status
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1, wait_until
from blobproc_assets_tests.support.process_tree import measure_tree_cpu_s, measure_tree_megabytes
from blobproc_assets_tests.support.workload import open_installation

BASELINE_SCRIPT = """
import sys, pymupdf
def parse_pdf(path):
    with pymupdf.open(path) as document:
        page = document[0]
        scale = min(180 / page.rect.width, 300 / page.rect.height)
        thumbnail = page.get_pixmap(matrix=(scale, 0, 0, scale, 0, 0)).tobytes("jpg")
        return [page.get_text() for page in document], thumbnail
"""


def measure_text_latency(service, installation, bodies):
    """Upload `bodies` one at a time. Return the minimum, maximum and mean seconds until the text exists."""
    latencies_s, rng = [], random.Random(0)
    for body in bodies:
        time.sleep(rng.uniform(3, 8))  # a random offset within the sensor's interval
        start_time = time.perf_counter()
        wait_until(partial(has_text, installation, service.upload(body)))
        latencies_s.append(round(time.perf_counter() - start_time, 1))
    return {"min": min(latencies_s), "max": max(latencies_s), "mean": round(statistics.mean(latencies_s), 1)}


def has_text(installation, sha1):
    document = load_document(installation.catalog, sha1)
    return document and document.get_derivative(Asset.TEXT).status is Status.SUCCESS


def has_ocr_run(installation):
    return any(lease.lane is Lane.OCR and lease.pid for lease in list_open_leases(installation.catalog))


def count_queued_scans(installation):
    total = get_totals(installation.catalog, "asset", "lane").get((Asset.TEXT, Lane.OCR))
    return total.documents if total else 0


def measure_service(blobproc, options):
    installation = open_installation(blobproc.data_dir)
    papers = (options.paper.read_bytes() + b"\n%%%d\n" % number for number in count())
    with blobproc.start_service("up") as service:
        harness.wait_for_first_tick(service)
        idle_latency_s = measure_text_latency(service, installation, islice(papers, options.uploads))
        time.sleep(10)
        start_cpu_s = measure_tree_cpu_s(service.process)
        time.sleep(options.idle)
        idle_cpu_s = measure_tree_cpu_s(service.process) - start_cpu_s
        idle_mb = measure_tree_megabytes(service.process)
        scans = (samples.build_scan() + b"\n%%%d\n" % number for number in range(options.scans))
        harness.upload_documents(service, scans)
        wait_until(partial(has_ocr_run, installation))
        backlog_latency_s = measure_text_latency(service, installation, islice(papers, options.uploads))
        assert count_queued_scans(installation), f"the OCR queue emptied; raise --scans from {options.scans}"
    return {
        "text_latency_s": idle_latency_s,
        "text_latency_with_ocr_backlog_s": backlog_latency_s,
        "idle_cpu_percent": round(100 * idle_cpu_s / options.idle, 1),
        "idle_mb": idle_mb,
    }


def main():
    options = harness.parse_options(__doc__, paper=Path, uploads=8, idle=60, scans=500)
    baseline_namespace, report = {}, {}
    exec(BASELINE_SCRIPT, baseline_namespace)
    for name, parse_pdf in {"baseline": baseline_namespace["parse_pdf"], "library": process_pdf}.items():
        durations_s = timeit.repeat(partial(parse_pdf, options.paper), number=1, repeat=20)
        report[f"{name}_call_ms"] = round(1000 * min(durations_s))
    report["baseline_script_s"] = harness.time_fastest_run(
        [sys.executable, "-c", BASELINE_SCRIPT + "parse_pdf(sys.argv[1])", options.paper]
    )
    commands = {
        "single_s": ["single", options.paper],
        "help_s": ["--help"],
        "status_s": ["status"],
        "show_s": ["show", compute_sha1(options.paper.read_bytes())],
    }
    with harness.create_scratch_directory() as directory:
        blobproc = CliRunner(directory / "data")
        blobproc("run", options.paper)
        for name, arguments in commands.items():
            report[name] = harness.time_fastest_run(blobproc.build_command(*arguments))
        harness.print_report(report | measure_service(blobproc, options))


if __name__ == "__main__":
    main()
