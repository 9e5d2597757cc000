"""Distinguishes errors in a document from failures of the system."""

import logging

from pymupdf import mupdf

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.text_normalization import normalize_line
from blobproc_assets.errors import BlobprocError
from blobproc_assets.models import Status

_MAX_REASON_CHARS = 500

log = logging.getLogger(__name__)


def to_document_error(error: Exception) -> DocumentError:
    """Convert a parser exception to a `DocumentError`. Re-raise `error` if it is a system failure."""
    if isinstance(error, MemoryError | OSError | ImportError | BlobprocError):
        raise error
    if isinstance(error, DocumentError):
        return DocumentError(error.status, _truncate_reason(error.reason), error.flags)
    if isinstance(error, mupdf.FzErrorBase):
        if isinstance(error, mupdf.FzErrorSystem) and "alloc" in error.m_text:
            raise MemoryError(error.m_text) from error
        return DocumentError(Status.PARSE_ERROR, _truncate_reason(error.m_text))
    log.debug("parser raised an exception", exc_info=error)  # Parsers raise arbitrary types on bad input.
    return DocumentError(Status.PARSE_ERROR, _truncate_reason(f"{type(error).__name__}: {error}"))


def _truncate_reason(reason: str) -> str:
    return normalize_line(reason[:_MAX_REASON_CHARS])
