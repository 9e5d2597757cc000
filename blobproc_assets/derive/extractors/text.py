"""Plain text: UTF-8 in reading order, with a form feed after each page."""

from dataclasses import replace

from blobproc_assets.derive.extractors import Extraction
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.pdf.placeholder import is_placeholder
from blobproc_assets.models import PDF_TYPE, Figures, Flag, Status


def extract_text(source: InputDocument) -> Extraction:
    content = source.content
    if source.media_type == PDF_TYPE and is_placeholder(content, source.word_count):
        content = replace(content, flags=content.flags | {Flag.PLACEHOLDER})
    figures: Figures = {"pages": len(content.pages), "words": source.word_count, **content.figures}
    status = Status.NEEDS_OCR if content.needs_ocr else Status.SUCCESS
    return Extraction(source.text.encode(), figures, content, status)
