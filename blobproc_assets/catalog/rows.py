"""Dataclasses for rows of the `documents` and `derivatives` tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from blobproc_assets.models import Asset, Capture, Figures, Flag, Lane, Priority, Sha1, Status, utc_now

COPY_WAIVED: Figures = {"copy_waived": True}
"""The figures of a queued original whose captures are all WARC pointers, so no copy is stored."""
ROUTINE = "routine"
"""A key in `DerivativeRow.previous` that is set when upgrade mode, not a rerun, replaced the result."""
ABSENT = "absent"
"""Describes an asset that was added or enabled after a document, which has no row for it.

It is also the producer version of the pending row that a rerun inserts for such a document.
"""
_RESULT_FIELDS_BY_JSON_KEY = {
    "producer": "producer",
    "recipe": "producer_version",
    "key": "key",
    "size": "size",
    "checksum": "checksum",
    "figures": "figures",
}


class ReasonCode(StrEnum):
    """The reasons that code acts on. A value is a stored prefix of `reason`; the remainder is free text."""

    ORIGINAL_MISSING = "the original is not in the spool"
    NOT_ADOPTED = "not adopted: "


def describe_absence(asset: Asset) -> str:
    return f"not enabled when the document was received; `blobproc rerun {asset}` makes it"


@dataclass(frozen=True, slots=True)
class DerivativeRow:
    """The result and the queue state of one derivative of one document."""

    sha1: Sha1
    asset: Asset
    status: Status = Status.PENDING
    producer: str = ""
    """The producer of the current result."""
    producer_version: str = ""
    """The version of the last attempt, successful or not. The row is outdated when a newer one exists."""
    key: str | None = None
    size: int | None = None
    checksum: str | None = None
    """SHA1 of the stored bytes."""
    reason: str = ""
    flags: frozenset[Flag] = frozenset()
    figures: Figures | None = None
    updated_at: datetime = field(default_factory=utc_now)
    previous: Mapping[str, Any] | None = None
    """The replaced result, from `get_result_fields`, while its object is retained for rollback."""

    lane: Lane | None = None
    """None unless the row is queued."""
    priority: int = Priority.LIVE
    queued_at: datetime | None = None
    not_before: datetime | None = None
    attempts: int = 0
    lease_id: str | None = None

    @property
    def reason_code(self) -> ReasonCode | None:
        return next((code for code in ReasonCode if self.reason.startswith(code)), None)

    def to_queued(self, lane: Lane, priority: int) -> Self:
        return replace(
            self.to_unqueued(), lane=lane, priority=priority, queued_at=self.queued_at or utc_now()
        )

    def to_unqueued(self) -> Self:
        return replace(self, lane=None, queued_at=None, not_before=None, attempts=0, lease_id=None)

    def to_invalidated(self, reason: str) -> DerivativeRow:
        """Return a pending row in place of one whose result is lost or wrong."""
        return DerivativeRow(self.sha1, self.asset, reason=reason, previous=self.previous)

    def get_result_fields(self) -> dict[str, Any]:
        """Return the JSON object to store as `previous` when this result is replaced."""
        return {key: getattr(self, name) for key, name in _RESULT_FIELDS_BY_JSON_KEY.items()}

    def get_previous_result_fields(self) -> dict[str, Any]:
        """Return `previous` as keyword arguments for `dataclasses.replace`."""
        previous = self.previous or {}
        return {name: previous[key] for key, name in _RESULT_FIELDS_BY_JSON_KEY.items() if key in previous}

    def to_row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DERIVATIVE_FIELDS} | {
            "flags": ",".join(sorted(self.flags))
        }

    @classmethod
    def from_row(cls, row: Iterable[Any]) -> Self:
        """Build from a table row, whose columns are in the order of the fields."""
        values = dict(zip(_DERIVATIVE_FIELDS, row, strict=True))
        values["asset"], values["status"] = Asset(values["asset"]), Status(values["status"])
        values["flags"] = frozenset(map(Flag, values["flags"].split(","))) if values["flags"] else frozenset()
        values["lane"] = values["lane"] and Lane(values["lane"])
        return cls(*values.values())


_DERIVATIVE_FIELDS = tuple(row_field.name for row_field in fields(DerivativeRow))


@dataclass(frozen=True, slots=True)
class Document:
    sha1: Sha1
    size: int
    source: str
    received_at: datetime
    declared_type: str = ""
    truncated: bool = False
    """True if any capture was recorded as truncated."""
    force_ocr: bool = False
    derivatives: Mapping[Asset, DerivativeRow] = field(default_factory=dict)
    pointers: Sequence[Capture] = ()
    """WARC records that hold the original. `load_documents` fills this; `DocumentEditor` does not."""

    @property
    def flags(self) -> frozenset[Flag]:
        flags = frozenset(flag for row in self.derivatives.values() for flag in row.flags)
        return flags | {Flag.TRUNCATED} if self.truncated else flags

    def get_derivative(self, asset: Asset) -> DerivativeRow:
        """Return the row of `asset`, or a pending one if the asset was added after the document."""
        return self.derivatives.get(asset) or DerivativeRow(self.sha1, asset)

    def get_leased_derivatives(self, lease_id: str) -> dict[Asset, DerivativeRow]:
        return {asset: row for asset, row in self.derivatives.items() if row.lease_id == lease_id}

    def to_row(self) -> dict[str, Any]:
        return {
            row_field.name: getattr(self, row_field.name)
            for row_field in fields(self)
            if row_field.name not in ("derivatives", "pointers")
        }
