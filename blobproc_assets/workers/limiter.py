"""Limits how many documents are parsed concurrently."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from blobproc_assets.settings.host_resources import get_cpu_count


class ConcurrencyLimiter:
    """Grants one slot per core, and up to `max_slots` while documents hold theirs over `slow_after_s`.

    More processes than cores only add start-up time and memory, but a hung parse must not block the others.
    """

    def __init__(self, max_slots: int, slow_after_s: float = 2) -> None:
        self._max_slots, self._slow_after_s = max_slots, slow_after_s
        self.base_limit = min(max_slots, get_cpu_count())
        self._acquisition_times: list[float] = []
        self._slot_released = threading.Condition()

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        with self._slot_released:
            while not self._has_free_slot():
                self._slot_released.wait(self._slow_after_s / 4)
            self._acquisition_times.append(acquired_at := time.monotonic())
        try:
            yield
        finally:
            with self._slot_released:
                self._acquisition_times.remove(acquired_at)
                self._slot_released.notify()

    def _has_free_slot(self) -> bool:
        cutoff = time.monotonic() - self._slow_after_s
        recent_count = sum(acquired_at > cutoff for acquired_at in self._acquisition_times)
        return recent_count < self.base_limit and len(self._acquisition_times) < self._max_slots
