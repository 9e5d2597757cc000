"""Sends queued links. Safe in concurrent processes: the catalog holds the claims and the rate limit."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from blobproc_assets.catalog import weblink_queue
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.weblink_queue import OPEN_STATUSES, Link, LinkStatus, QueueState
from blobproc_assets.crawl_api.clients import CrawlApi, FailureCause, PlainEndpoint, TransientError
from blobproc_assets.crawl_api.save_page_now import SavePageNow, get_failed_submission_count
from blobproc_assets.crawl_api.url_filter import build_link
from blobproc_assets.errors import SettingError
from blobproc_assets.installation import Installation
from blobproc_assets.models import utc_now
from blobproc_assets.settings.crawl import CrawlSettings

_MAX_ATTEMPTS = 3
_MAX_AWAITED_BACKOFF_S = 60
_MAX_SLEEP_S = 5
_TIMEOUTS_PER_CLAIM = 5  # two requests, each of which connects and reads


@dataclass
class SendResult:
    outcomes: Counter[str] = field(default_factory=Counter)
    block_reason: str = ""
    """The reason for stopping with links still queued, if any."""


def require_crawl_url(settings: CrawlSettings) -> None:
    if not settings.url:
        raise SettingError("no crawl API is configured; set --crawl-url")


def send_links(
    installation: Installation,
    limit: int = 0,
    seconds: float = 0,
    on_outcome: Callable[[], object] = lambda: None,
) -> SendResult:
    """Send links until the queue is empty, `limit` URLs are sent or `seconds` elapse. 0 is unlimited."""
    catalog, settings = installation.catalog, installation.settings.crawl
    require_crawl_url(settings)
    result, sent_count, started_at = SendResult(), 0, time.monotonic()
    with closing(SavePageNow(settings) if settings.api == "spn" else PlainEndpoint(settings)) as client:
        while not (
            installation.stopping.is_set()
            or result.block_reason
            or 0 < seconds < time.monotonic() - started_at
        ):
            may_send = not limit or sent_count < limit
            link = weblink_queue.claim_link(
                catalog, 60 / settings.per_minute, _TIMEOUTS_PER_CLAIM * settings.timeout, may_send
            )
            if not link:
                if not _enqueue_or_wait(catalog, settings, installation.stopping, may_send, result):
                    break
                continue
            updated_link = _advance_link(catalog, client, link, result)
            sent_count += link.status is LinkStatus.SENDING and updated_link.status is not LinkStatus.PENDING
            if updated_link.status not in OPEN_STATUSES:
                result.outcomes[updated_link.status.value] += 1
                on_outcome()
    return result


def _enqueue_or_wait(
    catalog: Catalog, settings: CrawlSettings, stop_event: threading.Event, may_send: bool, result: SendResult
) -> bool:
    """Enqueue more links, or sleep until the next one is due. Return False if no link is awaited."""
    queue_state = weblink_queue.get_queue_state(catalog)
    # Enqueue only when the queue is nearly empty, so that a backlog costs one row per document, not per link.
    if may_send and queue_state.has_unread and queue_state.needs_refill:
        if not weblink_queue.enqueue_unread_links(catalog, partial(build_link, api=settings.api)):
            stop_event.wait(0.1)  # another transaction has locked the documents
        return True
    if (wait_s := _compute_wait_s(queue_state, may_send, _TIMEOUTS_PER_CLAIM * settings.timeout)) is None:
        return False
    backoff_s = (queue_state.backoff.until - utc_now()).total_seconds() if queue_state.backoff else 0
    if backoff_s > _MAX_AWAITED_BACKOFF_S:
        result.block_reason = str(queue_state.backoff)
    else:
        stop_event.wait(min(max(wait_s, backoff_s), _MAX_SLEEP_S))
    return True


def _compute_wait_s(queue_state: QueueState, may_send: bool, claim_timeout_s: float) -> float | None:
    """Return the time until a link can be claimed, or None. A job delayed for long is left to a later run."""
    waits_s = {status: (due_at - utc_now()).total_seconds() for status, due_at in queue_state.due_at.items()}
    if waits_s.get(LinkStatus.CAPTURING, 0) > max(claim_timeout_s, _MAX_AWAITED_BACKOFF_S):
        del waits_s[LinkStatus.CAPTURING]
    statuses = (LinkStatus.CAPTURING, LinkStatus.PENDING) if may_send else (LinkStatus.CAPTURING,)
    return min((waits_s[status] for status in statuses if status in waits_s), default=None)


def _advance_link(catalog: Catalog, client: CrawlApi, link: Link, result: SendResult) -> Link:
    try:
        updated_link = client.advance_link(link)
    except TransientError as error:
        updated_link = _apply_failure(link, error)
        weblink_queue.update_link(catalog, updated_link, str(error), error.retry_after_s)
        if error.cause in (FailureCause.UNUSABLE, FailureCause.CLIENT_BLOCKED):
            result.block_reason = f"the crawl API cannot be used: {error}"
    else:
        weblink_queue.update_link(catalog, updated_link)
    return updated_link


def _apply_failure(link: Link, error: TransientError) -> Link:
    """Return `link` after `error`. A retry goes to the end of the queue, so it cannot block others."""
    link = replace(link, detail=str(error), due_at=utc_now())
    if link.status is LinkStatus.CAPTURING and error.cause in (FailureCause.BUSY, FailureCause.UNUSABLE):
        return link  # the poll failed, not the job
    if error.cause is FailureCause.NO_RESPONSE:
        return replace(link, status=LinkStatus.UNCONFIRMED)
    attempts = get_failed_submission_count(link) + (error.cause is FailureCause.SERVER_ERROR)
    status = LinkStatus.FAILED if attempts >= _MAX_ATTEMPTS else LinkStatus.PENDING
    return replace(link, status=status, job_id="", attempts=attempts)
