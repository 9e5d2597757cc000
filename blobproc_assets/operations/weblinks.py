"""The operation `send_weblinks`."""

from dataclasses import dataclass, field, replace
from itertools import islice

from blobproc_assets.catalog import weblink_queue
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.weblink_queue import LinkStatus
from blobproc_assets.crawl_api.sender import require_crawl_url, send_links
from blobproc_assets.errors import InputError
from blobproc_assets.formatting import format_counts
from blobproc_assets.installation import Installation
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report, TableRow
from blobproc_assets.options import SendWeblinksOptions

_MAX_FAILURE_ROWS = 20


@dataclass(frozen=True, slots=True)
class WeblinkSummary:
    urls: dict[str, int]
    """The whole queue, by status."""
    unread_documents: int
    waiting: str | None
    """The cause and end of the crawl API's backoff."""
    outcomes: dict[str, int] = field(default_factory=dict)
    """The URLs of this run, by status."""


def send_weblinks(
    installation: Installation, options: SendWeblinksOptions, progress: Progress
) -> Report[WeblinkSummary]:
    require_crawl_url(installation.settings.crawl)
    for name, value in (("limit", options.limit), ("minutes", options.minutes)):
        if value < 0:
            raise InputError(f"{name} is {value}; expected a positive number, or 0 for no limit")
    catalog = installation.catalog
    if options.dry_run:
        return summarize_queue(catalog)
    if options.retry:
        weblink_queue.retry_links(catalog)
    result = send_links(installation, options.limit, 60 * options.minutes, progress.advance)
    summary, queue_state = summarize_queue(catalog), weblink_queue.get_queue_state(catalog)
    failure_rows: list[TableRow] = [
        {"url": link.url, "reason": link.detail}
        for link in islice(weblink_queue.iter_latest_links(catalog, LinkStatus.FAILED), _MAX_FAILURE_ROWS)
    ]
    block_reason = result.block_reason or (queue_state.due_at and queue_state.backoff)
    return Report(
        summary.message,
        replace(summary.data, outcomes=dict(result.outcomes)),
        {"Latest failures": failure_rows},
        error=f"the remaining weblinks stay pending: {block_reason}" if block_reason else "",
    )


def summarize_queue(catalog: Catalog) -> Report[WeblinkSummary]:
    backoff = weblink_queue.get_queue_state(catalog).backoff
    summary = WeblinkSummary(
        dict(weblink_queue.count_by_status(catalog)),
        weblink_queue.count_unread_documents(catalog),
        str(backoff) if backoff else None,
    )
    lines = [f"URLs: {format_counts(summary.urls) or 'none yet'}"]
    if summary.unread_documents:
        suffix = " or more" if summary.unread_documents == weblink_queue.MAX_UNREAD_COUNT else ""
        lines.append(f"Documents whose links are not queued yet: {summary.unread_documents:,}{suffix}")
    if backoff:
        lines.append(f"Waiting: {backoff}")
    return Report("\n".join(lines), summary)
