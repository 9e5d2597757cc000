"""Runs OCR on the pages that need it, and combines each result with the page's own text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.content import Content, DocumentError, ProgressCallback
from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.derive.ocr.images import PageImage
from blobproc_assets.derive.ocr.reader import OcrPage, OcrReader
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.ocr import patches, text_layers
from blobproc_assets.derive.pdf.ocr.glyph_learning import GlyphLearner
from blobproc_assets.derive.pdf.ocr.rendering import render_for_ocr
from blobproc_assets.derive.pdf.page import PageText, build_page_text, extract_page_text
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.derive.pdf.repair.line_numbers import LineNumberRemover
from blobproc_assets.derive.pdf.scan_detection import OcrAction
from blobproc_assets.derive.request import DeriveRequest

_ADDITIVE = (OcrAction.ADD, OcrAction.ADD_UNLESS_FIGURE)


class _Task(NamedTuple):
    page_index: int
    page: PageRenderer
    extracted: PageText
    action: OcrAction


class PdfOcr:
    def __init__(self, pdf: PdfFile, request: DeriveRequest, on_progress: ProgressCallback) -> None:
        assert request.ocr
        self._pdf, self._request, self._on_progress = pdf, request, on_progress
        self._max_pixels = request.ocr.max_pixels
        self._reader = OcrReader(request)
        self._layers: dict[int, text_layers.TextLayer] = {}
        self.errors: dict[int, DocumentError] = {}
        """By page index."""
        self.page_count = 0
        """The pages whose text OCR changed."""

    def read_pages(self, actions: dict[int, OcrAction]) -> Iterator[tuple[int, PageText]]:
        """Yield the index and new text of each page in `actions`, unless it is added to `errors`."""
        remaining_actions = dict(actions)
        if not self._request.force_ocr:
            garbled_indexes = [index for index, action in actions.items() if action is OcrAction.REPLACE]
            for index, page_text in self._decode_garbled_pages(garbled_indexes):
                del remaining_actions[index]
                yield index, page_text
        for task, result in self._reader.read_pages(self._render_pages(remaining_actions)):
            if isinstance(result, DocumentError):
                self.errors[task.page_index] = result
                continue
            with self._record_errors(task.page_index):
                yield task.page_index, self._combine_texts(task, result)

    def annotate_content(self, content: Content) -> Content:
        """Return `content` with the OCR flag, the producer and, on request, the searchable PDF."""
        content = self._reader.annotate_content(content)
        if not self._layers:
            return content
        try:
            copy = text_layers.build_searchable_pdf(self._pdf.data, self._layers)
        except Exception as error:  # The text is still valid without the searchable PDF.
            warning = f"cannot build the searchable PDF: {to_document_error(error)}"
            return replace(content, warnings=(*content.warnings, warning))
        return replace(content, searchable_pdf=copy)

    def _decode_garbled_pages(self, indexes: Sequence[int]) -> Iterator[tuple[int, PageText]]:
        learner, line_numbers = GlyphLearner(), LineNumberRemover()
        for index in indexes:
            with self._record_errors(index):
                learner.select_samples(self._load_page(index))
        if not learner.learn_glyphs(self._reader, self._max_pixels):
            return
        for index in indexes:
            with self._record_errors(index):
                if editor := learner.decode_page(page := self._load_page(index)):
                    self.page_count += 1
                    page_text = build_page_text(page, editor, line_numbers)
                    if self._request.requires_searchable_pdf:
                        self._layers[index] = text_layers.build_text_layer(editor, page.bounds)
                    yield index, page_text._replace(ocr_action=OcrAction.NONE)

    def _render_pages(self, actions: dict[int, OcrAction]) -> Iterable[tuple[_Task, PageImage]]:
        line_numbers = LineNumberRemover()
        for index, action in actions.items():
            with self._record_errors(index):
                page = self._load_page(index)
                extracted = extract_page_text(page, line_numbers)
                image = render_for_ocr(
                    page, extracted.stext if action in _ADDITIVE else None, self._max_pixels
                )
                if action is OcrAction.PATCH:
                    image = patches.mask_readable_lines(image, page, extracted)
                yield _Task(index, page, extracted, action), image

    def _combine_texts(self, task: _Task, ocr_page: OcrPage) -> PageText:
        index, page, extracted, action = task
        if action is OcrAction.PATCH:
            self.page_count += 1
            return patches.replace_unmapped_words(page, extracted, ocr_page)
        is_additive = action in _ADDITIVE
        # Low-confidence OCR output does not replace extracted text, even if that is garbled.
        if not ocr_page.text.strip() or not (
            ocr_page.is_confident or is_additive or self._request.force_ocr or not extracted.text.strip()
        ):
            return extracted._replace(ocr_action=OcrAction.NONE)
        self.page_count += 1
        if self._request.requires_searchable_pdf:
            self._layers[index] = text_layers.TextLayer(
                ocr_page.text_layer, ocr_page.rotation, not is_additive
            )
        text = f"{ocr_page.text}\n{extracted.text}" if is_additive else ocr_page.text
        stext = text_layers.extract_structured_text(ocr_page)
        return PageText(text, stext, extracted.links, is_damaged=extracted.is_damaged)

    def _load_page(self, index: int) -> PageRenderer:
        self._on_progress("ocr", index + 1)
        return self._pdf.load_page(index)

    @contextmanager
    def _record_errors(self, index: int) -> Iterator[None]:
        try:
            yield
        except mupdf.FzErrorBase as error:
            self.errors[index] = to_document_error(error)
