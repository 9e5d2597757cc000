"""Prepares a greyscale page image for the engine: its size, skew and polarity."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from PIL import Image

DPI = 300

_MIN_SIDE_PX = 2000  # A smaller page is usually a scan with a wrong declared resolution.
_MAX_SIDE_PX = 30_000  # Tesseract's coordinates have 16 bits.
_MAX_SKEW_DEGREES = 8
_PREVIEW_PX = 500
_STRIP_COUNT = 16
_INK_RUN = re.compile(rb"\x01{6,}")  # Shorter runs are rules and specks.
_MIN_RUN_COUNT = 40
_TEXT_HEIGHT_PX = 13  # About the x-height. Word recall falls below this.
_MIN_REDUCED_DPI = 200
_DARK_CELL_INCHES = 0.08


class PageImage(NamedTuple):
    image: Image.Image
    dpi: int


def compute_ocr_scale(width: float, height: float, preferred_scale: float, max_pixels: int) -> float:
    longest_side = max(width, height)
    max_scale = min(math.sqrt(max_pixels / (width * height)), _MAX_SIDE_PX / longest_side)
    return min(max(preferred_scale, _MIN_SIDE_PX / longest_side), max_scale)


def prepare_image(page: PageImage, rotation: int) -> PageImage:
    """Rotate `page` clockwise by `rotation`, level its lines, and drop the resolution that it can spare."""
    image = page.image.rotate(-rotation, expand=True) if rotation else page.image
    if abs(skew := _estimate_skew_degrees(image)) >= 1:  # Beyond that, Tesseract drops whole paragraphs.
        image = image.rotate(skew, Image.Resampling.BILINEAR, expand=True, fillcolor=255)
    dpi = max(round(page.dpi * _TEXT_HEIGHT_PX / _measure_text_height(image)), _MIN_REDUCED_DPI)
    if dpi > 0.9 * page.dpi:
        return PageImage(image, page.dpi)
    width, height = (math.ceil(side * dpi / page.dpi) for side in image.size)
    return PageImage(image.resize((width, height), Image.Resampling.BICUBIC), dpi)


def has_dark_area(page: PageImage) -> bool:
    """Return whether `page` may have light text on a dark background. Dark text never fills a cell."""
    cells = page.image.reduce(math.ceil(page.dpi * _DARK_CELL_INCHES))
    return sum(cells.histogram()[:110]) >= 8


def _measure_text_height(image: Image.Image) -> int:
    """Return the height in pixels of the smaller text, from the runs of dark rows in vertical strips."""
    strips = image.resize((_STRIP_COUNT, image.height), Image.Resampling.BOX).tobytes()
    heights: list[int] = []
    for index in range(_STRIP_COUNT):
        levels = strips[index::_STRIP_COUNT]
        background = sorted(levels)[len(levels) * 9 // 10]
        is_ink = levels.translate(bytes(level < 0.9 * background for level in range(256)))
        heights += map(len, _INK_RUN.findall(is_ink))
    return sorted(heights)[len(heights) // 4] if len(heights) >= _MIN_RUN_COUNT else _TEXT_HEIGHT_PX


def _estimate_skew_degrees(image: Image.Image) -> float:
    """Return the rotation that maximizes the contrast between pixel rows, which levels the lines."""
    preview = image.reduce(max(image.size) // _PREVIEW_PX or 1)
    center = (
        preview.width // 6,
        preview.height // 6,
        preview.width * 5 // 6 + 1,
        preview.height * 5 // 6 + 1,
    )

    def measure_contrast(degrees: float) -> int:
        rows = preview.rotate(degrees, fillcolor=255).crop(center)
        levels = rows.resize((1, rows.height), Image.Resampling.BOX).tobytes()
        return sum((above - below) ** 2 for above, below in pairwise(levels))

    best_degrees = max(
        (step / 2 for step in range(-2 * _MAX_SKEW_DEGREES, 2 * _MAX_SKEW_DEGREES + 1)), key=measure_contrast
    )
    return best_degrees if measure_contrast(best_degrees) > 1.5 * measure_contrast(0) else 0
