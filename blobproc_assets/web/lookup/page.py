"""Chooses the view that a request to `/lookup` asks for, and loads its data."""

import re
from contextlib import suppress
from typing import Any

from starlette.datastructures import QueryParams
from starlette.responses import Response

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.filter_parsing import parse_choice
from blobproc_assets.catalog.listing.filters import ListFilter
from blobproc_assets.catalog.selection import Selection, count_selection
from blobproc_assets.errors import InputError, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.search_backfill import ensure_indexed
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import identifiers, problems, reports
from blobproc_assets.monitoring.listing import GroupKey
from blobproc_assets.monitoring.search import describe_hits
from blobproc_assets.web import list_parameters
from blobproc_assets.web.lookup import paging
from blobproc_assets.web.lookup.preview import load_preview
from blobproc_assets.web.lookup.rendering import render_template

# Words that may also be a file name, or a SHA1 prefix such as "2019" or "face".
_PLAIN_WORDS = re.compile(r"(?![0-9a-f]{8,40}\Z)[^\W_]+(?:\s+[^\W_]+)*", re.IGNORECASE)


def render_lookup_page(installation: Installation, parameters: QueryParams) -> Response:
    try:
        if query := parameters.get("q", "").strip():
            return _render_query(installation, parameters, query)
        return _render_list(installation, parameters)
    except identifiers.NoSuchDocument as error:
        return render_template("error.html", parameters, 404, heading="No such document", message=str(error))
    except InputError as error:
        return render_template("error.html", parameters, 400, heading="Invalid request", message=str(error))
    except Outage as error:
        return render_template("error.html", parameters, 503, heading="Unavailable", message=str(error))


def _render_query(installation: Installation, parameters: QueryParams, query: str) -> Response:
    """Open the document that `query` identifies, unless it is ambiguous or also matches as words."""
    record, candidates = None, []
    try:
        record = reports.look_up_document(installation, query)
    except identifiers.AmbiguousIdentifier as error:
        candidates = error.candidates
    except identifiers.NoSuchDocument:
        if identifiers.is_url_or_sha1(query):
            raise
    if record and (identifiers.is_url_or_sha1(query) or not _PLAIN_WORDS.fullmatch(query)):
        return _render_document(installation, parameters, record)
    list_filter = _parse_filter(parameters, "q", "offset")
    page = paging.load_search_results(installation, query, list_filter, parameters.get("offset") or "0")
    if record and page.documents.keys() <= {record["sha1"]} and parameters.keys() == {"q"}:
        return _render_document(installation, parameters, record)
    if record:
        candidates = describe_hits(installation.catalog, [record["sha1"]])
    return render_template(
        "search.html",
        parameters,
        200 if page.documents or page.next_position or candidates else 404,
        page=page,
        hits=_describe_documents(installation, page),
        candidates=[hit for hit in candidates if hit["sha1"] not in page.documents],
    )


def _render_document(installation: Installation, parameters: QueryParams, record: dict[str, Any]) -> Response:
    preview, preview_error = None, ""
    try:
        preview = load_preview(installation, record["sha1"])
    except Outage as error:  # the rest of the page does not need the store
        preview_error = str(error)
    return render_template(
        "document.html",
        parameters,
        record=record,
        problems=problems.group_record_problems(record),
        preview=preview,
        preview_error=preview_error,
    )


def _render_list(installation: Installation, parameters: QueryParams) -> Response:
    list_filter = _parse_filter(parameters, "q", "group_by", "after")
    cursor = parameters.get("after") or None
    if raw_group_key := parameters.get("group_by"):
        group_key = parse_choice(GroupKey, raw_group_key)
        group_page = paging.load_groups(installation, list_filter, group_key, cursor)
        return render_template("groups.html", parameters, page=group_page, group_key=group_key)
    page = paging.load_list(installation, list_filter, cursor)
    return render_template(
        "list.html",
        parameters,
        page=page,
        hits=_describe_documents(installation, page),
        document_count=count_selection(installation.catalog, Selection(Asset.PDF)).documents,
    )


def _parse_filter(parameters: QueryParams, *other_names: str) -> ListFilter:
    list_parameters.check_parameter_names(parameters, (*list_parameters.FILTER_NAMES, *other_names))
    return list_parameters.parse_filter_parameters(parameters)


def _describe_documents(installation: Installation, page: paging.DocumentPage) -> list[dict[str, Any]]:
    catalog, sha1s = installation.catalog, list(page.documents)
    with suppress(Outage):  # only the titles of an upgraded archive need the store
        ensure_indexed(installation, sha1s)
    thumbnail_keys = {
        document.sha1: document.get_derivative(Asset.THUMBNAIL).key
        for document in derivatives.load_documents(catalog, sha1s)
    }
    return [
        {
            **hit,
            "first_entry": entries[0],
            "problems": problems.group_entry_problems(entries),
            "has_thumbnail": bool(thumbnail_keys.get(hit["sha1"])),
        }
        for hit, entries in zip(describe_hits(catalog, sha1s), page.documents.values(), strict=True)
    ]
