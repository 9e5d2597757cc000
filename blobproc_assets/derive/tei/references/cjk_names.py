"""Parses Chinese, Japanese and Korean author names at the start of a citation."""

import re

from blobproc_assets.derive.tei.model import Person
from blobproc_assets.derive.tei.references.normalization import CJK

_HAN = r"\u3400-\u9fff\uf900-\ufaff々"
_ROLE = (
    r"(?: ?(?:외|外|等|他|ほか|ら)(?: ?\d+ ?[人인명名]?)?|,? ?(?:主编|编著|編著"
    r"|[编編著]|편저?|지음)|,? et al\.?)"
)
_NAME = re.compile(
    rf"(?P<name>[{_HAN}]{{1,3}} [{_HAN}\u3040-\u30ff]{{1,3}}|[{_HAN}]{{2,5}}?"
    rf"|[{_HAN}]{{1,3}}[\u3040-\u30ff]{{2,4}}?"
    r"|[\uac00-\ud7af]{2,4}?)"
    rf"(?P<role>{_ROLE}|, ?(?:等|他|ほか))?(?= ?[,.;:、・·ㆍ/&(\[“\"'‘「『《]| \d{{4}}| and | 및 )"
)
_SEPARATOR = re.compile(r" ?[,;、・·ㆍ/&] ?| and | 및 |\.(?! )|(?P<period>\. )")
_DATE = re.compile(r" ?\(?\d{4}")
_BRACKETED_DATE = re.compile(r"[^\d ] ?\(\d{4}\)\.")
_COMPOUND_SURNAMES = ("欧阳", "歐陽", "司马", "司馬", "上官", "诸葛", "諸葛", "남궁", "황보", "제갈", "선우")
_KANA = re.compile(r"[\u3040-\u30ff]")
_LETTERS = re.compile(f"[{CJK}A-Za-z]{{2}}")


def parse_cjk_names(text: str) -> tuple[list[Person], int]:
    """Return the people at the start of `text`, which is a CJK letter, and the end of their names."""
    is_japanese = bool(_KANA.search(text))
    people: list[Person] = []
    start = end = 0
    is_after_period = False
    while (name := _NAME.match(text, start)) and _LETTERS.search(text, name.end()):
        is_long = len(name["name"]) > (4 if is_japanese else 3) + (" " in name["name"])
        is_delimited = _DATE.match(text, name.end()) or name["role"]
        # A period also ends the list, so the title after it must not be taken for a name.
        is_title = is_after_period and (is_long or not _BRACKETED_DATE.search(text, start, start + 24))
        if people and not is_delimited and (is_title or (is_long and not is_japanese)):
            break
        people.append(_split_name(name["name"], is_japanese))
        end = name.end()
        if name["role"] or not (separator := _SEPARATOR.match(text, end)):
            break
        start, is_after_period = separator.end(), bool(separator["period"])
    return people, end


def _split_name(name: str, is_japanese: bool) -> Person:
    """Split `name` into surname and given name. An unspaced Japanese name is ambiguous, and stays whole."""
    surname, _, given_name = name.partition(" ")
    if not given_name and not is_japanese:
        length = 2 if name.startswith(_COMPOUND_SURNAMES) and len(name) > 2 else 1
        if len(name) <= length + 2:
            surname, given_name = name[:length], name[length:]
    return Person(surname, (given_name,) if given_name else ())
