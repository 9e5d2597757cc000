"""Writes rows into the batches of their shards."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from isal import igzip

from blobproc_assets.concurrency import run_in_threads, write_behind
from blobproc_assets.errors import InputError
from blobproc_assets.exports.destination import Destination
from blobproc_assets.exports.giashard.sharding import Suffixes, compute_shard, validate_bits

type Row = Sequence[bytes]
"""A value for each column, without line ends."""

type _Member = tuple[str, list[bytes]]
"""A file name and the lines of that file's next gzip member."""

SOURCE = "source"
_MAX_BUFFERED_BYTES = 32 * 2**20
_LINE_OVERHEAD = 50
_MEMBER_LINES = 32
_THREADS = 4


@dataclass(frozen=True, slots=True)
class Sharding:
    suffixes: Suffixes
    bits: int = 8
    batch_mib: float = 100

    def __post_init__(self) -> None:
        validate_bits(self.bits)
        if not self.batch_mib > 0:
            raise InputError(f"invalid -b {self.batch_mib:g}: expected a batch size in MiB, above 0")


def parse_columns(raw_value: str) -> list[str]:
    """Parse the column names of `-f`, omitting `source`, which is always written last."""
    names = list(dict.fromkeys(name.strip() for name in raw_value.split(",") if name.strip() != SOURCE))
    if "url" not in names or not all(re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise InputError(f"invalid -f {raw_value!r}: expected column names including url, such as url,mime")
    return names


def encode_line(value: str) -> bytes:
    """Encode `value` with line breaks escaped, since one would misalign its column."""
    return value.encode(errors="surrogateescape").replace(b"\n", b"%0A").replace(b"\r", b"%0D")


def write_batches(
    rows: Iterable[tuple[str, Row]], columns: Sequence[str], sharding: Sharding, destination: Destination
) -> dict[str, Path]:
    """Write `rows`, which are (slug, row) pairs. Return the staged paths by final file name."""
    destination.clear_staging()
    staged_files: dict[str, Path] = {}

    def append_members(members: list[_Member]) -> None:
        """Reopen the file for each member, since the number of files is unbounded."""
        for name, lines in members:
            if name not in staged_files:
                staged_files[name] = destination.get_staged_path(name.replace("/", "-"))
            with staged_files[name].open("ab") as file:
                file.write(igzip.compress(b"\n".join([*lines, b""]), compresslevel=2, mtime=0))
                if hasattr(os, "posix_fadvise"):  # starts writeback now, to shorten the final fsync
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def append_in_threads(members: list[_Member]) -> None:
        """Compression dominates the export's time, so run it in threads."""
        run_in_threads(append_members, (members[first::_THREADS] for first in range(_THREADS)), _THREADS)

    try:
        write_behind(append_in_threads, _group_members(_iter_lines(rows, columns, sharding)))
        # As in giashard, an oversized first row leaves batch 1 with empty files.
        first_batches = {re.sub(r"/\d+/", "/1/", name) for name in staged_files}
        append_members([(name, []) for name in first_batches - staged_files.keys()])
    except BaseException:
        destination.clear_staging()  # a later run cannot reuse partial batches
        raise
    return staged_files


def _iter_lines(
    rows: Iterable[tuple[str, Row]], columns: Sequence[str], sharding: Sharding
) -> Iterator[tuple[str, bytes]]:
    """Yield each value of each row with the name of its column file."""
    open_batches: dict[int, tuple[int, int]] = {}
    for slug, row in rows:
        shard, size = compute_shard(slug, sharding.bits), max(map(len, row))
        batch, batch_bytes = open_batches.get(shard, (1, 0))
        if batch_bytes + size > sharding.batch_mib * 2**20:
            batch, batch_bytes = batch + 1, 0
        open_batches[shard] = batch, batch_bytes + size
        for column, value in zip(columns, row, strict=True):
            yield f"{shard}/{batch}/{column}.gz", value


def _group_members(lines: Iterable[tuple[str, bytes]]) -> Iterator[list[_Member]]:
    """Buffer lines by file in bounded memory, and yield them in groups large enough for a gzip member."""
    buffers: dict[str, list[bytes]] = defaultdict(list)
    sizes, total = Counter[str](), 0
    for name, line in lines:
        buffers[name].append(line)
        sizes[name] += (size := len(line) + _LINE_OVERHEAD)
        if (total := total + size) >= _MAX_BUFFERED_BYTES:
            mean = total / len(sizes)
            flushed_names = [
                name for name in sizes if sizes[name] >= mean or len(buffers[name]) >= _MEMBER_LINES
            ]
            total -= sum(map(sizes.pop, flushed_names))
            yield [(name, buffers.pop(name)) for name in flushed_names]
    yield list(buffers.items())
