"""Lists the files under a directory, for `run PATH` and `fetch`."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from blobproc_assets.settings.model import Settings


def get_state_directories(settings: Settings) -> set[Path]:
    """Return the directories that an import must not read, resolved."""
    return {settings.data_dir.resolve(), settings.spool_path.resolve()}


def expand_directories(paths: Iterable[Path], excluded_directories: Collection[Path] = ()) -> Iterator[Path]:
    """Replace each directory by its files. Unreadable paths are yielded too, so that opening them fails."""
    for path in paths:
        if path.is_dir():
            yield from (file_path for file_path, _ in walk_directory(path, excluded_directories))
        else:
            yield path


def walk_directory(
    directory: Path, excluded_directories: Collection[Path], *, follow_file_links: bool = True
) -> Iterator[tuple[Path, os.stat_result | OSError]]:
    """Yield each regular file with its stat, or an unreadable path with its error, in name order.

    Hidden entries, links to directories and the resolved `excluded_directories` are skipped.
    """
    if directory.resolve() in excluded_directories:
        return
    try:
        names = sorted(os.listdir(directory))  # noqa: PTH208 - a million names take less memory than paths
    except OSError as error:
        yield directory, error
        return
    for path in (directory / name for name in names if not name.startswith(".")):
        try:
            path_stat = path.lstat()
        except FileNotFoundError:  # removed since the listing
            continue
        except OSError as error:
            yield path, error
            continue
        if stat.S_ISDIR(path_stat.st_mode):
            yield from walk_directory(path, excluded_directories, follow_file_links=follow_file_links)
        elif stat.S_ISREG(path_stat.st_mode):
            yield path, path_stat
        elif follow_file_links and path.is_file():
            yield path, path.stat()
