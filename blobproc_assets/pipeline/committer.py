"""Commits results in groups. The order (store, catalog, spool) ensures that a crash loses no document."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain

from blobproc_assets.catalog.database import QUERY_BATCH_SIZE, Catalog
from blobproc_assets.catalog.derivatives import DocumentEditor, edit_documents
from blobproc_assets.catalog.queue import Lease
from blobproc_assets.catalog.rows import ROUTINE
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.concurrency import repeat_in_background
from blobproc_assets.derive import producers
from blobproc_assets.documents import originals, takedown
from blobproc_assets.documents.ocr_checkpoints import delete_checkpoints
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane, Status
from blobproc_assets.pipeline.results import Result, SubmitResults
from blobproc_assets.pipeline.writer import ArtifactWriter

type ResultCallback = Callable[[Sequence[Result]], None]
"""Receives results after their commit. Called from one thread at a time."""

# An upgrade is named by GROBID's version or the full local version, and has one producer version per format.
_LAST_UPGRADE_BY_ASSET = StateNamespace("last-replacement", str)
_UPGRADE_BY_VERSION = StateNamespace("replacing-recipes", str)

_COMMIT_INTERVAL_S = {Lane.LOCAL: 3, Lane.OCR: 0.5, Lane.GROBID: 0.5}
"""A commit has a fixed cost. A crash discards uncommitted results, which are cheap in the local lane."""


@contextmanager
def open_committer(
    installation: Installation,
    lease: Lease,
    writer: ArtifactWriter,
    on_results: ResultCallback,
    stop: threading.Event,
) -> Iterator[SubmitResults]:
    """Yield a function that submits results. Commit them periodically, and when the block ends."""
    submitted_groups: list[list[Result]] = []

    def commit_submitted() -> None:
        snapshot = submitted_groups[:]
        del submitted_groups[: len(snapshot)]
        for page in batched(snapshot, QUERY_BATCH_SIZE):
            writer.flush()
            on_results(commit_results(installation, lease.id, list(chain.from_iterable(page))))

    try:
        with repeat_in_background(commit_submitted, _COMMIT_INTERVAL_S[lease.lane or Lane.LOCAL], stop):
            yield submitted_groups.append
    finally:
        commit_submitted()


def commit_results(installation: Installation, lease_id: str, results: Sequence[Result]) -> list[Result]:
    """Record the `results` whose rows are still leased to `lease_id`, and return those.

    Their objects must be durable, since the spool file of each stored original is deleted.
    """
    sha1s = {result.row.sha1 for result in results}
    committed_results, upgrades, ocr_sha1s = [], set(), set()
    with edit_documents(installation.catalog, sha1s) as editor:
        for result in results:
            row, document = result.row, editor.documents.get(result.row.sha1)
            if document and (old_row := document.get_derivative(row.asset)).lease_id == lease_id:
                _apply_result(editor, result)
                committed_results.append(result)
                if old_row.lane is Lane.OCR and row.lane is not Lane.OCR:
                    ocr_sha1s.add(row.sha1)
                if row.previous != old_row.previous and ROUTINE not in (row.previous or ()):
                    upgrades.add((row.asset, row.producer_version))
    for asset, version in upgrades:
        _record_upgrade(installation.catalog, asset, version)
    for sha1 in sha1s - editor.documents.keys():  # taken down during this run
        takedown.delete_content(installation, sha1)
    for sha1 in ocr_sha1s:
        delete_checkpoints(installation, sha1)
    if not installation.settings.processing.keep_spool:
        for row in (result.row for result in committed_results):
            if row.asset is Asset.PDF and row.status is Status.SUCCESS:
                installation.spool.discard(row.sha1)
    return committed_results


def _apply_result(editor: DocumentEditor, result: Result) -> None:
    sha1 = result.row.sha1
    editor.put(result.row, result.json, result.excerpt)
    if result.force_ocr:
        editor.update_document(sha1, force_ocr=True)
    if (original := result.lost_original) and editor.documents[sha1].get_derivative(Asset.PDF) == original:
        editor.put(original.to_invalidated(originals.MISSING))


def _record_upgrade(catalog: Catalog, asset: Asset, version: str) -> None:
    upgrade = producers.get_full_producer_version(asset) if producers.is_current(asset, version) else version
    _UPGRADE_BY_VERSION.save(catalog, version, upgrade)
    _LAST_UPGRADE_BY_ASSET.save(catalog, asset, upgrade)


def get_last_upgrade_versions(catalog: Catalog, asset: Asset) -> set[str]:
    """Return the producer versions that replaced successful results of `asset` in its most recent upgrade."""
    last_upgrade = _LAST_UPGRADE_BY_ASSET.load(catalog, asset)
    if last_upgrade is None:
        return set()
    upgrades = _UPGRADE_BY_VERSION.load_all(catalog)
    return {last_upgrade, *(version for version, upgrade in upgrades.items() if upgrade == last_upgrade)}
