"""Opens a location: a path, an http(s) or s3 URL, or a WARC inside a WACZ at one of these.

httpx and boto3 are imported on first use, which saves a local import a quarter of its start-up time.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self, cast
from urllib.parse import urlsplit

from blobproc_assets.settings.imports import ImportSettings
from blobproc_assets.streams import wacz
from blobproc_assets.streams.ranged_file import FileUnreadable

if TYPE_CHECKING:
    import httpx
    from mypy_boto3_s3 import S3Client


def is_web(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def is_s3(location: str) -> bool:
    return location.startswith("s3://")


class FileOpener:
    """Thread-safe. Opened files raise `FileUnreadable`, or `FileUnreachable` for a transient failure."""

    def __init__(
        self, settings: ImportSettings, connect_s3: Callable[[], S3Client], stop_event: threading.Event
    ) -> None:
        self.settings, self._connect_s3, self.stop_event = settings, connect_s3, stop_event
        self._trusted_hosts: set[str] = set()
        self._lock = threading.Lock()
        self._http: httpx.Client | None = None
        self._s3: S3Client | None = None

    def trust_host(self, url: str) -> None:
        """Allow the host of `url`, which the operator specified, to resolve to a private address."""
        if is_web(url):
            self._trusted_hosts.add(urlsplit(url).hostname or "")

    def is_trusted(self, host: str) -> bool:
        return host in self._trusted_hosts

    @property
    def http(self) -> httpx.Client:
        from blobproc_assets.streams import http_client

        with self._lock:
            hooks = {"request": [self._add_archive_org_keys]}
            self._http = self._http or http_client.create_client(
                self.settings, self.is_trusted, event_hooks=hooks
            )
            return self._http

    @property
    def s3(self) -> S3Client:
        with self._lock:
            self._s3 = self._s3 or self._connect_s3()
            return self._s3

    @contextmanager
    def open(self, location: str, end: int | None = None) -> Iterator[IO[bytes]]:
        """Open `location` for reading. If `end` is given, bytes from that offset on are not downloaded."""
        file_location, member_names = wacz.split_location(location)
        try:
            with self._open_file(file_location, None if member_names else end) as file:
                if not member_names:
                    yield file
                    return
                with wacz.open_members(file, member_names) as member:
                    yield member
        except OSError as error:
            raise FileUnreadable(error.strerror or str(error)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._http:
            self._http.close()

    def _open_file(self, location: str, end: int | None) -> IO[bytes]:
        if is_web(location):
            from blobproc_assets.streams.http_file import HttpFile

            return cast(IO[bytes], HttpFile(self.http, location, end, self.settings.retries, self.stop_event))
        if is_s3(location):
            from blobproc_assets.streams.s3_file import S3File

            return cast(IO[bytes], S3File(self.s3, location, end))
        return Path(location).open("rb", buffering=0)

    def _add_archive_org_keys(self, request: httpx.Request) -> None:
        """Authorize `request` only for archive.org and its subdomains, to which downloads are redirected."""
        archive_url, keys = urlsplit(self.settings.archive_url), self.settings.archive_keys.get_secret_value()
        url = request.url
        is_same_origin = (url.scheme, url.port) == (archive_url.scheme, archive_url.port)
        if keys and is_same_origin and f".{url.host}".endswith(f".{archive_url.hostname}"):
            request.headers["Authorization"] = f"LOW {keys}"
