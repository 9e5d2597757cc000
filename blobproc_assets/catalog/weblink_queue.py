"""The queue of URLs to submit to the crawl API, which also records the outcome of each."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Self

import sqlalchemy as sa

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.schema.core import contents
from blobproc_assets.catalog.schema.weblinks import (
    crawl_link_referrers,
    crawl_links,
    crawl_rate_limit,
    unread_weblinks,
)
from blobproc_assets.models import Asset, Sha1, utc_now

MAX_UNREAD_COUNT = 100_000
_DOCUMENTS_PER_BATCH = 20
_PAGE_ROWS = 1000
INITIAL_BACKOFF_S = 10
_MAX_BACKOFF_S = 900


class LinkStatus(StrEnum):
    PENDING = "pending"
    SENDING = "sending"
    CAPTURING = "capturing"
    """A Save Page Now job is in progress."""
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNCONFIRMED = "unconfirmed"
    """The API may have received the request, so it is resent only by `send-weblinks --retry`."""


OPEN_STATUSES = (LinkStatus.PENDING, LinkStatus.SENDING, LinkStatus.CAPTURING)
_RETRYABLE_STATUSES = (LinkStatus.FAILED, LinkStatus.UNCONFIRMED)


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    status: LinkStatus
    due_at: datetime
    detail: str = ""
    job_id: str = ""
    attempts: int = 0
    """Attempts of the current step: submitting the URL, or polling its job."""

    def to_row(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_row(cls, row: Any) -> Self:
        return cls(row.url, LinkStatus(row.status), row.due_at, row.detail, row.job_id, row.attempts)


@dataclass(frozen=True, slots=True)
class ApiBackoff:
    until: datetime
    reason: str

    def __str__(self) -> str:
        until = f"{self.until:%Y-%m-%d %H:%M:%S} UTC ({self.reason})"
        return (
            f"requests to the crawl API are suspended until {until}; `send-weblinks --retry` resumes them now"
        )


def _hash_url(url: str) -> bytes:
    return hashlib.blake2b(url.encode(), digest_size=16).digest()


def mark_unread(connection: sa.Connection, new_contents: Mapping[tuple[Sha1, Asset], str]) -> None:
    """Record which documents have new weblinks, in the transaction that writes `new_contents`."""
    sha1s = [
        sha1 for (sha1, asset), links in new_contents.items() if asset is Asset.WEBLINKS and links != "[]"
    ]
    if sha1s:
        insert = build_upsert(connection, unread_weblinks)
        # DO UPDATE waits for a reader that is about to delete the row. DO NOTHING would not.
        insert = insert.on_conflict_do_update(["sha1"], set_={"sha1": insert.excluded.sha1})
        connection.execute(insert, [{"sha1": sha1} for sha1 in sorted(sha1s)])


def enqueue_unread_links(catalog: Catalog, create_link: Callable[[str], Link]) -> bool:
    """Queue the new URLs of the next batch of unread documents. Return False if there is no such document."""
    unread = sa.select(unread_weblinks.c.sha1).limit(_DOCUMENTS_PER_BATCH).with_for_update(skip_locked=True)
    with catalog.begin() as connection:
        _lock_rate_limit(connection)
        sha1s = connection.scalars(unread).all()
        contents_query = sa.select(contents).where(
            contents.c.asset == Asset.WEBLINKS, contents.c.sha1.in_(sha1s)
        )
        insert_link = build_upsert(connection, crawl_links).on_conflict_do_nothing()
        insert_referrer = build_upsert(connection, crawl_link_referrers).on_conflict_do_nothing()
        for document in connection.execute(contents_query).all():
            if links := {_hash_url(link.url): link for link in map(create_link, json.loads(document.json))}:
                rows = [link.to_row() | {"url_digest": digest} for digest, link in links.items()]
                connection.execute(insert_link, rows)
                referrer_rows = [{"url_digest": digest, "sha1": document.sha1} for digest in links]
                connection.execute(insert_referrer, referrer_rows)
        connection.execute(sa.delete(unread_weblinks).where(unread_weblinks.c.sha1.in_(sha1s)))
    return bool(sha1s)


def delete_document_links(connection: sa.Connection, sha1: Sha1) -> list[str]:
    """Delete and return the URLs that only this document links to."""
    # Without the lock, concurrent takedowns of two referrers would each keep the URL for the other.
    connection.execute(sa.select(crawl_rate_limit).with_for_update())
    connection.execute(sa.delete(unread_weblinks).where(unread_weblinks.c.sha1 == sha1))
    referrers, other_referrers = crawl_link_referrers, crawl_link_referrers.alias()
    is_shared = sa.exists().where(
        other_referrers.c.url_digest == referrers.c.url_digest, other_referrers.c.sha1 != sha1
    )
    digests = sa.select(referrers.c.url_digest).where(referrers.c.sha1 == sha1, ~is_shared)
    delete_links = sa.delete(crawl_links).where(crawl_links.c.url_digest.in_(digests))
    urls = list(connection.scalars(delete_links.returning(crawl_links.c.url)))
    connection.execute(sa.delete(referrers).where(referrers.c.sha1 == sha1))
    return urls


def claim_link(catalog: Catalog, interval_s: float, timeout_s: float, may_send: bool) -> Link | None:
    """Claim the next due link for `timeout_s`, and return it with the status `capturing` or `sending`."""
    with catalog.begin() as connection:
        rate_limit, now = _lock_rate_limit(connection), utc_now()
        is_lost = (crawl_links.c.status == LinkStatus.SENDING) & (crawl_links.c.due_at <= now)
        lost_values = {
            "status": LinkStatus.UNCONFIRMED,
            "detail": "the sending process died before it recorded the response",
        }
        connection.execute(sa.update(crawl_links).where(is_lost).values(lost_values))
        if rate_limit.backoff_until > now:
            return None
        row = _select_earliest_due(connection, LinkStatus.CAPTURING)
        status = LinkStatus.CAPTURING
        if not row or row.due_at > now:
            row = (
                _select_earliest_due(connection, LinkStatus.PENDING)
                if may_send and rate_limit.next_at <= now
                else None
            )
            if not row:
                return None
            status = LinkStatus.SENDING
            connection.execute(
                sa.update(crawl_rate_limit).values(next_at=now + timedelta(seconds=interval_s))
            )
        claim = sa.update(crawl_links).where(crawl_links.c.url_digest == row.url_digest)
        claim = claim.values(status=status, due_at=now + timedelta(seconds=timeout_s))
        row = connection.execute(claim.returning(crawl_links)).first()
        return Link.from_row(row) if row else None


def update_link(catalog: Catalog, link: Link, transient_error: str = "", retry_after_s: float = 0) -> None:
    """Save the outcome of a claim. A `transient_error` starts an exponential backoff for all processes."""
    with catalog.begin() as connection:
        rate_limit = _lock_rate_limit(connection)
        is_unfinished = crawl_links.c.status.in_((*OPEN_STATUSES, LinkStatus.UNCONFIRMED))
        update = sa.update(crawl_links).where(crawl_links.c.url_digest == _hash_url(link.url), is_unfinished)
        connection.execute(update.values(link.to_row()))
        if transient_error:
            backoff_s = max(
                retry_after_s,
                compute_backoff_s(rate_limit.consecutive_failures, INITIAL_BACKOFF_S, _MAX_BACKOFF_S),
            )
            until = max(rate_limit.backoff_until, utc_now() + timedelta(seconds=backoff_s))
            backoff_values = {
                "backoff_until": until,
                "consecutive_failures": rate_limit.consecutive_failures + 1,
                "reason": transient_error,
            }
            connection.execute(sa.update(crawl_rate_limit).values(backoff_values))
        elif rate_limit.consecutive_failures:
            connection.execute(sa.update(crawl_rate_limit).values(consecutive_failures=0))


def retry_links(catalog: Catalog) -> None:
    reset_values = {"status": LinkStatus.PENDING, "attempts": 0, "job_id": "", "due_at": utc_now()}
    with catalog.begin() as connection:
        connection.execute(
            sa.update(crawl_links).where(crawl_links.c.status.in_(_RETRYABLE_STATUSES)).values(reset_values)
        )
        connection.execute(
            sa.update(crawl_rate_limit).values(backoff_until=utc_now(), consecutive_failures=0)
        )


def _lock_rate_limit(connection: sa.Connection) -> Any:
    query = sa.select(crawl_rate_limit).with_for_update()
    if rate_limit := connection.execute(query).first():
        return rate_limit
    initial_values = {
        "id": 1,
        "next_at": utc_now(),
        "backoff_until": utc_now(),
        "consecutive_failures": 0,
        "reason": "",
    }
    connection.execute(build_upsert(connection, crawl_rate_limit).on_conflict_do_nothing(), initial_values)
    return connection.execute(query).one()


def _select_earliest_due(connection: sa.Connection, status: LinkStatus) -> Any:
    query = sa.select(crawl_links).where(crawl_links.c.status == status).order_by(crawl_links.c.due_at)
    return connection.execute(query.limit(1)).first()


@dataclass(frozen=True, slots=True)
class QueueState:
    due_at: dict[LinkStatus, datetime]
    """The time at which the first link of each open status can be claimed."""
    has_unread: bool
    needs_refill: bool
    """True if no link is pending, or the last pending link is a retry."""
    backoff: ApiBackoff | None


def get_queue_state(catalog: Catalog) -> QueueState:
    """Return the queue's state with a few index seeks, regardless of its length."""
    with catalog.connect() as connection:
        has_unread = connection.execute(sa.select(unread_weblinks).limit(1)).first() is not None
        due_at = {
            status: row.due_at
            for status in OPEN_STATUSES
            if (row := _select_earliest_due(connection, status))
        }
        pending_query = sa.select(crawl_links.c.detail).where(crawl_links.c.status == LinkStatus.PENDING)
        needs_refill = connection.scalar(pending_query.order_by(crawl_links.c.due_at.desc()).limit(1)) != ""
        rate_limit = connection.execute(sa.select(crawl_rate_limit)).first()
    if rate_limit and LinkStatus.PENDING in due_at:
        due_at[LinkStatus.PENDING] = rate_limit.next_at
    backoff = (
        ApiBackoff(rate_limit.backoff_until, rate_limit.reason)
        if rate_limit and rate_limit.backoff_until > utc_now()
        else None
    )
    return QueueState(due_at, has_unread, needs_refill, backoff)


def count_by_status(catalog: Catalog) -> dict[str, int]:
    by_status = sa.select(crawl_links.c.status, sa.func.count()).group_by(crawl_links.c.status)
    with catalog.connect() as connection:
        return {row[0]: row[1] for row in connection.execute(by_status)}


def count_unread_documents(catalog: Catalog) -> int:
    """Return the number of unread documents, capped at `MAX_UNREAD_COUNT`."""
    subquery = sa.select(unread_weblinks).limit(MAX_UNREAD_COUNT).subquery()
    with catalog.connect() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(subquery)).scalar_one()


def find_link(catalog: Catalog, url: str) -> Link | None:
    with catalog.connect() as connection:
        row = connection.execute(
            sa.select(crawl_links).where(crawl_links.c.url_digest == _hash_url(url))
        ).first()
    return Link.from_row(row) if row else None


def iter_latest_links(catalog: Catalog, status: LinkStatus) -> Iterator[Link]:
    """Yield the links with `status`, newest first."""
    order = crawl_links.c["due_at", "url_digest"]
    first_page = sa.select(crawl_links).where(crawl_links.c.status == status).limit(_PAGE_ROWS)
    page = first_page = first_page.order_by(*(column.desc() for column in order))
    while True:
        with catalog.connect() as connection:
            rows = connection.execute(page).all()
        yield from map(Link.from_row, rows)
        if len(rows) < _PAGE_ROWS:
            return
        page = first_page.where(sa.tuple_(*order) < (rows[-1].due_at, rows[-1].url_digest))
