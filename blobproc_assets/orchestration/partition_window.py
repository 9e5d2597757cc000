"""The window of SHA1 partitions. The UI slows as their number grows, so only the latest are kept."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import batched
from typing import cast

import dagster as dg
import sqlalchemy as sa
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus, PartitionBackfill
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import DynamicPartitionsTable as Keys
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as Events

from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, build_upsert
from blobproc_assets.models import Asset, Lane, Sha1, to_sha1, utc_now
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.run_queries import FINISHED_STATUSES, UNFINISHED_STATUSES
from blobproc_assets.pipeline.batches import Batch

_IS_SHA1_KEY = Keys.c.partitions_def_name == names.SHA1
_MAX_RANGE_RATIO = 1.25
"""Of a range's size to its batch's. A few unrelated keys in a range cost less than moving the batch."""
_OTHER_RUN_RETENTION = timedelta(days=30)
_RUN_PAGE_SIZE = 200
_write_lock = threading.Lock()


def open_batch(instance: dg.DagsterInstance, batch: Batch) -> dict[str, str]:
    """Make the partitions of `batch` adjacent. Return the tags of a run over that range."""
    with _write_lock:
        first_key, last_key = _make_contiguous(instance, batch.sha1s)
    return {
        names.RANGE_START: first_key,
        names.RANGE_END: last_key,
        names.LANE_TAG: str(batch.lease.lane),
        names.LEASE_TAG: batch.lease.id,
        names.DOCUMENTS_TAG: str(len(batch.sha1s)),
    }


def _make_contiguous(instance: dg.DagsterInstance, sha1s: Sequence[Sha1]) -> tuple[Sha1, Sha1]:
    """Append `sha1s` to the window unless they are nearly adjacent. Return the first and last key."""
    existing_keys = instance.event_log_storage.get_existing_dynamic_partitions(names.SHA1, sha1s)
    if len(existing_keys) == len(sha1s):
        keys = instance.get_dynamic_partitions(names.SHA1)
        indexes = [index for index, key in enumerate(keys) if key in existing_keys]
        if len(indexes) == len(sha1s) and indexes[-1] - indexes[0] < _MAX_RANGE_RATIO * len(sha1s):
            return keys[indexes[0]], keys[indexes[-1]]
    # A run takes its documents from its lease, so pinned keys outside the range are still processed.
    pinned_keys = _find_pinned_keys(instance) if existing_keys else set()
    fixed_keys = existing_keys if pinned_keys is None else pinned_keys.intersection(existing_keys)
    if not (movable_keys := [sha1 for sha1 in sha1s if sha1 not in fixed_keys]):
        return sha1s[0], sha1s[0]
    # One transaction, because a key that is briefly missing fails a backfill.
    with _get_storage(instance).index_transaction() as connection:
        _delete_keys(connection, movable_keys)
        connection.execute(
            build_upsert(connection, Keys).on_conflict_do_nothing(),
            [{"partitions_def_name": names.SHA1, "partition": key} for key in movable_keys],
        )
    return movable_keys[0], movable_keys[-1]


def _find_pinned_keys(instance: dg.DagsterInstance) -> set[Sha1] | None:
    """Return the keys that unfinished runs depend on, or None if a manual run or backfill pins all keys."""
    pinned_keys: set[Sha1] = set()
    for run in instance.get_runs(dg.RunsFilter(statuses=list(UNFINISHED_STATUSES))):
        if not (range_ends := _get_range_ends(run)):
            continue
        if names.USER_ASSET_TAG in run.tags:
            keys = instance.get_dynamic_partitions(names.SHA1)
            indexes = [index for index, key in enumerate(keys) if key in range_ends]
            pinned_keys.update(keys[indexes[0] : indexes[-1] + 1] if indexes else ())
        elif names.LEASE_TAG in run.tags:
            pinned_keys |= range_ends
        else:
            return None
    builtin_keys = {names.get_asset_key(asset) for asset in Asset}
    for backfill in _list_active_backfills(instance):
        if not backfill.asset_selection or builtin_keys.intersection(backfill.asset_selection):
            return None
    return pinned_keys


def _get_range_ends(run: dg.DagsterRun) -> set[Sha1]:
    tags = (names.RANGE_START, names.RANGE_END, "dagster/partition")
    return {key for tag in tags if (key := to_sha1(run.tags.get(tag, "")))}


def _list_active_backfills(instance: dg.DagsterInstance) -> Sequence[PartitionBackfill]:
    statuses = [BulkActionStatus.REQUESTED, BulkActionStatus.CANCELING, BulkActionStatus.FAILING]
    return instance.get_backfills(filters=BulkActionsFilter(statuses=statuses))


def normalize_partition_keys(instance: dg.DagsterInstance) -> None:
    """Lowercase or delete the malformed keys that earlier versions accepted from the UI."""
    with _write_lock:
        malformed_keys = [key for key in instance.get_dynamic_partitions(names.SHA1) if to_sha1(key) != key]
        if malformed_keys and _find_pinned_keys(instance) is not None:
            sha1s = [sha1 for key in malformed_keys if (sha1 := to_sha1(key.strip()))]
            instance.add_dynamic_partitions(names.SHA1, sha1s)
            with _get_storage(instance).index_transaction() as connection:
                _delete_keys(connection, malformed_keys)


def evict_partitions(
    instance: dg.DagsterInstance, window_size: int, other_job_names: Collection[str], deadline: float
) -> int:
    """Delete the keys beyond `window_size`, then old runs until `deadline`. Return the key count."""
    evicted_keys = []
    with _write_lock:
        surplus_keys = _list_surplus_keys(instance, window_size)
        if surplus_keys and (pinned_keys := _find_pinned_keys(instance)) is not None:
            evicted_keys = [key for key in surplus_keys if key not in pinned_keys]
            with _get_storage(instance).index_transaction() as connection:
                _delete_keys(connection, evicted_keys)
    backfill_ids = {backfill.backfill_id for backfill in _list_active_backfills(instance)}
    for run in _iter_expired_runs(instance, other_job_names, deadline):
        if run.tags.get("dagster/backfill") not in backfill_ids:
            instance.delete_run(run.run_id)
    return len(evicted_keys)


def delete_partition(instance: dg.DagsterInstance, sha1: Sha1) -> bool:
    """Return False, and keep the key, if an unfinished run or backfill depends on it."""
    with _write_lock:
        if not instance.has_dynamic_partition(names.SHA1, sha1):
            return True
        if (pinned_keys := _find_pinned_keys(instance)) is None or sha1 in pinned_keys:
            return False
        instance.delete_dynamic_partition(names.SHA1, sha1)
        return True


def _list_surplus_keys(instance: dg.DagsterInstance, window_size: int) -> list[Sha1]:
    query = sa.select(Keys.c.partition).where(_IS_SHA1_KEY).order_by(Keys.c.id.desc()).offset(window_size)
    with _get_storage(instance).index_connection() as connection:
        return list(connection.scalars(query))


def _iter_expired_runs(
    instance: dg.DagsterInstance, other_job_names: Collection[str], deadline: float
) -> Iterator[dg.DagsterRun]:
    """Yield the sensors' runs with no partition in the window, and other runs after their retention."""
    statuses, window_start = list(FINISHED_STATUSES), _get_window_start(instance)
    run_filters = [
        dg.RunsFilter(statuses=statuses, tags={tag: values}, updated_before=window_start)
        for tag, values in ((names.LANE_TAG, list(map(str, Lane))), (names.USER_ASSET_TAG, ["true"]))
    ]
    for run_filter in run_filters:
        for run in _iter_runs(instance, run_filter, deadline):
            # A retry moves keys to the end of the window, so a run can be older than its partitions' keys.
            if not _has_partition_in_window(instance, run.run_id):
                yield run
    cutoff = utc_now() - _OTHER_RUN_RETENTION
    for job_name in other_job_names:
        run_filter = dg.RunsFilter(statuses=statuses, job_name=job_name, updated_before=cutoff)
        yield from _iter_runs(instance, run_filter, deadline)


def _iter_runs(
    instance: dg.DagsterInstance, run_filter: dg.RunsFilter, deadline: float
) -> Iterator[dg.DagsterRun]:
    """Yield the oldest runs first, until `deadline`. The caller may delete each run that it receives."""
    runs = instance.get_runs(run_filter, limit=_RUN_PAGE_SIZE, ascending=True)
    while runs:
        # Fetched ahead, since the cursor must be a run that still exists.
        next_runs = instance.get_runs(run_filter, runs[-1].run_id, _RUN_PAGE_SIZE, ascending=True)
        for run in runs:
            if time.monotonic() > deadline:
                return
            yield run
        runs = next_runs


def _get_window_start(instance: dg.DagsterInstance) -> datetime:
    query = sa.select(Keys.c.create_timestamp).where(_IS_SHA1_KEY).order_by(Keys.c.id).limit(1)
    with _get_storage(instance).index_connection() as connection:
        created_at: datetime | None = connection.scalar(query)
    window_start = created_at.replace(tzinfo=created_at.tzinfo or UTC) if created_at else utc_now()
    return window_start - timedelta(seconds=1)  # SQLite's timestamps have a resolution of one second.


def _has_partition_in_window(instance: dg.DagsterInstance, run_id: str) -> bool:
    is_in_window = sa.exists().where(_IS_SHA1_KEY, Keys.c.partition == Events.c.partition)
    query = sa.select(Events.c.id).where(Events.c.run_id == run_id, is_in_window).limit(1)
    with _get_storage(instance).index_connection() as connection:
        return connection.scalar(query) is not None


def _delete_keys(connection: sa.Connection, keys: Sequence[Sha1]) -> None:
    for page in batched(keys, QUERY_BATCH_SIZE):
        connection.execute(Keys.delete().where(_IS_SHA1_KEY, Keys.c.partition.in_(page)))


def _get_storage(instance: dg.DagsterInstance) -> SqlEventLogStorage:
    return cast(SqlEventLogStorage, instance.event_log_storage)
