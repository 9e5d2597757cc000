"""Thread helpers for work that waits on the network, a disk or a subprocess."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue


def write_behind[Item](write: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `write` on each item in order, in a thread, while the caller produces the next item."""
    with ThreadPoolExecutor(1) as executor:
        pending_write = None
        for item in items:
            if pending_write:
                pending_write.result()
            pending_write = executor.submit(write, item)
        if pending_write:
            pending_write.result()


def map_in_threads[Item, Value](
    function: Callable[[Item], Value],
    items: Iterable[Item],
    threads: int,
    stop: threading.Event | None = None,
) -> Generator[Value]:
    """Like `map`, but in completion order, with at most `threads` items in flight.

    Submits no more items once `stop` is set. An error sets `stop`, so that running calls can abort.
    """
    stop = stop or threading.Event()
    finished_futures: SimpleQueue[Future[Value]] = SimpleQueue()
    in_flight = 0
    with ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                pool.submit(function, item).add_done_callback(finished_futures.put)
                in_flight += 1
                while in_flight == threads or not finished_futures.empty():
                    in_flight -= 1
                    yield finished_futures.get().result()
                if stop.is_set():
                    break
            for _ in range(in_flight):
                yield finished_futures.get().result()
        except GeneratorExit:
            raise
        except BaseException:
            stop.set()
            raise


def run_in_threads[Item](
    function: Callable[[Item], object],
    items: Iterable[Item],
    threads: int,
    stop: threading.Event | None = None,
) -> None:
    for _ in map_in_threads(function, items, threads, stop):
        pass


@contextmanager
def repeat_in_background(
    action: Callable[[], object], interval_s: float, stop: threading.Event
) -> Iterator[None]:
    """Call `action` every `interval_s` during the block. Its exception sets `stop`, and is raised on exit."""
    block_exited = threading.Event()

    def repeat_action() -> None:
        try:
            while not block_exited.wait(interval_s):
                action()
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(repeat_action)
        try:
            yield
        finally:
            block_exited.set()
    future.result()
