"""The raw glyphs of a garbled page, and the images of its lines from which they are learned."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL import Image
from pymupdf import mupdf

from blobproc_assets.derive.garbled_text import GARBLED_THRESHOLD
from blobproc_assets.derive.ocr.images import DPI, PageImage
from blobproc_assets.derive.pdf import structs
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.ocr.text_layers import Word
from blobproc_assets.derive.pdf.page import UNMAPPED_GLYPH, extract_glyphs
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.derive.pdf.structs import CharStruct, LineStruct

_RAW_CODES = (
    mupdf.FZ_STEXT_USE_GID_FOR_UNKNOWN_UNICODE
    | mupdf.FZ_STEXT_PRESERVE_WHITESPACE
    | mupdf.FZ_STEXT_PRESERVE_LIGATURES
)
_CONTEXT_GLYPHS = 10
_MIN_SPACE_EM = 0.15
MARGIN_PX = 20


class GlyphId(NamedTuple):
    font_address: int
    code: int
    is_glyph_index: bool


type Symbol = GlyphId | str
"""A glyph to learn, or the character of a readable one."""


class GlyphLine(NamedTuple):
    struct: LineStruct
    chars: list[CharStruct]
    symbols: list[Symbol]


@dataclass(slots=True)
class Sample:
    """A part of a line to read by OCR."""

    symbols: list[Symbol]
    extents: list[tuple[float, float]]
    """Each symbol's start and end along the line. Like `box`, in points, and on a sheet in pixels."""
    box: Box
    rotation: int
    """The counterclockwise rotation in degrees that makes the line upright."""
    words: list[Word] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def read_lines(page: PageRenderer) -> tuple[mupdf.FzStextPage, list[GlyphLine]]:
    stext = extract_glyphs(page, page.prepare_fonts(), _RAW_CODES).stext
    lines = [(line, list(line.iter_chars())) for line in structs.iter_lines(stext)]
    unmapped_flags = [_is_unmapped(char) for _, chars in lines for char in chars]
    # A page that is garbled without unmapped glyphs has wrong maps, so none of its characters is known.
    is_cipher = sum(unmapped_flags) < GARBLED_THRESHOLD / 2 * len(unmapped_flags)

    def get_symbol(char: CharStruct) -> Symbol:
        if char.flags & mupdf.FZ_STEXT_SYNTHETIC or not (is_cipher or _is_unmapped(char)):
            return chr(char.code_point)
        return GlyphId(char.font, char.code_point, bool(char.flags & mupdf.FZ_STEXT_UNICODE_IS_GID))

    return stext, [GlyphLine(line, chars, list(map(get_symbol, chars))) for line, chars in lines]


def create_sample(line: GlyphLine, first_index: int, last_index: int, page_box: Box) -> Sample | None:
    """Return the given glyphs of `line` with some context, or None if the line is oblique or off the page."""
    dx, dy = line.struct.direction_x, line.struct.direction_y
    span = slice(max(first_index - _CONTEXT_GLYPHS, 0), last_index + _CONTEXT_GLYPHS + 1)
    chars = line.chars[span]
    corners = [
        value
        for char in chars
        for value in (*char.upper_corners, char.left_x, char.left_y, char.right_x, char.right_y)
    ]
    box = Box(min(corners[::2]), min(corners[1::2]), max(corners[::2]), max(corners[1::2])) & page_box
    if abs(dx * dy) > 0.01 or min(box.width, box.height) < 1:
        return None
    start = min(box.left * dx + box.top * dy, box.right * dx + box.bottom * dy)
    extents = [
        (char.left_x * dx + char.left_y * dy - start, char.right_x * dx + char.right_y * dy - start)
        for char in chars
    ]
    return Sample(line.symbols[span], extents, box, 90 * round(math.degrees(math.atan2(dy, dx)) / 90))


def _is_unmapped(char: CharStruct) -> bool:
    return bool(char.flags & mupdf.FZ_STEXT_UNICODE_IS_GID or UNMAPPED_GLYPH.match(chr(char.code_point)))


def build_sheet(
    strips: Sequence[tuple[Sample, Image.Image]],
) -> tuple[tuple[list[Sample], Box], PageImage]:
    width = max(strip.width for _, strip in strips) + 2 * MARGIN_PX
    sheet = Image.new("L", (width, sum(strip.height + MARGIN_PX for _, strip in strips) + MARGIN_PX), 255)
    top = MARGIN_PX
    for sample, strip in strips:
        sheet.paste(strip, (MARGIN_PX, top))
        sample.box = Box(0, top, width, top + strip.height)
        top += strip.height + MARGIN_PX
    return ([sample for sample, _ in strips], Box(0, 0, *sheet.size)), PageImage(sheet, DPI)


def iter_blank_symbols(sample: Sample, strip: Image.Image) -> Iterator[Symbol]:
    for symbol, (start, end) in zip(sample.symbols, sample.extents, strict=True):
        left, right = max(math.ceil(start) + 1, 0), min(math.floor(end) - 1, strip.width)
        if left < right and strip.crop((left, 0, right, strip.height)).getcolors(maxcolors=1):
            yield symbol


def rewrite_line(stext: mupdf.FzStextPage, line: GlyphLine, texts: Sequence[str]) -> None:
    """Give each glyph of `line` its text. MuPDF inferred spaces from the raw codes, so correct those too."""
    new_chars: list[CharStruct] = []
    for char, following, text in zip(line.chars, [*line.chars[1:], None], texts, strict=True):
        has_gap = following and following.left_x - char.right_x > _MIN_SPACE_EM * char.size
        for character in text + " " * bool(has_gap and char.code_point == ord(" ")):
            if character != " " or not new_chars or new_chars[-1].code_point != ord(" "):
                new_chars.append(char.copy_into(stext))
                new_chars[-1].code_point = ord(character)
        char.release_font()
    structs.link_chars(line.struct, new_chars)
