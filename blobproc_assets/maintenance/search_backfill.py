"""Builds the records and index entries of documents that were processed before the index existed.

It reads their stored TEI and text, and is safe beside runs and other backfills.
"""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import batched

from blobproc_assets.catalog import documents
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.derivatives import edit_documents, load_documents
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.search.records import Excerpt
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1
from blobproc_assets.pipeline.excerpts import build_excerpt
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.store_binding import check_store

_STATE = StateNamespace("search-backfill", str)
_CURSOR = "cursor"
"""The last SHA1 that was indexed. A migration sets it to an empty string, and the backfill deletes it."""
_PAGE_SIZE = 200
_OBJECTS_PER_READ = 100


def is_index_complete(catalog: Catalog) -> bool:
    return _STATE.load(catalog, _CURSOR) is None


def continue_backfill(
    installation: Installation, timeout_s: float = math.inf, on_page: Callable[[int], object] = lambda _: None
) -> int:
    """Index pages of documents until `timeout_s` has passed or none is left. Return the document count."""
    catalog, deadline, document_count = installation.catalog, time.monotonic() + timeout_s, 0
    while (cursor := _STATE.load(catalog, _CURSOR)) is not None:
        if not document_count:
            check_store(installation, read_only=True)  # in a wrong store, every object would be missing
        sha1s = documents.list_sha1s(catalog, cursor, _PAGE_SIZE)
        _index_documents(installation, sha1s)
        if len(sha1s) < _PAGE_SIZE:
            _STATE.delete(catalog, _CURSOR)
        else:
            _advance_cursor(catalog, cursor, sha1s[-1])
        document_count += len(sha1s)
        on_page(len(sha1s))
        if time.monotonic() >= deadline or installation.stopping.is_set():
            break
    return document_count


def ensure_indexed(installation: Installation, sha1s: Collection[Sha1]) -> None:
    """Index those of `sha1s` that the backfill has not reached. Call this before reading their records."""
    cursor = _STATE.load(installation.catalog, _CURSOR)
    if cursor is not None and (unindexed_sha1s := [sha1 for sha1 in sha1s if sha1 > cursor]):
        check_store(installation, read_only=True)
        _index_documents(installation, unindexed_sha1s)


def _advance_cursor(catalog: Catalog, old_cursor: Sha1, new_cursor: Sha1) -> None:
    with catalog.begin() as connection:
        if _STATE.read(connection, _CURSOR) == old_cursor:  # otherwise another process is ahead
            _STATE.write(connection, _CURSOR, new_cursor)


def _index_documents(installation: Installation, sha1s: Collection[Sha1]) -> None:
    rows = [
        document.get_derivative(asset)
        for document in load_documents(installation.catalog, sha1s)
        for asset in (Asset.TEXT, Asset.TEI)
    ]
    row_excerpts = list(_iter_excerpts(installation, rows))
    with edit_documents(installation.catalog, sha1s) as editor:
        for row, excerpt in row_excerpts:
            if document := editor.documents.get(row.sha1):
                # A result that was committed since the read came with its own excerpt.
                current_row = document.get_derivative(row.asset)
                is_current = (current_row.key, current_row.checksum) == (row.key, row.checksum)
                editor.reindex(row.sha1, row.asset, excerpt if is_current else None)


def _iter_excerpts(
    installation: Installation, rows: Sequence[DerivativeRow]
) -> Iterator[tuple[DerivativeRow, Excerpt | None]]:
    """Yield each of `rows` with its excerpt, which is None if it has no stored object."""
    yield from ((row, None) for row in rows if not row.key)
    for batch in batched((row for row in rows if row.key), _OBJECTS_PER_READ):
        contents = installation.store.get_many([locate_object(installation.layout, row) for row in batch])
        for row, content in zip(batch, contents, strict=True):
            yield row, None if content is None else build_excerpt(row.asset, content)
