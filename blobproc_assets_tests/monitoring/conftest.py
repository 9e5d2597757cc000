import pytest

from blobproc_assets.installation import Installation
from blobproc_assets.settings.loading import load_settings


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared_archive(request, tmp_path_factory):
    """An installation on each database, which the tests of a module share."""
    settings = {"data_dir": tmp_path_factory.mktemp("archive"), "server.min_free_disk_percent": 0}
    if request.param == "postgresql":
        settings["catalog_url"] = request.getfixturevalue("postgres").create_database()
    with Installation(load_settings(settings)) as installation:
        installation.create_directories()
        yield installation
