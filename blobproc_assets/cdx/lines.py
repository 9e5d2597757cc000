"""Parse CDX and CDXJ lines, plain or gzipped."""

import base64
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from typing import IO, NamedTuple
from urllib.parse import quote

from blobproc_assets.cdx.zipnum import open_decompressed
from blobproc_assets.credentials import strip_credentials
from blobproc_assets.errors import InputError
from blobproc_assets.models import Sha1, to_sha1

NONE = "-"
"""The CDX notation for a field without a value."""
REVISIT_TYPE = "warc/revisit"
SYNONYMS = {"original": "url", "mimetype": "mime", "statuscode": "status", "redirect": "redirecturl"}
MAX_LINE_CHARACTERS = 2**17
_MAX_FILENAME_BYTES = 1024
_MAX_DIGITS = 18
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


class CdxLine(NamedTuple):
    """One capture. Fields are CDX text, with `NONE` for no value; the properties convert types.

    A named tuple, because constructing a frozen dataclass takes longer than parsing the line.
    """

    urlkey: str
    timestamp: str
    """Fourteen digits, UTC."""
    url: str
    mime: str = NONE
    status: str = NONE
    digest: str = NONE
    redirecturl: str = NONE
    robotflags: str = NONE
    length: str = NONE
    offset: str = NONE
    filename: str = NONE
    original_length: str = NONE
    original_offset: str = NONE
    original_filename: str = NONE
    extra: str = ""
    """The other fields of a CDXJ line, as a JSON object."""

    @property
    def captured_at(self) -> datetime:
        return parse_timestamp(self.timestamp)

    @property
    def sha1(self) -> Sha1 | None:
        """The digest in hex, if it is a SHA1. It covers the payload as recorded, so it is only a hint."""
        if re.fullmatch("[A-Za-z2-7]{32}", self.digest):
            return base64.b32decode(self.digest, casefold=True).hex()
        return to_sha1(self.digest)

    @property
    def warc_offset(self) -> int | None:
        return None if self.offset == NONE else int(self.offset)

    @property
    def warc_length(self) -> int | None:
        return None if self.length == NONE else int(self.length)


class Alias(NamedTuple):
    url: str
    target: str


class BadLine(InputError):
    def __init__(self, number: int, text: str, reason: str) -> None:
        text, reason = strip_credentials(text), strip_credentials(reason)
        super().__init__(number, text, reason)
        self.number, self.text, self.reason = number, _escape_unprintable(text.rstrip("\n")[:500]), reason

    def __str__(self) -> str:
        return f"line {self.number}: {self.reason}"


def parse_timestamp(timestamp: str) -> datetime:
    """Parse a 14-digit timestamp. Raise ValueError if the date or time is invalid."""
    return datetime.fromisoformat(f"{timestamp[:8]}T{timestamp[8:]}Z")


def format_timestamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%d%H%M%S}".zfill(14)


def pad_timestamp(text: str) -> str:
    """Pad a partial timestamp to 14 digits, at the start of its period. Raise ValueError if invalid."""
    if 4 <= len(text) <= 14 and text.isascii() and text.isdigit():
        timestamp = text.ljust(14, "0")
        if timestamp[4:6] == "00" or timestamp[6:8] == "00":
            timestamp = timestamp[:4] + max(timestamp[4:6], "01") + max(timestamp[6:8], "01") + timestamp[8:]
        try:
            parse_timestamp(timestamp)
        except ValueError:
            pass
        else:
            return timestamp
    raise ValueError(f"invalid timestamp {text[:40]!r}; expected yyyyMMddHHmmss")


def read_lines(stream: IO[bytes], on_bad: Callable[[BadLine], object] | None = None) -> Iterator[CdxLine]:
    """Yield the captures in `stream`. Raise `BadLine`, or pass it to `on_bad` and skip the line.

    Legends are applied; comments, blank lines and aliases are skipped. Corrupt gzip raises InputError.
    """
    return (entry for entry in read_with_aliases(stream, on_bad) if isinstance(entry, CdxLine))


def read_with_aliases(
    stream: IO[bytes], on_bad: Callable[[BadLine], object] | None = None
) -> Iterator[CdxLine | Alias]:
    parser = _LineParser()
    for number, text in enumerate(_iter_text_lines(stream), 1):
        try:
            entry = parser.parse(text)
        except ValueError as error:
            if on_bad is None:
                raise BadLine(number, text, str(error)) from None
            on_bad(BadLine(number, text, str(error)))
        else:
            if entry:
                yield entry


def _iter_text_lines(stream: IO[bytes]) -> Iterator[str]:
    """Yield lines, truncated to `MAX_LINE_CHARACTERS` + 1 so that the parser can detect long ones."""
    # Old crawls contain URLs in any encoding. Their bytes are preserved, and percent-encoded later.
    text = io.TextIOWrapper(open_decompressed(stream), encoding="utf-8-sig", errors="surrogateescape")
    read_line = partial(text.readline, MAX_LINE_CHARACTERS + 1)
    for line in iter(read_line, ""):
        yield line
        while len(line) > MAX_LINE_CHARACTERS and not line.endswith("\n"):
            line = read_line()


# The legend letters for each field of `CdxLine`, by preference. The last three are not standard.
_LEGEND_LETTERS = ("NA", "b", "a", "m", "s", "kc", "r", "M", "S", "V", "g", "1", "2", "3")
_CDXJ_NAMES = (
    *("url", "mime", "status", "digest", "redirecturl", "robotflags", "length", "offset", "filename"),
    *("originalLength", "originalOffset", "originalFilename"),
)


def _build_layout(letters: Sequence[str]) -> Callable[[list[str]], tuple[str, ...]]:
    """Return a getter for the fields of `CdxLine`. Its input is a line's values, followed by `NONE`."""
    indexes = (
        next((letters.index(letter) for letter in choices if letter in letters), -1)
        for choices in _LEGEND_LETTERS
    )
    return itemgetter(*indexes)


_DEFAULT_LAYOUTS = {
    len(letters): _build_layout(letters)
    for letters in ("NbamskS", "NbamskrVg", "NbamskrMVg", "NbamskrMSVg", "NbamskrMSVg123")
}


class _LineParser:
    def __init__(self) -> None:
        self._layouts = _DEFAULT_LAYOUTS

    def parse(self, text: str) -> CdxLine | Alias | None:
        if len(text) > MAX_LINE_CHARACTERS:
            raise ValueError(f"the line is longer than {MAX_LINE_CHARACTERS} characters")
        text = text.strip()
        if not text.isprintable():
            if "\0" in text:
                raise ValueError("the line contains NUL bytes; CDX must be UTF-8 text")
            text = _escape_unprintable(text.replace("\t", " "))
        values = text.split(" ")
        if "" in values:
            values = [value for value in values if value]
        if not values or text[0] in "#!":
            return None
        if values[0] == "CDX":
            self._apply_legend(values[1:])
            return None
        if values[0] == "@alias" and len(values) == 3:
            return Alias(values[1], values[2])
        if len(values) > 2 and values[2][0] == "{":
            return _validate_line(_parse_cdxj(values[0], values[1], text[text.index(" {") :]))
        if not (layout := self._layouts.get(len(values))) or (len(values) == 7 and values[6] == NONE):
            raise ValueError(f"expected 9, 10, 11 or 14 space-separated fields, found {len(values)}")
        values.append(NONE)
        return _validate_line(CdxLine._make((*layout(values), "")))

    def _apply_legend(self, letters: list[str]) -> None:
        if "a" not in letters or "b" not in letters:
            raise ValueError("the legend lacks `a` (the URL) or `b` (the timestamp)")
        self._layouts = _DEFAULT_LAYOUTS | {len(letters): _build_layout(letters)}


def _parse_cdxj(key: str, timestamp: str, json_text: str) -> CdxLine:
    try:
        fields = json.loads(json_text, parse_constant=str)
    except ValueError, RecursionError:
        raise ValueError("the CDXJ block is malformed JSON") from None
    for synonym in fields.keys() & SYNONYMS.keys():
        fields.setdefault(SYNONYMS[synonym], fields.pop(synonym))
    values = [NONE if (value := fields.pop(name, None)) in (None, "") else str(value) for name in _CDXJ_NAMES]
    if not "".join(values).isprintable():
        values = list(map(_escape_unprintable, values))
    return CdxLine._make((key, timestamp, *values, json.dumps(fields) if fields else ""))


_NUMERIC_INDEXES = tuple(
    map(CdxLine._fields.index, ("status", "length", "offset", "original_length", "original_offset"))
)


def _validate_line(line: CdxLine) -> CdxLine:
    if line.url == NONE:
        raise ValueError("the line has no URL")
    for index in _NUMERIC_INDEXES:
        value = line[index]
        if value != NONE and not (value.isascii() and value.isdigit() and len(value) <= _MAX_DIGITS):
            name = CdxLine._fields[index].replace("_", " ")
            raise ValueError(f"the {name} field must be a number, not {value[:40]!r}")
    # A truncated line has the field count of an older layout, with numbers in the wrong fields.
    if line.filename.isdigit() or (line.offset == NONE and line.filename != NONE):
        raise ValueError("the line must end with an offset and a file name")
    if len(line.filename.encode()) > _MAX_FILENAME_BYTES:
        raise ValueError(f"the file name is longer than {_MAX_FILENAME_BYTES} bytes")
    timestamp, digest = pad_timestamp(line.timestamp), line.digest.removeprefix("sha1:")
    if timestamp != line.timestamp or digest != line.digest:
        return line._replace(timestamp=timestamp, digest=digest or NONE)
    return line


def _escape_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: quote(_encode_character(match[0])), text)


def _encode_character(character: str) -> bytes:
    return character.encode(errors="surrogateescape" if "\udc80" <= character <= "\udcff" else "replace")
