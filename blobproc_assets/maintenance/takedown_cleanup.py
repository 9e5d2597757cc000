"""Completes recorded takedowns. Every step is idempotent, and a takedown stays pending until all succeed."""

import fcntl
import math
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from blobproc_assets.catalog import documents, queue, takedowns
from blobproc_assets.catalog.cdx_index import line_deletion
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.location import get_moved_marker_path, get_sqlite_path
from blobproc_assets.catalog.maintenance_lock import hold_maintenance_lock
from blobproc_assets.catalog.search.full_text_index import purge_deleted_terms
from blobproc_assets.catalog.sqlite_files import vacuum_sqlite_file
from blobproc_assets.catalog.takedowns import PendingTakedown
from blobproc_assets.documents import takedown, urlmap_cleanup
from blobproc_assets.documents.managed_files import ManagedExport, find_managed_files
from blobproc_assets.documents.redaction import Redactor
from blobproc_assets.errors import BlobprocError, Outage
from blobproc_assets.filesystem import to_printable
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import file_redaction
from blobproc_assets.models import Sha1
from blobproc_assets.settings.model import Settings
from blobproc_assets.store_binding import check_store

type _Step = tuple[Path | str, Callable[[], object]]
"""The name of what a step rewrites, and its function."""


@dataclass(frozen=True, slots=True)
class Targets:
    """The documents that one cleanup pass removes."""

    sha1s: frozenset[Sha1]
    urls: frozenset[str]
    redactor: Redactor
    """Matches the documents' file names, and their URLs and weblinks, unless another document has them."""


class ExternalState(Protocol):
    """Copies of a document that layers above this one own."""

    def release_partition(self, sha1: Sha1) -> bool:
        """Delete the document's partition. Return False if an unfinished run depends on it."""

    def purge_history(self, targets: Targets) -> None: ...

    def purge_export(self, export: ManagedExport, targets: Targets) -> None: ...


class TakedownIncomplete(Outage):
    pass


def complete_takedowns(installation: Installation, external: ExternalState, wait: bool = True) -> list[Sha1]:
    """Return the SHA1s that need another pass once concurrent runs end.

    If another process is in a pass and `wait` is False, leave the work to that process.
    """
    takedown.sync_tombstones(installation)
    catalog = installation.catalog
    if takedowns.list_pending_takedowns(catalog):
        check_store(installation)
        with _lock_cleanup(installation.settings.data_dir, wait) as is_locked:
            if is_locked:
                _run_pass(installation, external)
    return [pending.sha1 for pending in takedowns.list_pending_takedowns(catalog)]


def list_unreachable_copies(settings: Settings) -> list[str]:
    """Return the copies that a takedown cannot delete in this deployment, each with its remedy."""
    copies = [
        "exports and trial reports that you moved, copied, edited or piped, or that 1.0.0 wrote outside "
        "the data directory and export.dir: export again, or delete them",
        "backups, and logs that were written to standard error: expire them",
        "the source files and WARCs that were imported: delete or edit them",
    ]
    if settings.tika.emitters:
        copies.append("files that /async emitted: delete them")
    if settings.uses_s3:
        copies.append(
            "earlier object versions, in a bucket with versioning: expire them with a lifecycle rule"
        )
    if settings.catalog_url or settings.cluster.dagster_url:
        copies.append("PostgreSQL's dead rows and write-ahead log: run VACUUM FULL, and expire archived WAL")
        copies.append(
            "other hosts: run this command there for their URL maps and exports, and expire their logs"
        )
    return copies


@contextmanager
def _lock_cleanup(data_directory: Path, wait: bool) -> Iterator[bool]:
    with (data_directory / "takedown.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            is_locked = False
        else:
            is_locked = True
        yield is_locked


def _run_pass(installation: Installation, external: ExternalState) -> None:
    catalog, lease_timeout_s = installation.catalog, installation.settings.processing.lease
    pending = takedowns.list_pending_takedowns(catalog)
    unpurged_takedowns = [item for item in pending if not item.is_purged]
    # Determined before any deletion, so that this pass follows the last write of each run that has ended.
    live_lease_ids = {
        lease.id for lease in queue.list_open_leases(catalog) if not lease.is_expired(lease_timeout_s)
    }
    idle_takedowns = [item for item in pending if live_lease_ids.isdisjoint(item.lease_ids)]
    completable = [item for item in idle_takedowns if external.release_partition(item.sha1)]
    if unpurged_takedowns:
        takedown.register_user_assets(catalog, installation.store, installation.settings.s3.default_bucket)
    for item in pending:
        takedown.delete_content(installation, item.sha1)
    for item in idle_takedowns:
        for bucket in installation.layout.buckets:
            installation.store.delete_incomplete_writes(bucket, item.sha1)
    if unpurged_takedowns:
        _purge_copies(installation, external, unpurged_takedowns)
    # Runs may have written events since an earlier pass.
    if resumed_takedowns := [item for item in completable if item.is_purged or item.completed_steps]:
        external.purge_history(_build_targets(catalog, resumed_takedowns))
    for item in completable:
        takedowns.delete_pending_takedown(catalog, item.sha1)


def _purge_copies(
    installation: Installation, external: ExternalState, pending: Sequence[PendingTakedown]
) -> None:
    catalog = installation.catalog
    steps = _list_steps(installation, external, _build_targets(catalog, pending))
    completed_steps, errors = _run_steps(
        steps, set.intersection(*(set(item.completed_steps) for item in pending))
    )
    for item in pending:
        remaining = item if errors else replace(item, urls=[], file_names=[], weblinks=[])
        takedowns.update_pending_takedown(catalog, replace(remaining, completed_steps=completed_steps))
    if errors:
        raise TakedownIncomplete("\n".join(errors))
    _rebuild_catalog(installation)
    for item in pending:
        takedowns.update_pending_takedown(
            catalog, PendingTakedown(item.sha1, item.lease_ids, [], [], [], is_purged=True)
        )


def _run_steps(steps: Iterable[_Step], skipped_names: set[str]) -> tuple[list[str], list[str]]:
    """Return the names of the completed steps, and the errors of the others.

    One failing step, such as a read-only log, must not keep the document in the other files.
    """
    names, errors = set(skipped_names), list[tuple[str, str]]()
    for target, step in steps:
        names.add(name := to_printable(target))
        try:
            if name not in skipped_names:
                step()
        except BlobprocError as error:
            errors.append((name, str(error)))
        except (OSError, EOFError) as error:
            cause = getattr(error, "strerror", None) or error
            errors.append(
                (name, f"cannot update {name}: {cause}; check its permissions and the disk's free space")
            )
    return sorted(names - {name for name, _ in errors}), [message for _, message in errors]


def _rebuild_catalog(installation: Installation) -> None:
    """Erase the deleted rows from the bytes of a SQLite catalog."""
    if catalog_file := installation.catalog.get_sqlite_path():
        _check_rebuild_space(installation, catalog_file)
        purge_deleted_terms(installation.catalog)
        with hold_maintenance_lock(catalog_file):
            vacuum_sqlite_file(catalog_file)


def _check_rebuild_space(installation: Installation, catalog_file: Path) -> None:
    """Raise TakedownIncomplete if the rebuild's two copies would make the receiver refuse uploads."""
    disk, catalog_stat = shutil.disk_usage(catalog_file), catalog_file.stat()
    spare_bytes = disk.free - disk.total * installation.settings.server.min_free_disk_percent / 100
    missing_bytes = 2 * catalog_stat.st_size - spare_bytes
    if spare_bytes > 0 and missing_bytes > 0 and catalog_stat.st_dev == installation.spool.root.stat().st_dev:
        raise TakedownIncomplete(
            f"rebuilding {catalog_file} would take its disk below --min-free-disk-percent, where uploads are "
            f"refused; free {math.ceil(missing_bytes / 2**20):,} MiB, or pass a lower percentage"
        )


def _list_steps(installation: Installation, external: ExternalState, targets: Targets) -> Iterator[_Step]:
    settings, catalog_file = installation.settings, get_sqlite_path(installation.settings)
    yield installation.spool.root, partial(_drain_journal, installation)
    yield catalog_file, partial(_purge_catalog, installation.catalog, targets)
    if settings.catalog_url and get_moved_marker_path(settings).exists() and catalog_file.exists():
        yield catalog_file, partial(_purge_moved_catalog, catalog_file, targets)
    yield settings.data_dir / "dagster", partial(external.purge_history, targets)
    files = find_managed_files(settings)
    for path in files.databases:
        yield path, partial(urlmap_cleanup.purge_urlmap, path, targets.sha1s)
    for path in files.html_files:
        yield path, partial(file_redaction.redact_trial_report, path, targets.sha1s)
    for path in files.logs if targets.redactor.has_names else ():
        yield path, partial(file_redaction.redact_log, path, targets.redactor)
    for export in files.exports:
        yield f"{export.location} ({export.format_name})", partial(external.purge_export, export, targets)


def _build_targets(catalog: Catalog, pending: Collection[PendingTakedown]) -> Targets:
    urls = {url for item in pending for url in item.urls}
    weblinks = {url for item in pending for url in item.weblinks}
    names = {url for url in urls | weblinks if not documents.find_by_url(catalog, url)}
    names.update(name for item in pending for name in item.file_names)
    return Targets(frozenset(item.sha1 for item in pending), frozenset(urls), Redactor(names))


def _drain_journal(installation: Installation) -> None:
    """Register the journal, which discards the receipts of tombstoned documents."""
    registration.register_receipts(installation)
    installation.spool.remove_stale_partials()


def _purge_catalog(catalog: Catalog, targets: Targets) -> None:
    line_deletion.delete_lines(catalog, targets.sha1s)
    if targets.redactor.has_names:
        takedowns.redact_import_reports(catalog, targets.redactor.redact_json)


def _purge_moved_catalog(path: Path, targets: Targets) -> None:
    """Apply the takedowns to the SQLite file that `move-catalog` left behind."""
    with closing(Catalog.from_sqlite_file(path)) as catalog:
        for sha1 in targets.sha1s:
            takedowns.record_takedown(catalog, sha1, "")
            takedowns.delete_pending_takedown(catalog, sha1)
        _purge_catalog(catalog, targets)
        purge_deleted_terms(catalog)
    vacuum_sqlite_file(path)
