"""Decodes bytes whose charset label may be missing or wrong."""

import codecs
import re
from contextlib import suppress

import chardet
import webencodings

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.producers import format_library
from blobproc_assets.models import Status

TOOLS = (format_library("chardet"), format_library("webencodings"))
_CHARSET_PARAMETER = re.compile(r""";\s*charset\s*=\s*["']?([^\s;"']+)""", re.IGNORECASE)
_WESTERN = "cp1252"
_CLEAR_CONFIDENCE = 0.1
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def get_charset(media_type: str) -> str:
    return match[1] if (match := _CHARSET_PARAMETER.search(media_type)) else ""


def decode_text(data: bytes, label: str = "") -> str:
    """Decode `data` by its byte order mark, as UTF-8, by the charset `label`, or as the detected charset."""
    if data.startswith(_BYTE_ORDER_MARKS):
        label = ""
    elif not data.isascii():
        text = data.decode("utf-8", "replace")
        error_count = text.count("\ufffd") - data.count("\ufffd".encode())
        # Other charsets rarely form valid UTF-8 sequences, so a few errors are damage.
        if error_count * 10 < len(text) - len(text.encode("ascii", "ignore")) and "\0" not in text:
            return text
    codec = _lookup_codec(label)
    if codec and codec != _WESTERN and (b"\0" in data or not codec.startswith(("utf-16", "utf-32"))):
        with suppress(UnicodeError, LookupError):
            return data.decode(codec)
    if codec == "iso2022_jp":  # Windows adds half-width kana and circled digits, each in another superset
        with suppress(UnicodeError):
            return "".join(map(_decode_iso_2022_segment, re.split(rb"(?=\x1b)", data)))
    return data.decode(_detect_codec(data, is_labelled_western=codec == _WESTERN), "replace")


def _decode_iso_2022_segment(segment: bytes) -> str:
    if segment.startswith(b"\x1b$B"):
        return (b"\x1b$(Q" + segment[3:]).decode("iso2022_jp_2004")
    return segment.decode("iso2022_jp_ext")


def _lookup_codec(label: str) -> str:
    """Resolve `label` by the WHATWG table, in which `iso-8859-1` is Windows-1252, or else by Python's."""
    if (encoding := webencodings.lookup(label)) and encoding.name != "replacement":
        label = "gb18030" if encoding.name == "gbk" else encoding.codec_info.name
    with suppress(LookupError, ValueError):
        return codecs.lookup(label).name
    return ""


def _detect_codec(data: bytes, is_labelled_western: bool) -> str:
    """Windows-1252 is favored: it is the most common legacy charset, and a short text fits many."""
    candidates = chardet.detect_all(data, ignore_threshold=True, prefer_superset=True)
    best_candidate = candidates[0]
    if not best_candidate["encoding"]:
        raise DocumentError(Status.NOT_PDF, "the file is declared as text, but its content is binary")
    western = max((c["confidence"] for c in candidates if c["encoding"] == "Windows-1252"), default=0)
    # Servers and mailers add a Western label by default, so clear evidence overrules it.
    is_label_plausible = is_labelled_western and best_candidate["confidence"] < max(
        _CLEAR_CONFIDENCE, 10 * western
    )
    return (
        _WESTERN
        if is_label_plausible or best_candidate["confidence"] < 2.5 * western
        else best_candidate["encoding"]
    )
