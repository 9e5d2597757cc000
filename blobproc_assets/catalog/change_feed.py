"""The change log as consumers read it: pages of derivative changes, with cursors that can be verified.

A consumer's cursor is a position in the log, and the last commit at the time of reading. A catalog without
that commit rejects the cursor, which detects another archive and every kind of restore. The commit that wrote
the position would not do: a change that the consumer skipped as superseded is current again after a restore.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import sqlalchemy as sa

from blobproc_assets.catalog import change_log
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.changes import IS_DERIVATIVE, change_commits, changes
from blobproc_assets.catalog.schema.core import derivatives
from blobproc_assets.errors import InputError
from blobproc_assets.models import Sha1, Status, utc_now

_CURSOR = re.compile(r"([0-9]{1,17})-([0-9]{1,17})-([0-9a-f]{8})")
_RESYNC_INSTRUCTIONS = (
    "To resynchronise, read the feed again without a cursor: it lists every current derivative. "
    "Delete from your copy whatever it does not list"
)


class UnknownCursor(InputError):
    """The cursor is well formed, but has expired or is not part of this catalog's history."""


class FeedEntry(TypedDict):
    cursor: str
    sha1: Sha1
    asset: str
    change: Literal["updated", "deleted"]
    exists: bool
    status: str | None
    checksum: str | None
    changed_at: str


@dataclass(frozen=True, slots=True)
class FeedPage:
    changes: list[FeedEntry]
    next_cursor: str | None
    """The cursor to resume from. None only if the log is empty."""
    has_more: bool


def read_page(catalog: Catalog, cursor: str | None, limit: int) -> FeedPage:
    """Return up to `limit` changes after `cursor`, in commit order. Raise InputError for a bad `cursor`."""
    with catalog.connect() as connection:
        position = 0 if cursor is None else _resolve_cursor(connection, cursor)
        rows = connection.execute(_build_query(position, limit + 1)).all()
        commit_id = _select_last_commit_id(connection)  # after the rows, so that it is at least as new
    entries = [_build_entry(commit_id, *row) for row in rows[:limit]]
    next_cursor = entries[-1]["cursor"] if entries else cursor and f"{position}-{commit_id}"
    return FeedPage(entries, next_cursor, len(rows) > limit)


def _select_last_commit_id(connection: sa.Connection) -> str:
    last_cursor = sa.select(sa.func.max(change_commits.c.last_cursor)).scalar_subquery()
    query = sa.select(change_commits).where(change_commits.c.last_cursor == last_cursor)
    commit = connection.execute(query).first()
    return f"{commit.last_cursor}-{commit.nonce:08x}" if commit else ""


def _resolve_cursor(connection: sa.Connection, cursor: str) -> int:
    if not (match := _CURSOR.fullmatch(cursor.strip())):
        raise InputError(
            f"invalid cursor {cursor!r}: expected the `cursor` of a change. {_RESYNC_INSTRUCTIONS}"
        )
    position, last_cursor, nonce = int(match[1]), int(match[2]), int(match[3], 16)
    nonce_query = sa.select(change_commits.c.nonce).where(change_commits.c.last_cursor == last_cursor)
    if position <= last_cursor and connection.scalar(nonce_query) == nonce:
        return position
    if change_log.to_timestamp(last_cursor) < utc_now() - change_log.CURSOR_LIFETIME:
        cause = f"is too old: a cursor is valid for {change_log.CURSOR_LIFETIME.days} days"
    else:
        cause = (
            "is not in this catalog's history: it is from another archive, or the catalog was restored "
            "from a backup that lacks it"
        )
    raise UnknownCursor(f"cursor {cursor} {cause}. {_RESYNC_INSTRUCTIONS}")


def _build_query(position: int, limit: int) -> sa.Select[*tuple[Any, ...]]:
    """One statement, so that each change is paired with the result that it logged."""
    log = (
        sa.select(changes)
        .where(IS_DERIVATIVE, changes.c.cursor > position)
        .order_by(changes.c.cursor)
        .limit(limit)
        .subquery()
    )
    is_result = (derivatives.c.sha1 == log.c.sha1) & (derivatives.c.asset == log.c.asset)
    return (
        sa.select(
            *log.c["cursor", "sha1", "asset", "is_deleted"],
            *derivatives.c["status", "key", "checksum"],
        )
        .outerjoin_from(log, derivatives, is_result)
        .order_by(log.c.cursor)
    )


def _build_entry(
    commit_id: str,
    position: int,
    sha1: Sha1,
    asset: str,
    is_deleted: bool,
    status: str | None,
    key: str | None,
    checksum: str | None,
) -> FeedEntry:
    return {
        "cursor": f"{position}-{commit_id}",
        "sha1": sha1,
        "asset": asset,
        "change": "deleted" if is_deleted else "updated",
        # A `needs-ocr` result has content, and an original that stays in its WARC has no key.
        "exists": bool(key or checksum or status == Status.SUCCESS),
        "status": status,
        "checksum": checksum,
        "changed_at": change_log.to_timestamp(position).isoformat(timespec="seconds"),
    }
