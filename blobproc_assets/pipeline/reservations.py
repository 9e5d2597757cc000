"""Keeps the rows that a `retry` command has queued from processes that have other limits.

Otherwise `up` would take a document that was retried with a longer timeout, and time out on it again.
"""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from blobproc_assets.catalog.queue import Scope
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.concurrency import repeat_in_background
from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.models import utc_now
from blobproc_assets.settings.model import Settings

_LIMIT_SETTINGS: dict[str, Any] = {
    "timeout": True,
    "limits": True,
    "ocr": {"languages", "detect_language", "timeout", "page_timeout", "max_pixels"},
    "grobid": {"timeout", "max_file_size"},
}


@dataclass(frozen=True, slots=True)
class _Reservation:
    limits_digest: str
    queued_since: datetime
    queued_by: datetime | None = None
    """None while the command is still queuing rows."""


_RESERVATIONS = StateNamespace("reservations", _Reservation)


@contextmanager
def queue_and_reserve(installation: Installation, queue_rows: Callable[[], object]) -> Iterator[datetime]:
    """Call `queue_rows`, reserve its rows during the block, and yield the time at which it started.

    The reservation of a killed process expires like a lease.
    """
    catalog, key, timeout_s = installation.catalog, uuid.uuid4().hex, installation.settings.processing.lease
    reservation = _Reservation(_hash_limits(installation.settings), utc_now())

    def renew_reservation() -> None:
        with suppress(CatalogUnavailable):
            _RESERVATIONS.save(catalog, key, reservation)

    _RESERVATIONS.delete_expired(catalog, timeout_s)
    renew_reservation()
    try:
        with repeat_in_background(renew_reservation, timeout_s / 3, installation.stopping):
            queue_rows()
            reservation = replace(reservation, queued_by=utc_now())
            renew_reservation()
            yield reservation.queued_since
    finally:
        with suppress(CatalogUnavailable):
            _RESERVATIONS.delete(catalog, key)


def exclude_reserved(installation: Installation, scope: Scope) -> Scope:
    """Return `scope` without the rows that are reserved for other limits than those of this process."""
    settings = installation.settings
    reservations = _RESERVATIONS.load_all(installation.catalog, settings.processing.lease).values()
    periods = tuple(
        (reservation.queued_since, reservation.queued_by)
        for reservation in reservations
        if reservation.limits_digest != _hash_limits(settings)
    )
    return replace(scope, excluded_periods=periods)


def _hash_limits(settings: Settings) -> str:
    return hashlib.sha1(settings.model_dump_json(include=_LIMIT_SETTINGS).encode()).hexdigest()
