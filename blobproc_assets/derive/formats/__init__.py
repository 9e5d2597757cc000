"""Readers of formats other than PDF. Each reader module defines `read_content`."""

from dataclasses import replace
from importlib import import_module

from blobproc_assets.derive import media_types
from blobproc_assets.derive.content import Content, DocumentError, ProgressCallback
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import HTML_TYPES, MAIL_TYPE, TEXT_TYPES, Flag, Status

# Module names, so that a library is imported only when a document needs it.
_READERS = {
    **dict.fromkeys((*media_types.OFFICE_TYPES.values(), media_types.OLE_TYPE), "office"),
    **dict.fromkeys(HTML_TYPES, "html"),
    **dict.fromkeys(TEXT_TYPES, "plain"),
    **dict.fromkeys(media_types.IMAGE_TYPES, "image"),
    MAIL_TYPE: "mail",
}


def read_content(
    data: bytes, media_type: str, request: DeriveRequest, on_progress: ProgressCallback
) -> Content:
    if media_type not in _READERS:
        raise DocumentError(Status.NOT_PDF, f"the media type {media_type} is not supported")
    on_progress("text", 1)
    reader = import_module(f"{__name__}.{_READERS[media_type]}")
    content: Content = reader.read_content(data, media_type, request, on_progress)
    if undecoded_count := sum(page.count("\ufffd") for page in content.pages):
        warnings = (*content.warnings, f"characters that could not be decoded: {undecoded_count}")
        return replace(content, flags=content.flags | {Flag.INCOMPLETE}, warnings=warnings)
    return content
