"""Measure documents per second through each interface, against a baseline of the Go blobproc's commands.

    python -m benchmarks.throughput --papers PAPERS --tools TOOLS [--count 2000]
                                    [--scenarios run,ocr,tei,sensor,s3]

TOOLS is a directory that contains baseline.py and multiply.py. The baseline has no OCR, so OCR is enabled
only in the scenario `ocr`. Only the scenario `tei` makes TEI and Markdown.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import harness
from blobproc_assets_tests.support.backends import format_flags, get_s3_settings
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until
from blobproc_assets_tests.support.process_tree import measure_tree_cpu_s
from blobproc_assets_tests.support.seaweedfs import SeaweedFS
from blobproc_assets_tests.support.workload import count_finished, open_installation

BASIC_ASSETS = ("--assets", "pdf,text,thumbnail,metadata,weblinks")
WITHOUT_OCR = "--ocr-enabled=false"


def time_run(data_directory, pdf_directory, *flags):
    return harness.time_command(CliRunner(data_directory).build_command("run", pdf_directory, *flags))


def time_basic_run(data_directory, pdf_directory):
    return time_run(data_directory, pdf_directory, *BASIC_ASSETS, WITHOUT_OCR)


def time_run_with_ocr(data_directory, pdf_directory):
    return time_run(data_directory, pdf_directory, *BASIC_ASSETS)


def time_run_with_all_assets(data_directory, pdf_directory):
    return time_run(data_directory, pdf_directory, "--assets", "all", WITHOUT_OCR)


def time_run_into_s3(data_directory, pdf_directory):
    with SeaweedFS(data_directory.with_name("seaweedfs")) as server:
        s3_flags = format_flags(get_s3_settings(server))
        return time_run(data_directory, pdf_directory, *BASIC_ASSETS, WITHOUT_OCR, *s3_flags)


def time_sensor(data_directory, pdf_directory):
    """Return the wall and CPU seconds from the first upload to the last thumbnail."""
    installation, paths = open_installation(data_directory), sorted(pdf_directory.iterdir())
    with CliRunner(data_directory, *BASIC_ASSETS, WITHOUT_OCR).start_service("up") as service:
        harness.wait_for_first_tick(service)
        start_time, start_cpu_s = time.perf_counter(), measure_tree_cpu_s(service.process)
        with ThreadPoolExecutor(4) as executor:
            list(executor.map(lambda path: service.upload(path.read_bytes()), paths))
        wait_until(lambda: count_finished(installation, "thumbnail") == len(paths), 3600, 0.25)
        return time.perf_counter() - start_time, measure_tree_cpu_s(service.process) - start_cpu_s


SCENARIOS = {
    "run": time_basic_run,
    "ocr": time_run_with_ocr,
    "tei": time_run_with_all_assets,
    "sensor": time_sensor,
    "s3": time_run_into_s3,
}


def check_finished_counts(data_directory, document_count, has_all_assets):
    optional_count = document_count if has_all_assets else 0
    expected_counts = {"text": document_count, "tei": optional_count, "markdown": optional_count}
    with open_installation(data_directory) as installation:
        counts = {asset: count_finished(installation, asset) for asset in expected_counts}
    assert counts == expected_counts, f"{data_directory.name} finished {counts}; expected {expected_counts}"


def run_baseline(paths, directory, tools_directory):
    (directory / "pdfs").mkdir(parents=True)
    for path in paths:
        (directory / "pdfs" / path.name).hardlink_to(path)
    os.sync()
    command = [sys.executable, tools_directory / "baseline.py", directory / "pdfs", directory / "out"]
    return json.loads(subprocess.check_output(command))


def aggregate_baseline_runs(runs):
    document_count = sum(run["documents"] for run in runs)
    return {
        "documents_per_s": round(document_count / sum(run["wall_s"] for run in runs), 2),
        "cpu_ms_per_document": round(statistics.mean(run["cpu_ms_per_document"] for run in runs), 1),
    }


def main():
    options = harness.parse_options(
        __doc__, papers=Path, tools=Path, count=2000, scenarios=",".join(SCENARIOS)
    )
    with harness.create_scratch_directory() as directory:
        pdf_directory, scenarios = directory / "pdfs", options.scenarios.split(",")
        multiply_script = options.tools / "multiply.py"
        subprocess.run(
            [sys.executable, multiply_script, options.papers, pdf_directory, str(options.count)], check=True
        )
        # A shared host's speed drifts, so the baseline processes one slice before and after each scenario.
        paths, slice_count = sorted(pdf_directory.iterdir()), len(scenarios) + 1
        pending_baseline_runs = (
            run_baseline(paths[index::slice_count], directory / f"baseline{index}", options.tools)
            for index in range(slice_count)
        )
        report, baseline_runs = {"document_count": options.count}, [next(pending_baseline_runs)]
        for name in scenarios:
            os.sync()
            wall_s, cpu_s = SCENARIOS[name](directory / name, pdf_directory)
            baseline_runs.append(next(pending_baseline_runs))
            check_finished_counts(directory / name, options.count, has_all_assets=name == "tei")
            baseline_per_s = aggregate_baseline_runs(baseline_runs[-2:])["documents_per_s"]
            report[name] = {
                "documents_per_s": round(options.count / wall_s, 1),
                "cpu_ms_per_document": round(1000 * cpu_s / options.count, 1),
                "speedup": round(options.count / wall_s / baseline_per_s, 2),
            }
    harness.print_report(
        report | {"baseline": aggregate_baseline_runs(baseline_runs), "baseline_runs": baseline_runs}
    )


if __name__ == "__main__":
    main()
