"""The reports of `list` and `changes`, as JSON-compatible data for the CLI and the receiver."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from itertools import chain
from typing import TypedDict

from blobproc_assets.catalog import change_feed
from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.catalog.listing import query
from blobproc_assets.catalog.listing.facets import parse_host
from blobproc_assets.catalog.listing.filters import ListFilter
from blobproc_assets.documents.restore_guard import ensure_takedowns_applied
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1
from blobproc_assets.monitoring.diagnosis import Diagnoser, get_failure_remedy

MAX_PAGE_SIZE = 1000
"""Documents in a page of `list`, and changes in a page of `changes`."""

# A number with its unit, or a list of them such as "1-3, 7". Digits in a name such as `mp3` are kept.
_NUMBER = r"(?:0x[0-9a-f]+|\d+(?:[.,]\d+)*)(?: ?(?:[kKMGT]i?B|B|bytes?)\b)?"
_VARIABLE_PARTS = re.compile(
    rf"(?P<code>\b(?:HTTP|code:?|signal) -?\d+)|(?P<sha1>\b[0-9a-f]{{40}}\b)"
    rf"|(?<![\w.]){_NUMBER}(?:(?:[-–x]|, | and | x ){_NUMBER})*"
)
_PAGES = re.compile(r"\b(page)s(?= N)|(?<=N )(page)s\b")


class GroupKey(StrEnum):
    REASON = "reason"
    HOST = "host"


class ListEntry(TypedDict):
    """One derivative of one document."""

    sha1: Sha1
    url: str
    path: str
    asset: str
    status: str
    state: DerivativeState
    reason: str
    remedy: str
    flags: list[str]
    producer: str
    source: str
    received_at: str
    updated_at: str


class FailureGroup(TypedDict):
    """The failures with one reason or host. For a host, `status` to `remedy` are those of its commonest."""

    documents: int
    host: str
    status: str
    reason: str
    remedy: str
    assets: list[str]
    example: Sha1
    """The newest document."""


@dataclass(frozen=True, slots=True)
class ListPage:
    documents: list[list[ListEntry]]
    """The entries of each document, newest document first."""
    next_cursor: str | None
    """None on the last page. An earlier page can be short, or empty."""


def iter_pages(
    installation: Installation,
    list_filter: ListFilter,
    cursor: str | None = None,
    page_size: int = MAX_PAGE_SIZE,
) -> Iterator[query.DocumentPage]:
    """Yield at least one page, and every page after `cursor`. No transaction is open between pages."""
    while True:
        ensure_takedowns_applied(installation)
        yield (page := query.read_page(installation.catalog, list_filter, cursor, page_size))
        if not (cursor := page.next_cursor):
            return


def load_list_page(
    installation: Installation, list_filter: ListFilter, cursor: str | None = None, limit: int = 100
) -> ListPage:
    page = next(iter_pages(installation, list_filter, cursor, limit))
    return ListPage(_describe_page(installation, page), page.next_cursor)


def iter_documents(
    installation: Installation, list_filter: ListFilter, page_size: int = MAX_PAGE_SIZE
) -> Iterator[list[ListEntry]]:
    """Yield the entries of every matching document."""
    for page in iter_pages(installation, list_filter, None, page_size):
        yield from _describe_page(installation, page)


def load_group_page(
    installation: Installation,
    list_filter: ListFilter,
    group_key: GroupKey,
    cursor: str | None = None,
    limit: int = MAX_PAGE_SIZE,
) -> tuple[list[FailureGroup], str | None]:
    """Group the failures of the next `limit` failed documents. Return the groups and the next cursor."""
    page = next(iter_pages(installation, replace(list_filter, failed_only=True), cursor, limit))
    return group_failures([page], group_key), page.next_cursor


def load_changes_page(
    installation: Installation, cursor: str | None, limit: int = MAX_PAGE_SIZE
) -> change_feed.FeedPage:
    ensure_takedowns_applied(installation)
    return change_feed.read_page(installation.catalog, cursor, limit)


def _describe_page(installation: Installation, page: query.DocumentPage) -> list[list[ListEntry]]:
    diagnoser = Diagnoser(installation.catalog)
    return [_build_entries(document, diagnoser) for document in page.documents]


def _build_entries(document: query.ListedDocument, diagnoser: Diagnoser) -> list[ListEntry]:
    received_at = document.received_at.isoformat(timespec="seconds")
    entries: list[ListEntry] = []
    for row in document.rows:
        diagnosis = diagnoser.diagnose_row(row, row.state)
        entries.append(
            {
                "sha1": document.sha1,
                "url": document.url,
                "path": document.path,
                "asset": row.asset,
                "status": row.status,
                "state": row.state,
                "reason": diagnosis.reason,
                "remedy": diagnosis.remedy,
                "flags": document.flags,
                "producer": row.producer,
                "source": document.source,
                "received_at": received_at,
                "updated_at": row.updated_at.isoformat(timespec="seconds"),
            }
        )
    return entries


@lru_cache(maxsize=4096)
def normalize_reason(reason: str) -> str:
    """Replace page numbers, sizes and other numbers with N. Error codes name a cause, and remain."""
    pattern = _VARIABLE_PARTS.sub(lambda match: match["code"] or ("SHA1" if match["sha1"] else "N"), reason)
    return _PAGES.sub("page", pattern)


@dataclass(slots=True)
class _GroupTotals:
    example: Sha1 = ""
    document_count: int = 0
    assets: set[str] = field(default_factory=set)
    cause_counts: Counter[tuple[str, str]] = field(default_factory=Counter)


def group_failures(pages: Iterable[query.DocumentPage], group_key: GroupKey) -> list[FailureGroup]:
    """Return the groups of `pages` of failures, largest first. A document counts once in a group."""
    totals_by_key = defaultdict[tuple[str, ...], _GroupTotals](_GroupTotals)
    for document in chain.from_iterable(page.documents for page in pages):
        assets_by_cause: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in document.rows:
            assets_by_cause[row.status, normalize_reason(row.reason)].append(row.asset)
        causes_by_key: dict[tuple[str, ...], list[tuple[str, str]]]
        if group_key is GroupKey.HOST:
            causes_by_key = {(parse_host(document.url),): list(assets_by_cause)}
        else:
            causes_by_key = {("", *cause): [cause] for cause in assets_by_cause}
        for key, causes in causes_by_key.items():
            totals = totals_by_key[key]
            totals.example = totals.example or document.sha1
            totals.document_count += 1
            for cause in causes:
                totals.cause_counts[cause] += 1
                totals.assets.update(assets_by_cause[cause])
    ranked_items = sorted(totals_by_key.items(), key=lambda item: (-item[1].document_count, item[0]))
    return [_build_group(host, totals) for (host, *_), totals in ranked_items]


def _build_group(host: str, totals: _GroupTotals) -> FailureGroup:
    [((status, reason), _)] = totals.cause_counts.most_common(1)
    return {
        "documents": totals.document_count,
        "host": host,
        "status": status,
        "reason": reason,
        "remedy": get_failure_remedy(status),
        "assets": [asset for asset in Asset if asset in totals.assets],
        "example": totals.example,
    }
