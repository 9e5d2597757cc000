"""Finds the end of the title of a book, thesis, report or proceedings, before its notes and imprint."""

import re
from itertools import pairwise

from blobproc_assets.derive.tei.references.journal import is_title_abbreviation
from blobproc_assets.derive.tei.references.locator import ANY_YEAR, MONTH
from blobproc_assets.derive.tei.references.normalization import CJK, CJK_CHARACTER
from blobproc_assets.derive.tei.references.words import (
    CONFERENCE,
    PERIODICAL,
    PUBLISHER,
    count_lowercase_words,
    has_venue_keyword,
    is_capitalized,
    score_abbreviation,
)

# The genre of a work that has no venue.
GENRE = re.compile(
    r"(?i:(?:unpublished |\(?(?:ph\.? ?d|m\.? ?sc?|m\.? ?a|b\.? ?sc?|doctoral"
    r"|master(?:['’]?s)?|bachelor['’]?s"
    r"|diploma|honou?rs)\.? ?)+(?:thesis|diss(?:ertation|\.))|thesis\b|th[eè]se\b(?! [a-z]{4})|tes(?:e|is)\b"
    r"|dissertation(?! abstracts)\b|disserta[çc][aã]o|diss\.|(?:авто)?реф\.|дис\.|монограф|учеб"
    r"|(?:tech(?:nical|\.)?|research|internal|final) (?:rep(?:ort\b|\.)|rpt|memo|note)|report (?:no|#|\d)"
    r"|(?:working|discussion|white) paper|(?:\w+ )?patent(?=[ ,.]*(?:no\b|appl|[#№\d]|[a-z]{2} ?\d|$))"
    r"|preprint|mimeo|unpublished|manuscript\b"
    r"|(?:private|personal) communication|in preparation|submitted\b|in press|forthcoming|to appear"
    r"|(?:plenary |invited )?talk (?:at|given))"
)
_EDITION = (
    r"(?:\d{1,2}(?:st|nd|rd|th|e|ème|a|ª|\.|-е)?|[Ff]irst|[Ss]econd|[Tt]hird|[Ff]ourth|[Ff]ifth"
    r"|[Ss]ixth|[Ss]eventh|[Rr]ev(?:ised|\.))"
    r" ?(?:rev\. )?(?:[EeÉé]d(?:ition|n|\b)|Aufl|изд)"
)
_CONTRIBUTOR = (
    r"(?:[Ee]dited|[Tt]ranslated|[Dd]irected|[Cc]ompiled|[Rr]evised)(?: and \w+)? by|[Ee]ds?\.(?= [A-Z])"
    r"|[Tt]ra(?:ns|d)\.(?= [A-Z][a-z.]+ ?[A-Z][a-z]*\b(?!\.? \d))(?<!IEEE Trans\.)|Dir\."
    r"|[Hh](?:rs)?g\. v|Éditeurs? ?:"
)
_NOTE = re.compile(
    rf"(?=[.,;: (\[])(?:(?:[.,;:] | ?[(\[])(?:{GENRE.pattern}|{_CONTRIBUTOR}|\d+ vols|[Vv]ol(?:s?\."
    rf"|ume) ?[\dIVX]|[Vv]er(?:sion|\.) \d|(?:[Cc]h(?:ap)?|[Ss]ec)\. ?\d"
    rf"|pp?\. ?\d|\d+ ?pp?\b|pages \d|[Nn]o\. ?\d|DVD)|[.,;]? \(?{_EDITION}| (?=Ph\.?D\.? ?[Tt]hesis)| / )"
)
_PLACE_WORD = r"[^\W\d_a-zа-я][\w’'-]*+"
_PLACE = (
    rf"(?:(?:St\. )?{_PLACE_WORD}(?: (?:am |de )?{_PLACE_WORD}){{0,2}}|"
    rf"(?:[A-ZА-Я]\w{{0,4}}\. ?){{1,2}}(?=[:,;])"
    r"|\[?[Ss]\. ?l\.\]?)"
)
_PLACE_AND_PUBLISHER = re.compile(
    rf"[.,;?!] (?:[–—-] )?{_PLACE}(?:(?:, (?P<region>{_PLACE}))|(?:;| and| &"
    rf"|/) ?{_PLACE})? ?: ?(?=[^a-z\d]|de )"
    rf"|[.,] ?[{CJK}]{{2,4}} ?:"
)
_PLACE_SEGMENT = re.compile(rf"{_PLACE_WORD}(?: {_PLACE_WORD})?")
_REPORT = re.compile(r"\bReport\b|\bTR[- ]?\d|\bSeries\b|\bseries of|\b(?:[Tt]hesis|[Tt]ezi|[Ss]kripsi)\b")
_BOOK_NOTE = re.compile(rf"[.,(] ?(?:{_EDITION}|{_CONTRIBUTOR}|{GENRE.pattern})|\([^():]{{3,30}}: ?[A-Z]")
_PARENTHESIS = re.compile(r" ?[(\[]([^()\[\]]*+)(?:[)\]]|$)")
_PARENTHESIZED_NOTE = re.compile(
    rf"\b{ANY_YEAR}[a-z]?$|^[^:]{{3,30}}: ?[A-Z]|^\d+[-–]\d+$|\b(?:[Ee]ds?|[Tt]rans"
    rf"|[Vv]ol|pp)\b|[Tt]hesis|Series"
)
_SEGMENT_END = re.compile(r"[.?!;,][”’\"]? (?:[–—] )?|[.,]$")
_DATE_SEGMENT = re.compile(
    rf"(?:[\d–-]+ )?(?:{MONTH}\.? (?:[\d–-]+,? )?)?\(?c?{ANY_YEAR}[a-z]?\)?(?:[.,;:]|$)|{MONTH}\.? \d"
)


def has_imprint(text: str) -> bool:
    """Return whether `text` names a publisher, or starts with a place of publication or a genre."""
    imprint = _PLACE_AND_PUBLISHER.match(". " + text)
    return bool(imprint or GENRE.match(text) or PUBLISHER.search(text) or _REPORT.search(text))


def starts_with_imprint(text: str) -> bool:
    """Return whether `text` starts with a note or with a place of publication."""
    return bool(_NOTE.match(". " + text) or _PLACE_AND_PUBLISHER.match(". " + text))


def has_book_marker(text: str, locator_end: int) -> bool:
    """Return whether `text` has an edition, a genre or a contributor, or an imprint after `locator_end`."""
    return bool(_BOOK_NOTE.search(text) or _PLACE_AND_PUBLISHER.search(text, locator_end))


def find_title_end(text: str, is_container: bool = False) -> int:
    """Return the offset at which the title at the start of `text` ends.

    `is_container` is true for the title of an edited book or of proceedings, which may have abbreviations.
    """
    end, is_delimited = _find_first_marker(text)
    spans = _find_segment_spans(text[:end], is_container)
    clause_separators = ",;" if is_delimited and not is_container else ","
    for index, ((_, previous_end), (start, segment_end)) in enumerate(pairwise(spans), 1):
        is_sentence = text[previous_end] not in clause_separators
        if _DATE_SEGMENT.match(text, start) and (is_sentence or not CONFERENCE.search(text, start, end)):
            del spans[index:]
            is_delimited = is_delimited or (is_sentence and index == 1)
            break
        if is_sentence and not _is_subtitle(text, start, end, is_container, is_delimited):
            return previous_end + (text[previous_end] in "?!")
        segment = text[start:segment_end]
        if count_lowercase_words(segment) > 1:
            continue
        if not is_container and (CONFERENCE.match(segment) if is_delimited else has_venue_keyword(segment)):
            return previous_end
        if not is_sentence and (PUBLISHER.search(segment) or _REPORT.search(segment)):
            is_after_place = index > 1 and _PLACE_SEGMENT.fullmatch(text, *spans[index - 1])
            return spans[index - 2][1] if is_after_place else previous_end
    if not is_delimited:
        _drop_imprint_segments(text, spans)
    return spans[-1][1] + text.startswith(("?", "!"), spans[-1][1])


def _find_first_marker(text: str) -> tuple[int, bool]:
    """Return the offset of the first note or imprint in `text`, and whether no imprint can precede it."""
    note = _NOTE.search(text, 2)
    end = note.start() if note else len(text)
    for parenthesis in _PARENTHESIS.finditer(text, 2):
        if parenthesis.start() < end and _is_parenthesized_note(parenthesis):
            return parenthesis.start(), bool(parenthesis[1]) and not parenthesis[1].isdecimal()
    imprint = next(reversed(list(_PLACE_AND_PUBLISHER.finditer(text, 2))), None) if ":" in text else None
    if imprint and (start := imprint.start()) < end and count_lowercase_words(text[start:end]) < 3:
        if text[start] != ",":
            return start + (text[start] in "?!"), True
        if not _BOOK_NOTE.match(text, end):  # Before a note, the colon starts a subtitle.
            is_place_after_title_segment = len(imprint["region"] or "") > 6
            return imprint.start("region") - 2 if is_place_after_title_segment else start, True
    return end, note is not None and not re.match(r", (?:\d+ ?)?p", note[0])


def _is_parenthesized_note(parenthesis: re.Match[str]) -> bool:
    content = parenthesis[1]
    is_inside_title = " " not in content and parenthesis.string.startswith((" ", ":"), parenthesis.end())
    if content.isupper() or is_inside_title:
        return False
    return not parenthesis[0].endswith(")") or bool(
        _PARENTHESIZED_NOTE.search(content) or PUBLISHER.search(content)
    )


def _find_segment_spans(text: str, is_container: bool) -> list[tuple[int, int]]:
    """Return the spans of `text` between commas and sentence ends, outside parentheses."""
    spans: list[tuple[int, int]] = []
    start = 0
    for separator in _SEGMENT_END.finditer(text, 1):
        end = separator.start()
        if text.rfind("(", 0, end) > text.rfind(")", 0, end) and ")" in text[end:]:
            continue
        if text[end] == "." and separator.end() < len(text):
            word = text[start:end].rpartition(" ")[2]
            may_be_abbreviated = is_container or word == "Univ" or text.endswith(f", {word}", 0, end)
            is_abbreviation = may_be_abbreviated and word[:1].isupper() and score_abbreviation(word) > 0
            is_chapter_number = word.isdecimal() and len(word) < 3 and end - start < 11
            if is_abbreviation or is_chapter_number or is_title_abbreviation(text, end):
                continue
        spans.append((start, end))
        start = separator.end()
    return [*spans, (start, len(text))] if start < len(text) or not spans else spans


def _is_subtitle(text: str, start: int, end: int, is_container: bool, is_delimited: bool) -> bool:
    """Return whether the sentence at `start` continues a title."""
    sentence = re.split(r"(?<=\w{3})\. ", text[start:end], maxsplit=1)[0]
    if CONFERENCE.search(sentence):
        return is_container and not CONFERENCE.search(text, 0, start)
    first_clause = sentence.partition(",")[0]
    if _REPORT.search(sentence) or PUBLISHER.search(first_clause) or PERIODICAL.search(sentence):
        return False
    has_continuation = is_delimited or start + len(sentence) + 6 < end or ", " in sentence
    has_article = bool(re.match(r"(?:An?|On|Eine?|Une?) ", sentence))
    return count_lowercase_words(first_clause) + has_article > (0 if has_continuation else 2)


def _drop_imprint_segments(text: str, spans: list[tuple[int, int]]) -> None:
    """Drop the last `spans` if they are short and capitalized, as are a place and a publisher."""
    for _ in range(4):
        segment = text[slice(*spans[-1])]
        if len(spans) == 1 or segment.startswith(("and ", "& ", "et ", "und ", "y ")):
            return
        if CJK_CHARACTER.search(segment):
            spans.pop()
            return
        is_name = is_capitalized(segment) and segment.count(" ") < 3 and " and " not in segment
        if not (is_name or PUBLISHER.search(segment)):
            return
        spans.pop()
