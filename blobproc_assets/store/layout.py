"""The bucket and key of each object. Text, thumbnail and GROBID TEI keys match sandcrawler's."""

from dataclasses import dataclass

from blobproc_assets.models import GROBID_PRODUCER_PREFIX, PDF_TYPE, Asset, Sha1
from blobproc_assets.settings.store import S3Settings

_PREFIX_AND_SUFFIX = {
    Asset.PDF: ("original", ".pdf"),
    Asset.TEXT: ("text", ".txt"),
    Asset.THUMBNAIL: ("pdf", ".180px.jpg"),
    Asset.TEI: ("tei", ".tei.xml"),
    Asset.MARKDOWN: ("markdown", ".md"),
}
STORED_ASSETS = tuple(_PREFIX_AND_SUFFIX)
"""The assets that are objects in the store. The others are stored in the catalog."""

USER_ASSET_PREFIX = "assets/"
TOMBSTONE_PREFIX = "forgotten/"

_CONTENT_TYPES = {
    "pdf": PDF_TYPE,
    "txt": "text/plain; charset=utf-8",
    "md": "text/markdown; charset=utf-8",
    "jpg": "image/jpeg",
    "json": "application/json",
    "xml": "text/xml; charset=utf-8",
}


def get_content_type(key: str) -> str:
    return _CONTENT_TYPES.get(key.rpartition(".")[2], "application/octet-stream")


@dataclass(frozen=True, slots=True)
class Location:
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"{self.bucket}/{self.key}"


class Layout:
    def __init__(self, settings: S3Settings) -> None:
        self._default_bucket = settings.default_bucket
        self._thumbnail_bucket = settings.thumbnail_bucket
        self.builtin_tei_prefix = settings.builtin_tei_prefix
        self.buckets = tuple(dict.fromkeys([settings.default_bucket, settings.thumbnail_bucket]))

    def locate(self, asset: Asset, sha1: Sha1, producer: str = "", stored_key: str | None = None) -> Location:
        """Return the location of `asset`, one of `STORED_ASSETS`.

        GROBID's TEI is under `grobid/`. Built-in TEI is there only if its `stored_key` in the catalog is.
        """
        prefix, suffix = _PREFIX_AND_SUFFIX[asset]
        if asset == Asset.TEI and (
            producer.startswith(GROBID_PRODUCER_PREFIX) or (stored_key or "").startswith("grobid/")
        ):
            prefix = "grobid"
        bucket = self._thumbnail_bucket if asset == Asset.THUMBNAIL else self._default_bucket
        return Location(bucket, _build_sharded_key(prefix, sha1, suffix))

    def locate_searchable_copy(self, sha1: Sha1) -> Location:
        """Return the location of the PDF copy that has an OCR text layer."""
        return Location(self._default_bucket, _build_sharded_key("ocr", sha1, ".pdf"))

    def locate_ocr_checkpoint(self, sha1: Sha1, name: str = "") -> Location:
        """Return the location of one page's OCR result. Without `name`, its key is the prefix of all."""
        return Location(self._default_bucket, _build_sharded_key("ocr", sha1, f".checkpoint-{name}"))

    def locate_user_asset(self, name: str, sha1: Sha1) -> Location:
        """Return the location of the output of the user-defined Dagster asset `name`."""
        return Location(self._default_bucket, _build_sharded_key(USER_ASSET_PREFIX + name, sha1, ""))

    def locate_tombstone(self, sha1: Sha1) -> Location:
        """Return the location of a takedown record. The key is unsharded, which makes listing cheap."""
        return Location(self._default_bucket, f"{TOMBSTONE_PREFIX}{sha1}.json")

    def locate_previous_version(self, location: Location) -> Location:
        """Return the location at which a rerun saves the replaced object for `rollback`."""
        return Location(location.bucket, f"previous/{location.key}")


def _build_sharded_key(prefix: str, sha1: Sha1, suffix: str) -> str:
    return f"{prefix}/{sha1[:2]}/{sha1[2:4]}/{sha1}{suffix}"
