"""Subprocesses for CPU-bound jobs, which would hold the GIL and delay uploads in the receiver."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any

from blobproc_assets.errors import BlobprocError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.settings.model import Settings

_IDLE_TIMEOUT_S = 60
_NICENESS = 5


class ProcessPool:
    """Starts up to `limit` processes on demand, and stops each after `_IDLE_TIMEOUT_S` without a job."""

    def __init__(self, settings: Settings, limit: int) -> None:
        self._settings, self._semaphore = settings, asyncio.Semaphore(limit)
        self._idle: dict[_JobProcess, asyncio.TimerHandle] = {}

    async def run_job[T](
        self, job: Callable[..., Iterator[T]], *arguments: object, file: IO[bytes] | None = None
    ) -> AsyncGenerator[T]:
        """Yield the items of `job(catalog, *arguments[, file])`. Closing the generator kills the job."""
        async with self._semaphore:
            process = self._acquire_process()
            try:
                await process.start_job(job, arguments, file)
                while (message := await process.receive_message()) is not None:
                    if isinstance(message, BlobprocError):
                        break
                    yield message
            except BaseException as error:
                process.kill()
                if isinstance(error, EOFError | ConnectionError):
                    raise Outage(
                        "a receiver subprocess exited unexpectedly; check the receiver's log and retry"
                    ) from None
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(
                _IDLE_TIMEOUT_S, self._stop_idle_process, process
            )
        if message:
            raise message

    def _acquire_process(self) -> _JobProcess:
        while self._idle:
            process, idle_timer = self._idle.popitem()
            idle_timer.cancel()
            if process.is_alive():
                return process
            process.kill()
        return _JobProcess(self._settings)

    def _stop_idle_process(self, process: _JobProcess) -> None:
        del self._idle[process]
        process.kill()


class _JobProcess:
    def __init__(self, settings: Settings) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._connection, child_connection = Pipe()
        with child_connection:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    f"from {__name__} import main; main()",
                    str(child_connection.fileno()),
                ],
                pass_fds=[child_connection.fileno()],
                stdin=subprocess.PIPE,
                process_group=0,
            )
        self._thread.submit(self._connection.send, settings)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def start_job(self, job: object, arguments: object, file: IO[bytes] | None) -> None:
        await self._run_in_thread(self._connection.send, (job, arguments, file is not None))
        if file:
            await self._run_in_thread(send_handle, self._connection, file.fileno(), self._process.pid)

    async def receive_message(self) -> Any:
        return await self._run_in_thread(self._connection.recv)

    def kill(self) -> None:
        self._process.kill()
        self._thread.submit(self._process.communicate)
        self._thread.submit(self._connection.close)
        self._thread.shutdown(wait=False)

    async def _run_in_thread[T](self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(function, *arguments))


def main() -> None:
    os.nice(_NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError), Installation(connection.recv()) as installation:
        while True:
            _run_next_job(installation, connection)


def _run_next_job(installation: Installation, connection: Connection) -> None:
    job, arguments, has_file = connection.recv()
    files = [os.fdopen(recv_handle(connection), "rb")] if has_file else []
    try:
        for message in job(installation.catalog, *arguments, *files):
            connection.send(message)
        connection.send(None)
    except BlobprocError as error:
        connection.send(error)
    finally:
        for file in files:
            file.close()


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
