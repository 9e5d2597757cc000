"""Splits the sources of an import into parts. The format of a file is detected from its content."""

import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.errors import InputError
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers import listing, url_lists
from blobproc_assets.importers.archive_org import ArchiveOrg, parse_identifier
from blobproc_assets.importers.cdx_reader import CdxReader, is_cdx
from blobproc_assets.importers.events import (
    FoundDocument,
    ImportEvents,
    ImportPart,
    Problem,
    ResumePoint,
    Skipped,
    create_failed_part,
)
from blobproc_assets.importers.listing import ListedFile
from blobproc_assets.importers.payload_filter import HEAD_BYTES, PayloadFilter
from blobproc_assets.importers.segment_joiner import SegmentJoiner
from blobproc_assets.importers.warc_reader import WarcReader
from blobproc_assets.models import Capture, Sha1, utc_now
from blobproc_assets.options import FetchOptions
from blobproc_assets.streams import wacz
from blobproc_assets.streams.byte_stream import GZIP_MAGIC, ZSTD_MAGIC, ByteStream, MalformedData
from blobproc_assets.streams.opener import FileOpener, is_s3, is_web
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable, RangedFile
from blobproc_assets.warc.random_access import RecordReader
from blobproc_assets.warc.records import is_archive

ITEM_PREFIX, COLLECTION_PREFIX = "ia:", "ia-collection:"
_ZSTD_HEAD_BYTES = 2**18  # Zstandard has no output until it has a whole block, of up to 128 KiB


class _FileKind(Enum):
    ARCHIVE = auto()
    CDX = auto()
    URL_LIST = auto()
    WEB_PAGE = auto()
    OTHER = auto()


@dataclass(frozen=True, slots=True)
class UrlList:
    entries: Iterable[url_lists.ListedUrl | Problem]
    is_explicit: bool = False
    """True for a single URL that the operator passed as a source."""


def resolve_source(source: str) -> str:
    """Validate `source`, and make a local path absolute so that it is valid in any process."""
    if strip_credentials(source) != source:  # Sources are stored in reports and in Dagster's run config.
        raise InputError(
            f"the source {strip_credentials(source)} must not contain a user name or password; "
            "put a document's URL with credentials in a URL list"
        )
    if is_web(source):
        try:
            url_parts = urlsplit(source)
            is_url = url_parts.hostname and url_parts.port != 0 and source.isprintable()
        except ValueError:
            is_url = False
        if not is_url or url_parts.username is not None:
            raise InputError(
                "invalid source URL: expected http(s)://host/path, without a user name or password"
            )
        return source
    if is_s3(source) or source.startswith((ITEM_PREFIX, COLLECTION_PREFIX)):
        return source
    if not (source and (path := Path(source)).exists()):
        raise InputError(
            f"the file or directory {to_printable(source)!r} does not exist; "
            "other sources start with http(s)://, s3://, "
            f"{ITEM_PREFIX} or {COLLECTION_PREFIX}"
        )
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{to_printable(source)} is a pipe or a device; save it as a file first")
    return str(path.resolve())


class ImportPlanner:
    def __init__(
        self,
        options: FetchOptions,
        opener: FileOpener,
        payload_filter: PayloadFilter,
        find_stored: Callable[[Collection[str]], Mapping[str, Sha1]] = lambda _: {},
        excluded_directories: Collection[Path] = (),
        is_http_import: bool = False,
    ) -> None:
        """If `is_http_import`, symbolic links are not followed, and a file's stem is its record id."""
        self._options, self._opener, self._payload_filter = options, opener, payload_filter
        self._excluded_directories, self._is_http_import = excluded_directories, is_http_import
        self.warc_reader = WarcReader(payload_filter, options.label, options.keep_pointers)
        self.segment_joiner = SegmentJoiner(opener, self.warc_reader)
        self._cdx_reader = CdxReader(
            opener, self.warc_reader, RecordReader(opener), self.segment_joiner, options.warcs, find_stored
        )
        self.url_lists: list[UrlList] = []
        """Complete once `iter_parts` is exhausted."""
        for source in (*options.sources, options.warcs):
            opener.trust_host(source)

    def iter_parts(self) -> Iterator[ImportPart]:
        for source in self._options.sources:
            yield from _report_listing_errors(source, self._plan_source(source))

    def _plan_source(self, source: str) -> Iterator[ImportPart]:
        details_url = f"{self._opener.settings.archive_url.rstrip('/')}/details/"
        if source.startswith((ITEM_PREFIX, COLLECTION_PREFIX, details_url)):
            yield from self._plan_archive_org(source)
        elif is_web(source):
            yield from self._plan_explicit_file(ListedFile(source, 0, "", utc_now()))
        elif is_s3(source):
            entries = listing.list_s3_prefix(self._opener, source)
            if not (first := next(entries, None)):
                raise FileUnreadable("no S3 object has this key prefix")
            yield from (
                self._plan_explicit_file(first)
                if first.location == source
                else self._plan_files(chain([first], entries))
            )
        elif Path(source).is_dir():
            yield from self._plan_files(
                listing.list_directory(Path(source), self._excluded_directories, not self._is_http_import)
            )
        else:
            yield from self._plan_explicit_file(listing.describe_file(Path(source), Path(source).stat()))

    def _plan_archive_org(self, source: str) -> Iterator[ImportPart]:
        archive = ArchiveOrg(self._opener)
        identifier = parse_identifier(source.removeprefix(ITEM_PREFIX).removeprefix(COLLECTION_PREFIX))

        def plan_member(member: str) -> Iterator[ImportPart]:
            # The search also returns the items of nested collections.
            yield from self._plan_files(archive.list_files(member) or ())

        if (
            not source.startswith(COLLECTION_PREFIX)
            and (entries := archive.list_files(identifier)) is not None
        ):
            yield from self._plan_files(entries)
            return
        for member in archive.iter_members(identifier):
            yield from _report_listing_errors(f"{ITEM_PREFIX}{member}", plan_member(member))

    def _plan_files(self, entries: Iterable[ListedFile | Problem]) -> Iterator[ImportPart]:
        """Yield a part per file.

        URL lists and CDX files are not followed here, so a file in a directory cannot trigger network
        requests.
        """
        for entry in entries:
            if isinstance(entry, Problem):
                yield create_failed_part(entry)
            else:
                yield ImportPart(entry.location, partial(self._read_file, entry), entry.version, entry.size)

    def _plan_explicit_file(self, entry: ListedFile) -> Iterator[ImportPart]:
        with self._opener.open(location := entry.location) as file:
            head = _peek_head(ByteStream.from_file(file))
            if is_web(location):
                remote = cast(RangedFile, file)
                modified_at = remote.modified_at or entry.modified_at
                entry = ListedFile(location, remote.size or 0, remote.version, modified_at)
        if not head and not listing.has_archive_extension(_get_path(location)):
            raise FileUnreadable("the file is empty")
        kind = _detect_kind(_get_path(location), head)
        if kind is _FileKind.CDX:
            version = entry.version and f"{entry.version} {self._options.warcs}"
            yield ImportPart(location, partial(self._cdx_reader.iter_events, location), version, is_cdx=True)
        elif kind is _FileKind.URL_LIST:
            self.url_lists.append(UrlList(self._read_url_list(location)))
        elif kind is _FileKind.WEB_PAGE and is_web(location):
            self.url_lists.append(UrlList([url_lists.ListedUrl(location)], is_explicit=True))
        elif (
            kind is _FileKind.ARCHIVE
            or b"%PDF-" in head
            or head.startswith(b"PK")
            or self._options.all_formats
        ):
            yield from self._plan_files([entry])
        else:
            raise FileUnreadable("unsupported format: expected WARC, ARC, WACZ, PDF, CDX or a UTF-8 URL list")

    def _read_url_list(self, location: str) -> Iterator[url_lists.ListedUrl | Problem]:
        try:
            with self._opener.open(location) as file:
                yield from url_lists.read_url_list(to_printable(location), file)
        except (FileUnreadable, FileUnreachable, EOFError, zlib.error) as error:
            yield Problem(to_printable(location), str(error))

    def _read_file(self, entry: ListedFile, position: int) -> ImportEvents:
        location, name = entry.location, _get_path(entry.location)
        if name.lower().endswith(".wacz"):
            yield from self._read_wacz(location, position)
            return
        if not listing.has_archive_extension(name):
            with self._opener.open(location) as file:
                stream = ByteStream.from_file(file)
                head = _peek_head(stream)
                if not (is_archive(head) or wacz.is_wacz(head)):
                    yield self._read_document(entry, stream)
                    return
            if wacz.is_wacz(head):
                yield from self._read_wacz(location, position)
                return
        yield from self._read_archive(location, position)

    def _read_archive(self, location: str, offset: int) -> ImportEvents:
        with self._opener.open(location) as file:
            yield from self.warc_reader.iter_events(file, location, offset)

    def _read_wacz(self, location: str, position: int) -> ImportEvents:
        """Yield the events of each WARC in a WACZ. Positions are offsets in the concatenated WARCs."""
        errors: list[str] = []
        with self._opener.open(location) as file:
            warcs = wacz.list_warcs(location, file, errors.append)
        yield from (Problem(to_printable(location), error, is_damage=True) for error in errors)
        if not warcs:
            raise FileUnreadable("the WACZ contains no WARC file under archive/")
        start = 0
        for warc, size in warcs.items():
            if position < start + size:
                for event in self._read_archive(warc, max(0, position - start)):
                    yield ResumePoint(start + event.position) if isinstance(event, ResumePoint) else event
            start += size

    def _read_document(self, entry: ListedFile, stream: ByteStream) -> FoundDocument | Skipped:
        location, declared_type = entry.location, guess_type_from_name(_get_path(entry.location))
        content = self._payload_filter.filter_payload(stream, declared_type, to_printable(location))
        if isinstance(content, Skipped):
            return content
        record_id = to_printable(Path(location).stem) if self._is_http_import else entry.record_id
        url = location if is_web(location) else ""
        return FoundDocument(
            content, Capture(self._options.label, url, entry.modified_at, declared_type, record_id)
        )


def _report_listing_errors(source: str, parts: Iterator[ImportPart]) -> Iterator[ImportPart]:
    try:
        yield from parts
    except (InputError, FileUnreachable, OSError) as error:
        yield create_failed_part(Problem(to_printable(source), str(error)))


def _get_path(location: str) -> str:
    return urlsplit(location).path if is_web(location) else location


def _peek_head(stream: ByteStream) -> bytes:
    """Return the first `HEAD_BYTES` of `stream`, gunzipped, without consuming them."""
    if stream.peek(4) == ZSTD_MAGIC:
        return stream.peek(_ZSTD_HEAD_BYTES)
    if not (head := stream.peek(HEAD_BYTES)).startswith(GZIP_MAGIC):
        return head
    decompressed_head = b""
    with suppress(MalformedData):
        for chunk in ByteStream([head]).inflate_members():
            if len(decompressed_head := decompressed_head + chunk) >= HEAD_BYTES:
                break
    return decompressed_head[:HEAD_BYTES]


def _detect_kind(name: str, head: bytes) -> _FileKind:
    if is_archive(head) or listing.has_archive_extension(name):
        return _FileKind.ARCHIVE
    if head.startswith((b"%PDF-", b"PK\x03\x04")):
        return _FileKind.OTHER
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return _FileKind.OTHER if b"%PDF-" in head else _FileKind.WEB_PAGE
    if name.endswith((".cdx", ".cdxj", ".cdx.gz", ".cdxj.gz")) or is_cdx(head):
        return _FileKind.CDX
    return _FileKind.URL_LIST if url_lists.is_url_list(head) else _FileKind.OTHER
