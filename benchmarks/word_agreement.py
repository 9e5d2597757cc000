"""Compare extracted words with pdftotext's and PDFium's, and list the pages where only blobproc differs.

    python -m benchmarks.word_agreement --corpus DIRECTORY [--worst 20]

DIRECTORY is searched recursively for PDFs. OCR is off. A word is missing if both other extractors have it
on a page and blobproc does not, and extra if only blobproc has it. Needs poppler-utils.
"""

import json
import re
import subprocess
import unicodedata
from collections import Counter
from pathlib import Path

import pypdfium2

from benchmarks import harness
from blobproc_assets import process_pdf

# Each extractor has its own dehyphenation, so hyphens inside words are ignored. PDFium marks the ones
# that it found at a line end with U+FFFE.
HYPHEN = re.compile(r"[-\xad\u2010\u2011\ufffe\x02]\s*")
# Chinese and Japanese have no word spaces, so each character counts as a word.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
SAMPLE_SIZE = 12


def count_words(text):
    return Counter(WORD.findall(HYPHEN.sub("", unicodedata.normalize("NFKC", text))))


def extract_with_pdftotext(path):
    result = subprocess.run(["pdftotext", "-cropbox", path, "-"], capture_output=True, check=True)
    return result.stdout.decode(errors="replace").split("\f")[:-1]


def extract_with_pdfium(path):
    with pypdfium2.PdfDocument(path) as document:
        return [page.get_textpage().get_text_range() for page in document]


def compare_pages(path):
    """Yield one record for each page. Yield nothing if another extractor cannot open `path`."""
    try:
        references = extract_with_pdftotext(path), extract_with_pdfium(path)
    except subprocess.CalledProcessError, pypdfium2.PdfiumError:
        return
    result = process_pdf(path, assets=["text"], ocr=None)
    for number, texts in enumerate(zip(result.text.split("\f"), *references, strict=False), 1):
        blobproc, poppler, pdfium = map(count_words, texts)
        yield {
            "file": path.name,
            "page": number,
            "flags": sorted(result.flags),
            "agreed_count": (poppler & pdfium).total(),
            "missing": (poppler & pdfium) - blobproc,
            "extra": blobproc - (poppler | pdfium),
        }


def summarize_page(page):
    summary = {key: page[key] for key in ("file", "page", "flags")}
    for key in ("missing", "extra"):
        summary[f"{key}_count"] = page[key].total()
        summary[key] = " ".join(word for word, _ in page[key].most_common(SAMPLE_SIZE))
    return summary


def main():
    options = harness.parse_options(__doc__, corpus=Path, worst=20)
    pages = [page for path in sorted(options.corpus.rglob("*.pdf")) for page in compare_pages(path)]
    pages.sort(key=lambda page: page["missing"].total() + page["extra"].total(), reverse=True)
    agreed_count = sum(page["agreed_count"] for page in pages)
    figures = {
        "pages": len(pages),
        "agreed_words": agreed_count,
        "missing_percent": round(100 * sum(page["missing"].total() for page in pages) / agreed_count, 2),
        "extra_percent": round(100 * sum(page["extra"].total() for page in pages) / agreed_count, 2),
        "worst_pages": list(map(summarize_page, pages[: options.worst])),
    }
    print(json.dumps(figures, ensure_ascii=False, indent=1))


if __name__ == "__main__":
    main()
