"""Reads the collections that users have uploaded."""

from collections.abc import Iterator
from itertools import starmap

import sqlalchemy as sa

from blobproc_assets.catalog.cdx_index import block_reader
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.cdx import cdx_collections, cdx_runs
from blobproc_assets.cdx.lines import CdxLine
from blobproc_assets.cdx.rows import DELETED, END_POSITION, FIRST_POSITION, Row, to_alias_position, to_line

_MAX_DEPTH = 16
_MAX_EXACT_COUNT = 5000
_BY_NAME = sa.select(cdx_collections.c.has_aliases).where(cdx_collections.c.name == sa.bindparam("name"))


def list_names(catalog: Catalog) -> list[str]:
    with catalog.connect() as connection:
        return list(connection.scalars(sa.select(cdx_collections.c.name)))


def find_collection(catalog: Catalog, name: str) -> UploadedCollection | None:
    with catalog.connect() as connection:
        has_aliases = connection.scalar(_BY_NAME, {"name": name})
    return None if has_aliases is None else UploadedCollection(catalog, name, has_aliases)


class UploadedCollection:
    def __init__(self, catalog: Catalog, name: str, has_aliases: bool) -> None:
        self._catalog, self._name, self._has_aliases = catalog, name, has_aliases

    def scan(self, start: bytes, stop: bytes) -> Iterator[CdxLine]:
        return starmap(to_line, (row for row in self._iter_rows(start, stop) if row[0] != stop))

    def resolve_alias(self, key: str) -> str | None:
        rows = self._iter_rows(to_alias_position(key), to_alias_position(key)) if self._has_aliases else ()
        return next((target.decode() for _, target in rows), None)

    def get_stats(self) -> dict[str, int]:
        """Above `_MAX_EXACT_COUNT`, the count includes replaced and deleted lines until compaction."""
        runs = sa.select(
            sa.func.sum(cdx_runs.c.size), sa.func.count(), sa.func.count(cdx_runs.c.merging_into)
        ).where(cdx_runs.c.collection == self._name, cdx_runs.c.serial.is_not(None))
        with self._catalog.connect() as connection:
            size, run_count, merging_count = connection.execute(runs).one()
        if (size or 0) <= _MAX_EXACT_COUNT:
            size = sum(1 for _ in self._iter_rows(FIRST_POSITION, END_POSITION))
        return {"estimatedRecordCount": int(size), "runs": run_count, "mergingRuns": merging_count}

    def _iter_rows(self, first: bytes, last: bytes) -> Iterator[Row]:
        depth = 1  # most queries end within a block
        while first <= last:
            window = block_reader.read_collection_blocks(self._catalog, self._name, first, last, depth)
            yield from (row for row in sorted(window.merge_rows().items()) if row[1] != DELETED)
            first, depth = window.last + b"\0", min(2 * depth, _MAX_DEPTH)
