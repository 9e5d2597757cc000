"""Parses byline rows into names with their footnote marks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import SCRIPT_SIZE_RATIO, Style, StyledLine
from blobproc_assets.derive.layout.text_flow import MARK_END, MARK_START
from blobproc_assets.derive.tei.model import Person
from blobproc_assets.derive.tei.names import CJK_LETTER, is_degree, parse_byline_name

MAX_ROW_CHARS = 400
NOTE_SYMBOL = "[*∗＊†‡§¶#+]"
MARKED_SPAN = re.compile(rf"{MARK_START}([^{MARK_END}]*){MARK_END}")
EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")

_SEPARATOR = re.compile(
    rf"({MARK_START}[^{MARK_END}]*{MARK_END}|\d[\d,]*|{NOTE_SYMBOL}+)"  # marks, which `split` keeps
    r"|[,;&·•|∙⋅，；、・･‧․ㆍ□\t✉⁎⇑\ue000-\uf8ff\ufffd]| {3,}"
    rf"|(?<![^\s\d{MARK_END}*†‡,])(?:and|AND|And|und|et|dan|ve|и)(?!\S)"
)
_MARK = re.compile(r"(\d\d?)[-–](\d\d?)|\d+|[a-z]\b|([*†‡§¶#+])\3*")
# Russian journals print the byline as a copyright notice.
RUSSIAN_COPYRIGHT = re.compile(r"©\s*(?:\d{4}(?: ?г\.)?)?(?=\W*[А-Я])")
_PARENTHESIZED_MARK = re.compile(r"\((\d\d?(?:, ?\d\d?)*)\)")
_NON_NAME_TEXT = re.compile(
    r"\([^()]*\)|（[^（）]*）|\[[^\[\]]*\]|https?://\S+|orcid\.org\S+|0\d{3}-\d{4}-\d{4}-\d{3}[\dX]"
    r"|et al\b\.?"
    r"|on behalf of\b.*|for the\b.*|S(?:enior|tudent) Member,? IEEE|Member,? IEEE|Fellow,? IEEE"
    rf"|{RUSSIAN_COPYRIGHT.pattern}"
    r"| (?:[кд]\.|д-р|канд|докт|проф|доц|аспир|студ|магистр|ст\.|науч|акад|чл)[а-я. -]*"  # degrees
)
AUTHOR_LABEL = re.compile(
    r"(?i:(?:(?:\w+ ){0,2}(?:submitted|presented|written|prepared) )?by|(?:vorgelegt|eingereicht) von"
    r"|(?:présenté|soutenu)e?.{0,50} par|(?:presentad[ao] )?por|(?:disusun )?oleh)\b[:\s]*|(?:par|von)$"
    r"|(?=[A-ZА-Я])(?i:author(?:s|\(s\))?|autor(?:a|es|in)?|auteurs?|verfasser(?:in)?|candidat[eoa]|student"
    r"|doctorand[oa]|авторы?|выполнила?)\s*(?:[:\t]\s*|$)"
    r"|(?:(?:论文|論文)?作\s*者|(?:[博硕碩]士)?研\s*究\s*生|学生|申请人|著者"
    r"|(?=[姓氏]))(?:[姓氏]\s*名)?(?:[:：\s]+"
    r"|$)"
)
_JOURNAL_CITATION = re.compile(
    r"\b\d+ ?\((?:19|20)\d\d\)|\b(?:19|20)\d\d\)?[;,]? ?\d+[:(,]|\b[Vv]ol\. ?\d|\d: ?e?\d\d|(?:\. ?){5}"
)
_WIDE_SPACE_IN_NAME = re.compile(r"((?:^|[,;] ?)[^\W\d]+(?: [A-Z]\.)?)(?: ?\t| {3,})(?=[A-Z])")
_WIDE_SPACE_IN_CJK = re.compile(rf"(?<={CJK_LETTER})(?:\s{{2,}}|\t)(?={CJK_LETTER})")
_WORD = re.compile(rf"[^\W\d]{{3}}|{CJK_LETTER}")
_NAME_LIST_CUE = re.compile(rf"[,，、・{MARK_START}*†&·]|\b[A-ZА-Я]\.")


@dataclass(frozen=True, slots=True)
class BylineName:
    person: Person
    marks: Sequence[str]
    row: StyledLine


def parse_names(rows: Sequence[StyledLine], strict: bool = False, language: str = "") -> list[BylineName]:
    """Return the names in `rows`, or [] if most of their text is not names.

    With `strict`, also require a footnote mark, a comma or an initial.
    """
    if any(len(row.text) > MAX_ROW_CHARS for row in rows):
        return []
    text = _clean_name_text(_join_rows(rows))
    if text.endswith(":") or (strict and not _NAME_LIST_CUE.search(text)):
        return []
    names, non_name_count = _parse_name_list(text, "" if text.isascii() else language)
    if len(names) > non_name_count or (names and len(names) == non_name_count and not strict):
        is_citation = any(_JOURNAL_CITATION.search(row.text) for row in rows)
        return [] if is_citation else [BylineName(person, marks, rows[0]) for person, marks in names]
    return [BylineName(person, [], rows[0]) for person in _parse_inverted_names(text)]


def has_unparsed_text(rows: Sequence[StyledLine]) -> bool:
    """Return whether the name list in `rows` has a segment that is no name, or ends with a separator."""
    names, non_name_count = _parse_name_list(_clean_name_text(_join_rows(rows)), "")
    return bool(names and non_name_count) or (len(names) > 1 and rows[-1].text.endswith((",", " and", "&")))


def parse_marks(text: str) -> list[str]:
    """Return the footnote marks in `text`, with ranges expanded: "1-3,*" has four."""
    marks: list[str] = []
    for match in _MARK.finditer(text.replace("∗", "*").replace("＊", "*")):
        marks += map(str, range(int(match[1]), int(match[2]) + 1)) if match[1] else [match[0]]
    return marks


def has_unterminated_name(row: StyledLine) -> bool:
    """Return whether no separator follows the last name in `row`, so that it may wrap."""
    return len(_SEPARATOR.split(mark_footnote_symbols(row))[-1]) > 1


def mark_footnote_symbols(row: StyledLine) -> str:
    """Return the text of `row` with MARK_START and MARK_END around its footnote marks."""
    if len(row.runs) == 1:
        return row.text
    return "".join(
        [MARK_START + text + MARK_END if _is_mark(text, style, row) else text for text, style in row.runs]
    ).strip()


def _is_mark(text: str, style: Style, row: StyledLine) -> bool:
    if style is row.style:
        return False
    is_small_capitals = text.isupper() and text.strip() != "ID"  # the ORCID logo
    is_small = style.size < SCRIPT_SIZE_RATIO * row.style.size and not is_small_capitals
    return (style.superscript or is_small) and not _WORD.search(text)


def _join_rows(rows: Sequence[StyledLine]) -> str:
    """Join `rows` with a comma where the line break is between two names, else with a space."""
    text, *lines = map(mark_footnote_symbols, rows)
    for line in lines:
        words_before, words_after = (
            _SEPARATOR.split(text[-50:])[-1].split(),
            _SEPARATOR.split(line, 1)[0].split(),
        )
        are_both_complete = min(len(words_before), len(words_after)) > 1 and not (
            words_before[-1].endswith(".") or words_before[-1].islower() or words_after[0].islower()
        )
        uses_commas = len(words_before) + len(words_after) < 5 and text.count(",") > 1 and "," in line
        is_between_names = (are_both_complete and not uses_commas) or text[-1:] > "\u3000"
        text += ("" if text.endswith("-") else "," if is_between_names else " ") + line
    return text


@lru_cache(maxsize=256)  # The title and byline stages parse the same rows.
def _clean_name_text(text: str) -> str:
    if label := AUTHOR_LABEL.match(text):
        text = text[label.end() :]
    if "(" in text:
        text = _PARENTHESIZED_MARK.sub(r"\1", text)
    text = _NON_NAME_TEXT.sub(",", EMAIL.sub(",", text) if "@" in text else text)
    if "\t" in text or "  " in text:
        text = _WIDE_SPACE_IN_CJK.sub("  ", _WIDE_SPACE_IN_NAME.sub(r"\1 ", text))
    return text


@lru_cache(maxsize=256)
def _parse_name_list(text: str, language: str) -> tuple[Sequence[tuple[Person, Sequence[str]]], int]:
    """Return the names in `text` before any affiliation, and the count of other segments among them."""
    names: list[tuple[Person, list[str]]] = []
    non_name_count = 0
    marks: list[str] = []
    has_leading_marks = text.startswith(MARK_START)
    for index, segment in enumerate(_SEPARATOR.split(text)):
        if not segment or not (segment := segment.strip(" :)）\u3000'\"")):
            continue
        if index % 2:
            marks += parse_marks(segment)
        elif lexicon.COUNTRY.match(segment):
            return [], 1  # The preceding segments were an address.
        elif people := _parse_people(segment, language, follows_name=bool(names)):
            names += [(person, []) for person in people]
            if has_leading_marks:
                names[-1][1].extend(marks)
            marks = [] if has_leading_marks else names[-1][1]
        elif not names or lexicon.INSTITUTION.search(segment):
            break
        else:
            non_name_count += len(segment) > 2 and not is_degree(segment)
    return names, non_name_count


def _parse_people(segment: str, language: str, follows_name: bool) -> list[Person]:
    if segment[0] > "\u3000":
        from blobproc_assets.derive.tei.header.cjk_names import parse_cjk_names  # Deferred: slow to compile.

        return parse_cjk_names(segment, language, follows_name)
    # In Spanish and Portuguese, the word for "and" also joins two surnames of one person.
    candidates = [parse_byline_name(candidate) for candidate in re.split(r" [ey] ", segment)]
    if len(candidates) > 1 and not all(candidates):
        candidates = [parse_byline_name(segment)]
    return [person for person in candidates if person]


def _parse_inverted_names(text: str) -> list[Person]:
    """Parse `text` in citation format, as used on cover sheets: "Smith, J.; Doe, A."."""
    plain_text = MARKED_SPAN.sub("", text).replace("*", "").strip()
    if not re.match(r"\S+, ", plain_text) or lexicon.is_affiliation(plain_text):
        return []
    # Deferred: the module's patterns are slow to compile, and `find_title` rarely needs them.
    from blobproc_assets.derive.tei.references.authors import parse_leading_names

    people, end = parse_leading_names(plain_text)
    return people if end > len(plain_text) - 3 and (len(people) > 1 or plain_text.endswith(".")) else []
