"""Records a takedown in the store and the catalog, and deletes the document's objects.

`maintenance.takedown_cleanup` then removes what logs, reports and database files retain.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from blobproc_assets.catalog import derivatives, documents, restore_detection, takedowns
from blobproc_assets.catalog.cdx_index import line_deletion
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.catalog.takedowns import Tombstone
from blobproc_assets.documents.ocr_checkpoints import list_checkpoints
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.models import GROBID_PRODUCER_PREFIX, Asset, Sha1, to_sha1, utc_now
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import (
    STORED_ASSETS,
    TOMBSTONE_PREFIX,
    USER_ASSET_PREFIX,
    Layout,
    Location,
)
from blobproc_assets.store_binding import check_store

USER_ASSETS = StateNamespace("foreign-assets", bool)
"""Its keys name the user-defined assets, whose objects the catalog does not list."""
UNKNOWN_SHA1_WARNING = "the archive holds no document {sha1}; if it should, check the SHA1 and --data-dir"


def forget_document(installation: Installation, sha1: Sha1, reason: str = "") -> None:
    """Take down `sha1`. The store gets the tombstone first, so `sync_tombstones` resumes after a crash."""
    check_store(installation)
    tombstone = takedowns.find_tombstone(installation.catalog, sha1) or Tombstone(sha1, reason, utc_now())
    _write_tombstone(installation.store, installation.layout, tombstone)
    _apply_tombstone(installation, tombstone)


def sync_tombstones(installation: Installation) -> None:
    """Apply each takedown that only the store or only the catalog records.

    A restored catalog lacks the takedowns since its backup. A restored store, or one that was written
    before tombstone objects existed, lacks those of the catalog.
    """
    # Catalog first, so that a concurrent `forget` never looks like a tombstone that the store lost.
    catalog_sha1s = set(takedowns.list_tombstoned_sha1s(installation.catalog))
    listing = installation.store.list(installation.settings.s3.default_bucket, TOMBSTONE_PREFIX)
    store_sha1s = {
        sha1
        for key, _ in listing
        if (sha1 := to_sha1(key.removeprefix(TOMBSTONE_PREFIX).removesuffix(".json")))
    }
    if catalog_sha1s != store_sha1s:
        check_store(installation)
    for sha1 in store_sha1s - catalog_sha1s:
        _apply_tombstone(installation, _read_tombstone(installation.store, installation.layout, sha1))
    if store_sha1s - catalog_sha1s:  # not left to the cleanup, which a read-only caller does not run
        line_deletion.delete_lines(installation.catalog, store_sha1s - catalog_sha1s)
    for sha1 in catalog_sha1s - store_sha1s:
        if tombstone := takedowns.find_tombstone(installation.catalog, sha1):
            # The object comes last, since its absence is what repeats this step after a crash.
            _apply_tombstone(installation, tombstone)
            _write_tombstone(installation.store, installation.layout, tombstone)
    if restore_detection.get_sync_state(installation.catalog) is not restore_detection.SyncState.CURRENT:
        with suppress(StoreUnavailable):  # the listing of a wrong store proves nothing
            check_store(installation, read_only=True)
            restore_detection.mark_synced(installation.catalog)


@lru_cache(maxsize=1)
def sync_tombstones_once(installation: Installation) -> None:
    """Run `sync_tombstones` once per installation. Call this before storing any document."""
    sync_tombstones(installation)


def _write_tombstone(store: Store, layout: Layout, tombstone: Tombstone) -> None:
    location = layout.locate_tombstone(tombstone.sha1)
    store.put(location, TypeAdapter(Tombstone).dump_json(tombstone))
    store.flush()


def _read_tombstone(store: Store, layout: Layout, sha1: Sha1) -> Tombstone:
    """The key alone records the takedown, so a damaged object loses only the reason and the time."""
    content = store.get(layout.locate_tombstone(sha1)) or b""
    with suppress(ValidationError):
        stored_tombstone = TypeAdapter(Tombstone).validate_json(content)
        return Tombstone(sha1, stored_tombstone.reason, stored_tombstone.forgotten_at)
    return Tombstone(sha1, "", utc_now())


def _apply_tombstone(installation: Installation, tombstone: Tombstone) -> None:
    """Update the catalog before deleting objects, so that a concurrent run's commit is rejected."""
    takedowns.record_takedown(installation.catalog, tombstone.sha1, tombstone.reason, tombstone.forgotten_at)
    delete_content(installation, tombstone.sha1)


def delete_content(installation: Installation, sha1: Sha1) -> None:
    """Delete the document's spool file and its objects."""
    installation.spool.discard(sha1)
    for location in _list_possible_locations(installation, sha1):
        installation.store.delete(location)
    installation.store.flush()


def find_unknown_sha1s(installation: Installation, sha1s: Sequence[Sha1]) -> list[Sha1]:
    """Return the `sha1s` that the archive has never contained, which are probably mistyped."""
    known_sha1s = {document.sha1 for document in derivatives.load_documents(installation.catalog, sha1s)}
    known_sha1s |= documents.find_tombstoned(installation.catalog, sha1s)
    return [sha1 for sha1 in sha1s if sha1 not in known_sha1s and sha1 not in installation.spool]


def find_objects(installation: Installation, sha1: Sha1) -> list[Location]:
    locations = _list_possible_locations(installation, sha1)
    return [location for location in locations if installation.store.get_size(location) is not None]


def register_user_assets(catalog: Catalog, store: Store, bucket: str) -> None:
    """Record the user-defined assets that have objects in the store. A restored catalog may lack some."""
    names, last_key = set(), ""
    while first_object := next(store.list(bucket, USER_ASSET_PREFIX, last_key), None):
        last_key = first_object[0]
        name, *shards = last_key.removeprefix(USER_ASSET_PREFIX).rsplit("/", 3)
        if len(shards) == 3 and to_sha1(shards[2]):
            names.add(name)
            last_key = f"{USER_ASSET_PREFIX}{name}/{shards[0]}/g"  # skips the rest of this hexadecimal shard
    for name in names - USER_ASSETS.load_all(catalog).keys():
        USER_ASSETS.save(catalog, name, True)


def _list_possible_locations(installation: Installation, sha1: Sha1) -> list[Location]:
    """Return every location that an object of the document can have, regardless of the catalog's rows."""
    catalog, layout = installation.catalog, installation.layout
    current = [
        *(layout.locate(asset, sha1) for asset in STORED_ASSETS),
        layout.locate(Asset.TEI, sha1, GROBID_PRODUCER_PREFIX),
    ]
    user_assets = (layout.locate_user_asset(name, sha1) for name in USER_ASSETS.load_all(catalog))
    return [
        *current,
        *map(layout.locate_previous_version, current),
        layout.locate_searchable_copy(sha1),
        *list_checkpoints(installation, sha1),
        *user_assets,
    ]
