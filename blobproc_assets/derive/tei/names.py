"""Parses a personal name as it appears in a byline."""

import re
from functools import lru_cache

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.tei.model import Person

UPPER = (
    "["
    + "".join(letter for letter in map(chr, [*range(0x530), *range(0x1E00, 0x1F00)]) if letter.isupper())
    + "]"
)
PARTICLES = (
    "van|von|der|den|del|della|delle|dell|de|di|da|das|dos|do|du|la|le|los|las|ten|ter|te|zu|zur|vom|af|al|el|bin"
    "|ben|ibn|op|het|st\\."
)
_PARTICLE = re.compile(PARTICLES, re.I)
# Anything but digits and punctuation, as names often contain spacing accents or unmapped glyphs.
LETTER = r"[^\s!-@\[-_{-~«»·\u2010-\u2027\u3000-\u303f\uff00-\uff20]"
CJK_LETTER = "[\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]"

_DEGREE = re.compile(
    r"(?:Ph\.? ?D|M\.?D|M\.?Sc?|B\.?Sc|MPH|MBA|MBBS|MBChB|MHS|MSN|BSN|RN|DDS|DMD|DVM|DrPH|PharmD|DPhil|ScD"
    r"|FRC\w+|MRC\w+|FAC[A-Z]+|J[Rr]|Sr|II|III|IEEE)\b\.?"
)
_HONORIFIC = re.compile(r"(?:(?:Prof|Professor|Dr|Dra|Mr|Mrs|Ms|Assoc|Asst)\b[.:]* ?)+")
_PATRONYMIC = re.compile(r"(?i)(?:[вь]ич|[вч]на)$")
_UNSPACED_PERIOD = re.compile(rf"\.(?={UPPER})")
_NAME_PART = re.compile(rf"(?:[dl]['’]|[ae]l-)?{UPPER}{LETTER}*(?:[-–.'’]{{1,2}}{LETTER}+)*\.?")
_NOT_A_NAME = re.compile(
    r"(?i)\b(?:of|the|for|with|from|abstract|author|article|editor|received|accepted|published"
    r"|keywords?|introduction|correspond\w+|member|fellow|student|professor|lecturer|street|road|avenue"
    r"|state|city|review|report|study|analysis|group|team|consortium|january|february|march|july|september"
    r"|october|november|december|volume|issue|open|access|email|online|copyright|contents|medicine|medical"
    r"|health|national|licen[sc]e|commons|international|united|republic|new|original|manuscript|version"
    r"|paper|physics|chemistry|biology|mathematics|journal|thesis|dissertation|degree|bachelor|semester"
    r"|committee|essay|symposium|conference|workshop|chapter|appendix|россия|федераци\w|журнал|вестник)s?\b"
    r"|(?-i:(?<=[A-ZА-Я]{3}) (?:IN|ON|TO|BY|AT|AS|IS|В|НА|ДЛЯ) (?=[A-ZА-Я]{4}))"
)


@lru_cache(maxsize=256)  # The title and byline stages parse the same rows.
def parse_byline_name(text: str) -> Person | None:
    """Parse `text` as one person's name. Return None if it is not a name."""
    if honorific := _HONORIFIC.match(text):
        text = text[honorific.end() :]
    words = text.split()
    while words and len(words) != 2 and _DEGREE.fullmatch(words[-1]):  # In "Smith MD" they are initials.
        words.pop()
    parts = _UNSPACED_PERIOD.sub(". ", " ".join(words)).split()
    if not 2 <= len(parts) <= 7 or not all(
        _NAME_PART.fullmatch(part) or _PARTICLE.fullmatch(part) or part in "eyi" for part in parts
    ):
        return None
    if _NOT_A_NAME.search(text) or lexicon.INSTITUTION.search(text):
        return None
    if parts[-1].islower() or all(len(part.strip(".")) < 2 for part in parts):
        return None
    start, end = _find_surname_span(parts)
    forenames = parts[:start] + parts[end:]
    return Person(
        _normalize_case(" ".join(parts[start:end]).rstrip(".")),
        tuple(_normalize_case(forename.strip(".")) for forename in forenames),
    )


def is_degree(text: str) -> bool:
    return bool(_DEGREE.match(text)) or (
        len(text) < 10 and sum(map(str.isupper, text)) > 1 and " " not in text
    )


def _find_surname_span(parts: list[str]) -> tuple[int, int]:
    """Return the start and end index of the surname in `parts`."""

    def is_initials(part: str) -> bool:
        return part.isupper() and len(part.replace(".", "").replace("-", "")) < (2 if is_all_uppercase else 3)

    is_all_uppercase = all(part.isupper() for part in parts)
    word_indexes = [index for index, part in enumerate(parts) if not is_initials(part)] or [len(parts) - 1]
    if word_indexes[-1] < len(parts) - 1 and word_indexes[0] == 0:  # Smith JA
        return 0, word_indexes[-1] + 1
    uppercase_indexes = [index for index in word_indexes if parts[index].isupper()]
    if uppercase_indexes and len(uppercase_indexes) < len(word_indexes):  # Marie CURIE, or WANG Wei
        return uppercase_indexes[0], uppercase_indexes[-1] + 1
    if len(parts) == 3 and _PATRONYMIC.search(parts[2]) and not _PATRONYMIC.search(parts[1]):
        return (0, 1) if len(word_indexes) == 3 else (2, 3)  # Петров Иван Ильич, or И. И. Рабинович
    start = word_indexes[-1]
    if start > 1 and parts[start].title() in ("Filho", "Neto", "Junior", "Júnior", "Sobrinho"):
        start -= 1
    while start > 1 and _PARTICLE.fullmatch(parts[start - 1]):
        start -= 1
    return start, word_indexes[-1] + 1


def _normalize_case(name: str) -> str:
    return name.title() if name.isupper() and len(name) > 2 else name
