"""Copies a SQLite catalog into PostgreSQL in one transaction, and verifies it before the commit."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.postgres import escape_nul
from blobproc_assets.catalog.schema.core import leases, state_values
from blobproc_assets.catalog.schema.tables import list_tables
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.errors import BlobprocError, InputError

_ROWS_PER_BATCH = 2000
_MOVES = StateNamespace("moves", dict[str, str])
"""Its one key is the checksum of the catalog that was copied into this database."""
_TRANSIENT_TABLES = (leases, state_values)
"""Tables that `up` writes on start. Rows in them do not make the target non-empty."""

type Row = Sequence[Any]


@dataclass(frozen=True, slots=True)
class CopyResult:
    rows: dict[str, int]
    """Row counts by table name."""
    is_already_copied: bool = False


@dataclass(slots=True)
class _Checksum:
    """An order-independent checksum of rows, since the two databases collate text differently."""

    rows: int = 0
    total: int = 0

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            values = [escape_nul(value) if isinstance(value, str) else value for value in row]
            self.total += int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=16).digest())
            self.rows += 1


def copy_catalog(
    source: Catalog, target: Catalog, dry_run: bool = False, on_rows: Callable[[int], object] = lambda _: None
) -> CopyResult:
    """Copy every table. `source` is write-locked during the copy, and is not modified."""
    with source.begin() as source_connection, target.begin() as target_connection:
        target_connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        quoted_names = map(target_connection.dialect.identifier_preparer.format_table, list_tables())
        if not dry_run:
            target_connection.exec_driver_sql(f"LOCK TABLE {', '.join(quoted_names)} IN EXCLUSIVE MODE")
        if any(
            target_connection.scalar(sa.select(sa.exists().select_from(table)))
            for table in list_tables()
            if table not in _TRANSIENT_TABLES
        ):
            return _verify_existing_copy(source_connection, target_connection)
        if dry_run:
            return plan_copy(source)
        checksums = {
            table.name: _copy_table(source_connection, target_connection, table, on_rows)
            for table in list_tables()
        }
        target_connection.execute(sa.delete(state_values).where(state_values.c.namespace == _MOVES.name))
        _MOVES.write(target_connection, _hash_checksums(checksums), {})
        target_connection.exec_driver_sql("ANALYZE")
    return CopyResult({name: checksum.rows for name, checksum in checksums.items()})


def plan_copy(source: Catalog) -> CopyResult:
    with source.connect() as connection:
        count_query = sa.select(sa.func.count())
        return CopyResult(
            {table.name: connection.scalar(count_query.select_from(table)) or 0 for table in list_tables()}
        )


def _verify_existing_copy(source_connection: sa.Connection, target_connection: sa.Connection) -> CopyResult:
    checksums = {table.name: _compute_checksum(source_connection, table) for table in list_tables()}
    if _MOVES.read(target_connection, _hash_checksums(checksums)) is None:
        raise InputError(
            "the PostgreSQL database contains another catalog, or an older copy of this one; "
            "nothing was changed. Set --catalog-url to an empty database"
        )
    return CopyResult({name: checksum.rows for name, checksum in checksums.items()}, is_already_copied=True)


def _hash_checksums(checksums: dict[str, _Checksum]) -> str:
    return hashlib.sha1(repr(sorted(checksums.items())).encode()).hexdigest()


def _copy_table(
    source_connection: sa.Connection,
    target_connection: sa.Connection,
    table: sa.Table,
    on_rows: Callable[[int], object],
) -> _Checksum:
    target_connection.execute(sa.delete(table))
    checksum = _Checksum()
    for rows in _iter_batches(source_connection, table):
        target_connection.execute(
            sa.insert(table), [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
        )
        checksum.add(rows)
        on_rows(len(rows))
    if _compute_checksum(target_connection, table) != checksum:
        raise BlobprocError(
            f"checksum mismatch in the copy of table {table.name}, so nothing was moved; "
            "check that the database's encoding is UTF8"
        )
    if (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        target_connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
    return checksum


def _compute_checksum(connection: sa.Connection, table: sa.Table) -> _Checksum:
    checksum = _Checksum()
    for rows in _iter_batches(connection, table):
        checksum.add(rows)
    return checksum


def _iter_batches(connection: sa.Connection, table: sa.Table) -> Iterator[Sequence[Row]]:
    return connection.execute(sa.select(table).execution_options(yield_per=_ROWS_PER_BATCH)).partitions()
