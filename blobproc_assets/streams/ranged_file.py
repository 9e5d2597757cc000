"""A seekable file over any source that supports range requests."""

import io
import os
from abc import abstractmethod
from collections.abc import Generator
from datetime import datetime
from typing import Any

from blobproc_assets.errors import InputError, Outage
from blobproc_assets.streams.byte_stream import ByteStream

_MAX_SKIP_BYTES = 2**20  # discarding this much of a response is cheaper than a new request


class FileUnreadable(InputError):
    """The file is missing, forbidden or invalid. A retry will not help."""


class FileUnreachable(Outage):
    """The file's server is unavailable. A retry may succeed."""


class RangedFile(io.RawIOBase):
    """Sequential reads share one request. `end` is the offset at which the caller will stop, if known."""

    def __init__(self, end: int | None = None) -> None:
        self.end = end
        self.size: int | None = None
        self.modified_at: datetime | None = None
        self.version = ""
        """Changes with the content. Like `size`, it is set by the first read if the server reports it."""
        self._position = 0
        self._response: Generator[bytes] | None = None
        self._stream = ByteStream([], -1)

    @abstractmethod
    def stream_from(self, offset: int) -> Generator[bytes]: ...

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(iter(lambda: self.read(2**20), b""))
        if any(end is not None and self._position >= end for end in (self.end, self.size)):
            return b""
        gap = self._position - self._stream.position
        if not (self._response and 0 <= gap <= _MAX_SKIP_BYTES):
            self._close_response()
            self._response, gap = self.stream_from(self._position), 0
            self._stream = ByteStream(self._response, self._position)
        data = self._stream.peek(gap + size)
        self._stream.skip_to(self._stream.position + len(data))
        self._position += len(chunk := data[gap:])
        return chunk

    def readinto(self, buffer: Any) -> int:
        chunk = self.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END and self.size is None:
            self.read(1)
            if self.size is None:
                raise FileUnreadable(
                    "the server sent no Content-Length; download the file and import the copy"
                )
        position = offset + (0, self._position, self.size or 0)[whence]
        if position < 0:
            raise OSError(f"cannot seek to the negative offset {position}")
        self._position = position
        return position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._close_response()
        super().close()

    def record_version(self, size: int | None, validator: str) -> None:
        version = "" if size is None and not validator else f"{size} {validator}"
        if self.version and version != self.version:
            raise FileUnreadable(f"the file changed during the read, from {self.version!r} to {version!r}")
        self.size, self.version = size, version

    def format_range(self, offset: int) -> str:
        return f"bytes={offset}-{'' if self.end is None else self.end - 1}"

    def _close_response(self) -> None:
        if self._response:
            self._response.close()
        self._response = None
