"""Settings for both supported backends: SQLite with the local store, and PostgreSQL with SeaweedFS."""

import uuid
from collections import namedtuple

import pytest

from blobproc_assets.cli import main
from blobproc_assets.settings.keys import KEYS
from blobproc_assets_tests.support.seaweedfs import ACCESS_KEY, SECRET_KEY

CommandResult = namedtuple("CommandResult", "exit_code stdout stderr")

_BACKENDS = ["sqlite", pytest.param("postgresql", marks=pytest.mark.xdist_group("seaweedfs"))]


def get_s3_settings(seaweedfs):
    endpoint = seaweedfs.settings.endpoint
    return {"s3.endpoint": endpoint, "s3.access_key": ACCESS_KEY, "s3.secret_key": SECRET_KEY}


@pytest.fixture
def s3_flags(seaweedfs):
    return get_s3_settings(seaweedfs)


@pytest.fixture(params=_BACKENDS)
def backend_settings(request):
    """Settings for an empty catalog and store, parametrized over both backends."""
    if request.param == "sqlite":
        return {}
    bucket = f"test-{uuid.uuid4().hex}"
    return get_s3_settings(request.getfixturevalue("seaweedfs")) | {
        "catalog_url": request.getfixturevalue("postgres_url"),
        "s3.default_bucket": bucket,
        "s3.thumbnail_bucket": bucket,
    }


def run_command(capsys, data_directory, settings, *arguments):
    """Run a command in this process. Return its exit code, standard output and standard error."""
    exit_code = main([*map(str, arguments), f"--data-dir={data_directory}", *format_flags(settings)])
    return CommandResult(exit_code, *capsys.readouterr())


def format_flags(settings):
    return [f"{KEYS[name].flags[0]}={value}" for name, value in settings.items()]
