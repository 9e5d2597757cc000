import base64
import json
import re
import signal
import subprocess
import threading

import psutil
import pytest

from blobproc_assets.formatting import format_size
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import reports
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import compute_sha1, wait_until
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.pipeline_driver import process_documents, receive_document
from blobproc_assets_tests.support.process_tree import is_alive


def write_papers(directory, count):
    directory.mkdir()
    for seed in range(count):
        (directory / f"{seed}.pdf").write_bytes(samples.build_paper(seed, page_count=1))
    return directory


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("config --timeout 30", "--timeout: expected a duration with a unit"),
        ("config --addr nowhere", "--addr: expected host:port"),
        ("config --config /no/such.yaml", "cannot read the configuration file"),
        ("status --catalog-url mysql://x", "expected postgresql://"),
        ("show http://example.org/never", "no document was captured"),
        ("retry --status failed", "choose from pending, success"),
        ("retry --since 1/2/2027", "expected YYYY-MM-DD"),
        ("retry 4e6ca8dfc787", "40 hex digits"),
        ("config --ocr-timeout 0", "--ocr-timeout: Input should be greater than 0"),
        ("rerun pdf", "never outdated"),
        ("pause everything", "choose from local"),
        ("forget abc", "40 hex digits"),
    ],
)
def test_invalid_argument_is_reported_with_remedy(run_cli, command_line, expected_message):
    assert expected_message in run_cli(*command_line.split(), exit_code=1)


def test_config_masks_secrets(run_cli):
    secret_flags = ["--s3-access-key", "abcdefgh", "--s3-secret-key", "abcd", "--token", "hunter2"]
    output = run_cli("config", *secret_flags, "--grobid-host", "http://u:hunter2@localhost:8070")
    for line in (
        "Effective Configuration:",
        "Timeout: 5m0s",
        "Access Key: ab****gh",
        "Secret Key: ****\n",
        "GROBID:",
    ):
        assert line in output
    assert "hunter2" not in output


def test_status_counts_documents_and_shows_pause_reason(run_cli, installation):
    process_documents(installation, samples.build_paper())
    receive_document(installation, b"waiting")
    run_cli("pause", "local", "--reason", "new disks")
    status = run_cli("status", "--json")
    assert status["documents"] == 2
    assert status["spooled"] == 1
    assert status["derivatives"]["text"] == {"pending": 1, "success": 1}
    assert "new disks" in run_cli("status")


def test_status_of_empty_archive_names_data_directory(run_cli, installation):
    assert str(installation.settings.data_dir) in run_cli("status")


def test_show_finds_document_by_url_and_replaces_control_characters(run_cli, installation):
    url = "http://example.org/\x1b[2Ja.pdf"
    [sha1] = process_documents(installation, samples.build_paper())
    receive_document(installation, samples.build_paper(), url)
    record = run_cli("show", url, "--json")
    assert record["sha1"] == sha1
    assert record["flags"] == []
    assert record["weblinks"] == [samples.get_paper_url()]
    assert record["derivatives"]["text"]["key"].endswith(f"{sha1}.txt")
    assert "\x1b" not in run_cli("show", sha1.upper())


def test_pause_and_resume_change_lanes_unless_dry_run(run_cli):
    def get_paused_lanes_after(*arguments):
        run_cli(*arguments)
        return set(run_cli("status", "--json")["waiting"])

    assert get_paused_lanes_after("pause", "--dry-run") == set()
    assert get_paused_lanes_after("pause", "ocr", "--lane", "grobid") == {"ocr", "grobid"}
    assert get_paused_lanes_after("resume", "--dry-run") == {"ocr", "grobid"}
    assert get_paused_lanes_after("resume", "ocr") == {"grobid"}


def test_forget_dry_run_warns_about_unknown_sha1(run_cli, installation):
    [sha1] = process_documents(installation, samples.build_paper())
    output = run_cli("forget", sha1, "a" * 40, "--dry-run")
    assert f"{sha1}, and delete 5 objects" in output
    assert re.findall(r"holds no document (\w+)", output) == ["a" * 40]


@pytest.mark.parametrize(("size", "expected"), [(999, "999 B"), (999_400, "999 kB"), (999_600, "1 MB")])
def test_size_is_rounded_into_next_unit(size, expected):
    assert format_size(size) == expected


def test_single_prints_json_of_go_blobproc(blobproc, tmp_path):
    (path := tmp_path / "paper.pdf").write_bytes(samples.build_paper())
    result = json.loads(blobproc("single", path).stdout)
    assert result["sha1hex"] == compute_sha1(samples.build_paper())
    assert result["status"] == "success"
    assert result["pdfextra"]["page_count"] == 2
    assert f"# {samples.TITLE}" in result["markdown"]
    assert base64.b64decode(result["page0thumbnail"]).startswith(b"\xff\xd8")
    assert not blobproc.data_dir.exists()


@pytest.mark.parametrize(
    ("build_content", "flags", "expected_status"),
    [(samples.build_paper, ["--timeout", "1ms"], "timeout"), (samples.build_html_page, [], "not-pdf")],
)
def test_single_reports_failure_on_stderr_only(blobproc, tmp_path, build_content, flags, expected_status):
    (path := tmp_path / "paper.pdf").write_bytes(build_content())
    result = blobproc("single", path, *flags, code=1)
    assert result.stdout == ""
    assert expected_status in result.stderr
    assert not blobproc.data_dir.exists()


def test_run_records_materializations_and_skips_finished_assets(run_cli, installation, tmp_path):
    directory = write_papers(tmp_path / "papers", 3)
    first_outcomes = run_cli("run", directory, "--only", "text", "-w", 1, "--json")["outcomes"]
    assert first_outcomes == {"pdf": {"success": 3}, "text": {"success": 3}}
    second_outcomes = run_cli("run", directory, "-w", 1, "--json")["outcomes"]
    assert second_outcomes.keys() == set(Asset) - first_outcomes.keys()
    assert len(list(directory.iterdir())) == 3
    assert installation.spool.count_files() == 0
    with open_instance(installation.settings) as instance:
        assert len(instance.get_materialized_partitions(names.get_asset_key(Asset.TEI))) == 3
        assert all(run.is_success for run in instance.get_runs())


def test_run_fails_and_keeps_spool_when_s3_is_down(blobproc, installation):
    sha1 = receive_document(installation, samples.build_paper())
    result = blobproc("run", "--s3-endpoint", f"127.0.0.1:{find_free_port()}", code=1)
    assert "stay pending" in result.stderr
    assert sha1 in installation.spool


def test_concurrent_runs_process_each_document_once(blobproc, tmp_path):
    directory = write_papers(tmp_path / "papers", 24)
    with FakeGrobid(delay_s=0.1) as grobid:
        command = blobproc.build_command(
            "run", directory, "--json", "--batch-size", 6, "-w", 1, "--grobid-host", grobid.url
        )
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
        results = [json.loads(process.communicate()[0]) for process in processes]
    assert sum(result["outcomes"].get("text", {}).get("success", 0) for result in results) == 24
    assert len(grobid.sha1s) == len(set(grobid.sha1s)) == 24


@pytest.mark.parametrize(("signal_number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupted_run_leaves_no_child_and_can_be_resumed(
    blobproc, installation, tmp_path, signal_number, exit_code
):
    directory = write_papers(tmp_path / "papers", 8)
    is_signalled = threading.Event()
    with FakeGrobid(capacity=1, delay_s=lambda _: 1 if is_signalled.wait(60) else 0) as grobid:
        blobproc.flags += ["--grobid-host", grobid.url, "-w", 1]
        process = psutil.Popen(blobproc.build_command("run", directory))
        wait_until(lambda: grobid.sha1s)
        children = process.children(recursive=True)
        process.send_signal(signal_number)
        is_signalled.set()
        assert process.wait(60) == exit_code
        wait_until(lambda: not any(map(is_alive, children)))
        assert reports.get_status(installation)["derivatives"]["tei"]["pending"]
        grobid.capacity, grobid.delay_s = 10, 0
        blobproc("run")
    assert reports.get_status(installation)["derivatives"]["tei"] == {"success": 8}
