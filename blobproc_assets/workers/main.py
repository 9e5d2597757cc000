"""The parser process. It receives a request and an open file, and sends back each derivative."""

import ctypes
import gc
import mmap
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import NamedTuple

from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Derivative, Status

READY = "ready"


class ParsePosition(ctypes.Structure):
    """The worker's current stage and page, in shared memory that the parent can read after a crash."""

    _fields_ = (("stage", ctypes.c_char * 24), ("page", ctypes.c_long))

    def update(self, stage: str, page: int) -> None:
        self.stage, self.page = stage.encode()[:23], page

    def __str__(self) -> str:
        return f"in {self.stage.decode()}" + (f" on page {self.page}" if self.page else "")


@dataclass(frozen=True, slots=True)
class WorkerFailure:
    """The cause for which the remaining derivatives of a request were not produced."""

    status: Status
    reason: str


class Checkpoint(NamedTuple):
    key: str
    value: bytes


def serve_requests(connection: Connection, position: ParsePosition) -> None:
    # Most requests need the title. `run` starts its parsers early, so they load it while a core is idle.
    import blobproc_assets.derive.pdf.title  # noqa: F401
    from blobproc_assets.derive.document import derive_assets
    from blobproc_assets.derive.pdf.allocator import install_pymalloc

    install_pymalloc()
    send_lock = threading.Lock()

    def send_message(message: object) -> None:
        with send_lock:  # OCR threads send checkpoints.
            connection.send(message)

    def handle_request(
        request: DeriveRequest, descriptor: int
    ) -> Iterator[Derivative | WorkerFailure | OSError | None]:
        try:
            with open(descriptor, "rb", buffering=0) as file:
                file.seek(0)
                data = file.readall()
            yield from derive_assets(data, request, position.update)
            yield None
        except MemoryError:
            yield WorkerFailure(Status.TOO_LARGE, "ran out of memory")
        except OSError as error:
            yield OSError(str(error))
        except Exception as error:
            yield WorkerFailure(Status.PARSE_ERROR, f"raised {error!r:.300}")

    # A parse makes many small objects and few cycles, so most garbage collections would free nothing.
    gc.freeze()
    gc.set_threshold(50_000)
    connection.send(READY)
    while True:
        request, timeout_s = connection.recv()
        request.checkpoints.on_save = lambda key, value: send_message(Checkpoint(key, value))
        # The parent kills this process at the timeout. If the parent has died, SIGALRM does.
        signal.alarm(int(timeout_s) + 10)
        for message in handle_request(request, recv_handle(connection)):
            send_message(message)
        signal.alarm(0)


def main() -> None:
    socket_descriptor, position_descriptor, niceness = map(int, sys.argv[1:])
    os.nice(niceness)
    with suppress(OSError):  # Linux only: if the host runs out of memory, the kernel kills a parser first
        Path("/proc/self/oom_score_adj").write_text("1000")
    # A service manager signals every process. Only the parent may cancel a parse.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        serve_requests(
            Connection(socket_descriptor), ParsePosition.from_buffer(mmap.mmap(position_descriptor, 0))
        )
