"""Request handlers of the capture index."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import IO

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.types import Message, Send

from blobproc_assets.catalog.cdx_index import builtin_collection
from blobproc_assets.cdx.capture_listing import CaptureListing
from blobproc_assets.cdx.parameters import (
    Parameters,
    parse_choice,
    parse_query_string,
    reject_unknown_parameters,
)
from blobproc_assets.cdx.zipnum import GZIP_MAGIC, validate_gzip
from blobproc_assets.documents.restore_guard import ensure_takedowns_applied
from blobproc_assets.errors import BlobprocError, SpoolUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.web import cdx_tasks, request_body
from blobproc_assets.web.cdx_tasks import CollectionUpdate, ParseQuery, UnknownCollection, UpdateResult
from blobproc_assets.web.process_pool import ProcessPool

log = logging.getLogger(__name__)

_THREADS = 3
_SMALL_BODY_BYTES = 2**16
_SEND_TIMEOUT_S = 120


class CdxApi:
    def __init__(self, installation: Installation) -> None:
        self._installation, settings = installation, installation.settings
        # Separate pools, so that reads, writes and merges never wait for each other.
        self._read_threads, self._write_threads = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_THREADS)
        self._query_processes = ProcessPool(settings, settings.cdx.processes)
        self._update_processes = ProcessPool(settings, settings.cdx.processes)
        self._merge_process = ProcessPool(settings, 1)
        self._unmerged_names: set[str] = set()
        self._merge_task: asyncio.Task[None] | None = None

    async def list_collections(self) -> Response:
        return JSONResponse(await self._read_catalog(cdx_tasks.list_collection_names))

    async def get_stats(self, request: Request, name: str) -> Response:
        reject_unknown_parameters(request.query_params, ())
        return JSONResponse(await self._load_stats(name))

    async def list_captures(self, request: Request, name: str) -> Response:
        return await self._run_query(name, CaptureListing, request.query_params.multi_items())

    async def search_captures(self, request: Request, name: str) -> Response:
        if parameters := parse_query_string(request.scope["query_string"].decode("latin-1")):
            return await self._run_query(name, cdx_tasks.parse_search, parameters)
        count = (await self._load_stats(name))["estimatedRecordCount"]
        return HTMLResponse(
            f"<!doctype html><title>{name}</title><h1>{name}</h1><p>About {count:,} captures.</p>"
            '<form><input name="url" size="60" aria-label="URL"> <button>Look up</button></form>'
        )

    async def _run_query(self, name: str, parse_query: ParseQuery, parameters: Parameters) -> Response:
        response = await self._read_catalog(cdx_tasks.run_short_query, name, parse_query, parameters)
        headers = {"outbackcdx-urlkey": response.key[:4000], "X-Content-Type-Options": "nosniff"}
        if response.text is not None:
            return Response(response.text, headers=headers, media_type=response.media_type)
        return _ClosingStreamingResponse(
            self._query_processes.run_job(cdx_tasks.stream_query, name, parse_query, parameters),
            headers,
            response.media_type,
        )

    async def update_collection(self, request: Request, name: str, is_deletion: bool = False) -> Response:
        if name == builtin_collection.NAME:
            reason = f"the built-in collection {name} is read-only; post to another collection"
            raise HTTPException(403, reason, request_body.CLOSE)
        options = request.query_params
        reject_unknown_parameters(options, ("badLines", "recanonicalize") if is_deletion else ("badLines",))
        skips_bad_lines = parse_choice(options, "badLines", ("error", "skip")) == "skip"
        trusts_keys = parse_choice(options, "recanonicalize", ("1", "0")) == "0"
        with tempfile.TemporaryFile(dir=self._installation.settings.data_dir) as body:
            update = CollectionUpdate(
                name,
                is_deletion,
                is_large=await self._receive_body(request, body, is_deletion),
                skips_bad_lines=skips_bad_lines,
                trusts_keys=trusts_keys,
            )
            result = await self._apply_update(update, body)
        if result.needs_merging:
            self._unmerged_names.add(name)
            if not self._merge_task or self._merge_task.done():
                self._merge_task = asyncio.create_task(self._merge_collections())
        text = f"{'Deleted' if is_deletion else 'Added'} {result.records} records\n"
        return PlainTextResponse(text, headers={"X-Bad-Lines": str(result.bad_lines)})

    async def _load_stats(self, name: str) -> dict[str, int]:
        return await self._read_catalog(lambda catalog: cdx_tasks.open_collection(catalog, name).get_stats())

    async def _read_catalog[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Call `function(catalog, *arguments)` in a thread, since the catalog opens on first use."""

        def read_catalog() -> T:
            ensure_takedowns_applied(self._installation)
            return function(self._installation.catalog, *arguments)

        return await _run_in_thread(self._read_threads, read_catalog)

    async def _receive_body(self, request: Request, body: IO[bytes], is_deletion: bool) -> bool:
        """Write the request's body to `body`. Return True if it is large enough to need a subprocess."""
        settings = self._installation.settings
        limit, size, prefix = settings.cdx.max_post_size, 0, b""
        content_length = int(request.headers.get("content-length", 0))
        if (
            not is_deletion
            and self._installation.spool.get_free_percent() < settings.server.min_free_disk_percent
        ):
            raise HTTPException(
                429,
                "insufficient disk space; free some, or lower --min-free-disk-percent",
                {"Retry-After": "60", **request_body.CLOSE},
            )
        try:
            async for chunk in request_body.stream_body(request, settings.server, limit=0):
                size, prefix = size + len(chunk), prefix if len(prefix) > 1 else prefix + chunk[:2]
                if limit and max(size, content_length) > limit:
                    reason = f"the body exceeds --cdx-max-post-size ({limit} bytes); post it in parts"
                    raise HTTPException(413, reason, request_body.CLOSE)
                await _run_in_thread(self._write_threads, body.write, chunk)
            body.flush()
        except OSError as error:
            raise SpoolUnavailable(
                f"cannot write the request body to {settings.data_dir}: {error.strerror}"
            ) from None
        if is_gzipped := prefix.startswith(GZIP_MAGIC):
            body.seek(0)
            await _run_in_thread(self._write_threads, validate_gzip, body)
        return size > _SMALL_BODY_BYTES or is_gzipped

    async def _apply_update(self, update: CollectionUpdate, body: IO[bytes]) -> UpdateResult:
        if not update.is_large:
            return await _run_in_thread(
                self._write_threads,
                lambda: next(cdx_tasks.apply_update(self._installation.catalog, update, body)),
            )
        try:
            [result] = [
                item
                async for item in self._update_processes.run_job(cdx_tasks.apply_update, update, file=body)
            ]
        except UnknownCollection as error:
            raise HTTPException(404, str(error)) from None
        return result

    async def _merge_collections(self) -> None:
        while names := list(self._unmerged_names):
            for name in names:
                self._unmerged_names.remove(name)
                try:
                    async for has_more_work in self._merge_process.run_job(cdx_tasks.merge_collection, name):
                        if has_more_work:
                            self._unmerged_names.add(name)
                except BlobprocError as error:
                    log.warning(
                        f"merge of collection {name} failed, and resumes after the next POST: {error}"
                    )


async def _run_in_thread[T](threads: ThreadPoolExecutor, function: Callable[..., T], *arguments: object) -> T:
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
    except UnknownCollection as error:
        raise HTTPException(404, str(error)) from None


class _ClosingStreamingResponse(StreamingResponse):
    """Closes `chunks`, which frees its subprocess, when the client disconnects or stops reading."""

    def __init__(self, chunks: AsyncGenerator[bytes], headers: dict[str, str], media_type: str) -> None:
        super().__init__(chunks, headers=headers, media_type=media_type)
        self._chunks = chunks

    async def stream_response(self, send: Send) -> None:
        async def send_with_timeout(message: Message) -> None:
            async with asyncio.timeout(_SEND_TIMEOUT_S):
                await send(message)

        async with aclosing(self._chunks):
            await super().stream_response(send_with_timeout)
