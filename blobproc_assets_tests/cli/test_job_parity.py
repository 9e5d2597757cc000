"""A job that is launched as the UI launches it has the outcome and the message of its command."""

import re
from collections import namedtuple
from functools import partial

import dagster as dg
import pytest

from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.build import build_definitions
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.pipeline_driver import process_documents
from blobproc_assets_tests.support.warc_builder import build_warc, site, write_file

__all__ = ["site"]

JobResult = namedtuple("JobResult", "is_success log error asset_events")
UNKNOWN_SHA1 = "a" * 40


def execute_job(installation, job_name, config, assets=None):
    job = build_definitions(installation.settings).resolve_job_def(job_name)
    with open_instance(installation.settings) as instance:
        result = job.execute_in_process(
            {"ops": {job.nodes[0].name: {"config": config}}, "loggers": {"console": {}}},
            instance=instance,
            asset_selection=assets and list(map(dg.AssetKey, assets)),
            raise_on_error=False,
        )
        log = "\n".join(entry.message for entry in instance.all_logs(result.run_id))
    errors = [event.step_failure_data.error.message for event in result.get_step_failure_events()]
    asset_events = [event.materialization for event in result.get_asset_materialization_events()]
    return JobResult(result.success, log, "".join(errors), asset_events)


def assert_same_failure(job, command):
    assert not job.is_success
    assert command.exit_code == 1
    assert command.stderr.splitlines()[-1].removeprefix("blobproc: ") in job.error
    assert command.stdout.partition("\n")[0] in job.log


@pytest.fixture
def archive(create_installation, backend_settings):
    installation = create_installation(backend_settings)
    process_documents(installation, samples.build_paper(1), samples.build_paper(2))
    return installation


@pytest.fixture
def run_on_archive(archive, backend_settings, capsys):
    return partial(run_command, capsys, archive.settings.data_dir, backend_settings)


@pytest.fixture
def sha1():
    return compute_sha1(samples.build_paper(1))


def test_forget_job_deletes_document_and_fails_on_unknown_sha1(archive, run_on_archive, sha1):
    job = execute_job(archive, "forget", {"sha1s": [sha1]})
    assert job.is_success
    assert archive.store.get_size(archive.layout.locate(Asset.PDF, sha1)) is None
    assert run_on_archive("forget", sha1).stdout.strip() in job.log

    job = execute_job(archive, "forget", {"sha1s": [UNKNOWN_SHA1]})
    command = run_on_archive("forget", "b" * 40)  # the job's SHA1 is tombstoned now, and so is known
    stdout, stderr = (text.replace("b" * 40, UNKNOWN_SHA1) for text in command[1:])
    assert_same_failure(job, command._replace(stdout=stdout, stderr=stderr))
    assert "was forgotten" in run_on_archive("show", UNKNOWN_SHA1).stderr


def test_verify_job_fails_when_original_is_lost(archive, run_on_archive, sha1):
    job = execute_job(archive, "verify", {})
    assert job.is_success
    assert run_on_archive("verify").stdout.strip() in job.log

    archive.store.delete(archive.layout.locate(Asset.PDF, sha1))
    run_on_archive("verify")  # the first pass says `missing`, and later ones `lost`
    assert_same_failure(execute_job(archive, "verify", {}), run_on_archive("verify"))


def test_export_job_fails_when_text_is_lost(archive, run_on_archive, sha1, tmp_path):
    job = execute_job(archive, "export", {"output": str(tmp_path / "whole")}, ["parquet_export"])
    assert job.is_success
    assert job.asset_events[0].metadata["dagster/row_count"].value == 2
    assert run_on_archive("export", "-o", tmp_path / "whole").stdout.strip() in job.log

    archive.store.delete(archive.layout.locate(Asset.TEXT, sha1))
    job = execute_job(archive, "export", {"output": str(tmp_path / "out")})
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"parquet", "jsonl", "giashard"}
    assert not job.asset_events
    assert_same_failure(job, run_on_archive("export", "-o", tmp_path / "out/parquet"))


@pytest.mark.parametrize(
    ("job_name", "config", "command_line"),
    [
        ("retry", {"ocr": True}, "retry --ocr"),
        ("pause", {"lanes": ["everything"]}, "pause everything"),
        ("verify", {"sample": -1}, "verify --sample -1"),
        ("rollback", {"asset": "metadata"}, "rollback metadata"),
        ("trial", {"documents": 0}, "rerun tei --trial 0"),
        ("ingest", {"paths": ["/no/such"]}, "run /no/such"),
    ],
)
def test_job_rejects_invalid_option_with_message_of_command(
    installation, capsys, job_name, config, command_line
):
    job = execute_job(installation, job_name, config)
    assert_same_failure(job, run_command(capsys, installation.settings.data_dir, {}, *command_line.split()))


def test_forget_job_without_sha1_fails(installation):
    assert "sha1s is empty" in execute_job(installation, "forget", {}).error


def test_pause_and_resume_jobs_change_lanes(installation):
    assert "Paused ocr, grobid." in execute_job(installation, "pause", {"lanes": ["ocr", "grobid"]}).log
    assert "Resumed ocr." in execute_job(installation, "resume", {"lanes": ["ocr"]}).log
    assert reports.get_status(installation)["waiting"].keys() == {"grobid"}


def test_fetch_job_fails_on_404_and_materializes_nothing(installation, capsys, site):
    url = f"{site.url}/gone.warc.gz"
    job = execute_job(installation, "fetch", {"sources": [url]})
    command = run_command(capsys, installation.settings.data_dir, {}, "fetch", url)
    job_id, command_id = (re.search(r"Import (\S+)", text)[1] for text in (job.log, command.stdout))
    stdout, stderr = (text.replace(command_id, job_id) for text in command[1:])
    assert_same_failure(job, command._replace(stdout=stdout, stderr=stderr))
    assert "404" in job.error
    assert not job.asset_events


def test_repeated_fetch_job_reports_already_imported(installation, tmp_path):
    config = {"sources": [str(write_file(tmp_path / "a.warc.gz", build_warc(2)))]}
    execute_job(installation, "fetch", config)
    job = execute_job(installation, "fetch", config)
    assert re.search(r"already imported +1 source", job.log)
    assert job.asset_events[0].metadata["already_imported"].value == 1


def test_imports_asset_is_not_part_of_lineage_backfill(installation):
    graph = build_definitions(installation.settings).resolve_asset_graph()
    assert names.IMPORTS in graph.get_ancestor_asset_keys(dg.AssetKey("parquet_export"))
    assert names.IMPORTS not in graph.materializable_asset_keys
