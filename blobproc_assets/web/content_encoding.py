"""Decode request bodies that have a `Content-Encoding`."""

import asyncio
import zlib
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException

_WBITS_BY_ENCODING = {"gzip": 31, "x-gzip": 31, "deflate": 15}
_CHUNK_BYTES = 2**18
_MAX_EXPANSION = 200
_UNCHECKED_BYTES = 2**24
"""The decoded size below which `_MAX_EXPANSION` does not apply."""
_CLOSE = {"Connection": "close"}


async def decode_body(chunks: AsyncIterator[bytes], encoding: str) -> AsyncIterator[bytes]:
    """Yield the decoded `chunks`. Raise 415 for an unknown `encoding`, and 400 for corrupt data or a bomb."""
    if not (wbits := _WBITS_BY_ENCODING.get(encoding)):
        raise HTTPException(
            415,
            f"Content-Encoding {encoding!r} is not supported; use gzip or deflate",
            {"Accept-Encoding": "gzip, deflate", **_CLOSE},
        )
    decompressor, remaining_bytes = zlib.decompressobj(wbits), _UNCHECKED_BYTES
    async for chunk in chunks:
        remaining_bytes += _MAX_EXPANSION * len(chunk)
        while chunk:
            if decompressor.eof:  # gzip data may have several members
                decompressor = zlib.decompressobj(wbits)
            try:
                data = decompressor.decompress(chunk, _CHUNK_BYTES)
            except zlib.error as error:
                raise HTTPException(400, f"the body is not valid {encoding} data: {error}", _CLOSE) from None
            if (remaining_bytes := remaining_bytes - len(data)) < 0:
                reason = f"the {encoding} body expands over {_MAX_EXPANSION} times; send it uncompressed"
                raise HTTPException(400, reason, _CLOSE)
            chunk = decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail
            yield data
            await asyncio.sleep(0)  # one network chunk can expand to many megabytes
    if not decompressor.eof:
        raise HTTPException(400, f"the {encoding} body is truncated; retry the request")
