"""Dagster's storage on PostgreSQL. The stock classes open a connection per query; these share a pool.

The URL comes from the settings, since the UI displays `dagster.yaml` and would reveal the password.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self

import dagster as dg
import sqlalchemy as sa
from dagster._core.events import EVENT_TYPE_TO_PIPELINE_RUN_STATUS
from dagster._serdes import ConfigurableClassData
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage, PostgresScheduleStorage

from blobproc_assets.catalog import postgres
from blobproc_assets.catalog.database import build_unavailable_error
from blobproc_assets.orchestration.event_log import BulkEventLog
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.settings.model import Settings

_SETUP_LOCK_ID = 20270103


def get_database_url(settings: Settings) -> sa.URL:
    if dagster_url := settings.cluster.dagster_url.get_secret_value():
        return postgres.parse_url(dagster_url, "--cluster-dagster-url")
    return postgres.parse_url(settings.catalog_url.get_secret_value())


def require_connection(url: sa.URL) -> None:
    try:
        get_engine(url).connect().close()
    except sa.exc.OperationalError as error:
        raise build_unavailable_error("Dagster's database", url, error) from error


@cache
def get_engine(url: sa.URL) -> sa.Engine:
    # Dagster stamps rows with the server's local time, and reads them as UTC.
    engine = postgres.create_engine(
        url, "timezone = 'UTC'", postgres.IDLE_TRANSACTION_TIMEOUT, isolation_level="AUTOCOMMIT"
    )
    with engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
        # Serialize concurrent starts, as the stock classes create their tables without a lock.
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK_ID)))
        if not {"runs", "event_logs", "jobs"} <= set(sa.inspect(connection).get_table_names()):
            for storage_class in (PostgresRunStorage, PostgresEventLogStorage, PostgresScheduleStorage):
                storage_class(url.render_as_string(hide_password=False))
    return engine


@cache
def _list_tables(url: sa.URL) -> frozenset[str]:
    return frozenset(sa.inspect(get_engine(url)).get_table_names())


class _PooledPostgresStorage:
    def __init__(self, url: sa.URL, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__(url.render_as_string(hide_password=False), False, inst_data)  # type: ignore[call-arg]
        self._engine = get_engine(url)

    @classmethod
    def config_type(cls) -> Any:
        return {}

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]
    ) -> Self:
        return cls(get_database_url(load_settings()), inst_data)

    def optimize_for_webserver(self, statement_timeout: int, pool_recycle: int, max_overflow: int) -> None:
        """Keep the shared pool. The stock replacement fails after a PostgreSQL restart."""


class PostgresRuns(_PooledPostgresStorage, PostgresRunStorage):
    def handle_run_event(self, run_id: str, event: dg.DagsterEvent, *args: Any, **kwargs: Any) -> None:
        """Ignore status changes of a finished run, as from a worker whose lease has expired."""
        if event.event_type in EVENT_TYPE_TO_PIPELINE_RUN_STATUS:
            runs = self.get_runs(dg.RunsFilter(run_ids=[run_id]))
            if runs and not runs[0].is_finished:
                super().handle_run_event(run_id, event, *args, **kwargs)


class PostgresSchedules(_PooledPostgresStorage, PostgresScheduleStorage):
    pass


class PostgresEventLog(_PooledPostgresStorage, BulkEventLog, PostgresEventLogStorage):
    def has_table(self, table_name: str) -> bool:
        return table_name in _list_tables(self._engine.url)
