"""Writes uploaded lines as unpublished runs in short transactions, then publishes them atomically."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import batched

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.schema.cdx import cdx_blocks, cdx_collections, cdx_runs
from blobproc_assets.cdx.rows import FIRST_POSITION, Row, to_blocks
from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.models import utc_now

RUN_BYTES = 2**24
"""Maximum bytes sorted in memory for one run."""
_MAX_STAGED_AGE = timedelta(days=1)
_BLOCKS_PER_TRANSACTION = 200


def load_rows(catalog: Catalog, name: str, rows: Iterable[Row]) -> None:
    """Add `rows` to the collection `name` atomically, and create the collection if it is missing."""
    _delete_staged_runs(catalog, cdx_runs.c.created_at < utc_now() - _MAX_STAGED_AGE)
    staged_run_ids: list[int] = []
    has_aliases = False
    try:
        for batch in _iter_batches(rows):
            has_aliases = has_aliases or min(batch) < FIRST_POSITION
            with catalog.begin() as connection:
                staged_run_ids.append(create_run(connection, name, len(batch)))
            _write_run(catalog, staged_run_ids[-1], batch)
        _publish_runs(catalog, name, staged_run_ids, has_aliases)
    except BaseException:
        with suppress(CatalogUnavailable):
            _delete_staged_runs(catalog, cdx_runs.c.id.in_(staged_run_ids))
        raise


def create_run(connection: sa.Connection, name: str, size: int, serial: int | None = None) -> int:
    run = sa.insert(cdx_runs).values(collection=name, serial=serial, size=size, steps=0, created_at=utc_now())
    return int(connection.execute(run.returning(cdx_runs.c.id)).scalar_one())


def insert_blocks(connection: sa.Connection, run: int, blocks: Iterable[tuple[bytes, bytes]]) -> None:
    if rows := [{"run": run, "last": last, "data": data} for last, data in blocks]:
        connection.execute(sa.insert(cdx_blocks), rows)


def _iter_batches(rows: Iterable[Row]) -> Iterator[dict[bytes, bytes]]:
    batch: dict[bytes, bytes] = {}
    size = 0
    for position, value in rows:
        batch[position] = value
        if (size := size + len(position) + len(value)) >= RUN_BYTES:
            yield batch
            batch.clear()
            size = 0
    if batch:
        yield batch


def _write_run(catalog: Catalog, run: int, batch: Mapping[bytes, bytes]) -> None:
    for blocks in batched(to_blocks(batch), _BLOCKS_PER_TRANSACTION):
        with catalog.begin() as connection:
            insert_blocks(connection, run, blocks)


def _publish_runs(catalog: Catalog, name: str, staged_run_ids: list[int], has_aliases: bool) -> None:
    with catalog.begin() as connection:
        insert = build_upsert(connection, cdx_collections).values(
            name=name, last_serial=len(staged_run_ids), has_aliases=has_aliases
        )
        changes = {
            "last_serial": cdx_collections.c.last_serial + len(staged_run_ids),
            "has_aliases": cdx_collections.c.has_aliases | insert.excluded.has_aliases,
        }
        upsert = insert.on_conflict_do_update(["name"], set_=changes).returning(cdx_collections.c.last_serial)
        last_serial = connection.execute(upsert).scalar_one()
        for serial, run in enumerate(staged_run_ids, last_serial - len(staged_run_ids) + 1):
            update = sa.update(cdx_runs).where(cdx_runs.c.id == run).values(serial=serial)
            if not connection.execute(update).rowcount:
                raise CatalogUnavailable(
                    f"the upload to collection {name!r} expired after one day; POST smaller batches"
                )


def _delete_staged_runs(catalog: Catalog, condition: sa.ColumnElement[bool]) -> None:
    is_staged = cdx_runs.c.serial.is_(None)
    with catalog.connect() as connection:
        runs = connection.scalars(sa.select(cdx_runs.c.id).where(is_staged, condition)).all()
    for run in runs:
        with catalog.begin() as connection:
            if connection.execute(sa.delete(cdx_runs).where(cdx_runs.c.id == run, is_staged)).rowcount:
                connection.execute(sa.delete(cdx_blocks).where(cdx_blocks.c.run == run))
