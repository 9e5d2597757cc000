"""The partition statuses and events that the UI receives through GraphQL."""

import random

import dagster as dg
import pytest

from blobproc_assets.catalog import derivatives
from blobproc_assets.maintenance import retries
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import health_checks
from blobproc_assets.orchestration import names, partition_window
from blobproc_assets.pipeline import lane_state
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets_tests.support import office_builder, samples
from blobproc_assets_tests.support.dagster_driver import DagsterDriver
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.pipeline_driver import load_derivative, process_documents, receive_document

WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def receive_word_file(installation, text="A memo"):
    content = office_builder.build_docx(office_builder.format_paragraph(text))
    return receive_document(installation, content, declared_type=WORD_TYPE)


def receive_bad_documents(installation, suffix=b""):
    contents = (samples.build_encrypted_pdf(), b"%PDF-1.4\nbroken", samples.build_html_page())
    return [
        receive_document(installation, data + suffix, declared_type="application/pdf") for data in contents
    ]


def delete_object(installation, sha1, asset):
    installation.store.delete(locate_object(installation.layout, load_derivative(installation, sha1, asset)))


def test_bad_documents_are_failed_partitions_of_a_successful_run(instance, installation, driver, graphql):
    good_sha1 = receive_document(installation, samples.build_paper())
    bad_sha1s = receive_bad_documents(installation)
    [result] = driver.run_sensor()
    assert result.success
    statuses = graphql.get_statuses("pdf", "text", "thumbnail")
    assert statuses["text"] == {good_sha1: "materialized"} | dict.fromkeys(bad_sha1s, "failed")
    assert statuses["thumbnail"] == statuses["text"]
    assert set(statuses["pdf"].values()) == {"materialized"}
    current_state, failure = graphql.get_events("text", bad_sha1s[0])
    assert failure["type"] == "FailedToMaterializeEvent"
    for event in (current_state, failure):
        assert "password" in event["reason"]
        assert "Upload a copy" in event["remedy"]
        assert f"/blobproc/lookup?q={bad_sha1s[0]}" in event["links"]
    public_statuses = instance.get_status_by_partition(dg.AssetKey("text"), bad_sha1s, names.SHA1_PARTITIONS)
    assert {status.value for status in public_statuses.values()} == {"FAILED"}
    assert driver.run_sensor() == []
    health = health_checks.check_failure_rate(installation, "failure_rate")
    assert health.status == "ok"
    assert "nothing has failed" not in health.detail


def test_thumbnail_of_word_file_is_not_a_failure(installation, driver, graphql):
    sha1 = receive_word_file(installation)
    driver.materialize([sha1], "thumbnail")
    assert graphql.get_status("thumbnail", sha1) == "materialized"
    [result] = driver.run_sensor()
    assert graphql.get_status("thumbnail", sha1) == "materialized"
    assert graphql.get_events("thumbnail", sha1)[0]["status"] == "not applicable"
    assert "Failed" not in driver.get_summary(result).message


def test_stored_materialization_of_a_bad_document_is_overridden(instance, installation, graphql):
    """Version 1.0.0 logged a materialization for every outcome."""
    [sha1] = process_documents(installation, samples.build_encrypted_pdf())
    instance.add_dynamic_partitions(names.SHA1, [sha1])
    instance.report_runless_asset_event(dg.AssetMaterialization("text", partition=sha1))
    assert graphql.get_status("text", sha1) == "failed"
    assert "password" in graphql.get_events("text", sha1)[0]["reason"]


def test_batch_logs_one_event_per_document_with_distinct_timestamps(installation, driver, graphql):
    for seed in range(5):
        receive_document(installation, samples.build_paper(seed, page_count=1))
    driver.run_sensor()
    assert len({event["timestamp"] for event in graphql.get_events("text")}) == 5
    assert graphql.get_events("spool")[0]["documents"] == 5


def test_ingest_op_materializes_the_spool(driver, graphql, tmp_path):
    (tmp_path / "paper.pdf").write_bytes(samples.build_paper())
    driver.run_job("ingest", paths=[str(tmp_path / "paper.pdf")])
    [event] = graphql.get_events("spool")
    assert event["type"] == "MaterializationEvent"


def test_scan_that_waits_for_ocr_has_no_failed_partition(installation, driver, graphql):
    sha1 = receive_document(installation, samples.build_scan())
    driver.run_sensor()
    statuses = {asset: by_sha1[sha1] for asset, by_sha1 in graphql.get_statuses(*Asset).items()}
    assert statuses["text"] == "missing"
    assert "failed" not in statuses.values()
    assert graphql.get_events("text", sha1)[0]["waiting"] == "queued in the ocr lane"


def test_bad_document_does_not_block_an_export_in_the_same_backfill(instance, installation, graphql):
    sha1s = process_documents(installation, samples.build_paper(), samples.build_encrypted_pdf())
    instance.add_dynamic_partitions(names.SHA1, sha1s)
    assert graphql.run_backfill("text", "metadata", "jsonl_export") == "COMPLETED_SUCCESS"
    assert graphql.get_events("jsonl_export")[0]["type"] == "MaterializationEvent"
    assert graphql.get_status("text", sha1s[1]) == "failed"


def test_overview_counts_documents_outside_the_window(installation, graphql):
    process_documents(installation, samples.build_paper(), samples.build_encrypted_pdf())
    [counts] = graphql.get_events("text", limit=1)
    assert counts["archive: total"] == 2
    assert counts["archive: success"] == 1
    assert counts["archive: encrypted"] == 1


def test_backfill_of_unchanged_original_keeps_derivatives_fresh(installation, driver, graphql):
    sha1 = receive_document(installation, samples.build_paper())
    driver.run_sensor()
    driver.materialize([sha1], "pdf")
    for asset in ("pdf", "thumbnail", "tei"):
        assert graphql.get_stale_status(asset, sha1) == "FRESH"


def test_lost_original_is_a_missing_partition(installation, driver, graphql):
    sha1 = receive_document(installation, samples.build_paper())
    driver.run_sensor()
    for asset in ("pdf", "text"):
        delete_object(installation, sha1, asset)
    assert not driver.materialize([sha1], "text").success
    assert graphql.get_status("pdf", sha1) == "missing"
    assert "send the document again" in graphql.get_events("pdf", sha1)[0]["waiting"]


def test_failures_table_lists_only_failures_for_each_asset(installation, driver):
    receive_document(installation, samples.build_scan())
    receive_document(installation, samples.build_truncated_pdf())
    broken_sha1 = receive_document(installation, b"%PDF-1.4\nbroken")
    [result] = driver.run_sensor()
    records = driver.get_summary(result).engine_event_data.metadata["failures"].records
    failures = {(record.data["sha1"], record.data["asset"]) for record in records}
    assert failures == {(broken_sha1, asset) for asset in Asset if asset is not Asset.PDF}


def test_grobid_outage_is_shown_on_the_run_and_the_partition(instance, create_installation, graphql):
    with FakeGrobid() as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        driver = DagsterDriver(instance, installation)
        sha1 = receive_document(installation, samples.build_paper())
        driver.run_sensor()
        assert graphql.get_events("tei", sha1)[0]["waiting"] == "queued in the grobid lane"
        [request] = driver.evaluate_sensor("grobid_lane").run_requests
        assert graphql.get_status("tei", sha1) == "materializing"
    summary = driver.get_summary(driver.execute_request(request)).message
    assert "stay pending" in summary
    assert grobid.url in summary
    assert graphql.get_status("tei", sha1) == "missing"
    assert grobid.url in graphql.get_events("tei", sha1)[0]["waiting"]


def test_run_summary_names_the_reason_of_a_deferral(instance, create_installation):
    with FakeGrobid() as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        driver = DagsterDriver(instance, installation)
        grobid.script(receive_document(installation, samples.build_paper()), "GENERAL")
        driver.run_sensor()
        [result] = driver.run_sensor("grobid_lane")
    assert "1 derivative, queued in the grobid lane: deferred" in driver.get_summary(result).message


def test_rollback_updates_shards_and_grobid_version(instance, create_installation, graphql):
    with FakeGrobid(version="0.8.1") as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        driver = DagsterDriver(instance, installation)
        sha1 = receive_document(installation, samples.build_paper())
        driver.run_sensor()
        driver.run_sensor("grobid_lane")
        assert graphql.get_stale_status("tei", sha1) == "FRESH"
        grobid.version = "0.8.2"
        assert driver.materialize_range("00", "ff", "tei_shards").success
        assert graphql.get_events("grobid_version")[0]["outdated"] == 0
        driver.run_job("rollback", asset="tei")
    assert graphql.get_stale_status("tei", sha1) == "STALE"
    assert graphql.get_events("grobid_version")[0]["outdated"] == 1
    for shard in (sha1[:2], "ff"):
        assert "grobid/0.8.1" in graphql.get_events("tei_shards", shard)[0]["producer"]


class Scenario:
    """Random operations on one archive. The expected statuses come from the rows and the uploaded files."""

    def __init__(self, installation, driver, grobid, seed):
        self.installation, self.driver, self.grobid = installation, driver, grobid
        self.random = random.Random(seed)
        self.sha1s, self.word_sha1s = [], set()

    def upload_paper(self):
        self.sha1s.append(receive_document(self.installation, samples.build_paper(len(self.sha1s), 1)))
        self.sha1s.append(receive_word_file(self.installation, f"Memo {len(self.sha1s)}"))
        self.word_sha1s.add(self.sha1s[-1])
        self.driver.run_sensor()

    def upload_bad_pdf(self):
        self.sha1s += receive_bad_documents(self.installation, b"\n" * len(self.sha1s))
        self.driver.run_sensor()

    def run_grobid_lane(self):
        self.driver.run_sensor("grobid_lane")

    def retry(self):
        asset = self.random.choice(["text", "thumbnail"])
        self.driver.run_job("retry", assets=[asset], sha1s=self.random.sample(self.sha1s, 2))
        self.driver.run_sensor()

    def backfill(self):
        keys = self.driver.instance.get_dynamic_partitions(names.SHA1)
        self.driver.materialize_range(self.random.choice(keys), keys[-1], *self.random.sample(list(Asset), 2))

    def rerun(self):
        self.grobid.version = f"0.8.{int(self.grobid.version[4:]) + 1}"
        self.driver.materialize_range("00", "ff", "tei_shards")

    def roll_back(self):
        self.driver.run_job("rollback", asset="tei")

    def delete_objects(self):
        sha1 = self.random.choice(self.driver.instance.get_dynamic_partitions(names.SHA1))
        for asset in self.random.sample(["pdf", "text", "thumbnail"], 2):
            delete_object(self.installation, sha1, asset)
        retries.invalidate_missing(self.installation, [sha1], list(Asset))

    def evict(self):
        partition_window.evict_partitions(self.driver.instance, 6, [], float("inf"))

    def get_expected_statuses(self):
        keys = self.driver.instance.get_dynamic_partitions(names.SHA1)
        documents = list(derivatives.load_documents(self.installation.catalog, keys))
        return {
            asset: {document.sha1: self._classify(document.get_derivative(asset)) for document in documents}
            for asset in Asset
        }

    def _classify(self, row):
        if row.status == "success" or (row.status == "not-pdf" and row.sha1 in self.word_sha1s):
            return "materialized"
        return "missing" if row.status == "pending" else "failed"


@pytest.mark.parametrize("seed", [1])
def test_statuses_equal_the_catalog_after_each_random_operation(instance, create_installation, graphql, seed):
    with FakeGrobid(version="0.8.1") as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        scenario = Scenario(installation, DagsterDriver(instance, installation), grobid, seed)
        names_to_shuffle = (
            "upload_paper upload_bad_pdf run_grobid_lane retry backfill rerun roll_back delete_objects evict"
        )
        operations = scenario.random.sample(2 * names_to_shuffle.split(), 18)
        observed_statuses = set()
        for operation in ["upload_paper", "upload_bad_pdf", "run_grobid_lane", *operations]:
            getattr(scenario, operation)()
            expected = scenario.get_expected_statuses()
            assert graphql.get_statuses(*Asset) == expected, f"after {operation}"
            observed_statuses.update(*(statuses.values() for statuses in expected.values()))
    assert observed_statuses == {"materialized", "failed", "missing"}


def test_paused_lane_is_the_reason_on_a_waiting_partition(instance, installation, graphql):
    sha1 = receive_document(installation, samples.build_paper())
    instance.add_dynamic_partitions(names.SHA1, [sha1])
    lane_state.pause_lane(installation.catalog, "local", "new disks")
    assert graphql.get_status("text", sha1) == "missing"
    assert "new disks" in graphql.get_events("text", sha1)[0]["waiting"]
