"""Run the benchmarks in sequence and print the table of docs/figures.md. A full run takes about an hour.

    make bench ARGS="--papers PAPERS --tools TOOLS --baseline BLOBPROC --results RESULTS
                     --labelled-pages PAGES --labelled-tables TABLES --peers PEERS [--only ocr,fetch]"

TOOLS is a directory that contains baseline.py, multiply.py and score_markdown.py. BLOBPROC is the executable
of the previous release. Only `markdown` needs PAGES, TABLES and PEERS, a virtual environment with liteparse
and pdf-inspector. Each report is saved in the directory RESULTS, and a benchmark with a report is skipped.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from benchmarks import harness

BENCHMARKS = tomllib.loads(Path(__file__).with_name("table.toml").read_text())


def run_benchmark(name, options):
    """Return the report of the benchmark `name`, from `options.results` if it was saved there."""
    report_path = options.results / f"{name}.json"
    if not report_path.exists():
        papers_by_size = sorted(options.papers.glob("*.pdf"), key=lambda path: path.stat().st_size)
        median_paper = papers_by_size[len(papers_by_size) // 2]
        paths = vars(options) | {"paper": median_paper}
        module, *arguments = (token.format(**paths) for token in BENCHMARKS[name]["command"].split())
        print(f"running {name}", file=sys.stderr)
        command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
        report_path.write_bytes(subprocess.check_output(command))
    return json.loads(report_path.read_text())


def main():
    required_paths = dict.fromkeys(("papers", "tools", "baseline", "results"), Path)
    markdown_paths = dict.fromkeys(("labelled_pages", "labelled_tables", "peers"), "")
    options = harness.parse_options(__doc__, **required_paths, **markdown_paths, only=",".join(BENCHMARKS))
    if "markdown" in options.only.split(",") and not all(getattr(options, name) for name in markdown_paths):
        raise SystemExit("the benchmark `markdown` requires --labelled-pages, --labelled-tables and --peers")
    options.results.mkdir(parents=True, exist_ok=True)
    reports = {name: run_benchmark(name, options) for name in options.only.split(",")}
    print("| Measurement | Target | Result | Benchmark |\n|---|---|---|---|")
    for name, report in reports.items():
        for row in BENCHMARKS[name]["rows"]:
            print("|", " | ".join(cell.format(**report) for cell in row), f"| `{name}` |")


if __name__ == "__main__":
    main()
