"""Points the catalog at other buckets, after its objects have been copied there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from blobproc_assets.catalog import derivatives, layout_record, queue
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.selection import Selection, iter_selection
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Status
from blobproc_assets.pipeline.writer import has_expected_size, locate_object
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets.store.layout_description import describe_layout, get_bucket_setting
from blobproc_assets.store_binding import probe_buckets


@dataclass
class BucketChange:
    changed_settings: dict[str, tuple[str | None, str]] = field(default_factory=dict)
    """The recorded and the new bucket, by setting."""
    checked_count: int = 0
    missing_count: int = 0


def change_buckets(
    installation: Installation, dry_run: bool, force: bool, on_checked: Callable[[], object]
) -> BucketChange:
    """Record the configured buckets. Unless `force`, each new one must hold all of its objects."""
    catalog, layout = installation.catalog, describe_layout(installation.settings.s3)
    catalog.before_first_use = None  # the check that refuses other buckets
    with catalog.connect() as connection:
        recorded_layout = layout_record.read_layout(connection)
    change = BucketChange(
        {
            setting: (recorded_layout.get(setting), layout[setting])
            for setting in map(get_bucket_setting, STORED_ASSETS)
            if recorded_layout.get(setting) != layout[setting]
        }
    )
    if not change.changed_settings:
        return change
    _require_no_runs(catalog, installation.settings.processing.lease)
    if force and not dry_run:
        installation.store.create_buckets(installation.layout.buckets)
    assets = [asset for asset in STORED_ASSETS if get_bucket_setting(asset) in change.changed_settings]

    def find_missing_url(row: DerivativeRow) -> str | None:
        store, layout = installation.store, installation.layout
        return None if has_expected_size(store, layout, row) else store.get_url(locate_object(layout, row))

    example_url = None
    rows = _iter_stored_rows(catalog, assets)
    for missing_url in map_in_threads(find_missing_url, rows, installation.store.concurrency):
        change.checked_count += 1
        change.missing_count += bool(missing_url)
        example_url = example_url or missing_url
        on_checked()
    if change.missing_count and not force:
        raise InputError(
            f"{change.missing_count:,} of {change.checked_count:,} objects are missing from the new buckets "
            f"or differ in size, such as {example_url}. Copy them, or add --force and then run "
            "`blobproc verify --force` to regenerate them"
        )
    if not dry_run:
        probe_buckets(installation.store, installation.layout)
        _require_no_runs(catalog, installation.settings.processing.lease)
        layout_record.replace_layout(catalog, recorded_layout | layout)
    return change


def _require_no_runs(catalog: Catalog, lease_timeout_s: float) -> None:
    if any(lease.lane and not lease.is_expired(lease_timeout_s) for lease in queue.list_open_leases(catalog)):
        raise InputError("a run is writing to the old buckets; stop `up`, `run` and every worker first")


def _iter_stored_rows(catalog: Catalog, assets: list[Asset]) -> Iterator[DerivativeRow]:
    for asset in assets:
        sha1s = iter_selection(catalog, Selection(asset, statuses=[Status.SUCCESS]))
        rows = (document.get_derivative(asset) for document in derivatives.load_documents(catalog, sha1s))
        yield from (row for row in rows if row.key)
