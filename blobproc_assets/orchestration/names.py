"""Asset keys, resource keys and run tags shared by the definitions."""

import dagster as dg

from blobproc_assets.models import Asset

LOCATION = "blobproc"
SHA1 = "sha1"
SHA1_PARTITIONS = dg.DynamicPartitionsDefinition(name=SHA1)
SPOOL = dg.AssetKey("spool")
IMPORTS = dg.AssetKey("imports")
GROBID_VERSION = dg.AssetKey("grobid_version")

ARTIFACTS = "artifacts"
"""The resource key of the IO manager."""

RANGE_START = "dagster/asset_partition_range_start"
RANGE_END = "dagster/asset_partition_range_end"
DATA_VERSION_TAG = "dagster/data_version"
LANE_TAG = "blobproc/lane"
LEASE_TAG = "blobproc/lease"
DOCUMENTS_TAG = "blobproc/documents"
USER_ASSET_TAG = "blobproc/user_asset"
"""Set on runs that the sensor `user_assets` starts."""
COMMAND_TAG = "blobproc/command"
"""Set on runs that a command executes in its own process."""


def get_asset_key(asset: Asset) -> dg.AssetKey:
    return dg.AssetKey(asset.value)


def get_shards_key(asset: Asset) -> dg.AssetKey:
    return dg.AssetKey(f"{asset}_shards")
