"""The filters of `list`, parsed from the command's options or a route's query parameters."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date

from blobproc_assets.catalog.filter_parsing import parse_choices, parse_date, parse_selection
from blobproc_assets.catalog.listing.facets import parse_host
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import InputError
from blobproc_assets.models import Asset, Flag

_FILTER_BY_STATE = {"failed": "--failed", "waiting": "--status pending,needs-ocr"}


@dataclass(frozen=True, slots=True)
class ListFilter:
    """A conjunction of filters. A filter with several values matches any of them."""

    selection: Selection = field(default_factory=lambda: Selection(Asset.PDF))
    """The filters of `retry`. `assets` replaces its `asset`."""
    assets: Collection[Asset] = ()
    failed_only: bool = False
    flags: Collection[Flag] = ()
    hosts: Collection[str] = ()
    """Each matches its subdomains too."""
    updated_since: date | None = None


def parse_list_filter(
    *,
    failed: bool = False,
    assets: Iterable[str] = (),
    statuses: Iterable[str] = (),
    version: str = "",
    source: str = "",
    since: str = "",
    until: str = "",
    sha1s: Iterable[str] = (),
    flags: Iterable[str] = (),
    hosts: Iterable[str] = (),
    updated_since: str = "",
) -> ListFilter:
    """Raise InputError if a value is invalid."""
    statuses = list(statuses)
    for state, remedy in _FILTER_BY_STATE.items():
        if state in statuses:
            raise InputError(f"{state!r} is a state, not a status; use {remedy}")
    return ListFilter(
        parse_selection(Asset.PDF, statuses, version, source, since, until, sha1s),
        parse_choices(Asset, assets),
        failed,
        parse_choices(Flag, flags),
        [_parse_host_name(name.strip()) for item in hosts for name in item.split(",") if name.strip()],
        parse_date(updated_since),
    )


def _parse_host_name(raw_value: str) -> str:
    """Accept a host name, an IP address or a URL."""
    url = raw_value if "://" in raw_value else f"//{raw_value.lstrip('*.')}"
    if host := parse_host(url) or parse_host(f"//[{raw_value}]"):
        return host
    raise InputError(f"invalid host {raw_value!r}: expected a name such as example.org")
