import pytest

from blobproc_assets_tests.support.warc_builder import build_warc, site, write_file

__all__ = ["site"]


@pytest.fixture
def warc_file(tmp_path):
    """A web archive of two PDFs."""
    return write_file(tmp_path / "a.warc.gz", build_warc(2))
