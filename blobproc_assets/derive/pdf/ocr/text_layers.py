"""Text layers: one-page PDFs of invisible, positioned text, from which the searchable PDF is built."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pymupdf
from pymupdf import mupdf

from blobproc_assets.derive.ocr.reader import OcrPage
from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.geometry import Box

_INVISIBLE = 3  # a PDF text rendering mode


class TextLayer(NamedTuple):
    pdf: bytes
    rotation: int
    """The clockwise rotation in degrees that makes the page upright."""
    replaces_text: bool


class Word(NamedTuple):
    x: float
    """The centre, like `y`."""
    y: float
    width: float
    text: str

    def is_inside(self, box: Box) -> bool:
        return box.left < self.x < box.right and box.top < self.y < box.bottom


def extract_structured_text(ocr_page: OcrPage) -> mupdf.FzStextPage:
    with pymupdf.open(stream=ocr_page.text_layer) as layer:
        return mupdf.FzStextPage(layer[0].this, mupdf.FzStextOptions(0))


def iter_words(ocr_page: OcrPage, page_box: Box) -> Iterator[Word]:
    """Yield the recognized words in the coordinates of `page_box`."""
    with pymupdf.open(stream=ocr_page.text_layer) as layer:
        size = layer[0].rect
        for left, top, right, bottom, text, *_ in layer[0].get_text("words"):
            x, y = (left + right) / 2 / size.width, (top + bottom) / 2 / size.height
            for _ in range(ocr_page.rotation // 90):
                x, y = y, 1 - x
            width = (right - left) / size.width * page_box.width
            yield Word(x * page_box.width, y * page_box.height, width, text)


def build_text_layer(editor: PageEditor, page_box: Box) -> TextLayer:
    """Return a layer with each line of `editor` at its position, no wider than the original."""
    with pymupdf.open() as layer:
        page = layer.new_page(width=page_box.width, height=page_box.height)
        writer, font = pymupdf.TextWriter(page.rect), pymupdf.Font("tiro")
        for start, end, line in reversed(editor.list_lines()):
            text, first_char = editor.text[start:end], next(line.iter_chars())
            size = min(first_char.size, (line.x1 - line.x0) / (font.text_length(text, 1) or 1))
            writer.append((first_char.x, first_char.y), text, font, size)
        writer.write_text(page, render_mode=_INVISIBLE)
        return TextLayer(layer.tobytes(deflate=True, no_new_id=True), 0, replaces_text=True)


def build_searchable_pdf(data: bytes, layers: Mapping[int, TextLayer]) -> bytes:
    """Return a copy of the PDF in which the page at each index of `layers` is upright and has that layer."""
    with pymupdf.open(stream=data, filetype="pdf") as copy:
        for index, layer in layers.items():
            page = copy[index]
            if page.rotation or layer.rotation:
                page.set_rotation((page.rotation + layer.rotation) % 360)
                page.remove_rotation()
            if layer.replaces_text:  # Otherwise GROBID would extract both texts.
                page.add_redact_annot(page.rect, fill=False, cross_out=False)
                page.apply_redactions(images=0, graphics=0)  # 0 keeps images and graphics.
            with pymupdf.open(stream=layer.pdf) as layer_document:
                page.show_pdf_page(page.rect, layer_document, keep_proportion=False)
        return bytes(copy.tobytes(garbage=1, deflate=True, no_new_id=True))
