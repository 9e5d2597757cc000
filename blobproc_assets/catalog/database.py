"""Connections and transactions. Operational database errors are raised as `CatalogUnavailable`."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from blobproc_assets.catalog import maintenance_lock, migrations
from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.models import utc_now

QUERY_BATCH_SIZE = 500
"""Maximum rows in one `IN` clause or one transaction."""
_LOCK_TIMEOUT_S = 30
_COMMIT_HOOKS = "commit_hooks"


def build_upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert:
    """Return an INSERT for the connection's dialect that supports `on_conflict_do_*`."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from blobproc_assets.catalog import postgres

    return postgres.Insert(table)  # type: ignore[return-value]


def get_commit_hook[Hook: Callable[[sa.Connection], None]](
    connection: sa.Connection, hook_class: Callable[[], Hook]
) -> Hook:
    """Return this transaction's instance of `hook_class`. `Catalog.begin` calls it before the commit."""
    hook: Hook = connection.info[_COMMIT_HOOKS].setdefault(hook_class, hook_class())
    return hook


class Catalog:
    def __init__(self, engine: sa.Engine, begin_statement: str) -> None:
        self.url = engine.url
        self._is_sqlite = engine.dialect.name == "sqlite"
        self._engine, self._begin_statement = engine, begin_statement
        self._is_migrated = False
        # Checks that may raise. Each runs on every call until it first passes.
        self.before_first_use: Callable[[sa.Connection], object] | None = None
        self.before_first_write: Callable[[], object] | None = None

    @classmethod
    def from_sqlite_file(cls, path: Path) -> Catalog:
        path.parent.mkdir(parents=True, exist_ok=True)
        return cls(_create_sqlite_engine(sa.URL.create("sqlite", database=str(path))), "BEGIN IMMEDIATE")

    @classmethod
    def from_postgres_url(cls, url: str) -> Catalog:
        from blobproc_assets.catalog import postgres

        engine = postgres.create_engine(
            postgres.parse_url(url), json_serializer=_dump_compact_json, executemany_mode="values_plus_batch"
        )
        return cls(engine, postgres.BEGIN_WRITING)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with self._translate_errors(), self._engine.connect() as connection:
            if not self._is_migrated:
                self._migrate(connection)
            if check := self.before_first_use:
                check(connection)
                connection.commit()
                self.before_first_use = None
            yield connection

    @contextmanager
    def begin(self) -> Iterator[sa.Connection]:
        """Open a write transaction. Lock the rows to change with `with_for_update`, in key order."""
        if check := self.before_first_write:
            check()
            self.before_first_write = None
        with self.connect() as connection, connection.begin():
            self._begin_writing(connection)
            commit_hooks = connection.info[_COMMIT_HOOKS] = {}
            yield connection
            for hook in commit_hooks.values():
                hook(connection)

    def close(self) -> None:
        self._engine.dispose()

    def get_sqlite_path(self) -> Path | None:
        return Path(self.url.database or "") if self._is_sqlite else None

    def get_maintenance_time(self) -> datetime | None:
        """Return the latest time at which a rebuild blocked all writers, or None if none has."""
        path = self.get_sqlite_path()
        return maintenance_lock.get_maintenance_time(path) if path else None

    def _begin_writing(self, connection: sa.Connection) -> None:
        """Retry a lock timeout that overlapped a rebuild."""
        while True:
            if path := self.get_sqlite_path():
                maintenance_lock.check_rebuild(path)
            started_at = utc_now()
            try:
                connection.exec_driver_sql(self._begin_statement)
                return
            except sa.exc.OperationalError as error:
                is_busy = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not (is_busy and (blocked_at := self.get_maintenance_time()) and blocked_at > started_at):
                    raise

    def _migrate(self, connection: sa.Connection) -> None:
        if not migrations.is_current(connection):
            # The lock serializes processes that start concurrently.
            lock_statement = (
                "BEGIN IMMEDIATE" if self._is_sqlite else "SELECT pg_advisory_xact_lock(20270102)"
            )
            connection.exec_driver_sql(lock_statement)
            migrations.upgrade_schema(connection)
        connection.commit()
        self._is_migrated = True

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError:
            raise  # a bug, not an outage
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            if isinstance(getattr(error, "orig", None), sqlite3.Error) and not self._is_sqlite:
                raise  # raised by the SQLite source during `move-catalog`
            raise build_unavailable_error("the catalog", self.url, error) from error


def build_unavailable_error(name: str, url: sa.URL, error: Exception) -> CatalogUnavailable:
    cause = " ".join(str(getattr(error, "orig", error)).split())
    return CatalogUnavailable(
        f"{name} {url.set(query={}).render_as_string()} is unavailable ({cause}); "
        "check the database and its disk. Uploads remain in the spool meanwhile"
    )


_dump_compact_json = partial(json.dumps, separators=(",", ":"))


def _create_sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url,
        # Without the driver's own BEGIN, `Catalog.begin` can take the write lock before it reads.
        connect_args={"timeout": _LOCK_TIMEOUT_S, "isolation_level": None},
        json_serializer=_dump_compact_json,
        max_overflow=-1,
        pool_use_lifo=True,  # reuses few connections, since each has its own page cache
    )

    @sa.event.listens_for(engine, "connect")
    def configure_connection(connection: sqlite3.Connection, _: object) -> None:
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            _switch_to_wal(connection)
        # FULL, because spool files are deleted as soon as a commit returns.
        connection.executescript(
            "PRAGMA synchronous=FULL; PRAGMA journal_size_limit=67108864; PRAGMA wal_autocheckpoint=4000;"
            "PRAGMA cache_size=-4000; PRAGMA cache_spill=4000"  # 4 MB, or 16 MB in a write transaction
        )

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        # This pragma does not wait for locks. The process that holds a new file's lock is enabling WAL.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
