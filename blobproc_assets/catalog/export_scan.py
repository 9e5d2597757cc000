"""Scans documents in order of receipt, joined with their derivatives and records, for exports."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from blobproc_assets.catalog import change_log
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.changes import changes
from blobproc_assets.catalog.schema.core import captures, derivatives, documents
from blobproc_assets.catalog.schema.search import records
from blobproc_assets.models import Asset, Capture, Figures, Flag, Sha1, Status

type ScanCursor = tuple[datetime, Sha1]
"""A document's position in the scan order. It never changes."""

DOCUMENTS_PER_QUERY = 1000
_ORDER = (documents.c.received_at, documents.c.sha1)
_CURSOR = sa.tuple_(*_ORDER)
_text, _metadata, _markdown, _tei = map(derivatives.alias, ("text", "metadata", "markdown", "tei"))
_word_count = sa.func.coalesce(*(table.c.figures["words"].as_integer() for table in (_metadata, _text)))
_is_document_capture = captures.c.sha1 == documents.c.sha1
# With `+ 0`, no planner walks the cursor index backwards in search of this SHA1.
_last_cursor = sa.select(sa.func.max(changes.c.cursor + 0)).where(changes.c.sha1 == documents.c.sha1)


@dataclass(frozen=True, slots=True)
class ExportFilter:
    """A conjunction of filters on documents. An empty filter matches every document."""

    statuses: tuple[Status, ...] = (Status.SUCCESS,)
    """Statuses of the text derivative."""
    sources: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    changed_since: datetime | None = None
    media_types: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    """The text must have one of these."""
    without_flags: tuple[Flag, ...] = ()
    min_words: int = 0
    max_words: int = 0
    """0 sets no limit."""
    min_confidence: float = 0
    includes_empty: bool = False
    """Whether texts without content are kept. The reader of the scan applies this, since it counts them."""

    def iter_conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        if self.statuses:
            yield _text.c.status.in_(self.statuses)
        if self.sources:
            yield documents.c.source.in_(self.sources)
        if self.languages:
            yield _metadata.c.figures["language"].as_string().in_(self.languages)
        if since := self.changed_since:
            has_changed = _last_cursor.scalar_subquery() >= change_log.to_cursor(since)
            yield has_changed | (documents.c.received_at >= since)  # a pending document has no change yet
        if self.media_types:
            yield _metadata.c.figures["media_type"].as_string().in_(self.media_types)
        if self.flags:
            yield sa.or_(*map(_has_flag, self.flags))
        yield from (~_has_flag(flag) for flag in self.without_flags)
        if self.min_words:
            yield _word_count >= self.min_words
        if self.max_words:
            yield _word_count <= self.max_words
        if self.min_confidence:
            # GROBID's TEI has no confidence, and passes. A document without TEI has no reference count.
            yield records.c.reference_count.is_not(None)
            yield sa.func.coalesce(records.c.confidence, 1) >= self.min_confidence


def _has_flag(flag: Flag) -> sa.ColumnElement[bool]:
    is_listed = ("," + _text.c.flags + ",").contains(f",{flag},")
    return is_listed | documents.c.truncated if flag is Flag.TRUNCATED else is_listed


class ExportRow(NamedTuple):
    """The catalog's view of an exported document. Any change to the exported record changes a field here."""

    received_at: datetime
    sha1: Sha1
    size: int
    source: str
    truncated: bool
    status: str
    flags: str
    text_key: str | None
    text_checksum: str | None
    text_figures: Figures | None
    markdown_key: str | None
    markdown_checksum: str | None
    tei_key: str | None
    tei_checksum: str | None
    record_title: str | None
    last_cursor: int | None
    """The cursor of the document's latest change in the change log."""
    metadata_figures: Figures | None
    url_count: int
    """The number of captures that have a URL."""

    @property
    def cursor(self) -> ScanCursor:
        return self.received_at, self.sha1

    @property
    def figures(self) -> Figures:
        return self.metadata_figures or self.text_figures or {}

    def list_flags(self) -> list[str]:
        return sorted({*self.flags.split(","), Flag.TRUNCATED.value if self.truncated else ""} - {""})


_EXPORT_ROWS = (
    sa.select(
        *_ORDER,
        *documents.c["size", "source", "truncated"],
        *_text.c["status", "flags", "key", "checksum", "figures"],
        *_markdown.c["key", "checksum"],
        *_tei.c["key", "checksum"],
        records.c.title,
        _last_cursor.scalar_subquery(),
        _metadata.c.figures,
        sa.select(sa.func.count(captures.c.url_digest)).where(_is_document_capture).scalar_subquery(),
    )
    .select_from(documents)
    .join(_text, (_text.c.sha1 == documents.c.sha1) & (_text.c.asset == Asset.TEXT))
    .outerjoin(_metadata, (_metadata.c.sha1 == documents.c.sha1) & (_metadata.c.asset == Asset.METADATA))
    .outerjoin(_markdown, (_markdown.c.sha1 == documents.c.sha1) & (_markdown.c.asset == Asset.MARKDOWN))
    .outerjoin(_tei, (_tei.c.sha1 == documents.c.sha1) & (_tei.c.asset == Asset.TEI))
    .outerjoin(records, records.c.sha1 == documents.c.sha1)
    .order_by(*_ORDER)
)


def scan_rows(
    catalog: Catalog,
    criteria: ExportFilter,
    first: ScanCursor | None = None,
    last: ScanCursor | None = None,
    documents_per_query: int = DOCUMENTS_PER_QUERY,
) -> Iterator[list[ExportRow]]:
    """Yield the matching rows in batches, which may be empty. Each query scans a bounded key range."""
    matching = _EXPORT_ROWS.where(*criteria.iter_conditions())
    lower_bound = sa.true() if first is None else first <= _CURSOR
    upper_bound = sa.true() if last is None else last >= _CURSOR
    while True:
        end_query = (
            sa.select(*_ORDER)
            .where(lower_bound, upper_bound)
            .order_by(*_ORDER)
            .offset(documents_per_query)
            .limit(1)
        )
        with catalog.connect() as connection:
            end = tuple(connection.execute(end_query).first() or ())
            rows = connection.execute(
                matching.where(lower_bound, end > _CURSOR if end else upper_bound)
            ).all()
        yield list(map(ExportRow._make, rows))
        if not end:
            return
        lower_bound = end <= _CURSOR


def load_captures(catalog: Catalog, sha1s: Collection[Sha1]) -> dict[Sha1, list[Capture]]:
    """Return each document's captures, earliest first, with the fields that name the document."""
    query = sa.select(*captures.c["sha1", "source", "url", "record_id", "warc"]).where(
        captures.c.sha1.in_(sha1s)
    )
    captures_by_sha1 = defaultdict(list)
    with catalog.connect() as connection:
        for sha1, source, url, record_id, warc in connection.execute(
            query.order_by(*captures.c["captured_at", "url", "record_id"])
        ):
            captures_by_sha1[sha1].append(Capture(source, url, record_id=record_id, warc=warc))
    return dict(captures_by_sha1)
