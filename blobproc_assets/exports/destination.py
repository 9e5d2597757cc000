"""The base class of export destinations. Files that an export did not write are never modified.

Files are written to a staging directory and published together at the end. A hidden manifest lists each
file before it is published, so that a run after a crash still recognizes all of the export's files.
"""

import shutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Annotated, NamedTuple

from pydantic import BaseModel, StringConstraints, ValidationError

from blobproc_assets.errors import InputError

TAIL_BYTES = 4096

_FileName = Annotated[str, StringConstraints(pattern=r"^([0-9]+/[0-9]+/)?\w[\w.-]*$")]


class ManifestFile(NamedTuple):
    name: _FileName
    signature: str
    """Size and tail checksum, which distinguish this file from a foreign one with the same name."""
    fingerprint: str
    """A digest of the file's inputs. Empty when the next run must write the file again."""


class Manifest(BaseModel):
    complete: bool = False
    """False while files are being published."""
    scope: list[str] = []
    """The source of the export: the archive and its filters, or each input."""
    counts: dict[str, int] = {}
    files: list[ManifestFile] = []


def get_manifest_name(format_name: str) -> str:
    return f".blobproc-{format_name}"


def get_staging_name(format_name: str) -> str:
    return f".blobproc-{format_name}-staging"


def parse_manifest(content: bytes | None, location: object) -> Manifest:
    try:
        return Manifest() if content is None else Manifest.model_validate_json(content)
    except ValidationError:
        raise InputError(
            f"the manifest {location} is damaged; export to an empty directory or prefix"
        ) from None


def format_signature(size: int, tail: bytes) -> str:
    """The tail identifies a file: gzip and zstd end in a checksum, and Parquet in its offsets."""
    return f"{size}-{zlib.crc32(tail):08x}"


class Destination(ABC):
    def __init__(
        self,
        location: str,
        staging_directory: Path,
        previous_manifest: Manifest,
        signatures: Mapping[str, str],
        replace: bool,
    ) -> None:
        """`signatures` has the current signature of each file that `previous_manifest` lists."""
        self.location, self.previous_manifest, self._staging_directory, self._replace = (
            location,
            previous_manifest,
            staging_directory,
            replace,
        )
        self._owned_files = {
            file.name: file for file in previous_manifest.files if signatures[file.name] == file.signature
        }
        staging_directory.mkdir(exist_ok=True)

    def check_scope(self, scope: Collection[str]) -> None:
        """Raise InputError if `scope` omits part of the previous export, which this run would delete."""
        omitted_scope = [item for item in self.previous_manifest.scope if item not in scope]
        if omitted_scope and self._owned_files and not self._replace:
            raise InputError(
                f"{self.location} holds an export of {omitted_scope[0]}, which this export omits; "
                "choose another --output, or add --replace to delete the existing export"
            )

    def has_file(self, name: str, fingerprint: str) -> bool:
        return name in self._owned_files and self._owned_files[name].fingerprint == fingerprint

    def is_up_to_date(self, fingerprint: str) -> bool:
        files = self.previous_manifest.files
        return (
            self.previous_manifest.complete
            and bool(files)
            and all(self.has_file(file.name, fingerprint) for file in files)
        )

    def get_staged_path(self, label: str) -> Path:
        """Return the local path of a staged file. Its suffix hides it from readers' glob patterns."""
        return self._staging_directory / f"{label}.draft"

    def clear_staging(self) -> None:
        shutil.rmtree(self._staging_directory)
        self._staging_directory.mkdir()

    @abstractmethod
    def open_file(self, name: str) -> IO[bytes]:
        """Open a published file for random access."""

    @abstractmethod
    def stage_file(self, partial_path: Path, staged_path: Path) -> None:
        """Persist `partial_path` as `staged_path`, which a run after a crash can reuse."""

    @abstractmethod
    def has_staged_file(self, staged_path: Path) -> bool: ...

    def publish(
        self,
        fingerprints: Mapping[str, str],
        staged_files: Mapping[str, Path],
        scope: Collection[str],
        counts: Mapping[str, int],
    ) -> None:
        """Make the export consist of the files in `fingerprints`, from `staged_files` or the last run."""
        self.check_scope(scope)
        if conflict := self._find_conflict(staged_files):
            raise InputError(
                f"refusing to overwrite {conflict}, an unrelated or modified file; "
                "move the file, or choose another --output"
            )
        signatures = self._persist_staged_files(staged_files)
        new_files = [ManifestFile(name, signatures[name], fingerprints[name]) for name in staged_files]
        kept_files = [self._owned_files[name] for name in fingerprints if name not in staged_files]
        self._write_manifest(Manifest(scope=list(scope), files=[*self._owned_files.values(), *new_files]))
        # Delete old files first, so that no reader sees a document twice or a batch's columns from two
        # runs. Only a file outside any batch is replaced in place.
        obsolete_names = {
            name
            for name in self._owned_files
            if name not in fingerprints or (name in staged_files and "/" in name)
        }
        self._swap_files(obsolete_names, staged_files)
        self._write_manifest(
            Manifest(complete=True, scope=list(scope), counts=dict(counts), files=[*kept_files, *new_files])
        )
        self.clear_staging()

    @abstractmethod
    def _find_conflict(self, names: Collection[str]) -> str | None:
        """Return the location of a foreign file that publishing `names` would overwrite."""

    @abstractmethod
    def _persist_staged_files(self, staged_files: Mapping[str, Path]) -> dict[str, str]:
        """Make `staged_files` durable, and return their signatures by name."""

    @abstractmethod
    def _swap_files(self, obsolete: Collection[str], staged_files: Mapping[str, Path]) -> None:
        """Delete the files named in `obsolete`, then move `staged_files` to their final names."""

    @abstractmethod
    def _write_manifest(self, manifest: Manifest) -> None: ...
