"""Restores or deletes the previous versions that reruns keep."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, takewhile
from threading import Event

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.derivatives import edit_documents, load_documents
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.search.records import Excerpt
from blobproc_assets.catalog.selection import Selection, iter_selection
from blobproc_assets.concurrency import map_in_threads, run_in_threads
from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import reruns
from blobproc_assets.models import Asset, Priority, Sha1, Status, utc_now
from blobproc_assets.pipeline import lane_state
from blobproc_assets.pipeline.committer import get_last_upgrade_versions
from blobproc_assets.pipeline.excerpts import build_excerpt
from blobproc_assets.pipeline.writer import compute_checksum, locate_object, locate_previous_version
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import STORED_ASSETS, Layout
from blobproc_assets.store_binding import check_store

_PAGE_SIZE = 200


def select_restorable(catalog: Catalog, selection: Selection) -> Selection:
    """Narrow `selection` to the rows that the latest rerun replaced, unless it names a version or SHA1s."""
    replaced_selection = select_replaced(selection)
    if selection.version or selection.sha1s:
        return replaced_selection
    versions = get_last_upgrade_versions(catalog, selection.asset)
    return replace(replaced_selection, produced_by=versions, replaced_by_rerun=True)


def select_replaced(selection: Selection) -> Selection:
    """Narrow `selection` to the rows that have a previous version."""
    if selection.asset not in STORED_ASSETS or selection.asset is Asset.PDF:
        raise InputError(
            f"{selection.asset} keeps no previous versions; choose text, thumbnail, tei or markdown"
        )
    return replace(selection, has_previous_version=True)


def roll_back(
    installation: Installation, selection: Selection, on_restored: Callable[[list[DerivativeRow]], object]
) -> Counter[str]:
    """Restore previous versions. Count the rows as `restored`, or as skipped: `busy` or `copy-lost`."""
    catalog, store, layout, stop = (
        installation.catalog,
        installation.store,
        installation.layout,
        installation.stopping,
    )
    check_store(installation)
    _cancel_queued_reruns(catalog, selection.asset, installation.settings.processing.lease, stop)
    counts = Counter(restored=0)
    for rows in _iter_row_pages(catalog, select_restorable(catalog, selection), stop):
        idle_rows = [row for row in rows if row.previous and not row.lease_id]
        results = map_in_threads(partial(_restore_object, store, layout), idle_rows, store.concurrency)
        excerpts = dict(filter(None, results))
        restorable_rows = [row for row in idle_rows if row.sha1 in excerpts]
        store.flush()
        committed_rows = _update_unchanged_rows(catalog, restorable_rows, _to_restored, excerpts)
        run_in_threads(partial(_delete_unused_objects, store, layout), committed_rows, store.concurrency)
        lost_count = len(idle_rows) - len(restorable_rows)
        counts["restored"] += len(committed_rows)
        counts["copy-lost"] += lost_count
        counts["busy"] += len(rows) - len(committed_rows) - lost_count
        on_restored(list(map(_to_restored, committed_rows)))
    store.flush()
    return counts


def prune_previous_versions(
    installation: Installation, selection: Selection, on_page: Callable[[int], object]
) -> int:
    """Delete previous versions, and return their count.

    Objects are deleted before their records, so that an interruption leaves no unrecorded object.
    """
    check_store(installation)
    catalog, store, pruned_count = installation.catalog, installation.store, 0
    for rows in _iter_row_pages(catalog, select_replaced(selection), installation.stopping):
        idle_rows = [row for row in rows if not row.lease_id]
        locations = filter(None, (locate_previous_version(installation.layout, row) for row in idle_rows))
        run_in_threads(store.delete, locations, store.concurrency)
        store.flush()
        pruned_count += len(_update_unchanged_rows(catalog, idle_rows, partial(replace, previous=None), {}))
        on_page(len(rows))
    return pruned_count


def _iter_row_pages(catalog: Catalog, selection: Selection, stop: Event) -> Iterator[list[DerivativeRow]]:
    pages = batched(iter_selection(catalog, selection), _PAGE_SIZE)
    for sha1s in takewhile(lambda _: not stop.is_set(), pages):
        yield [document.get_derivative(selection.asset) for document in load_documents(catalog, sha1s)]


def _cancel_queued_reruns(catalog: Catalog, asset: Asset, lease_timeout_s: float, stop: Event) -> None:
    """Wait for a paused rerun's leases, then dequeue its rows so that none is redone after the rollback."""
    while not stop.is_set():
        queue.release_expired_leases(catalog, lease_timeout_s)
        leases = queue.list_open_leases(catalog)
        if not any(lease.lane and lease.pid and lease.priority >= Priority.RERUN for lease in leases):
            reruns.dequeue_reruns(catalog, queue.list_queued_reruns(catalog, asset), asset)
            return
        if lane_state.RERUN not in lane_state.load_pauses(catalog):
            raise InputError("a rerun is in progress; cancel the rerun, or run `blobproc pause rerun` first")
        stop.wait(0.5)


def _restore_object(store: Store, layout: Layout, row: DerivativeRow) -> tuple[Sha1, Excerpt | None] | None:
    """Copy the previous version of `row` to its own key. Return its SHA1 and excerpt, or None if lost."""
    source, restored_row = locate_previous_version(layout, row), _to_restored(row)
    content = store.get(source) if source else None
    if content is None or restored_row.checksum not in (None, compute_checksum(content)):
        return None
    if source != (destination := locate_object(layout, restored_row)):
        store.put(destination, content)
    return row.sha1, build_excerpt(row.asset, content)


def _to_restored(row: DerivativeRow) -> DerivativeRow:
    return replace(
        row.to_unqueued(),
        **row.get_previous_result_fields(),
        status=Status.SUCCESS,
        reason="",
        previous=None,
        updated_at=utc_now(),
    )


def _delete_unused_objects(store: Store, layout: Layout, row: DerivativeRow) -> None:
    """Delete the objects of the rolled-back `row`, except the one that now holds the restored result."""
    restored_location = locate_object(layout, _to_restored(row))
    for location in (locate_object(layout, row), locate_previous_version(layout, row)):
        if location and location != restored_location:
            store.delete(location)


def _update_unchanged_rows(
    catalog: Catalog,
    rows: Sequence[DerivativeRow],
    update: Callable[[DerivativeRow], DerivativeRow],
    excerpts: Mapping[Sha1, Excerpt | None],
) -> list[DerivativeRow]:
    """Apply `update` to those of `rows` that still equal the catalog's, and return them as they were."""
    with edit_documents(catalog, [row.sha1 for row in rows]) as editor:
        unchanged_rows = [
            row
            for row in rows
            if (document := editor.documents.get(row.sha1)) and document.get_derivative(row.asset) == row
        ]
        for row in unchanged_rows:
            editor.put(update(row), excerpt=excerpts.get(row.sha1))
    return unchanged_rows
