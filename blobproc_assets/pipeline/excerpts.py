"""The parts of derivatives that the catalog indexes."""

from blobproc_assets.bibliography.tei_header import read_record
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.search.records import Excerpt
from blobproc_assets.models import Asset
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import Layout

_OPENING_LENGTH = 2000
_OPENING_BYTES = 16_384  # leaves room for whitespace and multibyte characters


def build_excerpt(asset: Asset, content: bytes) -> Excerpt | None:
    """Return the excerpt of `content`, or None if `asset` is not indexed."""
    if asset is Asset.TEXT:
        return " ".join(content[:_OPENING_BYTES].decode(errors="ignore").split())[:_OPENING_LENGTH]
    return read_record(content) if asset is Asset.TEI else None


def fetch_excerpt(store: Store, layout: Layout, row: DerivativeRow) -> Excerpt | None:
    """Build the excerpt of `row` from its stored object. Return None if there is none."""
    if row.asset not in (Asset.TEXT, Asset.TEI) or not row.key:
        return None
    content = store.get(locate_object(layout, row))
    return None if content is None else build_excerpt(row.asset, content)
