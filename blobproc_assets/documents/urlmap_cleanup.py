"""Removes tombstoned documents from the URL maps that receivers write."""

import logging
import sqlite3
from collections.abc import Collection, Sequence
from pathlib import Path

from blobproc_assets.catalog.sqlite_files import open_sqlite_file, vacuum_sqlite_file
from blobproc_assets.documents.managed_files import list_configured_urlmaps
from blobproc_assets.documents.urlmap_overflow import merge_overflow_rows
from blobproc_assets.errors import Outage
from blobproc_assets.models import Receipt, Sha1
from blobproc_assets.settings.model import Settings

log = logging.getLogger(__name__)

_COLUMNS = ["url", "sha1", "timestamp"]


def purge_urlmap(path: Path, sha1s: Collection[Sha1]) -> None:
    """Delete the rows of `sha1s`, then vacuum the file. A file that is not a URL map is left unchanged."""
    with open_sqlite_file(path) as connection:
        if not _is_urlmap(connection):
            return
        merge_overflow_rows(connection, path)
        connection.execute("CREATE TEMP TABLE forgotten (sha1 TEXT PRIMARY KEY)")
        connection.executemany("INSERT INTO forgotten VALUES (?)", [(sha1,) for sha1 in sha1s])
        connection.execute("DELETE FROM map WHERE lower(sha1) IN forgotten")
        vacuum_sqlite_file(path)
        merge_overflow_rows(connection, path)  # the rows of a receiver that stopped meanwhile


def delete_refused_uploads(
    settings: Settings, receipts: Sequence[Receipt], tombstoned: Collection[Sha1]
) -> None:
    """Delete the rows that a receiver wrote when `tombstoned` documents were uploaded again.

    This overwrites the rows instead of vacuuming, as any client can trigger it by an upload.
    """
    rows = [(receipt.capture.url, receipt.sha1) for receipt in receipts if receipt.sha1 in tombstoned]
    for path in list_configured_urlmaps(settings) if rows else ():
        try:
            with open_sqlite_file(path) as connection:
                connection.execute("PRAGMA secure_delete=ON")
                merge_overflow_rows(connection, path)
                connection.executemany("DELETE FROM map WHERE url = ? AND sha1 = ?", rows)
                connection.execute("PRAGMA busy_timeout=1000")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except Outage as error:  # the URL map is optional, so it must not block the spool
            log.warning(
                f"cannot delete a forgotten document from the URL map {path}: {error}; repeat `forget`"
            )


def _is_urlmap(connection: sqlite3.Connection) -> bool:
    try:
        columns = connection.execute("SELECT name FROM pragma_table_info('map')").fetchall()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return False
        raise
    return [name for (name,) in columns] == _COLUMNS
