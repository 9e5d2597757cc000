"""Finds callouts: pointers from a paragraph to references, figures, tables and footnotes."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from blobproc_assets.derive.layout.text_flow import MARK_END, MARK_START
from blobproc_assets.derive.tei.model import ArticleBody, Person, Reference

_NUMBER_LIST = r"\d{1,4}(?: ?[,;–−-] ?\d{1,4})*"
_NUMERIC_STYLES = {
    "[": re.compile(rf"\[(?<!\b[a-zA-Z]\[)({_NUMBER_LIST})(?:, [^\[\]]{{1,25}})?\]"),
    MARK_START: re.compile(
        rf"{MARK_START}(?<![\d ]{MARK_START})(?<!\b[a-zA-Z]{MARK_START})(?<!\b[ckm]m{MARK_START})"
        rf"[ (\[]?({_NUMBER_LIST})[ ,.)\]]*{MARK_END}"
    ),
    "(": re.compile(rf"\((?<!Eq\. \()(?<!\b[a-zA-Z]\()({_NUMBER_LIST})\)"),
}
_DECISIVE_LABEL_COUNT = 15
_CITATION_KEYS = re.compile(r"\[([^\[\]]{2,80})\]")
_CITATION_KEY = re.compile(r"[^,; ][^,;]*")
_NUMBER = re.compile(r"\d+")
_YEAR = re.compile(r"(?:19|20|18)\d\d[a-z]?\b")
_YEAR_SUFFIX = re.compile(r"[a-z]\b")
_YEAR_SEPARATOR = re.compile(r"[,;] ?")
_NAME = re.compile(r"[^\W\d_](?:[\w-]++|['’](?!s\b)\w)++")  # without a possessive ending
_FLOAT = re.compile(r"(?:F(?:igures?|igs?\.?|iguras?)|T(ab(?:les?|\.|elas?|las?))) ?(\d+|[IVX]+\b)")


class Callout(NamedTuple):
    start: int
    end: int
    kind: str
    target: str


class _Work(NamedTuple):
    target: str
    coauthors: Sequence[Person]


class CalloutFinder:
    """Detects the document's citation style from `body`, then finds the callouts in each paragraph."""

    def __init__(self, body: ArticleBody, references: Sequence[Reference]) -> None:
        self._targets_by_label = {
            reference.label: f"b{index}" for index, reference in enumerate(references) if reference.label
        }
        self._works_by_year: dict[str, dict[str, list[_Work]]] = {}
        for index, reference in enumerate(references):
            if (
                reference.year
                and not reference.label
                and (
                    name_words := _NAME.findall(
                        reference.authors[0].surname if reference.authors else reference.organisation
                    )
                )
            ):
                works_by_name = self._works_by_year.setdefault(_find_suffixed_year(reference), {})
                work = _Work(f"b{index}", reference.authors[1:])
                works_by_name.setdefault(name_words[-1].casefold(), []).append(work)
        self._float_targets = {
            (caption.is_table, caption.label): format_float_id(index, caption.is_table)
            for index, caption in reversed(list(enumerate(body.captions)))
        }
        self._footnote_targets = {note.label: f"foot_{index}" for index, note in enumerate(body.footnotes)}
        is_numbered = "1" in self._targets_by_label
        self._numeric_pattern = _detect_numeric_style(body, self._targets_by_label) if is_numbered else None

    def find(self, text: str) -> list[Callout]:
        """Return the non-overlapping callouts in `text`, sorted by position."""
        callouts: list[Callout] = []
        for callout in sorted(
            [
                *self._find_label_callouts(text),
                *self._find_author_year_callouts(text),
                *self._find_float_callouts(text),
                *self._find_footnote_callouts(text),
            ]
        ):
            if not callouts or callout.start >= callouts[-1].end:
                callouts.append(callout)
        return callouts

    def _find_label_callouts(self, text: str) -> Iterator[Callout]:
        if self._numeric_pattern:
            for group in self._numeric_pattern.finditer(text):
                numbers = list(_NUMBER.finditer(text, *group.span(1)))
                if all(number[0] in self._targets_by_label for number in numbers):
                    for number in numbers:
                        start = group.start() if number is numbers[0] else number.start()
                        end = group.end() if number is numbers[-1] else number.end()
                        yield Callout(start, end, "bibr", self._targets_by_label[number[0]])
        elif self._targets_by_label:
            for group in _CITATION_KEYS.finditer(text):
                for key in _CITATION_KEY.finditer(text, *group.span(1)):
                    if key[0] in self._targets_by_label:
                        yield Callout(*key.span(), "bibr", self._targets_by_label[key[0]])

    def _find_author_year_callouts(self, text: str) -> Iterator[Callout]:
        """Yield a callout where a reference's year follows its first author's name within 60 characters.

        In "Berg (2001, 2004)", the second year is a callout of its own.
        """
        search_start, name, cited_names = 0, "", ""
        for year in _YEAR.finditer(text) if self._works_by_year else ():
            works_by_name = self._works_by_year.get(year[0], {})
            start = year.start()
            if not _YEAR_SEPARATOR.fullmatch(text, search_start, start):
                name, start = _find_name(text, max(search_start, start - 60), start, works_by_name)
                cited_names = text[start + len(name) : year.start()]
            if works := works_by_name.get(name):
                target = _choose_work(works, cited_names).target
                has_closing_parenthesis = text.startswith(")", year.end()) and "(" in text[start : year.end()]
                yield Callout(start, year.end() + has_closing_parenthesis, "bibr", target)
            search_start = year.end()

    def _find_float_callouts(self, text: str) -> Iterator[Callout]:
        for match in _FLOAT.finditer(text) if "Fig" in text or "Tab" in text else ():
            if target := self._float_targets.get((bool(match[1]), match[2])):
                yield Callout(*match.span(2), "table" if match[1] else "figure", target)

    def _find_footnote_callouts(self, text: str) -> Iterator[Callout]:
        if (
            self._footnote_targets
            and MARK_START in text
            and self._numeric_pattern is not _NUMERIC_STYLES[MARK_START]
        ):
            for match in _NUMERIC_STYLES[MARK_START].finditer(text):
                if target := self._footnote_targets.get(match[1]):
                    yield Callout(*match.span(), "foot", target)


def _detect_numeric_style(body: ArticleBody, labels: Container[str]) -> re.Pattern[str]:
    """Return the pattern that matches most distinct `labels`, in the first sections if they have enough.

    Exponents, footnote marks and equation numbers resemble the other styles, so brackets count double.
    """
    cited_labels: dict[str, set[str]] = {opening: set() for opening in _NUMERIC_STYLES}
    for section in body.sections:
        text = " ".join(section.paragraphs)
        for opening, pattern in _NUMERIC_STYLES.items():
            numbers = _NUMBER.findall(" ".join(pattern.findall(text))) if opening in text else ()
            cited_labels[opening].update(number for number in numbers if number in labels)
        if max(map(len, cited_labels.values())) >= _DECISIVE_LABEL_COUNT:
            break
    return _NUMERIC_STYLES[
        max(cited_labels, key=lambda opening: len(cited_labels[opening]) * (2 if opening == "[" else 1))
    ]


def _find_suffixed_year(reference: Reference) -> str:
    """Return the year of `reference` with its letter, as in "2001b", if it has one."""
    suffixes = (_YEAR_SUFFIX.match(text) for text in reference.raw.split(reference.year)[1:])
    return reference.year + next((suffix[0] for suffix in suffixes if suffix), "")


def _find_name(text: str, start: int, end: int, names: Container[str]) -> tuple[str, int]:
    """Return the first of `names` in `text[start:end]` and its offset, or "" and `end`."""
    for word in _NAME.finditer(text, start, end) if names else ():
        if (name := word[0].casefold()) in names:
            return name, word.start()
    return "", end


def _choose_work(works: Sequence[_Work], cited_names: str) -> _Work:
    """Return the work whose co-authors match `cited_names`. `works` share a first author and a year."""
    if len(works) == 1:
        return works[0]

    def score_work(work: _Work) -> tuple[bool, int]:
        cited_count = sum(person.surname in cited_names for person in work.coauthors)
        has_matching_count = (
            len(work.coauthors) > max(cited_count, 1)
            if "et al" in cited_names
            else len(work.coauthors) == cited_count
        )
        return has_matching_count, cited_count

    return max(works, key=score_work)


def format_float_id(index: int, is_table: bool) -> str:
    return f"{'tab' if is_table else 'fig'}_{index}"
