"""OutbackCDX's plain query: `?url=...`."""

import json
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice

from blobproc_assets.cdx import fields, search
from blobproc_assets.cdx.keys import append_request, escape_key, is_self_redirect
from blobproc_assets.cdx.lines import NONE, SYNONYMS, CdxLine
from blobproc_assets.cdx.parameters import (
    Parameters,
    parse_choice,
    parse_instant,
    parse_integer,
    parse_time_range,
    reject_unknown_parameters,
)
from blobproc_assets.cdx.search import CaptureHistory, MatchType
from blobproc_assets.errors import InputError

_MEDIA_TYPES = {
    "cdx": "text/plain",
    "text": "text/plain",
    "json": "application/json",
    "jsondict": "application/json",
    "cdxj": "text/x-cdxj",
}
_MAX_FIELDS = 50
_PARAMETER_NAMES = (
    *("url", "urlkey", "matchType", "method", "requestBody", "from", "to", "sort", "closest", "filter"),
    *("omitSelfRedirects", "collapse", "collapseToFirst", "collapseToLast", "limit", "fl", "output"),
    "accesspoint",  # has no effect without access rules, as in OutbackCDX
)


class PlainQuery:
    """The constructor validates every parameter, and raises InputError."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = values = {name: value for name, value in parameters if value}
        reject_unknown_parameters(values, _PARAMETER_NAMES)
        self._match, self.key = self._parse_target()
        self._sort = parse_choice(values, "sort", ("default", "reverse", "closest"))
        self._closest = parse_instant("closest", values.get("closest", ""))
        if self._closest and self._sort == "reverse":
            raise InputError("`closest` cannot be combined with sort=reverse")
        if self._match is not MatchType.EXACT and (self._closest or self._sort == "reverse"):
            raise InputError("`closest` and sort=reverse require matchType=exact")
        self._from, self._to = parse_time_range(values, "from", "to")
        self._limit = parse_integer("limit", values["limit"]) if "limit" in values else sys.maxsize
        filters = [value for name, value in parameters if name == "filter" and value]
        self._field_names = values["fl"].split(",") if "fl" in values else fields.DEFAULT_FIELDS
        if max(len(filters), len(self._field_names)) > _MAX_FIELDS:
            raise InputError(
                f"a query may have at most {_MAX_FIELDS} filters and {_MAX_FIELDS} fields in `fl`"
            )
        self._conditions = list(map(fields.parse_filter, filters))
        if parse_choice(values, "omitSelfRedirects", ("false", "true")) == "true":
            self._conditions.append(lambda line: not is_self_redirect(line))
        self._getters = list(map(fields.get_field_getter, self._field_names))
        self._collapse = self._parse_collapse()
        self._output = parse_choice(values, "output", _MEDIA_TYPES)
        self.media_type = _MEDIA_TYPES[self._output]

    def execute(self, collection: search.Collection) -> Iterator[str]:
        lines = self._find_lines(collection)
        for condition in self._conditions:
            lines = filter(condition, lines)
        lines = islice(self._collapse(lines), self._limit)
        match self._output:
            case "json":
                yield f"[{json.dumps(self._field_names)}"
                yield from (f",\n{json.dumps(self._to_typed_values(line))}" for line in lines)
                yield "]\n"
            case "jsondict":
                yield "["
                for index, line in enumerate(lines):
                    record = self._to_dict(line, self._to_typed_values(line))
                    yield (",\n" if index else "") + json.dumps(record)
                yield "]\n"
            case "cdxj":
                yield from map(self._format_cdxj, lines)
            case _:
                for line in lines:
                    yield (
                        " ".join([get_field(line).replace(" ", "%20") for get_field in self._getters]) + "\n"
                    )

    def _parse_target(self) -> tuple[MatchType, str]:
        values = self._parameters
        url, match_name = values.get("url", ""), parse_choice(values, "matchType", ("default", *MatchType))
        if ("url" in values) == ("urlkey" in values) and (url or match_name != MatchType.RANGE):
            raise InputError("exactly one of `url` and `urlkey` is required")
        match = MatchType.EXACT if match_name == "default" else MatchType(match_name)
        if url.endswith("*") and match_name in ("default", MatchType.PREFIX):
            url, match = url[:-1], MatchType.PREFIX
        if url.startswith("*.") and match_name in ("default", MatchType.DOMAIN):
            url, match = url[2:], MatchType.DOMAIN
        method = values.get("method", "GET")
        if method.upper() != "GET" and url:
            url = append_request(url, method, values.get("requestBody", ""))
        elif method.upper() != "GET" or "requestBody" in values:
            raise InputError("`method` and `requestBody` require `url` and a method other than GET")
        return match, match.compute_key(url) or escape_key(values.get("urlkey", ""))

    def _parse_collapse(self) -> Callable[[Iterator[CdxLine]], Iterable[CdxLine]]:
        first_spec = self._parameters.get("collapse") or self._parameters.get("collapseToFirst")
        if not (text := first_spec or self._parameters.get("collapseToLast")):
            return iter
        name, _, prefix_length = text.partition(":")
        get_field = fields.get_field_getter(name)
        length = parse_integer("collapse", prefix_length) if prefix_length else None
        return lambda lines: (
            next(group) if first_spec else deque(group, 1)[0]
            for _, group in groupby(lines, lambda line: get_field(line)[:length])
        )

    def _find_lines(self, collection: search.Collection) -> Iterator[CdxLine]:
        if self._match is not MatchType.EXACT:
            lines = search.find_captures(collection, self.key, self._match)
            return (line for line in lines if self._from <= int(line.timestamp) <= self._to)
        history = CaptureHistory(collection, self.key, self._from, self._to)
        if self._closest:
            return history.iter_closest(self._closest)
        return history.iter_descending() if self._sort == "reverse" else history.iter_ascending()

    def _to_typed_values(self, line: CdxLine) -> list[str | int | None]:
        return [
            (None if get_field(line) == NONE else int(get_field(line)))
            if SYNONYMS.get(name, name) in fields.NUMERIC_FIELDS
            else get_field(line)
            for name, get_field in zip(self._field_names, self._getters, strict=True)
        ]

    def _to_dict(self, line: CdxLine, values: Sequence[object]) -> dict[str, object]:
        record = {
            name: value
            for name, value in zip(self._field_names, values, strict=True)
            if value not in (NONE, None)
        }
        return json.loads(line.extra) | record if line.extra and "fl" not in self._parameters else record

    def _format_cdxj(self, line: CdxLine) -> str:
        record = self._to_dict(line, [get_field(line) for get_field in self._getters])
        json_fields = {name: value for name, value in record.items() if name not in ("urlkey", "timestamp")}
        return f"{line.urlkey} {line.timestamp} {json.dumps(json_fields)}\n"
