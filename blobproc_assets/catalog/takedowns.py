"""Takedowns in the catalog: tombstone rows, the deletion of a document's rows, and unfinished cleanup."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import batched
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog import change_log, restore_detection, weblink_queue
from blobproc_assets.catalog.cdx_index import builtin_collection
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog, build_upsert
from blobproc_assets.catalog.derivatives import DocumentEditor
from blobproc_assets.catalog.listing import facets
from blobproc_assets.catalog.schema.core import captures, leases, tombstones
from blobproc_assets.catalog.schema.imports import aliases, checkpoints, imports, revisits
from blobproc_assets.catalog.schema.tika import tika_tasks
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.models import Sha1, utc_now


@dataclass(frozen=True, slots=True)
class Tombstone:
    sha1: Sha1
    reason: str
    forgotten_at: datetime


@dataclass(frozen=True, slots=True)
class PendingTakedown:
    """A takedown whose cleanup is unfinished. It is committed with the tombstone, so it survives a crash."""

    sha1: Sha1
    lease_ids: list[str]
    """Lane leases that were open at the takedown. Their runs may still write objects and events."""
    urls: list[str]
    file_names: list[str]
    weblinks: list[str]
    """`urls`, `file_names` and `weblinks` are kept until every copy of them has been redacted."""
    is_purged: bool = False
    """True when only the writes of concurrent runs remain to be deleted."""
    completed_steps: list[str] = field(default_factory=list)
    """The steps that a later pass skips, so that retrying a failed one does not read every export again."""


_PENDING = StateNamespace("pending-takedowns", PendingTakedown)


def record_takedown(catalog: Catalog, sha1: Sha1, reason: str, forgotten_at: datetime | None = None) -> None:
    """Insert the tombstone, delete the document's rows and queue the cleanup, atomically. Idempotent."""
    with catalog.begin() as connection:
        # Inserted first, so that it waits for registrations that have already checked for a tombstone.
        tombstone = Tombstone(sha1, reason, forgotten_at or utc_now())
        connection.execute(build_upsert(connection, tombstones).on_conflict_do_nothing(), asdict(tombstone))
        editor = DocumentEditor(connection, [sha1])
        restore_detection.invalidate_backups(connection)
        _queue_cleanup(connection, sha1, weblink_queue.delete_document_links(connection, sha1))
        builtin_collection.remove_document(connection, sha1)
        facets.delete_hosts(connection, sha1)
        has_alias = revisits.c.alias.in_(sa.select(aliases.c.alias).where(aliases.c.sha1 == sha1))
        connection.execute(sa.delete(revisits).where(has_alias))
        connection.execute(sa.delete(revisits).where(revisits.c.alias == sha1))
        for table in (captures, aliases, checkpoints, tika_tasks):
            connection.execute(sa.delete(table).where(table.c.sha1 == sha1))
        if sha1 in editor.documents:
            editor.delete(sha1)
        # Also for an unknown SHA1: readers may have seen it before the catalog was restored from a backup.
        change_log.record_takedown(connection, sha1)
        editor.write()


def _queue_cleanup(connection: sa.Connection, sha1: Sha1, deleted_weblinks: list[str]) -> None:
    """Save the `PendingTakedown`. Call before deleting the document's captures and checkpoints."""
    previous = _PENDING.read(connection, sha1) or PendingTakedown(sha1, [], [], [], [])
    capture_query = sa.select(captures.c.url, captures.c.record_id).where(captures.c.sha1 == sha1)
    rows = connection.execute(capture_query).all()
    checkpoint_names = connection.scalars(sa.select(checkpoints.c.name).where(checkpoints.c.sha1 == sha1))
    urls = {*previous.urls, *(row.url for row in rows)}
    file_names = {*previous.file_names, *(row.record_id for row in rows), *checkpoint_names} - urls
    lease_ids = list(connection.scalars(sa.select(leases.c.id).where(leases.c.lane.is_not(None))))
    weblinks = [*previous.weblinks, *deleted_weblinks]
    pending_takedown = PendingTakedown(
        sha1, lease_ids, sorted(urls - {""}), sorted(file_names - {""}), weblinks
    )
    _PENDING.write(connection, sha1, pending_takedown)


def list_tombstoned_sha1s(catalog: Catalog) -> list[Sha1]:
    with catalog.connect() as connection:
        return list(connection.scalars(sa.select(tombstones.c.sha1)))


def find_tombstone(catalog: Catalog, sha1: Sha1) -> Tombstone | None:
    with catalog.connect() as connection:
        row = connection.execute(sa.select(tombstones).where(tombstones.c.sha1 == sha1)).first()
    return Tombstone(*row) if row else None


def list_pending_takedowns(catalog: Catalog) -> list[PendingTakedown]:
    return list(_PENDING.load_all(catalog).values())


def update_pending_takedown(catalog: Catalog, pending: PendingTakedown) -> None:
    _PENDING.save(catalog, pending.sha1, pending)


def delete_pending_takedown(catalog: Catalog, sha1: Sha1) -> None:
    _PENDING.delete(catalog, sha1)


def redact_import_reports(catalog: Catalog, redact: Callable[[Any], Any]) -> None:
    """Replace each import's JSON report with `redact(report)`."""
    with catalog.connect() as connection:
        rows = connection.execution_options(yield_per=100).execute(sa.select(imports.c.id, imports.c.report))
        import_ids = [row.id for row in rows if redact(row.report) != row.report]
    for batch in batched(import_ids, QUERY_BATCH_SIZE):
        with catalog.begin() as connection:
            query = sa.select(imports.c.id, imports.c.report).where(imports.c.id.in_(batch))
            for row in connection.execute(query.with_for_update()).all():
                update = sa.update(imports).where(imports.c.id == row.id)
                connection.execute(update.values(report=redact(row.report)))
