import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
from dagster_shared.record import replace

from blobproc_assets.documents import takedown
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.orchestration.io_manager import ArtifactIOManager, ArtifactIOManagerFactory, Artifacts
from blobproc_assets.orchestration.takedowns import complete_takedowns
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.store.layout import STORED_ASSETS, Location
from blobproc_assets.store.local import LocalStore
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.dagster_driver import DagsterDriver
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.pipeline_driver import (
    load_derivative,
    process_documents,
    read_stored,
    receive_document,
)

PROJECT_ROOT = Path(__file__).parents[2]


def get_materialized_metadata(instance, asset):
    """Return the metadata of the latest materialization of each partition."""
    records = instance.fetch_materializations(dg.AssetKey(asset), limit=100, ascending=True).records
    return {
        record.partition_key: {
            label: value.value for label, value in record.asset_materialization.metadata.items()
        }
        for record in records
    }


def test_definitions_load_without_side_effects_or_secrets(tmp_path):
    flags = {
        "data_dir": tmp_path / "absent",
        "s3.endpoint": "127.0.0.1:1",
        "s3.access_key": "key",
        "s3.secret_key": "hunter2",
    }
    definitions = build_definitions(load_settings(flags))
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    assert graph.get(dg.AssetKey("tei")).parent_keys == {dg.AssetKey("pdf"), names.GROBID_VERSION}
    assert graph.get(dg.AssetKey("text")).code_version.startswith("blobproc-text/")
    assert all(graph.get(key).description for key in graph.get_all_asset_keys())
    assert "hunter2" not in repr(definitions.resources)
    assert not (tmp_path / "absent").exists()


def test_dagster_cli_validates_the_yaml_files(tmp_path, monkeypatch):
    shutil.copy(PROJECT_ROOT / "dagster.yaml", tmp_path)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    monkeypatch.setenv("BLOBPROC_DATA_DIR", str(tmp_path / "data"))
    subprocess.run(
        [sys.executable, "-m", "dagster", "definitions", "validate", "-w", PROJECT_ROOT / "workspace.yaml"],
        check=True,
    )


def test_backfill_computes_only_the_selected_assets(instance, installation, driver):
    good_sha1 = receive_document(installation, samples.build_paper())
    bad_sha1 = receive_document(installation, samples.build_encrypted_pdf())
    assert driver.materialize([good_sha1, bad_sha1], "text", "weblinks").success
    metadata = get_materialized_metadata(instance, "text")
    assert metadata.keys() == {good_sha1}
    assert metadata[good_sha1]["status"] == "success"
    assert metadata[good_sha1]["key"] == load_derivative(installation, good_sha1, "text").key
    assert metadata[good_sha1]["words"] > 100
    assert load_derivative(installation, good_sha1, "thumbnail").status == "pending"
    assert get_materialized_metadata(instance, "thumbnail") == {}


def test_backfill_recomputes_lost_object_and_labels_the_others_unchanged(instance, installation, driver):
    lost_sha1, intact_sha1 = process_documents(installation, samples.build_paper(1), samples.build_paper(2))
    expected_text = read_stored(installation, lost_sha1, "text")
    intact_row = load_derivative(installation, intact_sha1, "text")
    lost_row = load_derivative(installation, lost_sha1, "text")
    installation.store.delete(locate_object(installation.layout, lost_row))
    assert driver.materialize([lost_sha1, intact_sha1], "text").success
    assert read_stored(installation, lost_sha1, "text") == expected_text
    assert load_derivative(installation, intact_sha1, "text") == intact_row
    metadata = get_materialized_metadata(instance, "text")
    assert metadata[lost_sha1]["action"] == "processed"
    assert metadata[intact_sha1]["action"] == "unchanged"
    [record] = instance.fetch_materializations(
        dg.AssetRecordsFilter(dg.AssetKey("text"), [lost_sha1]), 1
    ).records
    assert record.asset_materialization.tags[names.DATA_VERSION_TAG] == lost_row.checksum


def test_manual_run_fails_when_work_stays_pending(instance, create_installation):
    installation = create_installation({"grobid.host": f"http://127.0.0.1:{find_free_port()}"})
    sha1 = receive_document(installation, samples.build_paper())
    driver = DagsterDriver(instance, installation)
    result = driver.materialize([sha1], "text", "tei")
    assert "no GROBID host is usable" in str(result.get_step_failure_events()[0].event_specific_data.error)
    assert "no GROBID host is usable" in driver.get_summary(result).message
    assert get_materialized_metadata(instance, "text").keys() == {sha1}
    assert get_materialized_metadata(instance, "tei") == {}


def test_manual_run_fails_for_sha1_that_is_not_in_the_catalog(driver):
    result = driver.materialize(["a" * 40], "text")
    assert not result.success
    assert "not in the catalog" in driver.get_summary(result).message


def test_replaced_io_manager_receives_every_write(instance, installation, tmp_path):
    other_store = LocalStore(tmp_path / "other-store")

    class RedirectingFactory(ArtifactIOManagerFactory):
        def create_io_manager(self, context):
            return ArtifactIOManager(self.installation, other_store)

    definitions = build_definitions(installation.settings, installation)
    resources = dict(definitions.resources)
    resources[names.ARTIFACTS] = RedirectingFactory(installation=resources["installation"])
    driver = DagsterDriver(instance, installation, replace(definitions, resources=resources))
    sha1s = []
    for seed in range(2):  # The second tick checks that the store has the first document's objects.
        sha1s.append(receive_document(installation, samples.build_paper(seed)))
        [result] = driver.run_sensor()
        assert result.success
    locations = [
        locate_object(installation.layout, load_derivative(installation, sha1, asset))
        for sha1 in sha1s
        for asset in STORED_ASSETS
    ]
    other_store.delete(locate_object(installation.layout, load_derivative(installation, sha1s[0], "text")))
    assert driver.materialize(sha1s, "text").success
    assert all(map(other_store.get, locations))
    assert not any(path.is_file() for path in (installation.settings.data_dir / "store").rglob("*"))


def test_user_asset_reads_and_writes_through_the_io_manager(instance, installation):
    options = {"partitions_def": names.SHA1_PARTITIONS, "io_manager_key": names.ARTIFACTS}

    @dg.asset(**options)
    def titled_text(text: bytes, metadata: dict):
        return metadata["title"].encode() + text

    @dg.asset(backfill_policy=dg.BackfillPolicy.single_run(), **options)
    def uppercase_tei(tei: Artifacts):
        return {sha1: xml.upper() for sha1, xml in tei.items()}

    def read_output(name, sha1):
        return installation.store.get(Location("sandcrawler", f"assets/{name}/{sha1[:2]}/{sha1[2:4]}/{sha1}"))

    good_sha1, bad_sha1 = process_documents(
        installation, samples.build_paper(), samples.build_encrypted_pdf()
    )
    user_definitions = dg.Definitions(assets=[titled_text, uppercase_tei])
    definitions = dg.Definitions.merge(build_definitions(installation.settings), user_definitions)
    driver = DagsterDriver(instance, installation, definitions)
    assert driver.materialize([good_sha1, bad_sha1], "uppercase_tei").success
    assert read_output("uppercase_tei", good_sha1) == read_stored(installation, good_sha1, "tei").upper()
    assert read_output("uppercase_tei", bad_sha1) is None
    assert driver.materialize([good_sha1], "titled_text").success
    expected_output = samples.TITLE.encode() + read_stored(installation, good_sha1, "text")
    assert read_output("titled_text", good_sha1) == expected_output
    takedown.forget_document(installation, good_sha1)
    assert read_output("titled_text", good_sha1) is None
    assert read_output("uppercase_tei", good_sha1) is None


def test_takedown_removes_title_from_the_history(instance, installation, driver):
    [sha1] = process_documents(installation, samples.build_paper())
    run_id = driver.materialize([sha1], "metadata").run_id

    def dump_history():
        return repr((instance.all_logs(run_id), instance.get_asset_records()))

    assert dump_history().count(samples.TITLE) >= 2
    takedown.forget_document(installation, sha1)
    complete_takedowns(instance, installation)
    assert samples.TITLE not in dump_history()
    assert get_materialized_metadata(instance, "metadata") == {}
