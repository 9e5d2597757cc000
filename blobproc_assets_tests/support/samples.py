"""Generated test documents. The same arguments produce the same bytes."""

import random
import textwrap
from functools import cache

import pymupdf

TITLE = "Tidal Patterns in Coastal Sediment Archives"
AUTHORS = "Ada Lindqvist, Bruno Okafor and Chen Wei"
SCAN_TEXT = (
    "The harbour master kept a record of every ship that entered the bay.",
    "Each morning he measured the height of the water against the stone wall",
    "and wrote the number in a small green book with the date and the weather.",
    "After forty years these pages became the longest series on the whole coast.",
)

_SUBJECTS = ("The survey", "Our model", "This method", "Each sample", "The second study", "A later analysis")
_VERBS = ("describes", "measures", "explains", "confirms", "compares", "records")
_OBJECTS = ("the rate of deposition", "the depth of each layer", "the strength of the tide", "the grain size")
_ADVERBIALS = (
    "along the northern coast",
    "in the shallow basin",
    "over several decades",
    "at all four sites",
)
_HEADINGS = ("Introduction", "Methods", "Results", "Discussion", "Limitations", "Conclusion")
_REFERENCES = (
    "[1] M. Haddad and P. Novak. Sediment transport in shallow seas. Coastal Studies, 12:101-118, 2015.",
    "[2] R. Tanaka. Measuring tides with simple gauges. Journal of Marine Methods, 7:33-49, 2018.",
    "[3] L. Moreau and S. Patel. A century of harbour records. Ocean History, 21:5-27, 2020.",
)


def get_paper_url(seed=0):
    """Return the URL that appears in the text of `build_paper(seed)`."""
    return f"https://example.org/data/{seed}"


def build_paper(seed=0, page_count=2, title=TITLE):
    """Return a PDF article with title, authors, abstract, numbered sections, a URL and references."""
    rng = random.Random(seed)
    document = pymupdf.open()
    for page_index in range(page_count):
        writer = _PageWriter(document.new_page())
        if page_index == 0:
            writer.write_block(title, font_size=18, font="hebo", line_length=48)
            writer.write_block(AUTHORS, font_size=12)
            writer.write_block("Abstract", font_size=12, font="hebo")
            writer.write_block(_generate_paragraph(rng))
        writer.write_block(
            f"{page_index + 1} {_HEADINGS[page_index % len(_HEADINGS)]}", font_size=12, font="hebo"
        )
        writer.write_block(_generate_paragraph(rng))
        writer.write_block(_generate_paragraph(rng))
        if page_index == 0:
            writer.write_block(
                f"The data of study {seed} are at {get_paper_url(seed)} and extend earlier work [1]."
            )
        if page_index == page_count - 1:
            writer.write_block("References", font_size=12, font="hebo")
            for reference in _REFERENCES:
                writer.write_block(reference, font_size=9, line_length=110)
        writer.shape.commit()
    return to_bytes(document)


@cache
def build_scan(seed=0, lines=SCAN_TEXT, rotation=0):
    """Return a one-page PDF that contains only an image of `lines`, rotated by `rotation` degrees.

    PyMuPDF gives each inserted image a new name, so only the cache makes the bytes repeat within a process.
    """
    source_page = pymupdf.open().new_page(width=480, height=240)
    source_page.insert_text((30, 50), [*lines, f"Volume {seed}"], fontsize=12, lineheight=1.6)
    pixmap = source_page.get_pixmap(matrix=pymupdf.Matrix(3, 3).prerotate(rotation), colorspace="gray")
    document = pymupdf.open()
    page = document.new_page(width=pixmap.width / 3, height=pixmap.height / 3)
    page.insert_image(page.rect, pixmap=pixmap)
    return to_bytes(document)


@cache
def build_encrypted_pdf():
    """Return a password-protected paper. Its salt is random, so the bytes differ between processes."""
    return pymupdf.open(stream=build_paper()).tobytes(
        encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="secret"
    )


def build_html_page():
    return (
        b"<!DOCTYPE html><html><head><title>Sign in</title></head>"
        b"<body><h1>Sign in</h1><p>Please sign in to read this article.</p></body></html>"
    )


def build_truncated_pdf():
    """Return the first half of a six-page paper's bytes. The file opens, without its later pages."""
    data = build_paper(page_count=6)
    return data[: data.index(b">>\nstream", len(data) // 2) + 20]


def to_bytes(document):
    return document.tobytes(deflate=True, no_new_id=True)


def _generate_paragraph(rng):
    phrase_lists = (_SUBJECTS, _VERBS, _OBJECTS, _ADVERBIALS)
    return " ".join(" ".join(map(rng.choice, phrase_lists)) + "." for _ in range(6))


class _PageWriter:
    """Writes text blocks to a page, from top to bottom."""

    def __init__(self, page):
        self.shape = page.new_shape()
        self.top = 80

    def write_block(self, text, font_size=10, font="helv", line_length=95):
        lines = textwrap.wrap(text, line_length, break_on_hyphens=False)
        self.shape.insert_text((72, self.top), lines, fontsize=font_size, fontname=font, lineheight=1.25)
        self.top += font_size * 1.25 * len(lines) + 14
