"""The maintenance commands, through Dagster. Their logic is tested under maintenance/."""

import shutil
import subprocess
from datetime import timedelta

import dagster as dg
import pytest

from blobproc_assets.catalog.queue import Lease, Scope
from blobproc_assets.cli import main
from blobproc_assets.models import Asset, Lane, Priority, Status, utc_now
from blobproc_assets.monitoring import health_checks, reports
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.pipeline import batches
from blobproc_assets_tests.support import catalog_factory, go_blobproc, samples
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.pipeline_driver import process_documents, read_stored, receive_document


def test_adopt_registers_urls_and_lists_unusable_objects(installation, run_cli, tmp_path):
    sha1 = go_blobproc.write_legacy_objects(installation, "a" * 40, tei=b"Service Unavailable")
    urlmap = go_blobproc.write_urlmap(tmp_path / "map.db", [("https://example.org/old", sha1, "2020-01-01")])
    assert f"{sha1}.tei.xml" in run_cli("adopt", "--urlmap-file", urlmap)
    assert run_cli("show", "https://example.org/old", "--json")["derivatives"]["text"]["status"] == "success"


def test_trial_writes_report_to_given_path_and_data_directory(installation, run_cli, tmp_path):
    sha1s = process_documents(installation, samples.build_paper(1), samples.build_paper(2))
    path = tmp_path / "trial.html"
    with FakeGrobid() as grobid:
        output = run_cli("rerun", "tei", "--trial", 5, "-o", path, "--grobid-host", grobid.url)
    assert "on 2 of 2 outdated documents" in output
    assert sha1s[0] in path.read_text()
    [stored_path] = (installation.settings.data_dir / "reports").iterdir()
    assert stored_path.read_text() == path.read_text()


def test_retry_processes_requeued_derivatives(create_installation, installation, run_cli):
    process_documents(create_installation({"limits.max_pages": 1}), samples.build_paper())
    assert reports.get_status(installation)["derivatives"]["text"] == {Status.TOO_LARGE: 1}
    assert run_cli("retry", "text", "--dry-run") == "Would retry 1 text.\n"
    result = run_cli("retry", "text", "-w", 1, "--json")
    assert result["queued"] == {"text": 1}
    assert result["outcomes"]["text"] == {"success": 1}


def test_verify_regenerates_missing_text_even_if_another_original_is_lost(installation, run_cli):
    repairable_sha1, lost_sha1 = process_documents(
        installation, samples.build_paper(1), samples.build_paper(2)
    )
    text = read_stored(installation, repairable_sha1, "text")
    installation.store.delete(installation.layout.locate(Asset.TEXT, repairable_sha1))
    installation.store.delete(installation.layout.locate(Asset.PDF, lost_sha1))
    assert "originals lost: 1" in run_cli("verify", "pdf", "--dry-run", exit_code=1)
    assert run_cli("verify", "-w", 1, "--json", exit_code=1)["outcomes"]["text"] == {"success": 1}
    assert read_stored(installation, repairable_sha1, "text") == text


@pytest.mark.parametrize("deleted_directory", ["store", "store/sandcrawler"])
def test_verify_against_wrong_store_does_not_change_catalog(installation, run_cli, deleted_directory):
    process_documents(installation, samples.build_paper())
    shutil.rmtree(installation.settings.data_dir / deleted_directory)
    run_cli("doctor", exit_code=1)  # creates the buckets
    assert "the store lacks objects" in run_cli("verify", exit_code=1)
    assert reports.get_status(installation)["derivatives"]["pdf"] == {"success": 1}
    assert "originals lost: 1" in run_cli("verify", "--force", exit_code=1)


def test_rollback_restores_tei_that_rerun_replaced(create_installation, run_cli):
    with FakeGrobid(version="0.8.1") as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        [sha1] = process_documents(installation, samples.build_paper())
        grobid.version = "0.8.2"
        arguments = ("tei", "--grobid-host", grobid.url)
        assert "tei for 1 document with grobid/0.8.2" in run_cli("rerun", *arguments, "--dry-run")
        assert run_cli("rerun", *arguments, "--json")["outcomes"] == {"success": 1}
        assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.2")
        assert run_cli("rollback", *arguments, "--json")["restored"] == 1
        assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1, "0.8.1")


def test_rollback_fails_when_previous_version_is_missing(installation, run_cli):
    [sha1] = process_documents(installation, samples.build_paper())
    with FakeGrobid() as grobid:
        assert "To read" in run_cli("rerun", "tei", "--trial", 1, "--dry-run", "--grobid-host", grobid.url)
        assert not grobid.sha1s
        run_cli("rerun", "tei", "--grobid-host", grobid.url)
    installation.store.delete(installation.layout.locate(Asset.TEI, sha1))
    assert "1 not restored" in run_cli("rollback", "tei", exit_code=1)


def test_show_reports_forgotten_document(installation, run_cli):
    [sha1] = process_documents(installation, samples.build_paper())
    run_cli("forget", sha1)
    assert "was forgotten" in run_cli("show", sha1, exit_code=1)


def test_corrupt_dagster_history_is_reported_with_remedy(blobproc):
    (history_directory := blobproc.data_dir / "dagster/history").mkdir(parents=True)
    (history_directory / "runs.db").write_text("junk" * 10)
    result = subprocess.run(blobproc.build_command("run"), capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"delete {history_directory.parent}" in result.stderr


def test_data_directory_with_url_syntax_is_refused(tmp_path, capsys):
    assert main(["run", "--data-dir", str(tmp_path / "a?b")]) == 1
    assert "another --data-dir" in capsys.readouterr().err
    assert not (tmp_path / "a").exists()


def test_leased_batch_without_run_counts_as_backlog(create_installation):
    installation = create_installation({"checks.max_backlog_age": "1m"})
    sha1 = receive_document(installation, samples.build_paper())
    lease = Lease(Lane.LOCAL, Priority.LIVE, created_at=utc_now() - timedelta(minutes=2))
    assert batches.lease_batch(installation.catalog, lease, [sha1], Scope(list(Asset)))
    assert health_checks.run_check(installation, "backlog_age").status == "failure"


def test_doctor_passes_on_new_installation(run_cli):
    assert run_cli("doctor", "--json")["ok"]


def test_check_exits_with_1_when_disk_is_full(run_cli):
    assert "failure  disk" in run_cli("check", "--min-free-disk-percent", 100, exit_code=1)


def test_asset_checks_run_only_in_check_health_job(installation):
    catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(3), thumbnail=None)
    definitions = build_definitions(installation.settings, installation)
    result = definitions.resolve_job_def("check_health").execute_in_process()
    passed_by_check = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert passed_by_check.keys() == health_checks.CHECKS.keys()
    assert not passed_by_check["thumbnail_coverage"]
    assert passed_by_check["text_coverage"]
    graph = definitions.resolve_asset_graph()
    assert not dg.AssetSelection.assets(*map(str, Asset)).downstream().resolve_checks(graph)


def test_check_health_job_fails_and_records_every_check_when_disk_is_full(create_installation):
    installation = create_installation({"server.min_free_disk_percent": 100})
    job = build_definitions(installation.settings, installation).resolve_job_def("check_health")
    result = job.execute_in_process(raise_on_error=False)
    assert not result.success
    assert "disk: " in result.failure_data_for_node("archive_health").error.message
    assert len(result.get_asset_check_evaluations()) == len(health_checks.CHECKS)
    assert result.get_asset_observation_events()
