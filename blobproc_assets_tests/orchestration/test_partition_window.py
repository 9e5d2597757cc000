import time
from datetime import timedelta

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.storage.event_log.schema import DynamicPartitionsTable
from dagster._core.storage.runs.schema import RunsTable

from blobproc_assets.catalog.queue import Lease
from blobproc_assets.errors import InputError
from blobproc_assets.models import Lane, utc_now
from blobproc_assets.orchestration import names, partition_window
from blobproc_assets.orchestration.event_log import MATERIALIZED
from blobproc_assets.orchestration.event_rows import PartitionEvent, build_template_entry
from blobproc_assets.pipeline.batches import Batch

NO_DEADLINE = float("inf")


def build_keys(*numbers):
    return [f"{number:040x}" for number in numbers]


def open_batch(instance, *numbers):
    return partition_window.open_batch(instance, Batch(Lease(Lane.LOCAL, 0), build_keys(*numbers), ()))


def list_range(instance, tags):
    keys = instance.get_dynamic_partitions(names.SHA1)
    return keys[keys.index(tags[names.RANGE_START]) : keys.index(tags[names.RANGE_END]) + 1]


def add_run(instance, tags, status):
    return instance.add_run(dg.DagsterRun("process", tags=tags, status=status))


def add_finished_run(instance, *numbers):
    run = add_run(instance, open_batch(instance, *numbers), dg.DagsterRunStatus.SUCCESS)
    template = build_template_entry(MATERIALIZED, dg.AssetKey("text"), run.run_id, "process", "documents")
    instance.event_log_storage.store_partition_events(
        template, list(map(PartitionEvent, build_keys(*numbers)))
    )
    return run


def backdate_runs_and_keys(instance):
    timestamp = (utc_now() - timedelta(minutes=1)).replace(tzinfo=None)
    with instance.run_storage.connect() as connection:
        connection.execute(RunsTable.update().values(update_timestamp=timestamp))
    with instance.event_log_storage.index_transaction() as connection:
        connection.execute(DynamicPartitionsTable.update().values(create_timestamp=timestamp))


def start_backfill(instance):
    backfill = PartitionBackfill(
        "backfill-id",
        BulkActionStatus.REQUESTED,
        False,
        {},
        time.time(),
        asset_selection=[dg.AssetKey("tei")],
        serialized_asset_backfill_data="{}",
    )
    instance.add_backfill(backfill)
    return backfill


def test_scattered_batch_becomes_contiguous(instance):
    open_batch(instance, *range(20))
    assert list_range(instance, open_batch(instance, 3, 17, 99, 9)) == build_keys(3, 17, 99, 9)


def test_nearly_adjacent_keys_are_not_moved(instance):
    open_batch(instance, *range(20))
    assert list_range(instance, open_batch(instance, 8, 2, 3, 5, 6, 7)) == build_keys(*range(2, 9))


def test_range_ends_of_unfinished_run_are_neither_moved_nor_evicted(instance):
    add_run(instance, open_batch(instance, *range(10)), dg.DagsterRunStatus.STARTING)
    assert list_range(instance, open_batch(instance, 0, 5, 20)) == build_keys(5, 20)
    partition_window.evict_partitions(instance, 2, [], NO_DEADLINE)
    assert instance.get_dynamic_partitions(names.SHA1) == build_keys(0, 9, 5, 20)


def test_run_of_user_asset_pins_only_its_range(instance):
    open_batch(instance, *range(10))
    first_key, last_key = build_keys(2, 4)
    tags = {names.RANGE_START: first_key, names.RANGE_END: last_key, names.USER_ASSET_TAG: "true"}
    add_run(instance, tags, dg.DagsterRunStatus.STARTED)
    partition_window.evict_partitions(instance, 1, [], NO_DEADLINE)
    assert instance.get_dynamic_partitions(names.SHA1) == build_keys(2, 3, 4, 9)


def test_active_backfill_prevents_moves_and_evictions(instance):
    open_batch(instance, *range(10))
    backfill = start_backfill(instance)
    open_batch(instance, 1, 8, 20)
    assert partition_window.evict_partitions(instance, 2, [], NO_DEADLINE) == 0
    assert instance.get_dynamic_partitions(names.SHA1) == build_keys(*range(10), 20)
    instance.update_backfill(backfill.with_status(BulkActionStatus.COMPLETED_SUCCESS))
    assert partition_window.evict_partitions(instance, 2, [], NO_DEADLINE) == 9


def test_run_is_deleted_when_its_keys_are_evicted(instance):
    add_finished_run(instance, 1, 2)
    other_run = instance.add_run(dg.DagsterRun("rollback", status=dg.DagsterRunStatus.SUCCESS))
    backdate_runs_and_keys(instance)
    recent_run = add_finished_run(instance, 3, 4)
    partition_window.evict_partitions(instance, 4, ["rollback"], NO_DEADLINE)
    assert instance.get_runs_count() == 3
    partition_window.evict_partitions(instance, 2, ["rollback"], NO_DEADLINE)
    assert set(instance.get_run_ids()) == {other_run.run_id, recent_run.run_id}


def test_run_is_kept_when_a_retry_has_moved_its_keys(instance, monkeypatch):
    monkeypatch.setattr(partition_window, "_RUN_PAGE_SIZE", 1)
    first_run = add_finished_run(instance, 1)
    add_finished_run(instance, 2)
    add_finished_run(instance, 3)
    backdate_runs_and_keys(instance)
    retry_run = add_finished_run(instance, 1, 4)
    partition_window.evict_partitions(instance, 2, [], NO_DEADLINE)
    assert set(instance.get_run_ids()) == {first_run.run_id, retry_run.run_id}


def test_added_key_is_normalized(instance):
    instance.add_dynamic_partitions(names.SHA1, [" " + "AB" * 20, "ab" * 20])
    assert instance.get_dynamic_partitions(names.SHA1) == ["ab" * 20]


def test_added_key_that_is_no_sha1_is_rejected(instance):
    with pytest.raises(InputError, match="'report' is not a SHA1"):
        instance.add_dynamic_partitions(names.SHA1, ["report"])


def test_housekeeping_repairs_stored_malformed_keys(instance, driver):
    rows = [{"partitions_def_name": names.SHA1, "partition": key} for key in ("AB" * 20, "report")]
    with instance.event_log_storage.index_transaction() as connection:
        connection.execute(DynamicPartitionsTable.insert(), rows)
    driver.evaluate_sensor("housekeeping")
    assert instance.get_dynamic_partitions(names.SHA1) == ["ab" * 20]
