"""Deletes forgotten documents from an existing export, without reading the archive."""

import gzip
from collections.abc import Collection, Iterator
from compression import zstd
from itertools import compress, groupby
from pathlib import Path
from typing import IO

from blobproc_assets.documents.managed_files import ManagedExport
from blobproc_assets.errors import BlobprocError, Outage
from blobproc_assets.exports.destination import Destination
from blobproc_assets.exports.formats import Format, open_destination
from blobproc_assets.exports.giashard.batches import encode_line
from blobproc_assets.exports.output_location import S3Prefix, parse_output
from blobproc_assets.models import Sha1
from blobproc_assets.settings.model import Settings
from blobproc_assets.settings.store import S3Settings

_ARCHIVE_SCOPE = "catalog "
"""The start of the scope of an export of the archive. `giashard` also shards unrelated inputs."""
_JSONL_SHA1 = slice(len('{"sha1":"'), len('{"sha1":"') + 40)


def delete_rows(
    settings: Settings, export: ManagedExport, sha1s: Collection[Sha1], urls: Collection[str]
) -> None:
    """Rewrite the files that hold `sha1s`. A giashard export without an `id` column is matched by `urls`."""
    if not (export.is_in_archive_store and settings.uses_s3):
        s3_settings = S3Settings.model_validate(dict(settings.s3) | export.s3_connection)
        settings = settings.model_copy(update={"s3": s3_settings})
    format_ = Format(export.format_name)
    try:
        if isinstance(output := parse_output(settings, export.location), S3Prefix):
            from blobproc_assets.exports.s3_destination import is_bucket_deleted

            if is_bucket_deleted(settings, output):
                return
        with open_destination(settings, output, format_) as destination:
            _rewrite_files(destination, format_, sha1s, urls)
    except BlobprocError as error:
        remedy = f". To skip this export, delete {export.registry_file}" if export.registry_file else ""
        raise Outage(f"cannot update the {format_} export {export.location}: {error}{remedy}") from error


def _rewrite_files(
    destination: Destination, format_: Format, sha1s: Collection[Sha1], urls: Collection[str]
) -> None:
    manifest = destination.previous_manifest
    if not all(scope.startswith(_ARCHIVE_SCOPE) for scope in manifest.scope):
        return
    destination.clear_staging()  # an interrupted export's staged files hold documents too
    files = [file for file in manifest.files if destination.has_file(file.name, file.fingerprint)]
    fingerprints = {file.name: file.fingerprint for file in files}
    if format_ is Format.GIASHARD:
        staged_files = dict(_filter_batches(destination, sorted(fingerprints), sha1s, urls))
    else:
        filter_file, staged_files = _filter_parquet if format_ is Format.PARQUET else _filter_jsonl, {}
        for name in fingerprints:
            with destination.open_file(name) as file:
                if filter_file(file, staged_path := destination.get_staged_path(name), sha1s):
                    staged_files[name] = staged_path
    if staged_files:
        # An empty fingerprint makes the next export write the file again.
        destination.publish(
            fingerprints | dict.fromkeys(staged_files, ""), staged_files, manifest.scope, manifest.counts
        )


def _filter_parquet(file: IO[bytes], staged_path: Path, sha1s: Collection[Sha1]) -> bool:
    """Write a filtered copy to `staged_path` and return True if `file` holds any of `sha1s`."""
    import pyarrow as pa
    from pyarrow import compute, parquet

    value_set = pa.array(sha1s, pa.string())
    with parquet.ParquetFile(file) as source:
        if not compute.any(compute.is_in(source.read(["sha1"])["sha1"], value_set)).as_py():
            return False
        with parquet.ParquetWriter(staged_path, source.schema_arrow, compression="zstd") as writer:
            for table in map(source.read_row_group, range(source.num_row_groups)):
                writer.write_table(table.filter(compute.invert(compute.is_in(table["sha1"], value_set))))
    return True


def _filter_jsonl(file: IO[bytes], staged_path: Path, sha1s: Collection[Sha1]) -> bool:
    """Write a filtered copy to `staged_path` and return True if `file` holds any of `sha1s`."""
    keys = {sha1.encode() for sha1 in sha1s}
    with zstd.open(file) as source:
        keep_mask = [line[_JSONL_SHA1] not in keys for line in source]
    if all(keep_mask):
        return False
    file.seek(0)
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: True}
    with zstd.open(file) as source, zstd.open(staged_path, "wb", options=options) as target:
        target.write(b"")  # starts a frame, without which a file with no rows is not valid zstd
        target.writelines(compress(source, keep_mask))
    return True


def _filter_batches(
    destination: Destination, names: list[str], sha1s: Collection[Sha1], urls: Collection[str]
) -> Iterator[tuple[str, Path]]:
    """Yield the name and staged path of every column file in each batch that holds one of `sha1s`."""
    ids = {sha1.encode() for sha1 in sha1s}
    url_values = {encode_line(url) for url in (*urls, *(f"urn:sha1:{sha1}" for sha1 in sha1s))}
    for batch, group in groupby(names, lambda name: name.rpartition("/")[0]):
        columns = list(group)
        key_column, keys = ("id.gz", ids) if f"{batch}/id.gz" in columns else ("url.gz", url_values)
        with destination.open_file(f"{batch}/{key_column}") as file, gzip.open(file) as source:
            keep_mask = [line.removesuffix(b"\n") not in keys for line in source]
        for name in () if all(keep_mask) else columns:
            staged_path = destination.get_staged_path(name.replace("/", "-"))
            with (
                destination.open_file(name) as file,
                gzip.open(file) as source,
                gzip.open(staged_path, "wb", 2) as target,
            ):
                target.writelines(compress(source, keep_mask))
            yield name, staged_path
