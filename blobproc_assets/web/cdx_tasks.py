"""Operations of the capture index. Small ones run in a thread, and large ones in a subprocess."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import IO

from blobproc_assets.catalog.cdx_index import (
    builtin_collection,
    compaction,
    loader,
    uploaded_collections,
    vacuum,
)
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.cdx import lines, rows
from blobproc_assets.cdx.capture_listing import CaptureListing
from blobproc_assets.cdx.keys import compute_line_key, compute_urlkey, escape_key
from blobproc_assets.cdx.lines import Alias, BadLine, CdxLine
from blobproc_assets.cdx.parameters import Parameters
from blobproc_assets.cdx.plain_query import PlainQuery
from blobproc_assets.cdx.search import Collection
from blobproc_assets.cdx.xml_query import XmlQuery
from blobproc_assets.errors import InputError

type Query = PlainQuery | XmlQuery | CaptureListing
type ParseQuery = Callable[[Parameters], Query]

_INLINE_CPU_LIMIT_S = 0.02
_DEADLINE_CHECK_INTERVAL = 64
_CHUNK_CHARACTERS = 2**16


class UnknownCollection(InputError):
    pass


class _DeadlineExceeded(Exception):
    pass


def list_collection_names(catalog: Catalog) -> list[str]:
    return sorted([builtin_collection.NAME, *uploaded_collections.list_names(catalog)])


def open_collection(
    catalog: Catalog, name: str
) -> builtin_collection.BuiltinCollection | uploaded_collections.UploadedCollection:
    if name == builtin_collection.NAME:
        return builtin_collection.BuiltinCollection(catalog)
    if collection := uploaded_collections.find_collection(catalog, name):
        return collection
    raise UnknownCollection(f"Collection {name} does not exist")


def parse_search(parameters: Parameters) -> Query:
    return XmlQuery(parameters) if any(name == "q" for name, _ in parameters) else PlainQuery(parameters)


@dataclass(frozen=True, slots=True)
class QueryResponse:
    key: str
    media_type: str
    text: str | None
    """None if the query exceeded the CPU limit, and must be run with `stream_query`."""


def run_short_query(
    catalog: Catalog, name: str, parse_query: ParseQuery, parameters: Parameters
) -> QueryResponse:
    collection, query = open_collection(catalog, name), parse_query(parameters)
    try:
        text = "".join(query.execute(_DeadlineCollection(collection)))
    except _DeadlineExceeded:
        text = None
    return QueryResponse(query.key, query.media_type, text)


class _DeadlineCollection:
    """Wraps a collection, and raises `_DeadlineExceeded` once the thread has used its CPU time limit."""

    def __init__(self, collection: Collection) -> None:
        self._collection, self._deadline = collection, time.thread_time() + _INLINE_CPU_LIMIT_S
        self._lines_read = count(1)

    def scan(self, start: bytes, stop: bytes) -> Iterator[CdxLine]:
        for line in self._collection.scan(start, stop):
            if next(self._lines_read) % _DEADLINE_CHECK_INTERVAL == 0 and time.thread_time() > self._deadline:
                raise _DeadlineExceeded
            yield line

    def resolve_alias(self, key: str) -> str | None:
        return self._collection.resolve_alias(key)


def stream_query(
    catalog: Catalog, name: str, parse_query: ParseQuery, parameters: Parameters
) -> Iterator[bytes]:
    parts, size = [], 0
    for part in parse_query(parameters).execute(open_collection(catalog, name)):
        parts.append(part)
        if (size := size + len(part)) >= _CHUNK_CHARACTERS:
            yield "".join(parts).encode()
            parts, size = [], 0
    yield "".join(parts).encode()


@dataclass(frozen=True, slots=True)
class CollectionUpdate:
    collection: str
    is_deletion: bool
    skips_bad_lines: bool
    trusts_keys: bool
    is_large: bool


@dataclass(slots=True)
class UpdateResult:
    records: int = 0
    bad_lines: int = 0
    needs_merging: bool = False


def apply_update(catalog: Catalog, update: CollectionUpdate, body: IO[bytes]) -> Iterator[UpdateResult]:
    result = UpdateResult()

    def count_bad_line(_: BadLine) -> None:
        result.bad_lines += 1

    def to_rows(entries: Iterable[CdxLine | Alias]) -> Iterator[rows.Row]:
        for entry in entries:
            if isinstance(entry, Alias):
                position, value = (
                    rows.to_alias_position(compute_urlkey(entry.url)),
                    compute_urlkey(entry.target).encode(),
                )
            else:
                key = escape_key(entry.urlkey) if update.trusts_keys else compute_line_key(entry)
                position, value = rows.to_row(key, entry)
            result.records += 1
            yield position, rows.DELETED if update.is_deletion else value

    if update.is_deletion:
        open_collection(catalog, update.collection)
    body.seek(0)
    entries = lines.read_with_aliases(body, count_bad_line if update.skips_bad_lines else None)
    try:
        loader.load_rows(catalog, update.collection, to_rows(entries))
    except BadLine as error:
        raise InputError(f"At line: {error.text}\n{error}. Nothing was changed") from None
    result.needs_merging = compaction.compact_after_write(catalog, update.collection, update.is_large)
    if update.is_large:
        vacuum.truncate_sqlite_wal(catalog)
    yield result


def merge_collection(catalog: Catalog, name: str) -> Iterator[bool]:
    """Run one merge step, so that collections alternate. Yield True if more steps may be needed."""
    yield compaction.run_merge_step(catalog, name)
