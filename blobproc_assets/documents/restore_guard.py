"""Keeps a restored catalog from exposing documents that were forgotten after its backup."""

import threading
import time
from weakref import WeakKeyDictionary

from blobproc_assets.catalog import documents
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.restore_detection import SyncState, get_sync_state
from blobproc_assets.documents.takedown import sync_tombstones
from blobproc_assets.errors import Outage, StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.store_binding import check_store

_CHECK_INTERVAL_S = 1
"""Shorter than any restore, and long enough to keep the check out of the cost of a CDX query."""
_UNKNOWN_RETRY_INTERVAL_S = 60

_next_check_times = WeakKeyDictionary[Catalog, float]()
_lock = threading.Lock()


def ensure_takedowns_applied(installation: Installation) -> None:
    """Call before showing documents from the catalog. Contacts the store only after a possible restore.

    Raise StoreUnavailable if the catalog may lack takedowns and the store cannot supply them.
    """
    catalog = installation.catalog
    if time.monotonic() < _next_check_times.get(catalog, 0):
        return
    interval_s, state = _CHECK_INTERVAL_S, get_sync_state(catalog)
    if state is SyncState.STALE or (state is SyncState.UNKNOWN and documents.has_documents(catalog)):
        try:
            check_store(installation, read_only=True)
            with _lock:  # a second thread must not return while the first is still deleting
                sync_tombstones(installation)
        except Outage as error:
            if state is SyncState.STALE:
                raise StoreUnavailable(
                    "the catalog may have been restored from a backup, and the takedowns since then "
                    f"cannot be applied from the store: {error}"
                ) from error
            interval_s = _UNKNOWN_RETRY_INTERVAL_S  # normal before the first run has created the buckets
    _next_check_times[catalog] = time.monotonic() + interval_s
