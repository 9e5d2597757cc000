"""Renders PDF pages for OCR."""

import math
from collections.abc import Sequence

from pymupdf import mupdf

from blobproc_assets.derive.ocr.images import DPI, PageImage, compute_ocr_scale
from blobproc_assets.derive.pdf.geometry import Box, get_line_boxes
from blobproc_assets.derive.pdf.page_renderer import PageRenderer

_MIN_NATIVE_DPI, _MAX_NATIVE_DPI = 195, 405


def render_for_ocr(page: PageRenderer, retained_text: mupdf.FzStextPage | None, max_pixels: int) -> PageImage:
    """Render `page` with the lines of `retained_text` masked."""
    bounds = page.bounds
    scale = compute_ocr_scale(bounds.width, bounds.height, _choose_dpi(page, bounds) / 72, max_pixels)
    image = page.render(scale, greyscale=True)
    for box in _get_mask_boxes(retained_text) if retained_text else ():
        left, top, right, bottom = (round(side * scale) for side in box)
        image.paste(255, (left, top, right, bottom))
    return PageImage(image, min(max(round(scale * 72), 70), 2400))  # Tesseract rejects other values.


def _choose_dpi(page: PageRenderer, bounds: Box) -> float:
    """OCR is most accurate and fastest at the native resolution of a scan, unless that is extreme."""
    stext, _ = page.extract(mupdf.FZ_STEXT_PRESERVE_IMAGES)
    resolutions = [0.0]
    for block in stext:
        if (
            block.m_internal.type == mupdf.FZ_STEXT_BLOCK_IMAGE
            and (area := Box.from_rect(block.m_internal.bbox).area) > bounds.area / 2
        ):
            image = block.i_image()
            resolutions.append(72 * math.sqrt(image.w() * image.h() / area))
    return max(resolutions) if _MIN_NATIVE_DPI <= max(resolutions) <= _MAX_NATIVE_DPI else DPI


def _get_mask_boxes(retained_text: mupdf.FzStextPage) -> Sequence[Box]:
    """Return the line boxes, except those of watermarks, which would mask the page beneath them."""
    page_box = Box.from_rect(retained_text.m_internal.mediabox)
    boxes = (box & page_box for box in get_line_boxes(retained_text))
    return [box for box in boxes if box.area and min(box.width, box.height) < max(page_box.height / 30, 24)]
