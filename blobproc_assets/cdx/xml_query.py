"""OpenWayback's XML query: `?q=type:urlquery+url:...`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from operator import attrgetter
from urllib.parse import unquote_plus
from xml.sax.saxutils import escape

from blobproc_assets.cdx import fields, search
from blobproc_assets.cdx.lines import NONE, CdxLine, format_timestamp
from blobproc_assets.cdx.parameters import (
    Parameters,
    parse_instant,
    parse_integer,
    parse_time_range,
    reject_unknown_parameters,
)
from blobproc_assets.cdx.search import CaptureHistory, MatchType
from blobproc_assets.errors import InputError
from blobproc_assets.models import utc_now

type ChildElements = Mapping[str, object]

_DEFAULT_LIMIT = 10_000
_MATCH_BY_QUERY_TYPE = {"urlquery": MatchType.EXACT, "prefixquery": MatchType.PREFIX}
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x1f\ufffe\uffff]")
_CAPTURE_CHILDREN = {
    "compressedoffset": fields.get_field_getter("offset"),
    "compressedendoffset": fields.get_field_getter("length"),  # the length, despite the element's name
    "mimetype": fields.get_field_getter("mime"),
    "file": fields.get_field_getter("filename"),
    "redirecturl": fields.get_field_getter("redirecturl"),
    "urlkey": fields.get_field_getter("urlkey"),
    "digest": fields.get_field_getter("digest"),
    "httpresponsecode": fields.get_field_getter("status"),
    "robotflags": fields.get_field_getter("robotflags"),
    "url": fields.get_field_getter("url"),
    "capturedate": fields.get_field_getter("timestamp"),
}


class XmlQuery:
    media_type = "application/xml;charset=UTF-8"

    def __init__(self, parameters: Parameters) -> None:
        url_parameters = dict(parameters)
        reject_unknown_parameters(url_parameters, ("q", "count", "start_page", "accesspoint"))
        # Unknown terms are allowed, because OpenWayback adds the state of its own request to `q`.
        pairs = (term.partition(":") for term in url_parameters["q"].split())
        terms = {name.lower(): unquote_plus(value) for name, _, value in pairs}
        self._type = terms.get("type", "urlquery").lower()
        self._match = _MATCH_BY_QUERY_TYPE.get(self._type)
        if self._match and not terms.get("url"):
            raise InputError("`q` requires a url term, such as url:http%3A%2F%2Fexample.org%2F")
        self.key = self._match.compute_key(terms["url"]) if self._match else ""
        self._from, self._to = parse_time_range(terms, "startdate", "enddate")
        self._date = parse_instant("date", terms.get("date", ""))
        self._limit = parse_integer(
            "limit", url_parameters.get("count") or terms.get("limit") or str(_DEFAULT_LIMIT), 9
        )
        self._offset = parse_integer("offset", terms.get("offset") or "0", 9)
        if page := url_parameters.get("start_page"):
            self._offset = self._limit * max(parse_integer("start_page", page, 9) - 1, 0)

    def execute(self, collection: search.Collection) -> Iterator[str]:
        yield '<?xml version="1.0" encoding="UTF-8"?>\n<wayback>'
        if self._match is MatchType.EXACT:
            yield from self._format_page(
                self._iter_capture_results(CaptureHistory(collection, self.key, self._from, self._to)),
                "resultstypecapture",
            )
        elif self._match:
            lines = search.find_captures(collection, self.key, self._match)
            lines = (line for line in lines if self._from <= int(line.timestamp) <= self._to)
            yield from self._format_page(_iter_url_results(lines), "resultstypeurl")
        else:
            yield _format_error(
                "Unsupported query type", f"Choose from {' and '.join(_MATCH_BY_QUERY_TYPE)}."
            )
        yield "</wayback>\n"

    def _iter_capture_results(self, history: CaptureHistory) -> Iterator[ChildElements]:
        closest = next(history.iter_closest(self._date), None) if self._date else None
        for line in history.iter_ascending():
            children = {name: get(line) for name, get in _CAPTURE_CHILDREN.items()}
            if line.length == NONE:
                del children["compressedendoffset"]
            if line.offset == NONE:  # clients parse this element as an integer
                children["compressedoffset"] = "-1"
            yield children | {"closest": "true"} if line == closest else children

    def _format_page(self, results: Iterator[ChildElements], results_type: str) -> Iterator[str]:
        end, total, returned_count = self._offset + self._limit, 0, 0
        # Count at least one result past the page, so that a client can detect a next page.
        for total, children in enumerate(islice(results, max(end + 1, _DEFAULT_LIMIT)), 1):
            if total == 1:
                yield "<results>"
            if self._offset < total <= end:
                returned_count += 1
                yield _format_element("result", children)
        if not total:
            yield _format_error("Resource Not In Archive", "The index has no capture of this URL.")
            return
        request = {
            "startdate": "19960101000000",
            "enddate": format_timestamp(utc_now()),
            "type": self._type,
            "firstreturned": self._offset,
            "url": self.key,
            "resultsrequested": self._limit,
            "resultstype": results_type,
            "numreturned": returned_count,
            "numresults": total,
        }
        yield "</results>" + _format_element("request", request)


def _iter_url_results(lines: Iterable[CdxLine]) -> Iterator[ChildElements]:
    return (_summarize_captures(captures) for _, captures in groupby(lines, attrgetter("urlkey")))


def _summarize_captures(captures: Iterator[CdxLine]) -> ChildElements:
    first = last = next(captures)
    capture_count = version_count = 1
    for line in captures:
        capture_count, version_count, last = (
            capture_count + 1,
            version_count + (line.digest != last.digest),
            line,
        )
    return {
        "urlkey": first.urlkey,
        "originalurl": last.url,
        "numversions": version_count,
        "numcaptures": capture_count,
        "firstcapturets": first.timestamp,
        "lastcapturets": last.timestamp,
    }


def _format_error(title: str, message: str) -> str:
    return _format_element("error", {"title": title, "message": message})


def _format_element(name: str, children: ChildElements) -> str:
    content = "".join(f"<{child}>{escape(str(text))}</{child}>" for child, text in children.items())
    return _INVALID_XML_CHARACTERS.sub("\ufffd", f"<{name}>{content}</{name}>")
