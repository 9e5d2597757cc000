"""Registers the objects that the Go blobproc or sandcrawler left in the buckets, without changing any."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, groupby, islice
from operator import attrgetter
from typing import NamedTuple

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.enabled_assets import read_enabled_assets, record_enabled_assets
from blobproc_assets.catalog.rows import DerivativeRow, ReasonCode
from blobproc_assets.catalog.search.records import Excerpt
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.derive.producers import is_builtin_tei
from blobproc_assets.documents import originals
from blobproc_assets.errors import InputError, StoreUnavailable
from blobproc_assets.grobid.identity import HostIdentity
from blobproc_assets.grobid.tei_validation import TeiSummary, summarize_tei
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.reruns import ADOPTED_PRODUCER
from blobproc_assets.models import (
    GROBID_PRODUCER_PREFIX,
    Asset,
    Capture,
    Priority,
    Receipt,
    Sha1,
    Status,
    to_sha1,
)
from blobproc_assets.pipeline.excerpts import build_excerpt, fetch_excerpt
from blobproc_assets.pipeline.writer import compute_checksum
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import STORED_ASSETS, Layout, Location
from blobproc_assets.store_binding import check_store

CURSORS = StateNamespace[str | int]("adoption", str | int)
"""The cursor of each unfinished adoption: a SHA1 for buckets, a row id for a URL map."""

_LEGACY_BUCKET = "sandcrawler"
_LEGACY_SAMPLE_SIZE = 20
# These prefix and reason strings are stored in the catalog and compared, so they must not change.
_ABSENT = f"{ReasonCode.NOT_ADOPTED}the buckets had none; send the document to have it made"
_MAX_LISTED_OBJECTS = 100
_MAX_BLANK_TEXT_BYTES = 1024  # a scan's text is a form feed for each page
_MIN_JPEG_BYTES = 100


@dataclass
class AdoptionReport:
    documents: int = 0
    """The number of documents that were new to the catalog."""
    adopted: Counter[str] = field(default_factory=Counter)
    """Object counts by asset."""
    tei_by_version: Counter[str] = field(default_factory=Counter)
    unusable: Counter[str] = field(default_factory=Counter)
    """Counts of error bodies and empty objects by asset. Their rows stay pending."""
    unusable_objects: list[dict[str, str]] = field(default_factory=list)
    """The first `_MAX_LISTED_OBJECTS` of those objects."""
    known: int = 0
    """The number of objects that already had a row in the catalog."""
    forgotten: int = 0
    other_keys: int = 0
    urls: int = 0
    known_only_by_url: int = 0
    bad_urlmap_rows: int = 0


type _AdoptedRow = tuple[DerivativeRow, Excerpt | None]


class _ListedObject(NamedTuple):
    sha1: Sha1
    asset: Asset
    size: int


def adopt_buckets(
    installation: Installation,
    report: AdoptionReport,
    source: str,
    dry_run: bool,
    on_page: Callable[[int], object],
) -> None:
    """Merge the listings of all assets in SHA1 order, so that only one page of documents is in memory."""
    catalog, store, layout = installation.catalog, installation.store, installation.layout
    _check_legacy_bucket(store, layout)
    if not dry_run:
        check_store(installation)
        record_enabled_assets(catalog, installation.settings.processing.assets)
    cursor_key = " ".join([installation.settings.s3.endpoint, *layout.buckets])
    cursor = str(CURSORS.load(catalog, cursor_key) or "")
    objects = heapq.merge(*(_list_objects(store, layout, asset, cursor, report) for asset in STORED_ASSETS))
    groups = ((sha1, list(group)) for sha1, group in groupby(objects, attrgetter("sha1")))
    for page in batched(groups, QUERY_BATCH_SIZE):
        _adopt_page(installation, dict(page), report, source, dry_run)
        if not dry_run:
            CURSORS.save(catalog, cursor_key, page[-1][0])
        on_page(len(page))
        if installation.stopping.is_set():
            return
    if not dry_run:
        CURSORS.delete(catalog, cursor_key)


def _check_legacy_bucket(store: Store, layout: Layout) -> None:
    """Raise InputError if the archive's text and TEI are in `sandcrawler`, but another bucket is configured.

    The Go blobproc ignored `s3.default_bucket`. Objects in `sandcrawler` that were copied to the configured
    bucket, or that belong to another archive on the same server, are accepted.
    """
    for asset in (Asset.TEXT, Asset.TEI):
        configured_location = _locate_legacy_object(layout, asset, "")
        if configured_location.bucket == _LEGACY_BUCKET:
            return
        prefix = configured_location.key.partition("/")[0] + "/"
        has_own_objects = bool(_sample_sha1s(store, configured_location.bucket, prefix))
        for sha1 in _sample_sha1s(store, _LEGACY_BUCKET, prefix):
            location = _locate_legacy_object(layout, asset, sha1)
            has_thumbnail = _object_exists(store, layout.locate(Asset.THUMBNAIL, sha1))
            if (has_thumbnail or not has_own_objects) and not _object_exists(store, location):
                raise InputError(
                    f"s3.default_bucket is {location.bucket!r}, but {location.key} is in {_LEGACY_BUCKET!r}, "
                    "where the Go blobproc wrote text and TEI regardless of that setting. Set "
                    f"s3.default_bucket to {_LEGACY_BUCKET!r}, or copy text/ and grobid/ to "
                    f"{location.bucket!r} first"
                )


def _sample_sha1s(store: Store, bucket: str, prefix: str) -> list[Sha1]:
    """Return the first SHA1s under `prefix`, or none if `bucket` is missing or cannot be listed."""
    with suppress(StoreUnavailable):
        listing = islice(store.list(bucket, prefix), _LEGACY_SAMPLE_SIZE)
        return [sha1 for key, _ in listing if (sha1 := _parse_sha1(key))]
    return []


def _object_exists(store: Store, location: Location) -> bool:
    with suppress(StoreUnavailable):  # the bucket may not have been created yet
        return store.get_size(location) is not None
    return False


def _parse_sha1(key: str) -> Sha1 | None:
    return to_sha1(key.rpartition("/")[2][:40])


def register_adopted(catalog: Catalog, receipts: Sequence[Receipt], rows: Sequence[_AdoptedRow] = ()) -> None:
    """Insert the documents of `receipts` with `rows`. Other assets stay unqueued until an upload."""
    rows_by_key = {(row.sha1, row.asset): (row, excerpt) for row, excerpt in rows}
    with catalog.begin() as connection:
        editor, _ = documents.insert_documents(connection, receipts)
        enabled_assets = read_enabled_assets(connection)
        for sha1, document in editor.documents.items():
            for asset in Asset:
                old_row = document.derivatives.get(asset)
                new_row, excerpt = rows_by_key.get((sha1, asset), (None, None))
                if _is_replaceable(old_row) if new_row else (not old_row and asset in enabled_assets):
                    editor.put(new_row or DerivativeRow(sha1, asset, reason=_ABSENT), excerpt=excerpt)
        editor.write()


def _locate_legacy_object(layout: Layout, asset: Asset, sha1: Sha1) -> Location:
    return layout.locate(asset, sha1, GROBID_PRODUCER_PREFIX)


def _list_objects(
    store: Store, layout: Layout, asset: Asset, after: Sha1, report: AdoptionReport
) -> Iterator[_ListedObject]:
    """Yield the objects of `asset` whose SHA1 follows `after`. Count keys of other forms in `report`."""
    start = _locate_legacy_object(layout, asset, after)
    prefix = start.key.partition("/")[0] + "/"
    for key, size in store.list(start.bucket, prefix, start.key if after else ""):
        sha1 = _parse_sha1(key)
        if sha1 and key == _locate_legacy_object(layout, asset, sha1).key:
            yield _ListedObject(sha1, asset, size)
        else:
            report.other_keys += 1


def _is_replaceable(row: DerivativeRow | None) -> bool:
    """Return True if `row` is absent or is the placeholder of an earlier adoption."""
    return not row or (not row.lane and row.reason_code is ReasonCode.NOT_ADOPTED)


def _adopt_page(
    installation: Installation,
    objects_by_sha1: Mapping[Sha1, list[_ListedObject]],
    report: AdoptionReport,
    source: str,
    dry_run: bool,
) -> None:
    catalog, store, layout = installation.catalog, installation.store, installation.layout
    tombstoned_sha1s = documents.find_tombstoned(catalog, objects_by_sha1.keys())
    existing_documents = {
        document.sha1: document for document in derivatives.load_documents(catalog, objects_by_sha1)
    }

    def get_existing_row(sha1: Sha1, asset: Asset) -> DerivativeRow | None:
        return existing_documents[sha1].derivatives.get(asset) if sha1 in existing_documents else None

    objects = [
        item for sha1, group in objects_by_sha1.items() if sha1 not in tombstoned_sha1s for item in group
    ]
    candidates = [item for item in objects if _is_replaceable(get_existing_row(item.sha1, item.asset))]
    build_row = partial(_build_row, store, layout, installation.settings.grobid)
    adopted_rows = [
        (row, excerpt)
        for row, excerpt in map_in_threads(build_row, candidates, store.concurrency)
        if not (old_row := get_existing_row(row.sha1, row.asset)) or old_row.reason != row.reason
    ]
    new_rows = [row for row, _ in adopted_rows]
    sizes = {row.sha1: row.size for row in new_rows if row.asset is Asset.PDF}
    sha1s = {row.sha1 for row in new_rows}
    if new_rows and not dry_run:
        receipts = [Receipt(sha1, sizes.get(sha1) or 0, Capture(source), Priority.BACKFILL) for sha1 in sha1s]
        register_adopted(catalog, receipts, adopted_rows)
    report.documents += len(sha1s - existing_documents.keys())
    report.forgotten += len(tombstoned_sha1s)
    report.known += len(objects) - len(new_rows)
    for row in new_rows:
        _count_row(report, layout, row)


def _count_row(report: AdoptionReport, layout: Layout, row: DerivativeRow) -> None:
    if row.status is Status.SUCCESS:
        report.adopted[row.asset.value] += 1
        if row.asset is Asset.TEI:
            report.tei_by_version[row.producer.split()[0]] += 1
        return
    report.unusable[row.asset.value] += 1
    if len(report.unusable_objects) < _MAX_LISTED_OBJECTS:
        location = str(_locate_legacy_object(layout, row.asset, row.sha1))
        report.unusable_objects.append(
            {"object": location, "reason": row.reason.removeprefix(ReasonCode.NOT_ADOPTED)}
        )


def _build_row(store: Store, layout: Layout, grobid: GrobidSettings, item: _ListedObject) -> _AdoptedRow:
    """Validate `item`, since the Go blobproc also stores GROBID's error responses and blank text."""
    sha1, asset, size = item
    location = _locate_legacy_object(layout, asset, sha1)
    row = DerivativeRow(sha1, asset, Status.SUCCESS, ADOPTED_PRODUCER, ADOPTED_PRODUCER, location.key, size)
    if not size or (asset is Asset.THUMBNAIL and size < _MIN_JPEG_BYTES):
        return _to_rejected(row, f"the stored {asset} has only {size} bytes")
    if asset is Asset.PDF:
        return replace(
            row, producer=originals.PRODUCER, producer_version=originals.PRODUCER, checksum=sha1
        ), None
    if asset in (Asset.THUMBNAIL, Asset.MARKDOWN) or (asset is Asset.TEXT and size > _MAX_BLANK_TEXT_BYTES):
        return row, fetch_excerpt(store, layout, row)
    content = store.get(location) or b""
    row = replace(row, size=len(content), checksum=compute_checksum(content))
    excerpt = build_excerpt(asset, content)
    if asset is Asset.TEXT:
        return (
            (row, excerpt)
            if content.strip()
            else _to_rejected(row, "the stored text is blank, as a scan's is")
        )
    if is_builtin_tei(content):
        return _to_rejected(row, "the stored TEI is from the built-in engine, not from GROBID")
    summary = summarize_tei(content)
    if not isinstance(summary, TeiSummary):
        return _to_rejected(row, f"the stored TEI is an error body or empty ({summary.reason})")
    version = summary.version if re.fullmatch(r"[\w.+-]{1,64}", summary.version) else "unknown"
    # The request options are unknown. With the configured ones, only another GROBID version outdates it.
    return replace(
        row,
        producer=f"{GROBID_PRODUCER_PREFIX}{version} {ADOPTED_PRODUCER}",
        producer_version=HostIdentity(version).format_base_producer(grobid),
        figures=summary.figures,
    ), excerpt


def _to_rejected(row: DerivativeRow, reason: str) -> _AdoptedRow:
    return DerivativeRow(row.sha1, row.asset, reason=ReasonCode.NOT_ADOPTED + reason), None
