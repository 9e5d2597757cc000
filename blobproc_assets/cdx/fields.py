"""Access to a capture's fields by their query names, and parsing of `filter` expressions."""

import re
from collections.abc import Callable
from operator import attrgetter

import re2

from blobproc_assets.cdx.lines import NONE, SYNONYMS, CdxLine
from blobproc_assets.errors import InputError

type Getter = Callable[[CdxLine], str]

DEFAULT_FIELDS = CdxLine._fields[:11]
NUMERIC_FIELDS = frozenset(("timestamp", "status", "length", "offset", "originalLength", "originalOffset"))
_FILTER = re.compile(r"(?P<signs>~?!?|!~)(?P<field>\w+):(?P<value>.*)", re.DOTALL)
_MAX_PATTERN_BYTES = 2**20  # of the compiled pattern


def _format_byte_range(line: CdxLine) -> str:
    if line.warc_offset is None:
        return NONE
    return f"bytes={line.offset}-{line.warc_offset + line.warc_length - 1 if line.warc_length else ''}"


_GETTERS: dict[str, Getter] = {name: attrgetter(name) for name in DEFAULT_FIELDS} | {
    "status": lambda line: "0" if line.status == NONE else line.status,
    "originalLength": attrgetter("original_length"),
    "originalOffset": attrgetter("original_offset"),
    "originalFilename": attrgetter("original_filename"),
    "range": _format_byte_range,
}


def get_field_getter(name: str) -> Getter:
    if getter := _GETTERS.get(SYNONYMS.get(name, name)):
        return getter
    raise InputError(f"unknown field {name!r}; choose from {', '.join(_GETTERS)}")


def parse_filter(expression: str) -> Callable[[CdxLine], bool]:
    if not (match := _FILTER.fullmatch(expression)):
        raise InputError(f"invalid filter {expression!r}; expected [~][!]field:value, such as status:2..")
    get_field, value, is_negated = get_field_getter(match["field"]), match["value"], "!" in match["signs"]
    if "~" in match["signs"]:
        return lambda line: (value in get_field(line)) != is_negated
    # RE2 runs in linear time, so no pattern can block the receiver.
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _MAX_PATTERN_BYTES
    try:
        fullmatch = re2.compile(value.encode(), options).fullmatch
    except re2.error as error:
        raise InputError(
            f"invalid filter pattern {value!r} ({error.args[0].decode(errors='replace')}); "
            "use RE2 syntax, which has no lookaround or backreferences"
        ) from None
    return lambda line: (fullmatch(get_field(line).encode()) is None) == is_negated
