"""Parses the filter arguments that commands and jobs share."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from enum import StrEnum

from blobproc_assets.catalog.selection import Selection
from blobproc_assets.errors import InputError
from blobproc_assets.models import Asset, Sha1, Status, to_sha1, utc_now


def parse_choice[Choice: StrEnum](choice_type: type[Choice], raw_value: str) -> Choice:
    try:
        return choice_type(raw_value.strip().lower())
    except ValueError:
        raise InputError(
            f"unknown {choice_type.__name__.lower()} {raw_value!r}; choose from {', '.join(choice_type)}"
        ) from None


def parse_choices[Choice: StrEnum](choice_type: type[Choice], raw_values: Iterable[str]) -> list[Choice]:
    """Parse `raw_values`, each of which may be a comma-separated list."""
    return [
        parse_choice(choice_type, name) for item in raw_values for name in item.split(",") if name.strip()
    ]


def parse_sha1(raw_value: str) -> Sha1:
    if sha1 := to_sha1(raw_value.strip()):
        return sha1
    raise InputError(
        f"invalid SHA1 {raw_value!r}: expected 40 hex digits; "
        "`blobproc show` prints them for a prefix, URL, path or DOI"
    )


def parse_date(raw_value: str) -> date | None:
    """Parse an ISO date, or a number of days before today, such as `7d`."""
    if match := re.fullmatch(r"([0-9]{1,5})d", raw_value.strip()):
        return utc_now().date() - timedelta(days=int(match[1]))
    try:
        return date.fromisoformat(raw_value.strip()) if raw_value.strip() else None
    except ValueError:
        raise InputError(
            f"invalid date {raw_value!r}: expected YYYY-MM-DD, such as 2027-01-31, or days ago, such as 7d"
        ) from None


def parse_selection(
    asset: str,
    statuses: Iterable[str] = (),
    version: str = "",
    source: str = "",
    since: str = "",
    until: str = "",
    sha1s: Iterable[str] = (),
) -> Selection:
    return Selection(
        parse_choice(Asset, asset),
        parse_choices(Status, statuses),
        version=version.strip(),
        source=source.strip(),
        since=parse_date(since),
        until=parse_date(until),
        sha1s=[parse_sha1(sha1) for sha1 in sha1s],
    )
