"""Parses the start of a citation: its authors, editors or organisation, and the date that may follow them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from blobproc_assets.derive.tei.model import Person
from blobproc_assets.derive.tei.references.authors import (
    NameFormat,
    has_initials,
    parse_leading_cjk_names,
    parse_leading_names,
)
from blobproc_assets.derive.tei.references.locator import ANY_YEAR
from blobproc_assets.derive.tei.references.venue import EDITOR_ROLE
from blobproc_assets.derive.tei.references.words import LOWERCASE_WORD, count_lowercase_words

_DITTO = re.compile(
    r"(?:(?:[-–—_]{2,}+ ?|[-–—](?=[.,]))[.,]? ?(?:(?:and|&) ?)?)++"
    r"|(?:(?:Ibid|Id|Ebd|Ders|Dies)\.,?|(?:Ibidem|Idem|Там же)[.,])(?: |$)"
)
_EDITORS = re.compile(rf"[,.]? ?(?:\({EDITOR_ROLE}\)|(?:editors?|[Ee]ds?)(?=[.,]))")
_SUFFIX = re.compile(
    r",? (?:Jr|Sr)\b\.?|,? ?\([^()\d]{3,40}\b(?:[Cc]ollaboration|Group)\)"
    r"|,? ?\((?:Director|Writer|Producer)[^()]*\)"
)
_ORGANISATION = re.compile(
    r"(?i)\b(?:organi[sz]a|national|nations|institut|associa|society|council|committee|commission|agency"
    r"|minist[ée]?r|department|office|bureau|cent(?:er|re)|universi|group\b|team\b"
    r"|bank\b|foundation|government"
    r"|collaborat|consortium|health|union\b|research|corporation|corps\b|gmbh|inc\b|ltd\b|administration)"
)
_ORGANISATION_END = re.compile(r"(?<!\b[A-Z])\. |[,:] (?=[“\"‘'«])")
_NOT_NAMES = re.compile(rf"{LOWERCASE_WORD.pattern}|\d|[a-z]{{2}}\. \w|[“\"«]")
_FIELD_END = re.compile(r"[.:] ")
_LAST_NAME_OF_LIST = re.compile(r"\w\w [A-ZÀ-Þ]{1,3}$|et al$")
_SINGLE_SURNAME = re.compile(
    r"[^\W\d_]{2,}(?:-\w+)?(?=, [“\"‘'«„]|, [A-ZÀ-Þ][a-zß-ÿ]|: [^\W\d]+ [a-z]| et al|,$)"
)
_CASE_NAME = re.compile(r"(?![^,]*(?: [A-Z]{1,2}[.,]|, [A-Z]\.) [^v]*+v)(?:[^\s.]++\.? ){1,8}v\.? [A-Z]")
_CJK_ORGANISATION = re.compile(r"\w{3,}[会院部局厅省所회부청원]\b")
_ACRONYM = re.compile(r" \([A-Z]{2,}\)")
_DOCUMENT_NUMBER = re.compile(r"\d[.:-]\d")
_ET_AL = re.compile(r",? et al\.?")

_BRACKETED_DATE = (
    rf"[(\[](?:[A-Z][a-z]+\.? )?(?P<bracketed>{ANY_YEAR})[a-z]?(?:[,./ –-][^()]{{0,22}})?[)\]]"
    r"|\((?:n\. ?d\.|s\. ?[df]\.|in press|forthcoming|submitted|under review)[^()]{0,3}\)"
)
_DATE = re.compile(
    rf"[\s.,:;]*(?:{_BRACKETED_DATE}|(?P<bare>{ANY_YEAR})[a-z]?(?:[-–]\d{{4}}(?=,)|/\d{{4}})?(?=[.,;“]"
    rf"|:? [^\s\d])|n\.d\.)[\s.,:;]*"
)
_DATE_BEFORE_TITLE = re.compile(
    rf"(?=[(\[.,])(?:(?:{_BRACKETED_DATE})(?=[.:,]? \D{{8}})|[.,] {ANY_YEAR}[a-z]?[.:](?= \D{{8}}))"
)
_DATE_OF_ISSUE = re.compile(rf"[.)] {ANY_YEAR}(?: \w+)?;|\({ANY_YEAR}\)")


class Creators(NamedTuple):
    people: Sequence[Person] = ()
    organisation: str = ""
    end: int = 0
    are_editors: bool = False
    is_ditto: bool = False  # A dash or "Ibid." stands for the previous authors, and `people` are co-authors.


def parse_creators(text: str, name_format: NameFormat | None) -> Creators:
    """Parse the people or the organisation at the start of `text`."""
    if ditto := _DITTO.match(text):
        coauthors, length = parse_leading_names(text[ditto.end() :]) if "." not in ditto[0] else ([], 0)
        if not has_initials(coauthors):
            return Creators(end=ditto.end(), is_ditto=True)
        return Creators(coauthors, end=ditto.end() + length, is_ditto=True)
    if " v" in text[:90] and _CASE_NAME.match(text):
        return Creators()
    people, end = parse_leading_cjk_names(text)
    if people:
        is_organisation = _CJK_ORGANISATION.match(text)
        return _parse_organisation(text) if is_organisation else Creators(people, "", end)
    people, end = parse_leading_names(text, name_format)
    if not people or _is_organisation(people, text, end):
        return _parse_organisation(text)
    if suffix := _SUFFIX.match(text, end):
        end = suffix.end()
    if editors := _EDITORS.match(text, end):
        end = editors.end()
    is_terminated = _DATE.match(text, end) or text.startswith(". ", end)
    return Creators(people, "", end if is_terminated else _find_names_end(text, end), bool(editors))


def match_date(text: str, names_end: int) -> tuple[str, int]:
    """Return the year that follows the names, or "", and the offset of the next field."""
    date = _DATE.match(text, names_end)
    if not date or (
        date["bare"] and text[date.end("bare")] in " :" and _DATE_OF_ISSUE.search(text, date.end())
    ):
        return "", names_end  # A title may start with a year.
    return date["bracketed"] or date["bare"] or "", date.end()


def _is_organisation(people: Sequence[Person], text: str, end: int) -> bool:
    if has_initials(people):
        return len(people) == 1 and bool(_ORGANISATION.search(people[0].surname))
    return bool(_ORGANISATION.search(text, 0, end) or _ACRONYM.match(text, end))


def _parse_organisation(text: str) -> Creators:
    """Parse a short title-case phrase before the date or the first period as an organisation."""
    if text.startswith(("“", '"', "«", "‘", "'", "「")):
        return Creators()
    name = _find_name_before_date(text)
    if name is None:
        surname = _SINGLE_SURNAME.match(text)
        if surname and surname[0].istitle() and not _ORGANISATION.match(text):
            return Creators([Person(surname[0])], "", (_ET_AL.match(text, surname.end()) or surname).end())
        name = _find_name_before_title(text)
    end = len(name)
    if name and text.startswith(", ", end):
        people, length = parse_leading_names(text[end + 2 :])
        if has_initials(people) and not re.match(r"\.?,? \d", text[end + 2 + length :]):
            return Creators(people, name, end + 2 + length)
    if _DOCUMENT_NUMBER.search(name):  # The designation of a standard is not its author.
        return Creators(end=end if text.startswith(":", end) else 0)
    return Creators((), _ET_AL.sub("", name).strip(" .,"), end)


def _find_name_before_date(text: str) -> str | None:
    """Return the name before an early date, "" if a title precedes that date, or None without such a date."""
    date = _DATE_BEFORE_TITLE.search(text, 0, 220)
    name = text[: date.start()] if date else ""
    lowercase_word_count = count_lowercase_words(name)
    if not date or lowercase_word_count > 3 or re.search(r"[a-z]{3}\. \w+:? [a-z]", name):
        return None
    return name if lowercase_word_count < 2 or "," in name or _ORGANISATION.search(name) else ""


def _find_name_before_title(text: str) -> str:
    name = text[:60].partition(", ")[0]
    is_comma_separated = ". " not in text[:70] or name.lower().endswith("collaboration")
    if not (len(name) < 60 and is_comma_separated and _ORGANISATION.search(name)):
        separator = _ORGANISATION_END.search(text, 0, 120)
        has_title = separator and re.search(r"[^\W\d]{3}", text[separator.end() :])
        name = text[: separator.start()] if separator and has_title else ""
    return name if count_lowercase_words(name) < 2 else ""


def _find_names_end(text: str, end: int) -> int:
    """Advance `end` past a group author or an unparsable name at the end of the author list."""
    if date := _DATE_BEFORE_TITLE.search(text, end, end + 220):
        skipped_text = text[end : date.start()]
        if not _NOT_NAMES.search(skipped_text) and ("," in skipped_text or text[end - 1] != "."):
            return date.start()
    if not text.startswith((",", ";", " and ", " &"), end):
        return end
    separator = _FIELD_END.search(text, end, end + 200)
    if not separator or (text[end] != ";" and text[end - 2 : end].islower()):
        return end
    skipped_text = text[end : separator.start()]
    is_name = (
        text[end] == ";" or _ORGANISATION.search(skipped_text) or _LAST_NAME_OF_LIST.search(skipped_text)
    )
    is_title = count_lowercase_words(skipped_text) > 1 or re.search("[“\"«‘]| '", skipped_text)
    return separator.start() if is_name and not is_title else end
