"""Measure how time and memory depend on the backlog, the catalog size, the uptime and the upload size.

python -m benchmarks.scale [--scenarios backlog,catalog,soak,upload] [--files 200000] [--rows 10000000]
                           [--batch 3000] [--documents 100000] [--window 25000] [--megabytes 500]

The scenario `window` runs only if it is named.
"""

import os
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import harness
from blobproc_assets.models import Asset
from blobproc_assets_tests.support import workload
from blobproc_assets_tests.support.browser import open_browser_page
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.process_tree import measure_tree_megabytes


def measure_backlog(data_directory, options):
    """Time the spool sensor, `GET /spool` and `status` with `options.files` spooled files."""
    installation, blobproc = workload.open_installation(data_directory), CliRunner(data_directory)
    workload.spool_without_fsync(installation, (b"%d" % number for number in range(options.files)))
    os.sync()
    tick_durations_s = workload.time_spool_sensor_ticks(installation, extra_tick_count=10)
    with blobproc.start_service("serve") as service:
        start_time = time.perf_counter()
        file_count = service.client.get("/spool").text.count("\n")
        listing_s = time.perf_counter() - start_time
    return {
        "file_count": file_count,
        "tick_count": len(tick_durations_s),
        "max_tick_s": round(max(tick_durations_s), 2),
        "first_ticks_s": [round(duration_s, 2) for duration_s in tick_durations_s[:3]],
        "median_tick_s": round(statistics.median(tick_durations_s), 2),
        "listing_s": round(listing_s, 2),
        "status_s": harness.time_fastest_run(blobproc.build_command("status"), 3),
    }


def measure_catalog(data_directory, options):
    """Time commands on a catalog of one document, and on one of `options.rows` derivative rows."""
    bodies = workload.generate_small_pdfs(range(1, options.batch + 1))
    pdf_directory, report = harness.write_pdfs(data_directory / "pdfs", bodies), {}
    with FakeGrobid(version="0.8.1") as grobid:
        for name, clone_count in (("empty", 0), ("full", options.rows // len(Asset))):
            settings = {"grobid.host": grobid.url}
            sha1 = workload.create_cloned_catalog(data_directory / name, clone_count, settings)
        os.sync()
        grobid.version = "0.8.2"
        dry_run = ("rerun", "tei", "--dry-run", "--source", "upload", "--grobid-host", grobid.url)
        for name in ("empty", "full"):
            blobproc = CliRunner(data_directory / name)
            report[name] = {
                "outdated_count": blobproc.run_json(*dry_run)["outdated"],
                "status_s": harness.time_fastest_run(blobproc.build_command("status"), 3),
                "show_s": harness.time_fastest_run(blobproc.build_command("show", sha1), 3),
                "dry_run_s": harness.time_fastest_run(blobproc.build_command(*dry_run), 3),
            }
            run_s, _ = harness.time_command(blobproc.build_command("run", pdf_directory))
            report[name]["documents_per_s"] = round(options.batch / run_s, 1)
    ratio = report["full"]["documents_per_s"] / report["empty"]["documents_per_s"]
    return {"row_count": options.rows, **report, "throughput_ratio": round(ratio, 2)}


def measure_soak(data_directory, options):
    """Sample the memory of `up` and the size of Dagster's storage at each tenth of `options.documents`."""
    installation, checkpoints = workload.open_installation(data_directory), []
    with (
        CliRunner(data_directory).start_service("up", "-w", 2, "--window", options.window) as service,
        ThreadPoolExecutor(1) as executor,
    ):
        start_time, step = time.perf_counter(), options.documents // 10
        bodies = workload.generate_mixed_documents(range(options.documents))
        spool_future = executor.submit(workload.spool_without_fsync, installation, bodies)
        for document_count in range(step, options.documents + 1, step):
            peak_mb = measure_tree_megabytes(service.process)
            while workload.count_finished(installation, "text") < document_count:
                assert service.process.poll() is None, service.log_path.read_text()
                time.sleep(1)
                peak_mb = max(peak_mb, measure_tree_megabytes(service.process))
            dagster_mb = harness.measure_directory_megabytes(data_directory / "dagster")
            checkpoints.append(
                {"document_count": document_count, "peak_mb": peak_mb, "dagster_mb": dagster_mb}
            )
        spool_future.result()
        documents_per_s = options.documents / (time.perf_counter() - start_time)
        wait_until(lambda: workload.count_partitions(service) <= options.window, 120, 5)
        return {
            "checkpoints": checkpoints,
            "peak_mb": max(checkpoint["peak_mb"] for checkpoint in checkpoints),
            "partition_count": workload.count_partitions(service),
            "documents_per_s": round(documents_per_s),
            "partitions_tab_s": round(time_partitions_tab(service), 1),
        }


def measure_window(data_directory, options):
    """Time the partitions tab with a full window, of which a tenth is bad, without the rest of the soak."""
    with workload.open_installation(data_directory) as installation:
        workload.spool_without_fsync(installation, workload.generate_mixed_documents(range(options.window)))
    blobproc = CliRunner(data_directory, "--window", options.window)
    blobproc("run")
    with blobproc.start_service("up") as service:
        return {
            "partition_count": workload.count_partitions(service),
            "partitions_tab_s": round(time_partitions_tab(service), 1),
        }


def time_partitions_tab(service):
    with open_browser_page(service.ui_url, service.token) as page:
        page.goto("/runs")
        page.wait_for_timeout(4000)  # excludes the loading of the UI's scripts
        start_time = time.perf_counter()
        page.goto("/assets/text?view=partitions")
        for label in ("Materialized", "Failed"):
            page.get_by_text(re.compile(rf"{label} \([1-9][\d,]*\)")).wait_for()
        return time.perf_counter() - start_time


def measure_upload(data_directory, options):
    with CliRunner(data_directory).start_service("serve") as service:
        added_mb = workload.measure_upload_megabytes(service, options.megabytes)
    return {"upload_mb": options.megabytes, "added_mb": round(added_mb, 1)}


SCENARIOS = {
    "backlog": measure_backlog,
    "catalog": measure_catalog,
    "soak": measure_soak,
    "upload": measure_upload,
    "window": measure_window,
}


def main():
    options = harness.parse_options(
        __doc__,
        scenarios="backlog,catalog,soak,upload",
        files=200_000,
        rows=10_000_000,
        batch=3000,
        documents=100_000,
        window=25_000,
        megabytes=500,
    )
    report = {}
    for name in options.scenarios.split(","):
        with harness.create_scratch_directory() as directory:
            report[name] = SCENARIOS[name](directory / "data", options)
    harness.print_report(report)


if __name__ == "__main__":
    main()
