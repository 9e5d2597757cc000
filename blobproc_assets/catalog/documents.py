"""Registration of documents and their captures, and queries on both."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields, replace
from datetime import datetime

import sqlalchemy as sa

from blobproc_assets.catalog import change_log
from blobproc_assets.catalog.cdx_index import builtin_collection
from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.declared_types import choose_declared_type, depends_on_declared_type
from blobproc_assets.catalog.derivatives import DocumentEditor
from blobproc_assets.catalog.enabled_assets import read_enabled_assets
from blobproc_assets.catalog.listing import facets
from blobproc_assets.catalog.rows import COPY_WAIVED, DerivativeRow, Document
from blobproc_assets.catalog.schema.core import HAS_RECORD_ID, captures, derivatives, documents, tombstones
from blobproc_assets.catalog.search.records import select_indexed
from blobproc_assets.models import Asset, Capture, Lane, Receipt, Sha1, Status, utc_now

_CAPTURE_FIELDS = tuple(field.name for field in fields(Capture))


def register_receipts(catalog: Catalog, receipts: Sequence[Receipt]) -> set[Sha1]:
    """Record every capture and queue the unfinished assets. Idempotent.

    Return the SHA1s whose original was not queued: tombstoned documents, and those recorded as stored. The
    caller must verify the stored copy before it discards the spool file of the latter.
    """
    with catalog.begin() as connection:
        editor, tombstoned_sha1s = insert_documents(connection, receipts)
        receipts_by_sha1 = defaultdict(list)
        for receipt in receipts:
            if receipt.sha1 not in tombstoned_sha1s:
                receipts_by_sha1[receipt.sha1].append(receipt)
        duplicates, enabled_assets = set(), read_enabled_assets(connection)
        for sha1, document_receipts in receipts_by_sha1.items():
            requires_copy = not all(receipt.capture.holds_original for receipt in document_receipts)
            original = editor.documents[sha1].get_derivative(Asset.PDF)
            if not (original.lane or is_original_due(original, requires_copy)):
                duplicates.add(sha1)
            _queue_unfinished(editor, document_receipts, requires_copy, enabled_assets)
        editor.write()
    return tombstoned_sha1s | duplicates


def is_original_due(pdf: DerivativeRow, requires_copy: bool) -> bool:
    """Return whether the original must be stored. A WARC pointer suffices unless `requires_copy` is set."""
    if pdf.lane:
        return requires_copy and pdf.figures == COPY_WAIVED
    return pdf.status is not Status.SUCCESS or (requires_copy and not pdf.key)


def insert_documents(
    connection: sa.Connection, receipts: Sequence[Receipt]
) -> tuple[DocumentEditor, set[Sha1]]:
    """Insert documents and captures, without derivative rows. Return an editor and the tombstoned SHA1s."""
    tombstoned_sha1s = lock_tombstones(connection, {receipt.sha1 for receipt in receipts})
    receipts = [receipt for receipt in receipts if receipt.sha1 not in tombstoned_sha1s]
    received_at = utc_now()
    new_documents = {
        receipt.sha1: Document(
            receipt.sha1,
            receipt.size,
            receipt.capture.source,
            received_at,
            receipt.capture.declared_type,
            receipt.capture.truncated,
        )
        for receipt in reversed(receipts)
    }
    if new_documents:
        rows = [new_documents[sha1].to_row() for sha1 in sorted(new_documents)]
        connection.execute(build_upsert(connection, documents).on_conflict_do_nothing(), rows)
    editor = DocumentEditor(connection, new_documents)
    for sha1, new_document in new_documents.items():
        if new_document.size and not editor.documents[sha1].size:  # adopted without its original
            editor.update_document(sha1, size=new_document.size, declared_type=new_document.declared_type)
    add_captures(connection, ((receipt.sha1, receipt.capture) for receipt in receipts))
    return editor, tombstoned_sha1s


def _queue_unfinished(
    editor: DocumentEditor,
    receipts: Sequence[Receipt],
    requires_copy: bool,
    enabled_assets: Collection[Asset],
) -> None:
    """Apply the `receipts` of one document to its row, and queue its unfinished derivatives."""
    document = editor.documents[receipts[0].sha1]
    priority = min(receipt.priority for receipt in receipts)
    if not document.truncated and any(receipt.capture.truncated for receipt in receipts):
        editor.update_document(document.sha1, truncated=True)
    declared_type = choose_declared_type(
        [document.declared_type, *(receipt.capture.declared_type for receipt in receipts)]
    )
    must_reparse = False
    if declared_type != document.declared_type:
        must_reparse = depends_on_declared_type(document)
        editor.update_document(document.sha1, declared_type=declared_type)
    for row in map(document.get_derivative, Asset):
        if row.asset not in enabled_assets and row.status is Status.PENDING and not row.lane:
            continue
        if row.asset is Asset.PDF and is_original_due(row, requires_copy):
            waiver = None if requires_copy else COPY_WAIVED
            editor.put(replace(row.to_queued(Lane.LOCAL, priority), figures=waiver))
        elif must_reparse and row.asset is not Asset.PDF and row.lane in (None, Lane.LOCAL):
            # This also revokes a lease, so that a parse under the previous type cannot commit.
            editor.put(row.to_queued(Lane.LOCAL, min(priority, row.priority) if row.lane else priority))
        elif row.status is Status.PENDING and not row.lane:
            editor.put(row.to_queued(Lane.LOCAL, priority))
        elif row.status is Status.PENDING and priority < row.priority:
            editor.put(replace(row, priority=priority))


def add_captures(connection: sa.Connection, sha1_captures: Iterable[tuple[Sha1, Capture]]) -> None:
    rows = [
        {name: getattr(capture, name) for name in _CAPTURE_FIELDS}
        | {
            "sha1": sha1,
            "identity": _compute_digest(
                capture.url, capture.captured_at.timestamp(), capture.record_id, capture.warc
            ),
            "url_digest": _compute_digest(capture.url) if capture.url else None,
        }
        for sha1, capture in sha1_captures
        if capture.url or capture.record_id
    ]
    if rows:
        editor = DocumentEditor(connection, select_indexed(connection, {str(row["sha1"]) for row in rows}))
        insert = build_upsert(connection, captures).on_conflict_do_nothing().returning(captures.c.sha1)
        changed_sha1s = connection.scalars(insert, rows).all()
        change_log.record_updates(connection, ((sha1, change_log.CAPTURES) for sha1 in changed_sha1s))
        builtin_collection.index_captures(connection, rows)
        facets.add_hosts(connection, [(str(row["sha1"]), str(row["url"])) for row in rows])
        for sha1 in editor.documents.keys() & changed_sha1s:  # the capture may add a file name
            editor.reindex(sha1)
        editor.write()


def _compute_digest(*parts: object) -> int:
    return int.from_bytes(
        hashlib.blake2b("\n".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True
    )


def has_documents(catalog: Catalog) -> bool:
    with catalog.connect() as connection:
        return any(
            connection.scalar(sa.exists().select_from(table).select()) for table in (documents, tombstones)
        )


def load_captures(catalog: Catalog, sha1s: Collection[Sha1]) -> dict[Sha1, list[Capture]]:
    """Return each document's captures, oldest first."""
    captures_by_sha1: dict[Sha1, list[Capture]] = {sha1: [] for sha1 in sha1s}
    query = sa.select(captures).where(captures.c.sha1.in_(sha1s)).order_by(captures.c.captured_at)
    with catalog.connect() as connection:
        for row in connection.execute(query).mappings():
            captures_by_sha1[row["sha1"]].append(Capture(**{name: row[name] for name in _CAPTURE_FIELDS}))
    return captures_by_sha1


def find_by_url(catalog: Catalog, url: str) -> list[Sha1]:
    """Return the SHA1s captured at exactly `url`, newest first."""
    query = sa.select(captures.c.sha1).where(
        captures.c.url_digest == _compute_digest(url), captures.c.url == url
    )
    with catalog.connect() as connection:
        return list(dict.fromkeys(connection.scalars(query.order_by(captures.c.captured_at.desc()))))


def find_by_record_id(catalog: Catalog, record_id: str) -> list[Sha1]:
    """Return the SHA1s with exactly this path or id in their data source, newest first."""
    query = sa.select(captures.c.sha1).where(HAS_RECORD_ID, captures.c.record_id == record_id)
    with catalog.connect() as connection:
        return list(dict.fromkeys(connection.scalars(query.order_by(captures.c.captured_at.desc()))))


def find_by_prefix(catalog: Catalog, prefix: str, limit: int) -> list[Sha1]:
    has_prefix = documents.c.sha1.between(prefix.ljust(40, "0"), prefix.ljust(40, "f"))
    return _select_sha1s(catalog, has_prefix, limit)


def list_sha1s(catalog: Catalog, after: Sha1, limit: int) -> list[Sha1]:
    return _select_sha1s(catalog, documents.c.sha1 > after, limit)


def _select_sha1s(catalog: Catalog, condition: sa.ColumnElement[bool], limit: int) -> list[Sha1]:
    query = sa.select(documents.c.sha1).where(condition).order_by(documents.c.sha1).limit(limit)
    with catalog.connect() as connection:
        return list(connection.scalars(query))


def load_original_states(catalog: Catalog, sha1s: Collection[Sha1]) -> dict[Sha1, tuple[int, bool]]:
    """Map each registered SHA1 to its size, and whether its original is queued to be stored."""
    query = (
        sa.select(documents.c.sha1, documents.c.size, derivatives.c.lane)
        .join(derivatives, derivatives.c.sha1 == documents.c.sha1)
        .where(documents.c.sha1.in_(sha1s), derivatives.c.asset == Asset.PDF)
    )
    with catalog.connect() as connection:
        return {sha1: (size, bool(lane)) for sha1, size, lane in connection.execute(query)}


def find_tombstoned(catalog: Catalog, sha1s: Collection[Sha1]) -> set[Sha1]:
    with catalog.connect() as connection:
        return _select_tombstoned(connection, sha1s)


def lock_tombstones(connection: sa.Connection, sha1s: Collection[Sha1]) -> set[Sha1]:
    """Return the tombstoned `sha1s`, and block takedowns until the commit. Must be the first lock taken."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("LOCK TABLE forgotten IN SHARE MODE")
    return _select_tombstoned(connection, sha1s)


def _select_tombstoned(connection: sa.Connection, sha1s: Collection[Sha1]) -> set[Sha1]:
    return set(connection.scalars(sa.select(tombstones.c.sha1).where(tombstones.c.sha1.in_(sha1s))))


def load_capture_times(
    catalog: Catalog, pairs: Collection[tuple[Sha1, str]]
) -> dict[tuple[Sha1, str], list[tuple[str, datetime]]]:
    """Return the source and time of each capture, keyed by (SHA1, URL)."""
    query = sa.select(captures.c.sha1, captures.c.url, captures.c.source, captures.c.captured_at).where(
        captures.c.sha1.in_({sha1 for sha1, _ in pairs}), captures.c.url.in_({url for _, url in pairs})
    )
    times_by_pair = defaultdict(list)
    with catalog.connect() as connection:
        for sha1, url, source, captured_at in connection.execute(query):
            times_by_pair[sha1, url].append((source, captured_at))
    return times_by_pair
