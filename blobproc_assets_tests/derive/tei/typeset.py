"""A minimal typesetter that builds test PDFs with a given layout.

In text arguments, `<b>`, `<i>` and `<sup>` mark bold, italic and superscript runs.
"""

import random
import re
from functools import cache

import pymupdf

from blobproc_assets.derive.layout.document import analyze_layout
from blobproc_assets.derive.layout.pages import read_page_layout
from blobproc_assets.derive.tei.engine import read_article
from blobproc_assets.derive.tei.model import DocumentMetadata
from blobproc_assets.derive.text_normalization import Vocabulary

WIDTH, HEIGHT, MARGIN, GUTTER = 595, 842, 60, 20
TOP, BOTTOM = 90, 760
_WORDS = "the river carries fine sediment past each station while observers measure depth and speed in spring"

TITLE = "Sediment transport in small upland rivers"
BYLINE = "Maria Okafor<sup>1</sup>, Jan van der Berg<sup>2</sup> and Li Wei<sup>1,2</sup>"
SURNAMES = ["Okafor", "van der Berg", "Wei"]
REFERENCES = [
    f"{name}, A. B., & Lund, C. ({2001 + n}). Bedload and banks of a gravel stream "
    f"in the {name.lower()} basin after a decade of floods. "
    f"<i>River Studies</i>, {n + 10}(2), {n + 1}01-{n + 1}19."
    for n, name in enumerate(["Abara", "Berg", "Costa", "Dahl", "Endo", "Ferro"])
]


def generate_prose(sentence_count=5, seed=0):
    generator = random.Random(seed)
    return " ".join(
        " ".join(generator.choices(_WORDS.split(), k=12)).capitalize() + "." for _ in range(sentence_count)
    )


@cache
def _load_font(tag):
    return pymupdf.Font({"b": "tibo", "i": "tiit"}.get(tag, "tiro"))


@cache
def _measure_width(text, tag, size):
    return _load_font(tag).text_length(text, 0.65 * size if tag == "sup" else size)


def _split_words(text):
    """Return each word of `text` as a list of (text, tag) runs, including its trailing space."""
    words = [[]]
    for tag, tagged, plain in re.findall(r"<(b|i|sup)>(.*?)</\1>|((?:(?!<(?:b|i|sup)>).)+)", text):
        for fragment in re.findall(r"\S+ ?| ", tagged or plain):
            words[-1].append((fragment, tag))
            if fragment.endswith(" "):
                words.append([])
    return words


ABSTRACT = generate_prose(5, seed=99)


class PaperBuilder:
    def __init__(self, spacing=1.2, size=(WIDTH, HEIGHT)):
        self.spacing, self.size, self.page_lines = spacing, size, []
        self.column_count = 1
        self.add_page()

    def add_page(self):
        self.page_lines.append([])
        self.column, self.top, self.y = 0, TOP, TOP
        return self

    def set_columns(self, count):
        self.column_count, self.column, self.top = count, 0, self.y
        return self

    def add_line(self, x, y, text, size=10, page=-1):
        """Add one line at the position (`x`, `y`)."""
        return self._append_line([run for word in _split_words(text) for run in word], x, y, size, page)

    def _append_line(self, runs, x, y, size, page=-1):
        self.page_lines[page].append((x, y, runs, size))
        return self

    def add_paragraph(self, text, size=10, indent=0, hanging_indent=0, space_after=6, centred=False, inset=0):
        """Add a paragraph that flows across columns and pages."""
        width = (self.size[0] - 2 * MARGIN - GUTTER * (self.column_count - 1)) / self.column_count
        lines, line_widths = [[]], [indent]
        for word in _split_words(text):
            text_width = sum(_measure_width(*run, size) for run in word)
            if lines[-1] and line_widths[-1] + text_width > width - 2 * inset:
                lines.append([])
                line_widths.append(hanging_indent)
            lines[-1] += word
            line_widths[-1] += text_width
        for number, (runs, text_width) in enumerate(zip(lines, line_widths, strict=True)):
            self._advance_line(size)
            offset = (width - text_width) / 2 if centred else inset + (hanging_indent if number else indent)
            self._append_line(runs, MARGIN + self.column * (width + GUTTER) + offset, self.y, size)
        self.y += space_after
        return self

    def _advance_line(self, size):
        if self.y + self.spacing * size > BOTTOM:
            self.column, self.y = self.column + 1, self.top
            if self.column == self.column_count:
                self.add_page()
        self.y += self.spacing * size

    def add_heading(self, text, size=12):
        self.y += 6
        return self.add_paragraph(f"<b>{text}</b>", size, space_after=3)

    def add_front_matter(self, byline=BYLINE):
        self.add_paragraph(f"<b>{TITLE}</b>", 18, space_after=12).add_paragraph(byline, 12)
        self.add_paragraph(
            "<sup>1</sup>Department of Geography, University of Jos, Nigeria", 9, space_after=0
        )
        return self.add_paragraph(
            "<sup>2</sup>Delta Research Institute, Delft, Netherlands", 9, space_after=14
        )

    def add_sections(self, headings=("Introduction", "Methods", "Results"), sentence_count=8):
        for seed, heading in enumerate(headings):
            self.add_heading(heading).add_paragraph(generate_prose(sentence_count, seed))
        return self

    def add_references(
        self, entries=REFERENCES, heading="References", hanging_indent=14, space_after=0, indent=0
    ):
        if heading:
            self.add_heading(heading)
        for entry in entries:
            self.add_paragraph(
                entry, 9, indent=indent, hanging_indent=hanging_indent, space_after=space_after
            )
        return self

    def build_pdf(self):
        document = pymupdf.open()
        for lines in self.page_lines:
            page = document.new_page(width=self.size[0], height=self.size[1])
            writer = pymupdf.TextWriter(page.rect)
            for x, y, runs, size in lines:
                for text, tag in runs:
                    rise, scale = (0.35 * size, 0.65) if tag == "sup" else (0, 1)
                    writer.append((x, y - rise), text, _load_font(tag), scale * size)
                    x += _measure_width(text, tag, size)
            writer.write_text(page)
        return document

    def read_pages(self):
        return read_layouts(self.build_pdf())

    def read_layout(self, outline=()):
        return analyze_layout(self.read_pages(), outline)

    def read_article(self, **metadata):
        pages = self.read_pages()
        vocabulary = Vocabulary("\n".join(line.text for page in pages for line in page.lines))
        layout = analyze_layout(pages, metadata.get("outline", ()))
        return read_article(layout, DocumentMetadata(vocabulary=vocabulary, **metadata))


def read_layouts(document):
    return [read_page_layout(page.get_textpage(flags=0).this, page.number + 1) for page in document]


def get_surnames(article):
    return [author.person.surname for author in article.authors]


def get_headings(article):
    return [section.head for section in article.body.sections if section.head]


def get_body_text(article):
    return " ".join(text for section in article.body.sections for text in section.paragraphs)
