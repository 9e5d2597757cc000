"""The parse options in the headers of a Tika request."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from blobproc_assets.errors import InputError
from blobproc_assets.settings.derive import OcrSettings

_OCR_STRATEGIES = ("auto", "no_ocr", "ocr_only", "ocr_and_text", "ocr_and_text_extraction")
_SUPPORTED_HEADERS = frozenset(
    f"x-tika-{name}"
    for name in (
        *("pdfocrstrategy", "ocrlanguage", "ocrskipocr", "ocrtimeoutseconds"),
        *("timeout-millis", "skip-embedded"),
    )
)
# Clients send these switches with Tika's default value, which is also the behaviour here.
_FIXED_HEADERS = {
    "x-tika-pdfextractinlineimages": "false",
    "x-tika-pdfextractmarkedcontent": "false",
    "x-tika-pdfsortbyposition": "false",
    "x-tika-pdfenableautospace": "true",
    "x-tika-pdfextractacroformcontent": "true",
}
_FETCH_HEADERS = ("fetchername", "fetchkey", "fetchrangestart", "fetchrangeend", "fileurl")


@dataclass(frozen=True, slots=True)
class ParseOptions:
    ocr: OcrSettings | None
    force_ocr: bool
    timeout_s: float
    ocr_timeout_s: float
    write_limit: int
    max_attachments: int | None
    password: str = field(repr=False)

    @classmethod
    def from_headers(cls, headers: Mapping[str, str], ocr: OcrSettings) -> Self:
        """Parse `headers`, whose names are lowercase. Raise InputError for an unsupported Tika header."""
        _reject_unsupported_headers(headers)
        strategy = headers.get("x-tika-pdfocrstrategy", "auto").lower()
        if strategy not in _OCR_STRATEGIES:
            raise InputError(f"X-Tika-PDFOcrStrategy must be one of {', '.join(_OCR_STRATEGIES)}")
        if languages := headers.get("x-tika-ocrlanguage"):
            if not re.fullmatch(r"\w+(\+\w+)*", languages, re.ASCII):
                raise InputError("X-Tika-OCRLanguage must be Tesseract language codes, such as eng+fra")
            ocr = ocr.model_copy(update={"languages": tuple(languages.split("+"))})
        skips_ocr = _parse_boolean(headers, "X-Tika-OCRskipOcr") or strategy == "no_ocr"
        timeout_s = _parse_timeout(headers, "X-Tika-Timeout-Millis") / 1000
        max_attachments = _parse_integer(headers, "maxEmbeddedResources")
        if _parse_boolean(headers, "X-Tika-Skip-Embedded"):
            max_attachments = 0
        return cls(
            ocr=None if skips_ocr else ocr,
            force_ocr=not skips_ocr and strategy != "auto",
            timeout_s=timeout_s,
            ocr_timeout_s=min(timeout_s, _parse_timeout(headers, "X-Tika-OCRtimeoutSeconds")),
            write_limit=_parse_integer(headers, "writeLimit"),
            max_attachments=max_attachments if max_attachments >= 0 else None,
            password=_decode_password(headers.get("password", "")),
        )


def _reject_unsupported_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if name in _FETCH_HEADERS:
            raise InputError(f"the header {name} is not supported; send the file as the body, or use /async")
        if name in _FIXED_HEADERS:
            if value.lower() != _FIXED_HEADERS[name]:
                raise InputError(f"the header {name} supports only the value {_FIXED_HEADERS[name]}")
        elif name.startswith("x-tika-") and name not in _SUPPORTED_HEADERS:
            raise InputError(f"the header {name} is not supported; remove it from the request")


def _parse_integer(headers: Mapping[str, str], name: str) -> int:
    """Return the value of the header `name`, or -1 if it is absent."""
    if not re.fullmatch(r"-?[0-9]{1,18}", value := headers.get(name.lower(), "-1")):
        raise InputError(f"the header {name} must be an integer, not {value!r}")
    return int(value)


def _parse_timeout(headers: Mapping[str, str], name: str) -> float:
    return timeout if (timeout := _parse_integer(headers, name)) > 0 else math.inf


def _parse_boolean(headers: Mapping[str, str], name: str) -> bool:
    if (value := headers.get(name.lower(), "false").lower()) not in ("true", "false"):
        raise InputError(f"the header {name} must be true or false, not {value!r}")
    return value == "true"


def _decode_password(latin1_value: str) -> str:
    """curl sends a non-ASCII header value as UTF-8, and Python clients send it as Latin-1."""
    try:
        return latin1_value.encode("latin-1").decode()
    except UnicodeError:
        return latin1_value
