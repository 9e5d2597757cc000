"""Read request bodies with a size limit and an idle timeout."""

import asyncio
from collections.abc import AsyncIterator

from python_multipart import MultipartParser
from python_multipart.exceptions import MultipartParseError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from blobproc_assets.settings.model import ServerSettings
from blobproc_assets.web.content_encoding import decode_body

_MIN_BYTES_PER_S = 500
_GRACE_TIMEOUT_COUNT = 4
CLOSE = {"Connection": "close"}
"""Headers for an error response that leaves the request body unread."""


def check_body_size(size: int, limit: int, remediation: str) -> None:
    if limit and size > limit:
        raise HTTPException(
            413, f"the request body exceeds the limit of {limit} bytes ({remediation})", CLOSE
        )


def stream_body(
    request: Request,
    settings: ServerSettings,
    limit: int | None = None,
    remediation: str = "--max-upload-size",
) -> AsyncIterator[bytes]:
    """Yield the decoded body's chunks. Raise 408 if the client is idle or too slow, and 413 above `limit`.

    The total duration is unlimited, so a large upload succeeds as long as it makes progress.
    """
    limit = settings.max_upload_size if limit is None else limit
    chunks = _stream_raw_body(request, settings, limit, remediation)
    if (encoding := request.headers.get("content-encoding", "").strip().lower()) in ("", "identity"):
        return chunks
    return _limit_size(decode_body(chunks, encoding), limit, remediation)


async def _limit_size(chunks: AsyncIterator[bytes], limit: int, remediation: str) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        check_body_size(size := size + len(chunk), limit, remediation)
        yield chunk


async def _stream_raw_body(
    request: Request, settings: ServerSettings, limit: int, remediation: str
) -> AsyncIterator[bytes]:
    check_body_size(int(request.headers.get("content-length", 0)), limit, remediation)
    loop, stream, size = asyncio.get_running_loop(), request.stream(), 0
    time_budget_s = _GRACE_TIMEOUT_COUNT * settings.timeout
    try:
        while True:
            started_at = loop.time()
            async with asyncio.timeout(min(settings.timeout, time_budget_s) if settings.timeout else None):
                chunk = await anext(stream, None)
            if chunk is None:
                return
            size += len(chunk)
            time_budget_s += len(chunk) / _MIN_BYTES_PER_S - (loop.time() - started_at)
            check_body_size(size, limit, remediation)
            yield chunk
    except TimeoutError:
        raise HTTPException(
            408, f"the request body timed out after {size} bytes; retry the request", CLOSE
        ) from None
    except ClientDisconnect:
        raise HTTPException(400, f"the connection closed after {size} bytes; retry the request") from None


class FormFile:
    """Streams the single file of a multipart body, as sent by `curl -F`, without buffering it."""

    def __init__(self, boundary: bytes) -> None:
        self.name = ""
        self.declared_type = ""
        self.has_config_part = False
        """The form has a part named `config`, in which Tika 4 takes parser settings."""
        self._file_count = 0
        self._in_file = self._has_ended = False
        self._headers: list[list[bytes]] = []
        self._pending_chunks: list[bytes] = []
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_begin": lambda: self._headers.append([b"", b""]),
                "on_header_field": lambda data, start, end: self._extend_header(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._extend_header(1, data[start:end]),
                "on_headers_finished": self._begin_data,
                "on_part_data": self._append_data,
                "on_end": self._mark_ended,
            },
        )

    @classmethod
    def from_request(cls, request: Request) -> FormFile | None:
        media_type, options = parse_options_header(request.headers.get("content-type"))
        if media_type.lower() != b"multipart/form-data":
            return None
        if not options.get(b"boundary"):
            raise HTTPException(
                400, "the multipart Content-Type has no boundary; let curl -F set the header", CLOSE
            )
        return cls(options[b"boundary"])

    async def stream_file(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for chunk in body:
            try:
                self._parser.write(chunk)
            except MultipartParseError as error:
                raise HTTPException(400, f"the multipart body is malformed: {error}", CLOSE) from None
            while self._pending_chunks:
                yield self._pending_chunks.pop(0)
        if not self._has_ended:
            raise HTTPException(400, "the multipart body is truncated; retry the request")
        if not self._file_count:
            raise HTTPException(400, "the form contains no file; use curl -F file=@paper.pdf")

    def _extend_header(self, index: int, data: bytes) -> None:
        self._headers[-1][index] += data

    def _begin_data(self) -> None:
        headers = {name.lower(): value for name, value in self._headers}
        disposition = parse_options_header(headers.get(b"content-disposition"))[1]
        self.has_config_part |= disposition.get(b"name") == b"config"
        name = disposition.get(b"filename")
        self._in_file = name is not None
        if name is not None:
            self._file_count += 1
            self.name = name.decode(errors="replace")
            self.declared_type = headers.get(b"content-type", b"").decode(errors="replace")
        if self._file_count > 1:
            raise HTTPException(400, "the form contains several files; send one in each request", CLOSE)

    def _append_data(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._pending_chunks.append(bytes(data[start:end]))

    def _mark_ended(self) -> None:
        self._has_ended = True
