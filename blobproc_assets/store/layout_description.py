"""The buckets and key patterns of a layout, in the form that the catalog records."""

from blobproc_assets.models import Asset
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.store.layout import STORED_ASSETS, Layout

_EXAMPLE_SHA1 = "abcd" + "0" * 36


def describe_layout(settings: S3Settings) -> dict[str, str]:
    """Map each bucket setting and key pattern to its value. Catalogs store the keys of this mapping."""
    layout = Layout(settings)
    keys = {
        f"the key pattern of {asset}": layout.locate(asset, _EXAMPLE_SHA1).key.replace(_EXAMPLE_SHA1, "H")
        for asset in STORED_ASSETS
    }
    return {
        get_bucket_setting(asset): layout.locate(asset, _EXAMPLE_SHA1).bucket for asset in STORED_ASSETS
    } | keys


def get_bucket_setting(asset: Asset) -> str:
    return "s3.thumbnail_bucket" if asset is Asset.THUMBNAIL else "s3.default_bucket"
