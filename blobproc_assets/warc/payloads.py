"""The payload of a record: the HTTP body with its transfer and content encodings removed.

WARC writers store a body either as sent or decoded, and keep the original headers in both cases. Encodings
are therefore detected from the bytes.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from fastwarc.stream_io import BrotliReader, ZstdReader
from fastwarc.warc import HeaderMap

from blobproc_assets.models import parse_media_type
from blobproc_assets.streams.byte_stream import (
    CHUNK_BYTES,
    GZIP_MAGIC,
    RAW_DEFLATE,
    ZLIB,
    ZSTD_MAGIC,
    ByteStream,
    MalformedData,
    TruncatedData,
)
from blobproc_assets.warc.records import BLANK_LINE, HEADER_LIMIT, LINE_END, NUMBER, WarcRecord, parse_headers

_STATUS_LINE = re.compile(rb"HTTP/[\d.]+ +(\d{3})")
_CHUNK_LINE = re.compile(rb"([0-9a-fA-F]{1,12})[ \t]*(;[^\n]*)?\r?\n")
_RANGE_FROM_START = re.compile(r"bytes 0-([0-9]{1,15})/([0-9]{1,15})")
_MAX_LAYERS = 3
_MAX_EXPANSION, _EXPANSION_CHECK_MIN_BYTES = 200, 64 * 2**20
_PROBE_BYTES = 4096


class PayloadUndecodable(Exception):
    pass


class PayloadTooLarge(Exception):
    pass


class Payload:
    """A single-use iterable of decoded bytes. `truncated` is final once it is exhausted."""

    def __init__(self, body: ByteStream, headers: HeaderMap, max_size: int, status: int = 200) -> None:
        self._body, self._headers, self._max_size = body, headers, max_size
        self._start = body.position
        content_range = status == 206 and _RANGE_FROM_START.fullmatch(headers.get("Content-Range") or "")
        self.status = 200 if content_range and int(content_range[1]) + 1 == int(content_range[2]) else status
        self.declared_type = parse_media_type(headers.get("Content-Type") or "")
        self.truncated = False

    @classmethod
    def from_record(cls, record: WarcRecord, max_size: int) -> Payload:
        block, head, status = record.block, None, 200
        while line := _STATUS_LINE.match(block.peek(32)):
            head, status = block.read_through(BLANK_LINE, HEADER_LIMIT), int(line[1])
            if status >= 200 or not head:
                break
        headers = parse_headers(head) if head else record.headers
        payload = cls(block, headers, max_size, status)
        payload.truncated = record.is_incomplete or "WARC-Truncated" in record.headers
        return payload

    def __iter__(self) -> Iterator[bytes]:
        """Yield the decoded bytes. Raise `PayloadUndecodable` or `PayloadTooLarge` on failure."""
        size = 0
        try:
            for chunk in self._decode_body():
                if (size := size + len(chunk)) > self._max_size:
                    raise PayloadTooLarge(f"the payload exceeds --imports-max-size ({self._max_size} bytes)")
                encoded_size = self._body.position - self._start
                if size > max(_EXPANSION_CHECK_MIN_BYTES, _MAX_EXPANSION * encoded_size):
                    raise PayloadTooLarge(f"the payload's compression ratio exceeds {_MAX_EXPANSION}:1")
                yield chunk
        except MalformedData as error:
            raise PayloadUndecodable(str(error)) from None

    def _decode_body(self) -> Iterator[bytes]:
        stream = self._body
        if self._is_chunked():
            stream = ByteStream(self._stop_at_truncation(_decode_chunked(stream)))
        for layer in range(_MAX_LAYERS):
            if not (decoded_chunks := self._create_decoder(stream, trust_headers=not layer)):
                break
            stream = ByteStream(self._stop_at_truncation(decoded_chunks))
        yield from stream
        # Content-Length is the size as sent, so it does not apply to a body that the writer decoded.
        content_length = self._headers.get("Content-Length") or ""
        if (
            stream is self._body
            and NUMBER.fullmatch(content_length)
            and stream.position - self._start < int(content_length)
        ):
            self.truncated |= (self._headers.get("Content-Encoding") or "identity").lower() == "identity"

    def _create_decoder(self, stream: ByteStream, trust_headers: bool) -> Iterator[bytes] | None:
        magic = stream.peek(5)
        if magic.startswith(GZIP_MAGIC):
            return stream.inflate_members()
        if magic.startswith(ZSTD_MAGIC):
            return _iter_decoded(ZstdReader, stream)
        if not trust_headers or magic == b"%PDF-" or not self._headers.get("Content-Encoding"):
            return None
        # Deflate and Brotli have no magic number, so try to decode the first bytes.
        decoders = []
        if self._has_header_token("Content-Encoding", "deflate"):
            decoders = [partial(ByteStream.inflate, wbits=wbits) for wbits in (ZLIB, RAW_DEFLATE)]
        elif self._has_header_token("Content-Encoding", "br"):
            decoders = [partial(_iter_decoded, BrotliReader)]
        for decode in decoders:
            with suppress(MalformedData):
                with suppress(TruncatedData):
                    next(decode(ByteStream([stream.peek(_PROBE_BYTES)])), None)
                return decode(stream)
        return None

    def _stop_at_truncation(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from chunks
        except TruncatedData:
            self.truncated = True

    def _has_header_token(self, header: str, token: str) -> bool:
        return token in (self._headers.get(header) or "").lower().replace(",", " ").split()

    def _is_chunked(self) -> bool:
        """Detect chunked encoding. Unless declared, a second chunk header must follow the first chunk."""
        if not (line := _CHUNK_LINE.match(self._body.peek(256))):
            return False
        is_declared = self._has_header_token("Transfer-Encoding", "chunked")
        end = line.end() + int(line[1], 16)
        if end > CHUNK_BYTES:
            return is_declared
        next_bytes = self._body.peek(end + 256)[end:]
        if is_declared:
            return not next_bytes or next_bytes[:1] in b"\r\n"
        return next_bytes.startswith(b"\r\n") and bool(_CHUNK_LINE.match(next_bytes, 2))


def _decode_chunked(body: ByteStream) -> Iterator[bytes]:
    while raw_line := body.read_through(LINE_END, 256):
        if not (line := _CHUNK_LINE.match(raw_line)):
            break
        if not (size := int(line[1], 16)):
            return
        yield from body.iter_exactly(size)
        body.skip_blank_lines()
    if raw_line or body.peek(32)[31:]:
        raise MalformedData("the chunked body has an invalid chunk header")
    if not body.peek(1).startswith(b"0"):
        raise TruncatedData("the chunked body has no terminating chunk")


class _StreamReader(io.RawIOBase):
    def __init__(self, stream: ByteStream) -> None:
        self._stream, self.is_at_end = stream, False

    def read(self, size: int = -1) -> bytes:
        chunk = self._stream.read(CHUNK_BYTES if size < 0 else size)
        self.is_at_end = not chunk
        return chunk

    def tell(self) -> int:
        return self._stream.position


def _iter_decoded(codec: type[BrotliReader | ZstdReader], stream: ByteStream) -> Iterator[bytes]:
    source = _StreamReader(stream)
    try:
        yield from iter(partial(codec(source).read, _PROBE_BYTES), b"")  # an error discards the whole read
    except OSError as error:
        error_type = TruncatedData if source.is_at_end else MalformedData
        raise error_type(f"the content encoding is corrupt ({error})") from None
