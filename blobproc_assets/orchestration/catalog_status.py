"""Serves Dagster's queries about the SHA1 partitions of the built-in assets from the catalog.

Dagster derives a partition's status from its runs: failed means "planned in a run that failed", and
materialized is permanent. A batch mixes good and bad documents, and commands change the catalog outside
any run. So statuses are read from the catalog on each query, and cannot diverge from it.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from dagster._core.loader import LoadingContext
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.partition_status_cache import AssetPartitionStatus, AssetStatusCacheValue

from blobproc_assets.catalog import counters, derivatives
from blobproc_assets.catalog.derivative_state import DerivativeState, split_inapplicable_counts
from blobproc_assets.catalog.enabled_assets import load_enabled_assets
from blobproc_assets.catalog.rows import ABSENT, describe_absence
from blobproc_assets.errors import CatalogUnavailable, InputError
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Status, to_sha1
from blobproc_assets.orchestration import names, partition_state
from blobproc_assets.orchestration.event_rows import (
    EventMetadata,
    build_observation_entry,
    to_dagster_metadata,
)
from blobproc_assets.orchestration.partition_state import PartitionState
from blobproc_assets.settings.loading import load_settings

_ASSETS_BY_KEY = {names.get_asset_key(asset): asset for asset in Asset}
_DAGSTER_STATUSES = {
    PartitionState.MATERIALIZED: AssetPartitionStatus.MATERIALIZED,
    PartitionState.FAILED: AssetPartitionStatus.FAILED,
    PartitionState.IN_PROGRESS: AssetPartitionStatus.IN_PROGRESS,
}


def _get_builtin_asset(
    asset_key: dg.AssetKey, partitions_def: dg.PartitionsDefinition | None
) -> Asset | None:
    return _ASSETS_BY_KEY.get(asset_key) if partitions_def == names.SHA1_PARTITIONS else None


class CatalogStatusMixin(SqlEventLogStorage):
    """While the catalog is unavailable, each method falls back to the stored events."""

    @cached_property
    def installation(self) -> Installation:
        return Installation(load_settings())

    def dispose(self) -> None:
        if "installation" in vars(self):
            self.installation.close()
        super().dispose()

    def add_dynamic_partitions(self, partitions_def_name: str, partition_keys: Sequence[str]) -> None:
        """Normalize the SHA1s that a user enters, and reject other keys."""
        if partitions_def_name == names.SHA1:
            sha1s = {key: to_sha1(key.strip()) for key in partition_keys}
            if invalid_keys := [key for key, sha1 in sha1s.items() if not sha1]:
                raise InputError(f"partition key {invalid_keys[0]!r} is not a SHA1 of 40 hex digits")
            partition_keys = list(dict.fromkeys(filter(None, sha1s.values())))
        super().add_dynamic_partitions(partitions_def_name, partition_keys)

    def get_asset_status_cache_values(
        self,
        partitions_defs_by_key: Iterable[tuple[dg.AssetKey, dg.PartitionsDefinition | None]],
        context: LoadingContext,
    ) -> Sequence[AssetStatusCacheValue | None]:
        values: list[AssetStatusCacheValue | None] = []
        for asset_key, partitions_def in partitions_defs_by_key:
            if asset := _get_builtin_asset(asset_key, partitions_def):
                with suppress(CatalogUnavailable):
                    values.append(self._load_status_value(asset))
                    continue
            values += super().get_asset_status_cache_values([(asset_key, partitions_def)], context)
        return values

    def _load_status_value(self, asset: Asset) -> AssetStatusCacheValue:
        keys = self.get_dynamic_partitions(names.SHA1)
        sha1s_by_state = partition_state.load_partition_states(self.installation.catalog, asset, keys)
        subsets = {
            state: names.SHA1_PARTITIONS.empty_subset().with_partition_keys(sha1s_by_state[state]).serialize()
            for state in _DAGSTER_STATUSES
        }
        return AssetStatusCacheValue(
            latest_storage_id=self.get_maximum_record_id() or 0,
            serialized_materialized_partition_subset=subsets[PartitionState.MATERIALIZED],
            serialized_failed_partition_subset=subsets[PartitionState.FAILED],
            serialized_in_progress_partition_subset=subsets[PartitionState.IN_PROGRESS],
        )

    def fetch_observations(
        self,
        records_filter: dg.AssetKey | dg.AssetRecordsFilter,
        limit: int,
        cursor: str | None = None,
        ascending: bool = False,
    ) -> dg.EventRecordsResult:
        """Prepend an observation of the catalog's current state, which is not stored.

        A query for one partition gets its state. A query for the asset's latest observation, as on the
        overview page, gets the counts by status.
        """
        result = super().fetch_observations(records_filter, limit, cursor, ascending)
        if isinstance(records_filter, dg.AssetKey):
            records_filter = dg.AssetRecordsFilter(records_filter)
        asset, partitions = _ASSETS_BY_KEY.get(records_filter.asset_key), records_filter.asset_partitions
        is_unbounded = records_filter == dg.AssetRecordsFilter(records_filter.asset_key, partitions)
        if not asset or cursor or ascending or not is_unbounded:
            return result
        entry = None
        with suppress(CatalogUnavailable):
            if partitions and len(partitions) == 1:
                entry = self._observe_partition(asset, partitions[0])
            elif not partitions and limit == 1:
                entry = self._observe_counts(asset)
        if not entry:
            return result
        record = dg.EventLogRecord((self.get_maximum_record_id() or 0) + 1, entry)
        return result._replace(records=[record, *result.records][:limit])

    def _observe_partition(self, asset: Asset, key: str) -> dg.EventLogEntry | None:
        """Return None if the partition's latest materialization already describes its state."""
        catalog, asset_key = self.installation.catalog, names.get_asset_key(asset)
        if not (document := derivatives.load_document(catalog, key)):
            reason = f"the catalog has no document with SHA1 {key}"
            return _build_observation(asset, {"reason": reason}, key, PartitionState.MISSING)
        if not (row := document.derivatives.get(asset)):
            absence = {"status": ABSENT, "reason": describe_absence(asset)}
            return _build_observation(asset, absence, key, PartitionState.MISSING)
        [state] = partition_state.classify_rows(catalog, [row])
        metadata = partition_state.build_metadata(self.installation.layout, row, state)
        if row.lane or state is PartitionState.MISSING:
            metadata = {"waiting": partition_state.describe_wait(catalog, row)} | metadata
        elif state is PartitionState.MATERIALIZED:
            partition_filter = dg.AssetRecordsFilter(asset_key, [key])
            for record in self.fetch_materializations(partition_filter, limit=1).records:
                tags = (record.asset_materialization and record.asset_materialization.tags) or {}
                is_same_content = tags.get(names.DATA_VERSION_TAG) == partition_state.get_data_version(row)
                if is_same_content and record.timestamp >= row.updated_at.timestamp():
                    return None
        return _build_observation(asset, metadata, key, PartitionState.IN_PROGRESS if row.lease_id else state)

    def _observe_counts(self, asset: Asset) -> dg.EventLogEntry:
        catalog = self.installation.catalog
        counts_by_asset = split_inapplicable_counts(counters.count_by_asset(catalog, "status"))
        counts, total = counts_by_asset[asset], sum(counts_by_asset[Asset.PDF].values())
        labels = (*Status, DerivativeState.NOT_APPLICABLE)
        metadata = {f"archive: {status}": counts[status] for status in labels if status in counts}
        if absent_count := total - sum(counts.values()):
            label = ABSENT if asset in load_enabled_assets(catalog) else "disabled by --assets"
            metadata[f"archive: {label}"] = absent_count
        return _build_observation(asset, {"archive: total": total} | metadata)


def _build_observation(
    asset: Asset, metadata: EventMetadata, partition: str | None = None, state: PartitionState | None = None
) -> dg.EventLogEntry:
    """`ui_patch` shows the description, `state`, as the partition's label."""
    observation = dg.AssetObservation(
        names.get_asset_key(asset), state and state.value, to_dagster_metadata(metadata), partition
    )
    return build_observation_entry(observation, time.time())


class CatalogInstance(dg.DagsterInstance):
    """Routes the one public status query that bypasses `get_asset_status_cache_values` to the catalog."""

    @classmethod
    def config_schema(cls) -> dict[str, dg.Field]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, object]:
        return InstanceRef.config_defaults(base_dir)

    def get_status_by_partition(
        self, asset_key: dg.AssetKey, partition_keys: Sequence[str], partitions_def: dg.PartitionsDefinition
    ) -> Mapping[str, AssetPartitionStatus | None] | None:
        storage, asset = self.event_log_storage, _get_builtin_asset(asset_key, partitions_def)
        if not (asset and isinstance(storage, CatalogStatusMixin)):
            return super().get_status_by_partition(asset_key, partition_keys, partitions_def)
        states = partition_state.load_partition_states(storage.installation.catalog, asset, partition_keys)
        statuses = {sha1: _DAGSTER_STATUSES.get(state) for state, sha1s in states.items() for sha1 in sha1s}
        return {key: statuses.get(key) for key in partition_keys}
