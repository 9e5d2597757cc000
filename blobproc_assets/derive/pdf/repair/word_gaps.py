"""Inserts the spaces that MuPDF omits.

MuPDF infers a space only from a gap of at least 0.15 em, and never after a character above U+06FF
other than punctuation. That loses the word boundaries of tightly set lines and of many scripts.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from statistics import median

from blobproc_assets.derive.pdf.editor import Glyph, GlyphRange, PageEditor
from blobproc_assets.derive.pdf.structs import LineStruct

_TIGHT_GAP_EM = 0.1
_MIN_TIGHT_GAP_EM = 0.055  # Kerning stays below this.
_NORMAL_GAP_EM = 0.15
_LOOSE_GAP_EM = 0.19
_OCR_GAP_EM = 0.04
_LONG_WORD = b"a" * 18
_FUSED_WORDS = (" etal", "ofthe", "inthe")
_FUSED_SHAPES = (b",aaaa", b".aaaaaaaaaaaa")
_FUSED_SHAPE = re.compile(rb"a{14}|a[,.]aa")
_SPACE_BETWEEN_WORDS = re.compile(r"[^\W\d] [^\W\d]")
_MAX_PROBES = 8  # A page of compounds or gene sequences has many long words without gaps.
_ADDRESS = re.compile(r"(?:(?:https?|ftp)://|www\.|doi\.org|10\.\d{4,}/|@)\S*")

# Scripts that separate words or phrases, from Syriac to Greek Extended, and Hangul.
_SCRIPT = r"[\u0700-\u1fff\u3131-\u318e\uac00-\ud7a3]"
_SCRIPT_CHARACTER = re.compile(_SCRIPT)
_SCRIPT_SPACE = re.compile(rf"{_SCRIPT} \S")
_LONG_HANGUL_WORD = re.compile(r"[\uac00-\ud7a3]{10}")
_FULL_WIDTH_LETTER = re.compile(r"[Ａ-Ｚａ-ｚ]")
_FULL_WIDTH_WORD = re.compile(rf"{_FULL_WIDTH_LETTER.pattern}{{2}}")
_SYMBOL = re.compile(r"[\u20d0-\u2bff\ue000-\uf8ff\ufb00-\ufb06\ufffd\U0001d400-\U0001d7ff]")
_SYMBOL_BEFORE_WORD = re.compile(rf"{_SYMBOL.pattern}(?:[a-zA-ZÀ-ɏЀ-ӿ]{{2}}|[Ά-ώ]{{3}})")
_UNSPACED_SCRIPT = re.compile(r"[\u0590-\u06ff\u2e80-\u30ff\u3400-\u9fff]")


def insert_missing_spaces(editor: PageEditor) -> None:
    if _SYMBOL.search(editor.non_ascii):
        for match in editor.find_matches(_SYMBOL_BEFORE_WORD):
            pair = editor.read_glyphs(match.start(), match.start() + 2)
            if _measure_gaps(pair.glyphs).get(1, 0) >= _NORMAL_GAP_EM:
                _insert_spaces(editor, pair, [1])
        editor.refresh()
    if _SCRIPT_CHARACTER.search(editor.non_ascii) or _FULL_WIDTH_LETTER.search(editor.non_ascii):
        for start, end, line in editor.list_lines():
            if _may_lack_script_spaces(editor.text[start:end]):
                line_range = editor.read_glyphs(start, end, line)
                _insert_spaces(editor, line_range, _find_script_gaps(line_range.glyphs))
        editor.refresh()
    if _is_tightly_set(editor):
        for start, end, line in editor.list_lines():
            if not _has_loose_spacing(editor, start, end, line):
                line_range = editor.read_glyphs(start, end, line)
                _insert_spaces(editor, line_range, _find_tight_gaps(line_range.glyphs))
        editor.refresh()


def _has_loose_spacing(editor: PageEditor, start: int, end: int, line: LineStruct) -> bool:
    """The word gaps of a line are about equal, so one wide gap in a line of short words rules it out."""
    if not (match := _SPACE_BETWEEN_WORDS.search(editor.text, start, end)) or _FUSED_SHAPE.search(
        editor.shape, start, end
    ):
        return False
    space = editor.read_glyphs(match.start() + 1, match.start() + 2, line).glyphs
    return bool(space) and space[0].right - space[0].left > _LOOSE_GAP_EM * space[0].size


def _may_lack_script_spaces(text: str) -> bool:
    """MuPDF infers no space after these scripts, so a line with one has real space characters."""
    if _SCRIPT_CHARACTER.search(text):
        return not _SCRIPT_SPACE.search(text) or bool(_LONG_HANGUL_WORD.search(text))
    return " " not in text and bool(_FULL_WIDTH_WORD.search(text))


def _find_script_gaps(glyphs: Sequence[Glyph]) -> list[int]:
    """Return the index of each glyph that follows a word gap."""
    gaps = _measure_gaps(glyphs)
    # In a line of short words most gaps are word gaps, so the smallest gives the letter spacing.
    tracking_em = max(0, min(gaps.values())) if len(gaps) > 1 else 0
    return [
        index
        for index, gap_em in gaps.items()
        if gap_em - tracking_em >= _NORMAL_GAP_EM
        and not _UNSPACED_SCRIPT.match(glyphs[index - 1].character)
        and glyphs[index].character not in ".,;:)"
    ]


def _is_tightly_set(editor: PageEditor) -> bool:
    """Return whether a word that looks like several has a gap inside."""
    for _, (start, end) in zip(range(_MAX_PROBES), _iter_suspect_words(editor), strict=False):
        if _find_tight_gaps(editor.read_glyphs(start, end).glyphs):
            return True
    return False


def _iter_suspect_words(editor: PageEditor) -> Iterator[tuple[int, int]]:
    text = editor.text
    offsets = [offset + 1 for word in _FUSED_WORDS if (offset := text.find(word)) >= 0]
    offsets += [offset for shape in (_LONG_WORD, *_FUSED_SHAPES) for offset in editor.find_shape(shape)]
    spans = set()
    for offset in offsets:
        line_start, line_end = editor.get_line_span(offset)
        start = max(line_start, text.rfind(" ", line_start, offset) + 1)
        end = text.find(" ", offset, line_end)
        if not _ADDRESS.search(text, start, offset + 1):
            spans.add((start, line_end if end < 0 else end))
    return iter(sorted(spans, key=lambda span: span[0] - span[1]))


def _find_tight_gaps(glyphs: Sequence[Glyph]) -> list[int]:
    """Return the index of each glyph that follows a narrow word gap."""
    text = "".join([glyph.character for glyph in glyphs])
    gaps = _measure_gaps(glyphs)
    if len(gaps) < 3 or _UNSPACED_SCRIPT.search(text):
        return []
    tracking_em = median(gaps.values())
    if glyphs[0].is_invisible and " " not in text:
        # An invisible OCR layer positions each word by itself, and a word may overlap the next.
        return [index for index, gap_em in gaps.items() if abs(gap_em - tracking_em) >= _OCR_GAP_EM]
    # TeX stretches the punctuation of URLs.
    addresses = {
        index for match in _ADDRESS.finditer(text) for index in range(match.start() + 1, match.end())
    }
    candidates = {
        index: gap_em - tracking_em
        for index, gap_em in gaps.items()
        if gap_em - tracking_em >= _MIN_TIGHT_GAP_EM
        and index not in addresses
        and _may_separate_words(glyphs[index - 1], glyphs[index])
    }
    is_mostly_fused = len(candidates) >= 3 and len(candidates) > text.count(" ")
    threshold_em = 0.6 * median(candidates.values()) if is_mostly_fused else _TIGHT_GAP_EM
    return [index for index, gap_em in candidates.items() if gap_em >= threshold_em]


def _may_separate_words(left: Glyph, right: Glyph) -> bool:
    """Exclude the gaps of superscripts and italic corrections, and those inside brackets."""
    return (
        abs(left.size - right.size) < 0.1 * left.size
        and (left.character.isalnum() or left.character in ".,;:!?)]%”’»&")
        and (right.character.isalnum() or right.character in "([“‘„«&$€£")
        and not is_math_font(left.font_name)
    )


@lru_cache(maxsize=256)
def is_math_font(font_name: str) -> bool:
    return bool(re.search(r"CMMI|MTMI|Math|Mth|mia?\d*$", font_name))


def _measure_gaps(glyphs: Sequence[Glyph]) -> dict[int, float]:
    """Return the gap in em before each glyph, by index, unless a space or nothing precedes the glyph.

    Zero-width glyphs belong to their base. The advance of a combining accent is unknown.
    """
    gaps = {}
    right_edge: float | None = None
    for index, glyph in enumerate(glyphs):
        if glyph.character == " " or "\u0300" <= glyph.character <= "\u0333":
            right_edge = None
        elif glyph.right > glyph.left:
            if right_edge is not None:
                gaps[index] = (glyph.left - right_edge) / glyph.size
            if right_edge is None or glyph.right > right_edge:
                right_edge = glyph.right
    return gaps


def _insert_spaces(editor: PageEditor, original: GlyphRange, indexes: Sequence[int]) -> None:
    if indexes:
        glyphs = list(original.glyphs)
        for index in reversed(indexes):
            glyphs.insert(index, editor.create_glyph(" ", glyphs[index]))
        editor.replace_glyphs(original, glyphs)
