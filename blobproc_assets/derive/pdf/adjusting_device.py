"""A device that corrects text on its way from the interpreter to MuPDF's text extraction.

MuPDF pairs the characters of an `ActualText` with glyphs, and loses or doubles some if the glyphs of a
syllable come from several fonts. It also measures gaps by the nominal font size, which in a bitmap font
may be one pixel, so that every kern becomes a space.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pymupdf import mupdf

from blobproc_assets.derive.pdf.bidi import NON_JOINER, is_mark, is_rtl_text
from blobproc_assets.derive.pdf.geometry import Box

_IGNORED = -1  # As a character, makes MuPDF skip the glyph. As a glyph, continues the previous one.
_BLACK = (0.0, 0.0, 0.0, 0.0)
_IDENTITY = mupdf.FzMatrix()


@dataclass(slots=True)
class _GlyphCluster:
    """The glyphs that one `ActualText` replaces."""

    text: str
    font: mupdf.FzFont | None = None
    matrix: mupdf.FzMatrix | None = None
    """From the space of the first glyph to the page."""
    start_em: float = 0.0
    end_em: float = 0.0

    def add_glyph(self, font: Any, matrix: mupdf.FzMatrix, advance_em: float) -> None:
        if self.matrix is None:
            self.font, self.matrix = mupdf.FzFont(mupdf.ll_fz_keep_font(font)), matrix
        origin = mupdf.fz_transform_point_xy(matrix.e, matrix.f, mupdf.fz_invert_matrix(self.matrix))
        if abs(origin.y) < 0.8:  # Later lines do not extend the first.
            self.start_em = min(self.start_em, origin.x)
            self.end_em = max(self.end_em, origin.x + advance_em)

    def iter_logical(self) -> Iterator[tuple[str, float, int]]:
        """Yield each character, its advance and its glyph.

        The first that is not a nonspacing mark, whose advance MuPDF ignores, takes the whole width.
        """
        base_index = next(
            (index for index, character in enumerate(self.text) if unicodedata.category(character) != "Mn"), 0
        )
        width_em = self.end_em - self.start_em
        for index, character in enumerate(self.text):
            is_base = index == base_index and self.text != NON_JOINER
            yield (character, width_em, 0) if is_base else (character, 0.0, _IGNORED)

    def iter_visual(self) -> Iterator[tuple[str, float, int]]:
        """Like `iter_logical`, but from the left of right-to-left text. The letters share the width."""
        letter_count = sum(not is_mark(character) for character in self.text)
        for character in reversed(self.text):
            if is_mark(character):
                yield character, 0.0, _IGNORED
            else:
                yield character, (self.end_em - self.start_em) / letter_count, 0


class AdjustingDevice(mupdf.FzDevice2):  # type: ignore[misc]
    """Forwards the visible text to `target`. `em_sizes` is that of `DocumentFonts`.

    With `keeps_paint_order`, right-to-left text stays in visual order, and an `ActualText` is put in it.
    """

    def __init__(
        self, target: mupdf.FzDevice, page_box: Box, em_sizes: Mapping[int, float], *, keeps_paint_order: bool
    ) -> None:
        super().__init__()
        self._keeps_paint_order = keeps_paint_order
        self._target, self._page_box, self._em_sizes = target, page_box, em_sizes
        self._metatexts: list[_GlyphCluster | None] = []
        self._last_text: mupdf.FzText | None = None
        self.m_internal.hints |= mupdf.FZ_DONT_DECODE_IMAGES
        self.use_virtual_fill_text()
        self.use_virtual_stroke_text()
        self.use_virtual_clip_text()
        self.use_virtual_ignore_text()
        self.use_virtual_begin_metatext()
        self.use_virtual_end_metatext()
        self.use_virtual_close_device()

    def fill_text(self, _context: Any, text: Any, transform: Any, *_paint: Any) -> None:
        if self._adjust_text(text, transform):
            self._fill_target(text, transform)

    def stroke_text(self, context: Any, text: Any, _stroke: Any, transform: Any, *_paint: Any) -> None:
        self.fill_text(context, text, transform)

    def clip_text(self, context: Any, text: Any, transform: Any, _scissor: Any) -> None:
        self.fill_text(context, text, transform)

    def ignore_text(self, _context: Any, text: Any, transform: Any) -> None:
        if self._adjust_text(text, transform):
            mupdf.ll_fz_ignore_text(self._target.m_internal, text, transform)

    def begin_metatext(self, _context: Any, kind: int, text: str | None) -> None:
        self._metatexts.append(_GlyphCluster(text or "") if kind == mupdf.FZ_METATEXT_ACTUALTEXT else None)

    def end_metatext(self, _context: Any) -> None:
        cluster = self._metatexts.pop() if self._metatexts else None
        if cluster and cluster.matrix is None and cluster.text == NON_JOINER and self._last_text:
            # Cairo paints no glyph for it. Without a width, the position is that of the previous glyph.
            cluster.add_glyph(self._last_text.m_internal.head.font, _IDENTITY, 0)
        if not cluster or cluster.matrix is None:
            return
        text, offset_em = mupdf.FzText(), cluster.start_em
        is_reversed = self._keeps_paint_order and is_rtl_text(cluster.text)
        for character, advance_em, glyph in cluster.iter_visual() if is_reversed else cluster.iter_logical():
            matrix = mupdf.fz_concat(mupdf.fz_translate(offset_em, 0), cluster.matrix)
            mupdf.fz_show_glyph_aux(
                text, cluster.font, matrix, advance_em, glyph, ord(character), 0, 0, 0, 0, 0
            )
            offset_em += advance_em if is_reversed else 0
        self._fill_target(text.m_internal, _IDENTITY.internal())

    def close_device(self, _context: Any) -> None:
        mupdf.fz_close_device(self._target)

    def _fill_target(self, text: Any, transform: Any) -> None:
        colorspace = mupdf.ll_fz_device_gray()
        parameters = mupdf.fz_default_color_params
        mupdf.ll_fz_fill_text(self._target.m_internal, text, transform, colorspace, _BLACK, 1, parameters)

    def _adjust_text(self, text: Any, transform: Any) -> bool:
        """Modify `text` in place. Return whether to forward it."""
        if self._last_text and self._last_text.m_internal.this == text.this:  # Filled, and now stroked.
            return False
        self._last_text = mupdf.FzText(mupdf.ll_fz_keep_text(text))
        clip = self._page_box & Box.from_rect(mupdf.ll_fz_device_current_scissor(self.m_internal))
        cluster = next(filter(None, self._metatexts), None)
        a, b, c, d, e, f = (getattr(transform, name) for name in "abcdef")
        span = text.head
        while span:
            matrix, items = span.trm, mupdf.FzTextSpan(span).items
            if self._keeps_paint_order and span.bidi_level:
                span.bidi_level = 0
                _reverse_marked_glyphs(list(map(items, range(span.len))))
            if em_size := self._em_sizes.get(int(span.font.this)):
                # Such a font may also be upside down, to cancel the same flip in the text matrix.
                flip = -1 if (matrix.a * matrix.d - matrix.b * matrix.c) * (a * d - b * c) > 0 else 1
                matrix.a, matrix.b = matrix.a * em_size, matrix.b * em_size
                matrix.c, matrix.d = matrix.c * em_size * flip, matrix.d * em_size * flip
            margin = mupdf.ll_fz_matrix_expansion(matrix) * mupdf.ll_fz_matrix_expansion(transform) / 2
            left, top, right, bottom = (
                clip.left - margin,
                clip.top - margin,
                clip.right + margin,
                clip.bottom + margin,
            )
            for item in map(items, range(span.len)):
                x, y = item.x, item.y
                if em_size:
                    item.adv /= em_size
                if not (left < a * x + c * y + e < right and top < b * x + d * y + f < bottom):
                    item.ucs = _IGNORED
                elif cluster and item.gid >= 0:
                    glyph_matrix = mupdf.FzMatrix(matrix.a, matrix.b, matrix.c, matrix.d, x, y)
                    cluster.add_glyph(
                        span.font, mupdf.fz_concat(glyph_matrix, mupdf.FzMatrix(transform)), item.adv
                    )
            span = span.next
        return not cluster


def _reverse_marked_glyphs(items: Sequence[Any]) -> None:
    """Put the characters of each right-to-left glyph that maps to a letter and marks in visual order."""
    starts = [index for index, item in enumerate(items) if item.gid >= 0]
    if not starts or items[0].x > items[-1].x:  # The span is painted in logical order.
        return
    for start, end in pairwise([*starts, len(items)]):
        characters = [chr(max(item.ucs, 0)) for item in items[start:end]] if end - start > 1 else []
        if characters and sum(not is_mark(character) for character in characters) == 1:
            base = items[start].gid, items[start].adv
            for item, character in zip(items[start:end], reversed(characters), strict=True):
                item.ucs = ord(character)
                item.gid, item.adv = (_IGNORED, 0) if is_mark(character) else base
