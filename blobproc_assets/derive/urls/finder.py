"""Collects the URLs in a document's text and hyperlinks."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence
from urllib.parse import unquote

from blobproc_assets.derive.urls.line_breaks import LineBreak, LineBreakFinder, is_continuation, is_incomplete
from blobproc_assets.derive.urls.syntax import (
    MAX_URL_CHARS,
    get_host,
    is_url,
    match_fragment,
    strip_adjacent_text,
    strip_punctuation,
)

_DEFAULT_SCHEME = "http://"  # as in browsers and Markdown autolinks
# Both patterns start with a literal, which `re` searches for much faster than for an alternation.
_SCHEME_SEPARATOR = re.compile(r":(?: ?\n)?/(?: ?\n)?/")
_WWW_PREFIXES = (re.compile(r"www\.(?<![A-Za-z@/._-]www\.)"), re.compile(r"WWW\.(?<![A-Za-z@/._-]WWW\.)"))
_SCHEME = re.compile(r"(?i)(?:https?|ftps?)\Z")
_WWW_HOST = re.compile(r"(?i)www(?:\.[\w-]+)+\.[^\W\d_]{2,}(?:[:?#]|\Z)")
_HYPHENATED_WORD = re.compile(r"([A-Za-z]{2,})- ([a-z]{2,})")
_TRUNCATED_HOST = re.compile(r"(?!localhost)[\w-]+|(?i:www)\.[\w-]+|[\w.-]+\.[a-z]")


def find_urls(
    pages: Sequence[str],
    hyperlinks: Iterable[str] = (),
    vocabulary: Container[str] = (),
    *,
    is_typeset: bool = True,
) -> list[str]:
    """Return the sorted, unique URLs in the text of `pages` and in `hyperlinks`.

    `vocabulary` has the document's words, which identify hyphenation inside a URL. Without `is_typeset`, a
    line break is assumed to end a paragraph, unless the URL before it is incomplete.
    """
    targets = (link.strip().replace(" ", "%20") for link in hyperlinks)
    urls = set(filter(is_url, (_DEFAULT_SCHEME * target.startswith("www.") + target for target in targets)))
    matches = list(_UrlScanner(pages, urls, vocabulary, is_typeset).iter_urls())
    decoded_targets = set(map(unquote, urls))
    urls.update(url for url in matches if is_url(url) and unquote(url) not in decoded_targets)
    addresses = {unquote(url.partition("://")[2]).rstrip("/") for url in urls}
    urls.update(
        _DEFAULT_SCHEME + url
        for url in matches
        if _WWW_HOST.match(url.partition("/")[0]) and unquote(url).rstrip("/") not in addresses
    )
    return sorted(filter(is_url, urls))


class _UrlScanner:
    """Reads URLs from `pages`. The hyperlink `targets` resolve ambiguous line breaks."""

    def __init__(
        self, pages: Sequence[str], targets: Iterable[str], vocabulary: Container[str], is_typeset: bool
    ) -> None:
        self._pages = pages
        self._addresses = sorted(target.partition("://")[2] for target in targets)
        self._vocabulary = vocabulary
        self._is_typeset = is_typeset
        self._line_breaks = LineBreakFinder(pages)

    def iter_urls(self) -> Iterator[str]:
        """Yield each URL in the text. A `www.` address is yielded without a scheme."""
        end = (0, 0)  # page index and offset
        for page_index, page in enumerate(self._pages):
            for start, scheme in _find_url_starts(page):
                if (page_index, start) >= end:
                    url, end = self._read_url(scheme or _DEFAULT_SCHEME, page_index, start)
                    yield url if scheme else url.removeprefix(_DEFAULT_SCHEME)

    def _read_url(self, scheme: str, page_index: int, start: int) -> tuple[str, tuple[int, int]]:
        """Return the URL whose host is at `start`, or "" if it is truncated, and its end position."""
        fragment = match_fragment(self._pages[page_index], start)
        url, position = scheme + fragment, start + len(fragment)
        while line_break := self._line_breaks.find_line_break(page_index, position):
            fragment = match_fragment(line_break.next_page, line_break.start)
            if len(url) > MAX_URL_CHARS or not (extended_url := self._extend_url(url, fragment, line_break)):
                break
            url, page_index, position = (
                extended_url,
                line_break.next_page_index,
                line_break.start + len(fragment),
            )
        url = strip_adjacent_text(url.replace(" ", "")).replace("<", "%3C").replace(">", "%3E")
        is_line_end = not self._pages[page_index][position : position + 2].lstrip(" ").partition("\n")[0]
        return "" if is_line_end and self._is_truncated(url) else url, (page_index, position)

    def _extend_url(self, url: str, fragment: str, line_break: LineBreak) -> str:
        """Return `url` joined with the `fragment` after `line_break`, or "" if that is no continuation."""
        if url.count(")") > url.count("("):
            return ""
        if not (word := strip_punctuation(fragment) or fragment.rstrip(".,;:")):
            return ""
        for stem in (url, url.removesuffix("-")):  # A hyperlink shows whether a typesetter added the hyphen.
            if self._find_target(stem + word):
                return stem + fragment
        if url.endswith("://"):
            return url + fragment
        complete_url = strip_punctuation(url)
        if self._find_target(complete_url) == complete_url.partition("://")[2] or self._is_clipped(url, word):
            return ""
        can_wrap = self._is_typeset or is_incomplete(url)
        if not (can_wrap and is_continuation(url, word, line_break)):
            return ""
        return (url[:-1] if self._is_hyphenated_word(url, word) else url) + fragment

    def _is_hyphenated_word(self, url: str, word: str) -> bool:
        """Return whether the hyphen that ends `url` splits one of the document's words."""
        if not (url.endswith("-") and (syllables := _HYPHENATED_WORD.search(f"{url[-30:]} {word}"))):
            return False
        head, tail = syllables.groups()
        return head + tail in self._vocabulary and head not in self._vocabulary

    def _is_clipped(self, url: str, word: str) -> bool:
        """Return whether `url` ends inside a word of a hyperlink's target that `word` does not continue."""
        length = len(url.partition("://")[2])
        boundary = self._find_target(url)[length - 1 : length + 1]
        return len(boundary) == 2 and boundary.isalpha() and boundary[1] != word[0]

    def _is_truncated(self, url: str) -> bool:
        """Return whether `url` lacks a top-level domain, or is only a prefix of a hyperlink's path."""
        address = url.partition("://")[2]
        if address.endswith("/-") and self._find_target(url[:-1]) == address[:-1]:
            return True
        if address.rstrip("/") == get_host(url):
            return bool(_TRUNCATED_HOST.fullmatch(address))
        return self._find_target(url) not in ("", address)

    def _find_target(self, url: str) -> str:
        """Return the first hyperlink target that starts with `url`, without its scheme, or ""."""
        prefix = url.partition("://")[2]
        index = bisect_left(self._addresses, prefix)
        return next(
            (address for address in self._addresses[index : index + 1] if address.startswith(prefix)), ""
        )


def _find_url_starts(page: str) -> list[tuple[int, str]]:
    """Return the offset of the host and the scheme of each URL in `page`. A `www.` address has scheme ""."""
    starts = {match.start(): "" for pattern in _WWW_PREFIXES for match in pattern.finditer(page)}
    for separator in _SCHEME_SEPARATOR.finditer(page):
        if scheme := _SCHEME.search(page, max(0, separator.start() - 5), separator.start()):
            starts[separator.end()] = f"{scheme[0]}://"
    return sorted(starts.items())
