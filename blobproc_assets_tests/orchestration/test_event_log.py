"""Compares the bulk event log with the stock class. These tests detect a breaking upgrade of Dagster."""

from collections import Counter
from queue import SimpleQueue

import dagster as dg
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage

from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.event_rows import Markdown, PartitionEvent
from blobproc_assets.orchestration.materializations import log_partition_events

KEYS = [f"{number:040x}" for number in range(12)]
TEMPLATE_LOOKALIKE = '"metadata_entries": [] {"placeholder": "true"} "timestamp": 1.0 \\ \n Müller'


def record_failed_run(instance):
    """Execute a run that fails halfway through its range. Return what the UI reads afterwards."""

    @dg.multi_asset(
        specs=[dg.AssetSpec(name, partitions_def=names.SHA1_PARTITIONS, skippable=True) for name in "ab"]
    )
    def fail_halfway(context):
        metadata = {"title": TEMPLATE_LOOKALIKE, "flag": True, "image": Markdown("![](a)")}
        events = [
            PartitionEvent(
                key, metadata | {"index": index, "ratio": index / 7}, {names.DATA_VERSION_TAG: f"v{index}"}
            )
            for index, key in enumerate(context.partition_keys[:6])
        ]
        for name in "ab":
            log_partition_events(context, dg.AssetKey(name), events)
        raise dg.Failure

    instance.add_dynamic_partitions(names.SHA1, KEYS)
    tags = {names.RANGE_START: KEYS[1], names.RANGE_END: KEYS[10]}
    run_id = dg.materialize([fail_halfway], instance=instance, tags=tags, raise_on_error=False).run_id
    [asset_record] = instance.get_asset_records([dg.AssetKey("a")])
    records = instance.fetch_materializations(dg.AssetKey("b"), limit=100).records
    return {
        "events": Counter(
            (entry.dagster_event_type, entry.dagster_event.asset_key, entry.dagster_event.partition)
            for entry in instance.all_logs(run_id)
            if entry.dagster_event
        ),
        "statuses": instance.get_status_by_partition(dg.AssetKey("a"), KEYS, names.SHA1_PARTITIONS),
        "last_materialization": asset_record.asset_entry.last_materialization.asset_materialization,
        "is_last_run": asset_record.asset_entry.last_run_id == run_id,
        "materializations": [record.asset_materialization for record in records],
        "data_versions": instance.event_log_storage.get_latest_tags_by_partition(
            dg.AssetKey("b"), dg.DagsterEventType.ASSET_MATERIALIZATION, [names.DATA_VERSION_TAG]
        ),
    }


def open_stock_instance(directory):
    storage_class = ConsolidatedSqliteEventLogStorage
    overrides = {
        "event_log_storage": {
            "module": storage_class.__module__,
            "class": storage_class.__name__,
            "config": {"base_dir": str(directory)},
        },
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
        "telemetry": {"enabled": False},
    }
    return dg.DagsterInstance.local_temp(str(directory), overrides)


def test_bulk_writes_store_the_same_history_as_the_stock_class(instance, tmp_path):
    with open_stock_instance(tmp_path) as stock_instance:
        expected = record_failed_run(stock_instance)
    assert len(set(expected["statuses"].values())) == 3
    assert len(expected["data_versions"]) == 6
    assert record_failed_run(instance) == expected


def test_watcher_receives_event_that_is_only_in_write_ahead_log(instance):
    run, entries = instance.add_run(dg.DagsterRun("job")), SimpleQueue()
    instance.watch_event_logs(run.run_id, None, lambda entry, _: entries.put(entry))
    instance.report_engine_event("live", run)
    assert entries.get(timeout=30).message == "live"
