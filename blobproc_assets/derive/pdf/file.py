"""Opens a PDF, or raises a `DocumentError` that names the cause."""

import re
from functools import cached_property

from pymupdf import mupdf

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.derive.pdf.fonts.document_fonts import DocumentFonts
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.models import Flag, Status

_HEADER_WINDOW = 1024  # How far into a file MuPDF looks for `%PDF-`.
_OBJECT_START = re.compile(rb"\d\s{1,4}obj\b")


class PdfFile:
    """An open PDF that has pages, decrypted with `password` if it needs one."""

    def __init__(self, data: bytes, password: str = "") -> None:
        header_offset = data.find(b"%PDF-")
        self.data = data[header_offset:] if header_offset > _HEADER_WINDOW - 8 else data
        try:
            self.document = self._open_document()
            is_locked = mupdf.pdf_needs_password(self.document)
            if is_locked and not mupdf.pdf_authenticate_password(self.document, password):
                reason = "the PDF password is wrong" if password else "the PDF needs a password"
                raise DocumentError(Status.ENCRYPTED, reason)
            self.page_count: int = mupdf.pdf_count_pages(self.document)
        except mupdf.FzErrorBase as error:
            raise self._build_parse_error(to_document_error(error).reason) from error
        self._fonts = DocumentFonts(self.document)
        if self.page_count <= 0:
            if Flag.TRUNCATED in self.flags or not self.get_catalog_object("Pages").pdf_is_dict():
                raise self._build_parse_error("the page tree is missing")
            raise DocumentError(Status.EMPTY_PDF, "the PDF has no pages", self.flags)

    @property
    def flags(self) -> frozenset[Flag]:
        """Can change while pages are parsed: MuPDF repairs a file at the first bad offset it reads."""
        if not mupdf.pdf_was_repaired(self.document):
            return frozenset()
        return frozenset({Flag.REPAIRED, Flag.TRUNCATED} if self._is_truncated else {Flag.REPAIRED})

    @property
    def is_dynamic_form(self) -> bool:
        """Whether the content is in an XFA form that the viewer lays out, instead of on the pages."""
        if not self.get_catalog_object("AcroForm/XFA").m_internal:
            return False
        has_fields = self.get_catalog_object("AcroForm/Fields").pdf_array_len() > 0
        return bool(self.get_catalog_object("NeedsRendering").pdf_to_bool()) or not has_fields

    def load_page(self, index: int) -> PageRenderer:
        return PageRenderer(mupdf.pdf_load_page(self.document, index), self._fonts)

    def get_trailer_object(self, path: str) -> mupdf.PdfObj:
        """Return the object at `path`, such as `Info/Title`, or a null object if it is missing."""
        return mupdf.pdf_dict_getp(mupdf.pdf_trailer(self.document), path)

    def get_catalog_object(self, path: str) -> mupdf.PdfObj:
        return self.get_trailer_object(f"Root/{path}")

    @cached_property
    def _is_truncated(self) -> bool:
        """Whether objects follow the last `%%EOF` marker, or there is no marker."""
        return bool(_OBJECT_START.search(self.data, self.data.rfind(b"%%EOF") + 1))

    def _open_document(self) -> mupdf.PdfDocument:
        try:
            return self._open_prefix(len(self.data))
        except mupdf.FzErrorBase as error:
            if "encryption" in error.m_text:  # By certificate, or by a vendor's rights management.
                raise DocumentError(
                    Status.ENCRYPTED, f"the PDF uses unsupported encryption: {to_document_error(error)}"
                ) from error
            if not self._is_truncated:
                raise
        # Repair fails on a file that ends inside a dictionary, so drop the incomplete last object.
        return self._open_prefix(self.data.rfind(b"endobj") + len(b"endobj"))

    def _open_prefix(self, size: int) -> mupdf.PdfDocument:
        # MuPDF does not copy the buffer, so `self.data` must outlive the document.
        stream = mupdf.fz_open_memory(mupdf.python_buffer_data(self.data), min(size, len(self.data)))
        return mupdf.PdfDocument(stream)

    def _build_parse_error(self, cause: str) -> DocumentError:
        if self._is_truncated:
            return DocumentError(
                Status.PARSE_ERROR, f"the PDF is truncated: {cause}", frozenset({Flag.TRUNCATED})
            )
        return DocumentError(Status.PARSE_ERROR, f"the PDF cannot be parsed: {cause}")
