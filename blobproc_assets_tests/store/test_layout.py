import pytest

from blobproc_assets.models import Asset
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.store.layout import Layout, get_content_type

SHA1 = "4e6ca8dfc787a8b33e92773df3674fadf4d4cdb6"


@pytest.mark.parametrize(
    ("asset", "producer", "name", "media_type"),
    [
        (Asset.PDF, "", f"sandcrawler/original/4e/6c/{SHA1}.pdf", "application/pdf"),
        (Asset.TEXT, "", f"sandcrawler/text/4e/6c/{SHA1}.txt", "text/plain; charset=utf-8"),
        (Asset.THUMBNAIL, "", f"thumbnail/pdf/4e/6c/{SHA1}.180px.jpg", "image/jpeg"),
        (Asset.TEI, "grobid/0.8.2", f"sandcrawler/grobid/4e/6c/{SHA1}.tei.xml", "text/xml; charset=utf-8"),
        (Asset.MARKDOWN, "", f"sandcrawler/markdown/4e/6c/{SHA1}.md", "text/markdown; charset=utf-8"),
        (Asset.TEI, "blobproc/1", f"sandcrawler/tei/4e/6c/{SHA1}.tei.xml", "text/xml; charset=utf-8"),
    ],
)
def test_keys_match_sandcrawler_layout(asset, producer, name, media_type):
    location = Layout(S3Settings()).locate(asset, SHA1, producer)
    assert str(location) == name
    assert get_content_type(location.key) == media_type


def test_single_bucket_can_serve_all_assets():
    layout = Layout(S3Settings(default_bucket="all", thumbnail_bucket="all"))
    assert layout.buckets == ("all",)
    assert (
        str(layout.locate_previous_version(layout.locate_searchable_copy(SHA1)))
        == f"all/previous/ocr/4e/6c/{SHA1}.pdf"
    )
