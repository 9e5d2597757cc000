"""Reads the words of a font without a Unicode map by OCR, and keeps the other text of the page."""

import re

from PIL import Image

from blobproc_assets.derive.ocr.images import PageImage
from blobproc_assets.derive.ocr.reader import OcrPage
from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.geometry import Box, TextLine, get_lines
from blobproc_assets.derive.pdf.ocr.text_layers import Word, iter_words
from blobproc_assets.derive.pdf.page import UNMAPPED_GLYPH, UNMAPPED_WORD, PageText, build_text
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.derive.pdf.scan_detection import OcrAction
from blobproc_assets.derive.pdf.text_output import print_plain_text
from blobproc_assets.models import Flag

_WORD = rf"(?<!\S)(?=\S*?{UNMAPPED_GLYPH.pattern})\S+"
_UNMAPPED_PHRASE = re.compile(rf"{_WORD}(?: +{_WORD})*")
_PADDING_PT = 1


def mask_readable_lines(page_image: PageImage, page: PageRenderer, extracted: PageText) -> PageImage:
    """Whole lines remain, since the known words help Tesseract to find the baseline and the language."""
    image, page_box = page_image.image, page.bounds
    masked_image, scale = Image.new("L", image.size, 255), image.width / page_box.width
    for box in _find_unmapped_lines(PageEditor(extracted.stext, print_plain_text(extracted.stext))).values():
        padded_box = Box(
            box.left - _PADDING_PT, box.top - _PADDING_PT, box.right + _PADDING_PT, box.bottom + _PADDING_PT
        )
        if (visible := padded_box & page_box).area:
            left, top, right, bottom = (round(side * scale) for side in visible)
            masked_image.paste(image.crop((left, top, right, bottom)), (left, top))
    return PageImage(masked_image, page_image.dpi)


def replace_unmapped_words(page: PageRenderer, extracted: PageText, ocr_page: OcrPage) -> PageText:
    """Return `extracted` with the unmapped words replaced. Those that OCR cannot read stay flagged."""
    if not ocr_page.is_confident:
        return extracted._replace(ocr_action=OcrAction.NONE)
    editor = PageEditor(extracted.stext, print_plain_text(extracted.stext))
    line_boxes, words = _find_unmapped_lines(editor), list(iter_words(ocr_page, page.bounds))
    known_lines = [
        line for line in get_lines(editor.stext, editor.text) if not UNMAPPED_WORD.search(line.text)
    ]
    for match in editor.find_matches(_UNMAPPED_PHRASE):
        box = line_boxes.get(editor.get_line_span(match.start()))
        if not box or not (phrase := editor.read_glyphs(*match.span())).glyphs:
            continue
        first, last, line = phrase.glyphs[0], phrase.glyphs[-1], phrase.line
        matching = [
            word
            for word in words
            if word.is_inside(box)
            and first.left < word.x * line.direction_x + word.y * line.direction_y < last.right
        ]
        if matching:
            text = " ".join(word.text for word in matching if not _is_overprinted(word, known_lines)) or " "
            editor.replace_glyphs(phrase, [editor.create_glyph(character, first) for character in text])
    editor.refresh()
    text = build_text(page, editor)
    flags = extracted.flags if UNMAPPED_GLYPH.search(text) else extracted.flags - {Flag.UNMAPPED_GLYPHS}
    return extracted._replace(text=text, ocr_action=OcrAction.NONE, flags=flags, garbled_score=0.0)


def _is_overprinted(word: Word, known_lines: list[TextLine]) -> bool:
    """Return whether a readable font paints `word` in the same position."""
    return any(word.is_inside(line.box) and word.text in line.text for line in known_lines)


def _find_unmapped_lines(editor: PageEditor) -> dict[tuple[int, int], Box]:
    """Return the box of each line that has an unmapped word, by its span in the text."""
    return {
        (start, end): Box.from_rect(line)
        for start, end, line in editor.list_lines()
        if UNMAPPED_WORD.search(editor.text, start, end)
    }
