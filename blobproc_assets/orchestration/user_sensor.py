"""The sensor that materializes a user's assets for each new or changed document.

Dagster's automation conditions would start a backfill or one run per document, and evaluate the whole window
on every tick. This sensor starts one run per range, and does nothing while no input changes.
"""

from collections.abc import Collection, Iterator, Sequence

import dagster as dg

from blobproc_assets.catalog import status_queries
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1, Status
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.event_log import MATERIALIZED, PLANNED
from blobproc_assets.orchestration.run_queries import UNFINISHED_STATUSES

_MAX_RUNS_PER_ASSET = 2
_MAX_GAP = 20
"""The number of consecutive up-to-date partitions that a range may include, as a run costs more."""


def create_sensor_definitions(assets: Sequence[dg.AssetsDefinition]) -> dg.Definitions:
    """Cover those of `assets` that have SHA1 partitions, an input with them, and no automation condition."""
    assets = [
        asset
        for asset in assets
        if asset.is_executable
        and all(spec.partitions_def == names.SHA1_PARTITIONS for spec in asset.specs)
        and not asset.automation_conditions_by_key
    ]
    partitioned_keys = {*map(names.get_asset_key, Asset), *(key for asset in assets for key in asset.keys)}
    assets_with_inputs = [
        (asset, input_keys)
        for asset in assets
        if (input_keys := partitioned_keys.intersection(asset.dependency_keys) - asset.keys)
    ]
    if not assets_with_inputs:
        return dg.Definitions()

    @dg.sensor(
        asset_selection=[key for asset, _ in assets_with_inputs for key in asset.keys],
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def user_assets(
        context: dg.SensorEvaluationContext, installation: dg.ResourceParam[Installation]
    ) -> dg.SensorResult:
        """Materializes the assets of `--assets-module` for each partition whose inputs have changed."""
        instance = context.instance
        # Read first, so that a materialization during this tick is seen by the next.
        records = instance.get_asset_records(list(partitioned_keys))
        latest_id = max(
            (record.asset_entry.last_materialization_storage_id or 0 for record in records), default=0
        )
        cursor = f"{latest_id} {sorted(key.to_user_string() for key in partitioned_keys)}"
        if cursor == context.cursor:
            return dg.SensorResult(skip_reason="No input has changed.")
        keys, requests, is_up_to_date = instance.get_dynamic_partitions(names.SHA1), [], True
        try:
            for asset, input_keys in assets_with_inputs:
                if due_keys := _find_due_partitions(instance, installation.catalog, asset, input_keys, keys):
                    is_up_to_date = False
                    requests += _build_requests(instance, asset, keys, due_keys)
        except Outage as outage:
            return dg.SensorResult(skip_reason=f"Waiting: {outage}")
        if is_up_to_date:
            return dg.SensorResult(skip_reason="Every partition is up to date.", cursor=cursor)
        return dg.SensorResult(requests, None if requests else "Waiting for the runs in progress.")

    return dg.Definitions(sensors=[user_assets])


def _find_due_partitions(
    instance: dg.DagsterInstance,
    catalog: Catalog,
    asset: dg.AssetsDefinition,
    input_keys: Collection[dg.AssetKey],
    keys: Sequence[Sha1],
) -> set[Sha1]:
    """Return the keys whose inputs all exist, with one newer than the latest attempt at `asset`.

    A failed run is an attempt too, so that an error in the user's code causes no retry loop.
    """
    attempt_ids = instance.get_latest_storage_id_by_partition(min(asset.keys), PLANNED)
    input_ids = [instance.get_latest_storage_id_by_partition(key, MATERIALIZED) for key in input_keys]
    due_keys = {
        key
        for key in set(keys).intersection(*input_ids)
        if max(ids[key] for ids in input_ids) > attempt_ids.get(key, 0)
    }
    for builtin_asset in Asset:
        if names.get_asset_key(builtin_asset) in input_keys:
            rows = status_queries.iter_statuses(catalog, builtin_asset, due_keys)
            due_keys = {row.sha1 for row in rows if row.status == Status.SUCCESS}
    return due_keys


def _build_requests(
    instance: dg.DagsterInstance, asset: dg.AssetsDefinition, keys: Sequence[Sha1], due_keys: set[Sha1]
) -> list[dg.RunRequest]:
    runs = instance.get_runs(
        dg.RunsFilter(statuses=list(UNFINISHED_STATUSES), tags={names.USER_ASSET_TAG: "true"})
    )
    free_slots = _MAX_RUNS_PER_ASSET - sum(bool(asset.keys & (run.asset_selection or set())) for run in runs)
    policy = asset.backfill_policy
    max_range_size = (policy.max_partitions_per_run or len(keys)) if policy else 1
    ranges = list(_iter_ranges(keys, due_keys, max_range_size))[: max(free_slots, 0)]
    return [
        dg.RunRequest(
            asset_selection=sorted(asset.keys),
            tags={names.RANGE_START: first_key, names.RANGE_END: last_key, names.USER_ASSET_TAG: "true"},
        )
        for first_key, last_key in ranges
    ]


def _iter_ranges(keys: Sequence[Sha1], due_keys: set[Sha1], max_size: int) -> Iterator[tuple[Sha1, Sha1]]:
    """Yield the first and last key of each range. `due_keys` is a non-empty subset of `keys`."""
    indexes = [index for index, key in enumerate(keys) if key in due_keys]
    start = end = indexes[0]
    for index in indexes[1:]:
        if index - start >= max_size or index - end - 1 > _MAX_GAP:
            yield keys[start], keys[end]
            start = index
        end = index
    yield keys[start], keys[end]
