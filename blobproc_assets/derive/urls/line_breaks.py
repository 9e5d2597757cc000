"""Decides whether the first word of a line continues the URL at the end of the previous line."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from blobproc_assets.derive.urls.syntax import ACCESS_NOTE, FILE_EXTENSIONS

_MARGIN_LINE_COUNT = 12  # including the blank lines between blocks
_MAX_MARGIN_CHARS = 1000
_CONTEXT_CHARS = 300
_MIN_FULL_LINE_RATIO = 0.75

_LINE_END = re.compile(r" ?(?:\n\n? ?|\Z)")
_LINE = re.compile(r"\S.*")
_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page )?\d{1,4}(?: ?(?:of|/) ?\d+)?[^\w.]*")
_FOOTNOTE_LABEL = re.compile(r"\s*(?:\d{1,3}(?![\d.])|[*∗†‡])")

_NEW_ITEM = re.compile(
    r"(?i)[(\[]|[#%&=]+\s|\w+://|doi:|www\.\w|\d{1,3} ?(?:https?|ftp):|(?:pmid|pmcid|isbn|issn|arxiv):"
)
_PATH_TEXT = re.compile(
    r"\w[/_=?#&%]|[a-z0-9]\.[A-Za-z0-9]{2}|[a-z]-[a-z]+-[a-z]|\d\.\d|[a-z]\d|\d[a-z-]|[A-Z]:?\d{4}"
)
_PROSE_TOKEN = re.compile(
    r"(?:and/or|his/her|e\.g|i\.e|a\.m|p\.m|\d+(?:st|nd|rd|th)|\d+-[a-z]+|(?:19|20)\d\d(?:[a-z]|[-/]\d{2,4})?"
    r"|(?:pp?|vol|no)\.\d.*|\d\d?[./]\d\d?[./]\d{2,4}|\d{4}-\d\d-\d\d|.*@.*)\Z"
)
_STARTS_WITH_DELIMITER = re.compile(r"[/_?=&%#]|\.\w|-\w*[./\d]")
_DOI_PREFIX = re.compile(r"doi\.org/10\.(?:\d{0,3}|\d+/)\Z")
_DOI_REMAINDER = re.compile(r"[a-z\d][\w()/:;.-]*")
_PATH_REMAINDER = re.compile(
    rf"(?=.*[a-z])[a-z\d][\w.~%-]*[/&=%][\w.~%/?=&#()-]*(?<=...)|[\w%-]+\.(?:{FILE_EXTENSIONS})|[\da-f-]{{8,}}"
)
_DOI_END = re.compile(r"[.)\]]|\s?(?:\n|\Z)|,? [(\[A-Z]")
_IDENTIFIER = re.compile(r"[A-Z][a-z]+[A-Z]\w*\.\s*\n|[A-Z]+\d+\.?\s*\n")
_SLUG = re.compile(r"[a-z][a-z\d]*(?:-[a-z\d]+)*")
_SENTENCE_END = re.compile(rf"[)\]]|[.,;](?:\s|\Z)| ?[(\[]?{ACCESS_NOTE}")
_ACCESS_NOTE_NEXT = re.compile(rf"[.,;]?\s[(\[]?{ACCESS_NOTE}")
_INCOMPLETE_ENDINGS = ("://", "/www.", "/wiki/", "/abs/")
_COMMON_TLDS = (".com", ".org", ".net", ".edu", ".gov", ".io")
# Words that end a clause after a complete URL.
_CLAUSE_WORDS = re.compile(
    r"and|or|but|which|where|that|however|also|too|instead|etc|here|there|now|today|soon|again|below|above|free"
    r"|online|website|site|page|repository|database|server|thus|therefore|then|first|itself|alone|[a-z]{3,}ly"
)


@dataclass(frozen=True, slots=True)
class LineBreak:
    """The end of a line, and the start of the next line of body text."""

    page: str
    end: int
    next_page: str
    next_page_index: int
    start: int

    @property
    def is_inside_paragraph(self) -> bool:
        """Whether the line was wrapped at the margin, judged by the lengths of the adjacent lines."""
        *previous_lines, line = self.page[max(0, self.end - _CONTEXT_CHARS) : self.end].split("\n")
        if self.next_page is not self.page:
            if _FOOTNOTE_LABEL.match(line):
                return False
        elif self.page.count("\n", self.end, self.start) > 1 and self.next_page[self.start].isdigit():
            return False
        next_word = self.next_page[self.start : self.start + _CONTEXT_CHARS].split(None, 1)[0]
        width = max(map(len, previous_lines[-2:]), default=0)
        return len(line) + len(next_word) >= _MIN_FULL_LINE_RATIO * width


class LineBreakFinder:
    """Finds the line that follows a position in `pages`, skipping running heads and page numbers."""

    def __init__(self, pages: Sequence[str]) -> None:
        self._pages = pages

    def find_line_break(self, page_index: int, position: int) -> LineBreak | None:
        """Return the line break at `position`, or None if that is not the end of a line with a successor."""
        page = self._pages[page_index]
        if not (line_end := _LINE_END.match(page, position)):
            return None
        if page_index + 1 < len(self._pages) and self._is_end_of_body(page, position):
            next_page = self._pages[page_index + 1]
            for line in _LINE.finditer(next_page, 0, _MAX_MARGIN_CHARS):
                if not self._is_margin_line(line[0]):
                    return LineBreak(page, position, next_page, page_index + 1, line.start())
        if not page[line_end.end() : line_end.end() + 1].strip():
            return None
        return LineBreak(page, position, page, page_index, line_end.end())

    def _is_end_of_body(self, page: str, position: int) -> bool:
        if len(page) - position > _MAX_MARGIN_CHARS or page.count("\n", position) > _MARGIN_LINE_COUNT:
            return False
        line = page[page.rfind("\n", 0, position) + 1 : position]
        return all(map(self._is_margin_line, _LINE.findall(page, position))) and not self._is_margin_line(
            line
        )

    def _is_margin_line(self, line: str) -> bool:
        return bool(_PAGE_NUMBER.fullmatch(line)) or self._margin_line_counts[_get_line_key(line)] > 1

    @cached_property
    def _margin_line_counts(self) -> Counter[str]:
        """The number of pages that have each line among their first or last lines."""
        counts: Counter[str] = Counter()
        for page in self._pages:
            first_lines = page.split("\n", _MARGIN_LINE_COUNT)[:_MARGIN_LINE_COUNT]
            last_lines = page.rsplit("\n", _MARGIN_LINE_COUNT)[-_MARGIN_LINE_COUNT:]
            counts.update({key for key in map(_get_line_key, first_lines + last_lines) if len(key) > 3})
        return counts


def _get_line_key(line: str) -> str:
    """Return `line` without a page number at its start or end."""
    return line.strip("0123456789 ").removesuffix(" of").rstrip("0123456789 ")


def is_incomplete(url: str) -> bool:
    """Return whether `url` has an ending that a complete URL does not have."""
    return url[-1] in "-_=?&%#~(" or url.endswith(_INCOMPLETE_ENDINGS) or bool(_DOI_PREFIX.search(url))


def is_continuation(url: str, word: str, line_break: LineBreak) -> bool:
    """Return whether `word`, which follows `line_break` and has no trailing punctuation, continues `url`."""
    text, end = line_break.next_page, line_break.start + len(word)
    if _NEW_ITEM.match(text, line_break.start):
        return False
    if word.isdecimal():
        return _continues_with_number(url, word, line_break)
    if is_incomplete(url) or _STARTS_WITH_DELIMITER.match(word):
        return True
    if _PROSE_TOKEN.match(word):
        return False
    if word.replace(".", "").isdecimal() and len(word) <= 5:  # a section number
        return False
    if url[-1] == ".":
        return not word[0].isupper() and (_continues_host(url, word) or _continues_path(word))
    if url[-1] in "/:":
        is_slug = _SLUG.fullmatch(word) and not _CLAUSE_WORDS.fullmatch(word)
        is_segment = is_slug or _IDENTIFIER.match(text, line_break.start)
        return bool(
            _continues_path(word)
            or (is_segment and _ends_clause(word, line_break))
            or _ACCESS_NOTE_NEXT.match(text, end)
        )
    if not (url[-1].isalnum() or url[-1] == ")") or not line_break.is_inside_paragraph:
        return False
    if "doi.org/10" in url and _DOI_REMAINDER.fullmatch(word) and sum(map(str.isdigit, word)) > 2:
        return bool(_DOI_END.match(text, end))
    return bool(_PATH_REMAINDER.fullmatch(word) and re.search(r"[._=?\d]|/.*/", word))


def _ends_clause(word: str, line_break: LineBreak) -> bool:
    """Return whether `word` is the last word of the clause that `line_break` interrupts."""
    text, end = line_break.next_page, line_break.start + len(word)
    if not _SENTENCE_END.match(text, end):
        return bool(_LINE_END.match(text, end)) and line_break.is_inside_paragraph
    is_same_block = text is line_break.page and text.count("\n", line_break.end, line_break.start) == 1
    return is_same_block or line_break.is_inside_paragraph


def _continues_host(url: str, word: str) -> bool:
    return url.count("/") == 2 and word.isalpha() and len(word) <= 3 and not url[:-1].endswith(_COMMON_TLDS)


def _continues_path(word: str) -> bool:
    return bool(re.fullmatch(FILE_EXTENSIONS, word) or _PATH_TEXT.search(word))


def _continues_with_number(url: str, digits: str, line_break: LineBreak) -> bool:
    """Return whether `digits` continue `url`, as opposed to being a list label, a line number or a year."""
    text, end = line_break.next_page, line_break.start + len(digits)
    if len(digits) > 4:
        return is_incomplete(url) or url[-1] in "/." or (url[-1].isdigit() and line_break.is_inside_paragraph)
    adjacent_labels = rf"(?m)^ ?(?:{int(digits) - 1}|{int(digits) + 1})(?:[.)]?\s|[.)]?$)"
    context = text[max(0, end - 10 * _CONTEXT_CHARS) : end + 10 * _CONTEXT_CHARS]
    if digits[0] != "0" and re.search(adjacent_labels, context):
        return False
    if is_incomplete(url) or (digits[0] == "0" and len(digits) > 1 and url[-1] in "/."):
        return True
    if _ACCESS_NOTE_NEXT.match(text, end):
        return not _PROSE_TOKEN.match(digits) or url[-1] == "/"
    is_label = len(digits) < 4 and re.match(r"[.)]\s+\w", text[end : end + 5])
    return bool(
        (url[-1].isdigit() or url[-1] == "/" or (url[-1] == "." and len(digits) == 4))
        and not (is_label or _PROSE_TOKEN.match(digits))
        and _ends_clause(digits, line_break)
    )
