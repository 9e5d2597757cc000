"""Dagster's storage on SQLite, with one connection pool for each file.

Dagster instantiates its storage on every sensor tick. The stock classes then load every migration script and
open a connection per query, which dominates the CPU usage of an idle installation.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage
from dagster._serdes import ConfigurableClassData

from blobproc_assets.settings.loading import load_settings

_LOCK_TIMEOUT_S = 600
"""Long enough for a takedown's VACUUM of a full partition window, about 1 GB, on a slow disk."""


def get_storage_directory(name: str) -> str:
    # `dagster dev` without DAGSTER_HOME would keep its storage in a temporary directory.
    return str(
        Path(os.environ.get("DAGSTER_HOME") or load_settings().data_dir / "dagster-dev", name).expanduser()
    )


@cache
def _get_engine(url: str) -> sa.Engine:
    engine = sa.create_engine(url, connect_args={"timeout": _LOCK_TIMEOUT_S}, max_overflow=-1)
    # A power failure may lose the last events, which the catalog does not need, but cannot corrupt the file.
    pragmas = "PRAGMA synchronous=NORMAL; PRAGMA journal_size_limit=33554432; PRAGMA wal_autocheckpoint=4000"
    sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    return engine


@cache
def list_tables(url: str) -> frozenset[str]:
    return frozenset(sa.inspect(_get_engine(url)).get_table_names())


@cache
def _initialize_database(
    storage_class: type[SqliteRunStorage | SqliteScheduleStorage], directory: str
) -> str:
    """Create or migrate the database in `directory`. Return its URL."""
    return storage_class.from_local(directory)._conn_string


class PooledSqliteStorage:
    _conn_string: str

    @classmethod
    def config_type(cls) -> Any:
        return {}

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with _get_engine(self._conn_string).begin() as connection:
            yield connection


class SqliteRuns(PooledSqliteStorage, SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: object) -> Self:
        return cls(_initialize_database(SqliteRunStorage, get_storage_directory("history")), inst_data)


class SqliteSchedules(PooledSqliteStorage, SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: object) -> Self:
        return cls(_initialize_database(SqliteScheduleStorage, get_storage_directory("schedules")), inst_data)

    def _has_instigators_table(self, conn: sa.Connection) -> bool:
        return "instigators" in list_tables(self._conn_string)
