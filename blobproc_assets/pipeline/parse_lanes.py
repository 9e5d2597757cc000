"""The local and OCR lanes, which produce all leased derivatives of a document from one parse."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import IO

from blobproc_assets.catalog.queue import Lease
from blobproc_assets.catalog.rows import Document
from blobproc_assets.concurrency import run_in_threads
from blobproc_assets.derive.media_types import PREFIX_BYTES, guess_type_from_prefix
from blobproc_assets.derive.request import Checkpoints, DeriveRequest
from blobproc_assets.documents import originals
from blobproc_assets.documents.ocr_checkpoints import open_checkpoints
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Derivative, Lane, Priority, Status
from blobproc_assets.pipeline import lane_state, routing
from blobproc_assets.pipeline.results import (
    Result,
    SubmitResults,
    apply_route,
    defer_document,
    mark_original_missing,
)
from blobproc_assets.pipeline.writer import ArtifactWriter
from blobproc_assets.workers.pool import BACKGROUND_NICENESS, NICENESS, ParseCancelled
from blobproc_assets.workers.shared_pools import get_shared_pool


def get_declared_type(document: Document, file: IO[bytes]) -> str:
    """Return the recorded media type. Guess it for a document that was adopted with text but no type."""
    if document.declared_type or document.get_derivative(Asset.TEXT).status is not Status.SUCCESS:
        return document.declared_type
    return guess_type_from_prefix(os.pread(file.fileno(), PREFIX_BYTES, 0))


class ParseLane:
    def __init__(
        self, installation: Installation, lease: Lease, writer: ArtifactWriter, stop: threading.Event
    ) -> None:
        assert lease.lane
        self._installation, self._writer, self._stop = installation, writer, stop
        self._lane, self._lease_id = lease.lane, lease.id
        settings, is_ocr = installation.settings, lease.lane is Lane.OCR
        self._pool = get_shared_pool(
            settings.ocr.workers if is_ocr else settings.processing.workers,
            BACKGROUND_NICENESS if is_ocr or lease.priority >= Priority.RERUN else NICENESS,
            settings.limits,
        )
        self._grobid_mode = lane_state.get_grobid_mode(installation.catalog, settings.grobid)

    def process_documents(self, documents: Iterable[Document], submit: SubmitResults) -> None:
        def process_and_submit(document: Document) -> None:
            try:
                with suppress(ParseCancelled):
                    submit(self.process_document(document))
            except Outage as outage:
                rows = document.get_leased_derivatives(self._lease_id).values()
                submit(defer_document(self._installation, rows, outage))

        # The extra threads read originals and store results, so that no parser process is idle.
        thread_count = self._pool.count + max(2, self._installation.store.concurrency)
        run_in_threads(process_and_submit, documents, thread_count, self._stop)

    def process_document(self, document: Document) -> list[Result]:
        """Store the original and the leased derivatives of `document`. Return the rows to commit."""
        rows, results = document.get_leased_derivatives(self._lease_id), []
        with originals.open_original(self._installation, document) as file:
            if not file:
                return mark_original_missing(document, rows.values())
            if rows.pop(Asset.PDF, None):
                write = self._writer.write_original
                results.append(Result(originals.store_original(self._installation, document, file, write)))
            if not rows:
                return results
            assets = routing.select_assets_to_parse(rows, self._lane, self._grobid_mode)
            parsed, seconds = self._parse_document(document, file, assets)
        if (text := parsed.get(Asset.TEXT)) and text.searchable_pdf:
            self._writer.write_searchable_copy(document.sha1, text.searchable_pdf)
        for row in rows.values():
            route = routing.route_parse_result(row, parsed, self._lane, self._grobid_mode)
            results.append(replace(apply_route(self._writer, row, route), seconds=seconds))
        return results

    def _parse_document(
        self, document: Document, file: IO[bytes], assets: frozenset[Asset]
    ) -> tuple[dict[Asset, Derivative], float]:
        settings, is_ocr = self._installation.settings, self._lane is Lane.OCR
        request = DeriveRequest(
            assets,
            settings.limits,
            get_declared_type(document, file),
            ocr=settings.ocr if is_ocr else None,
            force_ocr=is_ocr and document.force_ocr,
            requires_searchable_pdf=is_ocr and bool(self._grobid_mode),
            sha1=document.sha1,
            checkpoints=open_checkpoints(self._installation, document.sha1) if is_ocr else Checkpoints(),
        )
        timeout_s = settings.ocr.timeout if is_ocr else settings.timeout
        return self._pool.derive(file, request, timeout_s, self._stop)
