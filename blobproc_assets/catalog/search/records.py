"""Reads bibliographic records, and keeps them and their index entries equal to the current derivatives."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa

from blobproc_assets.bibliography.file_names import list_file_names
from blobproc_assets.bibliography.record import BibliographicRecord
from blobproc_assets.catalog.capture_samples import load_samples
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.search import records, search_entries
from blobproc_assets.catalog.search import full_text_index
from blobproc_assets.catalog.search.terms import build_record_terms, list_terms
from blobproc_assets.models import Asset, Sha1

_FIELD_NAMES = tuple(field.name for field in fields(BibliographicRecord))
_MAX_FILE_NAMES = 20
_MAX_TITLE_LENGTH = 1000

type Excerpt = BibliographicRecord | str
"""The indexed part of a derivative: the record of a TEI, or the opening of a text."""


@dataclass(frozen=True, slots=True)
class RecordUpdate:
    metadata_title: str
    excerpts: Mapping[Asset, Excerpt]
    """An asset that is absent keeps its stored excerpt."""


def load_records(catalog: Catalog, sha1s: Collection[Sha1]) -> dict[Sha1, BibliographicRecord]:
    """Return a record for each of `sha1s`. It is empty for a document that is not processed yet."""
    with catalog.connect() as connection:
        stored_records = {row.sha1: _to_record(row) for row in _select_rows(connection, records, sha1s)}
    return {sha1: stored_records.get(sha1) or BibliographicRecord() for sha1 in sha1s}


def find_by_doi(catalog: Catalog, doi: str, limit: int) -> list[Sha1]:
    query = sa.select(records.c.sha1).where(records.c.doi == doi).order_by(records.c.sha1).limit(limit)
    with catalog.connect() as connection:
        return list(connection.scalars(query))


def select_indexed(connection: sa.Connection, sha1s: Collection[Sha1]) -> list[Sha1]:
    return list(connection.scalars(sa.select(records.c.sha1).where(records.c.sha1.in_(sha1s))))


def write_records(connection: sa.Connection, updates: Mapping[Sha1, RecordUpdate]) -> None:
    """Apply `updates`. The caller must have locked the documents."""
    old_rows = {row.sha1: row for row in _select_rows(connection, records, updates)}
    old_entries = {row.sha1: row._asdict() for row in _select_rows(connection, search_entries, updates)}
    captures_by_sha1 = load_samples(connection, updates)
    rows, entries = [], []
    for sha1, update in updates.items():
        tei_record = update.excerpts.get(Asset.TEI)
        if not isinstance(tei_record, BibliographicRecord):
            tei_record = _to_tei_record(old_rows.get(sha1))
        metadata_title = update.metadata_title[:_MAX_TITLE_LENGTH]
        record = tei_record if tei_record.title else replace(tei_record, title=metadata_title)
        values = {name: getattr(record, name) for name in _FIELD_NAMES}
        rows.append(values | {"sha1": sha1, "has_tei_title": bool(tei_record.title)})
        entry = dict(old_entries.get(sha1) or {"sha1": sha1, "text_terms": ""})
        file_names = list_file_names(captures_by_sha1[sha1])[:_MAX_FILE_NAMES]
        entry["field_terms"], entry["record_terms"] = build_record_terms(record, metadata_title, file_names)
        if isinstance(opening_text := update.excerpts.get(Asset.TEXT), str):
            entry["text_terms"] = " ".join(list_terms(opening_text))
        if entry != old_entries.get(sha1):
            entries.append(entry)
    if old_rows:
        connection.execute(sa.delete(records).where(records.c.sha1.in_(old_rows)))
    connection.execute(sa.insert(records), rows)
    full_text_index.write_entries(connection, entries)


def delete_record(connection: sa.Connection, sha1: Sha1) -> None:
    connection.execute(sa.delete(records).where(records.c.sha1 == sha1))
    full_text_index.delete_entries(connection, [sha1])


def _select_rows(connection: sa.Connection, table: sa.Table, sha1s: Collection[Sha1]) -> list[Any]:
    return list(connection.execute(sa.select(table).where(table.c.sha1.in_(sha1s))))


def _to_record(row: Any) -> BibliographicRecord:
    values = {name: getattr(row, name) for name in _FIELD_NAMES}
    values.update(authors=tuple(row.authors), keywords=tuple(row.keywords))
    return BibliographicRecord(**values)


def _to_tei_record(row: Any | None) -> BibliographicRecord:
    if row is None:
        return BibliographicRecord()
    return _to_record(row) if row.has_tei_title else replace(_to_record(row), title="")
