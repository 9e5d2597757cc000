"""Parses `--output`: a directory or an S3 prefix."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from blobproc_assets.errors import InputError
from blobproc_assets.settings.model import Settings
from blobproc_assets.store.layout import Location

STDOUT = "-"

_URL = re.compile(r"(?P<scheme>[a-zA-Z][a-zA-Z0-9+.-]*)://(?P<bucket>[^/]*)(?P<path>.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class S3Prefix:
    bucket: str
    prefix: str
    """Empty, or with a trailing slash."""

    def locate(self, name: str) -> Location:
        return Location(self.bucket, self.prefix + name)

    def __truediv__(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}/")

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".removesuffix("/")


type OutputLocation = Path | S3Prefix


def parse_output(settings: Settings, output: str) -> OutputLocation:
    if output == STDOUT:
        raise InputError("only `blobproc export` of the archive, as jsonl or parquet, can write to `-`")
    if url := _URL.fullmatch(output):
        segments = list(filter(None, url["path"].split("/")))
        is_bucket_valid = re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9._-]*", url["bucket"])
        if url["scheme"].lower() != "s3" or not is_bucket_valid or {".", ".."} & set(segments):
            raise InputError("unsupported URL in --output: expected s3://BUCKET/PREFIX or a directory")
        return S3Prefix(url["bucket"], "".join(f"{segment}/" for segment in segments))
    directory = Path(output).expanduser().absolute()
    if directory.resolve().is_relative_to(settings.spool_path.resolve()):
        raise InputError(
            f"{directory} is inside the spool, where files are ingested and deleted; choose another --output"
        )
    return directory
