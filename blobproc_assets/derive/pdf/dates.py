"""Converts the date strings in PDF metadata to ISO 8601."""

import re
from datetime import datetime, timedelta, timezone

# Earlier years come from an unset clock or a zero timestamp.
_PLAUSIBLE_YEARS = range(1971, 2100)
_MAX_DATE_CHARS = 80
_PROBE_DEFAULTS = (datetime.fromisoformat("0001-01-01"), datetime.fromisoformat("0002-03-02"))
_PDF_DATE = re.compile(
    r"(?P<digits>\d{4}(?:\d\d){0,5})"
    r" ?(?:(?P<utc>Z)[0':]*|(?P<sign>[+-])(?P<hours>\d\d?)[':]?(?P<minutes>\d\d)?'?)?'?"
)
# Acrobat Distiller 3 wrote "19" followed by the years since 1900.
_Y2K_YEAR = re.compile(r"\A191(\d\d)(?=\d{10}(?!\d))")
_ISO_YEAR_MONTH = re.compile(r"\d{4}-\d\d")
_YEAR_FIRST = re.compile(r"\d{4}[-/.:]")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")


def to_iso_date(raw_date: str) -> str:
    """Return `raw_date` as an ISO 8601 timestamp, or "" if it is invalid or ambiguous."""
    text = _Y2K_YEAR.sub(r"20\1", raw_date.strip().removeprefix("D:").strip())
    if not text or len(text) > _MAX_DATE_CHARS:
        return ""
    if _ISO_YEAR_MONTH.fullmatch(text):
        text = text.replace("-", "")
    try:
        match = _PDF_DATE.fullmatch(text)
        timestamp = _parse_pdf_date(match) if match else _parse_free_form_date(text)
        return timestamp.isoformat("T", "seconds") if timestamp and timestamp.year in _PLAUSIBLE_YEARS else ""
    except ValueError, OverflowError:
        return ""


def _parse_pdf_date(match: re.Match[str]) -> datetime:
    """Parse the format of ISO 32000, section 7.9.4, in which omitted fields have their minimum value."""
    digits = match["digits"] + "00000101000000"[len(match["digits"]) :]
    timestamp = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}")
    hours, minutes = int(match["hours"] or 0), int(match["minutes"] or 0)
    if not (match["utc"] or match["sign"]) or hours > 14 or minutes > 59:
        return timestamp
    offset = timedelta(hours=hours, minutes=minutes)
    return timestamp.replace(tzinfo=timezone(-offset if match["sign"] == "-" else offset))


def _parse_free_form_date(text: str) -> datetime | None:
    """Parse ISO 8601, `ctime`, mail and locale formats. Return None for an incomplete or ambiguous date."""
    if text.isdecimal() or not re.search(r"\d{4}", text):
        return None
    if _YEAR_FIRST.match(text):
        text, day_first_options = re.sub(r"\A(\d{4}):(\d\d):", r"\1-\2-", text), [False]  # Exif uses colons.
    else:
        day_first_options = [True] if _DOTTED_DATE.search(text) else [False, True]
    from dateutil import parser

    # dateutil reads "GMT+1" with the inverted sign of POSIX time zones.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    # The results differ if a field comes from the default, or if the day and month can be swapped.
    timestamps = {
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=lambda _, offset: offset)
        for day_first in day_first_options
        for default in _PROBE_DEFAULTS
    }
    return timestamps.pop() if len(timestamps) == 1 else None
