import json
from functools import partial

import pytest

from blobproc_assets.cli.declarations import COMMANDS
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.models import Capture, Priority
from blobproc_assets_tests.support import catalog_factory, warc_builder
from blobproc_assets_tests.support.backends import run_command

SHA1 = "a" * 40
NEED_ARCHIVE = [
    *("status", f"show {SHA1}", "check", "imports", "truncated", "weblinks", "export -o out", "export -o -"),
    *("verify", "retry", "rerun tei", "rollback tei", "prune tei", "send-weblinks", "set-buckets"),
    *("list", "changes", "search words", "reindex"),
]
NEED_NO_ARCHIVE = [
    *("config", "shard-id example.org", "pause --dry-run", "resume --dry-run", "move-catalog --dry-run"),
    *("fetch crawl.warc.gz --dry-run", "adopt --dry-run", f"forget {SHA1} --dry-run"),
    "export --format giashard --jsonl pages.jsonl.zst -o out --dry-run",
]
EXEMPT = {"up", "serve", "worker", "run", "doctor", "token", "single"}
"""These start an archive on purpose, except `single`, which never opens one."""


@pytest.fixture
def run_in_tmp_path(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(run_command, capsys, tmp_path / "data")


def test_archive_use_of_every_command_is_tested():
    tested_names = {command.split()[0] for command in NEED_ARCHIVE + NEED_NO_ARCHIVE}
    assert COMMANDS.keys() == tested_names | EXEMPT


@pytest.mark.parametrize("command", NEED_ARCHIVE)
def test_command_without_archive_fails_and_creates_nothing(run_in_tmp_path, tmp_path, command):
    result = run_in_tmp_path({}, *command.split())
    assert result.exit_code == 1
    assert f"there is no archive in {tmp_path / 'data'}" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", NEED_NO_ARCHIVE)
def test_command_that_needs_no_archive_creates_none(run_in_tmp_path, tmp_path, command):
    warc_path = warc_builder.write_file(tmp_path / "crawl.warc.gz", warc_builder.build_warc(1))
    assert "there is no archive" not in run_in_tmp_path({}, *command.split()).stderr
    assert list(tmp_path.iterdir()) == [warc_path]


def test_dry_run_of_first_import_counts_documents(run_in_tmp_path, tmp_path):
    warc_path = warc_builder.write_file(tmp_path / "crawl.warc.gz", warc_builder.build_warc(2))
    assert json.loads(run_in_tmp_path({}, "fetch", warc_path, "--dry-run", "--json").stdout)["documents"] == 2


def test_status_before_first_run_counts_spool_and_creates_no_catalog(run_in_tmp_path, installation):
    ingest_stream(installation.spool, [warc_builder.build_minimal_pdf()], Capture("upload"), Priority.LIVE)
    paths = set(installation.settings.data_dir.rglob("*"))
    assert json.loads(run_in_tmp_path({}, "status", "--json").stdout)["spooled"] == 1
    assert set(installation.settings.data_dir.rglob("*")) == paths


def test_empty_postgres_database_gets_no_tables(run_in_tmp_path, tmp_path, postgres, postgres_url):
    settings = {"catalog_url": postgres_url}
    for command in NEED_ARCHIVE:
        assert "no archive in the database" in run_in_tmp_path(settings, *command.split()).stderr
    run_in_tmp_path(settings, "adopt", "--dry-run")
    assert postgres.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'", postgres_url) == []
    assert not list(tmp_path.iterdir())


def test_dry_run_of_move_creates_no_tables(run_in_tmp_path, installation, postgres, postgres_url):
    catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(2))
    result = run_in_tmp_path({"catalog_url": postgres_url}, "move-catalog", "--dry-run", "--json")
    assert json.loads(result.stdout)["rows"]["documents"] == 2
    assert postgres.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'", postgres_url) == []


def test_reading_postgres_from_another_host_creates_no_data_directory(
    run_in_tmp_path, create_installation, tmp_path, postgres_url
):
    settings = {"catalog_url": postgres_url}
    catalog_factory.insert_documents(
        create_installation(settings | {"data_dir": tmp_path / "other"}), catalog_factory.generate_sha1s(2)
    )
    assert json.loads(run_in_tmp_path(settings, "export", "-o", "out", "--json").stdout)["documents"] == 2
    assert not (tmp_path / "data").exists()
