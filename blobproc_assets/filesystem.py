"""Helpers for local files and directories."""

import os
import tempfile
from pathlib import Path


def fsync_path(path: str | Path) -> None:
    """Flush the contents of a file, or the entries of a directory, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def locate_user_temp_directory(name: str) -> Path:
    """Return the path of a directory that only this user's processes on this host share."""
    return Path(tempfile.gettempdir(), f"blobproc-{name}-{os.getuid()}")


def create_user_temp_directory(name: str) -> Path:
    directory = locate_user_temp_directory(name)
    directory.mkdir(mode=0o700, exist_ok=True)
    if directory.lstat().st_uid != os.getuid():
        raise PermissionError(f"{directory} belongs to another user")
    return directory


def find_existing_ancestor(path: Path) -> Path:
    """Return the absolute `path` if it exists, and otherwise its nearest ancestor that does."""
    return next(candidate for candidate in (path, *path.parents) if candidate.exists())


def to_printable(name: str | Path) -> str:
    """Return `name` with undecodable bytes replaced by U+FFFD."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")
