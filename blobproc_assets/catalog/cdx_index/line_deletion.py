"""Deletes uploaded CDX lines by digest. The index is ordered by URL, so this reads every block."""

import base64
from collections.abc import Callable, Collection, Iterator
from compression import zstd

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.cdx import cdx_blocks, cdx_runs
from blobproc_assets.cdx.rows import compress_block, decompress_block
from blobproc_assets.models import Sha1

_BLOCKS_PER_QUERY = 500


def delete_lines(catalog: Catalog, sha1s: Collection[Sha1]) -> None:
    """Delete each line whose digest is one of `sha1s`, in base32 or hex."""
    digests = {sha1.upper().encode() for sha1 in sha1s} | {base64.b32encode(bytes.fromhex(s)) for s in sha1s}

    def has_digest(values: bytes) -> bool:
        return not digests.isdisjoint(values.upper().split(b"\t"))

    for block_id, data in _scan_blocks(catalog):
        if has_digest(zstd.decompress(data)):
            _rewrite_block(catalog, block_id, has_digest)


def _scan_blocks(catalog: Catalog) -> Iterator[tuple[int, bytes]]:
    """In id order, since a concurrent merge moves rows into blocks with new ids."""
    query = sa.select(cdx_blocks.c.id, cdx_blocks.c.data).order_by(cdx_blocks.c.id).limit(_BLOCKS_PER_QUERY)
    last_id = 0
    while True:
        with catalog.connect() as connection:
            rows = connection.execute(query.where(cdx_blocks.c.id > last_id)).all()
        if not rows:
            return
        yield from ((row.id, row.data) for row in rows)
        last_id = rows[-1].id


def _rewrite_block(catalog: Catalog, block_id: int, should_delete: Callable[[bytes], bool]) -> None:
    is_block = cdx_blocks.c.id == block_id
    with catalog.begin() as connection:
        # A merge step that has already read the block must fail its version check.
        connection.execute(sa.update(cdx_runs).values(steps=cdx_runs.c.steps + 1))
        if not (block := connection.execute(sa.select(cdx_blocks).where(is_block)).first()):
            return
        rows = dict(zip(*decompress_block(block.data), strict=True))
        remaining_rows = {position: value for position, value in rows.items() if not should_delete(value)}
        if positions := list(remaining_rows):
            data = compress_block(positions, list(remaining_rows.values()))
            connection.execute(sa.update(cdx_blocks).where(is_block).values(last=positions[-1], data=data))
        else:
            connection.execute(sa.delete(cdx_blocks).where(is_block))
        size = cdx_runs.c.size - (len(rows) - len(remaining_rows))
        connection.execute(sa.update(cdx_runs).where(cdx_runs.c.id == block.run).values(size=size))
