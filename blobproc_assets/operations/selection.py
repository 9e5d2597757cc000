"""Converts filter options to a catalog selection."""

from blobproc_assets.catalog.filter_parsing import parse_selection
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.models import Asset
from blobproc_assets.options import FilterOptions


def build_selection(options: FilterOptions, asset: str = Asset.PDF) -> Selection:
    """Raise InputError if `asset` or a filter value is invalid."""
    return parse_selection(asset, **options.model_dump(include=set(FilterOptions.model_fields)))
