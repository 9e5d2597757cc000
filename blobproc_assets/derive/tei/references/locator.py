"""Finds and interprets the locator of a citation: the sequence of its volume, issue, pages and date.

The text is tokenized into labelled numbers, dates and bare numbers. Tokens separated only by punctuation
form a run, and the order of the bare numbers in a run gives their meaning.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

ANY_YEAR = r"(?:1[6-9]|20)\d\d"
YEAR = re.compile(rf"{ANY_YEAR}(?<![\d/]\d{{4}})(?!\d)")
MONTH = (
    r"(?i:jan(?:uary|vier|uar|eiro|v)?|f[eé][bv](?:ruary|rier|ruar|rero|ereiro|r)?|m[aä]r(?:ch|s|z|zo|ço)?"
    r"|a[pvb]r(?:il)?|ma[yi]o?|ju[nl](?:[eyi]|io|ho)?|juin|juillet|aug(?:ust)?|août|ago(?:sto)?"
    r"|sep(?:t|tember|tembre|tiembre)?|set(?:embro)?|o[ck]t(?:ober|obre|ubre)?|out(?:ubro)?"
    r"|nov(?:ember|i?embre|embro)?|d[eéi][cz](?:ember|i?embre|embro)?|spring|summer|fall|autumn|winter)\b"
)
_DASH = r" ?[-–—~]{1,2} ?"
_ROMAN = r"[IVXL]{1,7}\b"
_NUMBER = r"\d++(?:[A-Z]\d*+|[a-z]\b)?+"
_PAGE = rf"[A-Za-z]{{0,5}}{_NUMBER}"
_PAGES = rf"{_PAGE}(?:{_DASH}{_PAGE})?"
_VOLUME_LABEL = r"[Vv]ol(?:ume|umen|s)?|VOL(?:UME)?|[vV](?=\.| ?\d)|Bd|Band|Jg|Jahrg|[Tt](?:om[eo]|(?=\.))"
_ISSUE_LABEL = r"[Nn](?:[or]s?|um(?:ber|ero)?|úm(?:ero)?|\.? ?[°º]|(?=\.))|NO|[Ii]ss(?:ue)?|Heft|[Ff]asc"
_PAGE_LABEL = r"[Pp]p|p|[Pp]ages?|p[aá]gs?|str|[PSsСс](?=\.| \d)|[Aa]rt(?:icle|\.)(?: ?(?:ID|No|[Nn]umber))?"
# The name of the last group that matches is the kind of the token.
_WORD_TOKENS = (
    rf"(?:{_VOLUME_LABEL}|[Тт](?:ом)?)[.:]? ?(?P<volume>\d+|(?<=[ .]){_ROMAN})(?:[-–/]\d+)?[A-Z]?",
    rf"(?:{_ISSUE_LABEL}|№|[Вв]ып)[.:]? ?(?P<issue>\d+(?:[-–/]\d+)?)",
    rf"(?:{_PAGE_LABEL})[.:]? ?(?P<pages>{_PAGES})",
    r"(?P<supplement>(?:[Ss]uppl(?:ement)?|Pt|Spec No)\b\.?(?: ?(?:\d{1,2}|[A-Z])\b)?)",
    rf"(?P<month>{MONTH}\.?(?:[-–/]{MONTH})?(?: \d\d?(?:[-–]\d\d?)?(?:st|nd|rd|th)?(?![\d(–-]|:\d))?)",
    rf"c(?P<copyright>{ANY_YEAR})\b",
    rf"(?P<code>(?:[A-Za-z]{{1,2}}|[a-z]{{3,5}}(?=\d{{3}})){_NUMBER}(?:{_DASH}{_PAGE})?)",
)
_NUMBER_TOKENS = (
    r"(?:통권 ?|[通總总]巻?)?[제第]? ?(?P<counted>\d++(?:[-–~]\d+)?) ?"
    r"(?P<counter>[권卷巻집輯辑호期号號쪽면页頁년年월月일日])",
    r"(?P<page_count>\d++ ?(?:pp?|pages|[sSсС])\b(?!\.? ?[A-Za-z]?\d+(?:[-–—]|$))(?<!\d[sS]))",
    rf"(?P<day>\d\d?(?:[-–]\d\d?)? {MONTH})",
    rf"(?P<year>(?:1[6-9]\d|20[0-3])\d[a-z]?)\b(?!{_DASH}\d)",
    rf"(?P<number>{_NUMBER}(?:{_DASH}{_PAGE})?)(?![A-Za-z]{{2}}|\d)",
)
_TOKEN = re.compile(
    rf"(?=[\d제第通總总통])(?<!\d)(?<![\w ]['’](?=\d\d\b))(?:{'|'.join(_NUMBER_TOKENS)})"
    rf"|\((?<=\d\()(?!{ANY_YEAR}|{MONTH}|\d+ ?pp)(?P<bracketed_issue>[^()]{{1,12}})\)"
    rf"|(?<![^\W\d_])(?=[A-Za-z№ТтСсВв])(?:{'|'.join(_WORD_TOKENS)})"
)
_COUNTER_KINDS = {
    counter: kind
    for kind, counters in [
        ("volume", "권卷巻집輯辑"),
        ("issue", "호期号號"),
        ("pages", "쪽면页頁"),
        ("year", "년年"),
        ("month", "월月일日"),
    ]
    for counter in counters
}
_SEPARATORS = " .,;:()[]/-–—、"
_DIGIT = re.compile(r"\d")
_MAX_LABEL_CHARS = 24  # between the start of a locator and its first digit
_RANGE_SEPARATOR = re.compile(_DASH)
_TERMINATOR = re.compile(r"$|[)\]]*(?:[.,;](?! ?[a-z]{2,} [a-z]{2})|:(?! ?[^\W\d])|$| ?[(\[])")
_CONTINUATION = re.compile(r"[\w/]|[\] -]{1,2}[a-z]")
_ROMAN_VOLUME = re.compile(rf", ({_ROMAN}),? \(?$")


@dataclass(slots=True)
class Token:
    kind: str
    value: str
    start: int
    end: int
    separator: str  # the punctuation before the token


@dataclass(slots=True)
class Locator:
    start: int
    end: int
    volume: str = ""
    issue: str = ""
    first_page: str = ""
    last_page: str = ""
    year: str = ""
    has_month: bool = False
    is_labelled: bool = False  # by a word such as "vol." or "pp."

    @property
    def is_complete(self) -> bool:
        """Whether two of volume, issue and pages are present, which is rare outside a periodical."""
        return bool(self.volume) + bool(self.issue) + bool(self.first_page) > 1


def find_locator(text: str, known_year: str = "") -> Locator:
    """Return the most informative locator in `text`, or an empty one at its end.

    `known_year` is the year that precedes the title, if any. A different number like a year is then a page.
    """
    best, best_score = Locator(len(text), len(text)), 0
    for run in _iter_runs(text):
        locator = _interpret_run(text, run, known_year)
        score = _score_locator(text, locator)
        if best_score == 3 or (best_score == 2 and score < (3 if best.volume else 2)):
            _merge_locator(best, locator, score)
        elif score >= max(best_score, 1):
            best, best_score = locator, score
    return best


def _iter_runs(text: str) -> Iterator[list[Token]]:
    run: list[Token] = []
    previous_end = 0
    if not (digit := _DIGIT.search(text)):
        return
    for match in _TOKEN.finditer(text, max(digit.start() - _MAX_LABEL_CHARS, 0)):
        start, kind = match.start(), match.lastgroup or ""
        value, separator = match[kind], text[previous_end:start]
        if kind == "counter":
            kind, value = _COUNTER_KINDS[value], match["counted"]
        elif kind == "copyright":
            kind = "year"
        if not run or separator.strip(_SEPARATORS):
            if kind == "supplement":  # part of the journal's name
                continue
            if run:
                yield run
            run, separator = [], text[max(start - 1, 0) : start]
        previous_end = match.end()
        run.append(Token(kind, value, start, previous_end, separator))
    if run:
        yield run


def _score_locator(text: str, locator: Locator) -> int:
    """Return a score from 3, for an unambiguous locator, to 0, for numbers inside a title."""
    if text.endswith(("ersion ", "elease "), 0, locator.start):
        return 0
    if locator.is_complete:
        return 3 if locator.is_labelled or not _is_in_sentence(text, locator) else 0
    if locator.is_labelled:
        return 2
    if not _TERMINATOR.match(text, locator.end):
        return 0
    if locator.year:
        return 2 if locator.volume or locator.first_page else 1
    if text.endswith("-", 0, locator.start):
        return 0
    is_page_range = locator.last_page and not YEAR.fullmatch(locator.first_page)
    return 2 if is_page_range and text.endswith((", ", " ("), 0, locator.start) else 1


def _is_in_sentence(text: str, locator: Locator) -> bool:
    """Return whether the unlabelled numbers of `locator` are a formula or a version number in a title."""
    if locator.year:
        return False
    following = text[locator.end :].lstrip(")")
    if _CONTINUATION.match(following):
        return True
    has_parentheses = "(" in text[locator.start : locator.end] and following.startswith(",")
    return not (locator.last_page or has_parentheses) and len(following) > 30


def _merge_locator(locator: Locator, later: Locator, later_score: int) -> None:
    """Fill the empty fields of `locator` from a later run, as a publisher may separate the two."""
    locator.year = locator.year or later.year
    if (later.last_page or later_score > 1) and not locator.first_page:
        locator.first_page, locator.last_page = later.first_page, later.last_page


def _interpret_run(text: str, run: list[Token], known_year: str) -> Locator:
    run = _trim_run(run)
    locator = Locator(run[0].start, run[-1].end)
    numbers: list[Token] = []
    for token in run:
        if token.kind in ("volume", "issue", "pages"):
            locator.is_labelled = True
        match token.kind:
            case "number" | "code" | "year":
                numbers.append(token)
            case "volume":
                locator.volume = locator.volume or token.value
            case "issue" | "bracketed_issue":
                locator.issue = locator.issue or token.value
            case "pages" if not locator.first_page:
                locator.first_page, locator.last_page = _split_range(token.value)
            case "month" | "day":
                locator.has_month = True
    if year := _select_year(numbers, locator, known_year):
        locator.year = year.value[:4]
        numbers = [token for token in numbers if token is not year and not _is_other_date(token, run)]
        if known_year == year.value and numbers and numbers[0].separator.startswith(":"):
            locator.volume = locator.volume or known_year  # Some journals number their volumes by year.
    if numbers:
        _assign_numbers(locator, numbers)
    if not locator.volume and (
        roman := _ROMAN_VOLUME.search(text, max(locator.start - 12, 0), locator.start)
    ):
        locator.volume, locator.start = roman[1], roman.start()
    return locator


def _trim_run(run: list[Token]) -> list[Token]:
    """Drop a leading number that belongs to the preceding name, and split a series letter from a volume."""
    if len(run) == 1:
        return run
    first, second = run[:2]
    if first.kind in ("number", "code", "year"):
        is_year = first.kind == "year"
        is_before_date = second.separator in (" ", ". ") and second.kind == "year"
        if (
            (first.separator == "-" and not is_year)
            or (not is_year and any(token.kind == "volume" for token in run) and "-" not in first.value)
            or (is_before_date and len(run) > 2 and ";" in run[2].separator)
        ):
            return run[1:]
    if first.kind == "code" and first.value[0].isupper() and first.value[1:].isdecimal():  # Phys. Rev. D92
        return [Token("number", first.value[1:], first.start + 1, first.end, ""), *run[1:]]
    return run


def _select_year(numbers: list[Token], locator: Locator, known_year: str) -> Token | None:
    years = [token for token in numbers if token.kind == "year"]
    if not years:
        return None
    for token, following in pairwise(numbers):
        if token.kind == "year" and following.separator.startswith(";"):
            return token
    for token in years:
        if token.separator.endswith("(") or (token.separator.endswith("[") and len(years) == 1):
            return token
    if known_year and not locator.has_month:
        is_position_clear = locator.first_page or len(numbers) == 1
        return next((year for year in years if is_position_clear or year.value[:4] == known_year), None)
    if years[0] is numbers[0]:
        return years[0]
    return next((token for token in reversed(years) if ":" not in token.separator), None)


def _is_other_date(token: Token, run: list[Token]) -> bool:
    """Return whether `token` is the bracketed date of a first edition or of a journal's foundation."""
    return token.kind == "year" and token.separator.endswith(("(", "[") if token is run[0] else "[")


def _assign_numbers(locator: Locator, numbers: list[Token]) -> None:
    """Assign the bare `numbers` to the empty fields of `locator`, in the order volume, issue, pages."""
    remaining: list[Token] = []
    for token in numbers:
        is_parenthesized = token.separator.endswith("(")
        is_range = not token.value.isalnum()
        if is_parenthesized and (locator.volume or token is not numbers[-1] or is_range or not locator.year):
            if locator.volume or not is_range:
                locator.issue = locator.issue or token.value
            else:
                remaining.append(token)
        elif not locator.volume and token is numbers[0] and _is_volume(token, locator, len(numbers)):
            locator.volume = _split_range(token.value)[0]
        else:
            remaining.append(token)
    if not locator.volume and numbers[0].separator.endswith("(") and locator.first_page and remaining:
        locator.volume, locator.issue = locator.issue, remaining[0].value  # (18:1), pp. 117-138
    if locator.first_page or not remaining:
        return
    candidates = remaining[: 1 if locator.issue and remaining[0].kind == "code" else 2]
    pages = max(
        candidates if locator.issue or ";" in candidates[-1].separator else reversed(candidates),
        key=lambda token: (not token.value.isalnum(), ":" in token.separator),
    )
    locator.first_page, locator.last_page = _split_range(pages.value)
    if pages is not remaining[0]:
        locator.issue = locator.issue or remaining[0].value


def _is_volume(token: Token, locator: Locator, number_count: int) -> bool:
    if token.kind == "code":
        return number_count > 1
    if number_count > 1 or (token.start == locator.start and (locator.issue or locator.first_page)):
        return True
    return token.value.isalnum() and len(token.value) < 4 and ":" not in token.separator


def _split_range(text: str) -> tuple[str, str]:
    dash = None if text.isalnum() else _RANGE_SEPARATOR.search(text)
    return (text[: dash.start()], text[dash.end() :]) if dash else (text, "")


def find_publication_year(text: str) -> str:
    """Return the publication year in `text`, or "".

    Prefer a year in parentheses or before a volume, else the last one that is not a page number.
    """
    years = list(YEAR.finditer(text))
    return max(reversed(years), key=_score_year)[0] if years else ""


def _score_year(year: re.Match[str]) -> int:
    prefix, suffix = year.string[: year.start()], year.string[year.end() :]
    if prefix.endswith(("-", "–", ":", "[")) or re.match(r"[-–s]|\.\d", suffix) or year[0] > "2040":
        return 0
    return 2 if suffix.startswith((")", ";")) else 1
