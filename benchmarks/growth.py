"""Measure the time and peak memory of each command at one input size and at ten times that size.

python -m benchmarks.growth --baseline BLOBPROC [--documents 500]

BLOBPROC is the executable of the previous release. It creates the archive that is upgraded.
"""

import json
import subprocess
import sys
import time
from operator import itemgetter
from pathlib import Path

from benchmarks import harness
from benchmarks.fetch import build_record_pair
from blobproc_assets.models import Asset
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1
from blobproc_assets_tests.support.process_tree import measure_tree_megabytes
from blobproc_assets_tests.support.workload import generate_small_pdfs

LIBRARY_SCRIPT = """
import sys
from blobproc_assets import process_documents
assets = "text", "markdown", "thumbnail", "metadata", "weblinks", "tei"
for result in process_documents(sys.argv[1], assets=assets):
    print(result.to_dict()["sha1"])
"""


def measure_process(command):
    """Run `command`. Return its measurements and its stdout."""
    start_cpu_s = harness.get_children_cpu_s()
    wall_s, peak_mb, stdout = harness.run_with_peak_memory(command)
    cpu_s = harness.get_children_cpu_s() - start_cpu_s
    return {"wall_s": round(wall_s, 1), "cpu_s": round(cpu_s, 1), "peak_mb": peak_mb}, stdout


def measure_command(command, get_document_count, expected_count):
    measurements, stdout = measure_process(command)
    assert get_document_count(json.loads(stdout)) == expected_count, stdout
    return measurements


def measure_line_output(command, expected_count):
    measurements, stdout = measure_process(command)
    assert len(stdout.splitlines()) == expected_count, f"expected {expected_count} lines from {command}"
    return measurements


def measure_run(directory, bodies):
    pdf_directory = harness.write_pdfs(directory / "pdfs", bodies)
    command = CliRunner(directory / "data").build_command("run", pdf_directory, "--json")
    return measure_command(command, lambda report: report["outcomes"]["text"]["success"], len(bodies))


def measure_listing(blobproc, expected_count):
    with blobproc.start_service("serve") as service:
        start_time = time.perf_counter()
        assert service.client.get("/spool").text.count("\n") == expected_count
        wall_s = time.perf_counter() - start_time
        return {"wall_s": round(wall_s, 2), "peak_mb": measure_tree_megabytes(service.process)}


def measure_queries(blobproc, sha1, document_count):
    row_count = document_count * len(Asset)
    arguments_and_line_counts = {
        "status": ([], 1),
        "show": ([sha1], 1),
        "search": ([samples.TITLE, "--limit", 1], 1),
        "list": ([], row_count),
        "changes": ([], row_count),
    }
    return {
        name: measure_line_output(blobproc.build_command(name, *arguments, "--json"), line_count)
        for name, (arguments, line_count) in arguments_and_line_counts.items()
    }


def measure_upgrade(baseline, pdf_directory, blobproc, document_count):
    # PYTHONPATH could make the previous release import this version.
    command = ["env", "-u", "PYTHONPATH", baseline, "run", pdf_directory, "--data-dir", blobproc.data_dir]
    subprocess.run(command, check=True, capture_output=True)
    return {
        "migration": measure_process(blobproc.build_command("status"))[0],
        "reindex": measure_process(blobproc.build_command("reindex"))[0],
        "add_markdown": measure_command(
            blobproc.build_command("rerun", "markdown", "--json"), itemgetter("outdated"), document_count
        ),
    }


def measure_commands(directory, baseline, base_count, scale_factor):
    small_pdfs = list(generate_small_pdfs(range(base_count * scale_factor)))
    long_pdf, numbers = samples.build_paper(page_count=1000), range(2 * scale_factor)
    results = {
        "small_pdfs": measure_run(directory / "small", small_pdfs),
        "long_pdfs": measure_run(directory / "long", [long_pdf + b"%%%d" % number for number in numbers]),
        "scans": measure_run(directory / "scans", list(map(samples.build_scan, numbers))),
    }
    archive_runner, adopt_runner, fetch_runner = (
        CliRunner(directory / name) for name in ("small/data", "adopt", "fetch")
    )
    warc_path = directory / "crawl.warc.gz"
    with warc_path.open("wb") as warc:
        for number, body in enumerate(small_pdfs):
            warc.write(build_record_pair(f"https://example.org/{number}", "application/pdf", body))
    adopt_runner.data_dir.mkdir()
    (adopt_runner.data_dir / "store").symlink_to(archive_runner.data_dir / "store")
    commands = {
        "verify": (archive_runner, ["verify", "text"], "checked"),
        "export": (archive_runner, ["export", "-o", directory / "corpus"], "documents"),
        "export_all": (archive_runner, ["export", "-o", directory / "all", "--columns", "all"], "documents"),
        "fetch": (fetch_runner, ["fetch", warc_path], "documents"),
        "adopt": (adopt_runner, ["adopt"], "documents"),
        "rerun": (adopt_runner, ["rerun", "text"], "outdated"),
    }
    for name, (runner, arguments, count_key) in commands.items():
        command = runner.build_command(*arguments, "--json")
        results[name] = measure_command(command, itemgetter(count_key), len(small_pdfs))
    pdf_directory, document_count = directory / "small/pdfs", len(small_pdfs)
    return {
        **results,
        **measure_queries(archive_runner, compute_sha1(small_pdfs[0]), document_count),
        **measure_upgrade(baseline, pdf_directory, CliRunner(directory / "upgrade"), document_count),
        "library": measure_line_output([sys.executable, "-c", LIBRARY_SCRIPT, pdf_directory], document_count),
        "listing": measure_listing(fetch_runner, document_count),
    }


def format_comparison(small, large):
    return f"{small['wall_s']} and {large['wall_s']} s; {small['peak_mb']} and {large['peak_mb']} MB"


def main():
    options = harness.parse_options(__doc__, baseline=Path, documents=500)
    with harness.create_scratch_directory() as directory:
        small, large = (
            measure_commands(directory / str(factor), options.baseline, options.documents, factor)
            for factor in (1, 10)
        )
    table_cells = {name: format_comparison(small[name], large[name]) for name in small}
    harness.print_report({"document_count": options.documents, "small": small, "large": large, **table_cells})


if __name__ == "__main__":
    main()
