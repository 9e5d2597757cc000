"""Reads stored objects back, and requeues those that are missing or altered."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import batched, islice, takewhile

from blobproc_assets.catalog import derivatives, takedowns
from blobproc_assets.catalog.bounded_queries import sample_selection
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.selection import Selection, count_selection, iter_selection
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.documents import originals, takedown
from blobproc_assets.errors import InputError, StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import retries
from blobproc_assets.models import Asset, Sha1, Status
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import STORED_ASSETS, Location

WRONG_STORE_THRESHOLD = 500
"""If this many objects are damaged before any is intact, the store is probably the wrong one."""
_MAX_LISTED_OBJECTS = 100
_MIN_THREAD_COUNT = 4  # hashing releases the GIL, so a local store gains from threads too


@dataclass(frozen=True, slots=True)
class DamagedObject:
    sha1: Sha1
    asset: str
    object: str
    fault: str
    """`missing`, `altered`, or `lost` for an original that was already recorded as missing."""
    is_recoverable: bool


@dataclass
class VerificationReport:
    checked: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    queued: Counter[str] = field(default_factory=Counter)
    """Counts of requeued rows by asset."""
    lost_originals: int = 0
    without_original: int = 0
    """The number of damaged derivatives that stay pending until their document is sent again."""
    damaged_objects: list[DamagedObject] = field(default_factory=list)
    """The first `_MAX_LISTED_OBJECTS` damaged objects."""

    @property
    def unrecoverable_summary(self) -> str:
        """The counts of unrecoverable objects with their remedy, or an empty string if there are none."""
        counts = {
            "originals lost": self.lost_originals,
            "derivatives with no original": self.without_original,
        }
        summary = "; ".join(f"{label}: {count:,}" for label, count in counts.items() if count)
        return summary and (
            f"{summary}. Send those documents again (`blobproc show SHA1` has their URLs), "
            "or restore their originals to the store and run `blobproc retry --status pending`"
        )

    def add_damaged_object(self, damaged_object: DamagedObject) -> None:
        self.faults[damaged_object.fault] += 1
        if damaged_object.asset == Asset.PDF:
            self.lost_originals += not damaged_object.is_recoverable
        else:
            self.without_original += not damaged_object.is_recoverable
        if len(self.damaged_objects) < _MAX_LISTED_OBJECTS:
            self.damaged_objects.append(damaged_object)


def build_selections(assets: Collection[Asset], filters: Selection) -> list[Selection]:
    """Return one selection per asset. Originals come first, as they decide what can be regenerated."""
    if catalog_assets := [asset for asset in assets if asset not in STORED_ASSETS]:
        raise InputError(
            f"cannot verify {catalog_assets[0]}, which is stored in the catalog; "
            f"choose from {', '.join(STORED_ASSETS)}"
        )
    return [replace(filters, asset=asset) for asset in STORED_ASSETS if asset in (assets or STORED_ASSETS)]


def count_expected_objects(catalog: Catalog, selections: Iterable[Selection], sample: int) -> int:
    """Return the number of objects that `verify_objects` is expected to read."""
    totals = (
        count_selection(catalog, replace(selection, statuses=[Status.SUCCESS])) for selection in selections
    )
    return sum(min(total.documents, sample or total.documents) for total in totals)


def verify_objects(
    installation: Installation,
    selections: Iterable[Selection],
    *,
    sample: int = 0,
    max_scanned: int | None = None,
    dry_run: bool = False,
    force: bool = False,
    on_checked: Callable[[], object] = lambda: None,
) -> VerificationReport:
    """Check all objects of each selection, or a random `sample` of at most `max_scanned` documents."""
    if sample < 0:
        raise InputError(f"--sample must not be negative, but is {sample}")
    catalog, report = installation.catalog, VerificationReport()

    def iter_damaged_rows(selection: Selection) -> Iterator[DerivativeRow]:
        asset = selection.asset
        sha1s = (
            sample_selection(catalog, selection, max_scanned)
            if sample
            else iter_selection(catalog, selection)
        )
        documents = derivatives.load_documents(catalog, sha1s)
        verifiable = (document for document in documents if _should_be_stored(document, asset))
        for row, damaged_object in map_in_threads(
            lambda document: _verify_object(installation, document, document.get_derivative(asset)),
            # `map_in_threads` would set this event on an error, which would then look like Ctrl-C.
            takewhile(lambda _: not installation.stopping.is_set(), islice(verifiable, sample or None)),
            max(_MIN_THREAD_COUNT, installation.store.concurrency),
        ):
            report.checked += 1
            on_checked()
            if damaged_object:
                report.add_damaged_object(damaged_object)
                if row.key:
                    yield row

    for selection in selections:
        for rows in batched(iter_damaged_rows(selection), WRONG_STORE_THRESHOLD):
            if dry_run:
                continue
            if report.faults.total() == report.checked >= WRONG_STORE_THRESHOLD and not force:
                raise StoreUnavailable(
                    f"all of the first {report.checked} objects are missing or altered, so this may be the "
                    "wrong store; check the S3 settings, or add --force to regenerate the objects"
                )
            reason = "the stored object was missing or altered"
            report.queued[selection.asset.value] += retries.invalidate_rows(installation, rows, reason)
    return report


def verify_takedowns(
    installation: Installation, sha1s: Collection[Sha1], sample: int, dry_run: bool
) -> list[str]:
    """Return the stored objects of tombstoned documents, and delete them unless `dry_run` is set.

    Non-empty `sha1s` and a non-zero `sample` limit the documents that are checked.
    """
    tombstoned_sha1s = takedowns.list_tombstoned_sha1s(installation.catalog)
    tombstoned_sha1s = sorted(set(sha1s or tombstoned_sha1s).intersection(tombstoned_sha1s))
    if 0 < sample < len(tombstoned_sha1s):
        tombstoned_sha1s = random.sample(tombstoned_sha1s, sample)
    results = map_in_threads(
        lambda sha1: (sha1, takedown.find_objects(installation, sha1)),
        tombstoned_sha1s,
        installation.store.concurrency,
    )
    locations_by_sha1 = {sha1: locations for sha1, locations in results if locations}
    for sha1 in () if dry_run else locations_by_sha1:
        takedown.forget_document(installation, sha1)
    return [str(location) for locations in locations_by_sha1.values() for location in locations]


def _should_be_stored(document: Document, asset: Asset) -> bool:
    row = document.get_derivative(asset)
    if asset is Asset.PDF and row.status is Status.PENDING and not row.lane:
        return bool(document.size)  # an adopted document whose original was never received has no size
    return bool(row.key or _is_warc_pointer(document, row)) and not row.lease_id


def _is_warc_pointer(document: Document, row: DerivativeRow) -> bool:
    """Return True if `row` is an original that was left in its WARC instead of being copied."""
    is_uncopied = row.asset is Asset.PDF and row.status is Status.SUCCESS and not row.key
    return is_uncopied and bool(document.pointers)


def _verify_object(
    installation: Installation, document: Document, row: DerivativeRow
) -> tuple[DerivativeRow, DamagedObject | None]:
    if _is_warc_pointer(document, row):
        fault = "" if originals.is_archived(installation, document) else "missing"
        name = f"{row.sha1} in {document.pointers[0].warc}"
    else:
        location = locate_object(installation.layout, row)
        fault, name = _find_fault(installation.store, location, row) if row.key else "lost", str(location)
    latest_document = fault and derivatives.load_document(installation.catalog, row.sha1)
    if (
        not latest_document or latest_document.get_derivative(row.asset) != row
    ):  # intact, or changed by a concurrent run
        return row, None
    has_original = row.asset is not Asset.PDF and document.get_derivative(Asset.PDF).status is Status.SUCCESS
    return row, DamagedObject(
        row.sha1, row.asset.value, name, fault, has_original or row.sha1 in installation.spool
    )


def _find_fault(store: Store, location: Location, row: DerivativeRow) -> str:
    """Return `missing`, `altered` or an empty string. Compare sizes if `row` has no checksum."""
    if row.checksum:
        actual, expected = originals.hash_object(store, location), row.checksum
        return "missing" if actual is None else "" if actual == expected else "altered"
    size = store.get_size(location)
    return "missing" if size is None else "" if row.size in (None, size) else "altered"
