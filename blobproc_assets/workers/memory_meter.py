"""Measures the memory of a parser process."""

import time
from contextlib import suppress

import psutil

_CHILD_SCAN_INTERVAL_S = 1  # listing children reads the whole process table


class MemoryMeter:
    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._children: list[psutil.Process] = []
        self._next_scan_at = 0.0

    def measure(self, *, include_children: bool = False) -> int:
        """Return the resident bytes. With `include_children`, those of Tesseract count too."""
        if include_children and time.monotonic() > self._next_scan_at:
            self._next_scan_at = time.monotonic() + _CHILD_SCAN_INTERVAL_S
            with suppress(psutil.NoSuchProcess):
                self._children = self._process.children()
        resident_bytes = 0
        for process in (self._process, *(self._children if include_children else ())):
            with suppress(psutil.NoSuchProcess):
                resident_bytes += process.memory_info().rss
        return resident_bytes
