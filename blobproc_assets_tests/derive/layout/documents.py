"""Reads the document model of a generated PDF."""

from blobproc_assets import process_pdf
from blobproc_assets.derive.blocks import Heading
from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.structure import build_blocks


def read_blocks(paper, outline=(), title=""):
    return build_blocks(analyze_layout(paper.read_pages(), outline, title), ())


def read_texts(paper):
    return [block.text for block in read_blocks(paper)]


def read_headings(paper, **options):
    return [
        (block.level, block.text) for block in read_blocks(paper, **options) if isinstance(block, Heading)
    ]


def convert_to_markdown(document):
    return process_pdf(document.tobytes(), assets=["markdown"]).markdown


def add_lines(paper, x, y, lines, size=10):
    for index, text in enumerate(lines):
        paper.add_line(x, y + 1.2 * size * index, text, size)
    return paper
