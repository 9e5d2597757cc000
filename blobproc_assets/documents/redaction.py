"""Replaces a tombstoned document's URLs and file names in text and in JSON values."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

PLACEHOLDER = "[forgotten]"

# A match must be a whole URL or path, not a part of another document's.
_START = r"(?<![\w.])"
_END = r"(?![\w/%~+=?#@-]|\.\w)"
_SPECIFIC_NAME = re.compile(r"/.|[\w+.-]+:.")
"""An absolute path, or a name with a scheme. A bare word such as `status` would match unrelated text."""


class Redactor:
    def __init__(self, names: Iterable[str]) -> None:
        encodings = {text for name in names if _SPECIFIC_NAME.match(name) for text in _list_encodings(name)}
        alternatives = "|".join(map(re.escape, sorted(encodings, key=len, reverse=True))) or "(?!)"
        self.has_names = bool(encodings)
        self._text_pattern = re.compile(f"{_START}(?:{alternatives}){_END}")
        self.byte_pattern = re.compile(self._text_pattern.pattern.encode(errors="backslashreplace"))

    def redact_json(self, value: Any) -> Any:
        """Return a copy of the decoded JSON `value` with each name in a string replaced by `PLACEHOLDER`."""
        match value:
            case str():
                return self._text_pattern.sub(PLACEHOLDER, value)
            case list():
                return [self.redact_json(item) for item in value]
            case dict():
                return {key: self.redact_json(item) for key, item in value.items()}
        return value


def _list_encodings(name: str) -> set[str]:
    """Return `name` as it appears in plain text, in a JSON log line and in a query string."""
    data = name.encode(errors="backslashreplace")
    percent_encoded = (quote(data, safe) for safe in ("", "/", "/?&=%:+,;@*"))
    return {name, json.dumps(name)[1:-1], quote_plus(data), *percent_encoded}
