"""The `tei` derivative, from the built-in engine."""

from blobproc_assets.derive.extractors import Extraction
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.pdf.properties import get_info_text
from blobproc_assets.derive.producers import get_extractor_version, get_pdf_producer_version
from blobproc_assets.models import Asset, Figures, Status


def extract_tei(document: InputDocument) -> Extraction:
    from blobproc_assets.derive.tei.engine import build_tei
    from blobproc_assets.derive.tei.model import DocumentMetadata

    pdf, content = document.pdf, document.content
    if content.needs_ocr:
        return Extraction(None, source_content=content, status=Status.NEEDS_OCR)
    document.on_progress("tei", 0)
    metadata = DocumentMetadata(
        title=document.title,
        author=get_info_text(pdf, "Author"),
        language=document.language,
        md5=document.md5,
        outline=document.layout.outline,
        producer=get_pdf_producer_version(Asset.TEI),
        version=str(get_extractor_version(Asset.TEI)),
        vocabulary=document.vocabulary,
    )
    result = build_tei(document.layout, metadata)
    counts = result.counts
    figures = Figures(
        confidence=result.confidence,
        authors=counts.authors,
        sections=counts.sections,
        references=counts.references,
    )
    return Extraction(result.xml, figures, content)
