import sys

import dagster as dg
import pytest

from blobproc_assets.errors import SettingError
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.orchestration.user_module import add_user_definitions
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.dagster_driver import DagsterDriver
from blobproc_assets_tests.support.pipeline_driver import receive_document

ASSETS_WITHOUT_DEFS = """
import dagster as dg
from blobproc_assets.orchestration.io_manager import Artifacts
from blobproc_assets.orchestration.names import ARTIFACTS, SHA1_PARTITIONS

OPTIONS = {"partitions_def": SHA1_PARTITIONS, "io_manager_key": ARTIFACTS}

@dg.asset(backfill_policy=dg.BackfillPolicy.multi_run(1000), **OPTIONS)
def first_line(text: Artifacts):
    return {sha1: content.splitlines()[0] for sha1, content in text.items()}

@dg.asset(**OPTIONS)
def always_failing(first_line: bytes):
    raise ValueError
"""


@pytest.fixture
def load_module(installation, tmp_path, monkeypatch):
    def load_source(source, reference="user_assets_example"):
        (tmp_path / "user_assets_example.py").write_text(source)
        return add_user_definitions(build_definitions(installation.settings, installation), reference)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield load_source
    sys.modules.pop("user_assets_example", None)


def test_sensor_materializes_each_new_document_once(instance, installation, load_module):
    driver = DagsterDriver(instance, installation, load_module(ASSETS_WITHOUT_DEFS))
    first_sha1 = receive_document(installation, samples.build_paper(1))
    receive_document(installation, samples.build_encrypted_pdf())
    last_sha1 = receive_document(installation, samples.build_paper(2))
    driver.run_sensor()
    [result] = driver.run_sensor("user_assets")
    assert result.success
    for sha1 in (first_sha1, last_sha1):
        assert installation.store.get(installation.layout.locate_user_asset("first_line", sha1))
    assert instance.get_materialized_partitions(dg.AssetKey("first_line")) == {first_sha1, last_sha1}

    attempted_keys = []
    while results := driver.run_sensor("user_assets"):  # The downstream asset, with one run per partition.
        assert not any(result.success for result in results)
        attempted_keys += [result.dagster_run.tags[names.RANGE_START] for result in results]
    assert attempted_keys == [first_sha1, last_sha1]

    new_sha1 = receive_document(installation, samples.build_paper(3))
    driver.run_sensor()
    [request] = driver.evaluate_sensor("user_assets").run_requests
    assert request.tags[names.RANGE_START] == new_sha1
    assert request.tags[names.RANGE_END] == new_sha1


def test_module_can_replace_the_io_manager(load_module):
    source = "import dagster as dg\ndefs = dg.Definitions(resources={'artifacts': dg.mem_io_manager})"
    definitions = load_module(source, "user_assets_example.py")
    assert definitions.resources[names.ARTIFACTS] is dg.mem_io_manager


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        ("", "absent_module", "'absent_module': ModuleNotFoundError"),
        ("1 / 0", "user_assets_example", "ZeroDivisionError"),
        ("", "json.py", "shadowed"),
    ],
)
def test_unloadable_module_is_a_setting_error(load_module, source, reference, message):
    with pytest.raises(SettingError, match=message):
        load_module(source, reference)
