"""Serve an ASGI application with uvicorn until SIGTERM or SIGINT, then drain the requests in flight."""

import asyncio
import logging
import signal
import socket
from typing import Any, Self

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.model import Address
from blobproc_assets.streams.heap import raise_trim_threshold

log = logging.getLogger(__name__)

_BACKLOG = 2048
_SHUTDOWN_TIMEOUT_S = 15
_FALLBACK_KEEP_ALIVE_S = 24 * 3600
MAX_HEADER_BYTES = 2**16
_HEADERS_TOO_LARGE = f"the request line and headers exceed the limit of {MAX_HEADER_BYTES} bytes"
_RESPONSE_431 = (
    "HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    f"Content-Length: {len(_HEADERS_TOO_LARGE) + 1}\r\n\r\n{_HEADERS_TOO_LARGE}\n"
).encode()


class _BodyChunks:
    """Replaces uvicorn's body buffer, a bytearray that copies each chunk twice. One chunk is not copied."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._size = 0

    def __iadd__(self, chunk: bytes) -> Self:
        self._chunks.append(chunk)
        self._size += len(chunk)
        return self

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        return b"".join(self._chunks)


class _BoundedHttpProtocol(HttpToolsProtocol):
    """Limits the duration and size of a request's headers, which uvicorn with httptools does not."""

    _header_timer: asyncio.TimerHandle | None = None
    _header_byte_count = 0
    """Bytes since the parser last made progress, so that chunked trailers count too."""
    _is_reading_body = False
    _is_rejected = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_header_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        offset, data = 0, memoryview(data)
        while offset < len(data) and not (self._is_rejected or self.transport.is_closing()):
            max_size = len(data) if self._is_reading_body else MAX_HEADER_BYTES - self._header_byte_count
            chunk = data[offset : offset + max_size]
            offset += len(chunk)
            self._header_byte_count += len(chunk)
            super().data_received(chunk)
            if self._header_byte_count >= MAX_HEADER_BYTES:
                self._reject_headers()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._start_header_timer()

    def on_headers_complete(self) -> None:
        self._header_byte_count, self._is_reading_body = 0, True
        self._cancel_header_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_byte_count = 0
        if not self.cycle.body:
            self.cycle.body = _BodyChunks()  # type: ignore[assignment]
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_byte_count, self._is_reading_body = 0, False
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_header_timer()
        super().connection_lost(exc)

    def _reject_headers(self) -> None:
        log.warning(f"rejected a request: {_HEADERS_TOO_LARGE}", extra={"status": 431})
        self._is_rejected = True
        if self.cycle and not self.cycle.response_complete:  # The application owns the response.
            self.transport.close()
            return
        # Closing with unread input would reset the connection before the client reads the response, so
        # input is discarded until the client closes or the timer expires.
        self.transport.write(_RESPONSE_431)
        self.transport.write_eof()
        self._start_header_timer()

    def _start_header_timer(self) -> None:
        self._cancel_header_timer()
        self._header_timer = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def _cancel_header_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()


def bind_socket(address: Address, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SettingError(f"cannot listen on {address}: {cause}; choose another {flag}") from None


def create_server(app: ASGIApp, timeout_s: float) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_BoundedHttpProtocol,
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=timeout_s or _FALLBACK_KEEP_ALIVE_S,  # type: ignore[arg-type]
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
    )
    return uvicorn.Server(config)


def serve_app(app: ASGIApp, listener: socket.socket, timeout_s: float) -> None:
    raise_trim_threshold()
    server = create_server(app, timeout_s)
    # uvicorn raises the signal again once it has drained.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, server.handle_exit)
    server.run([listener])
