"""Fetcher and emitter endpoints: a directory or an S3 prefix, to which all keys are confined."""

import errno
import os
import secrets
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from blobproc_assets.errors import InputError, Outage
from blobproc_assets.store.base import CHUNK_BYTES

_KEY_ERRNOS = (errno.ENAMETOOLONG, errno.ELOOP, errno.ENOTDIR, errno.EISDIR, errno.ENXIO)
_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY


class NoSuchKey(InputError):
    pass


class Endpoint(ABC):
    """Methods raise `InputError` for a bad key, and `Outage` if the endpoint is unavailable."""

    @abstractmethod
    def create(self) -> None:
        """Create the directory or bucket if it is missing."""

    @abstractmethod
    def read(self, key: str, byte_range: range | None = None) -> Iterator[bytes]: ...

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Write `data` atomically and durably."""


class DirectoryEndpoint(Endpoint):
    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self) -> None:
        with suppress(OSError):  # the first read or write reports the error
            self._root.mkdir()  # a missing parent may be an unmounted disk

    def read(self, key: str, byte_range: range | None = None) -> Iterator[bytes]:
        with self._open_parent(key, create=False) as (directory_fd, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory_fd)
            try:
                file_stat = os.fstat(descriptor)
                if not stat.S_ISREG(file_stat.st_mode):
                    raise InputError(f"{key!r} is not a regular file")
                start, stop = (
                    (byte_range.start, min(byte_range.stop, file_stat.st_size))
                    if byte_range
                    else (0, file_stat.st_size)
                )
                for offset in range(start, stop, CHUNK_BYTES):
                    yield os.pread(descriptor, min(CHUNK_BYTES, stop - offset), offset)
            finally:
                os.close(descriptor)

    def write(self, key: str, data: bytes) -> None:
        with self._open_parent(key, create=True) as (directory_fd, name):
            staged_name = f".blobproc-{secrets.token_hex(8)}"
            try:
                with open(
                    staged_name, "xb", opener=partial(os.open, mode=0o666, dir_fd=directory_fd)
                ) as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(staged_name, name, src_dir_fd=directory_fd, dst_dir_fd=directory_fd)
                os.fsync(directory_fd)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(staged_name, dir_fd=directory_fd)

    @contextmanager
    def _open_parent(self, key: str, create: bool) -> Iterator[tuple[int, str]]:
        """Yield a descriptor of the directory that contains `key`, and the file name.

        Symbolic links are resolved first, to check that the target is under the root. The resolved path is
        then opened with O_NOFOLLOW, so that a link created in between cannot escape the root.
        """
        root = Path(os.path.realpath(self._root))
        target = Path(os.path.realpath(root / key))
        if root not in target.parents:
            raise InputError(f"key {key!r} resolves to a path outside the endpoint's root")
        try:
            directory_fd = os.open(root, _DIRECTORY_FLAGS)
        except OSError as error:
            raise Outage(
                f"cannot open {self._root}: {error.strerror}; create or mount the directory"
            ) from error
        try:
            for name in target.relative_to(root).parts[:-1]:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=directory_fd)
                        os.fsync(directory_fd)
                parent_fd, directory_fd = (
                    directory_fd,
                    os.open(name, _DIRECTORY_FLAGS | os.O_NOFOLLOW, dir_fd=directory_fd),
                )
                os.close(parent_fd)
            yield directory_fd, target.name
        except FileNotFoundError:
            raise NoSuchKey(f"file {key!r} does not exist") from None
        except OSError as error:
            if error.errno in _KEY_ERRNOS:
                raise InputError(f"cannot access key {key!r}: {error.strerror}") from None
            raise Outage(
                f"cannot access {self._root}: {error.strerror}; check free space and permissions"
            ) from error
        finally:
            os.close(directory_fd)
