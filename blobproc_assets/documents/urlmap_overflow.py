"""The file in which a URL map's new rows wait while the map is locked, as by a takedown's VACUUM."""

import sqlite3
from contextlib import closing
from pathlib import Path

from blobproc_assets.models import Sha1

CREATE_MAP_TABLE = """CREATE TABLE IF NOT EXISTS map (
    url TEXT NOT NULL, sha1 TEXT NOT NULL, timestamp DATETIME DEFAULT CURRENT_TIMESTAMP
)"""
INSERT_ROW = "INSERT INTO map (url, sha1) VALUES (?, ?)"


def add_overflow_row(urlmap_path: Path, url: str, sha1: Sha1) -> None:
    with closing(sqlite3.connect(_get_overflow_path(urlmap_path), autocommit=True)) as connection:
        connection.execute(CREATE_MAP_TABLE)
        connection.execute(INSERT_ROW, (url, sha1))


def merge_overflow_rows(connection: sqlite3.Connection, urlmap_path: Path) -> None:
    """Move the waiting rows to the map of `connection`, and overwrite their bytes.

    The file is never deleted, since another process may have it open. A crash can repeat rows.
    """
    overflow_path = _get_overflow_path(urlmap_path)
    if not overflow_path.exists() or not overflow_path.stat().st_size:  # empty until it has its table
        return
    connection.execute("ATTACH ? AS overflow", [str(overflow_path)])
    try:
        connection.execute("PRAGMA overflow.secure_delete=ON")
        connection.execute("BEGIN IMMEDIATE")
        connection.execute("INSERT INTO main.map SELECT * FROM overflow.map ORDER BY rowid")
        connection.execute("DELETE FROM overflow.map")
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
        connection.execute("DETACH overflow")


def _get_overflow_path(urlmap_path: Path) -> Path:
    return Path(f"{urlmap_path.resolve()}-overflow")
