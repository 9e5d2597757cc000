"""Import reports and checkpoints."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import batched
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog, build_upsert
from blobproc_assets.catalog.documents import lock_tombstones
from blobproc_assets.catalog.schema.core import captures, derivatives, documents
from blobproc_assets.catalog.schema.imports import checkpoints, imports
from blobproc_assets.models import Asset, Flag, Sha1, utc_now


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Records that every document before `position` in this `version` of a file is in the catalog."""

    key: str
    name: str
    version: str
    position: int = 0
    is_done: bool = False
    damage: str = ""
    sha1: Sha1 | None = None
    deleted_by: str | None = None


def save_report(
    catalog: Catalog, report: Mapping[str, Any], new_checkpoints: Collection[Checkpoint] = ()
) -> bool:
    """Upsert `report` and `new_checkpoints` atomically. Return True if the import has been cancelled."""
    updated_values = {"report": report, "urls": report["urls"], "updated_at": utc_now()}
    initial_values = {"id": report["id"], "label": report["label"], "cancelled": False, "is_published": False}
    with catalog.begin() as connection:
        if new_checkpoints:
            # The checkpoint of a tombstoned document keeps its key, but not its URL or file name.
            tombstoned_sha1s: set[Sha1] = set()
            for batch in batched(
                (checkpoint.sha1 for checkpoint in new_checkpoints if checkpoint.sha1), QUERY_BATCH_SIZE
            ):
                tombstoned_sha1s |= lock_tombstones(connection, batch)
            new_checkpoints = [
                replace(checkpoint, name=str(checkpoint.sha1))
                if checkpoint.sha1 in tombstoned_sha1s
                else checkpoint
                for checkpoint in new_checkpoints
            ]
            insert = build_upsert(connection, checkpoints)
            changes = {column.name: insert.excluded[column.name] for column in checkpoints.c}
            rows = [
                asdict(checkpoint)
                for checkpoint in sorted(new_checkpoints, key=lambda checkpoint: checkpoint.key)
            ]
            connection.execute(insert.on_conflict_do_update(["key"], set_=changes), rows)
        insert = (
            build_upsert(connection, imports)
            .values(initial_values | updated_values)
            .on_conflict_do_update(["id"], set_=updated_values)
        )
        return bool(connection.scalar(insert.returning(imports.c.cancelled)))


def load_reports(
    catalog: Catalog, import_id: str | None = None, unpublished_only: bool = False, limit: int = 100
) -> list[dict[str, Any]]:
    """Return reports newest first. An import's id starts with its start time."""
    query = sa.select(imports.c.report).order_by(imports.c.id.desc()).limit(limit)
    if import_id is not None:
        query = query.where(imports.c.id == import_id.replace("\0", ""))
    if unpublished_only:
        query = query.where(imports.c.is_published == sa.false())
    with catalog.connect() as connection:
        return list(connection.scalars(query))


def cancel_import(catalog: Catalog, import_id: str) -> None:
    with catalog.begin() as connection:
        connection.execute(sa.update(imports).where(imports.c.id == import_id).values(cancelled=True))


def mark_published(catalog: Catalog, import_ids: Collection[str]) -> None:
    with catalog.begin() as connection:
        connection.execute(sa.update(imports).where(imports.c.id.in_(import_ids)).values(is_published=True))


def count_urls_by_label(catalog: Catalog) -> dict[str, int]:
    """Map every import label to the number of URLs from URL lists that were requested under it."""
    query = sa.select(imports.c.label, sa.func.sum(imports.c.urls)).group_by(imports.c.label)
    with catalog.connect() as connection:
        return {label: int(urls) for label, urls in connection.execute(query)}


def load_checkpoint(catalog: Catalog, key: str) -> Checkpoint | None:
    with catalog.connect() as connection:
        row = connection.execute(sa.select(checkpoints).where(checkpoints.c.key == key)).first()
    return Checkpoint(*row) if row else None


def iter_pending_deletions(catalog: Catalog, import_id: str) -> Iterator[list[Checkpoint]]:
    """Yield, in batches, the checkpoints of the source files that the import must delete."""
    query = sa.select(checkpoints).where(checkpoints.c.deleted_by == import_id).order_by(checkpoints.c.key)
    last_key = ""
    while True:
        with catalog.connect() as connection:
            rows = connection.execute(query.where(checkpoints.c.key > last_key).limit(500)).all()
        if not rows:
            return
        yield [Checkpoint(*row) for row in rows]
        last_key = rows[-1].key


def find_received_before(catalog: Catalog, sha1s: Collection[Sha1], cutoff: datetime) -> set[Sha1]:
    query = sa.select(documents.c.sha1, documents.c.received_at).where(documents.c.sha1.in_(sha1s))
    with catalog.connect() as connection:
        return {sha1 for sha1, received_at in connection.execute(query) if received_at < cutoff}


def iter_truncated_urls(catalog: Catalog, source: str = "") -> Iterator[str]:
    """Yield the URLs whose documents are all truncated, according to a capture or to the parser."""

    def is_truncated(capture: sa.FromClause) -> sa.ColumnElement[bool]:
        is_flagged = sa.exists().where(
            derivatives.c.sha1 == capture.c.sha1,
            derivatives.c.asset == Asset.TEXT,
            derivatives.c.flags.contains(Flag.TRUNCATED.value),
        )
        return sa.exists().where(documents.c.sha1 == capture.c.sha1, documents.c.truncated) | is_flagged

    other = captures.alias()
    has_complete_capture = sa.exists().where(
        other.c.url_digest == captures.c.url_digest, other.c.url == captures.c.url, ~is_truncated(other)
    )
    query = (
        sa.select(captures.c.url)
        .distinct()
        .where(captures.c.url != "", is_truncated(captures), ~has_complete_capture)
    )
    if source:
        query = query.where(captures.c.source == source)
    with catalog.connect() as connection:
        yield from connection.execution_options(yield_per=1000).scalars(query)
