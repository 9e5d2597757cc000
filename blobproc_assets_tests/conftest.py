import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from blobproc_assets.installation import Installation
from blobproc_assets.orchestration.build import tune_garbage_collector
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.workers import shared_pools
from blobproc_assets.workers.pool import NICENESS
from blobproc_assets_tests.support.cli_runner import CliRunner

pytest_plugins = [
    f"blobproc_assets_tests.support.{name}" for name in ("postgres", "seaweedfs", "backends", "setup_cache")
]

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group tests on one xdist worker by what they share: SeaweedFS, or a module's fixtures and parsers.

    Tests with a `timeout` marker are long, so they run first and are distributed individually.
    """
    for item in items:
        if "seaweedfs" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("seaweedfs"))
        elif not (item.get_closest_marker("xdist_group") or item.get_closest_marker("timeout")):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__.partition(".")[2]))
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_collection_finish():
    """A garbage collection that traverses all imported modules would pause every thread of a test."""
    tune_garbage_collector()


@pytest.fixture(autouse=True)
def isolate_environment():
    """Hide the user's settings from the test, and restore the environment variables afterwards."""
    original_environment = dict(os.environ)
    for name in original_environment:
        if name.startswith(("BLOBPROC_", "DAGSTER_")) and not name.startswith("BLOBPROC_TEST_"):
            del os.environ[name]
    os.environ.update(BLOBPROC_CONFIG=os.devnull, BLOBPROC_SERVER_MIN_FREE_DISK_PERCENT="0")
    yield
    os.environ.clear()
    os.environ.update(original_environment)


@pytest.fixture(autouse=True, scope="module")
def share_parser_processes():
    """A parser takes most of a second to start, so the tests of one module reuse it.

    The pool of the `installation` fixture's settings is also kept for the next module.
    """
    yield
    for key in shared_pools._pools.keys() - {(1, NICENESS, LimitSettings())}:
        shared_pools._pools.pop(key).close()


@pytest.fixture(scope="session")
def corpus():
    if not (directory := os.environ.get("BLOBPROC_TEST_CORPUS")):
        pytest.skip("set BLOBPROC_TEST_CORPUS to a directory with papers/, hard/, crawl/ and office/")
    return Path(directory).absolute()


@pytest.fixture
def create_installation(tmp_path):
    """A factory of installations on one data directory: `create_installation({"grobid.host": url})`."""
    with ExitStack() as stack:

        def open_installation(flags=None):
            defaults = {"data_dir": tmp_path / "data", "processing.workers": 1}
            installation = stack.enter_context(Installation(load_settings(defaults | (flags or {}))))
            installation.create_directories()
            return installation

        yield open_installation


@pytest.fixture
def installation(create_installation):
    return create_installation()


@pytest.fixture
def blobproc(tmp_path):
    """A `CliRunner` on the data directory of `installation`."""
    return CliRunner(tmp_path / "data")
