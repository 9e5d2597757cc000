"""The object through which the lanes write originals and derivatives."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.derive.producers import is_builtin_tei
from blobproc_assets.models import GROBID_PRODUCER_PREFIX, Asset, Sha1
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import Layout, Location


@dataclass(frozen=True, slots=True)
class ArtifactWriter:
    """Thread-safe. A write is durable only after `flush`, which the committer calls before each commit.

    Later lanes and reruns read these objects back from the installation's store.
    """

    store: Store
    layout: Layout

    def write_original(self, sha1: Sha1, path: Path) -> None:
        self.store.put_file(self.layout.locate(Asset.PDF, sha1), path)

    def choose_key(self, row: DerivativeRow) -> str:
        """Return the key for the new result in `row`.

        Built-in TEI falls back to `tei/` if another producer's object is under `grobid/`. The store decides
        that, because the catalog does not know the Go blobproc's objects until they are adopted.
        """
        location = self.layout.locate(row.asset, row.sha1, row.producer)
        if row.asset is Asset.TEI and self.layout.builtin_tei_prefix == "grobid":
            grobid_location = self.layout.locate(row.asset, row.sha1, GROBID_PRODUCER_PREFIX)
            if location != grobid_location and (
                (existing_tei := self.store.get(grobid_location)) is None or is_builtin_tei(existing_tei)
            ):
                return grobid_location.key
        return location.key

    def write_derivative(self, row: DerivativeRow, content: bytes) -> None:
        self.store.put(locate_object(self.layout, row), content)

    def write_searchable_copy(self, sha1: Sha1, content: bytes) -> None:
        self.store.put(self.layout.locate_searchable_copy(sha1), content)

    def keep_previous_version(self, old_row: DerivativeRow, new_row: DerivativeRow) -> None:
        """Keep the object of `old_row` for a rollback, and delete the version before it.

        Call this before the object of `new_row` is written.
        """
        source = locate_object(self.layout, old_row)
        destination = locate_previous_version(self.layout, new_row)
        obsolete_location = locate_previous_version(self.layout, old_row)
        if obsolete_location and obsolete_location not in (destination, locate_object(self.layout, new_row)):
            self.store.delete(obsolete_location)
        if not destination or destination == source or (content := self.store.get(source)) is None:
            return
        # After a crash between write and commit, `source` has the new content and the copy exists.
        checksum = compute_checksum(content)
        if old_row.checksum:
            is_old_content = checksum == old_row.checksum
        else:
            is_old_content = checksum != new_row.checksum or self.store.get_size(destination) is None
        if is_old_content:
            self.store.put(destination, content)

    def flush(self) -> None:
        self.store.flush()


def compute_checksum(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()


def locate_object(layout: Layout, row: DerivativeRow) -> Location:
    return layout.locate(row.asset, row.sha1, row.producer, row.key)


def locate_previous_version(layout: Layout, row: DerivativeRow) -> Location | None:
    """Return the location of the result that `row` replaced. One with another key is not moved."""
    if not row.previous:
        return None
    location = layout.locate(row.asset, row.sha1, row.previous["producer"], row.previous.get("key"))
    return layout.locate_previous_version(location) if location.key == row.key else location


def has_expected_size(store: Store, layout: Layout, row: DerivativeRow) -> bool:
    """Return True if the object of `row` exists and has the recorded size, where one is recorded."""
    size = store.get_size(locate_object(layout, row))
    return size is not None and row.size in (None, size)
