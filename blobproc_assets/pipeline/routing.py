"""Pure functions that decide what a lane stores for a derivative, and which lane gets it next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.derive.producers import get_producer_version
from blobproc_assets.models import (
    GROBID_PRODUCER_PREFIX,
    PDF_TYPE,
    Asset,
    Derivative,
    Flag,
    Lane,
    Priority,
    Status,
)
from blobproc_assets.settings.grobid import GrobidSettings

TEXT_BASED_ASSETS = frozenset({Asset.TEXT, Asset.TEI, Asset.METADATA, Asset.WEBLINKS, Asset.MARKDOWN})
"""The assets that OCR changes."""

type GrobidMode = str | None
"""The value of `grobid.mode`, or None if no GROBID host is configured."""


@dataclass(frozen=True, slots=True)
class Route:
    """The next step for one derivative row."""

    derivative: Derivative | None = None
    """The result to store. None keeps the row's current result."""
    producer_version: str = ""
    """The producer version to record as the last one attempted."""
    lane: Lane | None = None
    """The next lane. None takes the row out of the queue."""
    priority: int | None = None
    """The priority in `lane`. None keeps the row's priority."""
    force_ocr: bool = False


def get_configured_mode(grobid: GrobidSettings) -> GrobidMode:
    return grobid.mode if grobid.host else None


def is_pdf(metadata: Derivative | DerivativeRow) -> bool:
    return (metadata.figures or {}).get("media_type") == PDF_TYPE


def uses_ocr(document: Document) -> bool:
    return document.force_ocr or Flag.OCR in document.flags


def get_upgrade_priority(confidence: float) -> int:
    """Rank the upgrade of built-in TEI after all reruns, with the lowest `confidence` (0 to 1) first."""
    return Priority.RERUN + 1 + int(98 * confidence)


def is_routine_upgrade(row: DerivativeRow) -> bool:
    """Return True if `row` was queued with `get_upgrade_priority`, and not by an operator."""
    return row.priority > Priority.RERUN


def select_assets_to_parse(
    leased_rows: Mapping[Asset, DerivativeRow], lane: Lane, mode: GrobidMode
) -> frozenset[Asset]:
    """Return the assets that `route_parse_result` needs in order to route `leased_rows`."""
    assets = set(leased_rows)
    if mode and (tei := leased_rows.get(Asset.TEI)):
        assets.add(Asset.METADATA)  # has the media type
        if _is_reserved_for_grobid(tei, lane, mode):
            assets.remove(Asset.TEI)
    if assets & TEXT_BASED_ASSETS:
        assets.add(Asset.TEXT)  # has the `needs-ocr` flag, and costs no extra parse
    return frozenset(assets)


def route_parse_result(
    row: DerivativeRow, parsed: Mapping[Asset, Derivative], lane: Lane, mode: GrobidMode
) -> Route:
    """Route `row` after the local or the OCR lane has produced the derivatives in `parsed`."""
    if row.asset is Asset.TEI:
        has_grobid_tei = row.status is Status.SUCCESS and row.producer.startswith(GROBID_PRODUCER_PREFIX)
        if has_grobid_tei and not mode:
            return Route()  # built-in TEI never replaces GROBID's
        if has_grobid_tei or _is_reserved_for_grobid(row, lane, mode):
            return _route_grobid_tei(parsed, lane)
    derivative = parsed[row.asset]
    producer_version = get_producer_version(row.asset, derivative.producer)
    is_upgradable_tei = row.asset is Asset.TEI and bool(mode)
    if is_upgradable_tei and _is_grobid_input(parsed, lane):
        priority = get_upgrade_priority(derivative.figures.get("confidence", 0))
        return Route(derivative, producer_version, Lane.GROBID, priority)
    if row.asset in TEXT_BASED_ASSETS and _needs_ocr(parsed, lane):
        return Route(
            replace(derivative, flags=derivative.flags | {Flag.NEEDS_OCR}), producer_version, Lane.OCR
        )
    if is_upgradable_tei and derivative.status is not Status.SUCCESS:
        # With the text's producer version, a GROBID upgrade does not outdate this failure.
        return Route(derivative, get_producer_version(Asset.TEXT, derivative.producer))
    return Route(derivative, producer_version)


def route_grobid_result(document: Document, tei: Derivative) -> Route:
    """Route the TEI row of `document` after GROBID's final response."""
    if tei.status is not Status.NEEDS_OCR or document.get_derivative(Asset.TEI).status is Status.SUCCESS:
        return Route(tei, tei.producer)
    if uses_ocr(document):
        return Route(replace(tei, status=Status.EMPTY_PDF), tei.producer)
    # GROBID found no text where the parser found some, so OCR must read every page.
    return Route(tei, tei.producer, Lane.OCR, force_ocr=True)


def choose_rerun_lane(asset: Asset, mode: GrobidMode) -> Lane:
    """Return the lane whose producer defines the current version of `asset`."""
    return Lane.GROBID if asset is Asset.TEI and mode else Lane.LOCAL


def choose_retry_lane(document: Document, asset: Asset, mode: GrobidMode) -> Lane:
    """Return the lane in which to redo `asset`, skipping lanes whose routing decision is already known."""
    if asset is Asset.TEI and mode:
        has_text = document.get_derivative(Asset.TEXT).status is Status.SUCCESS
        is_readable_pdf = has_text and is_pdf(document.get_derivative(Asset.METADATA))
        if document.get_derivative(asset).status is Status.SUCCESS or (mode == "only" and is_readable_pdf):
            return Lane.GROBID
    return Lane.OCR if asset in TEXT_BASED_ASSETS and uses_ocr(document) else Lane.LOCAL


def _is_reserved_for_grobid(tei: DerivativeRow, lane: Lane, mode: GrobidMode) -> bool:
    """Return True if `lane` must not produce built-in TEI for the row `tei`."""
    return mode == "only" or (bool(mode) and tei.status is Status.SUCCESS and lane is not Lane.OCR)


def _route_grobid_tei(parsed: Mapping[Asset, Derivative], lane: Lane) -> Route:
    """Send a readable PDF to GROBID. For any other document, record why it has no TEI."""
    if _is_grobid_input(parsed, lane):
        return Route(lane=Lane.GROBID)
    text, metadata = parsed[Asset.TEXT], parsed[Asset.METADATA]
    if text.status is not Status.SUCCESS:
        status, reason = text.status, text.reason
    elif metadata.status is not Status.SUCCESS:
        status, reason = metadata.status, metadata.reason
    elif is_pdf(metadata):
        status, reason = Status.EMPTY_PDF, "OCR found no text"
    else:
        status, reason = Status.NOT_PDF, "GROBID reads only PDFs"
    failure = Derivative(Asset.TEI, status, text.producer, reason=reason)
    next_lane = Lane.OCR if _needs_ocr(parsed, lane) else None
    return Route(failure, get_producer_version(Asset.TEXT, text.producer), next_lane)


def _needs_ocr(parsed: Mapping[Asset, Derivative], lane: Lane) -> bool:
    return lane is not Lane.OCR and Flag.NEEDS_OCR in parsed[Asset.TEXT].flags


def _is_grobid_input(parsed: Mapping[Asset, Derivative], lane: Lane) -> bool:
    text = parsed[Asset.TEXT]
    if text.status is not Status.SUCCESS:
        return False
    return bool(text.searchable_pdf) if lane is Lane.OCR else is_pdf(parsed[Asset.METADATA])
