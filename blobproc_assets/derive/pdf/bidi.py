"""Reorders lines with Hebrew or Arabic from visual to logical order.

PDFs paint such lines from the left. MuPDF reverses each run of right-to-left letters, but leaves the
runs themselves, and the numbers and Latin words between them, in visual order. It infers no space where
the direction changes, and misplaces those next to vowel marks.
"""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise

from pymupdf import mupdf

from blobproc_assets.derive.pdf.bidi_order import (
    ARABIC_LETTER,
    WORD_GAP_EM,
    Direction,
    DirectionalGlyph,
    DirectionalRun,
    get_direction,
    mirror_brackets,
    sort_logically,
)
from blobproc_assets.derive.pdf.structs import LineStruct, iter_blocks, iter_lines, link_chars

# UTF-8 lead bytes of Hebrew and Arabic. MuPDF has already decomposed their presentation forms.
_RTL_LEAD_BYTES = (0xD7, 0xD8, 0xD9, 0xDB)
_TOLERANCE_PT = 0.01
_TIGHT_WORD_GAP_EM = 0.1
NON_JOINER = "\u200c"
_PERSIAN_YEH = "\u06cc"
_VISUAL_ORDER_LEVEL = 3  # Marks the characters that MuPDF found in visual order.
_ARABIC_DIGIT = re.compile("[\u0660-\u0669\u06f0-\u06f9]")
_REPEATED_CLUSTER = re.compile(r"([\u0591-\u05c7\u064b-\u065f\u0670]{1,4})((\w)\1)+(?=\3)")
_LATIN_WORD = re.compile("[A-Za-z]{4}")  # Longer than the function names of a formula.
_ADDRESS = re.compile(r"(?<![!-~])[!-~]*?(?:://|www\.|@)[!-~]*")
_PERCENT_SIGNS = "%٪"  # Arabic prints them left of the number that they follow.


@cache
def is_mark(character: str) -> bool:
    return character == NON_JOINER or unicodedata.bidirectional(character) == "NSM"


def is_rtl_text(text: str) -> bool:
    """Return whether `text` has right-to-left letters, and no other letters or digits."""
    return set(map(get_direction, text)) - {Direction.NEUTRAL} == {Direction.RTL}


def may_contain_rtl(text: str) -> bool:
    utf8_bytes = text.encode()
    return any(lead in utf8_bytes for lead in _RTL_LEAD_BYTES)


def may_omit_non_joiners(stext: mupdf.FzStextPage, text: str) -> bool:
    """Cairo paints Persian in logical order. MuPDF drops its non-joiners, which have no glyph."""
    chars = (char for line in iter_lines(stext) for char in line.iter_chars())
    return _PERSIAN_YEH in text and not any(char.bidi == _VISUAL_ORDER_LEVEL for char in chars)


def reorder_rtl_lines(stext: mupdf.FzStextPage, *, is_paint_order: bool) -> None:
    """Modify `stext` in place, so that both the text and the TEI layout use the logical order.

    `is_paint_order` states that MuPDF has not reversed any run.
    """
    reordered_lines = []
    blocks = [
        [(line, list(_iter_glyphs(line))) for line in block.iter_lines()] for block in iter_blocks(stext)
    ]
    rtl_excesses = [sum(_count_rtl_excess(_get_text(glyphs)) for _, glyphs in lines) for lines in blocks]
    is_rtl_page = sum(rtl_excesses) > 0
    for lines, rtl_excess in zip(blocks, rtl_excesses, strict=True):
        for line, glyphs in lines:
            # A single right-to-left letter is a mathematical symbol, whose line may hold stacked indices.
            if [glyph.direction for glyph in glyphs].count(Direction.RTL) > 1:
                glyphs = _remove_inferred_spaces(glyphs)
                if is_paint_order:
                    glyphs = _reverse_rtl_clusters(_restore_non_joiners(glyphs))
                else:
                    glyphs = _restore_non_joiners(_fix_ligature_order(glyphs))
                is_rtl = rtl_excess > 0 or _is_rtl_line(glyphs, is_rtl_page)
                line_runs = list(
                    sort_logically(_split_into_runs(glyphs, _infer_spaces(stext, glyphs)), is_rtl)
                )
                reordered_lines.append(line_runs)
            elif any(_ARABIC_DIGIT.match(glyph.character) for glyph in glyphs):
                runs = _split_into_runs(glyphs, spaces=())
                line_runs = [(run, False) for run in sorted(runs, key=DirectionalRun.get_center)]
            else:
                continue
            link_chars(line, [glyph.struct for run, _ in line_runs for glyph in run.glyphs])
    mirror_brackets(reordered_lines)


def _iter_glyphs(line: LineStruct) -> Iterator[DirectionalGlyph]:
    """Measure the glyphs along the direction of `line`."""
    dx, dy = line.direction_x, line.direction_y
    for index, char in enumerate(line.iter_chars()):
        left, right = char.left_x * dx + char.left_y * dy, char.right_x * dx + char.right_y * dy
        character = chr(char.code_point)
        yield DirectionalGlyph(character, left, right, get_direction(character), index, char)


def _get_text(glyphs: Sequence[DirectionalGlyph]) -> str:
    return "".join([glyph.character for glyph in glyphs])


def _count_rtl_excess(text: str) -> int:
    """Return the number of right-to-left letters less that of the other letters."""
    directions = list(map(get_direction, text))
    return directions.count(Direction.RTL) - directions.count(Direction.LTR)


def _is_rtl_line(glyphs: Sequence[DirectionalGlyph], is_rtl_page: bool) -> bool:
    """Return whether a line that has mostly Latin letters, as in a URL or a formula, starts at the right."""
    letters = [glyph for glyph in glyphs if glyph.direction in (Direction.RTL, Direction.LTR)]
    letters.sort(key=DirectionalGlyph.get_center)
    if letters[-1].direction is not Direction.RTL:
        return False
    text = _get_text(glyphs)
    if letters[0].direction is not Direction.RTL:
        return is_rtl_page and not _LATIN_WORD.search(text)
    return is_rtl_page or _count_rtl_excess(_ADDRESS.sub("", text)) > 0


def _reverse_rtl_clusters(glyphs: Sequence[DirectionalGlyph]) -> list[DirectionalGlyph]:
    """Reverse each right-to-left run, but keep marks and the later letters of a ligature after their base."""
    glyphs = _remove_repeated_clusters(glyphs)
    clusters: list[list[DirectionalGlyph]] = []
    marks: list[DirectionalGlyph] = []
    for glyph, following in pairwise([*glyphs, glyphs[-1]]):
        if is_mark(glyph.character) or (clusters and _is_overlaid_alef(clusters[-1][0], glyph, following)):
            marks.append(glyph)
        elif clusters and glyph.right - glyph.left < _TOLERANCE_PT:
            clusters[-1].append(glyph)
        elif clusters and marks and not _follows_its_mark(glyph, marks[-1]):
            clusters[-1] += marks
            clusters.append([glyph])
            marks = []
        else:
            clusters.append([glyph, *reversed(marks)])
            marks = []
    clusters[-1] += marks
    clusters.sort(key=lambda cluster: cluster[0].get_center())
    ordered_glyphs = []
    for is_rtl, run in groupby(clusters, lambda cluster: cluster[0].direction is Direction.RTL):
        for cluster in reversed(list(run)) if is_rtl else run:
            ordered_glyphs += cluster
    return ordered_glyphs


def _remove_repeated_clusters(glyphs: Sequence[DirectionalGlyph]) -> list[DirectionalGlyph]:
    """Typst maps each mark to the text of its whole cluster, which the base repeats with a width."""
    repeats = set[int]()
    for match in _REPEATED_CLUSTER.finditer(_get_text(glyphs)):
        indexes = range(match.end(1), match.end())
        if all(glyphs[index].right - glyphs[index].left < _TOLERANCE_PT for index in indexes):
            repeats.update(indexes)
    for index in repeats:
        glyphs[index].struct.release_font()
    return [glyph for index, glyph in enumerate(glyphs) if index not in repeats]


def _follows_its_mark(glyph: DirectionalGlyph, mark: DirectionalGlyph) -> bool:
    """In visual order, a mark is painted before its base. MuPDF puts it at the end of the previous glyph."""
    return glyph.direction is Direction.RTL and glyph.left - mark.left > -0.3 * glyph.struct.size


def _is_overlaid_alef(
    previous: DirectionalGlyph, glyph: DirectionalGlyph, following: DirectionalGlyph
) -> bool:
    """Noto's fonts build lam-alef from an alef of zero width, and a lam that is painted after it."""
    return (
        glyph.character in "اأإآ"
        and glyph.right - glyph.left < _TOLERANCE_PT
        and (following.character == "ل" or is_mark(following.character))
        and (previous.character != "ل" or abs(previous.right - glyph.left) > _TOLERANCE_PT)
    )


def _remove_inferred_spaces(glyphs: Sequence[DirectionalGlyph]) -> list[DirectionalGlyph]:
    painted_glyphs = []
    for glyph in glyphs:
        if glyph.character == " " and glyph.struct.flags & mupdf.FZ_STEXT_SYNTHETIC:
            glyph.struct.release_font()
        else:
            painted_glyphs.append(glyph)
    return painted_glyphs


def _restore_non_joiners(glyphs: list[DirectionalGlyph]) -> list[DirectionalGlyph]:
    """Shaping engines paint the zero-width non-joiner of Persian as a space that does not advance."""
    for previous, glyph, following in zip(glyphs, glyphs[1:], glyphs[2:], strict=False):
        if (
            glyph.character == " "
            and ARABIC_LETTER.match(previous.character)
            and ARABIC_LETTER.match(following.character)
            and min(abs(previous.left - following.right), abs(previous.right - following.left))
            < 0.02 * glyph.struct.size
        ):
            glyph.character, glyph.struct.code_point = NON_JOINER, ord(NON_JOINER)
    return glyphs


def _infer_spaces(stext: mupdf.FzStextPage, glyphs: Sequence[DirectionalGlyph]) -> list[DirectionalGlyph]:
    """Return an unlinked space for each word gap that has none, from left to right."""
    spaces = []
    for left, right in _find_word_gaps(glyphs):
        space = right.struct.copy_into(stext)
        space.code_point, space.flags = ord(" "), space.flags | mupdf.FZ_STEXT_SYNTHETIC
        space.right_x, space.right_y = space.left_x, space.left_y
        space.x = space.left_x = left.struct.right_x
        space.left_y = left.struct.right_y
        spaces.append(
            DirectionalGlyph(" ", left.right, right.left, Direction.NEUTRAL, right.paint_index - 0.5, space)
        )
    return spaces


def _find_word_gaps(glyphs: Sequence[DirectionalGlyph]) -> list[tuple[DirectionalGlyph, DirectionalGlyph]]:
    """Return the glyphs on both sides of each gap, from left to right."""
    wide_gaps, narrow_gaps = [], []
    left = None
    for right in sorted(glyphs, key=lambda glyph: glyph.left):
        if is_mark(right.character):
            continue
        if left and " " not in (left.character, right.character):
            gap_em = (right.left - left.right) / (right.struct.size or 1)
            if gap_em >= WORD_GAP_EM:
                wide_gaps.append((left, right))
            elif gap_em >= _TIGHT_WORD_GAP_EM and ARABIC_LETTER.search(left.character + right.character):
                narrow_gaps.append((left, right))
        if not left or right.right > left.right:
            left = right
    # A few narrow gaps are kerning. Many are the word gaps of a tightly set line.
    space_count = len(wide_gaps) + sum(glyph.character == " " for glyph in glyphs)
    if len(narrow_gaps) > max(space_count, 2):
        return sorted(wide_gaps + narrow_gaps, key=lambda gap: gap[1].left)
    return wide_gaps


def _split_into_runs(
    glyphs: Sequence[DirectionalGlyph], spaces: Sequence[DirectionalGlyph]
) -> list[DirectionalRun]:
    """Put each neutral character and each of `spaces` in a separate run. Marks join the preceding run."""
    runs: list[DirectionalRun] = []
    space_centers, previous_key = [space.get_center() for space in spaces], None
    for index, glyph in enumerate(glyphs):
        direction = glyph.direction
        if glyph.character in ".," and _is_decimal_separator(glyphs, index):
            direction = Direction.NUMBER
        key = direction, bisect(space_centers, glyph.get_center())
        continues_run = key == previous_key and direction is not Direction.NEUTRAL
        if runs and (is_mark(glyph.character) or (continues_run and runs[-1].is_next_to(glyph))):
            runs[-1].append_glyph(glyph)
        else:
            runs.append(DirectionalRun.from_glyph(direction, glyph))
            previous_key = key
    runs += (DirectionalRun.from_glyph(Direction.NEUTRAL, space) for space in spaces)
    for run in runs:
        if run.direction is Direction.NUMBER:  # MuPDF reverses Arabic-Indic digits like letters.
            run.glyphs.sort(key=lambda glyph: (glyph.character in _PERCENT_SIGNS, glyph.left))
    return runs


def _is_decimal_separator(glyphs: Sequence[DirectionalGlyph], index: int) -> bool:
    if not 0 < index < len(glyphs) - 1:
        return False
    previous, glyph, following = glyphs[index - 1 : index + 2]
    return (
        previous.character + following.character
    ).isdecimal() and previous.left < glyph.left < following.left


def _fix_ligature_order(glyphs: list[DirectionalGlyph]) -> list[DirectionalGlyph]:
    """Undo MuPDF's reversal inside ligatures, whose later letters have zero width at the right edge."""
    for index in range(len(glyphs) - 1):
        glyph, following = glyphs[index : index + 2]
        if (
            glyph.right - glyph.left < _TOLERANCE_PT
            and glyph.direction is following.direction is Direction.RTL
            and abs(following.right - glyph.right) < _TOLERANCE_PT < glyph.left - following.left
        ):
            glyphs[index : index + 2] = following, glyph
    return glyphs
