"""Write an upload's body to the spool."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.requests import Request

from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.ingest.spool_writer import (
    CHUNK_BYTES,
    EmptyDocument,
    SpoolWriter,
    translate_spool_errors,
)
from blobproc_assets.models import Capture, Priority, Receipt, parse_media_type
from blobproc_assets.settings.model import ServerSettings
from blobproc_assets.spool.files import Spool
from blobproc_assets.web import request_body
from blobproc_assets.web.urlmap import UrlMap

log = logging.getLogger(__name__)

_URL_HEADERS = ("X-BLOBPROC-URL", "X-Heritrix-CURI", "X-Original-URL")
_SHA1_HEADER = "X-BLOBPROC-SHA1"
_GENERIC_TYPES = ("application/x-www-form-urlencoded", "application/octet-stream")
"""Default types of curl and other clients, which do not describe the content."""
_CHARSET = re.compile(r'charset="?([a-z0-9_-]{1,40})')
_RETRY_HEADERS = {"Retry-After": "60", **request_body.CLOSE}
_WRITER_THREAD_COUNT = 4  # they hash and write to the page cache, and never wait for fsync

# Accessed only from the event loop. Counters start at 0, or Prometheus would miss the first increase.
STATUS_COUNTS = Counter(dict.fromkeys((202, 400, 408, 413, 429, 500), 0))
ACCEPTED_BYTES: Counter[str] = Counter(upload=0)
"""Keyed by capture source."""


class UploadHandler:
    def __init__(self, spool: Spool, settings: ServerSettings) -> None:
        self._spool, self._settings = spool, settings
        self._urlmap = self._settings.urlmap_file and UrlMap(self._settings.urlmap_file)
        self._url_headers = (*_URL_HEADERS[:2], self._settings.urlmap_header, *_URL_HEADERS[2:])
        # A dedicated pool, which handlers that block on the catalog cannot exhaust.
        self._threads = ThreadPoolExecutor(_WRITER_THREAD_COUNT)

    async def receive_upload(self, request: Request, source: str = "upload") -> Receipt:
        url = self._get_source_url(request)
        try:
            try:
                receipt = await self._write_to_spool(request, Capture(source, url))
            except EmptyDocument:
                raise HTTPException(
                    400, "the body is empty; send it with curl --data-binary @paper.pdf"
                ) from None
            except (SpoolUnavailable, OSError) as error:
                raise HTTPException(500, str(error), _RETRY_HEADERS) from None
        except HTTPException as error:
            STATUS_COUNTS[error.status_code] += 1
            # Heritrix does not retry, so a backfill from its WARCs needs this log line to find missing URLs.
            log.warning(f"refused an upload: {error.detail}", extra={"status": error.status_code, "url": url})
            raise
        STATUS_COUNTS[202] += 1
        ACCEPTED_BYTES[source] += receipt.size
        return receipt

    async def _write_to_spool(self, request: Request, capture: Capture) -> Receipt:
        if self._spool.get_free_percent() < self._settings.min_free_disk_percent:
            raise HTTPException(429, "insufficient disk space", _RETRY_HEADERS)
        body: AsyncIterator[bytes] = request_body.stream_body(request, self._settings)
        if form := request_body.FormFile.from_request(request):
            body = form.stream_file(body)
        run_in_executor = asyncio.get_running_loop().run_in_executor
        with SpoolWriter(self._spool) as writer:
            # Most documents fit in the buffer, and need only one executor call.
            buffer, size = [], 0
            async for chunk in body:
                buffer.append(chunk)
                if (size := size + len(chunk)) > CHUNK_BYTES:
                    await run_in_executor(self._threads, writer.write, buffer)
                    buffer, size = [], 0
            capture = replace(capture, declared_type=get_declared_type(request, form))
            expected_sha1 = request.headers.get(_SHA1_HEADER, "").lower()
            receipt, commit = await run_in_executor(
                self._threads, self._submit_upload, writer, buffer, capture, expected_sha1
            )
        with translate_spool_errors(self._spool):
            await asyncio.wrap_future(commit)
        if self._urlmap and capture.url:
            await run_in_executor(self._threads, self._urlmap.add, capture.url, receipt.sha1)
        return receipt

    def _submit_upload(
        self, writer: SpoolWriter, last_chunks: list[bytes], capture: Capture, expected_sha1: str
    ) -> tuple[Receipt, Future[None]]:
        writer.write(last_chunks)
        last_chunks.clear()  # frees the memory before the commit
        if expected_sha1 not in ("", writer.sha1):
            raise HTTPException(
                400, f"the body's SHA1 is {writer.sha1}, but {_SHA1_HEADER} is {expected_sha1!r}"
            )
        return writer.submit(capture, Priority.LIVE)

    def _get_source_url(self, request: Request) -> str:
        raw_url = next(filter(None, map(request.headers.get, self._url_headers)), "")
        return raw_url.encode("latin-1").decode(errors="backslashreplace")


def get_declared_type(request: Request, form: request_body.FormFile | None) -> str:
    header = form.declared_type if form else request.headers.get("content-type", "")
    media_type = parse_media_type(header)
    declared_type = (form and guess_type_from_name(form.name)) or (
        "" if media_type in _GENERIC_TYPES else media_type
    )
    charset = _CHARSET.search(header.lower()) if declared_type.startswith("text/") else None
    return f"{declared_type}; charset={charset[1]}" if charset else declared_type
