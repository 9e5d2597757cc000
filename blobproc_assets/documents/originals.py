"""Reads a document's original from the spool, the store or a WARC, and stores it."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from blobproc_assets.catalog.rows import COPY_WAIVED, DerivativeRow, Document, ReasonCode
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1, Status
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.spool.files import Spool
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import Layout, Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

    from blobproc_assets.streams.opener import FileOpener

PRODUCER = "blobproc-original/1"
MISSING = f"{ReasonCode.ORIGINAL_MISSING}, the store or its WARC, or is damaged; send the document again"
"""Stored in the catalog as a reason and compared, so it must not change."""


@contextmanager
def open_original(installation: Installation, document: Document) -> Iterator[IO[bytes] | None]:
    """Yield a file whose bytes hash to the SHA1 of `document`, or None if no intact copy exists."""
    try:
        file = (
            _open_spooled(installation.spool, document.sha1)
            or _open_stored(installation, document.sha1)
            or _open_archived(installation, document)
        )
    except OSError as error:
        raise Outage(f"cannot read the original {document.sha1}: {error}; check the disk") from error
    with file or nullcontext():
        yield file


def store_original(
    installation: Installation, document: Document, file: IO[bytes], write: Callable[[Sha1, Path], None]
) -> DerivativeRow:
    """Call `write` if `file`, from `open_original`, is the spool file. Return the row of the original.

    The row has no key if the original stays in its WARC instead of being copied.
    """
    if file.name == str(spool_path := installation.spool.get_path(document.sha1)):
        is_waived = document.get_derivative(Asset.PDF).figures == COPY_WAIVED
        if is_copied := not (is_waived and is_archived(installation, document)):
            write(document.sha1, spool_path)
    else:
        is_copied = not document.pointers or has_intact_copy(
            installation.store, installation.layout, document.sha1
        )
    return replace(
        DerivativeRow(document.sha1, Asset.PDF, Status.SUCCESS, PRODUCER, PRODUCER),
        key=installation.layout.locate(Asset.PDF, document.sha1).key if is_copied else None,
        size=document.size,
        checksum=document.sha1,
    )


def is_original_intact(installation: Installation, document: Document) -> bool:
    """Read back the recorded original, from the store or through a pointer, and compare its SHA1."""
    if document.pointers and not document.get_derivative(Asset.PDF).key:
        return is_archived(installation, document)
    return has_intact_copy(installation.store, installation.layout, document.sha1)


def has_intact_copy(store: Store, layout: Layout, sha1: Sha1) -> bool:
    """Return True if the store has an original whose bytes hash to `sha1`."""
    return hash_object(store, layout.locate(Asset.PDF, sha1)) == sha1


def hash_object(store: Store, location: Location) -> str | None:
    """Return the SHA1 of the object at `location`, or None if it is missing."""
    if (chunks := store.stream(location)) is None:
        return None
    digest = hashlib.sha1()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def is_archived(installation: Installation, document: Document) -> bool:
    """Return True if one of the WARC pointers of `document` yields its bytes."""
    if file := _open_archived(installation, document):
        file.close()
    return bool(file)


def _open_spooled(spool: Spool, sha1: Sha1) -> IO[bytes] | None:
    with suppress(FileNotFoundError):
        file = spool.get_path(sha1).open("rb")
        if hashlib.file_digest(file, "sha1").hexdigest() == sha1:
            file.seek(0)
            return file
        file.close()
    return None


def _open_stored(installation: Installation, sha1: Sha1) -> IO[bytes] | None:
    chunks = installation.store.stream(installation.layout.locate(Asset.PDF, sha1))
    return None if chunks is None else _copy_verified(installation.settings.data_dir, sha1, chunks)


def _open_archived(installation: Installation, document: Document) -> IO[bytes] | None:
    """Treat an unreachable WARC as a missing copy, since an outage would block the whole lane."""
    copy_payload = partial(_copy_verified, installation.settings.data_dir, document.sha1)
    for pointer in document.pointers:
        from blobproc_assets.warc.random_access import read_payload

        with create_file_opener(installation) as opener:
            if file := read_payload(opener, pointer, document.size, copy_payload):
                return file
    return None


def create_file_opener(installation: Installation) -> FileOpener:
    from blobproc_assets.streams.opener import FileOpener

    settings = installation.settings
    return FileOpener(settings.imports, partial(_get_s3_client, settings.s3), installation.stopping)


@cache
def _get_s3_client(settings: S3Settings) -> S3Client:
    from blobproc_assets.store.s3 import create_s3_client

    return create_s3_client(settings)


def _copy_verified(directory: Path, sha1: Sha1, chunks: Iterable[bytes]) -> IO[bytes] | None:
    """Write `chunks` to a temporary file in `directory`. Return it if its content hashes to `sha1`."""
    directory.mkdir(parents=True, exist_ok=True)
    file, digest = tempfile.TemporaryFile(dir=directory), hashlib.sha1()  # noqa: SIM115
    for chunk in chunks:
        digest.update(chunk)
        file.write(chunk)
    if digest.hexdigest() == sha1:
        file.seek(0)
        return file
    file.close()
    return None
