"""Derives many files in the parser pool, with no services."""

import atexit
import hashlib
import os
import threading
import time
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.errors import InputError
from blobproc_assets.ingest.directory_walker import expand_directories
from blobproc_assets.library import (
    DEFAULT_ASSETS,
    OcrOption,
    ProcessedPdf,
    create_failed_result,
    derive_with_ocr,
    parse_assets,
)
from blobproc_assets.models import Asset, Derivative, Status
from blobproc_assets.progress_bar import create_progress_bar
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets.settings.host_resources import get_parser_count
from blobproc_assets.settings.model import Settings
from blobproc_assets.workers.pool import NICENESS, WorkerPool

type PathLike = str | os.PathLike[str]

_DEFAULT_TIMEOUT_S: float = Settings.model_fields["timeout"].default
_MAX_TIMEOUT_S = 10**9  # the parser's `signal.alarm` takes a C int
_IDLE_TIMEOUT_S = 2
"""Parser processes end when the caller requests no result for this long, and restart on demand."""


def process_documents(
    paths: PathLike | Iterable[PathLike],
    *,
    assets: Iterable[Asset | str] = DEFAULT_ASSETS,
    workers: int | None = None,
    timeout: float = _DEFAULT_TIMEOUT_S,
    limits: LimitSettings | None = None,
    ocr: OcrOption = "auto",
    progress: bool = True,
) -> Generator[ProcessedPdf]:
    """Yield a result for each file in `paths`, and under each directory there, in order of completion.

    Up to `workers` processes parse the files. One that crashes, exceeds `timeout` seconds or exceeds
    `limits.max_memory` fails only its document. `assets` and `ocr` are those of `process_pdf`.
    """
    if isinstance(paths, str | os.PathLike):
        if not os.path.lexists(Path(paths).expanduser()):
            raise InputError(f"no such file or directory: {os.fspath(paths)}")
        paths = [paths]
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1; got {workers}")
    if not timeout > 0:
        raise InputError(f"timeout must be a positive number of seconds; got {timeout}")
    request = DeriveRequest(parse_assets(assets), limits or LimitSettings())
    parser = _FileParser(request, ocr, workers or get_parser_count(), min(timeout, _MAX_TIMEOUT_S))
    return _iter_results(paths, parser, progress)


def _iter_results(paths: Iterable[PathLike], parser: _FileParser, progress: bool) -> Generator[ProcessedPdf]:
    with (
        create_progress_bar("process", " documents") if progress else nullcontext() as bar,
        closing(parser.parse_files(_iter_files(paths))) as results,
    ):
        if bar is not None and isinstance(paths, Collection):  # an iterator can be read only once
            bar.total = sum(1 for _ in _iter_files(paths))
        failure_count = 0
        for result in results:
            if bar is not None:
                failure_count += result.status is not Status.SUCCESS
                bar.set_postfix_str(f"{failure_count} failed", refresh=False)
                bar.update()
            yield result


def _iter_files(paths: Iterable[PathLike]) -> Iterator[Path]:
    return expand_directories(Path(path).expanduser() for path in paths)


class _FileParser:
    """Feeds a `WorkerPool` from daemon threads. An executor's threads would block exit on a hung parse."""

    def __init__(self, request: DeriveRequest, ocr: OcrOption, worker_count: int, timeout_s: float) -> None:
        self._request, self._ocr, self._worker_count, self._timeout_s = request, ocr, worker_count, timeout_s
        self._outcomes: SimpleQueue[ProcessedPdf | BaseException] = SimpleQueue()
        self._stop = threading.Event()
        self._state_changed = threading.Condition()
        self._pool: WorkerPool | None = None
        self._active_count, self._idle_since = 0, 0.0

    def parse_files(self, paths: Iterable[Path]) -> Generator[ProcessedPdf]:
        supervisor = threading.Thread(target=self._supervise_pool, daemon=True)
        supervisor.start()
        shut_down = atexit.register(partial(self._shut_down, supervisor))
        pending_count = 0
        try:
            for path in paths:
                threading.Thread(target=self._run_task, args=[path], daemon=True).start()
                pending_count += 1
                while pending_count > self._worker_count or not self._outcomes.empty():
                    pending_count -= 1
                    yield self._receive_result()
            for _ in range(pending_count):
                yield self._receive_result()
        finally:
            shut_down()
            atexit.unregister(shut_down)

    def _receive_result(self) -> ProcessedPdf:
        if isinstance(outcome := self._outcomes.get(), BaseException):
            raise outcome
        return outcome

    def _shut_down(self, supervisor: threading.Thread) -> None:
        with self._state_changed:
            self._stop.set()
            self._state_changed.notify()
        supervisor.join()

    def _supervise_pool(self) -> None:
        """Close the pool when it is idle or stopped. In a thread, so that Ctrl-C cannot interrupt that."""
        with self._state_changed:
            while self._active_count or not self._stop.is_set():
                self._state_changed.wait(_IDLE_TIMEOUT_S / 4)
                if not self._active_count and time.monotonic() > self._idle_since + _IDLE_TIMEOUT_S:
                    self._close_pool()
            self._close_pool()

    def _close_pool(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _run_task(self, path: Path) -> None:
        with self._state_changed:
            if self._stop.is_set():
                return
            self._active_count += 1
            pool = self._pool = self._pool or WorkerPool(self._worker_count, NICENESS, self._request.limits)
        try:
            self._outcomes.put(self._parse_file(pool, path))
        except BaseException as error:
            self._outcomes.put(error)
        finally:
            with self._state_changed:
                self._active_count -= 1
                self._idle_since = time.monotonic()
                self._state_changed.notify()

    def _parse_file(self, pool: WorkerPool, path: Path) -> ProcessedPdf:
        try:
            if path.is_fifo() or path.is_char_device():  # reading these may never end
                raise OSError(0, "not a regular file")
            with path.open("rb") as file:
                sha1 = hashlib.file_digest(file, "sha1").hexdigest()
                request = replace(self._request, declared_type=guess_type_from_name(path.name), sha1=sha1)
                derivatives = derive_with_ocr(partial(self._derive_assets, pool, file), request, self._ocr)
        except OSError as error:
            reason = f"cannot read the file: {error.strerror}"
            return replace(
                create_failed_result("", self._request.assets, Status.PARSE_ERROR, reason), path=path
            )
        return ProcessedPdf(sha1, derivatives, path=path)

    def _derive_assets(
        self, pool: WorkerPool, file: IO[bytes], request: DeriveRequest
    ) -> dict[Asset, Derivative]:
        timeout_s = request.ocr.timeout if request.ocr else self._timeout_s
        return pool.derive(file, request, timeout_s, self._stop)[0]
