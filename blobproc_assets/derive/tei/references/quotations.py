"""Finds a title in quotation marks."""

import re

from blobproc_assets.derive.tei.references.words import has_venue_keyword

_CLOSING_MARKS = {
    "“": '”“"',
    '"': '"”“',
    "„": '“”"',
    "«": "»",
    "»": "«",
    "‘": "’'",
    "'": "'’",
    "`": "'’",
    "「": "」",
    "『": "』",
    "《": "》",
    "〈": "〉",
}
_CJK_BRACKETS = "「『《〈"
_CLOSING_PATTERNS = {
    opening: re.compile(
        rf"(?P<inner>[,.?!] ?)?[{closing}]{{1,2}}"
        r"(?:(?P<outer>[,.;:]|$| [Ii]n\b(?! [a-z])| ?[(\[])|(?(inner)|(?= ?[^a-z ])))"
    )
    for opening, closing in _CLOSING_MARKS.items()
}
_SENTENCE_BOUNDARY = re.compile(r"\w{4}[.?] \w{2}")


def split_quoted_title(text: str) -> tuple[str, str] | None:
    """Return the quoted title at the start of `text` and the remainder, or None.

    Punctuation at the closing mark distinguishes it from a title that only starts with a quotation.
    """
    if not (pattern := _CLOSING_PATTERNS.get(text[:1])):
        return None
    candidates = [match for match in pattern.finditer(text, 3) if not _is_nested(text, match.start())]
    if text[0] in _CJK_BRACKETS:
        delimited = candidates[:1]
    else:
        delimited = [match for match in candidates if match["inner"] or match["outer"] is not None]
    for closing in delimited or candidates[-1:]:
        remainder = text[closing.start("outer") if closing["outer"] else closing.end() :]
        if (delimited and not remainder.startswith(":")) or not _starts_with_subtitle(remainder):
            return text[1 : closing.start()].lstrip("`‘") + (closing["inner"] or "").strip(",. "), remainder
    return None


def _is_nested(text: str, index: int) -> bool:
    opening = text[0]
    closing = _CLOSING_MARKS[opening][0]
    return opening in "«“《" and text.count(opening, 1, index) > text.count(closing, 1, index)


def _starts_with_subtitle(text: str) -> bool:
    clause = text.partition(". ")[0]
    return (
        bool(_SENTENCE_BOUNDARY.search(text, 0, 200))
        and "," not in clause[:40]
        and not has_venue_keyword(clause)
    )
