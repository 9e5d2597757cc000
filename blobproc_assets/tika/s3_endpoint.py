"""A fetcher or emitter on S3, which uses the store's endpoint and credentials."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from botocore.exceptions import ClientError

from blobproc_assets.errors import InputError
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.settings.tika import S3_SCHEME
from blobproc_assets.store.layout import Location
from blobproc_assets.store.s3 import S3Store, create_s3_client
from blobproc_assets.store.s3_errors import get_error_code
from blobproc_assets.tika.endpoints import Endpoint, NoSuchKey
from blobproc_assets.tika.tuples import MAX_KEY_BYTES


class _RangedStore(S3Store):
    def stream_range(self, location: Location, byte_range: range | None) -> Iterator[bytes]:
        arguments = {"Bucket": location.bucket, "Key": location.key}
        if byte_range:
            arguments["Range"] = f"bytes={byte_range.start}-{byte_range.stop - 1}"
        with self._translate_errors("read", location):
            try:
                body = self.client.get_object(**arguments)["Body"]  # type: ignore[arg-type]
            except ClientError as error:
                if get_error_code(error) == "NoSuchKey":
                    raise NoSuchKey(f"object {self.get_url(location)} does not exist") from None
                if get_error_code(error) == "InvalidRange":
                    raise InputError(
                        f"the byte range starts past the end of {self.get_url(location)}"
                    ) from None
                raise
        yield from self._iter_chunks(location, body)


class S3Endpoint(Endpoint):
    def __init__(self, root: str, settings: S3Settings) -> None:
        self._bucket, _, prefix = root.removeprefix(S3_SCHEME).partition("/")
        self._prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""
        self._store = _RangedStore(create_s3_client(settings))

    def create(self) -> None:
        self._store.create_buckets([self._bucket])

    def read(self, key: str, byte_range: range | None = None) -> Iterator[bytes]:
        return self._store.stream_range(self._locate_key(key), byte_range)

    def write(self, key: str, data: bytes) -> None:
        self._store.put(self._locate_key(key), data)

    def _locate_key(self, key: str) -> Location:
        # Some stores resolve `..`, and some read a backslash as a slash.
        if ".." in PurePosixPath(key.replace("\\", "/")).parts:
            raise InputError(f"key {key!r} resolves to a path outside the endpoint's root")
        if len((self._prefix + key).encode()) > MAX_KEY_BYTES:
            raise InputError(f"key {key!r} with prefix {self._prefix!r} exceeds {MAX_KEY_BYTES} bytes")
        return Location(self._bucket, self._prefix + key)
