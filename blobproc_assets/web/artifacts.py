"""Serve a document's original or derivative as an HTTP response."""

import mimetypes
from collections.abc import Iterator
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.rows import DerivativeRow, Document, describe_absence
from blobproc_assets.derive.media_types import IMAGE_TYPES, OFFICE_TYPES
from blobproc_assets.documents import originals
from blobproc_assets.documents.restore_guard import ensure_takedowns_applied
from blobproc_assets.installation import Installation
from blobproc_assets.models import (
    HTML_TYPES,
    MAIL_TYPE,
    PDF_TYPE,
    TEXT_TYPES,
    Asset,
    Sha1,
    Status,
    parse_media_type,
)
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.store.base import CHUNK_BYTES, Store
from blobproc_assets.store.layout import STORED_ASSETS, Layout, get_content_type
from blobproc_assets.web.access import INERT_HEADERS

_OFFICE_EXTENSIONS = {media_type: f".{name}" for name, media_type in OFFICE_TYPES.items()}
_DECLARABLE_TYPES = {*_OFFICE_EXTENSIONS, *IMAGE_TYPES, *HTML_TYPES, MAIL_TYPE, *TEXT_TYPES}


def serve_artifact(installation: Installation, sha1: Sha1, asset: Asset) -> Response:
    ensure_takedowns_applied(installation)
    if not (document := derivatives.load_document(installation.catalog, sha1)):
        raise HTTPException(404, f"document {sha1} is not in the catalog")
    row = document.get_derivative(asset)
    if asset not in STORED_ASSETS:
        if content := derivatives.load_contents(installation.catalog, asset, [sha1]).get(sha1):
            return Response(content, media_type="application/json", headers=INERT_HEADERS)
    elif asset is Asset.PDF:
        return _serve_original(installation, document)
    elif row.key:
        return StreamingResponse(
            _stream_stored_object(installation.store, installation.layout, row),
            200,
            INERT_HEADERS,
            get_content_type(row.key),
        )
    reason = f"the status is {row.status}" if asset in document.derivatives else describe_absence(asset)
    raise HTTPException(404, f"document {sha1} has no {asset}: {reason}")


def _stream_stored_object(store: Store, layout: Layout, row: DerivativeRow) -> Iterator[bytes]:
    if (chunks := store.stream(locate_object(layout, row))) is None:
        raise HTTPException(
            404, f"the {row.asset} of {row.sha1} is missing from the store; run `blobproc verify`"
        )
    return chunks


def _serve_original(installation: Installation, document: Document) -> Response:
    """Serve the original as an attachment, because its content is untrusted.

    An original without a store key is read from the spool or from its WARC.
    """

    def stream_unstored_original() -> Iterator[bytes]:
        with originals.open_original(installation, document) as file:
            if not file:
                raise HTTPException(404, originals.MISSING)
            yield b""
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    if (row := document.get_derivative(Asset.PDF)).key:
        chunks = _stream_stored_object(installation.store, installation.layout, row)
    else:
        next(chunks := stream_unstored_original())  # raises 404 before the headers are sent
    media_type, extension = _choose_original_type(document)
    download_headers = {
        "Content-Disposition": f'attachment; filename="{document.sha1}{extension}"',
        "Content-Type": media_type,  # as a header, so that Starlette adds no charset
    }
    return StreamingResponse(chunks, 200, INERT_HEADERS | download_headers)


def _choose_original_type(document: Document) -> tuple[str, str]:
    """Return the detected media type and its extension. The declared type stands in until there is one."""
    figures = (document.get_derivative(asset).figures or {} for asset in (Asset.METADATA, Asset.TEXT))
    media_type = next(filter(None, (item.get("media_type") for item in figures)), "")
    if not media_type and document.get_derivative(Asset.TEXT).status is not Status.NOT_PDF:
        declared_type = parse_media_type(document.declared_type)
        media_type = declared_type if declared_type in _DECLARABLE_TYPES else PDF_TYPE
    extension = _OFFICE_EXTENSIONS.get(media_type) or mimetypes.guess_extension(media_type)
    return (media_type, extension) if extension else ("application/octet-stream", ".bin")
