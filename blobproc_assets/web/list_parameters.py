"""Parses the query parameters of the listing routes and the lookup page, named after the flags."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import QueryParams

from blobproc_assets.catalog.filter_parsing import parse_choice
from blobproc_assets.catalog.listing.filters import ListFilter, parse_list_filter
from blobproc_assets.errors import InputError
from blobproc_assets.monitoring.listing import MAX_PAGE_SIZE, GroupKey

_DEFAULT_PAGE_SIZE = 100
_MAX_VALUES = 500
_SINGLE_FILTERS = ("version", "source", "since", "until", "updated_since")
_REPEATED_FILTERS = {
    "asset": "assets",
    "status": "statuses",
    "sha1": "sha1s",
    "flag": "flags",
    "host": "hosts",
}
FILTER_NAMES = ("failed", *_REPEATED_FILTERS, *_SINGLE_FILTERS)
_BOOLEANS = {"": True, "1": True, "true": True, "on": True, "0": False, "false": False}


@dataclass(frozen=True, slots=True)
class ListRequest:
    list_filter: ListFilter
    group_key: GroupKey | None
    cursor: str | None
    limit: int


def parse_list_request(parameters: QueryParams) -> ListRequest:
    check_parameter_names(parameters, (*FILTER_NAMES, "group_by", "after", "limit"))
    raw_group_key = parameters.get("group_by")
    return ListRequest(
        parse_filter_parameters(parameters),
        parse_choice(GroupKey, raw_group_key) if raw_group_key else None,
        parameters.get("after") or None,
        parse_limit(parameters, MAX_PAGE_SIZE if raw_group_key else _DEFAULT_PAGE_SIZE),
    )


def parse_filter_parameters(parameters: QueryParams) -> ListFilter:
    """Other parameters are ignored, and so are empty values, which a form sends for its blank fields."""
    raw_failed = parameters.get("failed", "false")
    if (failed := _BOOLEANS.get(raw_failed.lower())) is None:
        raise InputError(f"invalid value {raw_failed!r} for failed: expected true or false")
    lists = {
        keyword: [value for item in parameters.getlist(name) for value in item.split(",") if value.strip()]
        for name, keyword in _REPEATED_FILTERS.items()
    }
    if sum(map(len, lists.values())) > _MAX_VALUES:
        raise InputError(f"the filters have more than {_MAX_VALUES} values; send several requests")
    strings = {name: parameters.get(name, "") for name in _SINGLE_FILTERS}
    return parse_list_filter(failed=failed, **lists, **strings)  # type: ignore[arg-type]


def parse_limit(parameters: QueryParams, default: int) -> int:
    raw_limit = parameters.get("limit") or str(default)
    if not (re.fullmatch("[0-9]{1,9}", raw_limit) and 1 <= int(raw_limit) <= MAX_PAGE_SIZE):
        raise InputError(f"invalid limit {raw_limit!r}: expected an integer from 1 to {MAX_PAGE_SIZE}")
    return int(raw_limit)


def check_parameter_names(parameters: QueryParams, names: Sequence[str]) -> None:
    """Reject a misspelt filter, which would otherwise match the whole archive."""
    if unknown_names := parameters.keys() - {*names, "token"}:
        raise InputError(f"unknown parameter {min(unknown_names)!r}; choose from {', '.join(names)}")
