"""Lists the files of archive.org items and the items of collections."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel, Field, ValidationError

from blobproc_assets.backoff import compute_backoff_s
from blobproc_assets.errors import InputError
from blobproc_assets.importers.listing import ListedFile, has_archive_extension
from blobproc_assets.streams.byte_stream import ByteStream
from blobproc_assets.streams.opener import FileOpener
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable

_MAX_RESPONSE_BYTES = 64 * 2**20
_TRANSIENT_ERROR_CODES = (101, 102)  # the item is being created, or its data nodes are offline


class _Response(BaseModel):
    error: str = ""


class _ItemFile(BaseModel):
    name: str
    source: str = "original"
    size: int = 0
    mtime: float = Field(0, ge=0, lt=2**33)
    sha1: str = ""


class _Item(_Response):
    errcode: int = 0
    files: list[_ItemFile] | None = None
    metadata: dict[str, object] = {}


class _SearchHit(BaseModel):
    identifier: str


class _SearchPage(_Response):
    items: list[_SearchHit] = []
    cursor: str = ""
    total: int = 0


def parse_identifier(identifier_or_url: str) -> str:
    """Return the item identifier. For a URL, that is the segment after `details`, or else the last one."""
    segments = urlsplit(identifier_or_url).path.strip("/").split("/")
    identifier = segments[segments.index("details") + 1] if "details" in segments[:-1] else segments[-1]
    if not re.fullmatch(r"[\w@][\w.~@-]*", identifier):
        raise InputError(
            f"{identifier_or_url!r} is not an archive.org identifier: use letters, digits and ._-"
        )
    return identifier


class ArchiveOrg:
    def __init__(self, opener: FileOpener) -> None:
        self._opener, self._base_url = opener, opener.settings.archive_url.rstrip("/")
        opener.trust_host(self._base_url)

    def list_files(self, identifier: str) -> list[ListedFile] | None:
        """List the item's web archives or, if it has none, its original PDFs.

        Return None for a collection.
        """
        item = self._fetch_item(identifier)
        if item.metadata.get("mediatype") == "collection":
            return None
        if item.files is None and item.error:
            raise FileUnreadable(f"archive.org cannot list the item {identifier!r}: {item.error[:200]}")
        if item.files is None:
            raise FileUnreadable(f"the archive.org item {identifier!r} does not exist or is not public")
        selected_files = [file for file in item.files if has_archive_extension(file.name)] or [
            file for file in item.files if file.source == "original" and file.name.lower().endswith(".pdf")
        ]
        return [
            ListedFile(
                f"{self._base_url}/download/{quote(identifier, '')}/{quote(file.name)}",
                file.size,
                f"{file.size} {file.sha1 or file.mtime}",
                datetime.fromtimestamp(file.mtime, UTC),
                record_id=identifier,
            )
            for file in selected_files
        ]

    def iter_members(self, collection: str) -> Iterator[str]:
        # `count` is omitted: with it, archive.org has been observed to ignore the cursor.
        query = {"q": f"collection:{collection}", "fields": "identifier"}
        seen_cursors, item_count, expected_count = set[str](), 0, 0
        while True:
            page = self._get_json(f"services/search/v1/scrape?{urlencode(query)}", _SearchPage)
            if page.error:
                raise FileUnreadable(f"archive.org's search for {collection!r} failed: {page.error[:200]}")
            if page.cursor in seen_cursors:
                raise FileUnreadable(
                    f"archive.org's search repeats a cursor after {item_count} items; try again"
                )
            yield from (hit.identifier for hit in page.items)
            item_count, expected_count = item_count + len(page.items), expected_count or page.total
            if not page.cursor:
                break
            seen_cursors.add(page.cursor)
            query["cursor"] = page.cursor
        if item_count < expected_count:  # a search that times out ends without an error
            raise FileUnreadable(
                f"archive.org's search returned only {item_count} of {expected_count} items; try again"
            )
        if not item_count:
            raise FileUnreadable(f"the archive.org collection {collection!r} does not exist or is empty")

    def _fetch_item(self, identifier: str) -> _Item:
        """Fetch the metadata of an item, retrying while archive.org reports a transient error."""
        # Without `extended_err`, an offline item returns `{}`, the same as one that does not exist.
        path, retries = f"metadata/{quote(identifier, '')}?extended_err=1", self._opener.settings.retries
        for attempt in range(retries + 1):
            item = self._get_json(path, _Item)
            if item.errcode not in _TRANSIENT_ERROR_CODES:
                return item
            if attempt == retries or self._opener.stop_event.wait(compute_backoff_s(attempt, 0.5, 30)):
                break
        raise FileUnreachable(
            f"the item {identifier!r} is temporarily unavailable ({item.error[:200]}); retry later"
        )

    def _get_json[R: _Response](self, path: str, model: type[R]) -> R:
        with self._opener.open(f"{self._base_url}/{path}") as file:
            try:
                return model.model_validate_json(ByteStream.from_file(file).peek(_MAX_RESPONSE_BYTES))
            except ValidationError:
                raise FileUnreadable(
                    f"{self._base_url}/{path} did not return archive.org's JSON format"
                ) from None
