"""Parsing and validation of query parameters."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from urllib.parse import parse_qsl

from blobproc_assets.cdx.lines import pad_timestamp
from blobproc_assets.errors import InputError

type Parameters = Sequence[tuple[str, str]]

_PYWB_SUFFIX = re.compile(r"(&limit=\d+)?(&matchType=\w+)?$")


def parse_query_string(query: str) -> Parameters:
    """Parse `query`, in which a final `alt_url` parameter replaces `url`.

    pywb's `{alt_url}` is the URL with the method and body of a POST. pywb does not escape it, so it extends
    to the end of `query`, except for the `limit` and `matchType` that pywb appends.
    """
    head, _, tail = query.partition("&alt_url=")
    alt_url = _PYWB_SUFFIX.sub("", tail)
    parameters = parse_qsl(head + tail.removeprefix(alt_url), keep_blank_values=True)
    return [*parameters, ("url", alt_url)] if alt_url else parameters


def reject_unknown_parameters(names: Iterable[str], supported_names: Collection[str]) -> None:
    for name in names:
        if name not in supported_names:
            choices = ", ".join(supported_names) or "no parameters"
            raise InputError(f"the parameter {name!r} is not supported; this route takes {choices}")


def parse_choice(values: Mapping[str, str], name: str, choices: Collection[str]) -> str:
    """Return the lowercased value of the parameter `name`. The first of `choices` is the default."""
    if (choice := values.get(name, next(iter(choices))).lower()) not in choices:
        raise InputError(f"invalid `{name}` value {choice!r}; choose from {', '.join(choices)}")
    return choice


def parse_integer(name: str, text: str, max_digits: int = 18) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= max_digits):
        raise InputError(
            f"`{name}` must be a non-negative integer of at most {max_digits} digits, not {text!r}"
        )
    return int(text)


def parse_instant(name: str, text: str) -> str:
    """Return the partial timestamp `text` with 14 digits, or "" if it is empty."""
    try:
        return text and pad_timestamp(text.ljust(4, "0"))  # replay URLs may contain only `2`
    except ValueError as error:
        raise InputError(f"`{name}`: {error}") from None


def parse_time_range(values: Mapping[str, str], start_name: str, end_name: str) -> tuple[int, int]:
    """Return inclusive bounds as 14-digit integers. A partial timestamp covers its whole period."""

    def parse_bound(name: str, padding_digit: str) -> int:
        text = values.get(name) or padding_digit
        parse_integer(name, text, 14)
        return int(text.ljust(14, padding_digit))

    return parse_bound(start_name, "0"), parse_bound(end_name, "9")
