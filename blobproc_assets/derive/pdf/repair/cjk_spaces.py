"""Treats the gaps on both sides of a Latin word or a number in Chinese or Japanese text alike.

Typesetters add about a quarter em there. MuPDF infers a space after the Latin word, but never before it.
"""

import re

from blobproc_assets.derive.pdf.editor import Glyph, PageEditor
from blobproc_assets.derive.pdf.script_normalization import CJK_CHARACTER

_CJK = r"[\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff]"
_LATIN = r"[!-~\xa1-\u052f]"
_BOUNDARY = rf"(?<={_CJK})(?={_LATIN})|(?<=[^\s.,:;]) (?={_CJK})"  # Slow to compile, and rarely needed.
_SPACE_BETWEEN_WORDS = re.compile(r" (?<=[a-z] )(?=[a-z])")
_MIN_GAP_EM = 0.15
_MAX_AUTOMATIC_GAP_EM = 0.4


def balance_cjk_spaces(editor: PageEditor) -> None:
    """Remove the inferred spaces if the page paints its real ones. Otherwise, as in TeX, infer both."""
    if not CJK_CHARACTER.search(editor.non_ascii):
        return
    boundary = re.compile(_BOUNDARY)
    lines = [
        (editor.read_glyphs(start, end, line), editor.text[start:end])
        for start, end, line in editor.list_lines()
        if boundary.search(editor.text, start, end)
    ]
    sample_glyphs = [glyph for line, _ in lines for glyph in line.glyphs if glyph.character == " "]
    if lines and (word_space := _SPACE_BETWEEN_WORDS.search(editor.text)):
        sample_glyphs += editor.read_glyphs(*word_space.span()).glyphs
    paints_spaces = any(map(_is_painted_word_space, sample_glyphs))
    min_space_em = _MAX_AUTOMATIC_GAP_EM if paints_spaces else _MIN_GAP_EM
    for line, text in lines:
        glyphs = list(line.glyphs)
        for match in reversed(list(boundary.finditer(text))) if glyphs else ():
            start, end = match.span()
            is_space = _measure_gap_em(glyphs[start - 1], glyphs[end]) >= min_space_em
            if is_space and not match[0]:
                glyphs.insert(start, editor.create_glyph(" ", glyphs[start]))
            elif paints_spaces and not is_space and match[0] and glyphs[start].is_synthetic:
                del glyphs[start]
        editor.replace_glyphs(line, glyphs)
    editor.refresh()


def _is_painted_word_space(glyph: Glyph) -> bool:
    """Exclude the ideographic space, which TeX paints too."""
    return not glyph.is_synthetic and glyph.right - glyph.left < 0.7 * glyph.size


def _measure_gap_em(left: Glyph, right: Glyph) -> float:
    return (right.left - left.right) / right.size
