"""Corrects the text around combining marks, such as stress accents and the vowel signs of Indic scripts."""

import re
import unicodedata

from blobproc_assets.derive.pdf.editor import PageEditor

_ACCENT = r"[\u0300-\u0333]"  # The later ones are overlays, which only formulas use.
_MARK_SCRIPT = re.compile(rf"{_ACCENT}|[\u0900-\u109f\u1780-\u17ff]")
_REPEATED_CLUSTER = re.compile(rf"([^\W\d](?:{_MARK_SCRIPT.pattern}){{1,7}}?)\1+")
_VIRAMA_COMBINING_CLASS = 9
_SPACE_AFTER_ACCENT = re.compile(rf"(?<={_ACCENT}) (?=\S)")


def repair_combining_marks(editor: PageEditor) -> None:
    if _MARK_SCRIPT.search(editor.non_ascii):
        _remove_repeated_clusters(editor)
        _remove_accent_spaces(editor)


def _remove_repeated_clusters(editor: PageEditor) -> None:
    """Typst maps a raised or lowered mark to the text of its whole cluster, which the base also has."""
    for match in editor.find_matches(_REPEATED_CLUSTER):
        if unicodedata.combining(match[1][-1]) == _VIRAMA_COMBINING_CLASS:
            continue  # One glyph may be the conjunct of a doubled consonant.
        repeats = editor.read_glyphs(match.end(1), match.end())
        if all(glyph.right == glyph.left for glyph in repeats.glyphs):
            editor.replace_glyphs(repeats, [])
    editor.refresh()


def _remove_accent_spaces(editor: PageEditor) -> None:
    """MuPDF ignores the advance of an accent, and takes it for a word gap."""
    line_spans = {editor.get_line_span(match.start()) for match in editor.find_matches(_SPACE_AFTER_ACCENT)}
    for start, end in sorted(line_spans, reverse=True):
        line = editor.read_glyphs(start, end)
        if any(glyph.character == " " and not glyph.is_synthetic for glyph in line.glyphs):
            indexes = {match.start() for match in _SPACE_AFTER_ACCENT.finditer(editor.text[start:end])}
            editor.replace_glyphs(
                line,
                [
                    glyph
                    for index, glyph in enumerate(line.glyphs)
                    if not (index in indexes and glyph.is_synthetic)
                ],
            )
    editor.refresh()
