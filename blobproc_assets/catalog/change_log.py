"""One commit order for updated derivatives, new captures and takedowns.

The log is compacted: it keeps the latest change of each asset of each document. Its size is therefore bounded
by the number of documents. The commits that verify the feed's cursors are kept for `CURSOR_LIFETIME`.

A cursor is the commit time in microseconds, raised where needed to exceed every earlier cursor. So a time
converts to a cursor, and a catalog restored from a backup does not reuse cursors that readers have seen.
`change_feed` reads the log.
"""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog, build_upsert, get_commit_hook
from blobproc_assets.catalog.schema.changes import change_commits, changes
from blobproc_assets.models import Asset, Sha1, utc_now

CAPTURES = "captures"
"""The `asset` of a change that added captures to a document."""

CURSOR_LIFETIME = timedelta(days=90)
"""The minimum time for which the feed accepts a cursor that it has returned."""

_MAX_PRUNED_COMMITS = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ADVISORY_LOCK_ID = 20270108


def to_cursor(timestamp: datetime) -> int:
    return (timestamp - _EPOCH) // _MICROSECOND


def to_timestamp(cursor: int) -> datetime:
    return _EPOCH + cursor * _MICROSECOND


def record_updates(connection: sa.Connection, keys: Iterable[tuple[Sha1, str]]) -> None:
    """Log each (SHA1, asset) as updated when the `Catalog.begin` transaction of `connection` commits."""
    get_commit_hook(connection, _PendingChanges).is_deleted.update(dict.fromkeys(keys, False))


def record_takedown(connection: sa.Connection, sha1: Sha1) -> None:
    """Log the original, and every asset that has a logged change, as deleted."""
    assets = connection.scalars(sa.select(changes.c.asset).where(changes.c.sha1 == sha1))
    pending_changes = get_commit_hook(connection, _PendingChanges)
    pending_changes.is_deleted.update({(sha1, asset): True for asset in (Asset.PDF, *assets)})


def wait_for_commits(catalog: Catalog) -> None:
    """Block until every change with a cursor before the current time is visible.

    A reader that resumes from a time needs this. One that resumes from a cursor does not.
    """
    with catalog.connect() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(_ADVISORY_LOCK_ID)))


class _PendingChanges:
    """The changes of one transaction. They get their cursors as its last step."""

    def __init__(self) -> None:
        self.is_deleted: dict[tuple[Sha1, str], bool] = {}

    def __call__(self, connection: sa.Connection) -> None:
        if not self.is_deleted:
            return
        commit_time = _lock_log(connection)
        last_cursor = connection.scalar(sa.select(sa.func.max(change_commits.c.last_cursor))) or 0
        first_cursor = max(last_cursor + 1, to_cursor(commit_time))
        rows = [
            {"sha1": sha1, "asset": asset, "cursor": cursor, "is_deleted": is_deleted}
            for cursor, ((sha1, asset), is_deleted) in enumerate(self.is_deleted.items(), first_cursor)
        ]
        insert = build_upsert(connection, changes)
        latest_values = {name: insert.excluded[name] for name in ("cursor", "is_deleted")}
        connection.execute(insert.on_conflict_do_update(list(changes.primary_key), set_=latest_values), rows)
        commit_row = {"last_cursor": rows[-1]["cursor"], "nonce": secrets.randbits(31)}
        connection.execute(sa.insert(change_commits), commit_row)
        _prune_commits(connection, to_cursor(commit_time - CURSOR_LIFETIME))


def _prune_commits(connection: sa.Connection, cutoff: int) -> None:
    """Delete the oldest commits before `cutoff`, but not the last, which later cursors can still name."""
    column = change_commits.c.last_cursor
    query = sa.select(column).where(column < cutoff).order_by(column).limit(_MAX_PRUNED_COMMITS + 1)
    if len(old_cursors := connection.scalars(query).all()) > 1:
        connection.execute(sa.delete(change_commits).where(column < old_cursors[-1]))


def _lock_log(connection: sa.Connection) -> datetime:
    """Exclude other writers until the commit, and return the time on the database's clock.

    With a sequence instead, a lower cursor could commit after a reader has passed it. This is the last lock
    that a transaction takes, so it cannot deadlock.
    """
    if connection.dialect.name == "sqlite":  # `Catalog.begin` holds the database's write lock
        return utc_now()
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK_ID)))
    commit_time: datetime = connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
    return commit_time
