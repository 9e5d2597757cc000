"""Convert a parse result to Tika's metadata object, a flat mapping of strings."""

import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from blobproc_assets.derive.media_types import guess_type_from_name, guess_type_from_prefix
from blobproc_assets.errors import InputError
from blobproc_assets.models import PDF_TYPE, Asset, Status

type TikaMetadata = dict[str, str | list[str]]

CONTENT = "X-TIKA:content"
UNKNOWN_TYPE = "application/octet-stream"

_FIELDS = {
    "title": ("dc:title",),
    "language": ("language",),
    "pages": ("xmpTPg:NPages",),
    "ocr_pages": ("pdf:ocrPageCount",),
}
_PDF_FIELDS = {
    "title": ("pdf:docinfo:title",),
    "author": ("dc:creator", "pdf:docinfo:creator"),
    "subject": ("dc:description", "pdf:docinfo:subject"),
    "keywords": ("dc:subject", "pdf:docinfo:keywords"),
    "creator": ("xmp:CreatorTool", "pdf:docinfo:creator_tool"),
    "producer": ("pdf:producer", "pdf:docinfo:producer"),
    "pdf_version": ("pdf:PDFVersion",),
}
_PDF_DATES = {"creation_date": "dcterms:created", "mod_date": "dcterms:modified"}
_TIKA_4_KEYS = {
    "resourceName": "tk:resource-name",
    "X-TIKA:digest:SHA1": "tk:digest:SHA1",
    "X-TIKA:content_handler": "tk:content-handler-type",
    "pdf:PDFVersion": "pdf:pdf-version",
    "pdf:charsPerPage": "pdf:chars-per-page",
    "pdf:ocrPageCount": "pdf:ocr-page-count",
    "pdf:docinfo:creator_tool": "pdf:docinfo:creator-tool",
}
"""The renamed keys that do not follow the rule in `_to_tika_4_key`."""
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class ContentHandler(StrEnum):
    """The output format of the content."""

    TEXT = "text"
    XML = "xml"
    HTML = "html"
    MARKDOWN = "markdown"
    IGNORE = "ignore"

    @classmethod
    def from_name(cls, name: str) -> ContentHandler:
        try:
            return cls(_HANDLER_ALIASES.get(name.lower(), name.lower()))
        except ValueError:
            raise InputError(f"unknown handler {name!r}; choose from {', '.join(cls)}") from None

    @property
    def asset(self) -> Asset:
        """The derivative that supplies the content and the status."""
        return Asset.MARKDOWN if self is ContentHandler.MARKDOWN else Asset.TEXT


_HANDLER_ALIASES = {"txt": "text", "body": "text", "main": "text", "md": "markdown"}
_HANDLER_CLASSES = {
    ContentHandler.TEXT: "ToTextContentHandler",
    ContentHandler.XML: "ToXMLContentHandler",
    ContentHandler.HTML: "ToHTMLContentHandler",
    ContentHandler.MARKDOWN: "ToMarkdownContentHandler",
    ContentHandler.IGNORE: "DefaultHandler",
}


@dataclass(frozen=True, slots=True)
class ParseResult:
    """The result of parsing one document, from a worker or from the catalog and the store."""

    status: Status
    reason: str
    producer: str
    text: str
    metadata: Mapping[str, Any]
    declared_type: str
    size: int
    name: str = ""
    lacks_ocr: bool = False
    seconds: float | None = None
    markdown: str = ""

    @property
    def has_failed(self) -> bool:
        """False for a scan without OCR and for a PDF without text, which Tika does not treat as errors."""
        return self.status not in (Status.SUCCESS, Status.NEEDS_OCR, Status.EMPTY_PDF)

    @property
    def media_type(self) -> str:
        declared_type = "" if self.status is Status.NOT_PDF else self.declared_type
        return str(self.metadata.get("media_type") or declared_type or UNKNOWN_TYPE)


def detect_type(prefix: bytes, name: str = "", declared: str = "") -> str:
    """Return the `declared` type, or else guess it from the file `name` or the content's `prefix`.

    Tika clients rarely declare a type, and the parsers accept text, HTML and mail only with one.
    """
    type_from_name = guess_type_from_name(name)
    return (
        declared
        or ("" if type_from_name == UNKNOWN_TYPE else type_from_name)
        or guess_type_from_prefix(prefix)
    )


def build_metadata(result: ParseResult, handler: ContentHandler, write_limit: int = -1) -> TikaMetadata:
    metadata = _build_properties(result)
    text = result.markdown if handler is ContentHandler.MARKDOWN else result.text
    if result.has_failed:
        metadata["X-TIKA:EXCEPTION:container_exception"] = f"{result.status}: {result.reason}"
    elif result.lacks_ocr:
        metadata["X-TIKA:EXCEPTION:warn"] = (
            f"some pages have no text, because OCR did not run ({result.reason})"
        )
    if 0 <= write_limit < len(text):
        text, metadata["X-TIKA:EXCEPTION:write_limit_reached"] = text[:write_limit], "true"
    metadata["X-TIKA:content_handler"] = _HANDLER_CLASSES[handler]
    if handler in (ContentHandler.TEXT, ContentHandler.MARKDOWN) and text.strip():
        metadata[CONTENT] = text.replace("\f", "\n")
    elif handler in (ContentHandler.XML, ContentHandler.HTML):
        metadata[CONTENT] = _format_xhtml(text, metadata)
    return metadata


def convert_keys(metadata: TikaMetadata, api_version: int) -> TikaMetadata:
    """Convert `metadata`, which has the keys of Tika 3, to those of `api_version`."""
    if api_version < 4:
        return metadata
    handler_types = {class_name: handler.name for handler, class_name in _HANDLER_CLASSES.items()}
    converted_metadata = {_to_tika_4_key(key): value for key, value in metadata.items()}
    return converted_metadata | {
        "tk:content-handler-type": handler_types[str(metadata["X-TIKA:content_handler"])]
    }


def _to_tika_4_key(key: str) -> str:
    if key in _TIKA_4_KEYS or not key.startswith("X-TIKA:"):
        return _TIKA_4_KEYS.get(key, key)
    return "tk:" + key.removeprefix("X-TIKA:").lower().replace("_", "-")


def encode_json(value: TikaMetadata | list[TikaMetadata]) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _build_properties(result: ParseResult) -> TikaMetadata:
    metadata = result.metadata
    pdfinfo = metadata.get("metadata", {}).get("pdfinfo", {})
    values: dict[str, object] = {
        "Content-Type": result.media_type,
        "Content-Length": result.size,
        "resourceName": result.name,
        "X-TIKA:embedded_depth": 0,
        "X-TIKA:parse_time_millis": round(1000 * (result.seconds or 0)),
        "X-TIKA:digest:SHA1": metadata.get("fileinfo", {}).get("sha1hex"),
        **{key: metadata.get(field) for field, keys in _FIELDS.items() for key in keys},
        **{key: pdfinfo.get(field) for field, keys in _PDF_FIELDS.items() for key in keys},
        **{key: _format_utc_date(pdfinfo.get(field, "")) for field, key in _PDF_DATES.items()},
    }
    if result.media_type == PDF_TYPE:
        is_encrypted = result.status is Status.ENCRYPTED or bool(pdfinfo.get("encrypted"))
        values["pdf:encrypted"] = str(is_encrypted).lower()
        values["pdf:ocrPageCount"] = 0 if result.lacks_ocr else metadata.get("ocr_pages", 0)
    properties: TikaMetadata = {key: str(value) for key, value in values.items() if value not in (None, "")}
    properties["X-TIKA:Parsed-By"] = ["blobproc", *(tool for tool in result.producer.split() if "/" in tool)]
    if result.media_type == PDF_TYPE and (pages := result.text.split("\f")[:-1]):
        characters = [str(len(page.strip())) for page in pages]
        properties["pdf:charsPerPage"] = characters if len(characters) > 1 else characters[0]
    return properties


def _format_utc_date(iso_date: str) -> str:
    try:
        instant = datetime.fromisoformat(iso_date)
        return f"{instant.replace(tzinfo=instant.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    except ValueError, OverflowError:
        return ""


def _format_xhtml(text: str, properties: TikaMetadata) -> str:
    """Return a document that is valid for both XML and HTML parsers."""
    meta_elements = "".join(
        f'<meta name="{name}" content="{html.escape(value)}"/>\n'
        for name, value in properties.items()
        if isinstance(value, str)
    )
    title = html.escape(str(properties.get("dc:title", "")))
    body = "".join(map(_format_page, text.removesuffix("\f").split("\f"))) if text else ""
    document = f"<head>\n{meta_elements}<title>{title}</title>\n</head>\n<body>{body}</body>"
    return _INVALID_XML_CHARACTERS.sub(
        "\ufffd", f'<html xmlns="http://www.w3.org/1999/xhtml">\n{document}</html>'
    )


def _format_page(text: str) -> str:
    paragraphs = (html.escape(block.strip(), quote=False) for block in text.split("\n\n") if block.strip())
    return '<div class="page">' + "".join(f"<p>{paragraph}</p>\n" for paragraph in paragraphs) + "</div>\n"
