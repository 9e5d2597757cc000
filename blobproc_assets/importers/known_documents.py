"""Decides from the state of stored originals what an import can skip, and what it must read again."""

from collections.abc import Collection

from blobproc_assets.catalog import derivatives, lost_originals, revisits
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.imports import Checkpoint
from blobproc_assets.ingest.duplicates import OriginalState, verify_originals
from blobproc_assets.installation import Installation
from blobproc_assets.models import Sha1
from blobproc_assets.streams import wacz


def find_intact_documents(
    installation: Installation, digests: Collection[str], requires_copy: bool
) -> dict[str, Sha1]:
    """Map each of `digests` to its document's SHA1, if that is spooled or its original reads back intact."""
    sha1_by_digest = revisits.find_stored(installation.catalog, digests, requires_copy)
    unspooled_sha1s = {sha1 for sha1 in sha1_by_digest.values() if sha1 not in installation.spool}
    states = verify_originals(
        installation, list(derivatives.load_documents(installation.catalog, unspooled_sha1s))
    )
    return {
        digest: sha1
        for digest, sha1 in sha1_by_digest.items()
        if sha1 not in unspooled_sha1s or states.get(sha1) is OriginalState.INTACT
    }


class LostOriginals:
    """The originals that were recorded as lost when an import with the given label started."""

    def __init__(self, catalog: Catalog, label: str) -> None:
        self._catalog, self._days = catalog, list(lost_originals.get_lost_bytes_by_day(catalog))
        self._archive_locations = {
            wacz.split_location(warc)[0]
            for day in self._days
            for warc in lost_originals.find_warcs_with_lost_originals(catalog, day, label)
        }

    def may_be_restored_by(self, checkpoint: Checkpoint, is_cdx: bool) -> bool:
        """Return whether reading the part of `checkpoint` again may restore a lost original."""
        if checkpoint.sha1:
            return bool(self._days) and lost_originals.is_original_lost(self._catalog, checkpoint.sha1)
        if is_cdx:  # A capture does not record its CDX file. An unfinished one resumes first.
            return checkpoint.is_done and bool(self._archive_locations)
        return checkpoint.name in self._archive_locations
