"""Measure the CPU time per page, with every asset, for a long PDF and for one ten times as long.

python -m benchmarks.pages --paper PDF [--pages 200]
"""

import gc
import time
from pathlib import Path

import pymupdf

from benchmarks import harness
from blobproc_assets import process_pdf

ASSETS = ("text", "markdown", "thumbnail", "metadata", "weblinks", "tei")


def repeat_pages(paper_path, page_count):
    with pymupdf.open(paper_path) as source, pymupdf.open() as document:
        while (missing_count := page_count - len(document)) > 0:
            document.insert_pdf(source, to_page=min(len(source), missing_count) - 1, final=False)
        return document.tobytes()


def measure_cpu_ms_per_page(paper_path, page_count):
    data, start_cpu_s = repeat_pages(paper_path, page_count), time.process_time()
    result = process_pdf(data, assets=ASSETS, ocr=None)
    assert result.metadata["pages"] == page_count
    assert result.markdown
    assert result.tei
    return round(1000 * (time.process_time() - start_cpu_s) / page_count, 2)


def main():
    options = harness.parse_options(__doc__, paper=Path, pages=200)
    gc.set_threshold(50_000)  # the threshold of a parser process
    process_pdf(options.paper, assets=ASSETS, ocr=None)
    cpu_ms = {
        page_count: measure_cpu_ms_per_page(options.paper, page_count)
        for page_count in (options.pages, 10 * options.pages)
    }
    ratio = cpu_ms[10 * options.pages] / cpu_ms[options.pages]
    harness.print_report({"cpu_ms_per_page": cpu_ms, "ratio": round(ratio, 2)})


if __name__ == "__main__":
    main()
