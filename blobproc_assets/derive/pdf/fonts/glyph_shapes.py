"""Identifies a glyph by comparing its outline with those of MuPDF's built-in fonts."""

import heapq
import math
import string
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from PIL import Image, ImageFilter
from pymupdf import mupdf

type Shape = tuple[float, ...]
"""A blurred bitmap of unit length, then the glyph's position and aspect, weighted for `math.dist`."""

# Greek letters that no font distinguishes from Latin ones, such as omicron, are omitted.
_SYMBOLS = "αβγδεϵζηθκλμνξπρστφϕχψωΓΔΘΛΞΠΣΦΨΩ<>=+−±×÷≤≥⩽⩾≈∼≠≡∝∞′″°→←↑↓†‡§¶©®•·√∂∇∈⊤⊥*∗#★■□▲△▼▶●○◆♂♀✉¨´`˜ˆˇ˚˙¸"
_OTHER_FORMS = {"✉": "🖂", "©": "\uf6d9", "®": "\uf6da"}  # The last two are the Symbol font's.
_TEXT_CHARACTERS = string.ascii_letters + string.digits + "()[]{}/.,:;%"
_CERTAIN_DISTANCE, _MAX_DISTANCE = 0.28, 0.48
_MIN_SECOND_RATIO = 1.2
_TEXT_PENALTY = 1.25  # In a font that is mapped wrongly, a cross is more often `×` than `x`.
_REGULAR_FONTS = ("Times-Roman", "Times-Italic", "Helvetica", "Symbol")
_OTHER_FONTS = ("Times-Bold", "Times-BoldItalic", "Helvetica-Oblique", "Helvetica-Bold")
_MATH_ALPHABETS = range(0x1D400, 0x1D800), range(0x2102, 0x2135)
_BITMAP_PX, _MARGIN_PX = 24, 2
_BLUR = ImageFilter.GaussianBlur(1.3)
_MIN_ASPECT = 0.4  # A narrower glyph is centered instead of stretched, or every bar would fill the bitmap.
_POSITION_WEIGHT, _ASPECT_WEIGHT = 0.9, 0.25
_IDENTITY = mupdf.FzMatrix()


class Outline(NamedTuple):
    """Measured in ems from the glyph's origin."""

    path: mupdf.FzPath
    left: float
    bottom: float
    width: float
    height: float


def load_outline(font: Any, glyph_id: int) -> Outline | None:
    """Return the outline of a glyph of the `fz_font` `font`, or None if the glyph is blank."""
    if not (path := mupdf.ll_fz_outline_glyph(font, glyph_id, _IDENTITY.internal())):
        return None
    box = mupdf.ll_fz_bound_path(path, None, _IDENTITY.internal())
    outline = Outline(mupdf.FzPath(path), box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0)
    return outline if min(outline.width, outline.height) > 0 else None


def measure_shape(outline: Outline) -> Shape:
    pixels = _draw_outline(outline).filter(_BLUR).reduce(2).tobytes()
    length = math.hypot(*pixels) or 1
    return (
        *[pixel / length for pixel in pixels],
        _POSITION_WEIGHT * outline.bottom,
        _POSITION_WEIGHT * (outline.bottom + outline.height),
        _ASPECT_WEIGHT * math.log(outline.width / outline.height),
    )


def measure_distance(shape: Shape, character: str, sufficient_distance: float) -> float:
    """Return the distance from `shape` to `character` in any style, or one below `sufficient_distance`."""
    distance = _measure_nearest(shape, _load_templates(character, _REGULAR_FONTS))
    if distance < sufficient_distance:
        return distance
    other_styles = [*_load_templates(character, _OTHER_FONTS)]
    for variant in _list_math_variants().get(character, ()):
        other_styles += _load_templates(variant, _REGULAR_FONTS)
    return min(distance, _measure_nearest(shape, other_styles))


def find_character(shape: Shape, likely_character: str) -> tuple[float, str] | None:
    """Return the nearest symbol, letter or digit with its distance, or None if that is far or ambiguous.

    `likely_character` needs no lead over the second nearest.
    """
    (distance, character), (second_distance, _) = heapq.nsmallest(
        2,
        (
            (penalty * _measure_nearest(shape, _load_templates(character, _REGULAR_FONTS)), character)
            for characters, penalty in ((_SYMBOLS, 1), (_TEXT_CHARACTERS, _TEXT_PENALTY))
            for character in characters
        ),
    )
    is_distinct = character == likely_character or second_distance >= _MIN_SECOND_RATIO * distance
    return (
        (distance, character) if distance <= (_MAX_DISTANCE if is_distinct else _CERTAIN_DISTANCE) else None
    )


def _measure_nearest(shape: Shape, templates: Iterable[Shape]) -> float:
    return min((math.dist(shape, template) for template in templates), default=math.inf)


@cache
def _load_templates(character: str, font_names: tuple[str, ...]) -> list[Shape]:
    fonts = [mupdf.fz_new_base14_font(name) for name in font_names]
    glyphs = [(glyph_id, font) for font in fonts if (glyph_id := font.fz_encode_character(ord(character)))]
    glyphs = glyphs or [mupdf.fz_encode_character_with_fallback(fonts[0], ord(character), 0, 0)]
    outlines = (load_outline(font.m_internal, glyph_id) for glyph_id, font in glyphs if glyph_id)
    other_forms = _load_templates(_OTHER_FORMS[character], font_names) if character in _OTHER_FORMS else []
    return [measure_shape(outline) for outline in outlines if outline] + other_forms


@cache
def _list_math_variants() -> dict[str, list[str]]:
    """Return the italic, script, Fraktur and other mathematical forms of each letter and digit."""
    variants: dict[str, list[str]] = {}
    for variant in (chr(code_point) for alphabet in _MATH_ALPHABETS for code_point in alphabet):
        variants.setdefault(unicodedata.normalize("NFKC", variant), []).append(variant)
    return variants


def _draw_outline(outline: Outline) -> Image.Image:
    min_side = _MIN_ASPECT * max(outline.width, outline.height)
    scale_x = (_BITMAP_PX - 2 * _MARGIN_PX) / max(outline.width, min_side)
    scale_y = (_BITMAP_PX - 2 * _MARGIN_PX) / max(outline.height, min_side)
    offset_x = _BITMAP_PX / 2 - scale_x * (outline.left + outline.width / 2)
    offset_y = _BITMAP_PX / 2 - scale_y * (outline.bottom + outline.height / 2)
    transform, alpha_only = mupdf.FzMatrix(scale_x, 0, 0, scale_y, offset_x, offset_y), mupdf.FzColorspace()
    pixmap = mupdf.fz_new_pixmap(alpha_only, _BITMAP_PX, _BITMAP_PX, mupdf.FzSeparations(), 1)
    mupdf.fz_clear_pixmap(pixmap)
    device = mupdf.fz_new_draw_device(_IDENTITY, pixmap)
    mupdf.fz_fill_path(device, outline.path, 0, transform, alpha_only, None, 1, mupdf.FzColorParams())
    mupdf.fz_close_device(device)
    return Image.frombytes("L", (_BITMAP_PX, _BITMAP_PX), mupdf.fz_pixmap_samples_memoryview(pixmap))
