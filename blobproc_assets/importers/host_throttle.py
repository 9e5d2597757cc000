"""Per-host request throttling, cookies and robots.txt rules."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import httpx
from protego import Protego

from blobproc_assets.streams.http_client import MAX_RETRY_DELAY_S

_INTERLEAVE_WINDOW = 50_000
_MAX_CACHED_HOSTS = 10_000
_MAX_CONSECUTIVE_FAILURES = 5


class DownloadFailed(Exception):
    """A download failed transiently. The next import retries it."""


@dataclass
class HostThrottle:
    min_delay_s: float
    crawl_delay_s: float = 0
    cookies: httpx.Cookies = field(default_factory=httpx.Cookies)
    next_request_at: float = 0
    consecutive_failures: int = 0
    """The number of consecutive URLs for which the host sent no response."""
    robots: dict[str, Protego | Exception] = field(default_factory=dict)
    """The rules, or the error from fetching them, by robots.txt URL."""
    robots_lock: threading.Lock = field(default_factory=threading.Lock)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def acquire_slot(self, stop_event: threading.Event) -> Iterator[None]:
        """Serialize requests to the host, with the delay between the end of one and the start of the next."""
        with self._lock:
            if self.consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
                raise DownloadFailed(
                    f"the host did not respond to {self.consecutive_failures} consecutive URLs"
                )
            if (wait_s := self.next_request_at - time.monotonic()) > max(MAX_RETRY_DELAY_S, self.min_delay_s):
                raise DownloadFailed(f"the host requires a delay of {wait_s:.0f} s")
            if stop_event.wait(max(0, wait_s)):
                raise DownloadFailed("the import was stopped")
            try:
                yield
            finally:
                self.back_off(max(self.min_delay_s, self.crawl_delay_s))

    def back_off(self, seconds: float) -> None:
        self.next_request_at = max(self.next_request_at, time.monotonic() + seconds)


class HostThrottleCache:
    """An LRU cache of throttles by host name."""

    def __init__(self, delay_s: float) -> None:
        self._delay_s, self._lock = delay_s, threading.Lock()
        self._hosts: dict[str, HostThrottle] = {}

    def __getitem__(self, name: str) -> HostThrottle:
        with self._lock:
            self._hosts[name] = host = self._hosts.pop(name, None) or HostThrottle(self._delay_s)
            if len(self._hosts) > _MAX_CACHED_HOSTS:
                del self._hosts[next(iter(self._hosts))]
            return host


def interleave_by_host[T](items: Iterable[T], get_host: Callable[[T], str]) -> Iterator[T]:
    """Reorder `items` round-robin by host. In a sorted list, all connections would wait for one host."""
    remaining_items = iter(items)
    while window := list(islice(remaining_items, _INTERLEAVE_WINDOW)):
        count_by_host: dict[str, int] = defaultdict(int)
        ranks = []
        for host in map(get_host, window):
            count_by_host[host] += 1
            ranks.append(count_by_host[host])
        yield from (window[index] for index in sorted(range(len(window)), key=ranks.__getitem__))
