"""Reads properties from a PDF's XMP metadata stream."""

from lxml import etree
from pymupdf import mupdf

from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.text_normalization import normalize_line

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
}
_MAX_VALUE_CHARS = 4000


def load_xmp_bytes(pdf: PdfFile) -> bytes:
    """Return the XMP stream of `pdf`, or b"" if it is missing or damaged."""
    stream = pdf.get_catalog_object("Metadata")
    try:
        return mupdf.fz_buffer_extract(stream.pdf_load_stream()) if stream.pdf_is_stream() else b""
    except mupdf.FzErrorBase:
        return b""


def get_xmp_text(pdf: PdfFile, name: str) -> str:
    """Return the XMP property `name`, such as `dc:title`, in its default language, or ""."""
    if not (xml := load_xmp_bytes(pdf).strip()):
        return ""
    try:
        root = etree.fromstring(xml, etree.XMLParser(recover=True, resolve_entities=False))
    except etree.XMLSyntaxError:
        return ""
    if root is None:
        return ""
    # Deeper descriptions belong to placed images.
    description = "(/rdf:RDF|/*/rdf:RDF)/rdf:Description"
    paths = (f"{name}/*/rdf:li[@xml:lang='x-default']", f"{name}/*/rdf:li", name, f"@{name}")
    values = (root.xpath(f"string({description}/{path})", namespaces=_NAMESPACES) for path in paths)
    return next(filter(None, (normalize_line(str(value)[:_MAX_VALUE_CHARS]) for value in values)), "")
