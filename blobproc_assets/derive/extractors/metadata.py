"""The `metadata` derivative: title, language, counts, `fileinfo`, `pdfextra` and `pdfinfo`."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

from blobproc_assets.derive.extractors import Extraction
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.pdf.properties import get_pdfextra, get_pdfinfo
from blobproc_assets.models import PDF_TYPE, Figures


def extract_metadata(document: InputDocument) -> Extraction:
    content = document.content
    document.on_progress("metadata", 0)
    is_pdf = document.media_type == PDF_TYPE
    figures: Figures = {
        "title": document.title,
        "language": document.language,
        "pages": document.pdf.page_count if is_pdf else len(content.pages),
        "words": document.word_count,
        "media_type": document.media_type,
    }
    fields: dict[str, Any] = {**figures, **content.figures, "fileinfo": _get_fileinfo(document)}
    if is_pdf:
        fields["pdfextra"] = get_pdfextra(document.pdf)
        fields["metadata"] = {"pdfinfo": get_pdfinfo(document.pdf, len(document.data))}
    if content.attachments:
        fields["attachments"] = list(map(asdict, content.attachments))
    return Extraction(json.dumps(fields, ensure_ascii=False).encode(), figures, content)


def _get_fileinfo(document: InputDocument) -> dict[str, Any]:
    return {
        "size": len(document.data),
        "sha1hex": document.sha1,
        "sha256hex": hashlib.sha256(document.data).hexdigest(),
        "md5hex": document.md5,
        "mimetype": document.media_type,
    }
