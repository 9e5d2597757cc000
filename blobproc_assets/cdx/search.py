"""Find captures by URL in any collection that can scan a range of positions."""

import heapq
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain, islice
from operator import attrgetter
from typing import Protocol

from blobproc_assets.cdx.keys import compute_urlkey
from blobproc_assets.cdx.lines import CdxLine, parse_timestamp
from blobproc_assets.cdx.rows import END_POSITION, FIRST_POSITION, MAX_KEY_CHARACTERS, shorten_key

EARLIEST, LATEST = 0, 10**14 - 1
"""The range of 14-digit timestamps, as integers."""
_MAX_REVERSE_BATCH = 250


class Collection(Protocol):
    def scan(self, start: bytes, stop: bytes) -> Iterator[CdxLine]:
        """Yield the captures with `start` <= position < `stop`, in order."""

    def resolve_alias(self, key: str) -> str | None:
        """Return the target of the alias `key`, or None."""


class MatchType(StrEnum):
    EXACT = "exact"
    PREFIX = "prefix"
    HOST = "host"
    DOMAIN = "domain"
    RANGE = "range"

    def compute_key(self, url: str) -> str:
        if not url:
            return ""
        key = compute_urlkey(url)
        lost_separator = self is MatchType.PREFIX and url[-1] in "/?" and key[-1] != url[-1]
        return key + url[-1] if lost_separator else key


def find_captures(collection: Collection, key: str, match: MatchType) -> Iterator[CdxLine]:
    """Yield the captures that match `key`, ordered by key, then timestamp."""
    host = key.partition(")")[0][:MAX_KEY_CHARACTERS]
    match match:
        case MatchType.EXACT:
            return CaptureHistory(collection, key).iter_ascending()
        case MatchType.PREFIX:
            lines = _scan_prefix(collection, key[:MAX_KEY_CHARACTERS])
            return (line for line in lines if line.urlkey.startswith(key))
        case MatchType.HOST:
            return _scan_prefix(collection, f"{host})/")
        case MatchType.DOMAIN:
            # `)` ends the host and `,` starts a subdomain; `-` sorts next. Other ports come after `:`.
            host_and_subdomains = collection.scan(f"{host})".encode(), f"{host}-".encode())
            return chain(host_and_subdomains, _scan_prefix(collection, f"{host}:"))
        case MatchType.RANGE:
            return collection.scan(max(FIRST_POSITION, key[:MAX_KEY_CHARACTERS].encode()), END_POSITION)


def _scan_prefix(collection: Collection, prefix: str) -> Iterator[CdxLine]:
    return collection.scan(max(FIRST_POSITION, prefix.encode()), prefix.encode() + END_POSITION)


class CaptureHistory:
    """The captures of `key` and of its alias target, from `first` to `last` inclusive."""

    def __init__(self, collection: Collection, key: str, first: int = EARLIEST, last: int = LATEST) -> None:
        self._collection, self._first, self._last = collection, first, last
        self._keys = sorted({shorten_key(key), shorten_key(collection.resolve_alias(key) or key)})

    def iter_ascending(self) -> Iterator[CdxLine]:
        return self._scan_ascending(self._first, self._last)

    def iter_descending(self) -> Iterator[CdxLine]:
        return self._scan_descending(self._first, self._last)

    def iter_closest(self, timestamp: str) -> Iterator[CdxLine]:
        """Yield captures by distance from `timestamp`. At equal distance, the later one is first."""
        target_time, pivot = parse_timestamp(timestamp), int(timestamp)
        later = self._scan_ascending(max(self._first, pivot), self._last)
        earlier = self._scan_descending(self._first, min(self._last, pivot - 1))
        return heapq.merge(later, earlier, key=lambda line: abs(line.captured_at - target_time))

    def _scan_ascending(self, first: int, last: int) -> Iterator[CdxLine]:
        scans = (
            self._collection.scan(f"{key} {first:014}".encode(), f"{key} {last:014}!".encode())
            for key in self._keys
            if first <= last
        )
        return heapq.merge(*scans, key=attrgetter("timestamp"))

    def _scan_descending(self, first: int, last: int) -> Iterator[CdxLine]:
        """Collections only scan forwards, so bisect the time range until a part fits in memory."""
        lines = list(islice(self._scan_ascending(first, last), _MAX_REVERSE_BATCH + 1))
        if len(lines) <= _MAX_REVERSE_BATCH:
            yield from reversed(lines)
        elif (first := int(lines[0].timestamp)) == last:
            yield from self._scan_ascending(last, last)  # captures within one second have no order
        else:
            middle = (first + last) // 2
            yield from self._scan_descending(middle + 1, last)
            yield from self._scan_descending(first, middle)
