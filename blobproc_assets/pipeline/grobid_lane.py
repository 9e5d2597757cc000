"""The GROBID lane, which produces TEI for the documents that the parser could read as PDFs."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace

from blobproc_assets.catalog.queue import Lease
from blobproc_assets.catalog.rows import Document
from blobproc_assets.concurrency import map_in_threads, run_in_threads
from blobproc_assets.documents import originals
from blobproc_assets.errors import Outage
from blobproc_assets.grobid.pool import Deferred, GrobidPool
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Derivative, Lane, Priority, Status
from blobproc_assets.pipeline import routing
from blobproc_assets.pipeline.grobid_state import CatalogSharedState
from blobproc_assets.pipeline.results import (
    MAX_ATTEMPTS,
    Result,
    SubmitResults,
    apply_route,
    defer_document,
    defer_row,
    mark_original_missing,
)
from blobproc_assets.pipeline.writer import ArtifactWriter

READ_AHEAD_DOCUMENTS = 4


def read_grobid_input(installation: Installation, document: Document) -> bytes | None:
    """Return the original, or the searchable copy of a scan. Return None if that object is missing."""
    if routing.uses_ocr(document):
        return installation.store.get(installation.layout.locate_searchable_copy(document.sha1))
    with originals.open_original(installation, document) as file:
        # One byte over the limit is enough for the pool to reject the document.
        return file.read(min(document.size, installation.settings.grobid.max_file_size + 1)) if file else None


class GrobidLane:
    def __init__(
        self, installation: Installation, lease: Lease, writer: ArtifactWriter, stop: threading.Event
    ) -> None:
        self._installation, self._writer, self._stop = installation, writer, stop
        self._priority = Priority.RERUN if lease.priority >= Priority.RERUN else Priority.LIVE

    def process_documents(self, documents: Iterable[Document], submit: SubmitResults) -> None:
        installation = self._installation
        shared_state = CatalogSharedState(installation.catalog)
        with GrobidPool(installation.settings.grobid, shared_state, self._priority) as pool:
            run_in_threads(
                lambda response: submit([self.store_response(*response)]),
                pool.process(self._read_inputs(documents, submit), self._stop),
                installation.store.concurrency + 1,
            )

    def store_response(self, document: Document, response: Derivative | Deferred) -> Result:
        row = document.get_derivative(Asset.TEI)
        if isinstance(response, Deferred):
            if row.attempts + 1 < MAX_ATTEMPTS:
                return replace(defer_row(row, response.reason), is_worse=row.status is Status.SUCCESS)
            response = Derivative(Asset.TEI, response.status, response.producer, reason=response.reason)
        result = apply_route(self._writer, row, routing.route_grobid_result(document, response))
        return replace(result, seconds=response.figures.get("seconds", 0))

    def _read_inputs(
        self, documents: Iterable[Document], submit: SubmitResults
    ) -> Iterator[tuple[Document, bytes]]:
        """Yield each document with its PDF. Submit a result for each one whose PDF cannot be read."""

        def read_input(document: Document) -> tuple[Document, bytes | None]:
            row = document.get_derivative(Asset.TEI)
            try:
                pdf = read_grobid_input(self._installation, document)
            except Outage as outage:
                submit(defer_document(self._installation, [row], outage))
                return document, None
            if pdf is None and routing.uses_ocr(document):  # OCR writes the searchable copy
                submit([apply_route(self._writer, row, routing.Route(lane=Lane.OCR))])
            elif pdf is None:
                submit(mark_original_missing(document, [row]))
            return document, pdf

        for document, pdf in map_in_threads(read_input, documents, READ_AHEAD_DOCUMENTS, self._stop):
            if pdf is not None:
                yield document, pdf
