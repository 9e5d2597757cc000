"""The bound on the memory of all parser processes of one user on one host.

Runs and the receiver are separate processes, so each publishes the usage of its parsers in a shared
directory. Documents get memory in the order of their arrival: the oldest always finishes, and one that no
longer fits is stopped and parsed again later.
"""

import fcntl
import math
import os
import struct
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from blobproc_assets.errors import WorkersUnavailable
from blobproc_assets.filesystem import create_user_temp_directory, locate_user_temp_directory

IDLE = math.inf
"""The arrival time of a parser without a document, which has the lowest priority for memory."""
_DIRECTORY_NAME = "parsers"
_RECORD = struct.Struct("dq")
_SNAPSHOT_LIFETIME_S = 0.05


class UsageRecord:
    """One parser's file. Its lock ends with the owning process, which marks the file as stale."""

    def __init__(self, directory: Path, prefix: str) -> None:
        self._descriptor, self._path = tempfile.mkstemp(dir=directory, prefix=prefix)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def publish(self, arrived_at: float, size: int) -> None:
        os.pwrite(self._descriptor, _RECORD.pack(arrived_at, size), 0)

    def remove(self) -> None:
        Path(self._path).unlink(missing_ok=True)
        os.close(self._descriptor)


class MemoryBudget:
    """Processes with the same `total_bytes` share one budget."""

    def __init__(self, total_bytes: int) -> None:
        self._total_bytes = total_bytes
        self._directory = locate_user_temp_directory(_DIRECTORY_NAME)
        self._prefix = f"{total_bytes}-"
        self._snapshot: list[tuple[float, int]] = []
        self._snapshot_expires_at = 0.0

    def create_record(self) -> UsageRecord:
        try:
            return UsageRecord(create_user_temp_directory(_DIRECTORY_NAME), self._prefix)
        except OSError as error:
            raise WorkersUnavailable(
                f"cannot write to {self._directory}: {error}; set TMPDIR to a writable directory"
            ) from error

    def has_capacity(self, arrived_at: float, size: int) -> bool:
        """Return True if `size` bytes fit beside the documents that arrived before `arrived_at`."""
        free_bytes = self._total_bytes
        for other_arrived_at, other_size in self._get_snapshot():
            # A document that does not fit is about to be stopped by its own run.
            if other_arrived_at < arrived_at and other_size <= free_bytes:
                free_bytes -= other_size
        return size <= free_bytes

    def is_exceeded(self) -> bool:
        return sum(size for _, size in self._get_snapshot()) > self._total_bytes

    def _get_snapshot(self) -> list[tuple[float, int]]:
        if time.monotonic() > self._snapshot_expires_at:
            paths = self._directory.glob(f"{self._prefix}*")
            self._snapshot = sorted(filter(None, map(_read_record, paths)))
            self._snapshot_expires_at = time.monotonic() + _SNAPSHOT_LIFETIME_S
        return self._snapshot


def _read_record(path: Path) -> tuple[float, int] | None:
    """Return the arrival time and size in `path`, or delete the file if its owner has died."""
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        if data := file.read(_RECORD.size):  # a new file is empty until it is locked
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return _RECORD.unpack(data)
            path.unlink()
    return None
