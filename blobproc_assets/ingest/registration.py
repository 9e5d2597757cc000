"""Registers spooled documents in the catalog: journal receipts, and files that have no receipt."""

import logging
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import batched
from pathlib import Path

from blobproc_assets.catalog import documents
from blobproc_assets.catalog.enabled_assets import record_enabled_assets
from blobproc_assets.documents.urlmap_cleanup import delete_refused_uploads
from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.filesystem import to_printable
from blobproc_assets.ingest import store_upload
from blobproc_assets.ingest.duplicates import resolve_duplicates
from blobproc_assets.ingest.spool_writer import ingest_file
from blobproc_assets.installation import Installation
from blobproc_assets.models import Capture, Priority, Receipt
from blobproc_assets.settings.deployment import is_shared
from blobproc_assets.spool.files import SpooledFile

log = logging.getLogger(__name__)

NO_DEADLINE = float("inf")
_EMPTY_FILE_TTL_S = 3600


def register_receipts(installation: Installation, deadline: float = NO_DEADLINE) -> int:
    """Insert journal receipts into the catalog until the monotonic `deadline`. Return the receipt count."""

    def register_segment(receipts: Sequence[Receipt]) -> None:
        if is_shared(installation.settings):
            return store_upload.upload_originals(installation, receipts)
        unqueued_sha1s = documents.register_receipts(installation.catalog, receipts)
        tombstoned_sha1s = documents.find_tombstoned(installation.catalog, unqueued_sha1s)
        for sha1 in tombstoned_sha1s:
            installation.spool.discard(sha1)
        delete_refused_uploads(installation.settings, receipts, tombstoned_sha1s)
        resolve_duplicates(installation, unqueued_sha1s - tombstoned_sha1s, deadline)
        return None

    if configured_assets := installation.settings.processing.assets:
        record_enabled_assets(installation.catalog, configured_assets)
    if _is_left_to_forwarder(installation, deadline):
        return 0
    receipt_count = 0
    for segment in installation.spool.journal.list_segments():
        receipt_count += installation.spool.journal.consume_segment(segment, register_segment)
        if time.monotonic() > deadline:
            break
    return receipt_count


def _is_left_to_forwarder(installation: Installation, deadline: float) -> bool:
    """Return True if a forwarder is running and the caller's `deadline` leaves no time to wait for S3."""
    return (
        deadline != NO_DEADLINE
        and is_shared(installation.settings)
        and store_upload.is_forwarder_running(installation.spool)
    )


@dataclass
class SpoolScan:
    ingested: int = 0
    unsettled: int = 0
    settled_by: float = 0
    """The monotonic time at which all unsettled files reach `processing.settle`, if unmodified."""
    resume_after: str = ""
    """The name of the last file scanned, or "" if the scan reached the end of the spool."""


def scan_spool(installation: Installation, after: str = "", deadline: float = NO_DEADLINE) -> SpoolScan:
    """Ingest files without a receipt: those copied into the spool, and uploads interrupted by a crash."""
    scan = SpoolScan()
    if _is_left_to_forwarder(installation, deadline):
        return scan
    installation.spool.create()
    installation.spool.remove_stale_partials()
    for files in batched(installation.spool.walk(after), 200):
        for file, is_unregistered in zip(files, _check_unregistered(installation, files), strict=True):
            if is_unregistered:
                _ingest_unregistered_file(installation, file, scan)
            if time.monotonic() > deadline or installation.stopping.is_set():
                scan.resume_after = file.name
                break
        if scan.ingested:
            register_receipts(installation, deadline)
        if scan.resume_after:
            break
    return scan


def scan_spool_until_stable(installation: Installation) -> SpoolScan:
    """Scan the spool, then wait for unsettled files and scan once more."""
    first = scan_spool(installation)
    if not first.unsettled:
        return first
    installation.stopping.wait(max(0, first.settled_by - time.monotonic()))
    second = scan_spool(installation)
    return replace(second, ingested=first.ingested + second.ingested)


def _check_unregistered(installation: Installation, files: Sequence[SpooledFile]) -> Iterator[bool]:
    settings = installation.settings
    states = documents.load_original_states(installation.catalog, [file.sha1 for file in files if file.sha1])
    if is_shared(settings):  # workers on other hosts cannot read a file that is only in this spool
        not_uploaded = store_upload.find_not_uploaded(installation, states)
        states = {sha1: (size, False) for sha1, (size, _) in states.items() if sha1 not in not_uploaded}
    for file in files:
        size, is_queued = states.get(file.sha1 or "", (None, False))
        yield not (size == file.stat.st_size and (is_queued or settings.processing.keep_spool))


def _ingest_unregistered_file(installation: Installation, file: SpooledFile, scan: SpoolScan) -> None:
    spool, remaining_s = installation.spool, installation.settings.processing.settle - file.get_age_s()
    try:
        if remaining_s > 0 or file.is_being_written():
            scan.unsettled += 1
            scan.settled_by = max(scan.settled_by, time.monotonic() + remaining_s)
        elif not file.stat.st_size:
            if file.get_age_s() > _EMPTY_FILE_TTL_S:
                spool.remove(file.path)
        elif not os.access(file.path.parent, os.W_OK):
            _warn_not_ingested(
                file.path, f"the file could not be deleted afterwards; make {file.path.parent} writable"
            )
        elif file.stat.st_size > shutil.disk_usage(spool.root).free / 2:
            _warn_not_ingested(
                file.path,
                f"its size of {file.stat.st_size} bytes exceeds half of the free space in {spool.root}",
            )
        else:
            capture = Capture("spool", record_id="" if file.sha1 else to_printable(file.name))
            receipt = ingest_file(spool, file.path, capture, Priority.LIVE)
            scan.ingested += 1
            if receipt.sha1 != file.sha1 and file.is_unchanged():
                spool.remove(file.path)
    except FileNotFoundError:
        pass  # another process ingested the file
    except OSError as error:
        _warn_not_ingested(file.path, f"{error.strerror}; check the file's permissions")
    except SpoolUnavailable as error:  # not fatal, since registered files must still drain
        _warn_not_ingested(file.path, str(error))


@lru_cache(maxsize=10_000)  # logs once, not on every scan
def _warn_not_ingested(path: Path, reason: str) -> None:
    log.warning(f"cannot ingest spool file {to_printable(path)}: {reason}")
