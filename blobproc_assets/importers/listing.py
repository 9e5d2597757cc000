"""Lists the files under a directory or an S3 prefix."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.events import Problem
from blobproc_assets.ingest.directory_walker import walk_directory
from blobproc_assets.streams.opener import FileOpener
from blobproc_assets.streams.ranged_file import FileUnreachable


@dataclass(frozen=True, slots=True)
class ListedFile:
    location: str
    size: int
    version: str
    modified_at: datetime
    """The capture time of a document file, so that a repeated import adds no capture."""
    record_id: str = ""


def has_archive_extension(name: str) -> bool:
    return bool(re.search(r"\.(w?arc(\.gz)?(\.open)?|warc\.zst|wacz)$", name, re.IGNORECASE))


def get_file_version(stat: os.stat_result) -> str:
    """Return a string that changes with the file. It includes ctime, because copy tools can set mtime."""
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


def describe_file(path: Path, stat: os.stat_result) -> ListedFile:
    modified_at = datetime.fromtimestamp(stat.st_mtime, UTC)
    return ListedFile(str(path), stat.st_size, get_file_version(stat), modified_at, to_printable(path))


def list_directory(
    directory: Path, excluded_directories: Collection[Path], follow_file_links: bool
) -> Iterator[ListedFile | Problem]:
    for path, stat in walk_directory(directory, excluded_directories, follow_file_links=follow_file_links):
        if isinstance(stat, OSError):
            yield Problem(to_printable(path), str(stat.strerror))
        else:
            yield describe_file(path, stat)


def list_s3_prefix(opener: FileOpener, location: str) -> Iterator[ListedFile]:
    """Yield the object at `location` or, if there is none, every object with that key prefix."""
    from blobproc_assets.store.s3 import S3Store
    from blobproc_assets.streams.s3_file import split_s3_url

    bucket, prefix = split_s3_url(location)
    try:
        for entry in S3Store(opener.s3).list_objects(bucket, prefix):
            if not (key := entry["Key"]).endswith("/"):
                name, size = f"s3://{bucket}/{key}", entry["Size"]
                yield ListedFile(name, size, f"{size} {entry['ETag']}", entry["LastModified"], name)
                if key == prefix:
                    return
    except StoreUnavailable as error:  # only this source failed, so the import continues
        raise FileUnreachable(str(error)) from None
