"""Resolves a digest, URL, path or DOI, in any ordinary spelling, to a document."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote

from blobproc_assets.bibliography.record import parse_doi
from blobproc_assets.catalog import documents
from blobproc_assets.catalog.cdx_index.builtin_collection import find_equivalent_urls
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.search.query import find_by_file_name
from blobproc_assets.catalog.search.records import find_by_doi
from blobproc_assets.credentials import strip_credentials
from blobproc_assets.documents.restore_guard import ensure_takedowns_applied
from blobproc_assets.errors import InputError, Outage
from blobproc_assets.filesystem import to_printable
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import search_backfill
from blobproc_assets.models import Sha1
from blobproc_assets.monitoring.search import INCOMPLETE_INDEX_WARNING, describe_hits

_MAX_CANDIDATES = 20
_BACKFILL_TIMEOUT_S = 2
_DIGEST = re.compile(r"(?:(?:urn:)?sha-?1[:=]\s*)?([0-9a-z]{4,40})(?:\.{3}|…)?")
# In a store key, a URL of the receiver or the output of `sha1sum`, or split into the spool's directories.
_EMBEDDED_SHA1 = re.compile(r"(?<![0-9a-f])(?:[0-9a-f]{40}|[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{36})(?![0-9a-f])")
_SCHEME = re.compile(r"\A(?:[a-z][a-z0-9+.-]*:)?//", re.IGNORECASE)
_WAYBACK_PREFIX = re.compile(r"\Aweb\.archive\.org/web/\w+/")
_FILE_SCHEME = re.compile(r"\Afile://(?:localhost)?", re.IGNORECASE)


class NoSuchDocument(InputError):
    pass


class AmbiguousIdentifier(NoSuchDocument):
    def __init__(self, catalog: Catalog, identifier: str, sha1s: list[Sha1]) -> None:
        self.candidates = describe_hits(catalog, sha1s[:_MAX_CANDIDATES])
        count = f"more than {_MAX_CANDIDATES}" if len(sha1s) > _MAX_CANDIDATES else len(sha1s)
        lines = (f"  {hit['sha1']}  {hit['title'] or hit['file_name']}".rstrip() for hit in self.candidates)
        super().__init__("\n".join([f"{identifier} matches {count} documents; pass one SHA1:", *lines]))


def resolve_identifier(installation: Installation, raw_identifier: str) -> list[Sha1]:
    """Return the document that `raw_identifier` names, then the earlier ones with that URL, path or DOI.

    No file is read, so the identifier may come from a remote client.
    """
    ensure_takedowns_applied(installation)
    identifier = strip_credentials(to_printable(raw_identifier).replace("\0", "").strip())
    for sha1s in _iter_matches(installation, identifier):
        if sha1s:
            return sha1s
    raise NoSuchDocument(_explain_absence(installation, identifier))


def is_url_or_sha1(raw_identifier: str) -> bool:
    """Return whether `raw_identifier` is a complete digest or has a scheme, and so is not search text."""
    identifier = _strip_quotes(raw_identifier)
    return bool(_parse_sha1(identifier) or (_SCHEME.match(identifier) and not parse_doi(identifier)))


def _strip_quotes(identifier: str) -> str:
    return identifier.strip("\"'<>` ")


def _iter_matches(installation: Installation, raw_identifier: str) -> Iterator[list[Sha1]]:
    """Yield the matches of each interpretation, from the most to the least exact."""
    catalog, identifier = installation.catalog, _strip_quotes(raw_identifier)
    if sha1 := _parse_sha1(identifier):
        yield documents.find_by_prefix(catalog, sha1, 1)
    path = unquote(_FILE_SCHEME.sub("", identifier)) if _FILE_SCHEME.match(identifier) else identifier
    yield documents.find_by_url(catalog, raw_identifier)
    for record_id in dict.fromkeys([raw_identifier, os.path.normpath(path)]):
        yield documents.find_by_record_id(catalog, record_id)
    if (match := _DIGEST.fullmatch(identifier.lower())) and re.fullmatch("[0-9a-f]+", match[1]):
        yield _require_unique(
            catalog, identifier, documents.find_by_prefix(catalog, match[1], _MAX_CANDIDATES + 1)
        )
    if sha1:
        return
    yield _find_by_url(catalog, identifier)
    if sha1 := _find_embedded_sha1(identifier):
        yield documents.find_by_prefix(catalog, sha1, 1)
    with suppress(Outage):
        search_backfill.continue_backfill(installation, _BACKFILL_TIMEOUT_S)
    if doi := parse_doi(identifier):
        for spelling in dict.fromkeys([doi, re.split("[?#]", doi)[0].rstrip(".,;/")]):
            yield find_by_doi(catalog, spelling, _MAX_CANDIDATES)
    yield _require_unique(catalog, identifier, _find_by_path_suffix(catalog, path))


def _parse_sha1(identifier: str) -> Sha1 | None:
    """Return the SHA1 that `identifier` spells in hex or base32."""
    digits = match[1] if (match := _DIGEST.fullmatch(identifier.lower())) else ""
    if re.fullmatch("[a-z2-7]{32}", digits):
        return base64.b32decode(digits, casefold=True).hex()
    return digits if re.fullmatch("[0-9a-f]{40}", digits) else None


def _find_embedded_sha1(identifier: str) -> Sha1 | None:
    matches = _EMBEDDED_SHA1.findall(identifier.lower())
    return matches[-1].replace("/", "") if matches else None


def _require_unique(catalog: Catalog, identifier: str, sha1s: list[Sha1]) -> list[Sha1]:
    if len(sha1s) > 1:
        raise AmbiguousIdentifier(catalog, identifier, sha1s)
    return sha1s


def _find_by_url(catalog: Catalog, url: str) -> list[Sha1]:
    """Match by the capture index's key. That ignores the case of the path, so prefer an equal path."""
    address = _SCHEME.sub("", _WAYBACK_PREFIX.sub("", _SCHEME.sub("", url)))
    if not address or address.startswith(("/", ".")):
        return []
    captures = find_equivalent_urls(catalog, f"http://{address}")
    exact_captures = [capture for capture in captures if _get_url_path(capture[1]) == _get_url_path(address)]
    return list(dict.fromkeys(sha1 for sha1, _ in exact_captures or captures))


def _get_url_path(url: str) -> str:
    return unquote(_SCHEME.sub("", url).partition("#")[0].partition("/")[2])


def _find_by_path_suffix(catalog: Catalog, raw_path: str) -> list[Sha1]:
    """Match a path that ends in a recorded path, or that one ends in: either may be relative."""
    path = PurePosixPath(os.path.normpath(raw_path))
    sha1s = find_by_file_name(catalog, path.name)
    if len(path.parts) == 1:
        return sha1s
    return [
        sha1
        for sha1, captures in documents.load_captures(catalog, sha1s).items()
        if any(
            _share_suffix(path, PurePosixPath(capture.record_id)) for capture in captures if not capture.url
        )
        and not _SCHEME.match(raw_path)
    ]


def _share_suffix(*paths: PurePosixPath) -> bool:
    first, second = ([part for part in reversed(path.parts) if part not in ("..", "~")] for path in paths)
    return first[: len(second)] == second[: len(first)]


def _explain_absence(installation: Installation, identifier: str) -> str:
    sha1 = _parse_sha1(_strip_quotes(identifier)) or _find_embedded_sha1(identifier)
    if sha1 and documents.find_tombstoned(installation.catalog, [sha1]):
        return f"{sha1} was forgotten; new uploads of this document are discarded"
    if sha1 and sha1 in installation.spool:
        return f"{sha1} is in the spool but not yet in the catalog; start `blobproc up` or `blobproc run`"
    if _SCHEME.match(identifier) and not parse_doi(identifier):
        return f"no document was captured at {identifier[:500]}; check the URL, or use `blobproc search`"
    if sha1:
        return f"the catalog has no document {sha1}; check the SHA1, or look up the document's URL"
    is_complete = search_backfill.is_index_complete(installation.catalog)
    remedy = "to find one by its title, use `blobproc search`" if is_complete else INCOMPLETE_INDEX_WARNING
    return f'no document has the SHA1, URL, path or DOI "{identifier[:500]}"; {remedy}'
