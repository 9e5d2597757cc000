"""Builds the results that the committer records. A failed or empty result never replaces a successful one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.catalog.rows import ROUTINE, DerivativeRow, Document, ReasonCode
from blobproc_assets.catalog.search.records import Excerpt
from blobproc_assets.documents import originals
from blobproc_assets.errors import CatalogUnavailable, Outage, WorkersUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Derivative, Flag, Status, utc_now
from blobproc_assets.pipeline.excerpts import build_excerpt
from blobproc_assets.pipeline.routing import Route, is_routine_upgrade
from blobproc_assets.pipeline.writer import ArtifactWriter, compute_checksum
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets.store_binding import check_store

MAX_ATTEMPTS = 3
INITIAL_DEFERRAL_S = 3
_MAX_DEFERRAL_S = 3600
_MAX_REASON_LENGTH = 500


@dataclass(frozen=True, slots=True)
class Result:
    """A derivative row to commit, with the other catalog changes that belong to the same transaction."""

    row: DerivativeRow
    json: str | None = None
    """The content of a derivative that is stored in the catalog."""
    excerpt: Excerpt | None = None
    is_worse: bool = False
    """The attempt failed or was empty, and the row keeps its earlier successful result."""
    seconds: float = 0
    force_ocr: bool = False
    """Set `force_ocr` on the document."""
    lost_original: DerivativeRow | None = None
    """The row of an original that could not be read. It is invalidated unless it has changed since."""

    @property
    def is_original_missing(self) -> bool:
        return not self.row.lane and self.row.reason_code is ReasonCode.ORIGINAL_MISSING

    @property
    def outcome(self) -> str:
        """The key under which summaries count this result."""
        if self.row.attempts:
            return "deferred"
        if self.is_worse:
            return "kept-previous"
        if self.is_original_missing:
            return "original-missing"
        if self.row.status is Status.PENDING:
            return f"queued-{self.row.lane}"
        is_truncated = self.row.status is Status.SUCCESS and Flag.TRUNCATED in self.row.flags
        return Flag.TRUNCATED.value if is_truncated else self.row.status.value


type SubmitResults = Callable[[list[Result]], None]
"""Queues the results of one document for the next commit. Thread-safe."""


def apply_route(writer: ArtifactWriter, row: DerivativeRow, route: Route) -> Result:
    """Store the derivative of `route`, and move `row` to the next lane with its queue time unchanged."""
    if route.derivative:
        result = store_derivative(writer, row, route.derivative, route.producer_version)
    else:
        result = Result(row.to_unqueued())
    if not route.lane:
        return result
    priority = row.priority if route.priority is None else route.priority
    queued_row = replace(result.row, queued_at=row.queued_at).to_queued(route.lane, priority)
    return replace(result, row=queued_row, force_ocr=route.force_ocr)


def store_derivative(
    writer: ArtifactWriter, old_row: DerivativeRow, derivative: Derivative, producer_version: str
) -> Result:
    """Write `derivative`, unless it failed or is empty and `old_row` has a successful result."""
    had_succeeded = old_row.status is Status.SUCCESS
    if had_succeeded and (regression := _describe_regression(old_row, derivative)):
        reason = _sanitize_reason(f"kept the previous result, as {derivative.producer} gave {regression}")
        return Result(
            replace(old_row.to_unqueued(), producer_version=producer_version, reason=reason), is_worse=True
        )
    row = DerivativeRow(
        old_row.sha1,
        old_row.asset,
        derivative.status,
        derivative.producer,
        producer_version,
        reason=_sanitize_reason(derivative.reason),
        flags=derivative.flags,
        figures=derivative.figures or None,
        previous=old_row.previous,
    )
    if (content := derivative.content) is None:
        return Result(row)
    row = replace(row, size=len(content), checksum=compute_checksum(content))
    if row.asset not in STORED_ASSETS:
        return Result(row, json=content.decode())
    row = replace(row, key=writer.choose_key(row))
    is_completed_by_ocr = Flag.NEEDS_OCR in old_row.flags and old_row.producer_version == producer_version
    has_new_producer = old_row.producer != row.producer and not is_completed_by_ocr
    if had_succeeded and (has_new_producer or old_row.key != row.key):
        marker = {ROUTINE: True} if is_routine_upgrade(old_row) else {}
        row = replace(row, previous=old_row.get_result_fields() | marker)
        writer.keep_previous_version(old_row, row)
    writer.write_derivative(row, content)
    return Result(row, excerpt=build_excerpt(row.asset, content))


def defer_row(row: DerivativeRow, reason: str) -> Result:
    """Leave `row` in its lane, to be retried after a delay that quadruples with each attempt."""
    delay_s = compute_backoff_s(2 * row.attempts, INITIAL_DEFERRAL_S, _MAX_DEFERRAL_S)
    not_before = utc_now() + timedelta(seconds=delay_s)
    reason = _sanitize_reason(reason)
    return Result(
        replace(row, attempts=row.attempts + 1, not_before=not_before, lease_id=None, reason=reason)
    )


def defer_document(installation: Installation, rows: Iterable[DerivativeRow], outage: Outage) -> list[Result]:
    """Defer the `rows` of a document that cannot be read or stored, so that it does not block its lane.

    Raise if the outage affects every document.
    """
    if isinstance(outage, CatalogUnavailable | WorkersUnavailable):
        raise outage
    check_store(installation)
    return [defer_row(row, str(outage)) for row in rows]


def mark_original_missing(document: Document, rows: Iterable[DerivativeRow]) -> list[Result]:
    """Take `rows` out of the queue, and invalidate the original so that the next upload of it is stored."""
    original = document.get_derivative(Asset.PDF)
    unqueued_rows = (row.to_invalidated("") if row.asset is Asset.PDF else row.to_unqueued() for row in rows)
    return [
        Result(replace(row, reason=originals.MISSING), lost_original=None if original.lane else original)
        for row in unqueued_rows
    ]


def _describe_regression(old_row: DerivativeRow, derivative: Derivative) -> str:
    """Return why `derivative` is worse than the successful `old_row`, or an empty string."""
    if derivative.status is not Status.SUCCESS:
        return f"{derivative.status}: {derivative.reason}"
    content = derivative.content or b""
    had_words = (old_row.figures or {}).get("words", (old_row.size or 0) > len(content))
    return "an empty result" if had_words and not content.strip() else ""


def _sanitize_reason(reason: str) -> str:
    """Truncate `reason` and remove NUL characters, which PostgreSQL rejects."""
    return reason[:_MAX_REASON_LENGTH].replace("\0", "")
