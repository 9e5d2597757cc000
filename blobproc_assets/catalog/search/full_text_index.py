"""The full-text index of `search_entries`: FTS5 on SQLite, and GIN on PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.maintenance_lock import hold_maintenance_lock
from blobproc_assets.catalog.schema.search import search_entries
from blobproc_assets.catalog.sqlite_files import open_sqlite_file
from blobproc_assets.models import Sha1

type Condition = Sequence[Sequence[str]]
"""Alternatives. An entry matches if it has every term of one of them."""

_TERMS = "field_terms || ' ' || record_terms || ' ' || text_terms"

_FTS5_INSERT = "INSERT INTO search_index (rowid, terms) VALUES (?, ?)"
_FTS5_DELETE = "INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', ?, ?)"
# With the default `hashsize` of 1 MiB, merging small segments takes half of the time.
_FTS5_REBUILD = f"""
    BEGIN IMMEDIATE;
    INSERT INTO search_index (search_index, rank) VALUES ('hashsize', {64 << 20});
    INSERT INTO search_index (search_index) VALUES ('delete-all');
    INSERT INTO search_index (rowid, terms) SELECT id, {_TERMS} FROM search_entries ORDER BY id;
    COMMIT;
"""
_MAX_STRUCTURE_BYTES = 1000
_FTS5_QUERY = sa.text(
    "SELECT rowid FROM search_index WHERE search_index MATCH :query ORDER BY rowid DESC LIMIT :row_count"
)

# GIN cannot stop after some matches. So each entry also has a term for its range of ids, and a query reads
# the newest segments first. The two conditions are separate scan keys, each of which skips past the other.
_SEGMENT_SIZE = 8192
_SEGMENT_GROWTH = 4
_GIN_EXPRESSION = (  # must equal that of the index
    "array_to_tsvector(array_remove(string_to_array("
    f"'segment_' || (id / {_SEGMENT_SIZE})::text || ' ' || {_TERMS}, ' '), ''))"
)
_GIN_QUERY = (  # `+ 0` rules out a scan of the primary key
    f"SELECT id FROM search_entries WHERE {_GIN_EXPRESSION} @@ CAST(:query AS tsquery) AND {{}} "
    "ORDER BY id + 0 DESC LIMIT :row_count"
)
_SEGMENTS_QUERY = sa.text(_GIN_QUERY.format(f"{_GIN_EXPRESSION} @@ CAST(:segments AS tsquery)"))
_REMAINDER_QUERY = sa.text(_GIN_QUERY.format("id + 0 < :end_id"))


def write_entries(connection: sa.Connection, entries: Sequence[Mapping[str, Any]]) -> None:
    """Insert `entries`. One that has an `id` replaces the stored entry."""
    changed_entries = [entry for entry in entries if "id" in entry]
    if changed_entries:
        delete_entries(connection, [entry["sha1"] for entry in changed_entries])
        connection.execute(sa.insert(search_entries), changed_entries)
    if new_entries := [entry for entry in entries if "id" not in entry]:
        connection.execute(sa.insert(search_entries), new_entries)
    _update_fts5(connection, _FTS5_INSERT, [entry["sha1"] for entry in entries])


def delete_entries(connection: sa.Connection, sha1s: Collection[Sha1]) -> None:
    _update_fts5(connection, _FTS5_DELETE, sha1s)
    connection.execute(sa.delete(search_entries).where(search_entries.c.sha1.in_(sha1s)))


def _update_fts5(connection: sa.Connection, statement: str, sha1s: Collection[Sha1]) -> None:
    """Run `statement` for each entry. With a trigger, or out of id order, FTS5 writes a segment per row."""
    if connection.dialect.name == "sqlite" and sha1s:
        query = sa.select(search_entries.c.id, sa.text(_TERMS)).where(search_entries.c.sha1.in_(sha1s))
        if rows := sorted(map(tuple, connection.execute(query))):
            connection.exec_driver_sql(statement, rows)


def purge_deleted_terms(catalog: Catalog) -> None:
    """Rewrite the FTS5 index, which records a deletion by adding a marker with each deleted term.

    FTS5's `secure-delete` is no substitute: it leaves each term that is the key of a page.
    """
    if path := catalog.get_sqlite_path():
        with hold_maintenance_lock(path), open_sqlite_file(path) as connection:
            if _has_excess_levels(connection) or not _merge_segments(connection):
                connection.executescript(_FTS5_REBUILD)


def _has_excess_levels(connection: sqlite3.Connection) -> bool:
    """On SQLite 3.40, each `optimize` adds levels to the structure record, which is unreadable at 4 kB."""
    (record_size,) = connection.execute(
        "SELECT length(block) FROM search_index_data WHERE id = 10"
    ).fetchone()
    return bool(record_size > _MAX_STRUCTURE_BYTES)


def _merge_segments(connection: sqlite3.Connection) -> bool:
    """Run `optimize`, which is much faster than a rebuild. Return whether it has dropped the markers.

    It keeps them if its output is not on the top level of the index. A deleted canary term shows which
    happened. The canary sorts first, so its marker is the first to be merged.
    """
    canary = "0" * 64 + secrets.token_hex(16)
    connection.execute("BEGIN IMMEDIATE")
    for statement in (_FTS5_INSERT, _FTS5_DELETE):
        connection.execute(statement, (0, canary))
    connection.executescript("INSERT INTO search_index (search_index) VALUES ('optimize'); COMMIT")
    canary_query = "SELECT 1 FROM search_index_data WHERE instr(block, ?)"
    return not connection.execute(canary_query, [canary[-16:].encode()]).fetchone()


def find_newest_matches(connection: sa.Connection, condition: Condition, limit: int) -> list[int]:
    """Return the ids of the newest `limit` entries that match `condition`, newest first."""
    if connection.dialect.name == "sqlite":
        query = " OR ".join(f"({' AND '.join(f'"{term}"' for term in terms)})" for terms in condition)
        return list(connection.scalars(_FTS5_QUERY, {"query": query, "row_count": limit}))
    return _scan_gin_segments(connection, condition, limit)


def _scan_gin_segments(connection: sa.Connection, condition: Condition, limit: int) -> list[int]:
    # The planner takes the expression for cheap, but a sequential scan would compute it for every row.
    connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
    query = " | ".join(" & ".join(f"'{term}'" for term in terms) for terms in condition)
    end = (connection.scalar(sa.select(sa.func.max(search_entries.c.id))) or 0) // _SEGMENT_SIZE + 1
    entry_ids: list[int] = []
    segment_count = 1
    while len(entry_ids) < limit:
        parameters = {"query": query, "row_count": limit - len(entry_ids)}
        if end <= 2 * segment_count:  # Naming most segments costs more than it saves.
            end_id = end * _SEGMENT_SIZE
            return [*entry_ids, *connection.scalars(_REMAINDER_QUERY, parameters | {"end_id": end_id})]
        segments = " | ".join(f"'segment_{index}'" for index in range(end - segment_count, end))
        entry_ids += connection.scalars(_SEGMENTS_QUERY, parameters | {"segments": segments})
        end, segment_count = end - segment_count, segment_count * _SEGMENT_GROWTH
    return entry_ids
