"""Routes of the capture index, with OutbackCDX's API."""

import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from blobproc_assets.installation import Installation
from blobproc_assets.web import request_body

if TYPE_CHECKING:
    from blobproc_assets.web.cdx_api import CdxApi

_COLLECTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
_UNSUPPORTED_PATHS = (
    *("access/{resource:path}", "ap/{access_point}/check", "aliases"),
    *("changes", "sequence", "truncate_replication", "compact", "upgrade"),
)


def build_routes(installation: Installation) -> list[Route]:
    @cache
    def create_api() -> CdxApi:
        from blobproc_assets.web.cdx_api import CdxApi

        return CdxApi(installation)

    async def load_api() -> CdxApi:
        # Import in a thread: on the event loop, it would block uploads for half a second.
        if not create_api.cache_info().currsize:
            await run_in_threadpool(import_module, "blobproc_assets.web.cdx_api")
        return create_api()

    async def list_collections(_: Request) -> Response:
        return await (await load_api()).list_collections()

    async def search_captures(request: Request) -> Response:
        name, api = _get_collection_name(request), await load_api()
        return await api.search_captures(request, name)

    async def search_or_add_lines(request: Request) -> Response:
        if request.method != "POST":
            return await search_captures(request)
        name, api = _get_collection_name(request), await load_api()
        return await api.update_collection(request, name)

    async def delete_lines(request: Request) -> Response:
        name, api = _get_collection_name(request), await load_api()
        return await api.update_collection(request, name, is_deletion=True)

    async def get_stats(request: Request) -> Response:
        name, api = _get_collection_name(request), await load_api()
        return await api.get_stats(request, name)

    async def list_captures(request: Request) -> Response:
        name, api = _get_collection_name(request), await load_api()
        return await api.list_captures(request, name)

    return [
        Route("/api/collections", list_collections),
        Route("/{collection}", search_or_add_lines, methods=["GET", "POST"]),
        Route("/{collection}/delete", delete_lines, methods=["POST"]),
        Route("/{collection}/stats", get_stats),
        Route("/{collection}/captures", list_captures),
        # There are no access rules, so every access point serves the whole collection.
        Route("/{collection}/ap/{access_point}", search_captures),
        *(
            Route(f"/{{collection}}/{path}", _reject_unsupported_route, methods=["GET", "POST", "DELETE"])
            for path in _UNSUPPORTED_PATHS
        ),
    ]


async def _reject_unsupported_route(request: Request) -> Response:
    _get_collection_name(request)
    raise HTTPException(501, f"OutbackCDX's route {request.url.path} is not supported", request_body.CLOSE)


def _get_collection_name(request: Request) -> str:
    name: str = request.path_params["collection"]
    status = 400 if request.method == "POST" else 404
    if not _COLLECTION_NAME.fullmatch(name):
        raise HTTPException(
            status,
            f"invalid collection name {name!r}; use at most 100 letters, digits, - and _",
            request_body.CLOSE,
        )
    if conflicting_routes := [route for route in request.app.routes if route.path.split("/")[1] == name]:
        reason = f"/{name} is a reserved route, not a collection; choose another name"
        if methods := {
            method
            for route in conflicting_routes
            if route.path == request.url.path
            for method in route.methods or ()
        }:
            allowed_methods = ", ".join(sorted(methods))
            raise HTTPException(
                405, f"{reason}, or use {allowed_methods}", {"Allow": allowed_methods, **request_body.CLOSE}
            )
        raise HTTPException(status, reason, request_body.CLOSE)
    return name
