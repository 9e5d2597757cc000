"""OutbackCDX's listing of captures in key order: `/COLLECTION/captures?key=...`."""

import json
from collections.abc import Iterator
from itertools import islice

from blobproc_assets.cdx import search
from blobproc_assets.cdx.keys import escape_key
from blobproc_assets.cdx.lines import NONE, CdxLine
from blobproc_assets.cdx.parameters import Parameters, parse_integer, reject_unknown_parameters

_DEFAULT_LIMIT = "1000"


class CaptureListing:
    media_type = "application/json"

    def __init__(self, parameters: Parameters) -> None:
        values = dict(parameters)
        reject_unknown_parameters(values, ("key", "limit"))
        self.key = escape_key(values.get("key", ""))
        self._limit = parse_integer("limit", values.get("limit") or _DEFAULT_LIMIT)

    def execute(self, collection: search.Collection) -> Iterator[str]:
        yield "["
        lines = search.find_captures(collection, self.key, search.MatchType.RANGE)
        for index, line in enumerate(islice(lines, self._limit)):
            yield (",\n" if index else "") + json.dumps(_to_capture_object(line))
        yield "]\n"


def _to_capture_object(line: CdxLine) -> dict[str, str | int]:
    """Return the public fields of OutbackCDX's `Capture` class, in which a missing number is -1."""

    def parse_number(value: str, default: int = -1) -> int:
        return default if value == NONE else int(value)

    return {
        "urlkey": line.urlkey,
        "timestamp": int(line.timestamp),
        "original": line.url,
        "mimetype": line.mime,
        "status": parse_number(line.status, 0),
        "digest": line.digest,
        "length": parse_number(line.length),
        "file": line.filename,
        "compressedoffset": parse_number(line.offset),
        "redirecturl": line.redirecturl,
        "robotflags": line.robotflags,
        "originalLength": parse_number(line.original_length),
        "originalCompressedoffset": parse_number(line.original_offset),
        "originalFile": line.original_filename,
    }
