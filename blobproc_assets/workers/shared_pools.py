"""The parser pools of this process. They outlive a batch, so that the next batch reuses their processes."""

import atexit
import os
import threading

from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets.workers.pool import WorkerPool

_pools: dict[tuple[int, int, LimitSettings], WorkerPool] = {}
_lock = threading.Lock()


def get_shared_pool(count: int, niceness: int, limits: LimitSettings) -> WorkerPool:
    key = (count, niceness, limits)
    with _lock:
        if not _pools:  # not on import, since a forked run discards the exit handlers that it inherits
            atexit.register(close_shared_pools)
        if key not in _pools:
            _pools[key] = WorkerPool(*key)
        return _pools[key]


def close_shared_pools() -> None:
    with _lock:
        while _pools:
            _pools.popitem()[1].close()


os.register_at_fork(after_in_child=_pools.clear)  # The parsers' connections belong to the parent.
