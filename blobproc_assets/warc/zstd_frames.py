"""The frames of a `.warc.zst`, as in IIPC's "Zstandard Compression for WARC Files" 1.0."""

import re
from compression import zstd
from typing import IO

from blobproc_assets.streams.byte_stream import ZSTD_MAGIC, ByteStream, MalformedData
from blobproc_assets.streams.ranged_file import FileUnreadable

FRAME_START = re.compile(re.escape(ZSTD_MAGIC) + rb"|[\x50-\x5f]\x2a\x4d\x18")
"""A data frame or a skippable frame."""
DICTIONARY_MAGIC = b"\x5d\x2a\x4d\x18"
DICTIONARY_HEADER_BYTES = 8
_MAX_DICTIONARY_BYTES = 32 * 2**20  # the specification requires 8 MiB


def parse_dictionary_size(header: bytes) -> int:
    """Return the size of the dictionary that follows `header`, the start of a file, or 0 if there is none."""
    return (
        int.from_bytes(header[4:DICTIONARY_HEADER_BYTES], "little") if header[:4] == DICTIONARY_MAGIC else 0
    )


def read_dictionary(file: IO[bytes]) -> zstd.ZstdDict | None:
    """Read the optional dictionary frame at offset 0, and restore the position of `file`.

    A bad dictionary raises `FileUnreadable`, because no record can be decompressed without it.
    """
    position, stream = file.tell(), ByteStream.from_file(file)
    try:
        size = parse_dictionary_size(stream.peek(DICTIONARY_HEADER_BYTES))
        return _parse_dictionary(stream, size) if size else None
    except (MalformedData, zstd.ZstdError, ValueError) as error:
        raise FileUnreadable(f"cannot read the Zstandard dictionary: {error}") from None
    finally:
        file.seek(position)


def _parse_dictionary(stream: ByteStream, size: int) -> zstd.ZstdDict:
    stream.skip_to(DICTIONARY_HEADER_BYTES)
    content = ByteStream(stream.iter_exactly(size))
    if content.peek(4) == ZSTD_MAGIC:
        content = ByteStream(content.decompress_zstd_frame())
    if len(data := content.peek(_MAX_DICTIONARY_BYTES + 1)) > _MAX_DICTIONARY_BYTES:
        raise MalformedData(f"the size exceeds {_MAX_DICTIONARY_BYTES} bytes")
    return zstd.ZstdDict(data)
