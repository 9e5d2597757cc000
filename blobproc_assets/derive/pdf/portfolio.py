"""The files of a PDF portfolio, whose own pages are only a cover."""

from functools import partial

from pymupdf import mupdf

from blobproc_assets.derive.content import EmbeddedFile
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.text_normalization import normalize_line


def list_portfolio_files(pdf: PdfFile) -> list[EmbeddedFile]:
    """Return [] for an ordinary PDF, whose attachments are not part of its text."""
    if not pdf.get_catalog_object("Collection").pdf_is_dict():
        return []
    tree = mupdf.pdf_load_name_tree(pdf.document, mupdf.pdf_new_name("EmbeddedFiles"))
    files = []
    for entry in map(tree.pdf_dict_get_val, range(tree.pdf_dict_len())):
        name = entry.pdf_dict_gets("UF").pdf_to_text_string() or entry.pdf_dict_gets("F").pdf_to_text_string()
        stream = entry.pdf_dict_getp("EF/F")
        declared_type = stream.pdf_dict_gets("Subtype").pdf_to_name()
        files.append(EmbeddedFile(normalize_line(name), declared_type, partial(_load_stream, stream)))
    return files


def _load_stream(stream: mupdf.PdfObj, max_bytes: int) -> bytes | None:
    """Return None if the decoded stream exceeds `max_bytes`, without loading it into memory."""
    if mupdf.fz_skip(stream.pdf_open_stream(), max_bytes + 1) > max_bytes:
        return None
    return bytes(mupdf.fz_buffer_extract(stream.pdf_load_stream()))
