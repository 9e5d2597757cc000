"""Extracts the text and links of each page, and decides whether the page needs OCR."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.garbled_text import GARBLED_THRESHOLD, compute_garbled_score, is_natural_language
from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.fonts.document_fonts import FontTraits
from blobproc_assets.derive.pdf.form_values import insert_form_values
from blobproc_assets.derive.pdf.geometry import find_shadow_offsets, is_overprinted, sort_into_reading_order
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.derive.pdf.repair import (
    characters,
    drop_caps,
    false_spaces,
    superscripts,
    word_gaps,
    wrong_mappings,
)
from blobproc_assets.derive.pdf.repair.cjk_spaces import balance_cjk_spaces
from blobproc_assets.derive.pdf.repair.combining_marks import repair_combining_marks
from blobproc_assets.derive.pdf.repair.composite_symbols import join_composite_symbols
from blobproc_assets.derive.pdf.repair.fallback_fonts import merge_fallback_glyphs
from blobproc_assets.derive.pdf.repair.line_numbers import LineNumberRemover
from blobproc_assets.derive.pdf.repair.lookalikes import replace_lookalikes
from blobproc_assets.derive.pdf.scan_detection import SPARSE_CHARS, OcrAction, classify_sparse_page
from blobproc_assets.derive.pdf.script_normalization import CLUSTER_SCRIPT, normalize_scripts
from blobproc_assets.derive.text_normalization import (
    REPLACEMENT,
    compose_accents,
    normalize_line,
    normalize_text,
)
from blobproc_assets.models import Flag

UNMAPPED_GLYPH = re.compile(r"[\ue000-\uf8ff\ufffd]")
UNMAPPED_WORD = re.compile(rf"{UNMAPPED_GLYPH.pattern}{{4,}}")
_MAX_OVERPRINTED_CHARS = 40_000  # MuPDF takes quadratic time to merge overprinted text.
_MIN_GUESS_CHARS = 40  # Language detection is unreliable on less.
_REPAIRS = (
    wrong_mappings.restore_byte_order,
    wrong_mappings.restore_thai_vowels,
    repair_combining_marks,
    replace_lookalikes,
    characters.attach_accents,
    characters.attach_strokes,
    characters.restore_cyrillic_i,
    join_composite_symbols,
    characters.restore_visible_hyphens,
    false_spaces.remove_ligature_spaces,
    false_spaces.remove_listing_spaces,
    false_spaces.remove_letter_spacing,
    false_spaces.join_letter_lines,
    word_gaps.insert_missing_spaces,
    balance_cjk_spaces,
    drop_caps.join_drop_caps,
    superscripts.separate_url_marks,
    superscripts.separate_leading_marks,
)


class PageText(NamedTuple):
    text: str
    stext: mupdf.FzStextPage | None = None
    links: tuple[str, ...] = ()
    garbled_score: float = 0.0
    is_damaged: bool = False
    ocr_action: OcrAction = OcrAction.NONE
    flags: frozenset[Flag] = frozenset()
    """What was guessed, unreadable or left out."""


def extract_page_text(page: PageRenderer, line_numbers: LineNumberRemover) -> PageText:
    font_traits = page.prepare_fonts()
    editor = extract_glyphs(page, font_traits)
    flags = {Flag.GUESSED_CHARACTERS} if FontTraits.GUESSED in font_traits else set()
    if REPLACEMENT in editor.non_ascii and (guess := _guess_from_glyph_ids(page, editor.text)):
        editor = guess
        flags.add(Flag.GUESSED_CHARACTERS)
    if FontTraits.LATE_FALLBACK in font_traits:
        merge_fallback_glyphs(editor)
    if characters.guess_symbol_codes(editor):
        flags.add(Flag.GUESSED_CHARACTERS)
    if FontTraits.EMPTY_SPACES in font_traits:
        false_spaces.remove_subscript_spaces(editor)
    return build_page_text(page, editor, line_numbers, flags)


def build_page_text(
    page: PageRenderer, editor: PageEditor, line_numbers: LineNumberRemover, font_flags: Iterable[Flag] = ()
) -> PageText:
    """Repair the decoded glyphs in `editor`, and classify the resulting text."""
    flags = set(font_flags)
    if line_numbers.remove(editor):
        flags.add(Flag.LINE_NUMBERS_REMOVED)
    for repair in _REPAIRS:
        repair(editor)

    text = build_text(page, editor)
    score = compute_garbled_score(text)
    has_unmapped_glyphs = bool(UNMAPPED_GLYPH.search(editor.non_ascii) and UNMAPPED_GLYPH.search(text))
    ocr_action = OcrAction.NONE
    if score >= GARBLED_THRESHOLD:
        ocr_action, text = OcrAction.REPLACE, text.replace(REPLACEMENT, "")
    elif len(text) < SPARSE_CHARS:
        ocr_action = classify_sparse_page(page, editor.stext, editor.text)
    if has_unmapped_glyphs and ocr_action is not OcrAction.REPLACE:
        flags.add(Flag.UNMAPPED_GLYPHS)
        if ocr_action is OcrAction.NONE and UNMAPPED_WORD.search(text):
            ocr_action = OcrAction.PATCH
    is_damaged = page.had_errors or (not editor.text and _has_missing_contents(page.page))
    links = tuple(_iter_link_targets(page.page))
    return PageText(text, editor.stext, links, score, is_damaged, ocr_action, frozenset(flags))


def extract_glyphs(page: PageRenderer, font_traits: FontTraits, stext_flags: int = 0) -> PageEditor:
    extract = page.extract
    editor = None if FontTraits.UNSCALED in font_traits else PageEditor(*extract(stext_flags))
    if not editor or CLUSTER_SCRIPT.search(editor.non_ascii):
        extract = page.extract_adjusted
        editor = PageEditor(*extract(stext_flags))
    if len(editor.text) < _MAX_OVERPRINTED_CHARS and is_overprinted(editor.stext, editor.text):
        editor = PageEditor(*extract(stext_flags | mupdf.FZ_STEXT_COLLECT_STYLES))
        editor.remove_lines(find_shadow_offsets(editor.stext, editor.text))
    return editor


def build_text(page: PageRenderer, editor: PageEditor) -> str:
    """Return the normalized text of `editor` in reading order."""
    text = insert_form_values(page.page, editor.stext, editor.text)
    text = text or sort_into_reading_order(editor.stext, editor.text)
    return compose_accents(normalize_text(normalize_scripts(text, editor.non_ascii)))


def _guess_from_glyph_ids(page: PageRenderer, text: str) -> PageEditor | None:
    """In a font without a Unicode map, the glyph IDs are sometimes the code points."""
    if REPLACEMENT * 4 not in text:
        return None
    stext, guessed_text = page.extract(mupdf.FZ_STEXT_USE_CID_FOR_UNKNOWN_UNICODE)
    known_words = set(text.split())
    new_words = [word for word in guessed_text.split() if word not in known_words]
    is_plausible = len(" ".join(new_words)) >= _MIN_GUESS_CHARS and is_natural_language(
        normalize_text(" ".join(new_words))
    )
    return PageEditor(stext, guessed_text) if is_plausible else None


def _iter_link_targets(page: mupdf.PdfPage) -> Iterator[str]:
    link = page.m_internal.links
    while link:
        if (target := link.uri) and target[0] != "#":
            yield normalize_line(target)
        link = link.next


def _has_missing_contents(page: mupdf.PdfPage) -> bool:
    page_object = page.obj()
    contents = page_object.pdf_dict_gets("Contents")
    if contents.pdf_is_array() and contents.pdf_array_len():
        contents = contents.pdf_array_get(0)
    is_dangling = contents.pdf_is_indirect() and not (contents.pdf_is_stream() or contents.pdf_is_array())
    return bool(is_dangling or not page_object.pdf_is_dict())
