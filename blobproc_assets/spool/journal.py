"""Receipts not yet registered in the catalog, as JSON lines in small append-only segments.

A writer holds a shared lock while it appends, and the reader holds an exclusive lock until it has deleted
the segment. A writer whose segment is locked starts a new one, so an upload never waits for the catalog.
"""

import fcntl
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pydantic_core import ValidationError, to_json

from blobproc_assets.filesystem import fsync_path
from blobproc_assets.models import Receipt

if TYPE_CHECKING:
    from pydantic import TypeAdapter

log = logging.getLogger(__name__)

SEGMENT_RECEIPTS = 500


@cache
def _get_adapter() -> TypeAdapter[Receipt]:
    from pydantic import TypeAdapter  # loads slowly, and an import's reader processes only append

    return TypeAdapter(Receipt)


class Journal:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._segment: Path | None = None
        self._remaining_capacity = 0

    def append(self, receipts: Sequence[Receipt]) -> None:
        """Append `receipts` and fsync the segment. Not thread-safe."""
        # The leading newline separates a line from one that a crash truncated.
        lines = b"".join(b"\n" + to_json(receipt) for receipt in receipts)
        while True:
            # A segment is reused only after a successful append.
            segment, self._segment = self._segment or self._create_segment(), None
            with suppress(FileNotFoundError, BlockingIOError), _open_existing(segment) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if os.fstat(file.fileno()).st_nlink:
                    file.write(lines)
                    file.flush()
                    os.fsync(file.fileno())
                    self._remaining_capacity -= len(receipts)
                    self._segment = segment if self._remaining_capacity > 0 else None
                    return

    def _create_segment(self) -> Path:
        if not self._directory.is_dir():
            self._directory.mkdir(parents=True, exist_ok=True)
            fsync_path(self._directory.parent)
        segment = self._directory / f"{time.time_ns()}-{os.getpid()}.jsonl"
        segment.touch(0o600)
        fsync_path(self._directory)
        self._remaining_capacity = SEGMENT_RECEIPTS
        return segment

    def list_segments(self) -> list[Path]:
        return sorted(self._directory.glob("*.jsonl"))

    def consume_segment(self, segment: Path, register: Callable[[Sequence[Receipt]], None]) -> int:
        """Pass the segment's receipts to `register`, then delete the segment. Return the receipt count."""
        try:
            file = segment.open("rb")
        except FileNotFoundError:
            return 0
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not os.fstat(file.fileno()).st_nlink:
                return 0
            receipts = list(_parse_receipts(file.read()))
            register(receipts)
            segment.unlink()
        return len(receipts)


def _open_existing(segment: Path) -> BinaryIO:
    return os.fdopen(os.open(segment, os.O_WRONLY | os.O_APPEND), "wb")


def _parse_receipts(segment: bytes) -> Iterator[Receipt]:
    for line in filter(None, segment.split(b"\n")):
        try:
            yield _get_adapter().validate_json(line)
        except ValidationError:
            log.warning("skipped a journal receipt truncated by a crash; that upload was never acknowledged")
