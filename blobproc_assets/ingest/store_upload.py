"""Uploads originals to the store before they are queued, for hosts that share no disk."""

import fcntl
import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import IO

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.documents import originals, takedown
from blobproc_assets.documents.urlmap_cleanup import delete_refused_uploads
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Receipt, Sha1, Status
from blobproc_assets.spool.files import STATE_DIRECTORY, Spool
from blobproc_assets.store_binding import check_store


def upload_originals(installation: Installation, receipts: Sequence[Receipt]) -> None:
    """Write to the store, then the catalog, then empty the spool. Safe to repeat after any failure."""
    catalog, store = installation.catalog, installation.store
    sha1s = {receipt.sha1 for receipt in receipts}
    if any(sha1 in installation.spool for sha1 in sha1s):
        _check_store_once(installation)
    accepted_sha1s = sha1s - documents.find_tombstoned(catalog, sha1s)
    spooled_sha1s = {sha1 for sha1 in accepted_sha1s if sha1 in installation.spool}
    recorded_sha1s = {document.sha1 for document in derivatives.load_documents(catalog, spooled_sha1s)}

    def ensure_stored(sha1: Sha1) -> Sha1 | None:
        if sha1 in recorded_sha1s and originals.has_intact_copy(
            installation.store, installation.layout, sha1
        ):
            return sha1
        return _upload_spool_file(installation, sha1)

    stored_sha1s = set(filter(None, map_in_threads(ensure_stored, spooled_sha1s, store.concurrency)))
    store.flush()
    documents.register_receipts(catalog, receipts)
    # Not only those stored above: an earlier attempt may have crashed after its put.
    for sha1 in (tombstoned_sha1s := documents.find_tombstoned(catalog, sha1s)):
        takedown.delete_content(installation, sha1)
    delete_refused_uploads(installation.settings, receipts, tombstoned_sha1s)
    if not installation.settings.processing.keep_spool:
        for sha1 in stored_sha1s:
            installation.spool.discard(sha1)


def find_not_uploaded(installation: Installation, sha1s: Collection[Sha1]) -> set[Sha1]:
    """Return the `sha1s` whose original is not in the store."""
    store, locate = installation.store, installation.layout.locate
    if unconfirmed_sha1s := _find_unconfirmed(installation.catalog, sha1s):
        _check_store_once(installation)
    return {sha1 for sha1 in unconfirmed_sha1s if store.get_size(locate(Asset.PDF, sha1)) is None}


@lru_cache(maxsize=1)
def _check_store_once(installation: Installation) -> None:
    """Spool files are deleted after a put, so first verify that this is the catalog's store."""
    check_store(installation)
    takedown.sync_tombstones(installation)


def _find_unconfirmed(catalog: Catalog, sha1s: Collection[Sha1]) -> set[Sha1]:
    registered_documents = derivatives.load_documents(catalog, sha1s)
    return set(sha1s) - {
        document.sha1
        for document in registered_documents
        if document.get_derivative(Asset.PDF).status is Status.SUCCESS
    }


def _upload_spool_file(installation: Installation, sha1: Sha1) -> Sha1 | None:
    """Store the spool file. Return None if it is missing, or is corrupt and left for the spool scan."""
    path = installation.spool.get_path(sha1)
    try:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha1").hexdigest() != sha1:
                return None
        installation.store.put_file(installation.layout.locate(Asset.PDF, sha1), path)
    except FileNotFoundError:
        return None
    except StoreUnavailable:
        if path.exists():
            raise
        return None  # a takedown or another process removed the file before the store opened it
    return sha1


@contextmanager
def lock_forwarder(spool: Spool) -> Iterator[None]:
    """Hold the spool's exclusive forwarder lock, blocking while another process has it."""
    with _open_lock_file(spool) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield


def is_forwarder_running(spool: Spool) -> bool:
    """Return whether another process holds the forwarder lock."""
    with _open_lock_file(spool) as file:
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
        file.seek(0)
        return file.read().strip() != str(os.getpid())


def _open_lock_file(spool: Spool) -> IO[str]:
    spool.create()
    return (spool.root / STATE_DIRECTORY / "forwarder.lock").open("a+")
