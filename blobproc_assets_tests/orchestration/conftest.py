from unittest.mock import patch

import pytest

from blobproc_assets.orchestration.defs import sensors
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets_tests.support.dagster_driver import DagsterDriver, GraphqlClient


@pytest.fixture
def instance(installation):
    with open_instance(installation.settings) as opened_instance:
        yield opened_instance


@pytest.fixture
def driver(instance, installation):
    return DagsterDriver(instance, installation)


@pytest.fixture
def graphql(instance):
    with GraphqlClient(instance) as client:
        yield client


@pytest.fixture(autouse=True)
def extend_sensor_deadlines():
    """A busy test machine would exceed the timeouts of a tick. `monkeypatch` would restart the parsers."""
    names = ("_REGISTER_TIMEOUT_S", "_SCAN_TIMEOUT_S", "_LAUNCH_TIMEOUT_S", "_EVICT_TIMEOUT_S")
    with patch.multiple(sensors, **dict.fromkeys(names, 60)):
        yield
