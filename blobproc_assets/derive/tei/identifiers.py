"""Finds a document's own DOI, arXiv id and publication date."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.tei.model import Identifiers

# CJK typesetting prints Latin text in full-width forms.
FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x3000: 0x20}
ARXIV = re.compile(
    r"(?i)arxiv(?:\.org/abs/|: ?| )(\d{4}\.\d{4,5}(?:v\d+)?|[a-z-]+(?:\.[A-Z]{2})?/\d{7}(?:v\d+)?)"
)
_DOI_SUFFIX = r"[^\s\"\u3000-\uffff]+"  # CJK text follows without a space.
_DOI = re.compile(rf"(?a:\b)10\.\d{{4,9}}/{_DOI_SUFFIX}")
_WRAPPED_DOI = re.compile(
    rf"(?a:\b)10\. ?\d{{4,9}} ?/ ?{_DOI_SUFFIX}"
    r"(?:(?<=[./_(-]) (?![A-Z][a-z]|PM|http)[\w(]\S*| [a-z]?\d[\w./-]*(?=\.?$))*"
)
_OTHER_WORK = re.compile(
    r"(?i)(?:original|related|companion) (?:\w+ )?(?:article|paper)|refers to|supplementa|\.supp\b"
    r"|10\.(?:5061/dryad|6084/m9)"
)
_ISSN = re.compile(r"(\D{0,22}?)(?<![\d-])(\d{4}) ?[-–] ?(\d{3}[\dXx])(?![\d-])( ?[(\[][\w -]+[)\]])?")
_ISSN_CONTEXT = re.compile(r"(?i)issn|^\d{4}-\d{3}[\dX] ?/ ?(?:©|\$|\d\d)")  # a label, or a copy fee code
_ELECTRONIC = re.compile(r"(?i)\be[- ]?issn|issn-e|on-?line|electr[oó]n")
_MONTH = r"(?P<month>[^\W\d_]{3,10})\.?"
_DATES = [
    re.compile(rf"\b(?P<day>\d\d?)(?:th|st|nd|rd|\.)? (?:de )?{_MONTH},? (?:de )?(?P<year>(?:19|20)\d\d)"),
    re.compile(rf"\b{_MONTH} (?:(?P<day>\d\d?)(?:th|st|nd|rd)?,? )?(?P<year>(?:19|20)\d\d)"),
    re.compile(r"\b(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)-(?P<day>\d\d)"),
]
_PUBLICATION_PHRASE = re.compile(
    r"(?i)\b(?:published|available online|publication date|publicado|posted|dated?:)"
    r"(?! (?:in|by|between|from|before|after|since|until)\b)[^\d]{0,25}\d.{0,24}"
)
# A line with only a date, which may have a label such as "This version:" and a remark.
_DATELINE = re.compile(
    r"(?i)(?:(?:this |current |latest )?(?:version|draft)(?: was \w+ on| of)?:? "
    r"|(?:last )?(?:updated|compiled)(?: on)?:? )?"
    r"(?P<date>(?:\d\d?\S{0,2} (?:de )?)?[^\W\d]{3,10}[.,]? (?:de |\d\d?\S{0,3} )?\d{4}"
    r"|\d{4}-\d\d-\d\d)(?:\.?$|\s\(|, [a-z])"
)
_COPYRIGHT_YEAR = re.compile(r"(?:(?:©|Copyright)\D{0,25}|(?=\d{4},? The Author))((?:19|20)\d\d)\b")
_NUMERIC_DATE = re.compile(r"\b\d\d?[./-]\d\d?[./-]((?:19|20)\d\d)\b")
_YEAR = re.compile(r"(?<![\w./–-])(?:19|20)\d\d(?![\w/–-])")


def find_doi(text: str, wrapped: bool = False) -> str:
    """Return the first DOI in `text`, or "". With `wrapped`, allow spaces left by line breaks."""
    match = (_WRAPPED_DOI if wrapped else _DOI).search(
        text if text.isascii() else text.translate(FULL_WIDTH_TO_ASCII)
    )
    doi = match[0].replace(" ", "").rstrip(".,;:]>") if match else ""
    return doi[:-1] if doi.endswith(")") and doi.count(")") > doi.count("(") else doi


def find_identifiers(
    front_lines: Sequence[str],
    running_heads: Sequence[str],
    margin_stamps: Sequence[str],
    self_citations: Sequence[str] = (),
    default_date: str = "",
) -> Identifiers:
    """Search the first page's `front_lines` (without references), `running_heads` and `margin_stamps`.

    `self_citations` are the notices of how to cite the document. `default_date` applies if no line states a
    publication date.
    """
    arxiv = next((match for text in margin_stamps if (match := ARXIV.search(text))), None)
    arxiv = arxiv or next(
        (match for text in (*running_heads, *front_lines) if (match := ARXIV.match(text))), None
    )
    issns = dict(reversed(list(_find_issns([*front_lines, *running_heads]))))
    return Identifiers(
        doi=_find_document_doi([*running_heads, *margin_stamps], front_lines, self_citations),
        arxiv=arxiv[1] if arxiv else "",
        date=(_parse_date(arxiv.string) if arxiv else "")
        or _find_publication_date([*front_lines, *running_heads], running_heads, default_date),
        issn=issns.get(False, ""),
        eissn=issns.get(True, ""),
    )


def parse_dateline(text: str) -> str:
    """Return the date in ISO 8601 if the line `text` is only a date, else ""."""
    dateline = _DATELINE.match(text)
    return _parse_date(dateline["date"]) if dateline else ""


def _find_issns(lines: Sequence[str]) -> Iterator[tuple[bool, str]]:
    """Yield whether each ISSN in `lines` is of the electronic edition, and the ISSN."""
    for line in lines:
        if not (line[:4].isdecimal() or "issn" in line.lower()):
            continue
        text = line.translate(FULL_WIDTH_TO_ASCII)
        for before, first_half, second_half, after in (
            _ISSN.findall(text) if _ISSN_CONTEXT.search(text) else ()
        ):
            digits = [10 if digit in "Xx" else int(digit) for digit in first_half + second_half]
            if sum(digit * (8 - index) for index, digit in enumerate(digits)) % 11 == 0:
                label = before if "print" in before.lower() else before + after
                yield bool(_ELECTRONIC.search(label)), f"{first_half}-{second_half.upper()}"


def _find_document_doi(
    margin_lines: Sequence[str], front_lines: Sequence[str], self_citations: Sequence[str]
) -> str:
    """Return the most frequent standalone or labelled DOI. A DOI in a sentence cites another work."""
    votes = Counter(2 * [doi for text in margin_lines if (doi := find_doi(text))])
    votes.update(doi for text in self_citations if (doi := find_doi(text, wrapped=True)))
    for text in (line.translate(FULL_WIDTH_TO_ASCII) if "０" in line else line for line in front_lines):
        if (
            "10." in text
            and not _OTHER_WORK.search(text)
            and (doi := find_doi(text, wrapped=len(text) < 90))
            and (
                text.index("10.") < 32
                or "cit" in text[:30].lower()
                or (len(text) < 130 and text.endswith(doi))
            )
        ):
            votes[doi] += 1
    doi = max(votes, key=votes.__getitem__, default="")
    # A line break may have truncated it.
    return next((other for other in votes if other.startswith((f"{doi}.", f"{doi}-"))), doi)


def _find_publication_date(lines: Sequence[str], running_heads: Sequence[str], default_date: str) -> str:
    # A date may be on the line after its label.
    text = " ".join(
        line
        for line, next_line in pairwise([*lines, ""])
        if "20" in (pair := line + next_line) or "19" in pair
    )
    for phrase in _PUBLICATION_PHRASE.findall(text):
        if iso_date := _parse_date(phrase):
            return iso_date
        if numeric_date := _NUMERIC_DATE.search(phrase):  # The order of day and month is unknown.
            return numeric_date[1]
    if default_date:
        return default_date
    if year := _YEAR.search(" ".join(line for line in running_heads if "ownloaded" not in line)):
        return year[0]
    notice = _COPYRIGHT_YEAR.search(text)
    return notice[1] if notice else ""


def _parse_date(text: str) -> str:
    """Return the first valid date in `text` as YYYY-MM-DD or YYYY-MM, or ""."""
    for match in (match for pattern in _DATES for match in pattern.finditer(text)):
        month_name = match["month"].lower()
        month = (
            int(month_name)
            if month_name.isdecimal()
            else lexicon.MONTHS.get(month_name[:4]) or lexicon.MONTHS.get(month_name[:3], 0)
        )
        try:
            parsed_date = date(int(match["year"]), month, int(match["day"] or 1))
        except ValueError:
            continue
        return parsed_date.isoformat()[: 10 if match["day"] else 7]
    return ""
