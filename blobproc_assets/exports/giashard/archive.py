"""Exports the archive's texts in giashard's layout."""

import hashlib
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from pybase64 import b64encode

from blobproc_assets.errors import InputError
from blobproc_assets.exports.columns import ExportRecord
from blobproc_assets.exports.corpus import Corpus
from blobproc_assets.exports.destination import Destination
from blobproc_assets.exports.filters import Omission
from blobproc_assets.exports.giashard.batches import (
    SOURCE,
    Row,
    Sharding,
    encode_line,
    parse_columns,
    write_batches,
)

_DEFAULT_COLUMNS = "url,mime,plain_text,id"
CORPUS_COLUMNS = ("sha1", "url", "source", "media_type", "language", "text")
"""The columns of the records from which giashard's columns are encoded."""


def _encode_text(record: ExportRecord) -> bytes:
    return b64encode((record["text"] or "").encode())


_COLUMN_ENCODERS: Mapping[str, Callable[[ExportRecord], bytes]] = {
    "url": lambda record: encode_line(record["url"] or f"urn:sha1:{record['sha1']}"),
    "mime": lambda record: encode_line(record["media_type"] or ""),
    "plain_text": _encode_text,
    "text": _encode_text,
    "id": lambda record: record["sha1"].encode(),
    "language": lambda record: encode_line(record["language"] or ""),
}


def parse_archive_columns(raw_value: str) -> list[str]:
    names = (name.strip() for name in raw_value.split(","))
    if unknown_names := [name for name in names if name not in (*_COLUMN_ENCODERS, SOURCE, "")]:
        raise InputError(
            f"the format giashard has no column {unknown_names[0]!r}; "
            f"choose from {', '.join(_COLUMN_ENCODERS)}"
        )
    return parse_columns(raw_value or _DEFAULT_COLUMNS)


def export_shards(
    corpus: Corpus, destination: Destination, sharding: Sharding, raw_columns: str = ""
) -> Counter[str]:
    """Rewrite every shard, unless the corpus and the options are unchanged."""
    columns = parse_archive_columns(raw_columns)
    destination.check_scope([corpus.scope])
    parts, host = list(corpus.iter_parts()), socket.gethostname()
    omitted_counts = {omission.value: corpus.counts[omission] for omission in Omission}
    options = (columns, sharding.bits, float(sharding.batch_mib), sharding.suffixes.digest)
    fingerprint = hashlib.sha1(repr((options, [part.fingerprint for part in parts])).encode()).hexdigest()
    if destination.is_up_to_date(fingerprint):
        counts = Counter(destination.previous_manifest.counts | omitted_counts | {"files_written": 0})
        unchanged_fingerprints = {file.name: fingerprint for file in destination.previous_manifest.files}
        destination.publish(unchanged_fingerprints, {}, [corpus.scope], counts)
        return counts
    counts = Counter({"documents": 0, "without_url": 0, "without_text": 0} | omitted_counts)

    def iter_rows() -> Iterator[tuple[str, Row]]:
        for record in (record for part in parts for record in corpus.iter_records(part)):
            if not record["text"] or record["text"].isspace():
                counts["without_text"] += 1
                continue
            slug = sharding.suffixes.get_slug(record["url"] or "")
            counts["documents"] += 1
            counts["without_url"] += not slug
            values = (_COLUMN_ENCODERS[column](record) for column in columns)
            yield slug or record["sha1"], (*values, encode_line(f"{host}:{record['source']}"))

    staged_files = write_batches(iter_rows(), [*columns, SOURCE], sharding, destination)
    counts.update(corpus.missing_counts, files=len(staged_files), files_written=len(staged_files))
    fingerprints = dict.fromkeys(staged_files, "" if corpus.missing_counts.total() else fingerprint)
    destination.publish(fingerprints, staged_files, [corpus.scope], counts)
    return counts
