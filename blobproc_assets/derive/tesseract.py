"""Finds Tesseract's language data.

The engine comes with tesserocr. The data comes with the `tesseract` program, which knows its location.
"""

import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from blobproc_assets.settings.derive import OcrSettings

_PROGRAM = "tesseract"
_QUERY_TIMEOUT_S = 30


class LanguageData(NamedTuple):
    directory: str
    languages: frozenset[str]


@cache
def find_language_data() -> LanguageData:
    listing = subprocess.check_output([_PROGRAM, "--list-langs"], text=True, timeout=_QUERY_TIMEOUT_S)
    heading, *languages = listing.splitlines()  # List of available languages in "DIRECTORY" (COUNT):
    return LanguageData(heading.partition('"')[2].rpartition('"')[0], frozenset(languages))


def find_missing_dependency(settings: OcrSettings) -> str:
    """Return a message that names what to install before OCR can run, or "" if nothing is missing."""
    if not shutil.which(_PROGRAM):
        return "Tesseract is not on the PATH: install it (Debian: tesseract-ocr)"
    try:
        missing_codes = [code for code in settings.languages if code not in find_language_data().languages]
    except (OSError, subprocess.SubprocessError) as error:
        return f"Tesseract failed to start ({error}): reinstall it (Debian: tesseract-ocr)"
    if not missing_codes:
        return ""
    find_language_data.cache_clear()  # A blocked lane must detect newly installed data.
    packages = " ".join(f"tesseract-ocr-{code.replace('_', '-')}" for code in missing_codes)
    return f"Tesseract has no data for {', '.join(missing_codes)}: install it (Debian: {packages})"


def format_producer(languages: Iterable[str]) -> str:
    import tesserocr  # Deferred: most processes never run OCR.

    return f"tesseract/{tesserocr.tesseract_version().split()[1]} languages={'+'.join(languages)}"
