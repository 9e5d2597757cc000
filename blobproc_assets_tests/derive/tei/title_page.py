"""Builds the layout of a title page in any script, without fonts or a PDF."""

import re
from functools import cache

from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine
from blobproc_assets.derive.tei.engine import read_article
from blobproc_assets.derive.tei.model import DocumentMetadata
from blobproc_assets_tests.derive.tei.typeset import HEIGHT, TITLE, WIDTH, PaperBuilder

GAP = ("", 20)


def build_line(text, size, y, page=1):
    """Return a centred line. `^` delimits superscripts in `text`."""
    style = Style.intern("Serif", size)
    runs = [
        (part, style.with_size(0.65 * size).as_superscript() if index % 2 else style)
        for index, part in enumerate(text.split("^"))
        if part
    ]
    plain_text = text.replace("^", "")
    width = min(0.45 * size * (len(plain_text) + len(re.findall("[\u3000-\uffef]", text))), WIDTH - 100)
    return StyledLine(plain_text, runs, style, (WIDTH - width) / 2, (WIDTH + width) / 2, y, page)


@cache
def _read_body_pages():
    return PaperBuilder().add_page().add_sections(sentence_count=4).add_references().read_pages()[1:]


def read_title_page(*rows, title=TITLE, above=(), **metadata):
    """Return the article whose first page has `rows` below `title`. A row is a text or a (text, size)."""
    lines, y = [], 70
    for row in (*above, (title, 18), ("", 6), *rows):
        text, size = row if isinstance(row, tuple) else (row, 11)
        y += 1.3 * size
        if text:
            lines.append(build_line(text, size, y))
    pages = [PageLayout(1, WIDTH, HEIGHT, lines, []), *_read_body_pages()]
    return read_article(analyze_layout(pages), DocumentMetadata(**metadata))


def get_names(article):
    return [f"{author.person.surname}/{' '.join(author.person.forenames)}" for author in article.authors]


def complete_and_read(paper, **metadata):
    return paper.add_sections().add_references().read_article(**metadata)


def start_paper(title=TITLE):
    return (
        PaperBuilder().add_paragraph(title, 17, centred=True).add_paragraph("Maria Okafor", 12, centred=True)
    )
