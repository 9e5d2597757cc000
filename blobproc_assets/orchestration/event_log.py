"""Dagster's event log with bulk writes, which cost a tenth of the stock class's CPU per document.

The schema is Dagster's own. The methods overridden and called here are private, so Dagster is pinned and
a contract test compares this class with the stock one.
"""

import time
from collections.abc import Iterable, Sequence
from datetime import UTC
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import dagster as dg
import sqlalchemy as sa
from dagster._core.event_api import EventHandlerFn
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlEventLogStorage
from dagster._core.storage.event_log.base import AssetEventSummaryRecord
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.event_log.schema import AssetEventTagsTable as EventTags
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as Events
from dagster._serdes import ConfigurableClassData

from blobproc_assets.models import Asset
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.catalog_status import CatalogStatusMixin
from blobproc_assets.orchestration.event_rows import PartitionEvent, build_template_entry, fill_template
from blobproc_assets.orchestration.sqlite import PooledSqliteStorage, get_storage_directory, list_tables

MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION
FAILED = dg.DagsterEventType.ASSET_FAILED_TO_MATERIALIZE
PLANNED = dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED


class BulkEventLog(CatalogStatusMixin, SqlEventLogStorage):
    @property
    def supports_partition_subset_in_asset_materialization_planned_events(self) -> bool:
        """Receive one planned event per asset, which `store_event` expands to one per partition."""
        return True

    @cached_property
    def _discarded_materializations(self) -> set[tuple[str, dg.AssetKey, str | None]]:
        return set()

    def discard_materializations(
        self, run_id: str, asset_key: dg.AssetKey, partitions: Iterable[str]
    ) -> None:
        """Drop the events that Dagster logs for every partition of a range, even those without output."""
        self._discarded_materializations.update((run_id, asset_key, key) for key in partitions)

    def store_event(self, event: dg.EventLogEntry) -> None:
        if materialization := event.asset_materialization:
            identity = (event.run_id, materialization.asset_key, materialization.partition)
            if identity in self._discarded_materializations:
                return
        data = event.dagster_event and event.dagster_event.event_specific_data
        if isinstance(data, AssetMaterializationPlannedData) and data.partitions_subset is not None:
            dagster_event = event.get_dagster_event()
            template = build_template_entry(
                PLANNED, data.asset_key, event.run_id, dagster_event.job_name, dagster_event.step_key
            )
            keys = data.partitions_subset.get_partition_keys()
            self.store_partition_events(template, list(map(PartitionEvent, keys)))
        else:
            super().store_event(event)

    def store_partition_events(self, template: dg.EventLogEntry, events: Sequence[PartitionEvent]) -> None:
        """Store one copy of `template`, a result of `build_template_entry`, per event in one transaction."""
        if not events:
            return
        template_row = self._event_to_row(template)
        with self.index_transaction() as connection:
            if template.dagster_event_type is PLANNED:
                timestamps = [time.time()] * len(events)
            else:
                timestamps = _allocate_timestamps(connection, template_row["asset_key"], len(events))
            rows = [fill_template(template_row, *pair) for pair in zip(events, timestamps, strict=True)]
            inserted_rows = connection.execute(
                Events.insert().returning(Events.c.partition, Events.c.id), rows
            )
            event_ids = {partition: event_id for partition, event_id in inserted_rows}  # noqa: C416 - not a mapping
            tag_rows = [
                {
                    "event_id": event_ids[event.partition],
                    "asset_key": row["asset_key"],
                    "key": names.DATA_VERSION_TAG,
                    "value": event.tags[names.DATA_VERSION_TAG],
                    "event_timestamp": row["timestamp"],
                }
                for event, row in zip(events, rows, strict=True)
                if names.DATA_VERSION_TAG in event.tags
            ]
            if tag_rows:
                connection.execute(EventTags.insert(), tag_rows)
            last_entry = dg.deserialize_value(rows[-1]["event"], dg.EventLogEntry)
            self._store_asset_event(connection, last_entry, max(event_ids.values()))

    def fetch_failed_materializations(
        self,
        records_filter: dg.AssetKey | dg.AssetRecordsFilter,
        limit: int,
        cursor: str | None = None,
        ascending: bool = False,
    ) -> dg.EventRecordsResult:
        """The stock class always returns no records."""
        if isinstance(records_filter, dg.AssetKey):
            records_filter = dg.AssetRecordsFilter(records_filter)
        event_filter = records_filter.to_event_records_filter(FAILED, cursor, ascending)  # type: ignore[arg-type]
        result: dg.EventRecordsResult = self._get_event_records_result(event_filter, limit, cursor, ascending)
        return result

    def get_asset_event_summary_records(
        self, event_type: Any, asset_key: dg.AssetKey | None = None, *args: Any, **kwargs: Any
    ) -> Sequence[AssetEventSummaryRecord]:
        """Report failed partitions as done to a backfill that also targets downstream assets.

        The backfill daemon skips everything downstream of a partition that this query omits. One bad
        document would then block the export of a whole archive.
        """
        load_records = super().get_asset_event_summary_records
        records = load_records(event_type, asset_key, *args, **kwargs)
        is_daemon_query = kwargs.get("after_storage_id") is not None and kwargs.get("ascending")
        if not (event_type is MATERIALIZED and is_daemon_query):
            return records
        failures = load_records(FAILED, asset_key, *args, **kwargs | {"limit": None})  # type: ignore[arg-type]
        run_ids = set(filter(self._has_downstream_targets, {failure.run_id or "" for failure in failures}))
        records = [*records, *(failure for failure in failures if failure.run_id in run_ids)]
        return sorted(records, key=attrgetter("storage_id"))[: kwargs.get("limit")]

    def _has_downstream_targets(self, run_id: str) -> bool:
        """Return True if the run belongs to a backfill that targets more than the per-document assets."""
        run = self._instance.get_run_by_id(run_id)
        backfill_id = run and run.tags.get("dagster/backfill")
        backfill = self._instance.get_backfill(backfill_id) if backfill_id else None
        target_keys = set(backfill.asset_selection or ()) if backfill else set()
        return bool(target_keys.difference(map(names.get_asset_key, Asset)))

    def _has_asset_key_index_cols_on_connection(self, conn: sa.Connection) -> bool:
        return True  # True since Dagster 0.13. The stock class inspects the table for every event.


def _allocate_timestamps(connection: sa.Connection, asset_key: str, count: int) -> list[float]:
    """Return `count` unused timestamps 1 ms apart, as the UI merges an asset's events by millisecond."""
    start_s = time.time()
    for event_type in (MATERIALIZED, FAILED):
        query = sa.select(Events.c.timestamp).where(
            Events.c.asset_key == asset_key, Events.c.dagster_event_type == event_type.value
        )
        if latest_time := connection.scalar(query.order_by(Events.c.id.desc()).limit(1)):
            start_s = max(start_s, latest_time.replace(tzinfo=UTC).timestamp())
    first_ms = int(start_s * 1000) + 1
    return [(first_ms + index + 0.5) / 1000 for index in range(count)]  # 0.5 survives truncation.


class SqliteEventLog(PooledSqliteStorage, BulkEventLog, ConsolidatedSqliteEventLogStorage):
    _connect = PooledSqliteStorage.connect

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: object) -> Self:
        return cls(get_storage_directory("events"), inst_data)

    def has_table(self, table_name: str) -> bool:
        return table_name in list_tables(self._conn_string)

    @cached_property
    def _event_watcher(self) -> SqlPollingEventWatcher:
        """Feeds the live log of a run's page.

        The stock class waits for a change of the database file. With pooled connections, commits stay in the
        write-ahead log and that file rarely changes.
        """
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: EventHandlerFn) -> None:
        self._event_watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: EventHandlerFn) -> None:
        self._event_watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        if watcher := vars(self).pop("_event_watcher", None):
            watcher.close()
        super().dispose()
