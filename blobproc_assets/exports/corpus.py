"""Reads the archive's documents as export records, for every output format."""

import gc
import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from pydantic_core import to_json

from blobproc_assets.bibliography.record import BibliographicRecord
from blobproc_assets.catalog import change_log, derivatives, export_scan
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.export_scan import ExportFilter, ExportRow, ScanCursor
from blobproc_assets.catalog.location import check_catalog
from blobproc_assets.catalog.search.records import load_records
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.exports.columns import (
    COLUMNS,
    DEFAULT_COLUMNS,
    DocumentData,
    ExportRecord,
    Source,
    get_sources,
)
from blobproc_assets.exports.filters import Omission, find_omission, format_filter
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.search_backfill import continue_backfill
from blobproc_assets.models import Asset, Sha1

log = logging.getLogger(__name__)

_IDENTITY = StateNamespace("identity", str)
_RECORDS_PER_BATCH = 200
_EMPTY_RECORD = BibliographicRecord()
_SCHEMA_VERSION = 2
"""Increment when a column's type or value changes, so that existing files are rewritten."""


@dataclass(frozen=True, slots=True)
class CorpusPart:
    """A range of consecutively received documents, exported as one file."""

    name: str
    first: ScanCursor
    last: ScanCursor
    fingerprint: str
    document_count: int


class ExportCancelled(Exception):
    """The stop event was set. The previous export is unchanged."""


class Corpus:
    def __init__(
        self,
        installation: Installation,
        criteria: ExportFilter,
        on_read: Callable[[int], object] = lambda _: None,
        *,
        columns: Sequence[str] = DEFAULT_COLUMNS,
        mean_part_documents: int = 2**14,
        documents_per_query: int = export_scan.DOCUMENTS_PER_QUERY,
    ) -> None:
        # An export mirrors the catalog, so a stale catalog would undo it.
        check_catalog(installation.settings, installation.catalog)
        if criteria.min_confidence or "title" in columns or Source.RECORD in get_sources(columns):
            continue_backfill(installation)  # an upgraded archive has no records yet
        # A later --changed-since with a time before this call must not skip a change that is still in flight.
        change_log.wait_for_commits(installation.catalog)
        self.settings, self.columns, self._sources = installation.settings, columns, get_sources(columns)
        self._installation, self._criteria, self._on_read = installation, criteria, on_read
        self._mean_part_documents, self._documents_per_query = mean_part_documents, documents_per_query
        self.missing_counts = Counter(text_missing=0)
        """By asset, the objects read so far that the catalog lists but the store lacks."""
        self.counts = Counter(dict.fromkeys(("documents", "without_url", *map(str, Omission)), 0))
        """The counts of the scan so far. An export scans the whole corpus once."""

    @property
    def scope(self) -> str:
        return f"catalog {_get_archive_id(self._installation.catalog)} with {format_filter(self._criteria)}"

    def iter_parts(self) -> Iterator[CorpusPart]:
        """Yield the parts of the corpus, reading only the catalog.

        Part boundaries depend on SHA1 values, not on counts. An added, changed or forgotten document
        therefore changes only its own part.
        """
        seed = to_json((_SCHEMA_VERSION, self.columns))
        name, digest, document_count = "part-0", hashlib.sha1(seed), 0
        first = last = None
        for row in self._iter_rows():
            if int(row.sha1, 16) % self._mean_part_documents == 0:
                if first and last:
                    yield CorpusPart(name, first, last, digest.hexdigest(), document_count)
                name = f"part-{row.received_at:%Y%m%dT%H%M%S}-{row.sha1[:12]}"
                first, digest, document_count = None, hashlib.sha1(seed), 0
            first, last = first or row.cursor, row.cursor
            digest.update(to_json(tuple(row)))
            document_count += 1
        if first and last:
            yield CorpusPart(name, first, last, digest.hexdigest(), document_count)

    def iter_records(self, part: CorpusPart | None = None) -> Iterator[ExportRecord]:
        """Yield the records of `part`, or by default of the whole corpus."""
        getters = [(name, COLUMNS[name].get_value) for name in self.columns]
        for batch in batched(self._iter_rows(part), _RECORDS_PER_BATCH):
            for data in self._read_documents(batch):
                yield {name: get_value(data) for name, get_value in getters}
            self._on_read(len(batch))
            gc.collect(0)  # finished queries are reference cycles, too few to trigger a collection

    def _iter_rows(self, part: CorpusPart | None = None) -> Iterator[ExportRow]:
        first, last = (part.first, part.last) if part else (None, None)
        for rows in export_scan.scan_rows(
            self._installation.catalog, self._criteria, first, last, self._documents_per_query
        ):
            if self._installation.stopping.is_set():
                raise ExportCancelled
            for row in rows:
                omission = None if self._criteria.includes_empty else find_omission(row)
                if not part:
                    self._count_row(row, omission)
                if not omission:
                    yield row

    def _count_row(self, row: ExportRow, omission: Omission | None) -> None:
        if omission:
            self.counts[omission.value] += 1
            return
        self.counts["documents"] += 1
        self.counts["without_url"] += not row.url_count
        if Source.MARKDOWN in self._sources:
            self.counts["without_markdown"] += not row.markdown_key

    def _read_documents(self, batch: Sequence[ExportRow]) -> Iterator[DocumentData]:
        catalog, sha1s, sources = self._installation.catalog, [row.sha1 for row in batch], self._sources
        captures = export_scan.load_captures(catalog, sha1s) if Source.CAPTURES in sources else {}
        records = load_records(catalog, sha1s) if Source.RECORD in sources else {}
        metadata = (
            derivatives.load_contents(catalog, Asset.METADATA, sha1s) if Source.METADATA in sources else {}
        )
        objects = (
            self._iter_objects(asset, sha1s, keys if source in sources else [None] * len(batch))
            for source, asset, keys in (
                (Source.TEXT, Asset.TEXT, [row.text_key for row in batch]),
                (Source.MARKDOWN, Asset.MARKDOWN, [row.markdown_key for row in batch]),
                (Source.TEI, Asset.TEI, [row.tei_key for row in batch]),
            )
        )
        for row, text, markdown, tei in zip(batch, *objects, strict=True):
            record = records.get(row.sha1, _EMPTY_RECORD)
            yield DocumentData(
                row, captures.get(row.sha1, ()), record, metadata.get(row.sha1), text, markdown, tei
            )

    def _iter_objects(
        self, asset: Asset, sha1s: Sequence[Sha1], keys: Sequence[str | None]
    ) -> Iterator[str | None]:
        """Yield the decoded object of each document, or None where it has no key."""
        locate = self._installation.layout.locate
        contents = self._installation.store.get_many(
            [locate(asset, sha1, stored_key=key) for sha1, key in zip(sha1s, keys, strict=True) if key]
        )
        for sha1, key in zip(sha1s, keys, strict=True):
            data = next(contents) if key else None
            if data is None and key:
                self.missing_counts[f"{asset}_missing"] += 1
                log.warning(f"the {asset} of {sha1} is missing from the store; run `blobproc verify`")
            yield None if data is None else data.decode(errors="replace")


def _get_archive_id(catalog: Catalog) -> str:
    """Return an id derived from the catalog's first URL, and stored so that it survives a move."""
    if not (name := _IDENTITY.load(catalog, "name")):
        name = hashlib.sha1(str(catalog.url).encode()).hexdigest()[:8]
        _IDENTITY.save(catalog, "name", name)
    return name
