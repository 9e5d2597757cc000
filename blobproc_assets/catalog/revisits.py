"""Links revisit records, which have no payload, to their documents, whichever is imported first."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import batched

import sqlalchemy as sa

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog, build_upsert
from blobproc_assets.catalog.documents import add_captures, is_original_due
from blobproc_assets.catalog.schema.core import documents, tombstones
from blobproc_assets.catalog.schema.imports import aliases, revisits
from blobproc_assets.models import Asset, Capture, Sha1


def find_stored(catalog: Catalog, digests: Collection[str], requires_copy: bool) -> dict[str, Sha1]:
    """Map each of `digests` (a SHA1 or an alias) to its document, unless the original is still needed."""
    with catalog.connect() as connection:
        sha1_by_digest = _resolve_digests(connection, digests)
    originals = (
        document.get_derivative(Asset.PDF)
        for document in derivatives.load_documents(catalog, set(sha1_by_digest.values()))
    )
    due_sha1s = {pdf.sha1 for pdf in originals if is_original_due(pdf, requires_copy)}
    return {digest: sha1 for digest, sha1 in sha1_by_digest.items() if sha1 not in due_sha1s}


def _resolve_digests(connection: sa.Connection, digests: Collection[str]) -> dict[str, Sha1]:
    by_alias = sa.select(aliases.c.alias, aliases.c.sha1).where(
        aliases.c.alias.in_(digests), aliases.c.sha1 == documents.c.sha1
    )
    by_sha1 = sa.select(documents.c.sha1).where(documents.c.sha1.in_(digests), documents.c.size > 0)
    sha1_by_digest = {row.alias: row.sha1 for row in connection.execute(by_alias)}
    return sha1_by_digest | {sha1: sha1 for sha1 in connection.scalars(by_sha1)}


def link_revisits(
    catalog: Catalog,
    new_documents: Mapping[str, Sha1],
    new_revisits: Sequence[tuple[str, Capture, str | None]],
) -> int:
    """Record aliases and revisits, and return the number of captures linked, earlier revisits included.

    `new_documents` maps every digest of a new document to its SHA1. Each of `new_revisits` is a digest,
    a capture, and the id of the import at whose end the revisit is discarded if still unlinked.
    """
    alias_rows = [
        {"alias": digest, "sha1": sha1} for digest, sha1 in sorted(new_documents.items()) if digest != sha1
    ]
    revisit_by_key = {
        (digest, _compute_identity(capture)): (capture, dropped_by)
        for digest, capture, dropped_by in new_revisits
    }
    revisit_rows = [
        {"alias": digest, "identity": identity, "capture": _to_json(capture), "dropped_by": dropped_by}
        for (digest, identity), (capture, dropped_by) in sorted(revisit_by_key.items())
    ]
    # Committed before the look-up, so that at least one of two concurrent imports sees the other's rows.
    if alias_rows or revisit_rows:
        with catalog.begin() as connection:
            for table, rows in ((aliases, alias_rows), (revisits, revisit_rows)):
                if rows:
                    connection.execute(build_upsert(connection, table).on_conflict_do_nothing(), rows)
    digests = sorted({*new_documents, *(digest for digest, _ in revisit_by_key)})
    return sum(_link_waiting_revisits(catalog, batch) for batch in batched(digests, QUERY_BATCH_SIZE))


def _link_waiting_revisits(catalog: Catalog, digests: Collection[str]) -> int:
    with catalog.begin() as connection:
        sha1_by_digest = _resolve_digests(connection, digests)
        tombstone_query = sa.select(tombstones.c.sha1).where(tombstones.c.sha1.in_(digests))
        connection.execute(sa.delete(revisits).where(revisits.c.alias.in_(tombstone_query)))
        delete = sa.delete(revisits).where(revisits.c.alias.in_(sha1_by_digest))
        rows = connection.execute(delete.returning(revisits.c.alias, revisits.c.capture)).all()
        add_captures(connection, ((sha1_by_digest[digest], _from_json(capture)) for digest, capture in rows))
    return len(rows)


def discard_unlinked(catalog: Catalog, import_id: str) -> None:
    with catalog.begin() as connection:
        connection.execute(sa.delete(revisits).where(revisits.c.dropped_by == import_id))


def _compute_identity(capture: Capture) -> str:
    return hashlib.sha1(f"{capture.url} {capture.captured_at} {capture.warc}".encode()).hexdigest()


def _to_json(capture: Capture) -> dict[str, object]:
    return asdict(capture) | {"captured_at": capture.captured_at.isoformat()}


def _from_json(fields: dict[str, object]) -> Capture:
    return Capture(**fields | {"captured_at": datetime.fromisoformat(str(fields["captured_at"]))})  # type: ignore[arg-type]
