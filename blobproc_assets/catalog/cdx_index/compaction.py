"""Merges runs incrementally.

A step moves the lowest positions of the inputs to the output in one short transaction. A merge therefore
needs no extra space, reads stay consistent, and any process can resume it after a crash.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import sqlalchemy as sa

from blobproc_assets.catalog.cdx_index import block_reader, vacuum
from blobproc_assets.catalog.cdx_index.loader import create_run, insert_blocks
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.cdx import cdx_blocks, cdx_collections, cdx_runs
from blobproc_assets.cdx.rows import DELETED, END_POSITION, compress_block, to_blocks

_SIZE_RATIO = 2
"""A run is merged once the newer runs total this multiple of its size, so n lines need log3(n) runs."""
_MAX_RUNS = 40


@dataclass(frozen=True, slots=True)
class MergePolicy:
    max_inputs: int = 27
    blocks_per_step: int = 256
    small_merge_rows: int = 2000
    """A merge of up to this many rows is done inline by the writer."""


DEFAULT_POLICY = MergePolicy()


@dataclass(frozen=True, slots=True)
class _SortedRun:
    id: int
    serial: int
    size: int
    merging_into: int | None
    steps: int


@dataclass(frozen=True, slots=True)
class _Merge:
    output: _SortedRun
    inputs: list[_SortedRun]
    is_oldest: bool

    @property
    def remaining_row_count(self) -> int:
        return sum(run.size for run in self.inputs)


def run_merge_step(catalog: Catalog, name: str, policy: MergePolicy = DEFAULT_POLICY) -> bool:
    """Advance the merge with the fewest remaining rows. Return False if there is nothing to merge."""
    merge, _ = _find_next_merge(catalog, name, policy.max_inputs)
    if not merge:
        vacuum.truncate_sqlite_wal(catalog)
        return False
    _advance_merge(catalog, merge, policy)
    return True


def compact_after_write(
    catalog: Catalog, name: str, enforce_max_runs: bool, policy: MergePolicy = DEFAULT_POLICY
) -> bool:
    """Run small merges, and large ones if `enforce_max_runs` requires it. Return True if any remain."""
    while True:
        merge, run_count = _find_next_merge(catalog, name, policy.max_inputs)
        if not merge or not (
            merge.remaining_row_count <= policy.small_merge_rows
            or (enforce_max_runs and run_count > _MAX_RUNS)
        ):
            return merge is not None
        _advance_merge(catalog, merge, policy)


def _find_next_merge(catalog: Catalog, name: str, max_inputs: int) -> tuple[_Merge | None, int]:
    with catalog.connect() as connection:
        runs = _list_runs(connection, name)
    if _find_mergeable_runs(runs, max_inputs):
        runs = _start_merges(catalog, name, max_inputs)
    merges = (
        _Merge(output, inputs, is_oldest=inputs[0].serial == runs[0].serial)
        for output in runs
        if (inputs := [run for run in runs if run.merging_into == output.id])
    )
    return min(merges, key=lambda merge: merge.remaining_row_count, default=None), len(runs)


def _list_runs(connection: sa.Connection, name: str) -> list[_SortedRun]:
    """Return the collection's published runs, oldest first."""
    query = sa.select(*cdx_runs.c["id", "serial", "size", "merging_into", "steps"]).where(
        cdx_runs.c.collection == name, cdx_runs.c.serial.is_not(None)
    )
    return [_SortedRun(*row) for row in connection.execute(query.order_by(cdx_runs.c.serial, cdx_runs.c.id))]


def _find_mergeable_runs(runs: Sequence[_SortedRun], max_inputs: int) -> list[_SortedRun]:
    """Return runs to merge. They must be adjacent, so that the output keeps their order among the others."""
    outputs = {run.merging_into for run in runs}
    for is_merging, adjacent_runs in groupby(
        runs, lambda run: run.merging_into is not None or run.id in outputs
    ):
        if not is_merging:
            idle_runs = list(adjacent_runs)
            sizes = list(accumulate(run.size for run in idle_runs))
            for index, run in enumerate(idle_runs[:-1]):
                if _SIZE_RATIO * run.size <= sizes[-1] - sizes[index]:
                    return idle_runs[index : index + max_inputs]
    return []


def _start_merges(catalog: Catalog, name: str, max_inputs: int) -> list[_SortedRun]:
    with catalog.begin() as connection:
        connection.execute(sa.select(cdx_collections).where(cdx_collections.c.name == name).with_for_update())
        while inputs := _find_mergeable_runs(runs := _list_runs(connection, name), max_inputs):
            output = create_run(connection, name, 0, inputs[-1].serial)
            is_input = cdx_runs.c.id.in_([run.id for run in inputs])
            connection.execute(sa.update(cdx_runs).where(is_input).values(merging_into=output))
    return runs


def _advance_merge(catalog: Catalog, merge: _Merge, policy: MergePolicy) -> None:
    window = block_reader.read_merge_blocks(
        catalog, merge.output.id, policy.blocks_per_step // len(merge.inputs)
    )
    rows = window.merge_rows()
    if merge.is_oldest:  # no older value remains for a deletion marker to hide
        rows = {position: value for position, value in rows.items() if value != DELETED}
    blocks = list(to_blocks(rows))
    moved_row_counts: Counter[int] = Counter()
    consumed_block_ids, remainders = [], {}
    for block in window.blocks:
        if split_index := bisect_right(block.positions, window.last):
            moved_row_counts[block.run] += split_index
            consumed_block_ids.append(block.id)
            if remaining_positions := block.positions[split_index:]:
                remainders[block.run] = (
                    remaining_positions[-1],
                    compress_block(remaining_positions, block.values[split_index:]),
                )

    with catalog.begin() as connection:
        is_unchanged = (cdx_runs.c.id == merge.output.id) & (cdx_runs.c.steps == merge.output.steps)
        increments = {"steps": cdx_runs.c.steps + 1, "size": cdx_runs.c.size + len(rows)}
        if not connection.execute(sa.update(cdx_runs).where(is_unchanged).values(increments)).rowcount:
            return  # another process has committed this step
        connection.execute(sa.delete(cdx_blocks).where(cdx_blocks.c.id.in_(consumed_block_ids)))
        insert_blocks(connection, merge.output.id, blocks)
        for run, remainder in remainders.items():
            insert_blocks(connection, run, [remainder])
        for run, count in moved_row_counts.items():
            connection.execute(
                sa.update(cdx_runs).where(cdx_runs.c.id == run).values(size=cdx_runs.c.size - count)
            )
        if window.last == END_POSITION:
            connection.execute(sa.delete(cdx_runs).where(cdx_runs.c.merging_into == merge.output.id))
    if merge.remaining_row_count > policy.small_merge_rows:
        vacuum.vacuum_postgres_blocks(catalog)
