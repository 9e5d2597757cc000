"""Prevents read-only commands and dry runs from creating a catalog, data directory or Dagster history."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blobproc_assets.cli.command import ArchiveUse, Command
from blobproc_assets.errors import InputError
from blobproc_assets.settings.model import Settings


@contextmanager
def guard_archive(arguments: Namespace, settings: Settings) -> Iterator[Settings]:
    """Yield the settings to run the command with, or raise InputError if its archive does not exist."""
    command: Command = arguments.command
    use, is_dry_run = command.archive_use, getattr(arguments, "dry_run", False)
    if use is ArchiveUse.UNCHECKED or (use is ArchiveUse.CREATES_UNLESS_DRY_RUN and not is_dry_run):
        yield settings
        return
    is_missing = command.uses_archive(arguments) and _check_archive(use, settings)
    if is_missing or ((command.is_read_only or is_dry_run) and not settings.data_dir.exists()):
        with _use_temporary_data_directory(settings, use_empty_catalog=is_missing) as temporary_settings:
            yield temporary_settings
    else:
        yield settings


def _check_archive(use: ArchiveUse, settings: Settings) -> bool:
    """Return whether the catalog is missing. Raise InputError if it is and `use` does not allow that."""
    from blobproc_assets.catalog import location  # imports SQLAlchemy

    if not location.is_catalog_missing(settings):
        return False
    location.check_not_moved(settings)
    has_directories = settings.data_dir.exists() or settings.spool_path.exists()
    if use is ArchiveUse.CREATES_UNLESS_DRY_RUN or (use is ArchiveUse.REQUIRES_DIRECTORY and has_directories):
        return True
    if not settings.catalog_url:
        raise InputError(
            f"there is no archive in {settings.data_dir}; pass the --data-dir or --catalog-url of an "
            "existing one, or start one with `blobproc run` or `blobproc up`"
        )
    command = "move-catalog" if location.get_sqlite_path(settings).exists() else "up"
    raise InputError(
        f"there is no archive in the database of --catalog-url; correct the URL, or run `blobproc {command}`"
    )


@contextmanager
def _use_temporary_data_directory(settings: Settings, use_empty_catalog: bool) -> Iterator[Settings]:
    """Yield settings with a temporary `data_dir`, which still reach an existing spool and local store."""
    with tempfile.TemporaryDirectory(prefix="blobproc-") as directory:
        if (store_directory := settings.data_dir / "store").exists():
            Path(directory, "store").symlink_to(store_directory)
        changes: dict[str, object] = {
            "data_dir": Path(directory),
            "spool_dir": settings.spool_path if settings.spool_path.exists() else None,
        }
        if use_empty_catalog:
            defaults = Settings(data_dir=Path(directory))
            changes |= {"catalog_url": defaults.catalog_url, "cluster": defaults.cluster}
        yield settings.model_copy(update=changes)
