"""An S3 prefix as the destination of an export.

Each complete file is uploaded under a staging prefix and deleted locally, so the local disk holds only the
files being written. Publishing copies the staged objects within the bucket.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from blobproc_assets.concurrency import map_in_threads, run_in_threads
from blobproc_assets.exports.destination import (
    TAIL_BYTES,
    Destination,
    Manifest,
    format_signature,
    get_manifest_name,
    get_staging_name,
    parse_manifest,
)
from blobproc_assets.exports.output_directory import lock_directory
from blobproc_assets.exports.output_location import S3Prefix
from blobproc_assets.settings.model import Settings
from blobproc_assets.store.layout import Location
from blobproc_assets.store.s3 import S3Store, create_s3_client
from blobproc_assets.streams.s3_file import S3File


def read_manifest(store: S3Store, prefix: S3Prefix, format_name: str) -> Manifest:
    location = prefix.locate(get_manifest_name(format_name))
    return parse_manifest(store.get(location), store.get_url(location))


def is_bucket_deleted(settings: Settings, prefix: S3Prefix) -> bool:
    return S3Store(create_s3_client(settings.s3)).is_bucket_missing(prefix.bucket)


class S3Destination(Destination):
    def __init__(
        self, store: S3Store, prefix: S3Prefix, staging_directory: Path, format_name: str, replace: bool
    ) -> None:
        self._store, self._prefix, self._format_name = store, prefix, format_name
        previous_manifest = read_manifest(store, prefix, format_name)
        signatures = self._read_signatures(
            {file.name: prefix.locate(file.name) for file in previous_manifest.files}
        )
        super().__init__(str(prefix), staging_directory, previous_manifest, signatures, replace)

    def open_file(self, name: str) -> IO[bytes]:
        return cast(
            IO[bytes], S3File(self._store.client, self._store.get_url(self._prefix.locate(name)), None)
        )

    def stage_file(self, partial_path: Path, staged_path: Path) -> None:
        self._store.put_file(self._locate_staged_file(staged_path), partial_path)
        partial_path.unlink()

    def has_staged_file(self, staged_path: Path) -> bool:
        return self._store.get_size(self._locate_staged_file(staged_path)) is not None

    def clear_staging(self) -> None:
        super().clear_staging()
        root = self._prefix.locate(f"{self._staging_directory.name}/")
        locations = [Location(root.bucket, key) for key, _ in self._store.list(root.bucket, root.key)]
        run_in_threads(self._store.delete, locations, self._store.concurrency)

    def _locate_staged_file(self, staged_path: Path) -> Location:
        return self._prefix.locate(f"{self._staging_directory.name}/{staged_path.name}")

    def _read_signatures(self, locations: Mapping[str, Location]) -> dict[str, str]:
        def read_signature(name: str) -> tuple[str, str]:
            size = self._store.get_size(locations[name])
            if not size:
                return name, ""
            return name, format_signature(
                size, self._store.read_from(locations[name], max(0, size - TAIL_BYTES))
            )

        return dict(map_in_threads(read_signature, locations, self._store.concurrency))

    def _find_conflict(self, names: Collection[str]) -> str | None:
        signatures = self._read_signatures(
            {name: self._prefix.locate(name) for name in names if name not in self._owned_files}
        )
        return next(
            (
                self._store.get_url(self._prefix.locate(name))
                for name in sorted(signatures)
                if signatures[name]
            ),
            None,
        )

    def _persist_staged_files(self, staged_files: Mapping[str, Path]) -> dict[str, str]:
        local_paths = [staged_path for staged_path in staged_files.values() if staged_path.exists()]
        run_in_threads(
            lambda staged_path: self.stage_file(staged_path, staged_path),
            local_paths,
            self._store.concurrency,
        )
        return self._read_signatures(
            {name: self._locate_staged_file(staged_path) for name, staged_path in staged_files.items()}
        )

    def _swap_files(self, obsolete: Collection[str], staged_files: Mapping[str, Path]) -> None:
        def copy_staged_file(name: str) -> None:
            self._store.copy(self._locate_staged_file(staged_files[name]), self._prefix.locate(name))

        run_in_threads(self._store.delete, map(self._prefix.locate, obsolete), self._store.concurrency)
        run_in_threads(copy_staged_file, staged_files, self._store.concurrency)

    def _write_manifest(self, manifest: Manifest) -> None:
        location = self._prefix.locate(get_manifest_name(self._format_name))
        self._store.put(location, manifest.model_dump_json().encode())


@contextmanager
def open_prefix(
    settings: Settings, prefix: S3Prefix, format_name: str, replace: bool
) -> Iterator[S3Destination]:
    """Create the bucket if it is missing. The lock excludes only exports with the same data directory."""
    store = S3Store(create_s3_client(settings.s3))
    store.create_buckets([prefix.bucket])
    directory = settings.data_dir / "s3-exports" / hashlib.sha1(str(prefix).encode()).hexdigest()[:12]
    with lock_directory(directory, format_name):
        yield S3Destination(store, prefix, directory / get_staging_name(format_name), format_name, replace)
