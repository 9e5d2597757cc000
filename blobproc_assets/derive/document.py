"""Runs the requested extractors on one document."""

from collections.abc import Callable, Iterator, Mapping

from blobproc_assets.derive.content import ProgressCallback
from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.derive.extractors import Extraction, markdown, metadata, tei, text, thumbnail, weblinks
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.pdf.session import mupdf_session
from blobproc_assets.derive.producers import format_producer
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset, Derivative, Status

# In execution order. Text is first, so that it survives a crash in the renderer.
EXTRACTORS: Mapping[Asset, Callable[[InputDocument], Extraction]] = {
    Asset.TEXT: text.extract_text,
    Asset.METADATA: metadata.extract_metadata,
    Asset.WEBLINKS: weblinks.extract_weblinks,
    Asset.MARKDOWN: markdown.extract_markdown,
    Asset.TEI: tei.extract_tei,
    Asset.THUMBNAIL: thumbnail.extract_thumbnail,
}


def ignore_progress(stage: str, page: int) -> None:
    """The default `ProgressCallback`, for callers without a timeout."""


def derive_assets(
    data: bytes, request: DeriveRequest, on_progress: ProgressCallback = ignore_progress
) -> Iterator[Derivative]:
    """Lazily yield one derivative for each asset in `request.assets`.

    A bad document yields failure statuses. System failures raise `MemoryError`, `OSError` or `Outage`.
    """
    return derive_assets_from(InputDocument(data, request, on_progress))


def derive_assets_from(source: InputDocument) -> Iterator[Derivative]:
    with mupdf_session():
        for asset in EXTRACTORS:
            if asset in source.request.assets:
                yield _derive_asset(asset, source)


def _derive_asset(asset: Asset, source: InputDocument) -> Derivative:
    try:
        extraction = EXTRACTORS[asset](source)
    except Exception as error:
        failure = to_document_error(error)
        producer = format_producer(asset, () if failure.status is Status.NOT_PDF else source.reader_tools)
        return Derivative(asset, failure.status, producer, reason=failure.reason, flags=failure.flags)
    return Derivative(
        asset,
        extraction.status,
        producer=format_producer(asset, (*source.reader_tools, *extraction.source_content.tools)),
        content=extraction.content,
        reason="; ".join(extraction.source_content.warnings),
        flags=extraction.source_content.flags,
        figures=extraction.figures,
        searchable_pdf=extraction.source_content.searchable_pdf if asset is Asset.TEXT else None,
    )
