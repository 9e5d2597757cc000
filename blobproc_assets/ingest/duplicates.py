"""Handles the spool files of documents that the catalog records as stored.

The record alone is no proof, so the stored original is read and hashed: one read, and no write or parse.
"""

import logging
import threading
import time
from collections.abc import Collection
from dataclasses import replace
from enum import Enum, auto

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.rows import COPY_WAIVED, Document
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.documents import originals
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane, Priority, Sha1

log = logging.getLogger(__name__)


class OriginalState(Enum):
    INTACT = auto()
    DAMAGED = auto()
    """Missing or altered."""
    UNVERIFIED = auto()


def verify_originals(
    installation: Installation, documents: Collection[Document], deadline: float = float("inf")
) -> dict[Sha1, OriginalState]:
    """Read and hash each original. After the monotonic `deadline` or a store outage, stop verifying."""
    store_failed = threading.Event()

    def verify_original(document: Document) -> tuple[Sha1, OriginalState]:
        if store_failed.is_set() or time.monotonic() > deadline:
            return document.sha1, OriginalState.UNVERIFIED
        try:
            is_intact = originals.is_original_intact(installation, document)
        except StoreUnavailable:
            store_failed.set()
            return document.sha1, OriginalState.UNVERIFIED
        return document.sha1, OriginalState.INTACT if is_intact else OriginalState.DAMAGED

    return (
        dict(map_in_threads(verify_original, documents, installation.store.concurrency)) if documents else {}
    )


def resolve_duplicates(installation: Installation, sha1s: Collection[Sha1], deadline: float) -> None:
    """Discard each spool file whose stored original is intact, and queue the others to be stored again."""
    spool = installation.spool
    documents = list(
        derivatives.load_documents(installation.catalog, (sha1 for sha1 in sha1s if sha1 in spool))
    )
    states = verify_originals(installation, documents, deadline)
    if unconfirmed_documents := [
        document for document in documents if states[document.sha1] is not OriginalState.INTACT
    ]:
        with derivatives.edit_documents(
            installation.catalog, [document.sha1 for document in unconfirmed_documents]
        ) as editor:
            for document in unconfirmed_documents:
                _queue_original(editor, document, states[document.sha1])
    if not installation.settings.processing.keep_spool:
        for sha1, state in states.items():
            if state is OriginalState.INTACT:
                spool.discard(sha1)


def _queue_original(editor: derivatives.DocumentEditor, document: Document, state: OriginalState) -> None:
    original, current_document = document.get_derivative(Asset.PDF), editor.documents.get(document.sha1)
    if (
        not current_document or current_document.get_derivative(Asset.PDF).lane
    ):  # forgotten or queued since it was loaded
        return
    waiver = COPY_WAIVED if document.pointers and not original.key else None
    if state is OriginalState.DAMAGED:
        log.warning(f"the original of {document.sha1} is missing or altered; restoring it from the spool")
        original = original.to_invalidated("the stored original was missing or altered")
    editor.put(replace(original.to_queued(Lane.LOCAL, Priority.BACKFILL), figures=waiver))
