"""The routes of the Go blobproc: upload and spool listing."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from blobproc_assets.installation import Installation
from blobproc_assets.models import to_sha1
from blobproc_assets.spool.files import Spool
from blobproc_assets.web.access import OpenRoute
from blobproc_assets.web.uploads import UploadHandler


def build_routes(installation: Installation) -> list[Route]:
    spool, uploads = installation.spool, UploadHandler(installation.spool, installation.settings.server)

    async def upload_or_list(request: Request) -> Response:
        if request.method in ("GET", "HEAD"):
            return StreamingResponse(
                _stream_listing(spool, _get_spool_url(request)), media_type="application/x-ndjson"
            )
        receipt = await uploads.receive_upload(request)
        return Response(status_code=202, headers={"Location": f"{_get_spool_url(request)}/{receipt.sha1}"})

    async def get_spool_status(request: Request) -> Response:
        if len(raw_sha1 := request.path_params["id"]) != 40:
            raise HTTPException(400, "the id must be a SHA1 of 40 hex digits")
        return Response(status_code=200 if (sha1 := to_sha1(raw_sha1)) and sha1 in spool else 404)

    async def describe_service(request: Request) -> Response:
        headers = {"Vary": "Accept, User-Agent"}
        if _is_browser_navigation(request):
            return RedirectResponse("lookup", 303, headers)
        hint = (
            f"POST a PDF to {_get_spool_url(request)}; 202 means that the file is synced to disk. "
            f"Search the archive at {request.base_url}lookup"
        )
        return JSONResponse({"id": "blobproc serve", "about": hint}, headers=headers)

    return [
        OpenRoute("/spool", upload_or_list, methods=["GET", "POST", "PUT"]),
        OpenRoute("/upload", upload_or_list, methods=["POST", "PUT"]),
        OpenRoute("/spool/{id}", get_spool_status),
        OpenRoute("/", describe_service, methods=["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]),
    ]


def _is_browser_navigation(request: Request) -> bool:
    """Accept alone is not enough: Java's HTTP client asks for text/html by default."""
    accept, user_agent = request.headers.get("accept", ""), request.headers.get("user-agent", "")
    return request.method == "GET" and "text/html" in accept and user_agent.startswith("Mozilla/")


def _get_spool_url(request: Request) -> str:
    """Use the host name from the request, because the listen address may be 0.0.0.0."""
    return f"{request.url.scheme}://{request.url.netloc}/spool"


def _stream_listing(spool: Spool, url: str) -> Iterator[str]:
    lines = (
        json.dumps(
            {
                "name": sha1,
                "size": file.stat.st_size,
                "t": datetime.fromtimestamp(file.stat.st_mtime).astimezone().isoformat(timespec="seconds"),
                "url": f"{url}/{sha1}",
            }
        )
        + "\n"
        for file in spool.walk()
        if (sha1 := file.sha1)
    )
    while batch := "".join(islice(lines, 1000)):
        yield batch
