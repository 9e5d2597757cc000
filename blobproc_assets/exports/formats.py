"""The export formats, and the entry points that write the archive in each."""

from collections import Counter
from contextlib import AbstractContextManager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from blobproc_assets.exports.output_location import OutputLocation
from blobproc_assets.settings.model import Settings

if TYPE_CHECKING:  # every Dagster process imports this module
    from blobproc_assets.exports.corpus import Corpus
    from blobproc_assets.exports.destination import Destination
    from blobproc_assets.exports.giashard.batches import Sharding


class Format(StrEnum):
    PARQUET = "parquet"
    JSONL = "jsonl"
    GIASHARD = "giashard"


def open_destination(
    settings: Settings, output: OutputLocation, format_: Format, replace: bool = False
) -> AbstractContextManager[Destination]:
    if isinstance(output, Path):
        from blobproc_assets.exports import output_directory

        return output_directory.open_output_directory(output, format_, replace)
    from blobproc_assets.exports import s3_destination

    return s3_destination.open_prefix(settings, output, format_, replace)


def export_corpus(
    corpus: Corpus,
    format_: Format,
    output: OutputLocation,
    replace: bool,
    sharding: Sharding,
    columns: str = "",
) -> Counter[str]:
    """`sharding` and `columns` apply to giashard. Raise ExportCancelled when the stop event is set."""
    from blobproc_assets.documents.managed_files import register_export
    from blobproc_assets.exports import tables

    location = str(output.resolve() if isinstance(output, Path) else output)
    with open_destination(corpus.settings, output, format_, replace) as destination:
        # Not before it is open: a mistyped endpoint or path would fail every later takedown.
        register_export(corpus.settings, location, format_)
        if format_ is Format.PARQUET:
            from blobproc_assets.exports import parquet

            write_records = partial(parquet.write_records, corpus.columns)
            return tables.export_parts(corpus, destination, parquet.SUFFIX, write_records)
        if format_ is Format.JSONL:
            from blobproc_assets.exports import jsonl

            return tables.export_parts(corpus, destination, jsonl.SUFFIX, jsonl.write_records)
        from blobproc_assets.exports.giashard import archive

        return archive.export_shards(corpus, destination, sharding, columns)


def export_to_stream(corpus: Corpus, format_: Format, stream: BinaryIO) -> Counter[str]:
    """Write one Parquet file, or uncompressed JSON Lines."""
    if format_ is Format.PARQUET:
        from blobproc_assets.exports import parquet

        parquet.write_records(corpus.columns, corpus.iter_records(), stream)
    else:
        from blobproc_assets.exports import jsonl

        stream.writelines(map(jsonl.encode_record, corpus.iter_records()))
    return Counter(corpus.counts, **corpus.missing_counts)
