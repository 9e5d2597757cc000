"""The columns of Parquet and JSONL exports: their types, their values and what must be read for each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from blobproc_assets.bibliography.file_names import get_file_name
from blobproc_assets.bibliography.record import BibliographicRecord
from blobproc_assets.bibliography.tei_references import read_references
from blobproc_assets.catalog import change_log
from blobproc_assets.catalog.export_scan import ExportRow
from blobproc_assets.errors import InputError
from blobproc_assets.exports.text_fingerprint import compute_text_fingerprint
from blobproc_assets.models import Capture

type ExportRecord = dict[str, Any]
"""The values of one document by column name."""


class Source(Enum):
    """Data that is read only if a column needs it."""

    CAPTURES = auto()
    RECORD = auto()
    METADATA = auto()
    TEXT = auto()
    MARKDOWN = auto()
    TEI = auto()


class ColumnType(Enum):
    STRING = auto()
    STRING_LIST = auto()
    INTEGER = auto()
    FLOAT = auto()
    TIMESTAMP = auto()
    REFERENCE_LIST = auto()


@dataclass(frozen=True, slots=True)
class DocumentData:
    """What was read for one document. A source that is absent, or was not read, is empty."""

    row: ExportRow
    captures: Sequence[Capture]
    record: BibliographicRecord
    metadata: str | None
    """Serialized JSON."""
    text: str | None
    markdown: str | None
    tei: str | None

    @property
    def urls(self) -> list[str]:
        return list(dict.fromkeys(capture.url for capture in self.captures if capture.url))

    @property
    def paths(self) -> list[str]:
        """The paths of the local files. Other `record_id` values are a data source's identifiers."""
        record_ids = (capture.record_id for capture in self.captures if not capture.warc)
        return list(dict.fromkeys(record_id for record_id in record_ids if record_id.startswith("/")))


class Column(NamedTuple):
    get_value: Callable[[DocumentData], object]
    source: Source | None = None
    type: ColumnType = ColumnType.STRING
    is_default: bool = True


COLUMNS: Mapping[str, Column] = {
    "sha1": Column(lambda data: data.row.sha1),
    "url": Column(lambda data: next(iter(data.urls), None), Source.CAPTURES),
    "urls": Column(lambda data: data.urls, Source.CAPTURES, ColumnType.STRING_LIST),
    "source": Column(lambda data: data.row.source),
    "received_at": Column(lambda data: data.row.received_at, type=ColumnType.TIMESTAMP),
    "changed_at": Column(
        lambda data: max(data.row.received_at, change_log.to_timestamp(data.row.last_cursor or 0)),
        type=ColumnType.TIMESTAMP,
    ),
    "status": Column(lambda data: data.row.status),
    "flags": Column(lambda data: data.row.list_flags(), type=ColumnType.STRING_LIST),
    "size": Column(lambda data: data.row.size, type=ColumnType.INTEGER),
    "media_type": Column(lambda data: data.row.figures.get("media_type")),
    "title": Column(lambda data: data.row.record_title or data.row.figures.get("title") or None),
    "language": Column(lambda data: data.row.figures.get("language") or None),
    "pages": Column(lambda data: data.row.figures.get("pages"), type=ColumnType.INTEGER),
    "words": Column(lambda data: data.row.figures.get("words"), type=ColumnType.INTEGER),
    "metadata": Column(lambda data: data.metadata, Source.METADATA),
    "text": Column(lambda data: data.text, Source.TEXT),
    "file_name": Column(lambda data: get_file_name(data.captures) or None, Source.CAPTURES),
    "path": Column(lambda data: next(iter(data.paths), None), Source.CAPTURES),
    "paths": Column(lambda data: data.paths, Source.CAPTURES, ColumnType.STRING_LIST),
    "authors": Column(lambda data: data.record.authors, Source.RECORD, ColumnType.STRING_LIST),
    "doi": Column(lambda data: data.record.doi or None, Source.RECORD),
    "date": Column(lambda data: data.record.date or None, Source.RECORD),
    "venue": Column(lambda data: data.record.venue or None, Source.RECORD),
    "volume": Column(lambda data: data.record.volume or None, Source.RECORD),
    "issue": Column(lambda data: data.record.issue or None, Source.RECORD),
    "abstract": Column(lambda data: data.record.abstract or None, Source.RECORD),
    "keywords": Column(lambda data: data.record.keywords, Source.RECORD, ColumnType.STRING_LIST),
    "reference_count": Column(lambda data: data.record.reference_count, Source.RECORD, ColumnType.INTEGER),
    "confidence": Column(lambda data: data.record.confidence, Source.RECORD, ColumnType.FLOAT),
    "fingerprint": Column(
        lambda data: compute_text_fingerprint(data.text or ""), Source.TEXT, is_default=False
    ),
    "references": Column(
        lambda data: read_references(data.tei.encode()) if data.tei else None,
        Source.TEI,
        ColumnType.REFERENCE_LIST,
        is_default=False,
    ),
    "markdown": Column(lambda data: data.markdown, Source.MARKDOWN, is_default=False),
    "tei": Column(lambda data: data.tei, Source.TEI, is_default=False),
}
DEFAULT_COLUMNS = tuple(name for name, column in COLUMNS.items() if column.is_default)
_COLUMN_GROUPS = {"default": DEFAULT_COLUMNS, "all": tuple(COLUMNS)}


def parse_columns(raw_value: str) -> tuple[str, ...]:
    """Parse `--columns`. `sha1` is always first, because `row_deletion` finds a takedown's rows by it."""
    words = raw_value.lower().replace(",", " ").split() or ["default"]
    names = [name for word in words for name in _COLUMN_GROUPS.get(word, [word])]
    if unknown_names := [name for name in names if name not in COLUMNS]:
        raise InputError(
            f"unknown column {unknown_names[0]!r}; choose from {', '.join([*COLUMNS, *_COLUMN_GROUPS])}"
        )
    return tuple(dict.fromkeys(["sha1", *names]))


def get_sources(names: Iterable[str]) -> set[Source]:
    return {source for name in names if (source := COLUMNS[name].source)}
