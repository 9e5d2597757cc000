"""The single pass over the pages of a PDF, which produces text, links and the layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, cast

from pymupdf import mupdf

from blobproc_assets.derive.content import Content, DocumentError, ProgressCallback
from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.derive.garbled_text import GARBLED_THRESHOLD
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.form_values import find_value_labels
from blobproc_assets.derive.pdf.page import PageText, extract_page_text
from blobproc_assets.derive.pdf.portfolio import list_portfolio_files
from blobproc_assets.derive.pdf.repair.line_numbers import LineNumberRemover
from blobproc_assets.derive.pdf.scan_detection import OcrAction
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.derive.tei.model import TITLE_PAGE_COUNT
from blobproc_assets.models import Asset, Figures, Flag, Status

if TYPE_CHECKING:
    from blobproc_assets.derive.layout.lines import PageLayout
    from blobproc_assets.derive.pdf.ocr.document import PdfOcr

_LAYOUT_ASSETS = frozenset({Asset.TEI, Asset.MARKDOWN})
_READABLE = (OcrAction.NONE, OcrAction.PATCH)
_PAGE_FLAGS = (Flag.UNMAPPED_GLYPHS, Flag.GUESSED_CHARACTERS, Flag.LINE_NUMBERS_REMOVED)


@dataclass
class PdfReader:
    pdf: PdfFile
    request: DeriveRequest
    on_progress: ProgressCallback
    _front_pages: dict[int, mupdf.FzStextPage] = field(default_factory=dict)
    """By page number. Unless an asset needs the layout, only title detection does."""
    _layouts: dict[int, PageLayout] = field(default_factory=dict)
    _layout_error: Exception | None = None
    _page_errors: list[DocumentError] = field(default_factory=list)
    _line_numbers: LineNumberRemover = field(default_factory=LineNumberRemover)

    def read(self) -> Content:
        pages = [self._read_page(index) for index in range(self.pdf.page_count)]
        is_truncated = Flag.TRUNCATED in self.pdf.flags
        ocr = self._run_ocr(pages) if self.request.ocr and not is_truncated else None
        damaged_pages = [
            number
            for number, page in enumerate(pages, 1)
            if page.is_damaged or (is_truncated and not page.text)
        ]
        garbled_pages = [
            number for number, page in enumerate(pages, 1) if page.garbled_score >= GARBLED_THRESHOLD
        ]
        readable_count = sum(bool(page.text.strip()) and page.ocr_action in _READABLE for page in pages)
        ocr_candidates = _list_ocr_candidates(pages, readable_count)
        pending_ocr = [] if is_truncated or self.request.ocr else ocr_candidates
        pages_by_flag = {
            Flag.DAMAGED_PAGES: damaged_pages,
            Flag.GARBLED: garbled_pages,
            Flag.NEEDS_OCR: pending_ocr,
        }
        for flag in _PAGE_FLAGS:
            pages_by_flag[flag] = [number for number, page in enumerate(pages, 1) if flag in page.flags]
        flags = self.pdf.flags | {flag for flag, numbers in pages_by_flag.items() if numbers}
        if not readable_count and not pending_ocr:
            self._raise_if_unreadable(flags, all_damaged=len(damaged_pages) == len(pages))
        warnings = [
            *(["the PDF is truncated"] if is_truncated else []),
            *(
                f"{flag}: {_format_page_numbers(numbers, len(pages))}"
                for flag, numbers in pages_by_flag.items()
                if numbers
            ),
            *(error.reason for error in self._page_errors[:1]),
        ]
        figures = {
            "damaged_pages": len(damaged_pages),
            "ocr_pages": ocr.page_count if ocr else len(pending_ocr),
            "garbled_score": round(sum(page.garbled_score for page in pages) / len(pages), 3),
        }
        content = Content(
            pages=[page.text for page in pages],
            links=frozenset(link for page in pages for link in page.links),
            flags=flags,
            warnings=tuple(warnings),
            figures=cast(Figures, {name: value for name, value in figures.items() if value}),
            needs_ocr=sum(pages[number - 1].ocr_action not in _READABLE for number in pending_ocr)
            > readable_count,
            embedded=list_portfolio_files(self.pdf),
        )
        return ocr.annotate_content(content) if ocr else content

    def get_layouts(self) -> Sequence[PageLayout]:
        """Return the layout of every page. Requires a prior `read` for one of `_LAYOUT_ASSETS`."""
        if self._layout_error:
            raise self._layout_error
        return list(self._layouts.values())

    def iter_front_layouts(self) -> Iterator[PageLayout]:
        """Yield the layouts of the pages that may contain the title. Requires a prior `read`."""
        from blobproc_assets.derive.layout.lines import read_page

        if self._layouts:
            return islice(self._layouts.values(), TITLE_PAGE_COUNT)
        return (read_page(stext, number) for number, stext in self._front_pages.items())

    def _read_page(self, index: int) -> PageText:
        self.on_progress("text", index + 1)
        try:
            page = self.pdf.load_page(index)
            vectors = page.request_vectors() if self.request.assets & _LAYOUT_ASSETS else None
            result = extract_page_text(page, self._line_numbers)
            if index == 0 and self.pdf.is_dynamic_form:
                from blobproc_assets.derive.pdf.xfa import add_xfa_content

                result = add_xfa_content(self.pdf, result)
            value_labels = None if vectors is None else find_value_labels(page.page, result.stext)
        except mupdf.FzErrorBase as error:
            self._add_page_error(index, Status.PARSE_ERROR, str(to_document_error(error)))
            return PageText("", is_damaged=True)
        return self._consume_structured_text(index, result, vectors, value_labels)

    def _consume_structured_text(
        self,
        index: int,
        result: PageText,
        vectors: mupdf.FzStextPage | None = None,
        value_labels: dict[int, int] | None = None,
    ) -> PageText:
        """Return `result` without its structured text, which uses about 100 bytes per character."""
        if result.stext and self.request.assets & _LAYOUT_ASSETS:
            self._store_layout(result.stext, index + 1, vectors, value_labels)
        elif result.stext and index < TITLE_PAGE_COUNT:
            self._front_pages[index + 1] = result.stext
        return result._replace(stext=None)

    def _store_layout(
        self,
        stext: mupdf.FzStextPage,
        number: int,
        vectors: mupdf.FzStextPage | None,
        value_labels: dict[int, int] | None,
    ) -> None:
        from blobproc_assets.derive.layout.pages import move_form_values, read_page_layout

        try:
            layout = read_page_layout(stext, number, vectors)
            self._layouts[number] = move_form_values(layout, value_labels) if value_labels else layout
        except Exception as error:  # A layout error must not fail the text.
            self._layout_error = error

    def _run_ocr(self, pages: list[PageText]) -> PdfOcr | None:
        """Replace the members of `pages` that need OCR. Return None if there are none."""
        actions = {
            index: OcrAction.REPLACE if self.request.force_ocr else page.ocr_action
            for index, page in enumerate(pages)
            if self.request.force_ocr or page.ocr_action is not OcrAction.NONE
        }
        if not actions:
            return None
        from blobproc_assets.derive.pdf.ocr.document import PdfOcr

        ocr = PdfOcr(self.pdf, self.request, self.on_progress)
        for index, page in ocr.read_pages(actions):
            pages[index] = self._consume_structured_text(index, page)
        for index, error in sorted(ocr.errors.items()):
            self._add_page_error(index, error.status, error.reason)
            pages[index] = pages[index]._replace(is_damaged=True)
        return ocr

    def _add_page_error(self, index: int, status: Status, reason: str) -> None:
        self._page_errors.append(DocumentError(status, f"page {index + 1}: {reason}"))

    def _raise_if_unreadable(self, flags: frozenset[Flag], *, all_damaged: bool) -> None:
        if Flag.TRUNCATED in flags:
            raise DocumentError(Status.PARSE_ERROR, "the PDF is truncated and contains no text", flags)
        if self._page_errors:
            raise DocumentError(self._page_errors[0].status, self._page_errors[0].reason, flags)
        if all_damaged:
            raise DocumentError(Status.PARSE_ERROR, "every page is damaged and contains no text", flags)


def _list_ocr_candidates(pages: Sequence[PageText], readable_count: int) -> list[int]:
    """Return the numbers of the pages that need OCR."""
    skipped_actions = {OcrAction.NONE}
    if readable_count > sum(page.ocr_action not in _READABLE for page in pages):
        skipped_actions.add(OcrAction.ADD_UNLESS_FIGURE)
    return [number for number, page in enumerate(pages, 1) if page.ocr_action not in skipped_actions]


def _format_page_numbers(numbers: Sequence[int], page_count: int) -> str:
    number_list = ", ".join(map(str, numbers[:8])) + (", ..." if len(numbers) > 8 else "")
    return f"{len(numbers)} of {page_count} pages ({number_list})"
