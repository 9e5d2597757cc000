"""Parses the filters of `export`, and recognizes the texts that an export omits by default."""

import fnmatch
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from enum import StrEnum

from blobproc_assets.catalog.export_scan import ExportFilter, ExportRow
from blobproc_assets.catalog.filter_parsing import parse_choices
from blobproc_assets.derive import language, media_types
from blobproc_assets.errors import InputError
from blobproc_assets.models import HTML_TYPES, MAIL_TYPE, PDF_TYPE, TEXT_TYPES, Flag, Status

_MEDIA_TYPES = (
    PDF_TYPE,
    *HTML_TYPES,
    MAIL_TYPE,
    *TEXT_TYPES,
    *media_types.IMAGE_TYPES,
    *media_types.OFFICE_TYPES.values(),
    media_types.OLE_TYPE,
)
_MAX_WORD_COUNT = 2**31 - 1  # the databases compare it as a 32-bit integer
_MIN_OCR_WORDS = 3
_MIN_OCR_WORDS_PER_PAGE = 20
"""Applies only to a text in no detected language."""


class Omission(StrEnum):
    """Why a successful text has no content. The values are keys of the export's counts."""

    BLANK = "omitted_blank"
    PLACEHOLDER = "omitted_placeholder"
    OCR_NOISE = "omitted_ocr_noise"


def find_omission(row: ExportRow) -> Omission | None:
    figures = row.figures
    if row.status != Status.SUCCESS or (word_count := figures.get("words")) is None:
        return None
    if not word_count:
        return Omission.BLANK
    flags = row.list_flags()
    if Flag.PLACEHOLDER in flags:
        return Omission.PLACEHOLDER
    has_no_language = figures.get("language") == ""  # absent without metadata
    min_word_count = _MIN_OCR_WORDS_PER_PAGE * figures.get("pages", 1) if has_no_language else _MIN_OCR_WORDS
    return Omission.OCR_NOISE if Flag.OCR in flags and word_count < min_word_count else None


def parse_export_filter(
    statuses: Iterable[str] = (),
    sources: Iterable[str] = (),
    languages: Iterable[str] = (),
    changed_since: str = "",
    *,
    media_types: Iterable[str] = (),
    flags: Iterable[str] = (),
    without_flags: Iterable[str] = (),
    min_words: int = 0,
    max_words: int = 0,
    min_confidence: float = 0,
    include_empty: bool = False,
) -> ExportFilter:
    """Parse the filter arguments of `export`."""
    codes = _split_values(languages)
    if unknown_codes := codes - language.CODES:
        raise InputError(
            f"unknown language {min(unknown_codes)!r}: expected an ISO 639-1 code such as en, de or zh"
        )
    for option, word_count in (("--min-words", min_words), ("--max-words", max_words)):
        if not 0 <= word_count <= _MAX_WORD_COUNT:
            raise InputError(f"invalid {option} {word_count}: expected 0 to {_MAX_WORD_COUNT}")
    if 0 < max_words < min_words:
        raise InputError(f"--min-words {min_words} exceeds --max-words {max_words}")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"invalid --min-confidence {min_confidence:g}: expected a number from 0 to 1")
    status_names = _split_values(statuses) or {Status.SUCCESS}
    selected_flags = tuple(sorted(set(parse_choices(Flag, flags))))
    return ExportFilter(
        () if "all" in status_names else tuple(sorted(parse_choices(Status, status_names))),
        tuple(sorted({source.strip() for source in sources} - {""})),
        tuple(sorted(codes)),
        _parse_timestamp(changed_since.strip()) if changed_since.strip() else None,
        media_types=tuple(sorted(set(_parse_media_types(media_types)))),
        flags=selected_flags,
        without_flags=tuple(sorted(set(parse_choices(Flag, without_flags)))),
        min_words=min_words,
        max_words=max_words,
        min_confidence=min_confidence,
        includes_empty=include_empty or "all" in status_names or Flag.PLACEHOLDER in selected_flags,
    )


def format_filter(criteria: ExportFilter) -> str:
    """Return the options that identify the selection in a manifest, so the format must stay stable."""
    values = {
        "status": ",".join(criteria.statuses) or "all",
        "source": ",".join(criteria.sources),
        "language": ",".join(criteria.languages),
        "changed-since": criteria.changed_since and criteria.changed_since.isoformat(),
        "media-type": ",".join(criteria.media_types),
        "flag": ",".join(criteria.flags),
        "without-flag": ",".join(criteria.without_flags),
        "min-words": criteria.min_words,
        "max-words": criteria.max_words,
        "min-confidence": float(criteria.min_confidence),
    }
    return " ".join(f"--{option} {value}" for option, value in values.items() if value)


def _split_values(raw_values: Iterable[str]) -> set[str]:
    return {word.strip().lower() for item in raw_values for word in item.split(",")} - {""}


def _parse_media_types(raw_values: Iterable[str]) -> Iterator[str]:
    """Each value is a media type, a range such as `image/*`, or a file extension."""
    for value in _split_values(raw_values):
        extension = value.lstrip("*.")
        name = media_types.OFFICE_TYPES.get(extension) or media_types.guess_type_from_name(f"a.{extension}")
        if not (matches := fnmatch.filter(_MEDIA_TYPES, value if "/" in value else name)):
            raise InputError(
                f"unknown media type {value!r}; give an extension such as pdf, a range such as image/*, "
                f"or one of {', '.join(_MEDIA_TYPES)}"
            )
        yield from matches


def _parse_timestamp(raw_value: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(raw_value)
        return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        raise InputError(
            f"invalid timestamp {raw_value!r} for --changed-since: expected ISO 8601, such as "
            "2027-01-31 or 2027-01-31T18:00:00Z"
        ) from None
