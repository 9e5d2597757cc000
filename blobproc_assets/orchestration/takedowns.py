"""Runs the takedown cleanup, and supplies its steps for Dagster's history and for exports."""

import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable as Checks
from dagster._core.storage.event_log.schema import AssetEventTagsTable as EventTags
from dagster._core.storage.event_log.schema import AssetKeyTable as Assets
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as Events
from dagster._core.storage.runs.schema import BulkActionsTable as Backfills
from dagster._core.storage.runs.schema import RunsTable as Runs
from dagster._core.storage.schedules.schema import JobTickTable as Ticks

from blobproc_assets.catalog.database import build_unavailable_error
from blobproc_assets.catalog.sqlite_files import LOCK_TIMEOUT_S, vacuum_sqlite_file
from blobproc_assets.documents.managed_files import ManagedExport
from blobproc_assets.errors import BlobprocError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import takedown_cleanup
from blobproc_assets.maintenance.takedown_cleanup import TakedownIncomplete, Targets
from blobproc_assets.models import Sha1
from blobproc_assets.orchestration import partition_window

log = logging.getLogger(__name__)

_SQLITE_FILES = ("events/event_log.db", "history/runs.db", "schedules/schedules.db")
_JSON_COLUMNS = (
    Events.c.event,
    Assets.c.last_materialization,
    Checks.c.evaluation_event,
    Runs.c.run_body,
    Backfills.c.body,
    Ticks.c.tick_body,
)
_ASSET_EVENT_TYPES = (
    dg.DagsterEventType.ASSET_MATERIALIZATION.value,
    dg.DagsterEventType.ASSET_OBSERVATION.value,
    dg.DagsterEventType.ASSET_FAILED_TO_MATERIALIZE.value,
)
_RESUME_HINT = "The takedown is recorded. After you fix the cause, `forget`, `run` or `up` finishes it"


def complete_takedowns(instance: dg.DagsterInstance, installation: Installation) -> list[Sha1]:
    """Return the SHA1s that need another pass once concurrent runs end."""
    try:
        return takedown_cleanup.complete_takedowns(installation, _DagsterState(instance, installation))
    except (Outage, OSError) as error:
        raise TakedownIncomplete(f"{error}\n{_RESUME_HINT}") from error


def resume_takedowns(instance: dg.DagsterInstance, installation: Installation) -> None:
    """Like `complete_takedowns`, but logs errors and does not wait for another process."""
    try:
        takedown_cleanup.complete_takedowns(installation, _DagsterState(instance, installation), wait=False)
    except TakedownIncomplete as error:
        log.warning(f"a takedown is incomplete: {error}")
    except (BlobprocError, OSError) as error:  # the caller's own work reports an outage
        log.debug(f"cannot check for incomplete takedowns: {error}")


class _DagsterState:
    def __init__(self, instance: dg.DagsterInstance, installation: Installation) -> None:
        self._instance, self._settings = instance, installation.settings

    def release_partition(self, sha1: Sha1) -> bool:
        return partition_window.delete_partition(self._instance, sha1)

    def purge_export(self, export: ManagedExport, targets: Targets) -> None:
        from blobproc_assets.exports import row_deletion

        row_deletion.delete_rows(self._settings, export, targets.sha1s, targets.urls)

    def purge_history(self, targets: Targets) -> None:
        """SQLite files are purged under PostgreSQL too, as `move-catalog` leaves them behind."""
        for path in self._list_sqlite_files():
            url = sa.URL.create("sqlite", database=str(path))
            engine = sa.create_engine(
                url, poolclass=sa.NullPool, connect_args={"timeout": 2 * LOCK_TIMEOUT_S}
            )
            _purge_database(engine, targets)
            vacuum_sqlite_file(path)
        if self._settings.catalog_url or self._settings.cluster.dagster_url:
            from blobproc_assets.orchestration import postgres

            _purge_database(postgres.get_engine(postgres.get_database_url(self._settings)), targets)

    def _list_sqlite_files(self) -> Iterator[Path]:
        data_directory = self._settings.data_dir
        home_directories = {data_directory / "dagster", data_directory / "dagster-dev"}
        home_directories.update(map(Path, filter(None, [os.environ.get("DAGSTER_HOME")])))
        return filter(Path.is_file, (home / name for home in home_directories for name in _SQLITE_FILES))


def _purge_database(engine: sa.Engine, targets: Targets) -> None:
    """Each statement commits alone, so that it cannot deadlock with a run."""
    try:
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            table_names = set(sa.inspect(connection).get_table_names())
            if Events.name in table_names:
                _delete_asset_events(connection, targets)
            for column in _JSON_COLUMNS:
                if column.table.name in table_names:
                    _redact_column(connection, column, targets)
    except sa.exc.OperationalError as error:
        raise build_unavailable_error("Dagster's database", engine.url, error) from error


def _delete_asset_events(connection: sa.Connection, targets: Targets) -> None:
    """Delete the partitions' events of every asset, including user-defined ones."""
    latest = Assets.c.last_materialization
    for sha1 in targets.sha1s:
        # The asset keys let the database use its index on (asset_key, dagster_event_type, partition).
        is_target = sa.and_(
            Events.c.asset_key.in_(sa.select(Assets.c.asset_key)),
            Events.c.dagster_event_type.in_(_ASSET_EVENT_TYPES),
            Events.c.partition == sha1,
        )
        event_ids = sa.select(Events.c.id).where(is_target)
        connection.execute(EventTags.delete().where(EventTags.c.event_id.in_(event_ids)))
        connection.execute(Events.delete().where(is_target))
        connection.execute(Assets.update().where(latest.contains(sha1)).values({latest: None}))


def _redact_column(connection: sa.Connection, column: sa.Column[Any], targets: Targets) -> None:
    """Redact names in run configs, messages and metadata, and drop the table rows about a document."""
    table, last_id = column.table, 0
    query = sa.select(table.c.id, column).where(column.is_not(None)).order_by(table.c.id).limit(1000)
    if table is Events:
        query = query.where(Events.c.partition.is_(None))  # other partitions' events are of other documents
    while rows := connection.execute(query.where(table.c.id > last_id)).all():
        for last_id, text in rows:
            if "TableRecord" in text or targets.redactor.byte_pattern.search(text.encode()):
                value = json.loads(text)
                redacted_value = targets.redactor.redact_json(_drop_table_records(value, targets))
                if redacted_value != value:
                    # Compared with the old text, so that a concurrent change of a run's status is not lost.
                    update = table.update().where(table.c.id == last_id, column == text)
                    if not connection.execute(update.values({column: json.dumps(redacted_value)})).rowcount:
                        last_id -= 1
                        break


def _drop_table_records(value: Any, targets: Targets) -> Any:
    match value:
        case list():
            return [_drop_table_records(item, targets) for item in value if not _is_record_of(item, targets)]
        case dict():
            return {key: _drop_table_records(item, targets) for key, item in value.items()}
    return value


def _is_record_of(value: Any, targets: Targets) -> bool:
    match value:
        case {"__class__": "TableRecord", "data": {"sha1": str(sha1)}}:
            return sha1 in targets.sha1s
    return False
