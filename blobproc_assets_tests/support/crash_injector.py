"""Simulates `kill -9` at a chosen write, inside the test's own process."""

import threading
from contextlib import contextmanager, suppress

from blobproc_assets.catalog import queue


class SimulatedCrash(BaseException):
    pass


class CrashInjector:
    """Counts the writes of `installation` to its store, catalog and spool.

    After the crash every write fails, so that `finally` blocks cannot clean up, as in a killed process.
    """

    def __init__(self, installation):
        self._installation, self._lock = installation, threading.Lock()
        self._remaining_writes = None
        self.has_crashed = False
        self._intercept_methods(installation.store, "put", "put_file", "delete", "flush")
        self._intercept_methods(installation.catalog, "begin")
        self._intercept_methods(installation.spool, "remove", "rename_partial")
        self._intercept_methods(installation.spool.journal, "append")
        consume_segment = installation.spool.journal.consume_segment

        def consume_segment_and_count_unlink(segment, register_receipts):
            def register_then_count(receipts):
                register_receipts(receipts)
                self._count_write()

            return consume_segment(segment, register_then_count)

        installation.spool.journal.consume_segment = consume_segment_and_count_unlink

    @contextmanager
    def crash_after(self, write_count):
        """Let `write_count` writes succeed in the block, or all if it is None. Then simulate a restart."""
        self._remaining_writes, self.has_crashed = write_count, False
        with suppress(SimulatedCrash):
            yield
        self._remaining_writes = None
        if self.has_crashed:
            self._installation.stopping.clear()
            queue.release_expired_leases(self._installation.catalog, 0)

    def schedule_crash(self, write_count):
        """Move the crash of the enclosing `crash_after` block to `write_count` writes from now."""
        self._remaining_writes = write_count

    def _intercept_methods(self, target, *method_names):
        for name in method_names:
            setattr(target, name, self._wrap_method(getattr(target, name)))

    def _wrap_method(self, method):
        def count_then_call(*arguments):
            self._count_write()
            return method(*arguments)

        return count_then_call

    def _count_write(self):
        with self._lock:
            if self._remaining_writes == 0:
                self.has_crashed = True
                raise SimulatedCrash
            if self._remaining_writes:
                self._remaining_writes -= 1
