"""Exports with one file per part of the corpus: Parquet and JSON Lines."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from blobproc_assets.concurrency import write_behind
from blobproc_assets.exports.columns import ExportRecord
from blobproc_assets.exports.corpus import Corpus
from blobproc_assets.exports.destination import Destination


def export_parts(
    corpus: Corpus,
    destination: Destination,
    suffix: str,
    write_records: Callable[[Iterable[ExportRecord], Path], None],
) -> Counter[str]:
    """Write and publish the new and changed parts, reusing files that an interrupted run staged."""
    destination.check_scope([corpus.scope])
    fingerprints: dict[str, str] = {}
    staged_files: dict[str, Path] = {}

    def write_changed_parts() -> Iterator[tuple[Path, Path]]:
        for part in corpus.iter_parts():
            name, fingerprint = part.name + suffix, part.fingerprint
            fingerprints[name] = fingerprint
            if destination.has_file(name, fingerprint):
                continue
            staged_files[name] = destination.get_staged_path(fingerprint)
            if not destination.has_staged_file(staged_files[name]):
                missing_count = corpus.missing_counts.total()
                partial_path = destination.get_staged_path(part.name)
                write_records(corpus.iter_records(part), partial_path)
                if corpus.missing_counts.total() > missing_count:  # the objects may be restored by next time
                    staged_files[name], fingerprints[name] = partial_path, ""
                else:
                    yield partial_path, staged_files[name]

    write_behind(lambda paths: destination.stage_file(*paths), write_changed_parts())
    if not fingerprints:  # readers accept a file without rows, but not an empty directory
        name = f"part-0{suffix}"
        fingerprints[name], staged_files[name] = "", destination.get_staged_path("empty")
        write_records([], staged_files[name])
    counts = corpus.counts.copy()
    counts.update(corpus.missing_counts, files=len(fingerprints), files_written=len(staged_files))
    destination.publish(fingerprints, staged_files, [corpus.scope], counts)
    return counts
