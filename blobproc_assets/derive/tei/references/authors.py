"""Parses the author names at the start of a reference, in each family of citation styles."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from blobproc_assets.derive.tei.model import Person
from blobproc_assets.derive.tei.names import LETTER, PARTICLES, UPPER
from blobproc_assets.derive.tei.references.normalization import CJK_CHARACTER, normalize_citation

_SUFFIX = r"(?:,? (?:Jr|Sr|II|III|IV|2nd|3rd|4th)\b\.?)?"
_WORD = rf"(?:(?:[dl]['’]|[ae]l-)?{UPPER}['’]?{LETTER}++(?>(?:[-–'’] ?{LETTER}++)*))"
_SURNAME = rf"(?:(?:{PARTICLES}) ){{0,3}}{_WORD}(?: (?:(?:{PARTICLES}|y|e|i) ){{0,2}}{_WORD}){{0,3}}?"
_DIGRAPH = r"(?:[KPTZSC][hH]|Y[aeuAU]|Ju)"  # one transliterated letter
_DOTTED_INITIALS = (
    rf"(?:{_DIGRAPH}|{UPPER}(?:[hu]|-{UPPER})?)\."
    rf"(?:(?:(?: ?- ?| )?(?:{UPPER}|{_DIGRAPH})|-[a-z])\.|-?{UPPER}\b(?![-'’])| [A-Z](?= and | & )){{0,5}}"
)
_UNDOTTED_INITIALS = rf"{UPPER}(?:\.?(?: ?- ?| )?{UPPER}|\.?-[a-z]){{0,4}}\b(?![-'’])"
_TRAILING_PARTICLES = rf"(?: (?:{PARTICLES})\b\.?(?=[,;. ](?! ?[a-z]{{4}}))){{0,2}}"
_GIVEN = rf"(?:{_WORD}|{UPPER}(?:\.(?:-?{UPPER}\.)*|(?= )))"
_NAME_END = (
    r"(?= ?[,.;:(/“\"«]| (?:and|et|und|e|y|и) (?!la |les? |the |[a-z]{4})|,? et\.? ?al| [&'‘]| \d{4}|$)"
)

_SURNAME_DOTS = re.compile(
    rf"(?P<last>{_SURNAME}){_SUFFIX} ?, ?(?P<first>(?:{UPPER}[- ]?){{0,2}}{_DOTTED_INITIALS})"
    rf"{_TRAILING_PARTICLES}{_SUFFIX}"
)
_SURNAME_LETTERS = re.compile(
    rf"(?P<last>{_SURNAME}){_SUFFIX},? (?P<first>{_UNDOTTED_INITIALS}){_SUFFIX}"
    rf"(?:\.(?=[,;]| (?:and|&) )|{_NAME_END})"
)
_INITIALS_FIRST = re.compile(
    rf"(?P<first>{_DOTTED_INITIALS}|{UPPER}{{1,3}}(?= )) ?(?P<last>{_SURNAME}){_SUFFIX}{_NAME_END}"
)
_SURNAME_GIVEN = re.compile(
    rf"(?P<last>{_SURNAME}), (?P<first>{_WORD}(?: (?:{_WORD}|{PARTICLES})){{0,3}}(?: {UPPER}\b\.?){{0,3}})"
    rf"(?:(?<=\.)|{_NAME_END})"
)
_GIVEN_FIRST = re.compile(
    rf"(?P<first>{_GIVEN}(?: (?!Van |De ){_GIVEN}){{0,3}}) (?!{UPPER}{{1,3}}\b(?!['’]))"
    rf"(?P<last>{_SURNAME}){_SUFFIX}{_NAME_END}"
)
_CAPITALS_GIVEN = re.compile(rf"(?={UPPER}{{2}}){_SURNAME_GIVEN.pattern}")
# French and Russian styles: "DURAND Marie", "DURAND (M.)" and "Иванов И.И. Title"
_SURNAME_FIRST = re.compile(
    rf"(?P<last>{UPPER}{{3,}}+(?:[- ]{UPPER}{{2,}}+)?(?= \(?{UPPER}[a-zß-ÿ.])|[А-Я][а-яё-]+(?= [А-Я]\.)) "
    rf"(?P<first>{_DOTTED_INITIALS}|\({_DOTTED_INITIALS}\)|{_WORD}{_NAME_END})"
)
_NAME_SEPARATOR = re.compile(
    r"\. (?=[A-ZÀ-Þ]{3,}, [A-ZÀ-Þ][a-zß-ÿ])"  # DURAND, Marie. MARTIN, Paul.
    r"| ?(?:[,;·/] ?(?:(?:\.\.\.|…|\. \. \.) ?)?)?(?:(?P<and>and|AND|And|&|und|et|e|y|и) )?"
)
_ET_AL = re.compile(r"[,;.]? ?(?:(?:&|and) others|et\.? ?al(?:ii)?\b|u\. ?a\.|etc\b|и др)\.?", re.I)
_IRREGULAR_NAME = re.compile(
    r"(?:[^\s\d,;:()“\"‘«]++ ?){1,3}(?:, ?(?:[A-Z][.-]* ?){1,3})?(?=[,;] | and | & )"
)
_JOURNAL_WITH_INITIAL = re.compile(
    r"(?:J|Z|N|C\. ?R)\.? (?:[A-Z]\w*\.?:? |of ){0,5}[A-Z]\w*\.?,? \(?"
    r"(?:[A-Z]?\d{1,3}\b|0\d|\d{4}\)?[,;]? ?\(?\d|[Vv]ol)"
)
# After "Anna B.", the rest of a name in full; in "Berg A. Floods. Water 2019;3", a title.
_SURNAME_AFTER_INITIAL = re.compile(rf"\. {_WORD}(?:[.,] (?![a-z])|, (?:and|ed)| and | \()(?!.*\d ?;)")
_AFTER_FULL_NAME = re.compile(r"\.(?: |$)|,? ?\(?\d{4}|,? [“\"«'‘]|,? \(?[Ee]d|,? et al")
_INITIAL = re.compile(rf"{UPPER}[^\W\d_]*(?:\.?-[^\W\d_]+)?")


@dataclass(frozen=True, slots=True, eq=False)
class NameFormat:
    """The pattern of the first name in a list, and the patterns of the subsequent names."""

    first: re.Pattern[str]
    subsequent: tuple[re.Pattern[str], ...]


_NAME_FORMATS = (  # in order of precedence
    NameFormat(_SURNAME_DOTS, (_SURNAME_DOTS, _SURNAME_LETTERS, _INITIALS_FIRST)),
    NameFormat(_SURNAME_FIRST, (_SURNAME_FIRST, _SURNAME_LETTERS)),
    NameFormat(_SURNAME_LETTERS, (_SURNAME_LETTERS,)),
    NameFormat(_INITIALS_FIRST, (_INITIALS_FIRST,)),
    NameFormat(_GIVEN_FIRST, (_GIVEN_FIRST, _INITIALS_FIRST)),
    NameFormat(_SURNAME_GIVEN, (_SURNAME_DOTS, _CAPITALS_GIVEN, _GIVEN_FIRST, _SURNAME_GIVEN)),
)


def detect_name_format(references: Iterable[str]) -> NameFormat | None:
    """Return the most common format of the first author in `references`, to resolve ambiguous names."""
    votes = Counter(name_format for text in references if (name_format := _parse_with_best_format(text)[2]))
    return max(votes, key=votes.__getitem__, default=None)


def parse_leading_names(text: str, name_format: NameFormat | None = None) -> tuple[list[Person], int]:
    """Return the people at the start of `text`, and the offset at which their names end."""
    if name_format and (result := _parse_name_list(text, name_format))[0]:
        return result
    return _parse_with_best_format(text)[:2]


def parse_leading_cjk_names(text: str) -> tuple[list[Person], int]:
    """Like `parse_leading_names`, for Chinese, Japanese and Korean."""
    if not CJK_CHARACTER.match(text):
        return [], 0
    from blobproc_assets.derive.tei.references.cjk_names import parse_cjk_names  # Deferred: slow to compile.

    return parse_cjk_names(text)


def _parse_with_best_format(text: str) -> tuple[list[Person], int, NameFormat | None]:
    best_people: list[Person] = []
    best_end, best_format = 0, None
    for name_format in _NAME_FORMATS:
        pattern = name_format.first
        if not (name := pattern.match(text)):
            continue
        has_one_initial = pattern is _SURNAME_LETTERS and len(name["first"]) == 1 and "," not in name[0]
        if has_one_initial and _SURNAME_AFTER_INITIAL.match(text, name.end("first"), 400):
            continue
        people, end = _parse_name_list(text, name_format)
        is_inverted = pattern is _SURNAME_GIVEN and best_format and best_format.first is _GIVEN_FIRST
        if len(people) > len(best_people) or (is_inverted and _is_inverted_name(text, name)):
            best_people, best_end, best_format = people, end, name_format
        if len(people) > 1 or pattern in (_SURNAME_DOTS, _INITIALS_FIRST):
            break
    return best_people, best_end, best_format


def _is_inverted_name(text: str, name: re.Match[str]) -> bool:
    """Return whether `name` is "García Márquez, Gabriel" rather than "Anna Berg, Floods"."""
    is_short = name["first"].count(" ") < 2 and not text.startswith((":", " (", " and"), name.end())
    return is_short and "." not in name["last"]


def has_initials(people: Sequence[Person]) -> bool:
    return any(len(name) == 1 or name[1] in ".-" for person in people for name in person.forenames)


def starts_with_name(text: str) -> bool:
    if CJK_CHARACTER.match(text):
        return bool(parse_leading_cjk_names(normalize_citation(text))[0])
    return any(name_format.first.match(text) for name_format in _NAME_FORMATS)


def _parse_name_list(text: str, name_format: NameFormat) -> tuple[list[Person], int]:
    people: list[Person] = []
    ends = [0]
    start = 0
    is_last = is_next_last = False
    pattern = name_format.first
    patterns: tuple[re.Pattern[str], ...] = (pattern,)
    while name := _parse_name_at(text, start, patterns):
        person, end = name
        people.append(person)
        ends.append(end)
        is_last = is_next_last
        separator = _NAME_SEPARATOR.match(text, end)
        if not separator or not separator[0].strip():
            break
        start, is_next_last = separator.end(), bool(separator["and"])
        if is_last and not is_next_last:
            break
        patterns = name_format.subsequent
        if is_next_last and pattern is not _SURNAME_LETTERS:
            patterns += (_INITIALS_FIRST, _GIVEN_FIRST)
    if not is_last and pattern in (_GIVEN_FIRST, _SURNAME_GIVEN):
        # A title in title case has the form of a name, so the last name needs other evidence.
        while len(people) > 1 and not _is_last_full_name(text, people[-1], ends[-2], ends[-1], name_format):
            del people[-1], ends[-1]
    et_al = _ET_AL.match(text, ends[-1])
    return people, et_al.end() if et_al else ends[-1]


def _is_last_full_name(text: str, person: Person, start: int, end: int, name_format: NameFormat) -> bool:
    if (
        text[start] != ","
        or _AFTER_FULL_NAME.match(text, end)
        or min(map(len, person.forenames), default=0) == 1
    ):
        return True
    return name_format.first is _GIVEN_FIRST and text.startswith(",", end) and len(text) - end > 45


def _parse_name_at(text: str, start: int, patterns: Sequence[re.Pattern[str]]) -> tuple[Person, int] | None:
    if start and text[start - 2] == "," and _JOURNAL_WITH_INITIAL.match(text, start):
        return None
    for pattern in patterns:
        if name := pattern.match(text, start):
            return Person(name["last"], _split_forenames(name["first"])), name.end()
    # A short segment that matches no pattern is accepted if a valid name follows it.
    if (
        (start or patterns[0] is not _GIVEN_FIRST)
        and patterns[0] is not _SURNAME_GIVEN
        and (irregular := _IRREGULAR_NAME.match(text, start, start + 40))
    ):
        separator = _NAME_SEPARATOR.match(text, irregular.end())
        if (
            separator
            and patterns[0].match(text, separator.end())
            and not _JOURNAL_WITH_INITIAL.match(text, separator.end())
            and "et al" not in irregular[0]
        ):
            return Person(max(irregular[0].replace(",", " ").split(), key=len)), irregular.end()
    return None


@lru_cache(maxsize=2048)
def _split_forenames(text: str) -> tuple[str, ...]:
    is_concatenated = len(text) < 5 and text.isupper() and text.isalpha()
    return tuple(text if is_concatenated else _INITIAL.findall(text))
