"""Detects a document's media type from its content, its declared type or its file name."""

import mimetypes
import re
from pathlib import Path

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.models import HTML_TYPES, MAIL_TYPE, PDF_TYPE, TEXT_TYPES, Status

OFFICE_TYPES = {
    "doc": "application/msword",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "epub": "application/epub+zip",
    "odp": "application/vnd.oasis.opendocument.presentation",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "odt": "application/vnd.oasis.opendocument.text",
    "ppt": "application/vnd.ms-powerpoint",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "rtf": "application/rtf",
    "xls": "application/vnd.ms-excel",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
"""Keyed by anydoc's format names, except `xls`, which anydoc reports as `xlsx`."""
ZIP_TYPE, OLE_TYPE = "application/zip", "application/x-ole-storage"

_SIGNATURES = {
    rb"%PDF-": PDF_TYPE,
    rb"PK\x03\x04": ZIP_TYPE,
    rb"\xd0\xcf\x11\xe0": OLE_TYPE,
    rb"\{\\rtf": OFFICE_TYPES["rtf"],
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"II[*+]\0|MM\0[*+]": "image/tiff",
    rb"GIF8[79]a": "image/gif",
    rb"BM.{4}\0{4}": "image/bmp",
    rb"RIFF.{4}WEBP": "image/webp",
    rb"\0\0\0\x0cjP  ": "image/jp2",
    rb"\x1f\x8b\x08": "application/gzip",
}
IMAGE_TYPES = tuple(name for name in _SIGNATURES.values() if name.startswith("image/"))

PREFIX_BYTES = 4096
_MAIL_HEADERS = b"received|return-path|from|message-id|mime-version|delivered-to"
_PREFIX_PATTERNS = {
    rb"%PDF-": PDF_TYPE,
    rb"(?is)\s*(<[?!].*?>\s*)?<(!doctype html|html|head|body)\b": "text/html",
    rb"(?i)(from .*\n)?(%b): .*\n([\w-]+:|[ \t])" % _MAIL_HEADERS: MAIL_TYPE,
    rb"\xff\xfe<\0|\xfe\xff\0<": "text/html",
    rb"\xff\xfe|\xfe\xff|[^\x00-\x08\x0e-\x1a]+\Z": "text/plain",
}
_HTML = re.compile(rb"<(!doctype html|html|head|body)\b", re.IGNORECASE)
_PDF_HEADER = re.compile(rb"%PDF-\d\.\d")
_FIRST_OBJECT = re.compile(rb"\d\s+obj\b")
# anydoc does not detect the subtypes `text-web`, which LibreOffice gives converted HTML, and `text-master`.
_ODF_TEXT_ENTRY, _ZIP_HEADER_BYTES = f"mimetype{OFFICE_TYPES['odt']}".encode(), 30
_ORDINARY_JUNK_BYTES, _MAX_JUNK_BYTES = 1024, 64 * 1024


def guess_type_from_name(name: str) -> str:
    return mimetypes.guess_type(f"file{Path(name).suffix}")[0] or ""


def guess_type_from_prefix(prefix: bytes) -> str:
    """Guess the media type of a document without a declared type. Return "" if `prefix` is binary."""
    prefix = prefix.removeprefix(b"\xef\xbb\xbf")
    return next((name for pattern, name in _PREFIX_PATTERNS.items() if re.match(pattern, prefix)), "")


def detect_media_type(data: bytes, declared_type: str) -> str:
    """Detect the media type by signature. `declared_type` applies only to formats without one."""
    declared_media_type = declared_type.partition(";")[0].strip().lower()
    detected_type = next(
        (name for pattern, name in _SIGNATURES.items() if re.match(pattern, data, re.DOTALL)), ""
    )
    if detected_type == PDF_TYPE or (
        not detected_type and declared_media_type != MAIL_TYPE and _is_pdf_after_junk(data)
    ):
        return PDF_TYPE
    if not data:
        raise DocumentError(Status.NOT_PDF, "the file is empty")
    if detected_type in (ZIP_TYPE, OLE_TYPE):
        detected_type = _detect_office_type(data, detected_type)
    if (
        detected_type == ZIP_TYPE and declared_media_type in OFFICE_TYPES.values()
    ):  # the reader reports the damage
        return declared_media_type
    if detected_type and declared_media_type != PDF_TYPE:
        return detected_type
    if declared_media_type in (*HTML_TYPES, MAIL_TYPE, *TEXT_TYPES):
        return declared_media_type
    description = detected_type or ("an HTML page" if _HTML.search(data, 0, 4096) else "of no known format")
    raise DocumentError(Status.NOT_PDF, f"the file is {description}, not a PDF")


def _is_pdf_after_junk(data: bytes) -> bool:
    header = _PDF_HEADER.search(data, 0, _MAX_JUNK_BYTES)
    if not (header and _FIRST_OBJECT.search(data, header.end(), header.end() + 1024)):
        return False
    # An HTML page that quotes a PDF header has no `startxref` at its end.
    is_plain_junk = header.start() < _ORDINARY_JUNK_BYTES and not _HTML.search(data, 0, header.start())
    return is_plain_junk or b"startxref" in data[-1024:]


def _detect_office_type(data: bytes, container: str) -> str:
    import anydoc

    name = "odt" if data.startswith(_ODF_TEXT_ENTRY, _ZIP_HEADER_BYTES) else anydoc.format_from_bytes(data)
    return OFFICE_TYPES.get("xls" if name == "xlsx" and container == OLE_TYPE else str(name), container)
