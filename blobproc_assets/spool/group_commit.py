"""Group commit: one thread commits together all items that arrived during its previous commit."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

_INITIAL_SYNC_THREADS, _MAX_SYNC_THREADS = 8, 32
_SLOW_SYNC_S = 0.003


class GroupCommitter[Item]:
    """There is no timer: an item that is submitted while no commit runs is committed immediately."""

    def __init__(self, commit_group: Callable[[Sequence[Item]], Sequence[BaseException | None]]) -> None:
        """`commit_group` returns an error or None for each item. If it raises, every item fails."""
        self._commit_group = commit_group
        self._executor = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._next_group: list[tuple[Item, Future[None]]] = []

    def submit(self, item: Item) -> Future[None]:
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()  # a submitted item cannot be cancelled
        with self._lock:
            if not self._next_group:
                self._executor.submit(self._commit_next_group)
            self._next_group.append((item, future))
        return future

    def _commit_next_group(self) -> None:
        with self._lock:
            group, self._next_group = self._next_group, []
        try:
            errors = self._commit_group([item for item, _ in group])
        except BaseException as group_error:
            errors = [group_error] * len(group)
        for (_, future), error in zip(group, errors, strict=True):
            if error:
                future.set_exception(error)
            else:
                future.set_result(None)


class SyncPool:
    """Runs fsync calls concurrently, so that the kernel merges their journal commits and cache flushes.

    `syncfs` would take one call, but it also waits for the dirty pages of every other process.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(_MAX_SYNC_THREADS)

    def sync_all[Target](self, sync: Callable[[Target], object], targets: Iterable[Target]) -> None:
        """Call `sync` on each of `targets`. An error is raised only after all calls have returned."""
        remaining_targets = deque(targets)

        def sync_remaining() -> None:
            while True:
                try:
                    target = remaining_targets.popleft()
                except IndexError:
                    return
                sync(target)

        def start_threads(max_count: int) -> list[Future[None]]:
            thread_count = min(max_count, len(remaining_targets))
            return [self._executor.submit(sync_remaining) for _ in range(thread_count)]

        futures = start_threads(_INITIAL_SYNC_THREADS)
        if wait(futures, _SLOW_SYNC_S).not_done:  # each thread costs CPU, so only a slow disk gets more
            futures += start_threads(_MAX_SYNC_THREADS - len(futures))
            wait(futures)
        for future in futures:
            future.result()
