"""The default store: `ROOT/BUCKET/KEY` on a local or mounted disk."""

import ctypes
import errno
import os
import secrets
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from blobproc_assets.errors import InputError, StoreUnavailable
from blobproc_assets.filesystem import fsync_path
from blobproc_assets.store.base import CHUNK_BYTES, Store
from blobproc_assets.store.layout import Location

_STAGING_DIRECTORY = ".incoming"  # inside each bucket, because a rename cannot cross file systems
STAGED_FILE_TTL_S = 3600
_REMEDIATION_BY_ERRNO = {
    errno.ENOSPC: "Free space on that disk",
    errno.EDQUOT: "Free space or raise the quota",
    errno.EACCES: "Grant this user read and write permission on that path",
    errno.EROFS: "Mount the disk read-write",
}
syncfs = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)  # Linux only


class LocalStore(Store):
    concurrency = 1  # a put only writes to the page cache

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._unsynced: list[Location] = []
        self._flush_lock = threading.Lock()
        self._object_mode: int | None = None

    def put(self, location: Location, data: bytes) -> None:
        self._write_atomically(location, lambda staged_path: staged_path.write_bytes(data))

    def put_file(self, location: Location, path: Path) -> None:
        self._write_atomically(
            location,
            lambda staged_path: self._try_hard_link(path, staged_path) or shutil.copyfile(path, staged_path),
        )

    def flush(self) -> None:
        with self._flush_lock:
            unsynced_locations = self._unsynced[:]
            for bucket in {location.bucket for location in unsynced_locations}:
                with self._translate_errors(bucket):
                    self._sync_bucket(
                        bucket, [location.key for location in unsynced_locations if location.bucket == bucket]
                    )
            del self._unsynced[: len(unsynced_locations)]

    def stream(self, location: Location) -> Iterator[bytes] | None:
        file = self._open_object(location)
        return self._iter_chunks(location.bucket, file) if file else None

    def get_many(self, locations: Sequence[Location]) -> Iterator[bytes | None]:
        """Request read-ahead for all files first, so that disk reads overlap with the caller's work."""
        with ExitStack() as stack:
            files = [
                file and stack.enter_context(_advise_read_ahead(file))
                for file in map(self._open_object, locations)
            ]
            for location, file in zip(locations, files, strict=True):
                with self._translate_errors(location.bucket):
                    content = file.read() if file else None
                yield content

    def get_size(self, location: Location) -> int | None:
        with self._translate_errors(location.bucket), self._suppress_missing_object(location.bucket):
            file_stat = self._get_path(location).stat()
            return file_stat.st_size if stat.S_ISREG(file_stat.st_mode) else None
        return None

    def delete(self, location: Location) -> None:
        with self._translate_errors(location.bucket), self._suppress_missing_object(location.bucket):
            self._get_path(location).unlink()
            self._unsynced.append(location)

    def delete_incomplete_writes(self, bucket: str, sha1: str) -> None:
        with self._translate_errors(bucket):
            for path in (self.root / bucket / _STAGING_DIRECTORY).glob(f"{sha1}-*"):
                path.unlink(missing_ok=True)

    def list(self, bucket: str, prefix: str, after: str = "") -> Iterator[tuple[str, int]]:
        with self._translate_errors(bucket):
            yield from _walk_directory(str(self.root / bucket), "", prefix, after)

    def create_buckets(self, buckets: Iterable[str]) -> None:
        for bucket in buckets:
            staging = self.root / bucket / _STAGING_DIRECTORY
            with self._translate_errors(bucket), suppress(PermissionError):
                staging.mkdir(parents=True, exist_ok=True)
                for staged_path in staging.iterdir():
                    with suppress(FileNotFoundError):
                        if staged_path.stat().st_ctime < time.time() - STAGED_FILE_TTL_S:
                            staged_path.unlink()

    def get_url(self, location: Location) -> str:
        return self._get_path(location).as_uri()

    def _get_path(self, location: Location) -> Path:
        name = str(location)
        if "\0" in name or not {"", ".", "..", _STAGING_DIRECTORY}.isdisjoint(name.split("/")):
            raise InputError(
                f"{name!r} is not a valid key in the local store: use a normalized relative path"
            )
        return self.root / name

    def _open_object(self, location: Location) -> BinaryIO | None:
        with self._translate_errors(location.bucket), self._suppress_missing_object(location.bucket):
            return self._get_path(location).open("rb", buffering=0)
        return None

    def _write_atomically(self, location: Location, write: Callable[[Path], object]) -> None:
        target = self._get_path(location)
        staged_path = (
            self.root / f"{location.bucket}/{_STAGING_DIRECTORY}/{target.name[:40]}-{secrets.token_hex(12)}"
        )
        with self._translate_errors(location.bucket):
            try:
                # No `parents`: a missing bucket directory may be an unmounted disk and must not be recreated.
                if not staged_path.parent.is_dir():
                    staged_path.parent.mkdir(exist_ok=True)
                write(staged_path)
                if target.exists():
                    fsync_path(staged_path)  # otherwise a power failure could lose both versions
                else:
                    target.parent.mkdir(parents=True, exist_ok=True)
                staged_path.replace(target)
            except BaseException:
                with suppress(OSError):
                    staged_path.unlink()
                raise
        self._unsynced.append(location)

    def _try_hard_link(self, source: Path, staged_path: Path) -> bool:
        source_stat = source.lstat()
        # The file's owner, or any user of another hard link, could modify the stored object.
        if (
            not stat.S_ISREG(source_stat.st_mode)
            or source_stat.st_nlink > 1
            or source_stat.st_uid != os.geteuid()
        ):
            return False
        if self._object_mode is None:  # reading the umask itself is not thread-safe
            staged_path.touch()
            self._object_mode = stat.S_IMODE(staged_path.stat().st_mode)
            staged_path.unlink()
        try:
            staged_path.hardlink_to(source)
        except OSError:  # a different file system, or one without hard links
            return False
        staged_path.chmod(self._object_mode)
        return True

    def _sync_bucket(self, bucket: str, keys: Iterable[str]) -> None:
        directory = self.root / bucket
        if syncfs:  # one journal commit instead of one per file and directory
            with _open_descriptor(directory) as descriptor:
                if syncfs(descriptor):
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            return
        for path in {directory / part for key in keys for part in (Path(key), *Path(key).parents)}:
            with self._suppress_missing_object(bucket):
                fsync_path(path)

    def _iter_chunks(self, bucket: str, file: BinaryIO) -> Iterator[bytes]:
        with self._translate_errors(bucket), file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    @contextmanager
    def _suppress_missing_object(self, bucket: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError, IsADirectoryError, NotADirectoryError:
            if not (self.root / bucket).is_dir():
                raise

    @contextmanager
    def _translate_errors(self, bucket: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            directory = self.root / bucket
            if error.errno == errno.ENOENT and not directory.is_dir():
                raise StoreUnavailable(
                    f"the bucket directory {directory} is missing. "
                    "Mount its disk, or create it if the store is new"
                ) from error
            remediation = _REMEDIATION_BY_ERRNO.get(error.errno or 0, "Check that path and its disk")
            raise StoreUnavailable(
                f"the local store cannot access {error.filename or directory}: {error.strerror}. "
                f"{remediation}"
            ) from error


def _walk_directory(directory: str, parent_key: str, prefix: str, after: str) -> Iterator[tuple[str, int]]:
    with os.scandir(directory) as entries:
        # The trailing slash sorts a directory in the same order as its keys in S3.
        keyed_entries = sorted((parent_key + entry.name + "/" * entry.is_dir(), entry) for entry in entries)
    for key, entry in keyed_entries:
        with suppress(FileNotFoundError):  # deleted since the scan
            if not key.endswith("/"):
                if key.startswith(prefix) and key > after:
                    yield key, entry.stat().st_size
            elif (
                entry.name != _STAGING_DIRECTORY
                and key.startswith(prefix[: len(key)])
                and key >= after[: len(key)]
            ):
                yield from _walk_directory(entry.path, key, prefix, after)


def _advise_read_ahead(file: BinaryIO) -> BinaryIO:
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
    return file


@contextmanager
def _open_descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
