"""A local directory as the destination of an export."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from blobproc_assets.errors import InputError, Outage
from blobproc_assets.exports.destination import (
    TAIL_BYTES,
    Destination,
    Manifest,
    format_signature,
    get_manifest_name,
    get_staging_name,
    parse_manifest,
)
from blobproc_assets.filesystem import fsync_path


def read_manifest(directory: Path, format_name: str) -> Manifest:
    path = directory / get_manifest_name(format_name)
    return parse_manifest(path.read_bytes() if path.exists() else None, path)


class DirectoryDestination(Destination):
    def __init__(self, directory: Path, format_name: str, replace: bool) -> None:
        self.directory, self._manifest_path = directory, directory / get_manifest_name(format_name)
        previous_manifest = read_manifest(directory, format_name)
        signatures = {file.name: _read_signature(directory / file.name) for file in previous_manifest.files}
        super().__init__(
            str(directory), directory / get_staging_name(format_name), previous_manifest, signatures, replace
        )

    def open_file(self, name: str) -> IO[bytes]:
        return (self.directory / name).open("rb")

    def stage_file(self, partial_path: Path, staged_path: Path) -> None:
        fsync_path(partial_path)
        partial_path.rename(staged_path)

    def has_staged_file(self, staged_path: Path) -> bool:
        return staged_path.exists()

    def _find_conflict(self, names: Collection[str]) -> str | None:
        for name in names:
            for parent in (self.directory / parent for parent in Path(name).parents[:-1]):
                if os.path.lexists(parent) and not parent.is_dir():
                    return str(parent)
            if os.path.lexists(self.directory / name) and name not in self._owned_files:
                return str(self.directory / name)
        return None

    def _persist_staged_files(self, staged_files: Mapping[str, Path]) -> dict[str, str]:
        for staged_path in staged_files.values():
            fsync_path(staged_path)
        return {name: _read_signature(staged_path) for name, staged_path in staged_files.items()}

    def _swap_files(self, obsolete: Collection[str], staged_files: Mapping[str, Path]) -> None:
        incoming_directory, retired_directory = (
            self._staging_directory / "ready",
            self._staging_directory / "retired",
        )
        for directory in (incoming_directory, retired_directory):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
        for name, staged_path in staged_files.items():
            (incoming_directory / name).parent.mkdir(parents=True, exist_ok=True)
            staged_path.rename(incoming_directory / name)
        for name in sorted({name.partition("/")[0] for name in obsolete}):
            self._retire_path(name, obsolete, retired_directory)
        _merge_directories(incoming_directory, self.directory)

    def _retire_path(self, name: str, obsolete: Collection[str], retired_directory: Path) -> None:
        """Move a directory in one rename, unless it also holds other files."""
        path = self.directory / name
        if self._contains_only(name, obsolete):
            path.rename(retired_directory / name.replace("/", "-"))
        elif path.is_dir() and name.count("/") < 2:
            for child in list(path.iterdir()):
                self._retire_path(f"{name}/{child.name}", obsolete, retired_directory)

    def _contains_only(self, name: str, names: Collection[str]) -> bool:
        path = self.directory / name
        children = list(path.iterdir()) if path.is_dir() and not path.is_symlink() else []
        if not children:
            return name in names
        return all(self._contains_only(f"{name}/{child.name}", names) for child in children)

    def _write_manifest(self, manifest: Manifest) -> None:
        staged_path = self.get_staged_path("manifest")
        staged_path.write_text(manifest.model_dump_json(), "utf-8")
        fsync_path(staged_path)
        staged_path.replace(self._manifest_path)
        fsync_path(self.directory)


@contextmanager
def open_output_directory(
    directory: Path, format_name: str, replace: bool = False
) -> Iterator[DirectoryDestination]:
    with lock_directory(directory, format_name):
        yield DirectoryDestination(directory, format_name, replace)


@contextmanager
def lock_directory(directory: Path, format_name: str) -> Iterator[None]:
    """Create `directory` and lock it against other exports. Raise an OSError from the block as an Outage."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            stack.callback(_remove_if_empty, directory / get_staging_name(format_name))
            yield
    except BlockingIOError:
        raise InputError(
            f"another export is writing to {directory}; wait for that export to finish"
        ) from None
    except OSError as error:
        raise Outage(
            f"cannot write the export to {directory}: {error.strerror or error}; "
            "check that the path is a writable directory with free space"
        ) from error


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):  # staged files are kept for the next run
        directory.rmdir()


def _read_signature(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - TAIL_BYTES))
        return format_signature(size, file.read())


def _merge_directories(source: Path, target: Path) -> None:
    for child in sorted(source.iterdir()):
        if child.is_dir() and (target / child.name).is_dir():
            _merge_directories(child, target / child.name)
        else:
            child.replace(target / child.name)
    fsync_path(target)
