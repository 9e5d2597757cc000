"""Finds the fonts of each page, and prepares each font once for text extraction."""

from collections.abc import Iterator
from enum import Flag, auto
from itertools import repeat
from statistics import median
from typing import Any

from pymupdf import mupdf

from blobproc_assets.derive.pdf.fonts.font import LoadedFont
from blobproc_assets.derive.pdf.fonts.ligatures import restore_ligatures
from blobproc_assets.derive.pdf.fonts.pi_fonts import complete_pi_font
from blobproc_assets.derive.pdf.fonts.unicode_maps import (
    FIRST_RENUMBERED_CODE,
    complete_bitmap_font,
    complete_outline_font,
    unmap_renumbered_font,
)

_MAX_LOADED_FONTS = 500  # MuPDF cannot evict these, and a merged volume may have thousands.
_MAX_XOBJECT_DEPTH = 8
_TYPICAL_WIDTH_EM = 0.53
_FONT, _XOBJECT, _RESOURCES, _BASE_FONT, _SUBTYPE, _FIRST_CHAR = (
    name.m_internal
    for name in (
        mupdf.PDF_ENUM_NAME_Font,
        mupdf.PDF_ENUM_NAME_XObject,
        mupdf.PDF_ENUM_NAME_Resources,
        mupdf.PDF_ENUM_NAME_BaseFont,
        mupdf.PDF_ENUM_NAME_Subtype,
        mupdf.PDF_ENUM_NAME_FirstChar,
    )
)


class FontTraits(Flag):
    NONE = 0
    GUESSED = auto()
    """Characters were inferred from the codes and widths of the glyphs."""
    UNSCALED = auto()
    """Glyphs are measured in pixels, so that the nominal font size is not their size."""
    EMPTY_SPACES = auto()
    """pdfTeX's font for tagged PDFs, which marks every change of position with a space of no width."""
    LATE_FALLBACK = auto()
    """The subset tag is LibreOffice's, which paints the glyphs of fallback fonts after the others."""


class DocumentFonts:
    def __init__(self, document: mupdf.PdfDocument) -> None:
        self._document = document
        self._traits: dict[int, int] = {}
        """`FontTraits` values by object number, for fonts and for the forms that use them."""
        self._fonts: list[LoadedFont] = []
        self.em_sizes: dict[int, float] = {}
        """For each unscaled font, by the address of its `fz_font`: the size of one em in its units."""

    def prepare_page(self, page: mupdf.PdfPage) -> FontTraits:
        if len(self._fonts) > _MAX_LOADED_FONTS:
            self.restore_glyph_boxes()
            self._fonts, self._traits, self.em_sizes = [], {}, {}
        return FontTraits(self._prepare_resources(mupdf.ll_pdf_page_resources(page.m_internal), depth=0))

    def restore_glyph_boxes(self) -> None:
        """Call before rendering, which needs the exact box of each glyph."""
        for font in self._fonts:
            font.restore_glyph_boxes()

    def _prepare_resources(self, resources: Any, depth: int) -> int:
        traits = 0
        for key in (_FONT, _XOBJECT) if depth < _MAX_XOBJECT_DEPTH else (_FONT,):
            for entry in _iter_values(mupdf.ll_pdf_dict_get(resources, key)):
                number = mupdf.ll_pdf_to_num(entry) or -int(entry)  # A direct object has only an address.
                if number not in self._traits:
                    self._traits[number] = 0
                    if key is _FONT:
                        self._traits[number] = self._prepare_font(entry, resources).value
                    elif form_resources := mupdf.ll_pdf_dict_get(entry, _RESOURCES):
                        self._traits[number] = self._prepare_resources(form_resources, depth + 1)
                traits |= self._traits[number]
        return traits

    def _prepare_font(self, entry: Any, resources: Any) -> FontTraits:
        try:
            font = LoadedFont(self._document, resources, entry)
        except mupdf.FzErrorBase:  # MuPDF substitutes a broken font when it runs the page.
            return FontTraits.NONE
        self._fonts.append(font)
        subtype = mupdf.ll_pdf_dict_get_name(entry, _SUBTYPE)
        if subtype == "Type3":
            return self._prepare_type3_font(font)
        name = mupdf.ll_pdf_dict_get_name(entry, _BASE_FONT)
        font.approximate_glyph_boxes()
        traits = FontTraits.GUESSED if restore_ligatures(font) else FontTraits.NONE
        if subtype == "TrueType" and mupdf.ll_pdf_dict_get_int(entry, _FIRST_CHAR) == FIRST_RENUMBERED_CODE:
            unmap_renumbered_font(font, name)
        complete_outline_font(font, name, is_composite=subtype == "Type0")
        if subtype != "Type0" and complete_pi_font(font, name):
            traits = FontTraits.GUESSED
        if name.startswith("AAA+", 3):
            return traits | FontTraits.LATE_FALLBACK
        return traits | FontTraits.EMPTY_SPACES if name.endswith(("dummy-space", "PdfTeX-Space")) else traits

    def _prepare_type3_font(self, font: LoadedFont) -> FontTraits:
        widths = {code: width for code in font.encoded_names if (width := font.get_type3_width(code))}
        if not widths:
            return FontTraits.NONE
        traits = FontTraits.GUESSED if complete_bitmap_font(font, widths) else FontTraits.NONE
        em_size = median(widths.values()) / _TYPICAL_WIDTH_EM
        if not 0.2 < em_size < 5:
            traits |= FontTraits.UNSCALED
            self.em_sizes[font.address] = em_size
            font.normalize_height()
        return traits


def _iter_values(dictionary: Any) -> Iterator[Any]:
    indexes = range(mupdf.ll_pdf_dict_len(dictionary))
    return filter(None, map(mupdf.ll_pdf_dict_get_val, repeat(dictionary), indexes))
