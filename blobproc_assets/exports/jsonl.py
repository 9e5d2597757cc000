"""Writes export records as zstd-compressed JSON Lines."""

from collections.abc import Iterable
from compression import zstd
from pathlib import Path

from pydantic_core import from_json, to_json

from blobproc_assets.exports.columns import ExportRecord

SUFFIX = ".jsonl.zst"
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: True,
    zstd.CompressionParameter.nb_workers: 1,  # compresses while the next records are read
}


def write_records(records: Iterable[ExportRecord], path: Path) -> None:
    with zstd.open(path, "wb", options=_OPTIONS) as stream:
        stream.write(b"")  # starts a frame, since a file of zero bytes is not valid zstd
        stream.writelines(map(encode_record, records))


def encode_record(record: ExportRecord) -> bytes:
    if metadata := record.get("metadata"):
        record = record | {"metadata": from_json(metadata)}
    return to_json(record) + b"\n"
