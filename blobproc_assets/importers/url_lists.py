"""Parses URL lists: one URL per line, a table with `url` and `id` columns, JSON Lines or a JSON array."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import IO, cast
from urllib.parse import urlsplit

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.importers.events import Problem
from blobproc_assets.streams.byte_stream import GZIP_MAGIC

_MAX_LINE_LENGTH = 2**16
_DELIMITERS = "\t,;|"
_URL = re.compile(r"https?://[^\x00-\x1f\x7f\ufffd\ud800-\udfff]+", re.IGNORECASE)
_SECOND_URL = re.compile(r"\shttps?://", re.IGNORECASE)
_URL_COLUMN = re.compile(r"(\w+[ _-])?(url|uri|link)s?")
_COMMENTS = re.compile(r"(?:\s|(?:#|//|```).*+)*+")
_ARRAY_START = re.compile(rf'{_COMMENTS.pattern}\[(?=\s*["{{\]])')
_ARRAY_SEPARATOR = re.compile(r"[\s,]*")
_ID_COLUMNS = ("id", "record_id", "record id", "recordid", "identifier")


@dataclass(frozen=True, slots=True)
class ListedUrl:
    url: str
    record_id: str = ""
    authenticated_url: str = field(default="", repr=False)
    """`url` as it was listed, if that had credentials. Use it for the request only."""


@dataclass(frozen=True, slots=True)
class _Columns:
    delimiter: str
    url_index: int
    id_index: int | None


def is_url_list(head: bytes) -> bool:
    entries = list(read_url_list("", io.BytesIO(head)))
    if any(isinstance(entry, ListedUrl) for entry in entries):
        return True
    lines = _iter_lines(_open_text(io.BytesIO(head)))
    if entries:  # Invalid rows count only under a header in line 1. A later match may be prose.
        return bool(_parse_header(next(lines)))
    return bool(_match_array_start(head)) or any(map(_parse_header, lines))


def read_url_list(location: str, file: IO[bytes]) -> Iterator[ListedUrl | Problem]:
    reader = io.BufferedReader(file)  # type: ignore[type-var]
    stream = gzip.GzipFile(fileobj=reader) if reader.peek(3).startswith(GZIP_MAGIC) else reader
    array_start, text = _match_array_start(stream.peek(_MAX_LINE_LENGTH)), _open_text(cast(IO[bytes], stream))
    if array_start:
        text.read(array_start.end())
    yield from _read_array(location, text) if array_start else _read_lines(location, text)


def _match_array_start(head: bytes) -> re.Match[str] | None:
    return _ARRAY_START.match(_open_text(io.BytesIO(head)).read())


def _open_text(stream: IO[bytes]) -> IO[str]:
    return io.TextIOWrapper(stream, "utf-8-sig", "replace")


def _read_array(location: str, text: IO[str]) -> Iterator[ListedUrl | Problem]:
    """Decode the items after `[` one at a time, as an array of millions of URLs may be a single line."""
    decoder, buffer, offset = json.JSONDecoder(), "", 0
    for item_number in count(1):
        if len(buffer) - offset < _MAX_LINE_LENGTH:
            buffer, offset = buffer[offset:] + text.read(2 * _MAX_LINE_LENGTH), 0
        offset = cast(re.Match[str], _ARRAY_SEPARATOR.match(buffer, offset)).end()
        if buffer.startswith("]", offset):
            if not _COMMENTS.fullmatch(buffer, offset + 1):
                yield Problem(
                    location, "text follows the JSON array; write one array per file", is_damage=True
                )
            return
        try:
            item, offset = decoder.raw_decode(buffer, offset)
        except ValueError, RecursionError:
            reason = f"is malformed JSON or above {_MAX_LINE_LENGTH} characters, so later items were not read"
            yield Problem(location, f"item {item_number} {reason}", is_damage=True)
            return
        try:
            yield _validate_entry(*_extract_json_fields(item))
        except ValueError as error:
            yield Problem(location, f"item {item_number}: {error}", is_damage=True)


def _read_lines(location: str, text: IO[str]) -> Iterator[ListedUrl | Problem]:
    columns, pending_problems = None, list[Problem]()
    has_content = False
    lines = enumerate(_iter_lines(text), 1)
    for line_number, line in lines:
        if columns:
            line = _join_quoted_lines(line, columns.delimiter, lines)
        if not line.strip(f'{_DELIMITERS}" \xa0') or line.lstrip('" ').startswith(("#", "// ", "```")):
            continue
        if header := _parse_header(line):
            columns, pending_problems, has_content = header, [], True
            continue
        try:
            entry = _parse_entry(line, columns)
        except (ValueError, csv.Error) as error:
            pending_problems.append(Problem(location, str(error), line=line_number, is_damage=True))
            # Invalid lines before a header are a title, so their problems are deferred.
            if has_content or len(pending_problems) > 20:
                yield from pending_problems
                pending_problems = []
        else:
            yield from pending_problems
            yield entry
            pending_problems, has_content = [], True
    yield from pending_problems


def _iter_lines(text: IO[str]) -> Iterator[str]:
    """Yield the lines of `text`. An overlong line is truncated to `_MAX_LINE_LENGTH` + 1 characters."""
    read_line = partial(text.readline, _MAX_LINE_LENGTH + 1)
    for line in iter(read_line, ""):
        yield line.rstrip("\n")
        while len(line) > _MAX_LINE_LENGTH and not line.endswith("\n"):
            line = read_line()


def _join_quoted_lines(line: str, delimiter: str, remaining_lines: Iterator[tuple[int, str]]) -> str:
    """Append `remaining_lines` to `line` until its quoted cell is closed or the length limit is reached."""
    while (
        _has_unclosed_quote(line, delimiter)
        and len(line) <= _MAX_LINE_LENGTH
        and (next_line := next(remaining_lines, None))
    ):
        line += " " + next_line[1]
    return line


def _has_unclosed_quote(line: str, delimiter: str) -> bool:
    return bool(line.count('"') % 2 and re.search(rf'(^|[{delimiter}]) *"', line))


def _split_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _parse_header(line: str) -> _Columns | None:
    if "://" in line or len(line) > _MAX_LINE_LENGTH or line.lstrip().startswith("{"):
        return None
    delimiter = max(_DELIMITERS, key=line.count)
    names = [name.lower() for name in _split_cells(line, delimiter)]
    if not (url_names := [name for name in names if _URL_COLUMN.fullmatch(name)]):
        return None
    url_name = min(url_names, key=lambda name: ("pdf" not in name, name != "url"))
    id_index = next((names.index(name) for name in _ID_COLUMNS if name in names), None)
    return _Columns(delimiter, names.index(url_name), id_index)


def _parse_entry(line: str, columns: _Columns | None) -> ListedUrl:
    if len(line) > _MAX_LINE_LENGTH:
        raise ValueError(f"the line exceeds {_MAX_LINE_LENGTH} characters")
    if line.lstrip().startswith("{"):
        url, record_id = _parse_json_line(line)
    elif columns:
        if _has_unclosed_quote(line, columns.delimiter):
            raise ValueError("unclosed quotation mark; the lines inside the quoted cell were not read")
        cells = dict(enumerate(_split_cells(line, columns.delimiter)))
        url, record_id = (
            cells.get(columns.url_index, ""),
            cells.get(-1 if columns.id_index is None else columns.id_index, ""),
        )
    else:
        url, record_id = _parse_headerless_line(line.strip())
    return _validate_entry(url, record_id)


def _validate_entry(listed_url: str, record_id: str) -> ListedUrl:
    url, record_id = strip_credentials(listed_url), strip_credentials(record_id)
    if not (_URL.fullmatch(url) and (url_parts := urlsplit(url)).hostname and url_parts.port != 0):
        raise ValueError(f"{url[:80]!r} is not a valid http or https URL in UTF-8")
    if _SECOND_URL.search(url):
        raise ValueError("the line has several URLs; write one per line")
    if url_parts.username is not None or (
        url != listed_url and urlsplit(listed_url).hostname != url_parts.hostname
    ):
        raise ValueError("the URL's user name or password has a reserved character; percent-encode it")
    if not record_id.isprintable() or "\ufffd" in record_id:
        raise ValueError(f"the id {record_id[:80]!r} is not printable UTF-8")
    return ListedUrl(
        url.partition("#")[0], record_id, "" if url == listed_url else listed_url.partition("#")[0]
    )


def _parse_json_line(line: str) -> tuple[str, str]:
    try:
        item = json.loads(line)
    except ValueError, RecursionError:
        raise ValueError("the line is malformed JSON; write one object per line") from None
    return _extract_json_fields(item)


def _extract_json_fields(item: object) -> tuple[str, str]:
    """Return the URL and the id of an item, which is an object or a bare URL."""
    if not isinstance(item, dict):
        return str(item).strip(), ""
    fields = {name.lower(): value for name, value in item.items()}
    record_id = next((fields[name] for name in _ID_COLUMNS if fields.get(name) is not None), "")
    return str(fields.get("url", "")).strip(), str(record_id).strip()


def _parse_headerless_line(line: str) -> tuple[str, str]:
    """Return the URL and id in `line`. URLs contain commas and semicolons, so only a tab can end one."""
    before_url = re.match(rf'[^{_DELIMITERS}]*([{_DELIMITERS}]) *"?https?://', line, re.IGNORECASE)
    delimiter = before_url[1] if before_url and "\t" not in line and not _URL.match(line) else "\t"
    cells = list(filter(None, _split_cells(line, delimiter)))
    if len(cells) > 2:
        raise ValueError("the line has more than two columns; add a header line that names `url` and `id`")
    url, record_id = (*sorted(cells, key=lambda cell: not _URL.match(cell)), "", "")[:2]
    return url, record_id
