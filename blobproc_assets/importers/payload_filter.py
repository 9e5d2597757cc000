"""Selects payloads by content, and buffers each one until its record has been verified."""

import re
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO

from blobproc_assets.derive import media_types
from blobproc_assets.derive.content import DocumentError
from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.importers.events import Skipped, SkipReason
from blobproc_assets.models import PDF_TYPE
from blobproc_assets.streams.byte_stream import ByteStream
from blobproc_assets.warc.payloads import PayloadTooLarge, PayloadUndecodable

HEAD_BYTES = 64 * 1024
_IN_MEMORY_BYTES = 4 * 2**20
_POSSIBLE_PDF_TYPE_TOKENS = ("pdf", "acrobat", "octet", "download", "unk", "binary", "no-type")
_IMAGE_MAGICS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
_PDF_PATH = re.compile(r"\.pdf(?:[?#]|\Z)", re.IGNORECASE)
_UNLISTED_SKIPS = {reason: Skipped(reason) for reason in SkipReason}  # shared, so pickled once per batch
_CONTAINER_TYPES = (media_types.ZIP_TYPE, media_types.OLE_TYPE, "application/gzip")


@dataclass(frozen=True, slots=True)
class PayloadFilter:
    max_size: int
    all_formats: bool = False
    temp_directory: str = field(default_factory=tempfile.gettempdir)
    """The directory for payloads that are too large to buffer in memory."""

    def may_accept(self, declared_type: str, url: str) -> bool:
        """Return whether a payload may be accepted, given only its `declared_type` and `url`."""
        may_be_pdf = declared_type in ("", "-") or any(
            token in declared_type for token in _POSSIBLE_PDF_TYPE_TOKENS
        )
        return self.all_formats or may_be_pdf or ".pdf" in url.lower()

    def filter_payload(
        self, chunks: Iterable[bytes], declared_type: str, location: str
    ) -> IO[bytes] | Skipped:
        """Return the buffered payload or a skip. Most payloads are rejected from their first bytes."""
        stream = ByteStream(chunks)
        try:
            if not (head := stream.peek(5)):
                return _build_rejection(SkipReason.EMPTY, head, declared_type, location)
            if not (self.all_formats or _may_be_pdf(head, stream)):
                return _build_rejection(
                    SkipReason.NOT_PDF, stream.peek(media_types.PREFIX_BYTES), declared_type, location
                )
            with ExitStack() as stack:
                content = stack.enter_context(
                    tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=self.temp_directory)
                )
                self._buffer_payload(stream, content)
                if not (head.startswith(b"%PDF-") or self._is_accepted(content, declared_type)):
                    content.seek(0)
                    return _build_rejection(
                        SkipReason.NOT_PDF, content.read(media_types.PREFIX_BYTES), declared_type, location
                    )
                stack.pop_all()
        except PayloadUndecodable as error:
            return Skipped(SkipReason.UNDECODABLE, location, str(error))
        except PayloadTooLarge as error:
            return Skipped(SkipReason.TOO_LARGE, location, str(error))
        content.seek(0)
        return content

    def _buffer_payload(self, stream: ByteStream, content: IO[bytes]) -> None:
        for chunk in stream:
            if stream.position > self.max_size:
                raise PayloadTooLarge(f"the payload exceeds --imports-max-size ({self.max_size} bytes)")
            try:
                content.write(chunk)
            except OSError as error:
                raise SpoolUnavailable(
                    f"cannot write to {self.temp_directory}: {error.strerror}; free disk space"
                ) from error

    def _is_accepted(self, content: IO[bytes], declared_type: str) -> bool:
        """Detect the media type as the pipeline does. For a large file, use only its head and tail."""
        is_complete = content.tell() <= _IN_MEMORY_BYTES
        content.seek(0)
        data = content.read(_IN_MEMORY_BYTES)
        if not is_complete:
            content.seek(-HEAD_BYTES, 2)
            data += content.read()
        try:
            media_type = media_types.detect_media_type(data, declared_type)
        except DocumentError:
            return False
        # The head and tail do not distinguish an office file from other containers.
        return media_type == PDF_TYPE or (
            self.all_formats and not (is_complete and media_type in _CONTAINER_TYPES)
        )


def _build_rejection(reason: SkipReason, prefix: bytes, declared_type: str, location: str) -> Skipped:
    """Name `location` only if it is labelled as a PDF: most records of a crawl are neither."""
    if not ("pdf" in declared_type or _PDF_PATH.search(location)):
        return _UNLISTED_SKIPS[reason]
    content_type = media_types.guess_type_from_prefix(prefix) or "of another format" if prefix else "empty"
    return Skipped(
        reason, location, f"the content is {content_type}, declared as {declared_type or 'nothing'}"
    )


def _may_be_pdf(magic: bytes, stream: ByteStream) -> bool:
    """Search the head of `stream` for `%PDF-`. This is a hot path, and finding `%` first is faster."""
    if magic.startswith(_IMAGE_MAGICS):
        return False
    head = stream.peek(HEAD_BYTES)
    return (percent_index := head.find(b"%")) >= 0 and head.find(b"%PDF-", percent_index) >= 0
