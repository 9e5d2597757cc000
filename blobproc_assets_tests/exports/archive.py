"""Builds an archive directly in the catalog and the store, without parsing."""

import hashlib
import json
from collections.abc import Set
from dataclasses import dataclass, field

from blobproc_assets.catalog import documents
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.models import PDF_TYPE, Asset, Capture, Flag, Priority, Receipt, Status


@dataclass(frozen=True)
class FakeDocument:
    seed: int
    text: str = "Some words\n\f"
    url: str = ""
    language: str = "en"
    source: str = "upload"
    status: Status = Status.SUCCESS
    metadata: dict = field(default_factory=dict)
    path: str = ""
    word_count: int = 2
    media_type: str = PDF_TYPE
    flags: Set[Flag] = frozenset()

    @property
    def sha1(self):
        return hashlib.sha1(str(self.seed).encode()).hexdigest()


def put_documents(installation, *fake_documents):
    """Add `fake_documents`, or replace their results."""
    installation.store.create_buckets(installation.layout.buckets)
    receipts = [
        Receipt(
            document.sha1,
            1000,
            Capture(document.source, document.url, record_id=document.path),
            Priority.LIVE,
        )
        for document in fake_documents
    ]
    with installation.catalog.begin() as connection:
        editor, _ = documents.insert_documents(connection, receipts)
        for document in fake_documents:
            if document.status is not Status.SUCCESS:
                editor.put(DerivativeRow(document.sha1, Asset.TEXT, document.status))
                continue
            location, data = installation.layout.locate(Asset.TEXT, document.sha1), document.text.encode()
            installation.store.put(location, data)
            checksum = hashlib.sha1(data).hexdigest()
            editor.put(
                DerivativeRow(
                    document.sha1,
                    Asset.TEXT,
                    document.status,
                    key=location.key,
                    checksum=checksum,
                    flags=frozenset(document.flags),
                )
            )
            figures = {
                "title": f"Title {document.seed}",
                "language": document.language,
                "media_type": document.media_type,
            }
            figures |= {"pages": 1, "words": document.word_count}
            row = DerivativeRow(document.sha1, Asset.METADATA, document.status, figures=figures)
            editor.put(row, json.dumps(figures | document.metadata))
        editor.write()
