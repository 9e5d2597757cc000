"""The receiver's idle timeout. The server's clock advances only when a test advances it."""

import asyncio
import socket
import threading
from contextlib import ExitStack

import pytest

from blobproc_assets.web.app import build_app
from blobproc_assets.web.server import create_server
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until

TIMEOUT_S = 10
UPLOAD_HEADERS = b"POST /spool HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


class ManualClockLoop(asyncio.SelectorEventLoop):
    elapsed_s = 0

    def time(self):
        return self.elapsed_s

    def advance_clock(self, duration_s):
        self.elapsed_s += duration_s
        self.call_soon_threadsafe(lambda: None)  # wakes the loop


class ManualClockReceiver:
    def __init__(self, installation):
        self.loop, self._app, self._stack = ManualClockLoop(), build_app(installation), ExitStack()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._address = self._listener.getsockname()
        self._server = create_server(self, installation.settings.server.timeout)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._received_bytes, self._awaited_offset = 0, None

    async def __call__(self, scope, receive, send):
        async def receive_counted():
            self._awaited_offset = self._received_bytes
            message = await receive()
            self._received_bytes += len(message.get("body", b""))
            return message

        await self._app(scope, receive_counted if scope["type"] == "http" else receive, send)

    def _serve(self):
        asyncio.run(self._server.serve([self._listener]), loop_factory=lambda: self.loop)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stack.close()
        self._server.should_exit = True
        while self._thread.is_alive():
            self.loop.elapsed_s += 0.1  # uvicorn polls `should_exit` on a timer
            self._thread.join(0.05)

    def connect(self, request):
        client = self._stack.enter_context(socket.create_connection(self._address, timeout=120))
        client.sendall(request)
        return client

    def wait_for_read(self, offset):
        """Wait until the application has consumed `offset` bytes of the body, and awaits more."""
        wait_until(lambda: self._awaited_offset == offset, interval_s=0.005)


@pytest.fixture
def installation(create_installation):
    return create_installation({"server.timeout": f"{TIMEOUT_S}s"})


@pytest.fixture
def receiver(installation):
    with ManualClockReceiver(installation) as receiver:
        yield receiver


def list_partial_files(installation):
    return list(installation.spool.root.glob(".blobproc/partial/*"))


def test_slow_upload_may_exceed_idle_timeout(receiver, installation):
    chunk, chunk_count = b"slow" * 2000, 20
    client = receiver.connect(UPLOAD_HEADERS % (len(chunk) * chunk_count))
    for index in range(chunk_count):
        receiver.wait_for_read(len(chunk) * index)
        receiver.loop.advance_clock(TIMEOUT_S - 1)
        client.sendall(chunk)
    assert client.recv(12) == b"HTTP/1.1 202"
    assert installation.spool.get_path(compute_sha1(chunk * chunk_count)).exists()


def test_idle_clients_are_disconnected_without_partial_files(receiver, installation):
    partial_requests = [b"", b"POST /spool HTTP/1.1\r\nHo", UPLOAD_HEADERS % 2**22 + b"x" * 2**21]
    clients = list(map(receiver.connect, partial_requests))
    receiver.wait_for_read(2**21)
    assert list_partial_files(installation)
    receiver.loop.advance_clock(TIMEOUT_S + 1)
    assert [client.recv(12) for client in clients] == [b"", b"", b"HTTP/1.1 408"]
    assert not list_partial_files(installation)


def test_serve_applies_the_timeout_flag_to_idle_connections(blobproc):
    with (
        blobproc.start_service("serve", "--server-timeout", "500ms") as service,
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as client,
    ):
        assert client.recv(1) == b""
