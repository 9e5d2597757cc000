"""Decides whether a page with little text is a scan, and so needs OCR."""

from enum import Enum, auto

from pymupdf import mupdf

from blobproc_assets.derive.pdf.geometry import Box, get_lines
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.derive.pdf.structs import iter_blocks

SPARSE_CHARS = 600  # A scan can carry this much real text: a library's stamp, a download notice.
_BODY_CHARS = 20
_STAMP_CHARS = 200
_OUTLINE_GLYPHS = 40


class OcrAction(Enum):
    """How OCR output is combined with a page's own text."""

    NONE = auto()
    ADD = auto()
    ADD_UNLESS_FIGURE = auto()
    """The image covers part of the page, or has text on it. Among text pages it counts as a figure."""
    REPLACE = auto()
    PATCH = auto()
    """The page is readable except for words in a font without a Unicode map."""


def classify_sparse_page(page: PageRenderer, stext: mupdf.FzStextPage, raw_text: str) -> OcrAction:
    """Detect a scan or outlined text on a page whose own text is at most a stamp or a margin note."""
    page_box = page.bounds
    margin_x, margin_y = page_box.width * 0.1, page_box.height * 0.1
    body = Box(
        page_box.left + margin_x,
        page_box.top + margin_y,
        page_box.right - margin_x,
        page_box.bottom - margin_y,
    )
    body_lines = (line for line in get_lines(stext, raw_text) if (line.box & body).area * 2 > line.box.area)
    body_char_count = sum(len(line.text.strip()) for line in body_lines)
    # A slide has as little text on an image as a stamped scan, but is in landscape format.
    if body_char_count >= (_STAMP_CHARS if page_box.height > page_box.width else _BODY_CHARS):
        return OcrAction.NONE
    flags = mupdf.FZ_STEXT_PRESERVE_IMAGES | mupdf.FZ_STEXT_COLLECT_VECTORS
    graphics, _ = page.extract(flags)
    image_area, shape_count = 0.0, 0
    for block in iter_blocks(graphics):
        box = Box.from_rect(block) & page_box
        if block.type == mupdf.FZ_STEXT_BLOCK_IMAGE:
            image_area += box.area
        elif block.type == mupdf.FZ_STEXT_BLOCK_VECTOR:
            shape_count += box.width > 1 and 2 < box.height < page_box.height / 10
    if body_char_count >= _BODY_CHARS:
        is_stamped_scan = image_area > page_box.area * 0.9 and _ends_in_visible_text(graphics)
        return OcrAction.ADD_UNLESS_FIGURE if is_stamped_scan else OcrAction.NONE
    has_text = bool(raw_text.strip())
    min_shape_count = _OUTLINE_GLYPHS * (10 if has_text else 1)
    if image_area > page_box.area * 0.6 or shape_count >= min_shape_count:
        return OcrAction.ADD
    # Under a running head, a small image is always a figure.
    return (
        OcrAction.ADD_UNLESS_FIGURE
        if image_area > page_box.area * (0.4 if has_text else 0.05)
        else OcrAction.NONE
    )


def _ends_in_visible_text(graphics: mupdf.FzStextPage) -> bool:
    """A stamp is painted last. An existing OCR layer is invisible, or painted before the image."""
    *_, last = (block for block in iter_blocks(graphics) if block.type != mupdf.FZ_STEXT_BLOCK_VECTOR)
    char = next((char for line in last.iter_lines() for char in line.iter_chars()), None)
    return bool(char and char.flags & mupdf.FZ_STEXT_FILLED)
