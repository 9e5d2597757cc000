"""Finds the logs, URL maps, reports and exports from which a takedown must remove a document."""

import hashlib
import json
import logging
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blobproc_assets.filesystem import fsync_path
from blobproc_assets.settings.model import Settings
from blobproc_assets.streams.opener import is_s3

log = logging.getLogger(__name__)

_REGISTRY_DIRECTORY = "managed-files"
_LOG_NAME = re.compile(r".+\.log([.-][\d-]+)?(\.gz)?")
_ROTATION_SUFFIX = re.compile(r"([.-][\d-]+)?(\.gz)?")
_DEVICE_DIRECTORIES = ("/dev", "/dev/fd")  # /dev/shm holds regular files
_SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_EXPORT_MANIFEST = re.compile(r"\.blobproc-(parquet|jsonl|giashard)(?:-staging)?")
_S3_CONNECTION_FIELDS = {"endpoint", "use_ssl", "region", "addressing_style", "signature_version", "ca_file"}


@dataclass(frozen=True, slots=True)
class ManagedExport:
    location: str
    """An absolute directory, or `s3://BUCKET/PREFIX`."""
    format_name: str
    s3_connection: dict[str, Any] = field(default_factory=dict, hash=False)
    """The S3 settings, without keys, with which the export was written."""
    is_in_archive_store: bool = False
    """If so, the export moves with the store when its endpoint changes."""
    registry_file: Path | None = field(default=None, compare=False)


@dataclass
class ManagedFiles:
    logs: set[Path] = field(default_factory=set)
    databases: set[Path] = field(default_factory=set)
    """SQLite files that may be URL maps."""
    html_files: set[Path] = field(default_factory=set)
    """Files that may be trial reports."""
    exports: set[ManagedExport] = field(default_factory=set)


def register_configured_files(settings: Settings) -> None:
    """Record this process's log and URL map paths, for a `forget` that is run without the same flags."""
    for kind, path in _list_configured_files(settings):
        _write_registry_file(settings, kind, os.fsencode(path.absolute()))


def register_trial_report(settings: Settings, path: Path) -> None:
    _write_registry_file(settings, "report", os.fsencode(path.absolute()))


def register_export(settings: Settings, location: str, format_name: str) -> None:
    """Record an export before its first row is read, so that an interrupted one is found too."""
    fields: dict[str, Any] = {"location": location, "format_name": format_name}
    if is_s3(location):
        fields["is_in_archive_store"] = settings.uses_s3
        fields["s3_connection"] = settings.s3.model_dump(mode="json", include=_S3_CONNECTION_FIELDS)
    _write_registry_file(settings, "export", json.dumps(fields).encode())


def find_managed_files(settings: Settings) -> ManagedFiles:
    """Return the configured and registered files, and those under the data and export directories."""
    files = ManagedFiles()
    files.databases.update(list_configured_urlmaps(settings))
    files.html_files.update(filter(Path.is_file, _list_known_paths(settings, "report")))
    for path in _list_known_paths(settings, "logfile"):
        files.logs.update(_list_rotated_logs(path))
    for registry_file, content in _read_registry_files(settings, "export"):
        export = ManagedExport(**json.loads(content), registry_file=registry_file)
        if is_s3(export.location) or not _is_directory_deleted(Path(export.location)):
            files.exports.add(export)
    _scan_data_directory(settings, files)
    if export_directory := settings.export.dir:
        for path in export_directory.glob("*/.blobproc-*"):
            _add_export(path, files)
    return files


def list_configured_urlmaps(settings: Settings) -> set[Path]:
    return {path.resolve() for path in _list_known_paths(settings, "urlmap") if path.is_file()}


def _write_registry_file(settings: Settings, kind: str, content: bytes) -> None:
    registry_file = settings.data_dir / _REGISTRY_DIRECTORY / f"{hashlib.sha1(content).hexdigest()}.{kind}"
    try:
        if not registry_file.exists() or registry_file.read_bytes() != content:
            registry_file.parent.mkdir(parents=True, exist_ok=True)
            registry_file.write_bytes(content)
            fsync_path(registry_file)
    except OSError as error:  # a receiver must start on a full disk
        log.warning(
            f"cannot write {registry_file}: {error.strerror}; `forget` may not find {os.fsdecode(content)}"
        )


def _read_registry_files(settings: Settings, kind: str) -> Iterator[tuple[Path, bytes]]:
    """Yield each file and its content. A file is named by its content's SHA1, which detects a torn write."""
    for registry_file in (settings.data_dir / _REGISTRY_DIRECTORY).glob(f"*.{kind}"):
        if hashlib.sha1(content := registry_file.read_bytes()).hexdigest() == registry_file.stem:
            yield registry_file, content


def _list_known_paths(settings: Settings, kind: str) -> list[Path]:
    """Return the paths of this `kind` that this process configures or any process has registered."""
    return [
        *(Path(os.fsdecode(content)) for _, content in _read_registry_files(settings, kind)),
        *(path for path_kind, path in _list_configured_files(settings) if path_kind == kind),
    ]


def _list_configured_files(settings: Settings) -> list[tuple[str, Path]]:
    server = settings.server
    paths = (("logfile", settings.log_file), ("logfile", server.access_log), ("urlmap", server.urlmap_file))
    return [(kind, path) for kind, path in paths if path]


def _list_rotated_logs(path: Path) -> list[Path]:
    """Return `path` and logrotate's copies of it, except for a device such as /dev/stdout."""
    siblings = (sibling for sibling in path.parent.glob("*") if sibling.name.startswith(path.name))
    return [
        sibling.resolve()
        for sibling in siblings
        if _ROTATION_SUFFIX.fullmatch(sibling.name.removeprefix(path.name))
        and sibling.is_file()
        and str(sibling.parent) not in _DEVICE_DIRECTORIES
    ]


def _scan_data_directory(settings: Settings, files: ManagedFiles) -> None:
    root = settings.data_dir.resolve()
    skipped_directories = {
        settings.spool_path.resolve(),
        root / "store",
        root / "dagster",
        root / "dagster-dev",
    }
    for directory, subdirectories, file_names in root.walk():
        subdirectories[:] = [name for name in subdirectories if directory / name not in skipped_directories]
        for name in (*subdirectories, *file_names):
            _add_export(directory / name, files)
        for path in (directory / name for name in file_names):
            if path.is_symlink():
                continue
            if _LOG_NAME.fullmatch(path.name):
                files.logs.add(path)
            elif path.suffix in _SQLITE_SUFFIXES and path != root / "catalog.db":
                files.databases.add(path)
            elif path.suffix == ".html":
                files.html_files.add(path)


def _is_directory_deleted(path: Path) -> bool:
    """Unlike `Path.is_dir`, do not take a directory that this user cannot access for a deleted one."""
    try:
        return not stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _add_export(path: Path, files: ManagedFiles) -> None:
    if match := _EXPORT_MANIFEST.fullmatch(path.name):
        files.exports.add(ManagedExport(str(path.parent.resolve()), match[1]))
