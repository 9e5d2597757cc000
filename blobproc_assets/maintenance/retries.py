"""Puts finished derivative rows back into the queue."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from itertools import batched

from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.derivatives import edit_documents, load_documents
from blobproc_assets.catalog.enabled_assets import load_enabled_assets
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.selection import (
    Selection,
    count_absent,
    count_selection,
    iter_selection,
    select_documents,
)
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane, Priority, Sha1, Status
from blobproc_assets.pipeline.routing import TEXT_BASED_ASSETS, choose_retry_lane, get_configured_mode
from blobproc_assets.pipeline.writer import has_expected_size

RETRYABLE_STATUSES = (Status.TIMEOUT, Status.BAD_PDF, Status.PARSE_ERROR, Status.TOO_LARGE)
"""The failures that a higher limit or another attempt can fix."""


def requeue_derivatives(
    installation: Installation,
    assets: Collection[Asset],
    filters: Selection,
    ocr: bool,
    dry_run: bool,
    on_page: Callable[[int], object] = lambda _: None,
) -> dict[str, int]:
    """Queue the rows that match `filters`, and return their count by asset.

    Unless `filters` names statuses or SHA1s, only `RETRYABLE_STATUSES` match. `on_page` gets counts of
    documents, which are estimated from the asset with the most rows.
    """
    if ocr and not filters.sha1s:
        raise InputError("--ocr requires the SHA1s of the documents to read")
    catalog, counts = installation.catalog, {}
    statuses = filters.statuses or (() if filters.sha1s else RETRYABLE_STATUSES)
    selected_assets = TEXT_BASED_ASSETS if ocr else assets or set(Asset)
    creatable_assets = assets or load_enabled_assets(catalog)
    row_counts = Counter[Asset]()

    def count_rows(asset: Asset, row_count: int) -> None:
        reported_count = max(row_counts.values(), default=0)
        row_counts[asset] += row_count
        on_page(max(0, row_counts[asset] - reported_count))

    for asset in filter(selected_assets.__contains__, Asset):
        selection = replace(filters, asset=asset, statuses=statuses)
        rowless_count = count_absent(catalog, selection).documents if asset in creatable_assets else 0
        if dry_run:
            counts[asset.value] = count_selection(catalog, selection).documents + rowless_count
            continue
        queued_count = requeue_selection(installation, selection, ocr, partial(count_rows, asset))
        counts[asset.value] = queued_count + rowless_count
        if rowless_count:
            for page in batched(iter_selection(catalog, select_documents(selection)), QUERY_BATCH_SIZE):
                enqueue_pending(catalog, page, [asset])
                count_rows(asset, len(page))
    return {asset: count for asset, count in counts.items() if count}


def requeue_selection(
    installation: Installation,
    selection: Selection,
    force_ocr: bool = False,
    on_page: Callable[[int], object] = lambda _: None,
) -> int:
    """Queue the selected rows, which keep their status until they are redone. Return the row count."""
    catalog, mode, queued_count = installation.catalog, get_configured_mode(installation.settings.grobid), 0
    for page in batched(iter_selection(catalog, selection), QUERY_BATCH_SIZE):
        with edit_documents(catalog, page) as editor:
            for document in list(editor.documents.values()):
                if force_ocr:
                    editor.update_document(document.sha1, force_ocr=True)
                if not (row := document.get_derivative(selection.asset)).lease_id:
                    lane = Lane.OCR if force_ocr else choose_retry_lane(document, row.asset, mode)
                    editor.put(row.to_unqueued().to_queued(lane, Priority.BACKFILL))
                    queued_count += 1
        on_page(len(page))
    return queued_count


def invalidate_rows(installation: Installation, rows: Iterable[DerivativeRow], reason: str) -> int:
    """Make `rows` pending and queue them, except those that have changed since. Return the row count."""
    mode, invalidated_count = get_configured_mode(installation.settings.grobid), 0
    for page in batched(rows, QUERY_BATCH_SIZE):
        with edit_documents(installation.catalog, {row.sha1 for row in page}) as editor:
            for row in page:
                document = editor.documents.get(row.sha1)
                if document and document.get_derivative(row.asset) == row and not row.lease_id:
                    lane = choose_retry_lane(document, row.asset, mode)
                    editor.put(row.to_invalidated(reason).to_queued(lane, Priority.BACKFILL))
                    invalidated_count += 1
    return invalidated_count


def invalidate_missing(installation: Installation, sha1s: Iterable[Sha1], assets: Collection[Asset]) -> int:
    """Invalidate the rows whose objects are missing or differ in size. Only `verify` compares content."""
    store, layout = installation.store, installation.layout
    documents = load_documents(installation.catalog, sha1s)
    rows = (document.get_derivative(asset) for document in documents for asset in assets)
    stored_rows = (row for row in rows if row.key and not row.lane)
    checks = map_in_threads(
        lambda row: (row, has_expected_size(store, layout, row)), stored_rows, store.concurrency
    )
    missing_rows = (row for row, is_present in checks if not is_present)
    return invalidate_rows(installation, missing_rows, "the stored object was missing or had another size")


def enqueue_pending(catalog: Catalog, sha1s: Iterable[Sha1], assets: Collection[Asset]) -> None:
    """Queue pending rows that are in no lane, as for a new asset or after a missing original."""
    for page in batched(sha1s, QUERY_BATCH_SIZE):
        with edit_documents(catalog, page) as editor:
            for document in editor.documents.values():
                for row in map(document.get_derivative, assets):
                    if row.status is Status.PENDING and not row.lane:
                        editor.put(row.to_queued(Lane.LOCAL, Priority.BACKFILL))
