"""Reads single records by their offset."""

import logging
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import lru_cache, partial

from blobproc_assets.models import Capture
from blobproc_assets.streams.byte_stream import ByteStream, MalformedData
from blobproc_assets.streams.opener import FileOpener
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable
from blobproc_assets.warc.payloads import Payload, PayloadTooLarge, PayloadUndecodable
from blobproc_assets.warc.records import DamagedRecord, IntactRecord, RecordGroup, WarcRecord, scan_records
from blobproc_assets.warc.zstd_frames import DICTIONARY_HEADER_BYTES, parse_dictionary_size, read_dictionary

log = logging.getLogger(__name__)


_TERMINATOR_BYTES = 4  # an indexed length may exclude the record's final CRLF CRLF
_MAX_CACHED_DICTIONARIES = 64


class RecordReader:
    """Thread-safe. Caches Zstandard dictionaries, so that a record usually costs one request."""

    def __init__(self, opener: FileOpener) -> None:
        self._opener = opener
        self._load_dictionary = lru_cache(_MAX_CACHED_DICTIONARIES)(partial(_fetch_dictionary, opener))

    def read_record[T](
        self, location: str, offset: int, length: int | None, consume: Callable[[WarcRecord], T]
    ) -> IntactRecord[T] | DamagedRecord:
        """Apply `consume` to the record at `offset`. With `length`, only that range is downloaded."""
        with self._opener.open(location, offset + length + _TERMINATOR_BYTES if length else None) as file:
            records = scan_records(file, consume, offset, "", partial(self._load_dictionary, location))
            return next(records, DamagedRecord(offset, "the offset is past the end of the file"))

    @contextmanager
    def open_record(
        self, location: str, offset: int, is_match: Callable[[WarcRecord], bool]
    ) -> Iterator[WarcRecord]:
        """Open the first matching record of the group at `offset`. Its block is read lazily."""
        with self._opener.open(location) as file:
            group = RecordGroup(ByteStream.from_file(file, offset), partial(self._load_dictionary, location))
            while (record := group.begin_record()) and not is_match(record):
                group.end_record(None)
            if not record:
                raise MalformedData(f"the expected record is no longer at offset {offset}")
            yield record


def _fetch_dictionary(opener: FileOpener, location: str) -> zstd.ZstdDict | None:
    with opener.open(location, DICTIONARY_HEADER_BYTES) as file:
        size = parse_dictionary_size(file.read(DICTIONARY_HEADER_BYTES))
    if not size:
        return None
    with opener.open(location, DICTIONARY_HEADER_BYTES + size) as file:
        return read_dictionary(file)


def read_payload[T](
    opener: FileOpener, pointer: Capture, size: int, consume: Callable[[Iterable[bytes]], T]
) -> T | None:
    """Return `consume` applied to the decoded payload at `pointer`, or log the cause and return None."""
    opener.trust_host(pointer.warc)  # the host was allowed by the import

    def read_record(record: WarcRecord) -> T:
        return consume(Payload.from_record(record, size))

    try:
        record = RecordReader(opener).read_record(
            pointer.warc, pointer.warc_offset or 0, pointer.warc_length, read_record
        )
    except (FileUnreadable, FileUnreachable, PayloadUndecodable, PayloadTooLarge) as error:
        record = DamagedRecord(0, str(error))
    if isinstance(record, IntactRecord):
        return record.value
    log.warning(
        f"cannot read the original in {pointer.warc} at offset {pointer.warc_offset}: {record.reason}"
    )
    return None
