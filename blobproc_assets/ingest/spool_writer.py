"""Writes documents to the spool, for the receiver, the Dagster op and every importer."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self

from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.errors import InputError, SpoolUnavailable
from blobproc_assets.models import Capture, Priority, Receipt
from blobproc_assets.spool.files import Spool
from blobproc_assets.spool.partial_file import PartialFile

CHUNK_BYTES = 2**20


class EmptyDocument(InputError):
    pass


class SpoolWriter:
    """Writes one document. Leaving the `with` block before `submit` deletes the partial file."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._digest = hashlib.sha1()
        self._file: PartialFile | None = None
        self.size = 0

    @property
    def sha1(self) -> str:
        return self._digest.hexdigest()

    def write(self, chunks: Iterable[bytes]) -> None:
        for chunk in filter(None, chunks):
            self._digest.update(chunk)
            self.size += len(chunk)
            with translate_spool_errors(self._spool):
                self._file = self._file or self._spool.open_partial()
                self._file.write_all(chunk)

    def submit(self, capture: Capture, priority: Priority) -> tuple[Receipt, Future[None]]:
        """Start the commit. The future completes once the document and its receipt are durable."""
        if not self._file:
            raise EmptyDocument("the document is empty")
        receipt = Receipt(self.sha1, self.size, capture, priority)
        file, self._file = self._file, None
        return receipt, self._spool.submit_partial(file, receipt)

    def commit(self, capture: Capture, priority: Priority) -> Receipt:
        """Make the document and its receipt durable, and return the receipt."""
        receipt, commit = self.submit(capture, priority)
        with translate_spool_errors(self._spool):
            commit.result()
        return receipt

    def close(self) -> None:
        if self._file:
            self._file.delete()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def translate_spool_errors(spool: Spool) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpoolUnavailable(
            f"cannot write to the spool {spool.root}: {error.strerror}; "
            "free disk space, or fix the directory's permissions"
        ) from error


def ingest_stream(spool: Spool, chunks: Iterable[bytes], capture: Capture, priority: Priority) -> Receipt:
    with SpoolWriter(spool) as writer:
        writer.write(chunks)
        return writer.commit(capture, priority)


def ingest_file(spool: Spool, path: Path, capture: Capture, priority: Priority) -> Receipt:
    """Copy `path` into the spool. Its mtime is the capture time, so a repeat adds no capture."""
    with path.open("rb", buffering=0) as file:
        capture = replace(
            capture,
            captured_at=datetime.fromtimestamp(path.stat().st_mtime, UTC),
            declared_type=guess_type_from_name(path.name),
        )
        return ingest_stream(spool, iter(partial(file.read, CHUNK_BYTES), b""), capture, priority)
