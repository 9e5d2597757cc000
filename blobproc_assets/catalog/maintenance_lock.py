"""Tells other processes that a rebuild holds SQLite's write lock, which can take minutes."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.models import utc_now

_waits_for_rebuild = ContextVar("waits_for_rebuild", default=True)


def _get_lock_path(database_path: Path) -> Path:
    return database_path.with_name(f"{database_path.name}-maintenance")


@contextmanager
def hold_maintenance_lock(database_path: Path) -> Iterator[None]:
    """Suspend the timeouts of writers and leases. `Catalog.begin` would never time out in this block."""
    with _get_lock_path(database_path).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            os.utime(lock.fileno())
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing would not release a forked child's copy


@contextmanager
def fail_during_rebuild() -> Iterator[None]:
    """Make writes raise CatalogUnavailable instead of waiting. A sensor's tick would time out."""
    with _waits_for_rebuild.set(False):
        yield


def check_rebuild(database_path: Path) -> None:
    """Inside `fail_during_rebuild`, raise CatalogUnavailable if the lock is held."""
    if _waits_for_rebuild.get():
        return
    checked_at = utc_now()
    if (blocked_at := get_maintenance_time(database_path)) and blocked_at >= checked_at:
        raise CatalogUnavailable(f"a takedown is rebuilding the catalog {database_path}")


def get_maintenance_time(database_path: Path) -> datetime | None:
    """Return the current time while the lock is held, or else the time of its last release."""
    try:
        with _get_lock_path(database_path).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(lock, fcntl.LOCK_UN)
            return datetime.fromtimestamp(os.fstat(lock.fileno()).st_mtime, UTC)
    except BlockingIOError:
        return utc_now()
    except FileNotFoundError:
        return None
