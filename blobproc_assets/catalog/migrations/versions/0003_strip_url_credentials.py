"""Remove user names and passwords from stored URLs."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from compression import zstd
from datetime import UTC, datetime
from itertools import batched, chain
from typing import Any

import sqlalchemy as sa
from alembic import op

from blobproc_assets.catalog.schema.base import UtcDateTime
from blobproc_assets.cdx.keys import compute_line_key, compute_urlkey
from blobproc_assets.cdx.rows import FIRST_POSITION, Row, shorten_key, to_line, to_row
from blobproc_assets.credentials import strip_credentials

revision = "0003"
down_revision = "0002"

_BLOCK_ROW_COUNT = 200
_TEXT_COLUMNS = {
    "imports": ("report",),
    "import_bookmarks": ("name", "damage"),
    "waiting_revisits": ("capture",),
    "tika_tasks": ("request", "reason"),
}

type Rows = dict[bytes, bytes]


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA secure_delete=ON")
    _migrate_captures(connection)
    _migrate_posted_lines(connection)
    for table_name, column_names in _TEXT_COLUMNS.items():
        table = _reflect_table(table_name)
        for column_name in column_names:
            _migrate_column(connection, table, column_name)


def _reflect_table(name: str, *overrides: sa.Column[Any]) -> sa.Table:
    return sa.Table(name, sa.MetaData(), *overrides, autoload_with=op.get_bind())


def _may_have_credentials(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return sa.cast(column, sa.Text).like("%//%@%")


def _match_primary_key(table: sa.Table, row: Mapping[Any, Any]) -> sa.ColumnElement[bool]:
    return sa.and_(*(column == row[column.name] for column in table.primary_key))


def _strip_json(value: Any) -> Any:
    match value:
        case str():
            return strip_credentials(value)
        case list():
            return list(map(_strip_json, value))
        case dict():
            return {key: _strip_json(item) for key, item in value.items()}
    return value


def _migrate_column(connection: sa.Connection, table: sa.Table, name: str) -> None:
    query = sa.select(table).where(_may_have_credentials(table.c[name]))
    for row in connection.execute(query).mappings().all():
        is_serialized = name == "request"
        value = json.dumps(_strip_json(json.loads(row[name]))) if is_serialized else _strip_json(row[name])
        connection.execute(sa.update(table).where(_match_primary_key(table, row)).values({name: value}))


def _compute_digest(*parts: object) -> int:
    text = "\n".join(map(str, parts))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _migrate_captures(connection: sa.Connection) -> None:
    """A capture's keys derive from its URL, so it is reinserted, and merges with an identical capture."""
    captures = _reflect_table("captures", sa.Column("captured_at", UtcDateTime))
    keys, changes = _reflect_table("capture_keys"), _reflect_table("changes")
    is_candidate = sa.or_(*(_may_have_credentials(captures.c[name]) for name in ("url", "record_id", "warc")))
    if not (old_rows := connection.execute(sa.select(captures).where(is_candidate)).mappings().all()):
        return
    candidates = sa.select(captures.c.sha1, captures.c.identity).where(is_candidate)
    connection.execute(sa.delete(keys).where(sa.tuple_(keys.c.sha1, keys.c.identity).in_(candidates)))
    connection.execute(sa.delete(captures).where(is_candidate))
    cursor = connection.scalar(sa.select(sa.func.max(changes.c.cursor))) or 0
    cursor = max(cursor, int(datetime.now(UTC).timestamp() * 1e6))
    for old_row in old_rows:
        row = _strip_json(dict(old_row))
        if row["holds_original"]:  # This location is the only reference to the document's bytes.
            row["warc"] = old_row["warc"]
        url, captured_at = row["url"], row["captured_at"]
        row["identity"] = _compute_digest(url, captured_at.timestamp(), row["record_id"], row["warc"])
        row["url_digest"] = _compute_digest(url) if url else None
        if row != dict(old_row):
            is_change = _match_primary_key(changes, {"sha1": row["sha1"], "asset": "captures"})
            connection.execute(sa.update(changes).where(is_change).values(cursor=(cursor := cursor + 1)))
        is_duplicate = _match_primary_key(captures, row)
        if not connection.scalar(sa.select(sa.exists().where(is_duplicate))):
            connection.execute(sa.insert(captures), row)
            if url:
                position = f"{shorten_key(compute_urlkey(url))} {captured_at:%Y%m%d%H%M%S}".encode()
                connection.execute(
                    sa.insert(keys).values(position=position, sha1=row["sha1"], identity=row["identity"])
                )
        elif row["holds_original"]:
            connection.execute(sa.update(captures).where(is_duplicate).values(row))


def _migrate_posted_lines(connection: sa.Connection) -> None:
    """Rewrite blocks in place. Rows whose position changes go to a new run, to keep each run sorted."""
    blocks, runs = _reflect_table("cdx_blocks"), _reflect_table("cdx_runs")
    moved_rows: dict[str, Rows] = defaultdict(dict)
    new_positions: dict[bytes, bytes] = {}
    for run in connection.execute(sa.select(runs).order_by(runs.c.serial)).all():
        for block_id in connection.scalars(sa.select(blocks.c.id).where(blocks.c.run == run.id)).all():
            is_block = blocks.c.id == block_id
            data = zstd.decompress(connection.execute(sa.select(blocks.c.data).where(is_block)).scalar_one())
            if b"@" not in data:
                continue
            old_rows, rows = dict(batched(data.split(b"\n"), 2, strict=True)), {}
            for position, value in old_rows.items():
                # A tombstone has no URL, so it follows the older row that it hides.
                new_position, new_value = (
                    _strip_row(position, value) if value else (new_positions.get(position, position), value)
                )
                if new_position == position:
                    rows[position] = new_value
                elif run.serial is not None:
                    new_positions[position] = new_position
                    moved_rows[run.collection][new_position] = new_value
            if rows != old_rows:
                statement = sa.update(blocks).values(_encode_block(rows)) if rows else sa.delete(blocks)
                connection.execute(statement.where(is_block))
    for collection, rows in moved_rows.items():
        _append_run(connection, collection, rows)


def _strip_row(position: bytes, value: bytes) -> Row:
    if position < FIRST_POSITION or b"@" not in position + value:  # An alias has keys only.
        return position, value
    line = to_line(position, value)
    return to_row(line.urlkey if strip_credentials(line.url) == line.url else compute_line_key(line), line)


def _append_run(connection: sa.Connection, name: str, rows: Rows) -> None:
    collections, runs, blocks = map(_reflect_table, ("cdx_collections", "cdx_runs", "cdx_blocks"))
    last_serial = collections.c.last_serial
    increment = sa.update(collections).where(collections.c.name == name).values(last_serial=last_serial + 1)
    serial = connection.scalar(increment.returning(last_serial))
    now = datetime.now(UTC).replace(tzinfo=None)
    insert = sa.insert(runs).values(collection=name, serial=serial, size=len(rows), steps=0, created_at=now)
    run_id = connection.scalar(insert.returning(runs.c.id))
    for batch in batched(sorted(rows.items()), _BLOCK_ROW_COUNT, strict=False):
        connection.execute(sa.insert(blocks).values(run=run_id, **_encode_block(dict(batch))))


def _encode_block(rows: Rows) -> dict[str, bytes]:
    return {"last": max(rows), "data": zstd.compress(b"\n".join(chain.from_iterable(rows.items())), 1)}
