"""Characters whose meaning depends on their position or font: accents, soft hyphens and symbols."""

import re
import unicodedata

from blobproc_assets.derive.formats.symbol_fonts import decode_private_use
from blobproc_assets.derive.pdf.editor import Glyph, PageEditor
from blobproc_assets.derive.text_normalization import COMBINING_ACCENTS, REPLACEMENT

_ACCENTS = "".join(COMBINING_ACCENTS)
_LETTER = rf"[^\W\d_{_ACCENTS}]"
# The surrounding letters exclude most accents of formulas, which are frequent and carry no word.
_ACCENT_IN_WORD = re.compile(
    rf"[{_ACCENTS}](?:(?= ?{_LETTER}{{2}})|(?<={_LETTER}{{2}}.)|(?<={_LETTER}.)(?= ?{_LETTER})"
    rf"|(?<=[`´])(?= ?[aAeE] )|(?<= [aAeE][`´])|(?= ?[Ѐ-џ])|(?<=[Ѐ-џ].))"
)
_ACCENT = re.compile(f"[{_ACCENTS}]")
# Not ASCII or Greek letters: an accent that Unicode does not compose with those belongs to a formula.
_STRESSED_LETTER = re.compile(r"[\xc0-\u02af\u0400-\u052f\u1e00-\u1eff]")
_DOTLESS = str.maketrans("ıȷ", "ij")
_MAX_LETTER_GAP_EM = 0.1
_MIN_HYPHEN_WIDTH_EM = 0.15
_INNER_SOFT_HYPHEN = re.compile("\xad(?! ?\n)")
_SYMBOL_CODE = re.compile("[\uf021-\uf0ff]")
# Longer runs are words in a text font, which OCR can read.
_SHORT_SYMBOL_RUN = re.compile(f"(?<![\uf020-\uf0ff]){_SYMBOL_CODE.pattern}{{1,3}}(?!{_SYMBOL_CODE.pattern})")
_ICON_FONT = re.compile("awesome|icon", re.IGNORECASE)
_UNMAPPED_STROKE = re.compile("\ufffd[lL]")
_MAX_STROKE_OFFSET_EM = 0.07
_UKRAINIAN_LETTER = re.compile("[єїў]")  # The last is Belarusian, which has the same і.
_LATIN_I = re.compile(r"[iI](?:(?<=[а-џ].)|(?=[а-џ])|(?<=[А-Я].)(?![a-zA-Z])|(?<=[а-џ,] .)(?= [А-џ]))")


def attach_accents(editor: PageEditor) -> None:
    """Compose each separately painted accent with the letter under it, which may precede or follow it."""
    if not ("`" in editor.text or _ACCENT.search(editor.non_ascii)):
        return
    limit = len(editor.text)
    for match in editor.find_matches(_ACCENT_IN_WORD):
        if match.start() + 4 > limit:  # The previous edit changed this window.
            editor.refresh()
        line_start, _ = editor.get_line_span(match.start())
        window = editor.read_around(*match.span(), margin=3)
        index = min(3, match.start() - line_start)
        is_accent = index < len(window.glyphs) and window.glyphs[index].character == match[0]
        if is_accent and (glyphs := _compose_accent(window.glyphs, index)):
            editor.replace_glyphs(window, glyphs)
            limit = match.start() - 3
    editor.refresh()


def _compose_accent(glyphs: list[Glyph], index: int) -> list[Glyph]:
    """Return `glyphs` with the accent at `index` composed, or [] if it is not over a letter."""
    accent = glyphs[index]
    center = (accent.left + accent.right) / 2
    other_glyphs = glyphs[:index] + glyphs[index + 1 :]
    base = next(
        (glyph for glyph in other_glyphs if glyph.character.isalpha() and glyph.left < center < glyph.right),
        None,
    )
    if not base:
        return []
    composed_letter = unicodedata.normalize(
        "NFC", base.character.translate(_DOTLESS) + COMBINING_ACCENTS[accent.character]
    )
    if len(composed_letter) > 1:
        if not _STRESSED_LETTER.match(composed_letter):
            return []
        accent.set_character(composed_letter[1])
        accent.struct.right_x, accent.struct.right_y = accent.struct.left_x, accent.struct.left_y
    base.set_character(composed_letter[0])
    # The movement of the pen to the accent and back can look like a word gap.
    word_glyphs = [
        glyph
        for position, glyph in enumerate(other_glyphs)
        if not (
            0 < position < len(other_glyphs) - 1
            and glyph.character == " "
            and other_glyphs[position + 1].left - other_glyphs[position - 1].right
            < _MAX_LETTER_GAP_EM * glyph.size
        )
    ]
    if len(composed_letter) > 1:
        word_glyphs.insert(word_glyphs.index(base) + 1, accent)
    return word_glyphs


def attach_strokes(editor: PageEditor) -> None:
    """Computer Modern builds the Polish ł from a stroke, which has no code point, and an l over it."""
    if REPLACEMENT not in editor.non_ascii:
        return
    for match in editor.find_matches(_UNMAPPED_STROKE):
        pair = editor.read_glyphs(*match.span())
        if pair.glyphs:
            stroke, letter = pair.glyphs
            if (
                stroke.right > stroke.left
                and abs(letter.left - stroke.left) < _MAX_STROKE_OFFSET_EM * letter.size
            ):
                letter.set_character("ł" if letter.character == "l" else "Ł")
                editor.replace_glyphs(pair, [letter])
    editor.refresh()


def restore_cyrillic_i(editor: PageEditor) -> None:
    """LaTeX's Cyrillic encodings print the Ukrainian і with the glyph of the Latin i."""
    if not _UKRAINIAN_LETTER.search(editor.non_ascii):
        return
    for start, end, line in editor.list_lines():
        if matches := list(_LATIN_I.finditer(editor.text, start, end)):
            line_range = editor.read_glyphs(start, end, line)
            for match in matches if line_range.glyphs else ():
                line_range.glyphs[match.start() - start].set_character("і" if match[0] == "i" else "І")
            editor.replace_glyphs(line_range, line_range.glyphs)
    editor.refresh()


def restore_visible_hyphens(editor: PageEditor) -> None:
    """Many fonts map their hyphen glyph to U+00AD. A true soft hyphen has zero width inside a line."""
    if "\xad" not in editor.non_ascii:
        return
    for match in editor.find_matches(_INNER_SOFT_HYPHEN):
        if editor.text[match.end()] == "\xad":  # The previous edit may have changed that character.
            editor.refresh()
        window = editor.read_glyphs(match.start(), match.end() + 1)
        if len(window.glyphs) == 2:
            hyphen, next_glyph = window.glyphs
            if min(hyphen.right, next_glyph.left) - hyphen.left > _MIN_HYPHEN_WIDTH_EM * hyphen.size:
                hyphen.set_character("-")
                editor.replace_glyphs(window, window.glyphs)
    editor.refresh()


def guess_symbol_codes(editor: PageEditor) -> bool:
    """Decode U+F0xx in fonts whose name does not identify them as Symbol. Return whether any was decoded."""
    if not _SYMBOL_CODE.search(editor.non_ascii):
        return False
    original_text = editor.text
    for match in editor.find_matches(_SHORT_SYMBOL_RUN):
        run = editor.read_glyphs(*match.span())
        if run.glyphs and not _ICON_FONT.search(run.glyphs[0].font_name):
            for glyph in run.glyphs:
                glyph.set_character(decode_private_use(glyph.character))
            editor.replace_glyphs(run, run.glyphs)
    editor.refresh()
    return editor.text != original_text
