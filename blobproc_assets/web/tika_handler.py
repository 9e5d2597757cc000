"""Parse a request body in a worker process, with threads and limits separate from those of uploads."""

import asyncio
import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import IO

from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.tika.options import ParseOptions
from blobproc_assets.web import request_body
from blobproc_assets.web.tika_rendering import Renderer
from blobproc_assets.web.uploads import get_declared_type

_RETRY_HEADERS = {"Retry-After": "5", **request_body.CLOSE}


class TikaHandler:
    def __init__(self, installation: Installation) -> None:
        self._installation, self._settings = installation, installation.settings
        self._threads = ThreadPoolExecutor(self._settings.tika.max_requests)
        self._in_flight = 0

    async def handle_request(self, request: Request, renderer: Renderer, body_type: str = "") -> Response:
        """Parse the body and render the result. A `body_type` overrides the request's Content-Type."""
        options = ParseOptions.from_headers(request.headers, self._settings.ocr)
        if self._in_flight >= self._settings.tika.max_requests:
            raise HTTPException(503, "concurrent requests exceed --tika-max-requests", _RETRY_HEADERS)
        self._in_flight += 1
        try:
            if self._installation.spool.get_free_percent() < self._settings.server.min_free_disk_percent:
                raise HTTPException(
                    503,
                    "insufficient disk space; free some, or lower --min-free-disk-percent",
                    _RETRY_HEADERS,
                )
            # An unlinked file is removed even after a crash.
            with tempfile.TemporaryFile(dir=self._settings.data_dir) as file:
                form = await self._receive_body(request, file)
                name = form.name if form else _get_file_name(request)
                declared_type = body_type or get_declared_type(request, form)
                return await self._parse_body(request, file, name, declared_type, options, renderer)
        except OSError as error:
            raise Outage(f"cannot write the request body to {self._settings.data_dir}: {error}") from error
        finally:
            self._in_flight -= 1

    async def _receive_body(self, request: Request, file: IO[bytes]) -> request_body.FormFile | None:
        settings = self._settings
        limit = min(filter(None, (settings.server.max_upload_size, settings.limits.max_file_size)))
        flag = "--max-file-size" if limit == settings.limits.max_file_size else "--max-upload-size"
        body = request_body.stream_body(request, settings.server, limit, flag)
        if form := request_body.FormFile.from_request(request):
            body = form.stream_file(body)
        async for chunk in body:
            await asyncio.get_running_loop().run_in_executor(self._threads, file.write, chunk)
        if form and form.has_config_part:
            raise HTTPException(400, "the form part `config` is not supported; use the X-Tika-* headers")
        if not file.tell():
            raise HTTPException(422, "the body is empty; send it with curl -T paper.pdf")
        return form

    async def _parse_body(
        self,
        request: Request,
        file: IO[bytes],
        name: str,
        declared_type: str,
        options: ParseOptions,
        renderer: Renderer,
    ) -> Response:
        stop = threading.Event()

        def parse_and_render() -> Response:
            from blobproc_assets.tika import sync_parse
            from blobproc_assets.workers.pool import ParseCancelled

            try:
                result = sync_parse.parse_document(
                    self._installation, file, name, declared_type, options, renderer.content_asset, stop
                )
            except ParseCancelled:
                raise HTTPException(499, "the client disconnected") from None
            return renderer.render(result, options.write_limit)

        # After the body, the only possible message is a disconnect.
        disconnect = asyncio.ensure_future(request.receive())
        disconnect.add_done_callback(lambda _: stop.set())
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, parse_and_render)
        finally:
            disconnect.cancel()
            stop.set()


def _get_file_name(request: Request) -> str:
    disposition = parse_options_header(request.headers.get("content-disposition"))[1]
    raw_name = disposition.get(b"filename") or request.headers.get("file-name", "").encode("latin-1")
    # The `tika` client sends the repr of a bytes object.
    return PurePosixPath(re.sub(r"^b'(.*)'$", r"\1", raw_name.decode(errors="replace"))).name
