"""Corrects characters that common producers map wrongly, where the result is impossible in any language."""

import re
from collections import defaultdict
from collections.abc import Callable

from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.script_normalization import CJK_CHARACTER

_SWAPPED_ASCII = "".join(chr(code << 8) for code in range(ord("!"), ord("~") + 1))
_SWAPPED_RUN = re.compile(f"[{_SWAPPED_ASCII}]+")
_SWAPPED_LOWERCASE_PAIR = re.compile(f"[{_SWAPPED_ASCII[ord('a') - ord('!') :]}]{{2}}")

_SARA_AA, _SARA_AM = "\u0e32", "\u0e33"
_THAI_VOWEL = re.compile(f"(?<=[ก-ฮ่-๋])[{_SARA_AA}{_SARA_AM}]")
_SPLIT_SARA_AM = re.compile(
    f"(?<=[ก-ฮ่-๋])(?:[ \ufffd\u0e4d]([่-๋]?)[{_SARA_AA}{_SARA_AM}]|{_SARA_AM}{_SARA_AA})"
)
_SPACE_BEFORE_THAI_MARK = re.compile("(?<=[ก-ฮัิ-ู]) ([ัิ-ู็-์])")
_MIN_SARA_AM_CONTEXTS = 5


def restore_byte_order(editor: PageEditor) -> None:
    """ASCII in little-endian UTF-16 reads as ideographs: whole lines from Photoshop, ligatures from Word."""
    ideographs = CJK_CHARACTER.findall(editor.non_ascii)
    if ideographs and set(ideographs) <= set(_SWAPPED_ASCII) and _SWAPPED_LOWERCASE_PAIR.search(editor.text):
        _replace_matches(editor, _SWAPPED_RUN, _swap_bytes)


def restore_thai_vowels(editor: PageEditor) -> None:
    """Sara am is painted as a ring and a sara aa. Word maps the ring to a space, and may confuse both."""
    if _SARA_AA in editor.non_ascii or _SARA_AM in editor.non_ascii:
        _restore_sara_aa(editor)
        _replace_matches(editor, _SPLIT_SARA_AM, lambda match: (match[1] or "") + _SARA_AM)
        _replace_matches(editor, _SPACE_BEFORE_THAI_MARK, lambda match: match[1])


def _swap_bytes(match: re.Match[str]) -> str:
    """Keep a run of symbols, such as ∀ or ─, unless its line has swapped letters."""
    line_start, line_end = (
        match.string.rfind("\n", 0, match.start()) + 1,
        match.string.find("\n", match.end()),
    )
    is_swapped = CJK_CHARACTER.search(match.string, line_start, line_end)
    return match[0].encode("utf-16-be").decode("utf-16-le") if is_swapped else match[0]


def _restore_sara_aa(editor: PageEditor) -> None:
    """Sara aa is by far the more frequent vowel, so a font that has only sara am maps both to it."""
    pairs_by_font = defaultdict(list)
    for start, end, line in editor.list_lines() if _SARA_AM in editor.non_ascii else ():
        line_range = editor.read_glyphs(start, end, line)
        for match in _THAI_VOWEL.finditer(editor.text, start, end) if line_range.glyphs else ():
            previous, vowel = line_range.glyphs[match.start() - start - 1 : match.end() - start]
            pairs_by_font[vowel.struct.font].append((previous.character, vowel))
    for pairs in pairs_by_font.values():
        context_count = len({previous for previous, _ in pairs})
        if context_count >= _MIN_SARA_AM_CONTEXTS and all(vowel.character == _SARA_AM for _, vowel in pairs):
            for _, vowel in pairs:
                vowel.set_character(_SARA_AA)
            editor.mark_stale()
    editor.refresh()


def _replace_matches(
    editor: PageEditor, pattern: re.Pattern[str], get_text: Callable[[re.Match[str]], str]
) -> None:
    """Give the last glyphs of each match the characters of `get_text(match)`, and remove the others."""
    for match in editor.find_matches(pattern):
        original, text = editor.read_glyphs(*match.span()), get_text(match)
        glyphs = original.glyphs[-len(text) :]
        for glyph, character in zip(glyphs, text, strict=False):
            glyph.set_character(character)
        if glyphs:  # The removed glyphs must leave no word gap.
            glyphs[0].struct.x, glyphs[0].struct.left_x = (
                original.glyphs[0].struct.x,
                original.glyphs[0].struct.left_x,
            )
        editor.replace_glyphs(original, glyphs)
    editor.refresh()
