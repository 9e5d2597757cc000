"""Reads a PDF's document properties, with the key names of `pdfinfo` and `pdfcpu`."""

import re
from collections.abc import Iterator
from typing import Any

from pymupdf import mupdf

from blobproc_assets.derive.pdf.dates import to_iso_date
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.xmp import get_xmp_text, load_xmp_bytes
from blobproc_assets.derive.text_normalization import normalize_line

_MAX_VALUE_CHARS = 4000
_MAX_OUTLINE_ENTRIES = 2000
_TEXT_KEYS = ("Title", "Subject", "Keywords", "Author", "Creator", "Producer")
_STANDARD_KEYS = {*_TEXT_KEYS, "CreationDate", "ModDate", "Trapped"}
_PAPER_SIZES = {"letter": (612, 792), "A3": (842, 1191), "A4": (595, 842), "A5": (420, 595)}
_STANDARD = re.compile(rb"pdf(a|ua)id:part(?:>|=[\"'])\s*(\d)")
_CONFORMANCE = re.compile(rb"pdfaid:conformance(?:>|=[\"'])\s*(\w)")


def get_info_text(pdf: PdfFile, key: str) -> str:
    return _decode_text(pdf.get_trailer_object(f"Info/{key}"))


def get_pdfextra(pdf: PdfFile) -> dict[str, Any]:
    width, height, _ = _get_page_geometry(pdf, 0)
    return _drop_empty_fields(
        page0height=height,
        page0width=width,
        page_count=pdf.page_count,
        pdf_version=_get_pdf_version(pdf),
    )


def get_pdfinfo(pdf: PdfFile, file_size: int) -> dict[str, Any]:
    width, height, rotation = _get_page_geometry(pdf, 0)
    info = pdf.get_trailer_object("Info")
    keys = (info.pdf_dict_get_key(index).pdf_to_name() for index in range(info.pdf_dict_len()))
    return _drop_empty_fields(
        **{key.lower(): get_info_text(pdf, key) for key in _TEXT_KEYS},
        creation_date=_get_date(pdf, "CreationDate", "xmp:CreateDate"),
        mod_date=_get_date(pdf, "ModDate", "xmp:ModifyDate"),
        custom_metadata=any(key not in _STANDARD_KEYS for key in keys),
        metadata_stream=bool(pdf.get_catalog_object("Metadata").pdf_is_stream()),
        tagged=bool(pdf.get_catalog_object("MarkInfo/Marked").pdf_to_bool()),
        user_properties=bool(pdf.get_catalog_object("MarkInfo/UserProperties").pdf_to_bool()),
        suspects=bool(pdf.get_catalog_object("MarkInfo/Suspects").pdf_to_bool()),
        form=_get_form_type(pdf),
        javascript=bool(
            pdf.get_catalog_object("Names/JavaScript").pdf_is_dict()
            or pdf.get_catalog_object("OpenAction/JS").m_internal
        ),
        pages=pdf.page_count,
        encrypted=bool(pdf.get_trailer_object("Encrypt").pdf_is_dict()),
        page_size=_format_page_size(width, height),
        page_rot=rotation,
        filesize=file_size,
        optimized=b"/Linearized" in pdf.data[:1024],
        pdf_version=_get_pdf_version(pdf),
        **_get_standard_fields(pdf),
    )


def get_pdfcpu_info(pdf: PdfFile) -> dict[str, Any]:
    """Return the fields of `pdfcpu info` that do not require reading every object."""
    sizes = dict.fromkeys(_get_page_geometry(pdf, index)[:2] for index in range(pdf.page_count))
    return _drop_empty_fields(
        **{key.lower(): get_info_text(pdf, key) for key in _TEXT_KEYS if key != "Keywords"},
        keywords=list(filter(None, re.split(r"\s*[,;]\s*", get_info_text(pdf, "Keywords")))),
        version=_get_pdf_version(pdf),
        pageCount=pdf.page_count,
        pageSizes=[{"width": width, "height": height} for width, height in sizes if width],
        unit="points",
        creationDate=get_info_text(pdf, "CreationDate"),
        modificationDate=get_info_text(pdf, "ModDate"),
        pageMode=normalize_line(pdf.get_catalog_object("PageMode").pdf_to_name()),
        permissions=pdf.get_trailer_object("Encrypt/P").pdf_to_int(),
        tagged=bool(pdf.get_catalog_object("MarkInfo/Marked").pdf_to_bool()),
        hybrid=bool(pdf.get_trailer_object("XRefStm").pdf_is_int()),
        linearized=b"/Linearized" in pdf.data[:1024],
        usingXRefStreams=pdf.get_trailer_object("Type").pdf_to_name() == "XRef",
        form=pdf.get_catalog_object("AcroForm/Fields").pdf_array_len() > 0,
        signatures=bool(pdf.get_catalog_object("AcroForm/SigFlags").pdf_to_int() & 1),
        appendOnly=bool(pdf.get_catalog_object("AcroForm/SigFlags").pdf_to_int() & 2),
        bookmarks=bool(pdf.get_catalog_object("Outlines/First").pdf_is_dict()),
        names=bool(pdf.get_catalog_object("Names").pdf_is_dict()),
        encrypted=bool(pdf.get_trailer_object("Encrypt").pdf_is_dict()),
    )


def iter_outline(pdf: PdfFile) -> Iterator[tuple[int, str, int]]:
    """Yield (level, title, page) for each bookmark. The page is 0, as resolving destinations is slow."""
    stack = [(1, pdf.get_catalog_object("Outlines/First"))]
    seen: set[int] = set()
    while stack and len(seen) < _MAX_OUTLINE_ENTRIES:
        level, entry = stack.pop()
        if entry.pdf_is_dict() and entry.pdf_to_num() not in seen:
            seen.add(entry.pdf_to_num())
            yield level, _decode_text(entry.pdf_dict_gets("Title")), 0
            stack += [(level, entry.pdf_dict_gets("Next")), (level + 1, entry.pdf_dict_gets("First"))]


def _drop_empty_fields(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _decode_text(value: mupdf.PdfObj) -> str:
    return normalize_line(value.pdf_to_text_string()[:_MAX_VALUE_CHARS])


def _get_pdf_version(pdf: PdfFile) -> str:
    return "{}.{}".format(*divmod(mupdf.pdf_version(pdf.document), 10))


def _get_page_geometry(pdf: PdfFile, index: int) -> tuple[float, float, int]:
    """Return the unrotated crop box width and height and the rotation, or zeros for a missing page."""
    try:
        page = mupdf.pdf_lookup_page_obj(pdf.document, index)
    except mupdf.FzErrorBase:
        return 0, 0, 0
    box = Box.from_rect(page.pdf_dict_gets_inheritable("MediaBox").pdf_to_rect())
    if (crop := box & Box.from_rect(page.pdf_dict_gets_inheritable("CropBox").pdf_to_rect())).area:
        box = crop
    rotation = page.pdf_dict_gets_inheritable("Rotate").pdf_to_int() % 360
    return (round(box.width, 3), round(box.height, 3), rotation) if box.area else (0, 0, rotation)


def _format_page_size(width: float, height: float) -> str:
    short, long = sorted((width, height))
    names = (f" ({name})" for name, (x, y) in _PAPER_SIZES.items() if abs(short - x) + abs(long - y) < 2)
    return f"{width:g} x {height:g} pts{next(names, '')}" if width else ""


def _get_form_type(pdf: PdfFile) -> str:
    if pdf.get_catalog_object("AcroForm/XFA").m_internal:
        return "XFA"
    return "AcroForm" if pdf.get_catalog_object("AcroForm").pdf_is_dict() else "none"


def _get_date(pdf: PdfFile, info_key: str, xmp_name: str) -> str:
    return to_iso_date(get_info_text(pdf, info_key)) or to_iso_date(get_xmp_text(pdf, xmp_name))


def _get_standard_fields(pdf: PdfFile) -> dict[str, str]:
    """Return the ISO standard that `pdf` declares conformance to, such as PDF/A-2b."""
    if name := get_info_text(pdf, "GTS_PDFXVersion"):
        return {"pdf_subtype": name, "abbreviation": "PDF/X", "standard": "ISO 15930"}
    xmp = load_xmp_bytes(pdf)
    if not (claim := _STANDARD.search(xmp)):
        return {}
    name, part = f"PDF/{claim[1].decode().upper()}", claim[2].decode()
    level = match[1].decode() if (match := _CONFORMANCE.search(xmp)) else ""
    return {
        "pdf_subtype": f"{name}-{part}{level.lower()}",
        "abbreviation": f"{name}-{part}",
        "standard": f"ISO {19005 if name == 'PDF/A' else 14289}-{part}",
        "conformance": level and f"Level {level.upper()}",
    }
