"""Copies the files and directories of `run PATH` into the spool."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.errors import InputError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.ingest import registration
from blobproc_assets.ingest.backpressure import wait_for_disk_space
from blobproc_assets.ingest.directory_walker import expand_directories, get_state_directories
from blobproc_assets.ingest.spool_writer import EmptyDocument, ingest_file
from blobproc_assets.installation import Installation
from blobproc_assets.models import Capture, Priority, Receipt

log = logging.getLogger(__name__)

_COPY_THREADS = 16  # they mostly wait for the group commit
_REGISTRATION_INTERVAL_S = 0.5


@dataclass
class FileImportCounts:
    ingested: int = 0
    empty: int = 0
    unreadable: int = 0


def import_files(
    installation: Installation,
    paths: Iterable[Path],
    source: str,
    on_file: Callable[[], object] = lambda: None,
) -> FileImportCounts:
    """Copy `paths`, and the files under those that are directories, into the spool and the catalog."""

    def import_file(path: Path) -> Receipt | Exception:
        wait_for_disk_space(installation)
        capture = Capture(source, record_id=to_printable(path))
        try:
            return ingest_file(installation.spool, path, capture, Priority.BACKFILL)
        except (OSError, EmptyDocument) as error:
            log.warning(f"skipped {to_printable(path)}: {getattr(error, 'strerror', error)}")
            return error

    counts, registered_at = FileImportCounts(), time.monotonic()
    files = expand_directories(map(Path.absolute, paths), get_state_directories(installation.settings))
    for outcome in map_in_threads(import_file, files, _COPY_THREADS, installation.stopping):
        counts.ingested += isinstance(outcome, Receipt)
        counts.empty += isinstance(outcome, EmptyDocument)
        counts.unreadable += isinstance(outcome, OSError)
        on_file()
        if time.monotonic() - registered_at > _REGISTRATION_INTERVAL_S:
            registration.register_receipts(installation)
            registered_at = time.monotonic()
    registration.register_receipts(installation)
    return counts


def require_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise InputError(f"no such file or directory: {to_printable(path)}")
