"""Removes spaces from inside words: in letter-spaced text, in OCR layers and after ligatures."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from statistics import median, mode
from typing import NamedTuple

from blobproc_assets.derive.pdf.editor import Glyph, PageEditor
from blobproc_assets.derive.pdf.repair.word_gaps import is_math_font

_TOUCHING_EM = 0.04
_MAX_KERN_EM = 0.08
_SINGLE_LETTER_SHAPES = (b" a a a", b"\na a a")
_SPACED_LETTERS = re.compile(r"(?<!\S)(?:\w{1,2} ){3}\w{1,2}(?!\w)|^\w \w \w$")
_SPACED_SHORT_WORD = re.compile(r"^\S(?: \S)+$", re.MULTILINE)
_LETTER_LINES = re.compile(r"^\w\n(?:.\n){3,}", re.MULTILINE)
_MAX_TRACKING_EM = 1.3
_SPACED_NUMBER = re.compile(r" (?<=[A-Za-z)] )\d\d? ")
_VOWEL = re.compile(r"[aeiou]|[^\x00-\x7f]", re.IGNORECASE)
_LIGATURE_BEFORE_SPACE = re.compile(r"f(?:[ijl]|(?<!\bo.)f|(?<=\ba.)t) (?=[a-zà-ÿ])")
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?<=\w\w )(?:[,;:)]|[-._]\w)")
_MAX_LISTING_PROBES = 4
_MIN_CELL_GAP_EM = 0.03
_MAX_CELL_GAP_EM = 0.35


class _Boundary(NamedTuple):
    """The position between two consecutive glyphs that are not spaces."""

    left: Glyph
    right: Glyph
    spaces: list[Glyph]
    gap_em: float

    @property
    def has_real_space(self) -> bool:
        return not all(space.is_synthetic for space in self.spaces)


def remove_letter_spacing(editor: PageEditor) -> None:
    offsets = {offset + 1 for shape in _SINGLE_LETTER_SHAPES for offset in editor.find_shape(shape)}
    if editor.shape.startswith(b"a a a"):
        offsets.add(0)
    joined_baselines = set()
    for start, end in sorted(set(map(editor.get_line_span, offsets)), reverse=True):
        if _SPACED_LETTERS.search(editor.text[start:end]):
            line = editor.read_glyphs(start, end)
            false_spaces = set(_find_letter_spaces(line.glyphs))
            if false_spaces:
                joined_baselines.add((round(line.glyphs[0].struct.y), round(line.glyphs[0].size)))
                editor.replace_glyphs(line, [glyph for glyph in line.glyphs if glyph not in false_spaces])
    editor.refresh()
    # Very wide word gaps put each word on its own line, where a short word or a number is no evidence.
    for match in editor.find_matches(_SPACED_SHORT_WORD) if joined_baselines else ():
        line = editor.read_glyphs(*match.span())
        if line.glyphs and (round(line.glyphs[0].struct.y), round(line.glyphs[0].size)) in joined_baselines:
            editor.replace_glyphs(line, [glyph for glyph in line.glyphs if not glyph.is_synthetic])
    editor.refresh()


def join_letter_lines(editor: PageEditor) -> None:
    """MuPDF starts a new line at each letter of a heading that is spaced by more than 0.8 em."""
    if b"a\na\na\na\n" not in editor.shape:
        return
    merged_offsets: list[int] = []
    for match in editor.find_matches(_LETTER_LINES):
        offsets = range(match.start(), match.end(), 2)
        lines = [editor.read_glyphs(offset, offset + 1) for offset in offsets]
        glyphs = [glyph for line in lines for glyph in line.glyphs]
        boundaries = list(_iter_boundaries(glyphs))
        if len(glyphs) < len(lines) or not _is_word(boundaries):
            continue
        tracking_em = min(boundary.gap_em for boundary in boundaries)
        is_one_row = all(abs(glyph.struct.y - glyphs[0].struct.y) < 0.1 * glyph.size for glyph in glyphs)
        if not (is_one_row and 0 < tracking_em < _MAX_TRACKING_EM):
            continue
        merged_glyphs = glyphs[:1]
        for boundary in boundaries:
            if boundary.gap_em > tracking_em + 2.5 * _MAX_KERN_EM:
                merged_glyphs.append(editor.create_glyph(" ", boundary.right))
            merged_glyphs.append(editor.create_glyph(boundary.right.character, boundary.right))
        editor.replace_glyphs(lines[0], merged_glyphs)
        lines[0].line.x1 = lines[-1].line.x1
        merged_offsets += offsets[1:]
    if merged_offsets:
        editor.remove_lines(merged_offsets)


def remove_ligature_spaces(editor: PageEditor) -> None:
    """Some producers paint a space back inside each ligature, where it adds no width."""
    matches = [*editor.find_matches(_LIGATURE_BEFORE_SPACE)]
    spaces = {match.end() - 1 for match in matches} | {
        match.end() - 1 for match in re.finditer("Th ", editor.text)
    }
    for offset in sorted(spaces, reverse=True):
        window = editor.read_around(offset, offset + 1, margin=1)
        if len(window.glyphs) == 3:
            left, _, right = window.glyphs
            if abs(right.left - left.right) < _MAX_KERN_EM * right.size:
                editor.replace_glyphs(window, [left, right])
    editor.refresh()


def remove_subscript_spaces(editor: PageEditor) -> None:
    """Remove the spaces of no width around a subscript number, as in "CO 2 ."."""
    for match in editor.find_matches(_SPACED_NUMBER):
        window = editor.read_around(*match.span(), margin=1)
        boundaries = list(_iter_boundaries(window.glyphs))
        if boundaries and boundaries[0].right.struct.y > boundaries[0].left.struct.y + 0.5:
            spaces = {space for item in boundaries if item.gap_em < _MAX_KERN_EM for space in item.spaces}
            editor.replace_glyphs(window, [glyph for glyph in window.glyphs if glyph not in spaces])
    editor.refresh()


def remove_listing_spaces(editor: PageEditor) -> None:
    """LaTeX's listings package spreads each token over wide cells, which leaves gaps as in "a .txt ,"."""
    matches = islice(_SPACE_BEFORE_PUNCTUATION.finditer(editor.text), _MAX_LISTING_PROBES)
    if not any(_find_cell_spaces(editor.read_around(*match.span(), margin=4).glyphs) for match in matches):
        return
    for start, end, struct in editor.list_lines():
        line = editor.read_glyphs(start, end, struct)
        if false_spaces := _find_cell_spaces(line.glyphs):
            editor.replace_glyphs(line, [glyph for glyph in line.glyphs if glyph not in false_spaces])
    editor.refresh()


def _find_cell_spaces(glyphs: Sequence[Glyph]) -> set[Glyph]:
    """Return the spaces that are narrower than a cell, if `glyphs` are monospaced and do not touch."""
    boundaries = list(_iter_boundaries(glyphs))
    letter_gaps = [boundary.gap_em for boundary in boundaries if not boundary.spaces]
    if not letter_gaps or median(letter_gaps) < _MIN_CELL_GAP_EM:
        return set()
    widths = [round(boundary.right.right - boundary.right.left, 1) for boundary in boundaries]
    if widths.count(mode(widths)) < 0.9 * len(widths):
        return set()
    return {
        space
        for boundary in boundaries
        if boundary.gap_em < _MAX_CELL_GAP_EM and not boundary.has_real_space
        for space in boundary.spaces
    }


def _find_letter_spaces(glyphs: Sequence[Glyph]) -> list[Glyph]:
    boundaries = list(_iter_boundaries(glyphs))
    inferred_spaces = [boundary for boundary in boundaries if boundary.spaces and not boundary.has_real_space]
    if not inferred_spaces:
        return []
    has_real_spaces = any(boundary.has_real_space for boundary in boundaries)
    if has_real_spaces and glyphs[0].is_invisible:
        # An invisible OCR layer has a space after each word, and letters narrower than the scanned ones.
        return [space for boundary in inferred_spaces for space in boundary.spaces]
    # A boundary is loose if neither of its glyphs touches another, so neither belongs to a normal word.
    is_touching = [False, *(not item.spaces and item.gap_em < _TOUCHING_EM for item in boundaries), False]
    is_loose = [
        not any(is_touching[index : index + 3])
        and not boundary.has_real_space
        and abs(boundary.left.size - boundary.right.size) < 0.35 * boundary.left.size
        for index, boundary in enumerate(boundaries)
    ]
    loose_gaps = sorted(item.gap_em for item, loose in zip(boundaries, is_loose, strict=True) if loose)
    if not loose_gaps:
        return []
    tracking_em = loose_gaps[(len(loose_gaps) - 1) // 2]
    word_gaps = [
        boundary.gap_em
        for index, boundary in enumerate(boundaries)
        if boundary.spaces and is_touching[index] and is_touching[index + 2]
    ]
    if word_gaps and not has_real_spaces and abs(median(word_gaps) - tracking_em) < 0.02:
        return []  # These are one-letter words, as in "points a b c d".
    words: list[list[_Boundary]] = [[]]
    for boundary, loose in zip(boundaries, is_loose, strict=True):
        if loose and boundary.gap_em <= tracking_em + _MAX_KERN_EM:
            words[-1].append(boundary)
        else:
            words.append([])
    if not any(map(_is_word, words)):
        return []
    return [space for word in words for boundary in word for space in boundary.spaces]


def _is_word(boundaries: Sequence[_Boundary]) -> bool:
    """Distinguish a letter-spaced word from a formula, or from labels such as A B C D."""
    if len(boundaries) < 2 or is_math_font(boundaries[0].left.font_name):
        return False
    letters = [boundaries[0].left.character, *(boundary.right.character for boundary in boundaries)]
    letters = [letter for letter in letters if letter.isalpha()]
    return (
        len(set(letters)) >= 3
        and len(letters) >= 0.7 * len(boundaries)
        and bool(_VOWEL.search("".join(letters)))
        and not all(ord(second) - ord(first) == 1 for first, second in pairwise(letters))
    )


def _iter_boundaries(glyphs: Sequence[Glyph]) -> Iterator[_Boundary]:
    previous = None
    spaces: list[Glyph] = []
    for glyph in glyphs:
        if glyph.character == " ":
            spaces.append(glyph)
        elif glyph.right > glyph.left:  # The later letters of a ligature have no width.
            if previous:
                yield _Boundary(previous, glyph, spaces, (glyph.left - previous.right) / glyph.size)
            previous, spaces = glyph, []
