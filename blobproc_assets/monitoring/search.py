"""The search query behind the command, the JSON route and the lookup page."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from blobproc_assets.bibliography.file_names import get_file_name
from blobproc_assets.bibliography.record import parse_doi
from blobproc_assets.catalog.capture_samples import load_samples
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.search.query import find_matches
from blobproc_assets.catalog.search.records import find_by_doi, load_records
from blobproc_assets.documents.restore_guard import ensure_takedowns_applied
from blobproc_assets.errors import InputError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import search_backfill
from blobproc_assets.models import Sha1

DEFAULT_LIMIT = 20
MAX_RESULTS = 10_000
INCOMPLETE_INDEX_WARNING = (
    "the search index lacks some documents from before the upgrade; run `blobproc reindex` to complete it"
)


@dataclass(frozen=True, slots=True)
class SearchPage:
    results: list[dict[str, Any]]
    """Best first. Each has `sha1`, the fields of its `BibliographicRecord`, `file_name` and `url`."""
    next_offset: int | None
    """None on the last page."""
    warning: str | None


def search_documents(
    installation: Installation,
    query: str,
    offset: int = 0,
    limit: int = DEFAULT_LIMIT,
    backfill_timeout_s: float = 1,
) -> SearchPage:
    """Return one page of matches. An incomplete index is first extended for `backfill_timeout_s`."""
    if offset < 0 or limit < 1 or offset + limit > MAX_RESULTS:
        raise InputError(
            f"invalid offset {offset} and limit {limit}: expected an offset from 0 and a limit from 1, "
            f"whose sum is at most {MAX_RESULTS:,}"
        )
    ensure_takedowns_applied(installation)
    catalog, warning = installation.catalog, None
    if not search_backfill.is_index_complete(catalog):
        with suppress(Outage):
            search_backfill.continue_backfill(installation, backfill_timeout_s)
        warning = None if search_backfill.is_index_complete(catalog) else INCOMPLETE_INDEX_WARNING
    sha1s = _find_sha1s(catalog, query, offset, limit + 1)
    has_next_page = len(sha1s) > limit and offset + limit < MAX_RESULTS
    return SearchPage(
        describe_hits(catalog, sha1s[:limit]), offset + limit if has_next_page else None, warning
    )


def _find_sha1s(catalog: Catalog, query: str, offset: int, limit: int) -> list[Sha1]:
    doi = parse_doi(query)
    if doi and (sha1s := find_by_doi(catalog, doi, offset + limit)):
        return sha1s[offset:]
    return find_matches(catalog, doi or query, offset, limit)


def describe_hits(catalog: Catalog, sha1s: list[Sha1]) -> list[dict[str, Any]]:
    records = load_records(catalog, sha1s)
    with catalog.connect() as connection:
        captures = load_samples(connection, sha1s)
    return [
        {
            "sha1": sha1,
            **asdict(records[sha1]),
            "file_name": get_file_name(captures[sha1]),
            "url": next((capture.url for capture in captures[sha1] if capture.url), None),
        }
        for sha1 in sha1s
    ]
