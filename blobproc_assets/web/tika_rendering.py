"""For each synchronous Tika route, choose the function that renders a parse result as the response."""

import csv
import io
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from blobproc_assets.models import Asset, Status
from blobproc_assets.tika.responses import (
    CONTENT,
    ContentHandler,
    ParseResult,
    TikaMetadata,
    build_metadata,
    convert_keys,
    encode_json,
)
from blobproc_assets.web.access import INERT_HEADERS
from blobproc_assets.web.negotiation import choose_media_type


class Renderer(NamedTuple):
    render: Callable[[ParseResult, int], Response]
    """The second argument is the request's write limit in characters, or -1."""
    content_asset: Asset = Asset.TEXT


_JSON, _CSV, _PLAIN_TEXT = "application/json", "text/csv", "text/plain"
_HANDLER_BY_MEDIA_TYPE = {
    "text/xml": ContentHandler.XML,
    _PLAIN_TEXT: ContentHandler.TEXT,
    "text/html": ContentHandler.HTML,
    "text/markdown": ContentHandler.MARKDOWN,
}
_MEDIA_TYPE_BY_HANDLER = {handler: media_type for media_type, handler in _HANDLER_BY_MEDIA_TYPE.items()}
_MEDIA_TYPE_BY_HANDLER[ContentHandler.MARKDOWN] = _PLAIN_TEXT  # as in Tika
_HTTP_STATUS_BY_FAILURE = {Status.NOT_PDF: 415, Status.TOO_LARGE: 413}


def choose_content_renderer(api_version: int, request: Request) -> Renderer:
    """For /tika and /tika/HANDLER. `Accept` selects raw content or JSON, and the version the default."""
    handler = _get_handler(request, _get_default_handler(api_version))
    handler_name = request.path_params.get("handler")
    returns_json = handler is ContentHandler.IGNORE or (
        api_version < 4 and handler_name not in (None, "main")
    )
    default_type = _JSON if returns_json else _MEDIA_TYPE_BY_HANDLER[handler]
    media_type = choose_media_type(request, [*dict.fromkeys((default_type, *_HANDLER_BY_MEDIA_TYPE, _JSON))])
    if media_type == _JSON:
        return Renderer(partial(_render_json, api_version, handler), handler.asset)
    if media_type != _MEDIA_TYPE_BY_HANDLER.get(handler):
        handler = _HANDLER_BY_MEDIA_TYPE[media_type]
    return Renderer(partial(_render_content, media_type, handler), handler.asset)


def choose_json_renderer(request: Request) -> Renderer:
    """For /tika/json, which only Tika 4 has."""
    choose_media_type(request, [_JSON])
    handler = _get_handler(request, _get_default_handler(4))
    return Renderer(partial(_render_json, 4, handler), handler.asset)


def choose_recursive_renderer(api_version: int, request: Request) -> Renderer:
    """For /rmeta, which reports a failed parse in the metadata instead of the status code."""
    choose_media_type(request, [_JSON])
    handler = _get_handler(request, _get_default_handler(api_version))

    def render_array(result: ParseResult, write_limit: int) -> Response:
        metadata = convert_keys(build_metadata(result, handler, write_limit), api_version)
        return Response(encode_json([metadata]), media_type=_JSON, headers=INERT_HEADERS)

    return Renderer(render_array, handler.asset)


def choose_metadata_renderer(api_version: int, request: Request) -> Renderer:
    """For /meta and /meta/FIELD."""
    field = request.path_params.get("field")
    media_type = choose_media_type(request, [_JSON, _CSV, _PLAIN_TEXT] if field else [_JSON, _CSV])

    def render_metadata(result: ParseResult, write_limit: int) -> Response:
        _raise_if_failed(result)
        metadata = convert_keys(build_metadata(result, ContentHandler.IGNORE, write_limit), api_version)
        if field:
            if field not in metadata:
                raise HTTPException(404, f"the document has no metadata field {field!r}")
            metadata = {field: metadata[field]}
        return Response(_encode_metadata(metadata, media_type), media_type=media_type, headers=INERT_HEADERS)

    return Renderer(render_metadata)


def render_media_type(result: ParseResult, _write_limit: int) -> Response:
    return PlainTextResponse(result.media_type)


def render_language(result: ParseResult, _write_limit: int) -> Response:
    return PlainTextResponse(result.metadata.get("language", ""))


def _get_default_handler(api_version: int) -> ContentHandler:
    return ContentHandler.XML if api_version < 4 else ContentHandler.MARKDOWN


def _get_handler(request: Request, default: ContentHandler) -> ContentHandler:
    return ContentHandler.from_name(request.path_params.get("handler", default))


def _raise_if_failed(result: ParseResult) -> None:
    if result.has_failed:
        status_code = _HTTP_STATUS_BY_FAILURE.get(result.status, 422)
        raise HTTPException(status_code, f"{result.status}: {result.reason}")


def _render_content(
    media_type: str, handler: ContentHandler, result: ParseResult, write_limit: int
) -> Response:
    _raise_if_failed(result)
    content = build_metadata(result, handler, write_limit).get(CONTENT, "")
    return Response(content, media_type=media_type, headers=INERT_HEADERS)


def _render_json(
    api_version: int, handler: ContentHandler, result: ParseResult, write_limit: int
) -> Response:
    _raise_if_failed(result)
    metadata = convert_keys(build_metadata(result, handler, write_limit), api_version)
    return Response(encode_json(metadata), media_type=_JSON, headers=INERT_HEADERS)


def _encode_metadata(metadata: TikaMetadata, media_type: str) -> bytes:
    """CSV has one row per key, with all its values. Plain text is the first value of the only key."""
    if media_type == _JSON:
        return encode_json(metadata)
    rows = [[key, value] if isinstance(value, str) else [key, *value] for key, value in metadata.items()]
    if media_type == _PLAIN_TEXT:
        return rows[0][1].encode(errors="replace")
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue().encode(errors="replace")
