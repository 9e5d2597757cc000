"""Runs one page through MuPDF's text and draw devices."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache

from PIL import Image
from pymupdf import mupdf

from blobproc_assets.derive.pdf.adjusting_device import AdjustingDevice
from blobproc_assets.derive.pdf.bidi import may_contain_rtl, may_omit_non_joiners, reorder_rtl_lines
from blobproc_assets.derive.pdf.fonts.document_fonts import DocumentFonts, FontTraits
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.line_merging import merge_line_fragments, move_leading_marks
from blobproc_assets.derive.pdf.text_output import print_plain_text
from blobproc_assets.derive.pdf.vectors import record_vectors

_IDENTITY = mupdf.FzMatrix()
_GRAPHICS_OPERATORS = ("op_Do_image", "op_sh", "op_sc_shade", "op_gs_SMask")
# MuPDF decomposes all Arabic presentation forms, and emits uninitialized memory for those, such as the
# ornate parentheses, that have no decomposition.
_INDIVISIBLE_FORM = re.compile("[\ufb1e\ufbb2-\ufbd2\ufd3e-\ufd4f\ufdc8-\ufdcf\ufdfd-\ufdff\ufe73]")
_UNSTABLE_CHARACTER = re.compile(r"[\s\u0627\u0644\u0653-\u0655]")
_get_stext_options = cache(mupdf.FzStextOptions)


class PageRenderer:
    """Uses no display list: it would save interpreting page one twice, but drops spaces from the text."""

    def __init__(self, page: mupdf.PdfPage, fonts: DocumentFonts) -> None:
        self.page, self._fonts = page, fonts
        self._rectangle = mupdf.pdf_bound_page(page, mupdf.FZ_CROP_BOX)
        self._cookie = mupdf.FzCookie()
        self._pending_vectors: mupdf.FzStextPage | None = None

    @property
    def bounds(self) -> Box:
        """The displayed page box in points, after cropping and rotation."""
        return Box.from_rect(self._rectangle)

    @property
    def had_errors(self) -> bool:
        return bool(self._cookie.errors())

    def prepare_fonts(self) -> FontTraits:
        """Call before `extract`, to correct the Unicode maps of the page's fonts."""
        return self._fonts.prepare_page(self.page)

    def request_vectors(self) -> mupdf.FzStextPage:
        """Return an empty page, to which the next extraction adds the vector graphics."""
        self._pending_vectors = mupdf.FzStextPage(self._rectangle)
        return self._pending_vectors

    def extract(self, flags: int = 0) -> tuple[mupdf.FzStextPage, str]:
        """Return the structured text and the plain text, without glyphs that are cropped or clipped."""
        return self._extract_in_logical_order(self._extract_clipped, flags)

    def extract_adjusted(self, flags: int = 0) -> tuple[mupdf.FzStextPage, str]:
        """Like `extract`, but through an `AdjustingDevice`, which is several times slower."""
        return self._extract_in_logical_order(self._extract_through_adjuster, flags)

    def _extract_in_logical_order(
        self, extract: Callable[[int], tuple[mupdf.FzStextPage, str]], flags: int
    ) -> tuple[mupdf.FzStextPage, str]:
        stext, text = extract(flags)
        # A caller that requests the images does not read the text.
        if not may_contain_rtl(text) or flags & mupdf.FZ_STEXT_PRESERVE_IMAGES:
            return stext, text
        probe_flags = flags | mupdf.FZ_STEXT_PRESERVE_LIGATURES | mupdf.FZ_STEXT_IGNORE_ACTUALTEXT
        _, painted_text = self._extract_clipped(probe_flags)
        if _INDIVISIBLE_FORM.search(painted_text):
            flags |= mupdf.FZ_STEXT_PRESERVE_LIGATURES
        # MuPDF loses, doubles and misplaces the letters and marks of a right-to-left `ActualText`.
        is_paint_order = _fold_ligatures(painted_text) != _fold_ligatures(text) or may_omit_non_joiners(
            stext, text
        )
        if is_paint_order:
            stext, _ = self._extract_through_adjuster(flags, keeps_paint_order=True)
            move_leading_marks(stext)
        merge_line_fragments(stext)
        reorder_rtl_lines(stext, is_paint_order=is_paint_order)
        return stext, print_plain_text(stext)

    def _extract_clipped(self, flags: int) -> tuple[mupdf.FzStextPage, str]:
        stext = mupdf.FzStextPage(self._rectangle)
        device = mupdf.fz_new_stext_device(stext, _get_stext_options(flags | mupdf.FZ_STEXT_CLIP))
        return self._extract_with_device(
            device, stext, needs_graphics=bool(flags & mupdf.FZ_STEXT_PRESERVE_IMAGES)
        )

    def _extract_through_adjuster(
        self, flags: int, *, keeps_paint_order: bool = False
    ) -> tuple[mupdf.FzStextPage, str]:
        stext = mupdf.FzStextPage(self._rectangle)
        device = AdjustingDevice(
            mupdf.fz_new_stext_device(stext, _get_stext_options(flags)),
            self.bounds,
            self._fonts.em_sizes,
            keeps_paint_order=keeps_paint_order,
        )
        return self._extract_with_device(device, stext)

    def _extract_with_device(
        self, device: mupdf.FzDevice, stext: mupdf.FzStextPage, *, needs_graphics: bool = False
    ) -> tuple[mupdf.FzStextPage, str]:
        vectors, self._pending_vectors = self._pending_vectors, None
        try:
            with nullcontext(device) if vectors is None else record_vectors(vectors, device) as target:
                self._run_contents(target, needs_graphics=needs_graphics)
            if self.page.m_internal.annots:
                mupdf.pdf_run_page_annots(self.page, device, _IDENTITY, self._cookie)
            if self.page.m_internal.widgets:
                # A field clips a long value, which a viewer lets the reader scroll. So use a device that
                # does not clip, and close only that one: closing finishes the page, and must happen once.
                device.m_internal.close_device = None
                device = mupdf.fz_new_stext_device(stext, _get_stext_options(0))
                mupdf.pdf_run_page_widgets(self.page, device, _IDENTITY, self._cookie)
        finally:
            mupdf.fz_close_device(device)
        return stext, print_plain_text(stext)

    def render(self, scale: float, *, greyscale: bool = False) -> Image.Image:
        """Render directly at the final size, so that memory use does not depend on the page size."""
        self._fonts.restore_glyph_boxes()
        bounds = self.bounds
        size = max(round(bounds.width * scale), 1), max(round(bounds.height * scale), 1)
        colorspace = mupdf.fz_device_gray() if greyscale else mupdf.fz_device_rgb()
        pixmap = mupdf.fz_new_pixmap(colorspace, *size, mupdf.FzSeparations(), 0)
        mupdf.fz_clear_pixmap_with_value(pixmap, 255)
        transform = mupdf.fz_scale(size[0] / bounds.width, size[1] / bounds.height)
        device = mupdf.fz_new_draw_device(_IDENTITY, pixmap)
        try:
            mupdf.pdf_run_page(self.page, device, transform, self._cookie)
        finally:
            mupdf.fz_close_device(device)
        return Image.frombytes("L" if greyscale else "RGB", size, mupdf.fz_pixmap_samples_memoryview(pixmap))

    def _run_contents(self, device: mupdf.FzDevice, *, needs_graphics: bool) -> None:
        """Like `pdf_run_page_contents`, which always loads images, shadings and soft masks."""
        page, cookie = self.page.m_internal, self._cookie.m_internal
        mupdf.ll_pdf_page_transform(page, None, transform := mupdf.fz_matrix())
        struct_parent = mupdf.ll_pdf_to_int_default(mupdf.ll_pdf_dict_gets(page.obj, "StructParents"), -1)
        processor = mupdf.ll_pdf_new_run_processor(
            page.doc, device.m_internal, transform, struct_parent, "View", None, None, cookie, None, None
        )
        try:
            if not needs_graphics:
                for operator in _GRAPHICS_OPERATORS:
                    setattr(processor, operator, None)
            resources, contents = mupdf.ll_pdf_page_resources(page), mupdf.ll_pdf_page_contents(page)
            mupdf.ll_pdf_drop_obj(
                mupdf.ll_pdf_process_contents(processor, page.doc, resources, contents, cookie)
            )
            mupdf.ll_pdf_close_processor(processor)
        finally:
            mupdf.ll_pdf_drop_processor(processor)


def _fold_ligatures(text: str) -> str:
    """Decompose ligatures. Omit what that changes: inferred spaces, and the order of lam and alef."""
    return _UNSTABLE_CHARACTER.sub("", unicodedata.normalize("NFKD", text))
