"""Spreads the pages of one document over the cores that no other OCR on this host uses."""

import fcntl
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from typing import IO

from blobproc_assets.filesystem import create_user_temp_directory
from blobproc_assets.settings.host_resources import get_cpu_count

_CORE_POLL_INTERVAL_S = 0.25
_RESULTS_PER_THREAD = 3  # How far the threads may run ahead of a slow item.


def map_on_idle_cores[T, R](function: Callable[[T], R], items: Iterable[T], max_threads: int) -> Iterator[R]:
    """Like `map`. One call always runs, and each further one needs an idle core.

    `items` advances only in the calling thread.
    """

    def call_on_core(item: T, core_lock: IO[bytes] | None) -> R:
        with core_lock or nullcontext():
            return function(item)

    futures: deque[Future[R]] = deque()
    with ThreadPoolExecutor(max_threads) as executor:
        for item in items:
            while True:
                while futures and (futures[0].done() or len(futures) >= _RESULTS_PER_THREAD * max_threads):
                    yield futures.popleft().result()
                running = [future for future in futures if not future.done()]
                core_lock = _try_lock_core() if len(running) < max_threads else None
                if core_lock or not running:
                    break
                wait(running, _CORE_POLL_INTERVAL_S, FIRST_COMPLETED)
            futures.append(executor.submit(call_on_core, item, core_lock))
        while futures:
            yield futures.popleft().result()


def _try_lock_core() -> IO[bytes] | None:
    """Return the locked file of an idle core. Closing the file, or dying, releases the core."""
    directory = create_user_temp_directory("ocr-cores")
    for index in range(get_cpu_count()):
        file = (directory / str(index)).open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
        else:
            return file
    return None
