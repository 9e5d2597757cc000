"""Maps a derivative's row in the catalog to the status and metadata of its Dagster partition."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import cast

from blobproc_assets.catalog import status_queries
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.models import Asset, Sha1, Status
from blobproc_assets.monitoring.diagnosis import Diagnoser, get_failure_remedy
from blobproc_assets.orchestration.event_rows import Markdown, MetadataValue
from blobproc_assets.store.layout import Layout

ROUTE_PREFIX = "/blobproc"
"""Where `up` serves the document routes on the UI's port, so that links need no host and no token."""
THUMBNAIL_ROUTE = ROUTE_PREFIX + "/thumbnail/{sha1}.jpg"
"""Stored events link to this path. An inline image would add 10 kB to each event."""


class PartitionState(StrEnum):
    """The values are the labels that the UI shows."""

    MATERIALIZED = "Materialized"
    FAILED = "Failed"
    MISSING = "Missing"
    IN_PROGRESS = "Materializing"


_PARTITION_STATES = {
    DerivativeState.SUCCESS: PartitionState.MATERIALIZED,
    DerivativeState.NOT_APPLICABLE: PartitionState.MATERIALIZED,
    DerivativeState.WAITING: PartitionState.MISSING,
    DerivativeState.FAILED: PartitionState.FAILED,
}


def classify_rows(
    catalog: Catalog, rows: Collection[DerivativeRow] | Collection[status_queries.StatusRow]
) -> list[PartitionState]:
    """Return the state of each row's latest result, whether or not the row is leased."""
    return [_PARTITION_STATES[state] for state in status_queries.classify_rows(catalog, rows)]


def load_partition_states(
    catalog: Catalog, asset: Asset, sha1s: Iterable[Sha1]
) -> dict[PartitionState, list[Sha1]]:
    """Group `sha1s` by state. A SHA1 without a row in the catalog is omitted."""
    rows = list(status_queries.iter_statuses(catalog, asset, sha1s))
    sha1s_by_state: dict[PartitionState, list[Sha1]] = {state: [] for state in PartitionState}
    for row, state in zip(rows, classify_rows(catalog, rows), strict=True):
        sha1s_by_state[PartitionState.IN_PROGRESS if row.lease_id else state].append(row.sha1)
    return sha1s_by_state


def get_data_version(row: DerivativeRow) -> str:
    """Return the content's SHA1, so that the version changes only when the content does."""
    return row.sha1 if row.asset is Asset.PDF else row.checksum or row.status.value


def build_metadata(layout: Layout, row: DerivativeRow, state: PartitionState) -> dict[str, MetadataValue]:
    is_inapplicable = state is PartitionState.MATERIALIZED and row.status is not Status.SUCCESS
    metadata: dict[str, MetadataValue] = {"status": "not applicable" if is_inapplicable else row.status.value}
    if row.reason:
        metadata["reason"] = row.reason
    if state is PartitionState.FAILED:
        metadata["remedy"] = get_failure_remedy(row.status, "materialize this partition")
    metadata["links"] = _format_links(row)
    if row.key and row.asset is Asset.THUMBNAIL:
        metadata["thumbnail"] = Markdown(f"![first page]({THUMBNAIL_ROUTE.format(sha1=row.sha1)})")
    if row.producer:
        metadata["producer"] = row.producer
    metadata |= cast(dict[str, str | int | float], row.figures or {})
    if row.key:
        metadata |= {"bucket": layout.locate(row.asset, row.sha1, row.producer).bucket, "key": row.key}
    if row.size is not None:
        metadata["bytes"] = row.size
    if row.flags:
        metadata["flags"] = ", ".join(sorted(row.flags))
    return metadata


def _format_links(row: DerivativeRow) -> Markdown:
    artifact_path = f"{ROUTE_PREFIX}/documents/{row.sha1}"
    links = [f"[document page]({ROUTE_PREFIX}/lookup?q={row.sha1})", f"[original]({artifact_path}/pdf)"]
    if row.asset is not Asset.PDF and (row.key or row.status is Status.SUCCESS):
        links.append(f"[{row.asset}]({artifact_path}/{row.asset})")
    return Markdown(" · ".join(links))


def describe_wait(catalog: Catalog, row: DerivativeRow) -> str:
    """Return why `row`, which is queued or has no result, is not finished."""
    return Diagnoser(catalog).diagnose_wait(row).reason
