"""The `markdown` derivative: the document model as CommonMark in UTF-8."""

from blobproc_assets.derive.extractors import Extraction
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.markdown import write_markdown
from blobproc_assets.models import Status


def extract_markdown(document: InputDocument) -> Extraction:
    content = document.content
    if content.needs_ocr:
        return Extraction(None, source_content=content, status=Status.NEEDS_OCR)
    document.on_progress("markdown", 0)
    return Extraction(write_markdown(document.blocks).encode(), source_content=content)
