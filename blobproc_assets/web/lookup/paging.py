"""Joins the short or empty pages of the bounded queries into full ones.

A page has a successor only if another match exists, or if the scan timed out before that was known.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from blobproc_assets.catalog.listing.filters import ListFilter
from blobproc_assets.catalog.listing.query import DocumentPage as DocumentBatch
from blobproc_assets.catalog.listing.query import Position
from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation
from blobproc_assets.models import Sha1
from blobproc_assets.monitoring import listing, search
from blobproc_assets.monitoring.listing import FailureGroup, GroupKey, ListEntry

PAGE_SIZE = 20
SCAN_TIMEOUT_S = 3.0
_SEARCH_BATCH_SIZE = 200


@dataclass(slots=True)
class DocumentPage:
    documents: dict[Sha1, list[ListEntry]] = field(default_factory=dict)
    next_position: str | None = None
    """The next page's cursor in a list, or its offset in a search."""
    is_timed_out: bool = False
    warning: str | None = None


@dataclass(slots=True)
class GroupPage:
    groups: list[FailureGroup] = field(default_factory=list)
    document_count: int = 0
    next_position: str | None = None
    """Set only if the scan timed out."""


def get_cursor_time(cursor: str) -> datetime:
    return Position.from_cursor(cursor).received_at


def load_list(installation: Installation, list_filter: ListFilter, cursor: str | None) -> DocumentPage:
    page, deadline = DocumentPage(), time.monotonic() + SCAN_TIMEOUT_S
    while True:
        free_count = PAGE_SIZE - len(page.documents)
        batch = listing.load_list_page(installation, list_filter, cursor, free_count or 1)
        if batch.documents and not free_count:
            return replace(page, next_position=cursor)
        page.documents.update((entries[0]["sha1"], entries) for entries in batch.documents)
        if not (cursor := batch.next_cursor):
            return page
        if time.monotonic() >= deadline:
            return replace(page, next_position=cursor, is_timed_out=True)


def load_search_results(
    installation: Installation, query: str, list_filter: ListFilter, raw_offset: str
) -> DocumentPage:
    """Return the hits from `raw_offset` on that match `list_filter`, best first."""
    if not re.fullmatch("[0-9]{1,9}", raw_offset) or (offset := int(raw_offset)) >= search.MAX_RESULTS:
        raise InputError(f"invalid offset {raw_offset!r}: expected an integer below {search.MAX_RESULTS:,}")
    page, deadline = DocumentPage(), time.monotonic() + SCAN_TIMEOUT_S
    batch_size = PAGE_SIZE + 1
    while True:
        limit = min(batch_size, search.MAX_RESULTS - offset)
        batch = search.search_documents(installation, query, offset, limit)
        page.warning = batch.warning
        sha1s = [hit["sha1"] for hit in batch.results]
        entries_by_sha1 = _load_entries(installation, list_filter, sha1s)
        for hit_offset, sha1 in enumerate(sha1s, offset):
            if sha1 not in entries_by_sha1:
                continue
            if len(page.documents) == PAGE_SIZE:
                return replace(page, next_position=str(hit_offset))
            page.documents[sha1] = entries_by_sha1[sha1]
        if batch.next_offset is None:
            return page
        offset, batch_size = batch.next_offset, _SEARCH_BATCH_SIZE
        if time.monotonic() >= deadline:
            return replace(page, next_position=str(offset), is_timed_out=True)


def _load_entries(
    installation: Installation, list_filter: ListFilter, sha1s: list[Sha1]
) -> dict[Sha1, list[ListEntry]]:
    if allowed_sha1s := list_filter.selection.sha1s:
        sha1s = [sha1 for sha1 in sha1s if sha1 in allowed_sha1s]
    if not sha1s:
        return {}
    hit_filter = replace(list_filter, selection=replace(list_filter.selection, sha1s=sha1s))
    return {entries[0]["sha1"]: entries for entries in listing.iter_documents(installation, hit_filter)}


def load_groups(
    installation: Installation, list_filter: ListFilter, group_key: GroupKey, cursor: str | None
) -> GroupPage:
    """Group every failure after `cursor`, or as many as can be read in `SCAN_TIMEOUT_S`."""
    page, deadline = GroupPage(), time.monotonic() + SCAN_TIMEOUT_S

    def iter_batches() -> Iterator[DocumentBatch]:
        for batch in listing.iter_pages(
            installation, replace(list_filter, failed_only=True), cursor, listing.MAX_PAGE_SIZE
        ):
            page.document_count += len(batch.documents)
            page.next_position = batch.next_cursor
            yield batch
            if time.monotonic() >= deadline:
                return

    page.groups = listing.group_failures(iter_batches(), group_key)
    return page
