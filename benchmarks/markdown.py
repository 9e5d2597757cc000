"""Measure the scores and the CPU time per page of our Markdown, liteparse's and pdf-inspector's.

    python -m benchmarks.markdown --pages PAGES --tables TABLES --papers PAPERS --tools TOOLS
                                  --liteparse ENVIRONMENT --pdf-inspector ENVIRONMENT [--rounds 3]

PAGES and TABLES contain PDFs with their labels, and TOOLS contains their scorer, score_markdown.py. PAPERS
is only timed. Each ENVIRONMENT is a virtual environment in which that peer is installed.

Each parser converts each directory in a new process, with OCR off. The parsers alternate, and the fastest
round counts. Start-up is reported separately: the interpreter, imports, and the first call's initialization.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pymupdf

from benchmarks import harness

WORKER_SCRIPT = Path(__file__).with_name("markdown_worker.py")
SCORED_CORPORA = ("pages", "tables")


def count_pages(pdf_path):
    with pymupdf.open(pdf_path) as document:
        return len(document)


def time_conversion(interpreter, parser_name, pdf_paths, output_directory):
    output_directory.mkdir(exist_ok=True)
    # -P keeps this directory off `sys.path`, where markdown.py would shadow the package of that name.
    command = [interpreter, "-P", WORKER_SCRIPT, parser_name, output_directory, *pdf_paths]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def run_scorer(tools_directory, corpus, label_directory, output_directory):
    scorer = tools_directory / "score_markdown.py"
    stdout = subprocess.check_output(
        [sys.executable, scorer, corpus, label_directory, output_directory], text=True
    )
    components = {name: float(score) for name, score in re.findall(r"(\w+) +([\d.]+) +of", stdout)}
    return {"score": float(stdout.split()[-1]), **components}


def measure_corpus(corpus, interpreters, options):
    input_directory = getattr(options, corpus)
    if not (pdf_paths := sorted(input_directory.glob("*.pdf"))):
        raise SystemExit(f"--{corpus}: no *.pdf files in {input_directory}")
    page_count, timings = sum(map(count_pages, pdf_paths)), defaultdict(list)
    report = {"document_count": len(pdf_paths), "page_count": page_count}
    with harness.create_scratch_directory() as directory:
        for _ in range(options.rounds):
            for name, interpreter in interpreters.items():
                timings[name].append(time_conversion(interpreter, name, pdf_paths, directory / name))
        for name, runs in timings.items():
            report[name] = {
                "cpu_ms_per_page": round(1000 * min(run["conversion_cpu_s"] for run in runs) / page_count, 2),
                "startup_cpu_s": round(min(run["startup_cpu_s"] for run in runs), 2),
                "empty_count": sum(not path.stat().st_size for path in (directory / name).iterdir()),
            }
            if corpus in SCORED_CORPORA:
                report[name] |= run_scorer(options.tools, corpus, input_directory, directory / name)
    return report


def main():
    directories = dict.fromkeys(("pages", "tables", "papers", "tools", "liteparse", "pdf_inspector"), Path)
    options = harness.parse_options(__doc__, **directories, rounds=3)
    interpreters = {
        "blobproc": sys.executable,
        "liteparse": options.liteparse / "bin/python",
        "pdf_inspector": options.pdf_inspector / "bin/python",
    }
    harness.print_report(
        {corpus: measure_corpus(corpus, interpreters, options) for corpus in (*SCORED_CORPORA, "papers")}
    )


if __name__ == "__main__":
    main()
