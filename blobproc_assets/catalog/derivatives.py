"""Loads documents with their derivative rows. All edits go through `DocumentEditor`, which counts them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched

import sqlalchemy as sa

from blobproc_assets.bibliography.record import BibliographicRecord
from blobproc_assets.catalog import change_log, weblink_queue
from blobproc_assets.catalog.counters import CounterDeltas, get_totals
from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.listing import facets
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.schema.core import captures, contents, counters, derivatives, documents
from blobproc_assets.catalog.search import records
from blobproc_assets.models import Asset, Capture, Sha1, Status

_EMPTY_EXCERPTS: dict[Asset, records.Excerpt] = {Asset.TEI: BibliographicRecord(), Asset.TEXT: ""}


def load_documents(catalog: Catalog, sha1s: Iterable[Sha1]) -> Iterator[Document]:
    """Yield the documents of `sha1s` in the given order, skipping unknown SHA1s."""
    for batch in batched(sha1s, 200):
        with catalog.connect() as connection:
            documents_by_sha1 = _select_documents(connection, batch)
            for sha1, pointers in _select_pointers(connection, documents_by_sha1).items():
                documents_by_sha1[sha1] = replace(documents_by_sha1[sha1], pointers=pointers)
        yield from (documents_by_sha1[sha1] for sha1 in batch if sha1 in documents_by_sha1)


def load_document(catalog: Catalog, sha1: Sha1) -> Document | None:
    return next(load_documents(catalog, [sha1]), None)


def sample_stored_rows(catalog: Catalog, asset: Asset | None = None) -> list[DerivativeRow]:
    """Return up to 20 rows that have an object in the store, optionally of one `asset` only."""
    successes = counters.c.status == Status.SUCCESS
    query = sa.select(derivatives).where(derivatives.c.key.is_not(None)).limit(20)
    if asset:
        successes, query = successes & (counters.c.asset == asset), query.where(derivatives.c.asset == asset)
    if not get_totals(catalog, where=successes):  # otherwise the query would scan a whole backlog
        return []
    with catalog.connect() as connection:
        return list(map(DerivativeRow.from_row, connection.execute(query)))


def load_contents(catalog: Catalog, asset: Asset, sha1s: Collection[Sha1]) -> dict[Sha1, str]:
    """Return the JSON by SHA1 of an `asset` that is stored in the catalog, not in the store."""
    query = sa.select(contents.c.sha1, contents.c.json).where(
        contents.c.asset == asset, contents.c.sha1.in_(sha1s)
    )
    with catalog.connect() as connection:
        return {row.sha1: row.json for row in connection.execute(query)}


def _select_documents(
    connection: sa.Connection, sha1s: Collection[Sha1], lock: bool = False
) -> dict[Sha1, Document]:
    query = sa.select(documents).where(documents.c.sha1.in_(sha1s)).order_by(documents.c.sha1)
    mappings = connection.execute(query.with_for_update() if lock else query).mappings().all()
    rows_by_sha1: dict[Sha1, dict[Asset, DerivativeRow]] = defaultdict(dict)
    derivative_query = sa.select(derivatives).where(derivatives.c.sha1.in_(sha1s))
    for row in map(DerivativeRow.from_row, connection.execute(derivative_query).all()):
        rows_by_sha1[row.sha1][row.asset] = row
    return {
        values["sha1"]: Document(**values, derivatives=rows_by_sha1[values["sha1"]]) for values in mappings
    }


def _select_pointers(connection: sa.Connection, sha1s: Collection[Sha1]) -> dict[Sha1, list[Capture]]:
    columns = (captures.c.source, captures.c.warc, captures.c.warc_offset, captures.c.warc_length)
    query = sa.select(captures.c.sha1, *columns).where(captures.c.sha1.in_(sha1s), captures.c.holds_original)
    pointers: dict[Sha1, list[Capture]] = defaultdict(list)
    for sha1, source, warc, offset, length in connection.execute(query):
        pointers[sha1].append(
            Capture(source, warc=warc, warc_offset=offset, warc_length=length, holds_original=True)
        )
    return pointers


class DocumentEditor:
    """Buffers changes to a batch of documents. Locking a `documents` row also guards its dependent rows."""

    def __init__(self, connection: sa.Connection, sha1s: Collection[Sha1]) -> None:
        self.connection = connection
        self.documents = _select_documents(connection, sha1s, lock=True)
        self._initial_documents = dict(self.documents)
        self._rows: dict[tuple[Sha1, Asset], DerivativeRow] = {}
        self._contents: dict[tuple[Sha1, Asset], str] = {}
        self._excerpts: dict[Sha1, dict[Asset, records.Excerpt]] = {}
        self._counter_deltas = CounterDeltas()

    def put(
        self, row: DerivativeRow, json: str | None = None, excerpt: records.Excerpt | None = None
    ) -> None:
        """Replace a row. Pass the `excerpt` of a new text or TEI, so that the search index follows it."""
        self._rows[row.sha1, row.asset] = row
        if json is not None:
            self._contents[row.sha1, row.asset] = json
        if row.asset in _EMPTY_EXCERPTS and self._has_new_result(row):
            self.reindex(row.sha1, row.asset, excerpt if row.key else _EMPTY_EXCERPTS[row.asset])
        elif row.asset is Asset.METADATA and self._has_new_result(row):
            self.reindex(row.sha1)

    def reindex(self, sha1: Sha1, asset: Asset | None = None, excerpt: records.Excerpt | None = None) -> None:
        """Rebuild the document's record and index entry, with a new `excerpt` of `asset` if one is given."""
        excerpts = self._excerpts.setdefault(sha1, {})
        if asset and excerpt is not None:
            excerpts[asset] = excerpt

    def update_document(self, sha1: Sha1, **values: str | int | bool) -> None:
        self.connection.execute(sa.update(documents).where(documents.c.sha1 == sha1).values(values))
        old_document = self.documents[sha1]
        self.documents[sha1] = replace(old_document, **values)  # type: ignore[arg-type]
        if (old_document.size, old_document.truncated) != (
            self.documents[sha1].size,
            self.documents[sha1].truncated,
        ):
            change_log.record_updates(self.connection, [(sha1, Asset.PDF)])
        for row in old_document.derivatives.values():
            self._counter_deltas.add(old_document, row, -1)
            self._counter_deltas.add(self.documents[sha1], row, +1)

    def delete(self, sha1: Sha1) -> None:
        document = self.documents.pop(sha1)
        for row in document.derivatives.values():
            self._counter_deltas.add(document, row, -1)
        for table in (documents, derivatives, contents):
            self.connection.execute(sa.delete(table).where(table.c.sha1 == sha1))
        records.delete_record(self.connection, sha1)

    def write(self) -> None:
        for row in self._rows.values():
            document = self.documents[row.sha1]
            if old_row := document.derivatives.get(row.asset):
                self._counter_deltas.add(document, old_row, -1)
            self._counter_deltas.add(document, row, +1)
        self._upsert_rows(derivatives, [row.to_row() for row in self._rows.values()])
        self._upsert_rows(
            contents,
            [{"sha1": sha1, "asset": asset, "json": json} for (sha1, asset), json in self._contents.items()],
        )
        if self._excerpts:
            records.write_records(
                self.connection, {sha1: self._build_update(sha1) for sha1 in self._excerpts}
            )
        change_log.record_updates(
            self.connection, (key for key, row in self._rows.items() if self._has_new_result(row))
        )
        weblink_queue.mark_unread(self.connection, self._contents)
        self._update_facets()
        self._counter_deltas.write(self.connection)

    def _update_facets(self) -> None:
        new_documents = dict(self.documents)
        for (sha1, asset), row in self._rows.items():
            document = new_documents[sha1]
            new_documents[sha1] = replace(document, derivatives={**document.derivatives, asset: row})
        facets.update_documents(self.connection, self._initial_documents.values(), new_documents.values())

    def _build_update(self, sha1: Sha1) -> records.RecordUpdate:
        metadata = self._rows.get((sha1, Asset.METADATA)) or self.documents[sha1].get_derivative(
            Asset.METADATA
        )
        return records.RecordUpdate((metadata.figures or {}).get("title", ""), self._excerpts[sha1])

    def _has_new_result(self, row: DerivativeRow) -> bool:
        """Return False if only the queue state of `row` differs from the stored row."""
        old_row = self.documents[row.sha1].get_derivative(row.asset)
        if old_row.status is row.status is Status.PENDING:
            return False
        return (old_row.status, old_row.checksum, old_row.updated_at) != (
            row.status,
            row.checksum,
            row.updated_at,
        )

    def _upsert_rows(self, table: sa.Table, rows: list[dict[str, object]]) -> None:
        if rows:
            insert = build_upsert(self.connection, table)
            changes = {
                column.key: insert.excluded[column.key] for column in table.c if not column.primary_key
            }
            self.connection.execute(insert.on_conflict_do_update(list(table.primary_key), set_=changes), rows)


@contextmanager
def edit_documents(catalog: Catalog, sha1s: Collection[Sha1]) -> Iterator[DocumentEditor]:
    with catalog.begin() as connection:
        editor = DocumentEditor(connection, sha1s)
        yield editor
        editor.write()
