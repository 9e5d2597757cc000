"""Checks that the configured store is the one that holds the catalog's objects."""

from collections import defaultdict

from blobproc_assets.catalog import derivatives, documents, layout_record
from blobproc_assets.catalog.location import check_catalog
from blobproc_assets.errors import StoreMismatch, StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import STORED_ASSETS, Layout, Location
from blobproc_assets.store.layout_description import describe_layout, get_bucket_setting


def check_store(installation: Installation, read_only: bool = False) -> None:
    """Raise StoreUnavailable unless the store works and belongs to the catalog.

    Unless `read_only`, also create missing buckets, probe each with a write, and record them in the catalog.
    """
    catalog, layout = installation.catalog, describe_layout(installation.settings.s3)
    check_catalog(installation.settings, catalog)
    with catalog.connect() as connection:  # again, as `set-buckets` may have run since the catalog was opened
        is_bound = layout_record.check_layout(connection, layout)
    if not is_bound:
        _check_unrecorded_buckets(installation)
    if not read_only:
        probe_buckets(installation.store, installation.layout)
    _check_any_object_exists(installation)
    # An empty catalog stays unbound, so that buckets can be tried out with `doctor`.
    if not (is_bound or read_only) and documents.has_documents(catalog):
        layout_record.record_first_layout(catalog, layout)


def probe_buckets(store: Store, layout: Layout) -> None:
    """Create the missing buckets, then write, read and delete an object in each."""
    store.create_buckets(layout.buckets)
    for bucket in layout.buckets:
        store.probe(bucket)


def _check_unrecorded_buckets(installation: Installation) -> None:
    """Require each bucket to hold at least half of a sample of the objects that the catalog assigns to it."""
    samples: dict[str, list[Location]] = defaultdict(list)
    for asset in STORED_ASSETS:
        for row in derivatives.sample_stored_rows(installation.catalog, asset):
            location = installation.layout.locate(asset, row.sha1, row.producer, row.key)
            samples[get_bucket_setting(asset)].append(location)
    for setting, locations in samples.items():
        try:
            missing = [location for location in locations if installation.store.get_size(location) is None]
        except StoreUnavailable as error:
            raise StoreUnavailable(
                f"cannot confirm that {setting} {locations[0].bucket!r} holds the catalog's objects; "
                f"pass the --s3-endpoint and buckets that they were written to ({error})"
            ) from error
        if 2 * len(missing) > len(locations):
            raise StoreMismatch(
                f"{setting} is {missing[0].bucket!r}, but {_describe_missing(installation.store, missing[0])}"
            )


def _check_any_object_exists(installation: Installation) -> None:
    """Detect a wrong endpoint or an unmounted disk, where the bucket names are right."""
    rows = derivatives.sample_stored_rows(installation.catalog)
    locations = [installation.layout.locate(row.asset, row.sha1, row.producer, row.key) for row in rows]
    # A bucket can be a mount point, so thumbnails prove nothing about the originals.
    default_bucket = installation.settings.s3.default_bucket
    locations = [location for location in locations if location.bucket == default_bucket] or locations
    if locations and all(installation.store.get_size(location) is None for location in locations):
        raise StoreUnavailable(_describe_missing(installation.store, locations[0]))


def _describe_missing(store: Store, location: Location) -> str:
    return (
        f"the store lacks objects that the catalog knows, such as {store.get_url(location)}. "
        "Pass the --s3-endpoint and buckets that they were written to, mount their disk, or copy them over. "
        "For a new archive, use another --data-dir; if they are lost, run `blobproc verify --force`"
    )
