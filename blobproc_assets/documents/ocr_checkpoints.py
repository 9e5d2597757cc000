"""Keeps each page's OCR result in the store until its document is committed, so any host can resume."""

from blobproc_assets.derive.request import Checkpoints
from blobproc_assets.installation import Installation
from blobproc_assets.models import Sha1
from blobproc_assets.store.layout import Location


def list_checkpoints(installation: Installation, sha1: Sha1) -> list[Location]:
    prefix = installation.layout.locate_ocr_checkpoint(sha1)
    return [Location(prefix.bucket, key) for key, _ in installation.store.list(prefix.bucket, prefix.key)]


def open_checkpoints(installation: Installation, sha1: Sha1) -> Checkpoints:
    """Load the checkpoints of an interrupted run. New ones are written to the store."""
    store, layout = installation.store, installation.layout
    prefix = layout.locate_ocr_checkpoint(sha1).key
    return Checkpoints(
        {
            location.key.removeprefix(prefix): store.get(location) or b""
            for location in list_checkpoints(installation, sha1)
        },
        lambda name, value: store.put(layout.locate_ocr_checkpoint(sha1, name), value),
    )


def delete_checkpoints(installation: Installation, sha1: Sha1) -> None:
    for location in list_checkpoints(installation, sha1):
        installation.store.delete(location)
