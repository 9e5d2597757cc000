"""The routes of the Apache Tika server, versions 2 to 4."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from blobproc_assets.installation import Installation
from blobproc_assets.settings.tika import TikaSettings
from blobproc_assets.web import request_body, tika_rendering
from blobproc_assets.web.access import LoopbackRoute, OpenRoute
from blobproc_assets.web.tika_handler import TikaHandler
from blobproc_assets.web.tika_rendering import Renderer

if TYPE_CHECKING:
    from blobproc_assets.catalog.database import Catalog

_EMULATED_RELEASES = {3: "3.3.3", 4: "4.3.0"}
_MAX_TUPLES_BYTES = 16 * 2**20
_MAX_LISTED_FAILURES = 100


def build_routes(installation: Installation) -> list[Route]:
    handler, settings = TikaHandler(installation), installation.settings

    def build_parse_routes(
        choose_renderer: Callable[[Request], Renderer], *paths: str, body_type: str = ""
    ) -> list[Route]:
        async def parse_body(request: Request) -> Response:
            return await handler.handle_request(request, choose_renderer(request), body_type)

        return [LoopbackRoute(path, parse_body, methods=["PUT", "POST"]) for path in paths]

    async def get_greeting(_: Request) -> Response:
        return PlainTextResponse("This is Tika Server (blobproc). Please PUT\n")

    async def get_version(_: Request) -> Response:
        return PlainTextResponse(f"Apache Tika {_EMULATED_RELEASES[settings.tika.api_version]} (blobproc)")

    async def describe_or_enqueue(request: Request) -> Response:
        if not settings.tika.fetchers:
            raise HTTPException(404, "/async needs --tika-fetchers and --tika-emitters", request_body.CLOSE)
        # The catalog opens on first use, which must not block the event loop.
        if request.method != "POST":
            return await run_in_threadpool(lambda: _describe_queue(installation.catalog))
        chunks = request_body.stream_body(request, settings.server, _MAX_TUPLES_BYTES, "send fewer tuples")
        body = b"".join([chunk async for chunk in chunks])
        return await run_in_threadpool(lambda: _enqueue_tuples(installation.catalog, settings.tika, body))

    api_version, variants = settings.tika.api_version, ("", "/form", "/form/{handler}", "/{handler}")
    return [
        OpenRoute("/tika", get_greeting),
        OpenRoute("/version", get_version),
        *build_parse_routes(tika_rendering.choose_json_renderer, "/tika/json", "/tika/json/{handler}"),
        *build_parse_routes(
            partial(tika_rendering.choose_content_renderer, api_version),
            *(f"/tika{variant}" for variant in variants),
        ),
        *build_parse_routes(
            partial(tika_rendering.choose_recursive_renderer, api_version),
            *(f"/rmeta{variant}" for variant in variants),
        ),
        *build_parse_routes(
            partial(tika_rendering.choose_metadata_renderer, api_version),
            "/meta",
            "/meta/form",
            "/meta/{field}",
        ),
        *build_parse_routes(
            lambda _: Renderer(tika_rendering.render_media_type), "/detect", "/detect/stream"
        ),
        *build_parse_routes(
            lambda _: Renderer(tika_rendering.render_language), "/language", "/language/stream"
        ),
        *build_parse_routes(
            lambda _: Renderer(tika_rendering.render_language), "/language/string", body_type="text/plain"
        ),
        Route("/async", describe_or_enqueue, methods=["GET", "POST"]),
    ]


def _enqueue_tuples(catalog: Catalog, settings: TikaSettings, body: bytes) -> Response:
    from blobproc_assets.catalog import tika_tasks
    from blobproc_assets.tika import tuples

    requests = [request.to_json() for request in tuples.parse_tuples(body, settings)]
    if (capacity := tika_tasks.add_tasks(catalog, requests, settings.queue_size)) is None:
        return JSONResponse({"status": "ok", "added": len(requests)})
    message = f"nothing was queued: {len(requests)} tuples exceed the free capacity of {capacity}"
    return JSONResponse(
        {"status": "throttled", "msg": f"{message} (--tika-queue-size)", "capacity": capacity}
    )


def _describe_queue(catalog: Catalog) -> Response:
    from blobproc_assets.catalog import tika_tasks

    failures = [
        json.loads(task.request) | {"reason": task.reason, "at": task.staged_at.isoformat(timespec="seconds")}
        for task in tika_tasks.list_latest_failures(catalog, _MAX_LISTED_FAILURES)
    ]
    report = {"waiting_for": tika_tasks.list_deferral_reasons(catalog), "failures": failures}
    return JSONResponse({**tika_tasks.count_by_stage(catalog), **report})
