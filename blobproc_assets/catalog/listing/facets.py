"""Maintains the table `facets`, which maps each filter value to its documents in order of arrival.

The filtered columns are in three tables, so no index on one of them can serve both a filter and that order.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from urllib.parse import urlsplit

import sqlalchemy as sa

from blobproc_assets.catalog.database import build_upsert
from blobproc_assets.catalog.derivative_state import DerivativeState, classify_status, is_supported_format
from blobproc_assets.catalog.rows import Document
from blobproc_assets.catalog.schema.core import captures, documents
from blobproc_assets.catalog.schema.facets import facets
from blobproc_assets.models import Asset, Sha1, Status, utc_now

_MAX_PARENT_LABELS = 6
_IP_ADDRESS = re.compile(r"[\d.]+|.*:.*")

type _Entry = tuple[int, datetime, Sha1]


class Facet(StrEnum):
    """The values are hashed into stored terms."""

    SOURCE = "source"
    HOST = "host"
    FLAG = "flag"
    PRODUCER = "producer"
    STATUS = "status"
    """Not indexed for `success`, which nearly every document has."""
    STATE = "state"
    """Indexed only for `failed`."""
    UPDATED = "updated"
    """The day and the month of the latest result. Not indexed if that is the day of arrival."""


@lru_cache(maxsize=1024)
def compute_term(facet: Facet, value: str) -> int:
    digest = hashlib.blake2b(f"{facet}:{value}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def parse_host(url: str) -> str:
    """Return the host of `url` in lower case and in its ASCII form, or "" if it has none."""
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""
    with suppress(UnicodeError):
        return host if host.isascii() else host.encode("idna").decode()
    return host


def list_periods_since(first_day: date) -> set[str]:
    """Return the values of `Facet.UPDATED` from `first_day` to tomorrow, which allows for clock skew."""
    days = (first_day + timedelta(index) for index in range((utc_now().date() - first_day).days + 2))
    first_month = _format_month(first_day)
    return {str(day) if (month := _format_month(day)) == first_month else month for day in days}


def _format_month(day: date) -> str:
    return day.isoformat()[:7]


def update_documents(
    connection: sa.Connection, old_documents: Iterable[Document], new_documents: Iterable[Document]
) -> None:
    """Replace the entries of `old_documents` with those of `new_documents`, except for their hosts."""
    old_entries, new_entries = _list_entries(old_documents), _list_entries(new_documents)
    _delete_entries(connection, old_entries - new_entries)
    _insert_entries(connection, new_entries - old_entries)


def add_hosts(connection: sa.Connection, sha1_urls: Collection[tuple[Sha1, str]]) -> None:
    _insert_entries(connection, _list_host_entries(connection, sha1_urls))


def delete_hosts(connection: sa.Connection, sha1: Sha1) -> None:
    """Call before deleting the document's row and its captures."""
    urls = connection.scalars(sa.select(captures.c.url).where(captures.c.sha1 == sha1))
    _delete_entries(connection, _list_host_entries(connection, [(sha1, url) for url in urls]))


def _list_entries(indexed_documents: Iterable[Document]) -> set[_Entry]:
    return {
        (term, document.received_at, document.sha1)
        for document in indexed_documents
        for term in list_document_terms(document)
    }


def list_document_terms(document: Document) -> set[int]:
    """Return the terms of `document`, except for its hosts."""
    if not document.derivatives:  # a new document is indexed with its first rows
        return set()
    rows = document.derivatives.values()
    statuses = {row.status for row in rows} - {Status.SUCCESS}
    text_row = document.derivatives.get(Asset.TEXT)
    is_supported = is_supported_format(text_row.status if text_row else None, document.declared_type)
    states = {classify_status(status, is_supported) for status in statuses}
    update_day = max(row.updated_at for row in rows).date()
    is_updated_later = update_day > document.received_at.date()
    values_by_facet: Mapping[Facet, Iterable[str]] = {
        Facet.SOURCE: [document.source],
        Facet.FLAG: document.flags,
        Facet.PRODUCER: {row.producer for row in rows} - {""},
        Facet.STATUS: statuses,
        Facet.STATE: states & {DerivativeState.FAILED},
        Facet.UPDATED: [str(update_day), _format_month(update_day)] if is_updated_later else [],
    }
    return {compute_term(facet, value) for facet, values in values_by_facet.items() for value in values}


def _list_host_entries(connection: sa.Connection, sha1_urls: Collection[tuple[Sha1, str]]) -> set[_Entry]:
    sha1_hosts = {(sha1, host) for sha1, url in sha1_urls if (host := parse_host(url))}
    if not sha1_hosts:
        return set()
    query = sa.select(documents.c.sha1, documents.c.received_at).where(
        documents.c.sha1.in_({sha1 for sha1, _ in sha1_hosts})
    )
    arrival_times = {row.sha1: row.received_at for row in connection.execute(query)}
    return {
        (term, arrival_times[sha1], sha1)
        for sha1, host in sha1_hosts
        if sha1 in arrival_times
        for term in list_host_terms(host)
    }


@lru_cache(maxsize=4096)
def list_host_terms(host: str) -> frozenset[int]:
    """Return the terms of `host` and its parent domains below the top level."""
    labels = [] if _IP_ADDRESS.fullmatch(host) else host.split(".")[-_MAX_PARENT_LABELS:]
    domains = {host, *(".".join(labels[index:]) for index in range(len(labels) - 1))}
    return frozenset(compute_term(Facet.HOST, domain) for domain in domains)


def _insert_entries(connection: sa.Connection, entries: set[_Entry]) -> None:
    if entries:
        connection.execute(build_upsert(connection, facets).on_conflict_do_nothing(), _to_rows(entries))


def _delete_entries(connection: sa.Connection, entries: set[_Entry]) -> None:
    if entries:
        matches_key = (column == sa.bindparam(column.key) for column in facets.c)
        connection.execute(sa.delete(facets).where(*matches_key), _to_rows(entries))


def _to_rows(entries: set[_Entry]) -> list[dict[str, object]]:
    """Sorted, so that concurrent writers lock the rows in one order."""
    return [{"term": term, "received_at": time, "sha1": sha1} for term, time, sha1 in sorted(entries)]
