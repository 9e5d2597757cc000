"""A document that is being written to the spool, and has no SHA1 name yet."""

import ctypes
import fcntl
import os
import random
import sys
from contextlib import suppress
from io import FileIO

_SYNC_FILE_RANGE_WRITE = 2
_LIBC = ctypes.CDLL(None)


class PartialFile(FileIO):
    """Stays locked while open, so that `Spool.remove_stale_partials` skips it."""

    name: str

    def __init__(self, directory: str) -> None:
        path = f"{directory}/{os.getpid()}-{random.getrandbits(96):x}"
        super().__init__(path, "x", opener=lambda path, flags: os.open(path, flags, 0o600))
        fcntl.flock(self, fcntl.LOCK_EX)

    def write_all(self, chunk: bytes) -> None:
        remainder = memoryview(chunk)
        while remainder:
            remainder = remainder[self.write(remainder) :]

    def start_writeback(self) -> None:
        """Start writing the contents to disk, to shorten the later fsync, which reports any error."""
        if sys.platform == "linux":
            whole_file = ctypes.c_int64(0), ctypes.c_int64(0)
            _LIBC.sync_file_range(self.fileno(), *whole_file, _SYNC_FILE_RANGE_WRITE)

    def delete(self) -> None:
        with suppress(OSError), self:  # `remove_stale_partials` deletes a file that remains
            os.unlink(self.name)  # noqa: PTH108
