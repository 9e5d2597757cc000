"""The file names under which a document was obtained."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from blobproc_assets.models import Capture

_URL_PATH = re.compile(r"[^/?#]*//[^/?#]*([^?#]*)")


def get_file_name(captures: Iterable[Capture]) -> str:
    """Return the first of `list_file_names`, or an empty string."""
    return next(iter(list_file_names(captures)), "")


def list_file_names(captures: Iterable[Capture]) -> list[str]:
    """Return the distinct names without their directories: those of files, then those in URLs."""
    names = map(_get_capture_name, sorted(captures, key=lambda capture: bool(capture.url)))
    return list(dict.fromkeys(filter(None, names)))


def _get_capture_name(capture: Capture) -> str:
    if not capture.url:
        return "" if capture.warc else capture.record_id.rpartition("/")[2]
    match = _URL_PATH.match(capture.url)
    return unquote((match[1] if match else capture.url).rstrip("/").rpartition("/")[2]).replace("\0", "")
