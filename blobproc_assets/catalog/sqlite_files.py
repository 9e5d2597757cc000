"""Erasing deleted rows from the bytes of a SQLite file and its write-ahead log."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from blobproc_assets.errors import Outage

LOCK_TIMEOUT_S = 30


@contextmanager
def open_sqlite_file(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect to an existing file in autocommit mode. Any SQLite error is raised as an `Outage`."""
    try:
        uri = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, timeout=LOCK_TIMEOUT_S, autocommit=True, uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise Outage(
            f"cannot rewrite {path}: {error}; check its permissions, and that its disk and the "
            "temporary directory each have space for a copy of the file"
        ) from error


def vacuum_sqlite_file(path: Path) -> None:
    """Rebuild the file from its live rows, and truncate its write-ahead log.

    `secure_delete` is not enough: it misses the stale copies that page splits leave, and everything that
    was deleted without it. It would also slow every write.
    """
    with open_sqlite_file(path) as connection:
        connection.execute("VACUUM")
        is_blocked, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_blocked:
        raise Outage(
            f"cannot truncate {path}-wal: another process has held a transaction open for "
            f"{LOCK_TIMEOUT_S} s; stop that process or wait for it"
        )
