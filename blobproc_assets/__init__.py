"""Receive PDFs, spool them by SHA1, and derive text, Markdown, a thumbnail and TEI into S3."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blobproc_assets.bulk_library import process_documents
    from blobproc_assets.derive.tei.references.citation import Citation, parse_citation
    from blobproc_assets.library import ProcessedPdf, process_pdf

__all__ = ["Citation", "ProcessedPdf", "parse_citation", "process_documents", "process_pdf"]

_MODULE_BY_NAME = {
    "Citation": "derive.tei.references.citation",
    "parse_citation": "derive.tei.references.citation",
    "process_documents": "bulk_library",
}


def __getattr__(name: str) -> object:
    """Import a name on first use, since every process imports this package and PyMuPDF is slow to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME.get(name, 'library')}"), name)
