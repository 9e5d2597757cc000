"""Detects, without contacting the store, that the catalog may have been restored from a backup.

A restored catalog lacks the takedowns since its backup. Each tombstone sync therefore saves a fingerprint of
state that a backup does not carry, and a restored catalog holds a fingerprint that no longer matches.

- SQLite: the size and ctime of a marker file, which every takedown appends to. Copies get a new ctime.
- PostgreSQL: the tombstone table's file node, which a logical restore changes, and the server's start time,
  which a physical restore changes.
"""

from enum import Enum, auto
from pathlib import Path

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.shared_state import StateNamespace

_FINGERPRINTS = StateNamespace("tombstone-sync", str)
_KEY = "fingerprint"
_POSTGRES_FINGERPRINT = sa.text(
    "SELECT concat_ws(' ', pg_relation_filenode('forgotten'), extract(epoch FROM pg_postmaster_start_time()))"
)


class SyncState(Enum):
    CURRENT = auto()
    STALE = auto()
    """The catalog may lack takedowns that the store has."""
    UNKNOWN = auto()
    """No sync is recorded, and nothing indicates a restore."""


def get_sync_state(catalog: Catalog) -> SyncState:
    with catalog.connect() as connection:
        saved_fingerprint, current_fingerprint = (
            _FINGERPRINTS.read(connection, _KEY),
            _compute_fingerprint(connection),
        )
        has_marker = connection.dialect.name == "sqlite" and current_fingerprint is not None
    if saved_fingerprint is None and not has_marker:
        return SyncState.UNKNOWN
    return SyncState.CURRENT if saved_fingerprint == current_fingerprint else SyncState.STALE


def mark_synced(catalog: Catalog) -> None:
    """Record that the catalog has every takedown that the store has."""
    with catalog.begin() as connection:
        if _compute_fingerprint(connection) is None:
            invalidate_backups(connection)  # creates the marker file
        _FINGERPRINTS.write(connection, _KEY, str(_compute_fingerprint(connection)))


def invalidate_backups(connection: sa.Connection) -> None:
    """Make the fingerprint in every existing backup stale. Call in the write transaction of a takedown."""
    if connection.dialect.name == "sqlite":
        with _get_marker_path(connection).open("ab") as marker:
            marker.write(b".")


def _get_marker_path(connection: sa.Connection) -> Path:
    return Path(str(connection.engine.url.database)).with_name("takedown-marker")


def _compute_fingerprint(connection: sa.Connection) -> str | None:
    if connection.dialect.name != "sqlite":
        return str(connection.scalar(_POSTGRES_FINGERPRINT))
    try:
        stat = _get_marker_path(connection).stat()
    except FileNotFoundError:
        return None
    return f"{stat.st_size} {stat.st_ctime_ns}"
