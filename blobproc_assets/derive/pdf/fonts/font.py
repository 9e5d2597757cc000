"""Reads and overrides the mapping from character codes to Unicode in a font that MuPDF has loaded."""

import ctypes
import string
import struct
import weakref
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

from pymupdf import mupdf

from blobproc_assets.derive.pdf.fonts.glyph_shapes import Outline, load_outline
from blobproc_assets.derive.text_normalization import REPLACEMENT

_SURROGATES = range(0xD800, 0xE000)
_TYPICAL_GLYPH_BOX = mupdf.FzRect(0, -0.1, 0.6, 0.7)
_IDENTITY = mupdf.FzMatrix()
_LETTER_BY_CODE_POINT = {ord(letter): letter for letter in string.ascii_letters}
_CMAP_RANGE = struct.Struct("3H")
"""`pdf_range`: the first code, the last code, and the code point of the first."""
_MAX_LISTED_RANGES = 1000  # The map of a whole CJK collection has over 10,000.


class LoadedFont:
    """MuPDF shares the font with the interpreter, and does not evict it while this object exists."""

    def __init__(self, document: mupdf.PdfDocument, resources: Any, entry: Any) -> None:
        resource_stack = mupdf.pdf_resource_stack()
        resource_stack.resources = resources
        self._descriptor = mupdf.ll_pdf_load_font(document.m_internal, resource_stack, entry)
        weakref.finalize(self, mupdf.ll_pdf_drop_font, self._descriptor)  # `PdfFontDesc` never drops it.
        self._entry = mupdf.PdfObj(mupdf.ll_pdf_keep_obj(entry))
        self._font = self._descriptor.font
        self._cmap = self._descriptor.to_unicode
        self._exact_box: mupdf.FzRect | None = None

    @cached_property
    def _fallbacks(self) -> ctypes.Array[ctypes.c_ushort]:
        """The code points that MuPDF derives from the encoding."""
        return _view_array(self._descriptor.cid_to_ucs, self._descriptor.cid_to_ucs_len)

    @property
    def address(self) -> int:
        """Identifies the `fz_font`."""
        return int(self._font.this)

    @property
    def is_embedded(self) -> bool:
        return bool(self._descriptor.is_embedded)

    @property
    def has_unicode_map(self) -> bool:
        return bool(self._cmap)

    @property
    def maps_sequences(self) -> bool:
        """Whether the Unicode map gives several characters for some code."""
        return bool(self._cmap and self._cmap.mlen)

    @property
    def codes(self) -> range:
        """The range of codes in use, in a font with one-byte codes."""
        first, last = (self._entry.pdf_dict_gets(key).pdf_to_int() for key in ("FirstChar", "LastChar"))
        return range(max(first, 0), min(last or 255, 255) + 1)

    @property
    def has_encoding(self) -> bool:
        return not self._entry.pdf_dict_gets("Encoding").pdf_is_null()

    @cached_property
    def encoded_names(self) -> dict[int, str]:
        """The glyph names in the `Differences` array, by code."""
        differences, names, code = self._entry.pdf_dict_getp("Encoding/Differences").m_internal, {}, 0
        for index in range(mupdf.ll_pdf_array_len(differences)):
            if name := mupdf.ll_pdf_array_get_name(differences, index):
                names[code], code = name, code + 1
            else:
                code = mupdf.ll_pdf_array_get_int(differences, index)
        return {code: name for code, name in names.items() if 0 <= code < 256 and name != ".notdef"}

    @cached_property
    def letters(self) -> dict[int, str]:
        """The codes that the Unicode map, or else the encoding, maps to one ASCII letter."""
        if not self._cmap:
            code_points: Iterable[tuple[int, int]] = enumerate(self._fallbacks[:256])
        elif 0 < self._cmap.rlen <= _MAX_LISTED_RANGES:
            ranges = ctypes.string_at(int(self._cmap.ranges.this), self._cmap.rlen * _CMAP_RANGE.size)
            code_points = chain.from_iterable(
                zip(range(first, last + 1), range(start, 128), strict=False)
                for first, last, start in _CMAP_RANGE.iter_unpack(ranges)
            )
        else:
            return {}
        return {code: letter for code, value in code_points if (letter := _LETTER_BY_CODE_POINT.get(value))}

    def decode(self, code: int) -> str:
        """Return the character that MuPDF extracts for `code`, unless that is a sequence of several."""
        code_point = mupdf.ll_pdf_lookup_cmap(self._cmap, code) if self._cmap else 0
        if code_point < 0x20:
            code_point = self._fallbacks[code] if code < len(self._fallbacks) else 0
        return (
            chr(code_point) if 0 < code_point <= 0x10FFFF and code_point not in _SURROGATES else REPLACEMENT
        )

    def list_glyph_names(self) -> dict[int, str]:
        """Return the glyph names by code, from the PDF's encoding or else from the font's own."""
        return self.encoded_names or {
            code: mupdf.ll_fz_get_glyph_name2(self._font, glyph_id)
            for code, glyph_id in self.list_glyph_ids().items()
        }

    def list_glyph_ids(self) -> dict[int, int]:
        """Return the glyph IDs by code, in a font with one-byte codes."""
        glyph_ids = _view_array(self._descriptor.cid_to_gid, self._descriptor.cid_to_gid_len)[:256]
        return {code: glyph_ids[code] for code in self.codes if code < len(glyph_ids) and glyph_ids[code]}

    def load_outline(self, glyph_id: int) -> Outline | None:
        return load_outline(self._font, glyph_id)

    def get_width(self, code: int) -> int:
        """Return the width that the PDF declares, in thousandths of an em."""
        return int(mupdf.ll_pdf_lookup_hmtx(self._descriptor, code).w)

    def get_type3_width(self, code: int) -> float:
        return abs(float(mupdf.ll_fz_advance_glyph(self._font, code, 0)))

    def is_type3_dash(self, code: int) -> bool:
        """Return whether the glyph at `code` is a horizontal bar."""
        box = mupdf.ll_fz_bound_glyph(self._font, code, _IDENTITY.internal())
        return bool(box.x1 - box.x0 > 4 * (box.y1 - box.y0) > 0)

    def approximate_glyph_boxes(self) -> None:
        """Give all glyphs one box for clipping. MuPDF otherwise loads each outline only to measure it."""
        if self._font.use_glyph_bbox:
            self._exact_box = mupdf.FzRect(self._font.bbox)
            self._font.use_glyph_bbox, self._font.bbox = 0, _TYPICAL_GLYPH_BOX.internal()

    def restore_glyph_boxes(self) -> None:
        if self._exact_box is not None:
            self._font.use_glyph_bbox, self._font.bbox = 1, self._exact_box.internal()
            self._exact_box = None

    def normalize_height(self) -> None:
        """Replace the ascender and descender, which MuPDF assumes to be fractions of an em."""
        self._font.ascender, self._font.descender = 0.8, -0.2

    def override(self, characters: Mapping[int, str]) -> None:
        """Make MuPDF extract `characters`, keyed by code. Codes that map to a sequence keep it."""
        cmap = None
        for code, character in characters.items():
            code_point = ord(character)
            if not self._cmap or mupdf.ll_pdf_lookup_cmap(self._cmap, code) >= 0:
                cmap = cmap or mupdf.ll_pdf_new_cmap()
                mupdf.ll_pdf_map_range_to_range(cmap, code, code, code_point)
            elif code < len(self._fallbacks) and code_point <= 0xFFFF:
                self._fallbacks[code] = code_point
        if cmap:
            mupdf.ll_pdf_sort_cmap(cmap)
            self._push_cmap(cmap)

    def override_sequences(self, sequences: Mapping[int, str]) -> None:
        """Like `override`, for several characters a code. The binding can add those only by parsing."""
        if sequences:
            pairs = "".join(
                f"<{code:04x}><{text.encode('utf-16-be').hex()}>" for code, text in sequences.items()
            )
            source = mupdf.fz_new_buffer_from_copied_data(f"1 beginbfchar {pairs} endbfchar".encode())
            stream = mupdf.fz_open_buffer(source)
            self._push_cmap(mupdf.ll_pdf_load_cmap(stream.m_internal))

    def _push_cmap(self, cmap: Any) -> None:
        cmap.usecmap = self._cmap  # Takes over the descriptor's reference.
        self._descriptor.to_unicode = self._cmap = cmap


def _view_array(pointer: Any, length: int) -> ctypes.Array[ctypes.c_ushort]:
    """The binding cannot index a C array."""
    return (ctypes.c_ushort * length).from_address(int(pointer)) if pointer else (ctypes.c_ushort * 0)()
