"""Parses the text that follows a title: the journal, book or proceedings that contains the work."""

import re

from blobproc_assets.derive.tei.references.authors import has_initials, parse_leading_names
from blobproc_assets.derive.tei.references.book import find_title_end, has_imprint, starts_with_imprint
from blobproc_assets.derive.tei.references.journal import is_journal_name
from blobproc_assets.derive.tei.references.locator import MONTH, Locator
from blobproc_assets.derive.tei.references.normalization import CJK_CHARACTER
from blobproc_assets.derive.tei.references.words import (
    CONFERENCE,
    PUBLISHER,
    count_lowercase_words,
    has_venue_keyword,
    is_capitalized,
    score_abbreviation,
)

CONTAINER_PREFIX = (
    r"(?:(?:[Ii]n|En|Em|[Dd]ans|В кн\.|В сб\.) ?: ?|(?:[Ii]n|En|[Dd]ans) "
    r"(?=the [A-Z\d]|[^a-zа-я]|v[ao]n |de ))"
)
EDITOR_ROLE = (
    r"(?i:eds?|editors?|éds?|orgs?|hrsg|hgg?|coords?|dirs?|comps?|ред|sous la dir(?:ection)?|a cura di)\b\.?"
)

_EDITORS_END = re.compile(
    rf"\({EDITOR_ROLE}\)[.,:]* ?|[,.] {EDITOR_ROLE}(?P<punctuation>[,:;]|(?<=s\.)(?<!ds\.)|(?<=r\.))? "
)
_INITIAL = re.compile(r"\b[A-ZÀ-ÞА-Я]{1,3}\b[.,]")
_TRAILING_EDITORS = re.compile(r"[,;] (?:[A-Z]\.[ -]?)+ ?[A-Z][a-z]|[,;.] [A-Z][\w-]+,? [A-Z]\.")
_CROSS_REFERENCE = re.compile(r"[^\d.:]{2,30} et al\b")
_VOLUME_OF = re.compile(r"[Vv]ols?\. [\d and–-]{1,12} of ")
_CONTRIBUTORS = re.compile(
    r"^(?:\([^()]{5,80}\b(?:Eds?|Trans)\.\)[.,]?|Trans\. [A-Z][a-z]+ [A-Z][a-z]{3,}\.(?= \w+ \w)) "
)
_CJK_VENUE = re.compile(r"[『《]([^『《』》]+)[』》]")
_WORD = re.compile(r"[^\W\d]{2}")
_AFFIXES = ' .,;:-–—/([《》『』「」〈〉"“”«»'
_SPONSOR = re.compile(r", (?:[A-Z]{3,5}|[^,]*\b(?:Universi|Institute|Inc\b|Special Issue).*)$")
_DATE_AND_SECTION = re.compile(rf", (?:\d\d? )?{MONTH}.*")
_PLACE = re.compile(r", [A-Z][^,\d]{2,20}$")


def parse_container(text: str, locator: Locator) -> str:
    """Return the title of the book or proceedings in `text`, which follows "In"."""
    editors = _EDITORS_END.search(text)
    end = locator.start if locator.volume or locator.first_page or locator.issue else len(text)
    start = 0
    if editors and _are_editors_first(text, editors):
        start = editors.end()
        start += len(re.findall(r"^\(?\d{4}\)?[.,] |", text[start:])[0])
    elif _CROSS_REFERENCE.match(text):
        return ""
    elif not editors and (names_end := _find_editors_end(text)):
        start = names_end
    elif editors and (names := _TRAILING_EDITORS.search(text, 0, editors.start())):
        end = min(end, names.start())
    text = text[start : end if end > start else None]
    return clean_venue(text[: find_title_end(text, is_container=True)])


def _find_editors_end(text: str) -> int:
    """Return the end of the inverted names at the start of `text`, or 0."""
    people, end = parse_leading_names(text)
    is_inverted = has_initials(people) and text.startswith(people[0].surname)
    return end + 1 if is_inverted and text[end - 1 : end + 1].strip().endswith((".", ":")) else 0


def _are_editors_first(text: str, editors: re.Match[str]) -> bool:
    names = text[: editors.start() + 1]
    if count_lowercase_words(names) > 1 or CONFERENCE.search(names) or re.search(r"\d", names):
        return False
    if editors["punctuation"] == ";":  # ACS style: "In Title; Berg, A., Ed.; Publisher"
        return False
    if initial := _INITIAL.search(names):
        return names.count(" ", 0, initial.start()) < 4
    return editors[0].startswith("(") or editors["punctuation"] is not None


def parse_source(text: str, locator: Locator, is_expected: bool) -> str:
    """Return the venue at the start of `text`, or "" if it is an imprint or a note.

    `is_expected` is true if the title is quoted, or other evidence shows that the work is part of another.
    """
    if introduction := _VOLUME_OF.match(text):
        text = text[introduction.end() :]
        return clean_venue(text[: find_title_end(text, is_container=True)])
    if bracketed := _CJK_VENUE.search(text):
        return bracketed[1]
    if not locator.is_complete and starts_with_imprint(text.lstrip("([")):
        return ""
    head = text[: locator.start]
    if locator.is_complete or (
        (locator.volume or locator.issue) and is_journal_name(head) and not is_publisher(head)
    ):
        return clean_journal_name(head, text[locator.start :])
    if _EDITORS_END.search(text) and has_initials(parse_leading_names(text)[0]):
        return ""
    if locator.start > 1 and not CONFERENCE.search(text, locator.end):
        text = head
    name = clean_venue(text)
    if "," not in name and is_journal_name(name):
        is_expected = is_expected or _is_abbreviated_name(name)
    else:
        name = clean_venue(text[: find_title_end(text, is_container=True)])
    is_venue = has_venue_keyword(name) or (is_expected and not has_imprint(text.partition(". ")[0]))
    return name if is_venue and _WORD.search(name) else ""


def _is_abbreviated_name(name: str) -> bool:
    words = name.replace(".", "").split()
    return (
        len(words) > 1
        and is_capitalized(name)
        and len(words[-1]) > 2
        and score_abbreviation(words[-1]) > 0
        and not has_imprint(name + ".")
    )


def clean_journal_name(text: str, locator_text: str) -> str:
    """Return the journal name in `text`, without editors, a sponsor or a place."""
    name = clean_venue(_CONTRIBUTORS.sub("", text))
    if "," not in name:
        return name
    name = _DATE_AND_SECTION.sub("", name)
    if locator_text.startswith("v. ") and not CJK_CHARACTER.search(name):  # ABNT style
        return _PLACE.sub("", name)
    return _SPONSOR.sub("", name)


def clean_venue(text: str) -> str:
    name = text.strip(_AFFIXES)
    return name.removesuffix(")") if "(" not in name else name


def is_publisher(name: str) -> bool:
    return bool(PUBLISHER.search(name)) and not has_venue_keyword(name)
