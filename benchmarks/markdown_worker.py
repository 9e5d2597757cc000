"""Convert PDFs to Markdown with one parser, and print its CPU time. `markdown.py` runs this script.

python markdown_worker.py PARSER OUTPUT_DIRECTORY PDF...

It runs in the parser's own environment, so it imports nothing else from this project. OCR is off.
"""

import json
import resource
import sys
import time
from pathlib import Path


def load_blobproc():
    from blobproc_assets import process_pdf

    return lambda path: process_pdf(path, assets=["markdown"], ocr=None).markdown


def load_liteparse():
    from liteparse import LiteParse

    parser = LiteParse(ocr_enabled=False, output_format="markdown", quiet=True)
    return lambda path: parser.parse(path).text


def load_pdf_inspector():
    from pdf_inspector import process_pdf

    return lambda path: process_pdf(path).markdown or ""


LOADERS = {"blobproc": load_blobproc, "liteparse": load_liteparse, "pdf_inspector": load_pdf_inspector}


def get_cpu_s():
    """Return the CPU seconds of all threads and terminated child processes."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main():
    parser_name, output_directory, *paths = sys.argv[1:]
    convert = LOADERS[parser_name]()

    def convert_or_report(path):
        try:
            return convert(path)
        except Exception as error:  # the peers raise on a PDF that they cannot read
            print(f"{parser_name} failed on {path}: {error}", file=sys.stderr)
            return ""

    smallest_path = min(paths, key=lambda path: Path(path).stat().st_size)
    convert_or_report(smallest_path)  # triggers lazy imports
    warm_cpu_s = get_cpu_s()
    convert_or_report(smallest_path)
    start_cpu_s = get_cpu_s()
    for path in paths:
        Path(output_directory, f"{Path(path).stem}.md").write_text(convert_or_report(path))
    startup_cpu_s = warm_cpu_s - (start_cpu_s - warm_cpu_s)  # excludes the first conversion itself
    print(json.dumps({"startup_cpu_s": startup_cpu_s, "conversion_cpu_s": get_cpu_s() - start_cpu_s}))


if __name__ == "__main__":
    main()
