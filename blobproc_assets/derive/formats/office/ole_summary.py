"""Reads the title from the summary stream of an OLE container. Names follow [MS-OLEPS].

olefile parses every property, and loops over the declared count of a vector without a bound.
"""

import struct
from contextlib import suppress

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats import charsets
from blobproc_assets.derive.formats.office.ole import STRUCTURE_ERRORS, Container, read_integer

_STREAM_NAME = "\x05SummaryInformation"
_SECTION_OFFSET = 44
_CODE_PAGE_PROPERTY, _TITLE_PROPERTY = 1, 2
_CODE_PAGE_STRING, _UNICODE_STRING = 30, 31
_UTF_16_CODE_PAGE = 1200


def read_title(container: Container) -> str:
    """Return "" if the title is missing or unreadable."""
    with suppress(DocumentError, *STRUCTURE_ERRORS):
        stream = container.read_streams(_STREAM_NAME)[_STREAM_NAME]
        section = stream[read_integer(stream, _SECTION_OFFSET, 4) :]
        offsets = dict(struct.iter_unpack("<II", section[8 : 8 + 8 * read_integer(section, 4, 4)]))
        code_page = (
            read_integer(section, offsets[_CODE_PAGE_PROPERTY] + 4) if _CODE_PAGE_PROPERTY in offsets else 0
        )
        return _decode_string(section[offsets[_TITLE_PROPERTY] :], code_page).strip()
    return ""


def _decode_string(value: bytes, code_page: int) -> str:
    kind, length = struct.unpack_from("<H2xI", value)
    if kind not in (_CODE_PAGE_STRING, _UNICODE_STRING):
        return ""
    content = value[8 : 8 + length * (2 if kind == _UNICODE_STRING else 1)]
    if kind == _UNICODE_STRING or code_page == _UTF_16_CODE_PAGE:
        return content.decode("utf-16-le", "replace").partition("\0")[0]
    content = content.partition(b"\0")[0]
    return content.decode() if content.isascii() else charsets.decode_text(content, f"cp{code_page}")
