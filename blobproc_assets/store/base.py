"""The interface of an object store."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.store.layout import Location

CHUNK_BYTES = 2**20
# Stores inline small objects in their metadata, so a small probe would not test the data volumes.
_PROBE_BYTES = 100_000


class Store(ABC):
    """Objects by bucket and key. Thread-safe, and puts are atomic.

    Missing objects read as None. Every other failure, including a missing bucket, raises `StoreUnavailable`.
    """

    concurrency: int
    """The number of concurrent puts that gives the best throughput."""

    @abstractmethod
    def put(self, location: Location, data: bytes) -> None: ...

    @abstractmethod
    def put_file(self, location: Location, path: Path) -> None:
        """Store the file at `path` in bounded memory. The caller may then delete it, but not modify it."""

    @abstractmethod
    def flush(self) -> None:
        """Block until every earlier put and delete is durable."""

    @abstractmethod
    def stream(self, location: Location) -> Iterator[bytes] | None: ...

    @abstractmethod
    def get_size(self, location: Location) -> int | None: ...

    @abstractmethod
    def delete(self, location: Location) -> None:
        """Delete the object at `location`, if it exists."""

    def delete_incomplete_writes(self, bucket: str, sha1: str) -> None:  # noqa: B027
        """Delete the staged files of interrupted puts for `sha1`. S3 leaves none that are readable."""

    @abstractmethod
    def list(self, bucket: str, prefix: str, after: str = "") -> Iterator[tuple[str, int]]:
        """Yield the key and size of each object under `prefix` that sorts after `after`, in key order."""

    @abstractmethod
    def create_buckets(self, buckets: Iterable[str]) -> None:
        """Create the missing `buckets`. A permission error is ignored here and reported by `probe`."""

    @abstractmethod
    def get_url(self, location: Location) -> str: ...

    def get_many(self, locations: Sequence[Location]) -> Iterator[bytes | None]:
        """Yield the content of each of `locations` in order. Pass at most a few hundred."""
        with ThreadPoolExecutor(self.concurrency) as executor:
            yield from executor.map(self.get, locations)

    def get(self, location: Location) -> bytes | None:
        chunks = self.stream(location)
        return None if chunks is None else b"".join(chunks)

    def probe(self, bucket: str) -> None:
        """Write a random object to `bucket`, check that it reads back unchanged, and delete it."""
        location = Location(bucket, f"blobproc-probe-{secrets.token_hex(8)}")
        expected = secrets.token_bytes(_PROBE_BYTES)
        self.put(location, expected)
        try:
            actual = self.get(location)
        finally:
            self.delete(location)
        if actual != expected:
            description = "no object" if actual is None else f"{len(actual)} different bytes"
            raise StoreUnavailable(
                f"wrote {len(expected)} bytes to {self.get_url(location)} and read back {description}. "
                "The store or its proxy alters objects: upgrade the store or bypass the proxy"
            )
