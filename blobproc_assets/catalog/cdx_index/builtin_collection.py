"""The built-in collection: every capture in the catalog that has a URL."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog, build_upsert
from blobproc_assets.catalog.schema.cdx import capture_keys
from blobproc_assets.catalog.schema.core import captures, derivatives
from blobproc_assets.cdx.keys import compute_urlkey
from blobproc_assets.cdx.lines import NONE, REVISIT_TYPE, CdxLine, format_timestamp
from blobproc_assets.cdx.rows import MAX_KEY_CHARACTERS, shorten_key
from blobproc_assets.models import Asset, Sha1, estimate_total, parse_media_type

NAME = "blobproc"
_NO_WARC = "no-warc"  # pywb skips a file that it cannot open, but fails on `-`
_PAGE_ROWS = 200
_SAMPLE_ROWS = 10_000
_ORDER = list(capture_keys.primary_key)
_IS_KEY_OF_CAPTURE = (captures.c.sha1 == capture_keys.c.sha1) & (
    captures.c.identity == capture_keys.c.identity
)

_PAGE_QUERY = (
    sa.select(capture_keys.c.position, captures, derivatives.c.figures)
    .select_from(capture_keys)
    .join(captures, _IS_KEY_OF_CAPTURE)
    .outerjoin(derivatives, (derivatives.c.sha1 == captures.c.sha1) & (derivatives.c.asset == Asset.METADATA))
    .where(
        sa.tuple_(*_ORDER) > sa.tuple_(*(sa.bindparam(column.name, type_=column.type) for column in _ORDER))
    )
    .where(capture_keys.c.position < sa.bindparam("stop"))
    .order_by(*_ORDER)
    .limit(_PAGE_ROWS)
)


def index_captures(connection: sa.Connection, capture_rows: Sequence[Mapping[Any, Any]]) -> None:
    if keys := [_to_key_row(row) for row in capture_rows if row["url"]]:
        connection.execute(build_upsert(connection, capture_keys).on_conflict_do_nothing(), keys)


def remove_document(connection: sa.Connection, sha1: Sha1) -> None:
    """Delete the document's index keys. Call before its captures are deleted."""
    rows = connection.execute(sa.select(captures).where(captures.c.sha1 == sha1, captures.c.url != ""))
    if keys := list(map(_to_key_row, rows.mappings())):
        connection.execute(
            sa.delete(capture_keys).where(*(column == sa.bindparam(column.name) for column in _ORDER)), keys
        )


def find_equivalent_urls(catalog: Catalog, url: str) -> list[tuple[Sha1, str]]:
    """Return the SHA1 and URL of the newest captures that have the key of `url`."""
    key = shorten_key(compute_urlkey(url))
    query = (
        sa.select(captures.c.sha1, captures.c.url)
        .join_from(capture_keys, captures, _IS_KEY_OF_CAPTURE)
        .where(capture_keys.c.position.between(f"{key} ".encode(), f"{key} ~".encode()))
        .order_by(capture_keys.c.position.desc())
        .limit(_PAGE_ROWS)
    )
    with catalog.connect() as connection:
        return [(row.sha1, row.url) for row in connection.execute(query)]


def _to_key_row(row: Mapping[Any, Any]) -> dict[str, object]:
    position = f"{shorten_key(compute_urlkey(row['url']))} {format_timestamp(row['captured_at'])}"
    return {"position": position.encode(), "sha1": row["sha1"], "identity": row["identity"]}


class BuiltinCollection:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def scan(self, start: bytes, stop: bytes) -> Iterator[CdxLine]:
        cursor: dict[str, object] = {"position": start, "sha1": "", "identity": 0}
        while True:
            with self._catalog.connect() as connection:
                rows = connection.execute(_PAGE_QUERY, cursor | {"stop": stop}).all()
            yield from map(_to_cdx_line, rows)
            if len(rows) < _PAGE_ROWS:
                return
            cursor = {name: getattr(rows[-1], name) for name in cursor}

    def resolve_alias(self, key: str) -> None:
        return None

    def get_stats(self) -> dict[str, int]:
        """Estimate the record count from the first `_SAMPLE_ROWS` captures in SHA1 order."""
        query = sa.select(captures.c.sha1, captures.c.url != "").order_by(captures.c.sha1).limit(_SAMPLE_ROWS)
        with self._catalog.connect() as connection:
            rows = connection.execute(query).all()
        count = sum(has_url for _, has_url in rows)
        return {
            "estimatedRecordCount": estimate_total(count, rows[-1].sha1)
            if len(rows) == _SAMPLE_ROWS
            else count
        }


def _to_cdx_line(row: Any) -> CdxLine:
    key, timestamp = row.position.decode().split(" ")
    is_revisit = row.declared_type == REVISIT_TYPE
    detected_type = (row.figures or {}).get("media_type")
    return CdxLine(
        urlkey=key if len(key) <= MAX_KEY_CHARACTERS else compute_urlkey(row.url),
        timestamp=timestamp,
        url=row.url.replace("\r", "%0D").replace("\n", "%0A"),
        mime=REVISIT_TYPE if is_revisit else detected_type or parse_media_type(row.declared_type) or NONE,
        status=NONE if is_revisit else "200",
        digest=base64.b32encode(bytes.fromhex(row.sha1)).decode(),
        length=NONE if row.warc_length is None else str(row.warc_length),
        offset=str(row.warc_offset or 0),
        filename=row.warc.replace("\n", "%0A") if row.warc and row.warc_offset is not None else _NO_WARC,
    )
