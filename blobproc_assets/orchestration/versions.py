"""The code and data versions from which Dagster decides whether a partition is "Unsynced"."""

from functools import cached_property

import dagster as dg

from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.derive import producers
from blobproc_assets.models import GROBID_PRODUCER_PREFIX, Asset
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.partition_state import get_data_version

GROBID_VERSION_SEPARATOR = ", "
"""Joins the versions of a mixed pool in the data version of `grobid_version`."""

_DEFAULT_DATA_VERSION = "INITIAL"  # Dagster's version of an external asset that reports none.
_ORIGINAL_CODE_VERSION = "1"


def get_code_version(asset: Asset) -> str:
    return _ORIGINAL_CODE_VERSION if asset is Asset.PDF else producers.get_pdf_producer_version(asset)


def get_observed_grobid_version(instance: dg.DagsterInstance) -> str | None:
    record = instance.get_latest_data_version_record(names.GROBID_VERSION, is_source=True)
    return record.asset_observation.data_version if record and record.asset_observation else None


class VersionTagger:
    """Builds the tags that Dagster adds to an output, which the built-in assets do not yield."""

    def __init__(self, context: dg.OpExecutionContext | dg.AssetExecutionContext) -> None:
        self._context = context
        self.has_unobserved_grobid_version = False

    def build_tags(self, row: DerivativeRow) -> dict[str, str]:
        input_versions = {Asset.PDF.value: row.sha1}
        if row.asset is Asset.PDF:
            input_versions = {names.SPOOL.to_user_string(): _DEFAULT_DATA_VERSION}
        elif row.asset is Asset.TEI:
            input_versions[names.GROBID_VERSION.to_user_string()] = self._get_grobid_input_version(row)
        tags = {
            "dagster/code_version": _get_row_code_version(row),
            names.DATA_VERSION_TAG: get_data_version(row),
            "dagster/data_version_is_user_provided": "true",
        }
        for name, version in input_versions.items():
            tags[f"dagster/input_data_version/{name}"] = version
            tags[f"dagster/input_event_pointer/{name}"] = "NULL"  # An original never changes.
        return tags

    @cached_property
    def _observed_version(self) -> str:
        return get_observed_grobid_version(self._context.instance) or _DEFAULT_DATA_VERSION

    def _get_grobid_input_version(self, row: DerivativeRow) -> str:
        """Return the observed version, unless `row` is from a GROBID version that the pool does not run."""
        is_from_grobid = row.producer.startswith(GROBID_PRODUCER_PREFIX)
        if is_from_grobid and row.producer not in self._observed_version.split(GROBID_VERSION_SEPARATOR):
            self.has_unobserved_grobid_version = True
            return row.producer
        return self._observed_version


def _get_row_code_version(row: DerivativeRow) -> str:
    """The asset's code version names the PDF library, so current rows of other formats get it too."""
    version = row.producer_version
    is_current = (
        row.asset is Asset.PDF
        or version.startswith(GROBID_PRODUCER_PREFIX)
        or producers.is_current(row.asset, version)
    )
    return get_code_version(row.asset) if is_current else version or "unknown"
