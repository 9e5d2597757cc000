"""Writes export records as a Parquet file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import parquet

from blobproc_assets.bibliography.tei_references import CitedWork
from blobproc_assets.concurrency import write_behind
from blobproc_assets.exports.columns import COLUMNS, ColumnType, ExportRecord

SUFFIX = ".parquet"

_ROW_GROUP_CHARACTERS = 4 * 2**20
_RECORD_OVERHEAD, _REFERENCE_CHARACTERS = 2000, 500
_STRING_LIST = pa.list_(pa.string())
_REFERENCE = pa.struct(
    [(name, _STRING_LIST if name == "authors" else pa.string()) for name in CitedWork.__annotations__]
)
_ARROW_TYPES = {
    ColumnType.STRING: pa.string(),
    ColumnType.STRING_LIST: _STRING_LIST,
    ColumnType.INTEGER: pa.int64(),
    ColumnType.FLOAT: pa.float64(),
    ColumnType.TIMESTAMP: pa.timestamp("us", "UTC"),
    ColumnType.REFERENCE_LIST: pa.list_(_REFERENCE),
}
_POOL = pa.system_memory_pool()  # the default pool retains several times as much memory
_DICTIONARY_COLUMNS = ["source", "status", "media_type", "language"]
_STATISTICS_COLUMNS = [*_DICTIONARY_COLUMNS, "sha1", "received_at", "changed_at", "size", "pages", "words"]
_LONG_COLUMNS = ("text", "markdown", "tei", "abstract")


def write_records(columns: Sequence[str], records: Iterable[ExportRecord], target: Path | BinaryIO) -> None:
    schema = pa.schema([(name, _ARROW_TYPES[COLUMNS[name].type]) for name in columns])
    with parquet.ParquetWriter(
        target,
        schema,
        compression="zstd",
        use_dictionary=_DICTIONARY_COLUMNS,
        write_statistics=_STATISTICS_COLUMNS,
        memory_pool=_POOL,
    ) as writer:
        write_behind(writer.write_table, (_build_table(schema, group) for group in _iter_row_groups(records)))


def _build_table(schema: pa.Schema, records: list[ExportRecord]) -> pa.Table:
    arrays = [
        pa.array([record[field.name] for record in records], field.type, memory_pool=_POOL)
        for field in schema
    ]
    return pa.table(arrays, schema=schema)


def _iter_row_groups(records: Iterable[ExportRecord]) -> Iterator[list[ExportRecord]]:
    group, size = [], 0
    for record in records:
        group.append(record)
        size += sum(len(record.get(name) or "") for name in _LONG_COLUMNS) + _RECORD_OVERHEAD
        size += len(record.get("references") or ()) * _REFERENCE_CHARACTERS
        if size >= _ROW_GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group
