"""Deletes source files whose originals are stored. Web archives hold other records, and are never deleted."""

from collections.abc import Sequence
from pathlib import Path

from blobproc_assets.catalog import derivatives, imports
from blobproc_assets.catalog.imports import Checkpoint
from blobproc_assets.catalog.queue import Scope
from blobproc_assets.catalog.rows import Document
from blobproc_assets.documents import originals
from blobproc_assets.importers.events import Problem
from blobproc_assets.importers.listing import get_file_version
from blobproc_assets.importers.recorder import ImportRecorder
from blobproc_assets.ingest.backpressure import get_live_local_lease_ids
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane, Priority, Sha1, Status
from blobproc_assets.pipeline import batches, lane_state
from blobproc_assets.pipeline.writer import ArtifactWriter


def delete_source_files(installation: Installation, recorder: ImportRecorder) -> None:
    if block_reason := lane_state.check_lane(installation, Lane.LOCAL):
        return recorder.record_problem(Problem("the store", f"no file was deleted: {block_reason.reason}"))
    for batch in imports.iter_pending_deletions(installation.catalog, recorder.report.id):
        documents = _store_originals(
            installation, [checkpoint.sha1 for checkpoint in batch if checkpoint.sha1]
        )
        if installation.stopping.is_set():
            break
        for checkpoint in batch:
            if reason := _delete_source_file(installation, checkpoint, documents.get(checkpoint.sha1 or "")):
                recorder.record_problem(Problem(checkpoint.name, f"the file was not deleted: {reason}"))
            else:
                recorder.increment_counts(deleted=1)
    return None


def _store_originals(installation: Installation, sha1s: Sequence[Sha1]) -> dict[Sha1, Document]:
    """Store the originals of `sha1s`, waiting for those that other runs hold. Return the documents."""
    writer, scope = ArtifactWriter(installation.store, installation.layout), Scope([Asset.PDF])
    while True:
        batch = batches.lease_next_batch(
            installation, Lane.LOCAL, scope, sha1s=sha1s, priority=Priority.BACKFILL
        )
        if isinstance(batch, batches.Batch):
            batches.process_lease(installation, batch.lease, writer)
        documents = {
            document.sha1: document for document in derivatives.load_documents(installation.catalog, sha1s)
        }
        lease_ids = {document.get_derivative(Asset.PDF).lease_id for document in documents.values()}
        if not lease_ids & get_live_local_lease_ids(installation) or installation.stopping.wait(0.5):
            return documents


def _delete_source_file(installation: Installation, checkpoint: Checkpoint, document: Document | None) -> str:
    """Delete the file of `checkpoint` if its stored original is intact. Otherwise return the reason."""
    if not document:
        return "the document was removed by `blobproc forget`, so the store has no copy"
    if not ((original := document.get_derivative(Asset.PDF)).status is Status.SUCCESS and original.key):
        return "the original is not in the store"
    if not originals.has_intact_copy(installation.store, installation.layout, document.sha1):
        return "the stored original is missing or altered; repeat the import to replace it"
    path = Path(checkpoint.name)
    stored_url = installation.store.get_url(installation.layout.locate(Asset.PDF, document.sha1))
    # A bucket can be a link to, or a bind mount of, a directory outside the data directory.
    if stored_url.startswith("file:") and _is_same_directory_entry(Path.from_uri(stored_url), path):
        return "the file is the stored original itself"
    try:
        if get_file_version(path.stat()) != checkpoint.version:
            return "the file has changed since it was read"
        path.unlink()
    except OSError as error:
        return "the file name is not UTF-8" if "\ufffd" in checkpoint.name else str(error.strerror)
    return ""


def _is_same_directory_entry(stored_path: Path, source_path: Path) -> bool:
    """Return whether both paths are one directory entry. Unlike `samefile`, False for hard links."""
    stored_path = stored_path.resolve()
    return (
        stored_path.name == source_path.name
        and source_path.parent.exists()
        and stored_path.parent.samefile(source_path.parent)
    )
