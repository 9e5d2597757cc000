"""Separates footnote and affiliation marks from a URL or a word. Only the font size distinguishes them."""

import re
from collections.abc import Iterator

from blobproc_assets.derive.pdf.editor import Glyph, GlyphRange, PageEditor
from blobproc_assets.derive.pdf.structs import CharStruct

# A URL, and the first word of the next line if the URL ends its line.
_URL_WORDS = re.compile(r"(\S+)(?: ?\n(\S+))?")
# Digits before punctuation are too common at the end of a DOI to check, unless they follow a word.
_POSSIBLE_MARK = re.compile(r"(?:\d|[.,;)/][a-z]|[a-z)/]\d\d?[.,;)\]])\Z")
_URL_SCHEME = re.compile(r"(?<=\w)(?:https?|ftp)\Z")
_MAX_MARK_LENGTH = 12
_MAX_MARK_SIZE_RATIO = 0.85


def separate_url_marks(editor: PageEditor) -> None:
    """Insert a space before each superscript that ends a URL."""
    text = editor.text
    spans = {*_iter_candidate_spans(text, "://"), *_iter_candidate_spans(text, "www.")}
    for end, start in sorted(
        {end: start for start, end in sorted(spans, reverse=True)}.items(), reverse=True
    ):
        if not (line := editor.get_line(start)):
            continue
        if text[end] == "\n" and text[end - 1].isalnum():
            first, last = CharStruct.from_address(line.first_char), CharStruct.from_address(line.last_char)
            if last.size >= first.size:
                continue  # A URL that ends its line needs no traversal of the characters.
        window = editor.read_glyphs(max(start, end - _MAX_MARK_LENGTH), end, line)
        for index, glyph in enumerate(window.glyphs):
            if _is_superscript(glyph, window.glyphs[0]):
                _insert_space(editor, window, index)
                break
    editor.refresh()


def separate_leading_marks(editor: PageEditor) -> None:
    """Insert a space after a raised number before a capitalized word, and after any mark before a URL."""
    text = editor.text
    offsets = [offset for offset in editor.find_shape(b"0aaa") if text[offset + 1 : offset + 4].istitle()]
    offsets += [
        scheme.start() - 1
        for end in editor.find_shape(b"://")
        if (scheme := _URL_SCHEME.search(text, max(0, end - 5), end))
    ]
    for offset in sorted(offsets, reverse=True):
        pair = editor.read_glyphs(offset, offset + 2)
        if pair.glyphs and _is_superscript(*pair.glyphs):
            _insert_space(editor, pair, 1)
    editor.refresh()


def _iter_candidate_spans(text: str, prefix: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each URL fragment that starts with `prefix` and may end with a footnote mark."""
    position = 0
    while (position := text.find(prefix, position)) >= 0 and (match := _URL_WORDS.match(text, position)):
        for start, end in (match.span(1), match.span(2)):
            if start >= 0 and _POSSIBLE_MARK.search(text, max(start, end - 4), end):
                yield start, end
        position = match.end(1)


def _is_superscript(glyph: Glyph, base: Glyph) -> bool:
    max_size = _MAX_MARK_SIZE_RATIO * base.size
    return bool(glyph.size < max_size and glyph.struct.y < base.struct.y - 0.1 * max_size)


def _insert_space(editor: PageEditor, window: GlyphRange, index: int) -> None:
    glyphs = window.glyphs
    editor.replace_glyphs(window, [*glyphs[:index], editor.create_glyph(" ", glyphs[index]), *glyphs[index:]])
