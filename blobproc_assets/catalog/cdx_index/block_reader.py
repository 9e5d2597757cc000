"""Reads the next blocks of several runs, and determines the key range that they cover completely."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.cdx import cdx_blocks, cdx_runs
from blobproc_assets.cdx.rows import END_POSITION, decompress_block


@dataclass(frozen=True, slots=True)
class Block:
    id: int
    run: int
    positions: list[bytes]
    values: list[bytes]

    def iter_rows(self, first: bytes, last: bytes) -> Iterator[tuple[bytes, bytes]]:
        key_range = slice(bisect_left(self.positions, first), bisect_right(self.positions, last))
        return zip(self.positions[key_range], self.values[key_range], strict=True)


@dataclass(frozen=True, slots=True)
class BlockWindow:
    blocks: list[Block]
    """Ordered from the oldest run to the newest."""
    first: bytes
    last: bytes
    """`blocks` contains every row of every run from `first` to `last`, inclusive."""

    def merge_rows(self) -> dict[bytes, bytes]:
        """Return the newest value at each position, unsorted."""
        rows: dict[bytes, bytes] = {}
        for block in self.blocks:
            rows.update(block.iter_rows(self.first, self.last))
        return rows


def read_collection_blocks(catalog: Catalog, name: str, first: bytes, last: bytes, depth: int) -> BlockWindow:
    return _read_window(catalog, "collection", name, first, last, depth)


def read_merge_blocks(catalog: Catalog, output_run_id: int, depth: int) -> BlockWindow:
    return _read_window(catalog, "merging_into", output_run_id, b"", END_POSITION, depth)


def _read_window(
    catalog: Catalog, column: str, value: object, first: bytes, last: bytes, depth: int
) -> BlockWindow:
    with catalog.connect() as connection:
        query = _build_query(connection.dialect.name, column)
        rows = connection.execute(query, {"value": value, "first": first, "depth": depth}).all()
    runs = [list(run) for _, run in groupby(sorted(rows), attrgetter("run"))]
    last = min([last, *(run[-1].last for run in runs if len(run) == depth)])
    required_rows = (row for run in runs for row in run[: bisect_left(run, last, key=attrgetter("last")) + 1])
    return BlockWindow(
        [Block(row.id, row.run, *decompress_block(row.data)) for row in required_rows], first, last
    )


@cache
def _build_query(dialect: str, column: str) -> sa.Select[*tuple[Any, ...]]:
    """Build one statement, so that it reads a consistent snapshot during a merge. One seek per run."""
    candidate = cdx_blocks.alias()
    next_blocks = (
        sa.select(candidate)
        .where(candidate.c.run == cdx_runs.c.id, candidate.c.last >= sa.bindparam("first"))
        .order_by(candidate.c.last)
        .limit(sa.bindparam("depth"))
        .correlate(cdx_runs)
    )
    blocks: sa.FromClause
    if dialect == "sqlite":  # SQLite has no LATERAL, but gives this join the same plan
        blocks = cdx_blocks
        join = cdx_runs.join(blocks, blocks.c.id.in_(next_blocks.with_only_columns(candidate.c.id)))
    else:
        blocks = next_blocks.lateral()
        join = cdx_runs.join(blocks, sa.true())
    return (
        sa.select(cdx_runs.c.serial, blocks.c.run, blocks.c.last, blocks.c.id, blocks.c.data)
        .select_from(join)
        .where(cdx_runs.c[column] == sa.bindparam("value"), cdx_runs.c.serial.is_not(None))
    )
