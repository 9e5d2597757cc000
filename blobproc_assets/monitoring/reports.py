"""The reports of `status` and `show`, as JSON-compatible data for the CLI and the receiver."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from typing import Any

from blobproc_assets.bibliography.file_names import get_file_name
from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.counters import count_by_asset, get_totals
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.catalog.enabled_assets import load_enabled_assets
from blobproc_assets.catalog.rows import ABSENT, Document, describe_absence
from blobproc_assets.catalog.schema.core import counters
from blobproc_assets.catalog.search.records import load_records
from blobproc_assets.catalog.status_queries import classify_rows
from blobproc_assets.catalog.takedowns import list_pending_takedowns
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.search_backfill import ensure_indexed
from blobproc_assets.models import Asset, Capture, Lane, Sha1, Status
from blobproc_assets.monitoring.diagnosis import Diagnoser
from blobproc_assets.monitoring.identifiers import NoSuchDocument, resolve_identifier
from blobproc_assets.pipeline import lane_state
from blobproc_assets.store.layout import STORED_ASSETS, Layout

_NO_DIAGNOSIS = dict.fromkeys(("state", "waiting", "remedy"))


def get_status(installation: Installation) -> dict[str, Any]:
    catalog = installation.catalog
    by_status, queued_totals = count_by_asset(catalog, "status"), get_totals(catalog, "lane", "asset")
    block_reasons = lane_state.BLOCK_REASONS.load_all(catalog, max_age_s=120)
    flag_counts: Counter[str] = Counter()
    for flags, count in count_by_asset(catalog, "flags")[Asset.TEXT].items():
        flag_counts.update(dict.fromkeys(flags.split(","), count))
    document_count, enabled_assets = sum(by_status[Asset.PDF].values()), load_enabled_assets(catalog)
    absent_counts = {asset: document_count - sum(by_status[asset].values()) for asset in enabled_assets}
    return {
        "documents": document_count,
        "spooled": installation.spool.count_files(timeout_s=1),
        "derivatives": by_status,
        "disabled": [asset for asset in Asset if asset not in enabled_assets],
        ABSENT: {asset: count for asset, count in absent_counts.items() if count},
        "flags": flag_counts,
        "producers": count_by_asset(catalog, "producer", Status.SUCCESS),
        # Count each document once, by using the asset with the most queued rows.
        "queued": {
            lane: max(
                (total.documents for (name, _), total in queued_totals.items() if name == lane), default=0
            )
            for lane in Lane
        },
        "waiting": block_reasons
        | {name: pause.reason for name, pause in lane_state.load_pauses(catalog).items()},
        "pending_takedowns": [pending.sha1 for pending in list_pending_takedowns(catalog)],
    }


def look_up_document(installation: Installation, identifier: str) -> dict[str, Any]:
    """Describe the document that `resolve_identifier` finds."""
    sha1, *earlier_sha1s = resolve_identifier(installation, identifier)
    with suppress(Outage):  # the other fields do not need the store
        ensure_indexed(installation, [sha1])
    if not (record := describe_document(installation, sha1)):
        raise NoSuchDocument(f"{sha1} was forgotten during the lookup")
    return record | {"earlier_at_url": earlier_sha1s}


def describe_document(installation: Installation, sha1: Sha1) -> dict[str, Any] | None:
    catalog = installation.catalog
    if not (document := derivatives.load_document(catalog, sha1)):
        return None
    diagnoses = _diagnose_derivatives(catalog, document)
    contents_by_asset = {
        asset: derivatives.load_contents(catalog, asset, [sha1])
        for asset in Asset
        if asset not in STORED_ASSETS
    }
    captures = documents.load_captures(catalog, [sha1])[sha1]
    return {
        "sha1": sha1,
        "file_name": get_file_name(captures),
        "bibliographic_record": asdict(load_records(catalog, [sha1])[sha1]),
        "size": document.size,
        "source": document.source,
        "received_at": document.received_at.isoformat(timespec="seconds"),
        "flags": sorted(document.flags),
        "captures": list(map(_describe_capture, captures)),
        "derivatives": {
            asset: _describe_derivative(installation.layout, document, asset)
            | diagnoses.get(asset, _NO_DIAGNOSIS)
            for asset in Asset
        },
        **{asset: json.loads(contents.get(sha1, "null")) for asset, contents in contents_by_asset.items()},
    }


def _diagnose_derivatives(catalog: Catalog, document: Document) -> dict[Asset, dict[str, str | None]]:
    rows, diagnoser = document.derivatives.values(), Diagnoser(catalog)
    diagnoses: dict[Asset, dict[str, str | None]] = {}
    for row, state in zip(rows, classify_rows(catalog, rows), strict=True):
        # A success is queued again for a rerun, or for the OCR of some pages.
        is_waiting = state is DerivativeState.WAITING or (state is DerivativeState.SUCCESS and row.lane)
        reason, remedy = diagnoser.diagnose_wait(row) if is_waiting else diagnoser.diagnose_row(row, state)
        wait_reason = reason if is_waiting else None
        diagnoses[row.asset] = {"state": state, "waiting": wait_reason, "remedy": remedy or None}
    return diagnoses


def _describe_capture(capture: Capture) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(capture).items() if value is not None and value != ""}
    return {"url": capture.url} | fields | {"captured_at": capture.captured_at.isoformat(timespec="seconds")}


def _describe_derivative(layout: Layout, document: Document, asset: Asset) -> dict[str, Any]:
    row, is_absent = document.get_derivative(asset), asset not in document.derivatives
    return {
        "status": ABSENT if is_absent else row.status,
        "producer": row.producer or None,
        "bucket": row.key and layout.locate(row.asset, row.sha1).bucket,
        "key": row.key,
        "size": row.size,
        "reason": describe_absence(asset) if is_absent else row.reason or None,
        "figures": row.figures or {},
        "queued_in": row.lane,
        "previous_producer": row.previous and row.previous["producer"],
        "updated_at": row.updated_at.isoformat(timespec="seconds"),
    }


def count_by_source(catalog: Catalog, since: date | None = None, until: date | None = None) -> dict[str, Any]:
    def create_totals() -> dict[str, Any]:
        return {"documents": 0, "bytes": 0, "derivatives": {asset: defaultdict(int) for asset in Asset}}

    overall = create_totals()
    sources: dict[str, dict[str, Any]] = defaultdict(create_totals)
    is_in_range = counters.c.day.between(since or date.min, until or date.max)
    for (source, asset, status), total in get_totals(
        catalog, "source", "asset", "status", where=is_in_range
    ).items():
        for totals in (overall, sources[source]):
            totals["derivatives"][asset][status] += total.documents
            if asset == Asset.PDF:
                totals["documents"] += total.documents
                totals["bytes"] += total.original_bytes
    return overall | {"sources": sources}
