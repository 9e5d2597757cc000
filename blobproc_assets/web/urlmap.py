"""The Go blobproc's optional SQLite table of URLs and SHA1s, written for external readers."""

import logging
import sqlite3
import threading
from pathlib import Path

from blobproc_assets.documents.urlmap_overflow import (
    CREATE_MAP_TABLE,
    INSERT_ROW,
    add_overflow_row,
    merge_overflow_rows,
)
from blobproc_assets.errors import SettingError
from blobproc_assets.models import Sha1

log = logging.getLogger(__name__)

_RETRY_INTERVAL_S = 0.5
_SCHEMA = f"""
{CREATE_MAP_TABLE};
CREATE INDEX IF NOT EXISTS index_url_sha1 ON map (url, sha1);
PRAGMA journal_mode=WAL;
PRAGMA synchronous=NORMAL;
"""


class UrlMap:
    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._is_merge_scheduled = path, threading.Lock(), False
        try:
            self._connection = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(_SCHEMA)
            self._connection.execute("PRAGMA busy_timeout=50")
        except sqlite3.Error as error:
            raise SettingError(
                f"cannot use {path} as the URL map: {error}; choose another --urlmap-file"
            ) from None
        self._merge_overflow()

    def add(self, url: str, sha1: Sha1) -> None:
        """Insert a row. While a takedown's VACUUM locks the map, add the row to the overflow file."""
        with self._lock:
            try:
                if self._is_merge_scheduled or not self._try_insert(url, sha1):
                    add_overflow_row(self._path, url, sha1)
                    self._schedule_merge()
            except sqlite3.Error as error:
                log.warning(f"cannot insert into the URL map: {error}", extra={"url": url, "sha1": sha1})

    def _try_insert(self, url: str, sha1: Sha1) -> bool:
        try:
            self._connection.execute(INSERT_ROW, (url, sha1))
        except sqlite3.Error as error:
            if _is_busy(error):
                return False
            raise
        return True

    def _schedule_merge(self) -> None:
        if not self._is_merge_scheduled:
            self._is_merge_scheduled = True
            timer = threading.Timer(_RETRY_INTERVAL_S, self._merge_overflow)
            timer.daemon = True
            timer.start()

    def _merge_overflow(self) -> None:
        with self._lock:
            self._is_merge_scheduled = False
            try:
                merge_overflow_rows(self._connection, self._path)
            except sqlite3.Error as error:
                if _is_busy(error):
                    self._schedule_merge()
                else:
                    log.warning(f"cannot move the waiting rows to the URL map {self._path}: {error}")


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
