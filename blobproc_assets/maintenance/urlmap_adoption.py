"""Registers the rows of the Go blobproc's URL map as captures."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.errors import InputError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.adoption import CURSORS, AdoptionReport, register_adopted
from blobproc_assets.models import Capture, Priority, Receipt, to_sha1

_PAGE_QUERY = """
SELECT rowid, CAST(url AS TEXT), CAST(sha1 AS TEXT), datetime(timestamp)
FROM map WHERE rowid > ? ORDER BY rowid LIMIT 500
"""
_UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)  # a constant, so that a repeated adoption adds nothing
_TIMESTAMP_RESOLUTION, _MAX_UPLOAD_DURATION = timedelta(seconds=1), timedelta(hours=1)

type _UrlMapRow = tuple[int, str | None, str | None, str | None]


def require_urlmap(path: Path) -> None:
    """Raise InputError unless `path` is a URL map. Call it before the listing, which can take days."""
    with _open_urlmap(path) as urlmap:
        urlmap.execute(_PAGE_QUERY, [0])


@contextmanager
def _open_urlmap(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as urlmap:
            urlmap.text_factory = lambda data: data.decode(errors="backslashreplace").replace("\0", "")
            yield urlmap
    except sqlite3.Error as error:
        raise InputError(
            f"cannot read {to_printable(path)} as a URL map: {error}; name the file that blobproc's "
            "--urlmap-file wrote"
        ) from None


def adopt_urls(
    installation: Installation,
    path: Path,
    report: AdoptionReport,
    source: str,
    dry_run: bool,
    on_page: Callable[[int], object],
) -> None:
    catalog, cursor_key = installation.catalog, to_printable(path.absolute())
    last_row_id = int(CURSORS.load(catalog, cursor_key) or 0)
    if not dry_run:
        registration.register_receipts(installation)
    with _open_urlmap(path) as urlmap:
        while rows := urlmap.execute(_PAGE_QUERY, [last_row_id]).fetchall():
            if installation.stopping.is_set():
                return
            receipts = [_parse_row(row, source) for row in rows]
            report.bad_urlmap_rows += receipts.count(None)
            new_receipts = _filter_new_receipts(catalog, set(filter(None, receipts)))
            report.urls += len(new_receipts)
            last_row_id = rows[-1][0]
            if not dry_run:  # a dry run has not registered the buckets' documents, so it cannot count these
                sha1s = {receipt.sha1 for receipt in new_receipts}
                report.known_only_by_url += len(sha1s) - len(list(derivatives.load_documents(catalog, sha1s)))
                register_adopted(catalog, new_receipts)
                CURSORS.save(catalog, cursor_key, last_row_id)
            on_page(len(rows))
    if not dry_run:
        CURSORS.delete(catalog, cursor_key)


def _parse_row(row: _UrlMapRow, source: str) -> Receipt | None:
    """Return None if `row` lacks a URL or a valid SHA1."""
    _, url, raw_sha1, raw_timestamp = row
    if not (url and (sha1 := to_sha1(raw_sha1 or ""))):
        return None
    captured_at = _UNKNOWN_TIME
    with suppress(ValueError):
        captured_at = datetime.fromisoformat(f"{raw_timestamp}Z")
    return Receipt(sha1, 0, Capture(source, url, captured_at), Priority.BACKFILL)


def _filter_new_receipts(catalog: Catalog, receipts: set[Receipt]) -> Sequence[Receipt]:
    """Drop the receipts of tombstoned documents, and those whose capture is already in the catalog."""
    tombstoned_sha1s = documents.find_tombstoned(catalog, {receipt.sha1 for receipt in receipts})
    capture_times = documents.load_capture_times(
        catalog, [(receipt.sha1, receipt.capture.url) for receipt in receipts]
    )

    def is_recorded(receipt: Receipt) -> bool:
        # The receiver writes to the same map, in whole seconds and at the end of the upload.
        mapped_at = receipt.capture.captured_at
        return any(
            captured_at == mapped_at
            or (
                source == "upload" and -_MAX_UPLOAD_DURATION < captured_at - mapped_at < _TIMESTAMP_RESOLUTION
            )
            for source, captured_at in capture_times.get((receipt.sha1, receipt.capture.url), ())
        )

    return [
        receipt for receipt in receipts if receipt.sha1 not in tombstoned_sha1s and not is_recorded(receipt)
    ]
