"""The spool's files, in the Go blobproc's layout: `ab/cd/<the other 36 hex digits>`."""

import fcntl
import os
import re
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from blobproc_assets.errors import SettingError
from blobproc_assets.filesystem import fsync_path
from blobproc_assets.models import Receipt, Sha1, estimate_total
from blobproc_assets.spool.group_commit import GroupCommitter, SyncPool
from blobproc_assets.spool.journal import Journal
from blobproc_assets.spool.partial_file import PartialFile

STATE_DIRECTORY = ".blobproc"
"""Inside the spool, so that a rename from it never crosses file systems."""

_FALLBACK_MIN_AGE_S = 60
_SHA1_PATH = re.compile(r"[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{36}")
_LAYOUT_PREFIX = re.compile(r"[0-9a-f]{2}(/[0-9a-f]{2})?")
_EMPTY_DIRECTORY_ENTRIES = {
    STATE_DIRECTORY,
    "lost+found",
    ".snapshot",
    ".zfs",
    ".DS_Store",
    ".gitkeep",
    ".keep",
}
"""What file systems and tools leave in a directory that its user considers empty."""


@dataclass(frozen=True, slots=True)
class SpooledFile:
    path: Path
    name: str
    """Relative to the spool."""
    stat: os.stat_result

    @property
    def sha1(self) -> Sha1 | None:
        """The SHA1 that the file's path encodes, if the path follows the layout. It is unverified."""
        return self.name.replace("/", "") if _SHA1_PATH.fullmatch(self.name) else None

    def get_age_s(self) -> float:
        # Use ctime, since copying tools can set mtime to any value.
        return time.time() - self.stat.st_ctime

    def is_unchanged(self) -> bool:
        latest_stat = self.path.stat()
        return (latest_stat.st_size, latest_stat.st_ctime_ns) == (self.stat.st_size, self.stat.st_ctime_ns)

    def is_being_written(self) -> bool:
        """Test with a read lease, which Linux refuses while a writer has the file open.

        Leases require Linux and ownership of the file. Otherwise, fall back to the file's age.
        """
        with self.path.open("rb") as file:
            try:
                fcntl.fcntl(
                    file, fcntl.F_SETSIG, signal.SIGURG
                )  # the default, SIGIO, would kill this process
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
            except OSError, AttributeError:
                return self.get_age_s() < _FALLBACK_MIN_AGE_S
        return False


class Spool:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.journal = Journal(root / STATE_DIRECTORY / "receipts")
        self._partial_directory = root / STATE_DIRECTORY / "partial"
        self._committer, self._sync_pool = GroupCommitter(self.commit_group), SyncPool()

    def get_path(self, sha1: Sha1) -> Path:
        return self.root.joinpath(sha1[:2], sha1[2:4], sha1[4:])

    def __contains__(self, sha1: Sha1) -> bool:
        return self.get_path(sha1).is_file()

    def create(self) -> None:
        self.validate_root()
        self._partial_directory.mkdir(parents=True, exist_ok=True)

    def is_created(self) -> bool:
        return (self.root / STATE_DIRECTORY).is_dir()

    def validate_root(self) -> None:
        """Raise SettingError if `root` is not yet a spool and holds files, which a scan would remove."""
        marker = self.root / STATE_DIRECTORY
        foreign_path = None if self.is_created() else _find_foreign_path(self.root)
        if foreign_path and not self.is_created():  # another process may have made it a spool meanwhile
            raise SettingError(
                f"{self.root} is not a spool: it contains {foreign_path.relative_to(self.root)}, and every "
                "file in a spool is archived and then removed. Set --spool-dir to an empty directory, and "
                f"import these files with `blobproc run {self.root}`. To have them removed, create {marker}/"
            )

    def get_free_percent(self) -> float:
        try:
            disk = os.statvfs(self.root)
        except FileNotFoundError:
            self.create()
            disk = os.statvfs(self.root)
        return 100 * disk.f_bavail / disk.f_blocks

    def open_partial(self) -> PartialFile:
        try:
            return PartialFile(str(self._partial_directory))
        except FileNotFoundError:
            self.create()
            return PartialFile(str(self._partial_directory))

    def submit_partial(self, partial: PartialFile, receipt: Receipt) -> Future[None]:
        """Take ownership of `partial`, and add it to the next group that `commit_group` makes durable."""
        partial.start_writeback()
        return self._committer.submit((partial, receipt))

    def commit_group(self, group: Sequence[tuple[PartialFile, Receipt]]) -> list[OSError | None]:
        """Make the contents durable, then the names, then the receipts. Return each document's rename error.

        In this order, a crash leaves no name without its contents, and no receipt without its file.
        """
        try:
            self._sync_pool.sync_all(os.fsync, (partial.fileno() for partial, _ in group))
            errors = [self.rename_partial(partial, receipt.sha1) for partial, receipt in group]
        finally:
            for partial, _ in group:
                if not partial.closed:
                    partial.delete()
        if receipts := [receipt for (_, receipt), error in zip(group, errors, strict=True) if not error]:
            directories = {
                directory for receipt in receipts for directory in self._get_directories(receipt.sha1)
            }
            self._sync_pool.sync_all(_fsync_directory, directories)
            self.journal.append(receipts)
        return errors

    def rename_partial(self, partial: PartialFile, sha1: Sha1) -> OSError | None:
        """Rename `partial` to the path of `sha1` and close it. Return the error if that fails."""
        _, outer_directory, inner_directory = self._get_directories(sha1)
        while True:
            try:
                _create_shard_directories(outer_directory, inner_directory)
                os.replace(partial.name, f"{inner_directory}/{sha1[4:]}")  # noqa: PTH105
                partial.close()
                return None
            except OSError as error:
                # Retry only if a concurrent `remove` deleted an empty directory between the calls.
                if not isinstance(error, FileNotFoundError) or not Path(partial.name).exists():
                    return error
                if any(path.is_symlink() and not path.exists() for path in self.get_path(sha1).parents[:2]):
                    return error

    def _get_directories(self, sha1: Sha1) -> tuple[str, str, str]:
        """Return the root and both shard directories, as strings: `Path` is slow for a call per upload."""
        root = str(self.root)
        return root, f"{root}/{sha1[:2]}", f"{root}/{sha1[:2]}/{sha1[2:4]}"

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        if _SHA1_PATH.fullmatch(path.relative_to(self.root).as_posix()):
            with suppress(OSError):  # not empty
                path.parent.rmdir()
                path.parent.parent.rmdir()

    def discard(self, sha1: Sha1) -> None:
        self.remove(self.get_path(sha1))

    def walk(self, after: str = "") -> Iterator[SpooledFile]:
        """Yield every non-hidden regular file whose name sorts after `after`, in path order."""
        for name, entry in _walk_files(str(self.root), "", after.split("/")):
            with suppress(FileNotFoundError):
                yield SpooledFile(Path(entry.path), name, entry.stat())

    def count_files(self, timeout_s: float = float("inf")) -> int:
        """Count the files. After `timeout_s`, extrapolate from the SHA1 range covered so far."""
        deadline, count = time.monotonic() + timeout_s, 0
        for count, (name, _) in enumerate(_walk_files(str(self.root), "", []), 1):
            if count % 1000 == 0 and time.monotonic() > deadline and _SHA1_PATH.fullmatch(name):
                return estimate_total(count, name.replace("/", ""))
        return count

    def remove_stale_partials(self) -> None:
        """Delete the partial files of writers that were killed."""
        for path in self._partial_directory.glob("*"):
            with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
                # Skip new files, since a file is created shortly before it is locked.
                if time.time() - path.stat().st_mtime > 5:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()


def _create_shard_directories(outer_directory: str, inner_directory: str) -> None:
    with suppress(FileExistsError):
        try:
            os.mkdir(inner_directory)  # noqa: PTH102
        except FileNotFoundError:
            with suppress(FileExistsError):
                os.mkdir(outer_directory)  # noqa: PTH102
            os.mkdir(inner_directory)  # noqa: PTH102


def _fsync_directory(directory: str) -> None:
    with suppress(FileNotFoundError):  # its documents are stored and removed already
        fsync_path(directory)


def _find_foreign_path(root: Path) -> Path | None:
    """Return a path under `root` that the Go blobproc would not have written, if there is one."""
    for directory, directory_names, file_names in root.walk():
        prefix = "" if directory == root else f"{directory.relative_to(root)}/"
        directory_names[:] = sorted(set(directory_names) - _EMPTY_DIRECTORY_ENTRIES)
        for names, pattern in ((file_names, _SHA1_PATH), (directory_names, _LAYOUT_PREFIX)):
            for name in names:
                if name not in _EMPTY_DIRECTORY_ENTRIES and not pattern.fullmatch(prefix + name):
                    return directory / name
    return None


def _walk_files(directory: str, prefix: str, after: list[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    start = after[0] if after else ""
    try:
        with os.scandir(directory) as listing:
            entries = sorted(
                (entry for entry in listing if entry.name >= start), key=lambda entry: entry.name
            )
    except FileNotFoundError, PermissionError:  # removed concurrently, or lost+found
        return
    for entry in entries:
        if entry.name.startswith("."):  # the spool's own state, and temporary files such as rsync's
            continue
        name = prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            yield from _walk_files(entry.path, f"{name}/", after[1:] if entry.name == start else [])
        elif entry.name != start and entry.is_file(follow_symlinks=False):
            yield name, entry
