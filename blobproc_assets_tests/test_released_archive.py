"""Upgrade from an archive written by release 1.0.0. Both versions are used only through the CLI and HTTP."""

import compileall
import hashlib
import json
import os
import subprocess
import tarfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

from blobproc_assets_tests.support import samples, warc_builder
from blobproc_assets_tests.support.backends import format_flags, run_command
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1, wait_until

RELEASE_COMMIT = "2f97cbd"
UPLOADED, WARC_REFERENCED, TOMBSTONED, SPOOLED = (
    samples.build_paper(seed, page_count=1) for seed in range(4)
)
INDEX_LINE = "- 20200101000000 http://example.net/page text/html 200 DIGEST - - 10 20 crawl.warc.gz\n"
RUNS_QUERY = "{ runsOrError { ... on Runs { results { runId jobName status } } } }"
TEXT_QUERY = """{ assetNodes(assetKeys: [{path: ["text"]}]) { assetMaterializations { partition } } }"""

RENAMED_IMPORT_KEYS = {"done_before": "already_imported", "held": "already_stored"}

pytestmark = pytest.mark.timeout(600)


class ReleasedCliRunner(CliRunner):
    def __init__(self, source_directory, data_directory, *flags):
        super().__init__(data_directory, *flags)
        self._source_directory = source_directory

    def build_command(self, *arguments):
        # With PYTHONSAFEPATH, `python -m` does not prefer the package in the working directory.
        variables = [f"PYTHONPATH={self._source_directory}", "PYTHONSAFEPATH=1"]
        return ["env", *variables, *super().build_command(*arguments)]


class InProcessCliRunner(CliRunner):
    """Saves the seconds that a new process spends on imports."""

    def __init__(self, capsys, data_directory, *flags):
        super().__init__(data_directory, *flags)
        self._capsys = capsys

    def __call__(self, *arguments, code=0):
        with patch.dict(os.environ):  # Commands export their settings.
            result = run_command(self._capsys, self.data_dir, {}, *arguments, *self.flags)
        assert result.exit_code == code, result.stdout + result.stderr
        return result


@pytest.fixture(scope="module")
def release_source(tmp_path_factory):
    repository = Path(__file__).parents[1]
    if not (repository / ".git").exists():
        pytest.skip("needs the Git history")
    directory = tmp_path_factory.mktemp("release")
    archive_path = directory / "source.tar"
    subprocess.run(["git", "archive", "-o", archive_path, RELEASE_COMMIT], cwd=repository, check=True)
    with tarfile.open(archive_path) as archive:
        archive.extractall(directory)
    compileall.compile_dir(directory / "blobproc_assets", quiet=1)  # even with PYTHONDONTWRITEBYTECODE
    return directory


def get_timestamp():
    return datetime.now(UTC).isoformat()


def hash_responses(client):
    """Return the SHA1 of each response body that an upgrade must not change, by request path."""
    paths = ["/crawl?url=example.net/page", "/api/collections"]
    for sha1 in map(compute_sha1, (UPLOADED, WARC_REFERENCED)):
        paths.append(f"/blobproc?url=example.org/{sha1}.pdf")
        paths.extend(
            f"/documents/{sha1}/{asset}" for asset in ("pdf", "text", "thumbnail", "tei", "metadata")
        )
    bodies = {path: client.get(path).raise_for_status().content for path in paths}
    assert all(bodies.values())
    return {path: hashlib.sha1(content).hexdigest() for path, content in bodies.items()}


def get_url(document):
    return f"http://example.org/{compute_sha1(document)}.pdf"


def assert_superset(actual, expected):
    """Assert that `actual` equals `expected`, apart from JSON fields that a later version has added."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_superset(actual[name], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_superset(actual_item, expected_item)
    else:
        assert actual == expected


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_archive_of_first_release_is_intact_after_upgrade(
    release_source, tmp_path, request, capsys, database
):
    settings = {"processing.workers": 1, "s3.thumbnail_bucket": "thumbs"}
    if database == "postgresql":
        settings["catalog_url"] = request.getfixturevalue("postgres_url")
    released_cli = ReleasedCliRunner(release_source, tmp_path / "data", *format_flags(settings))
    current = InProcessCliRunner(capsys, tmp_path / "data", *format_flags(settings))
    export_directory = tmp_path / "export"
    warc_path = warc_builder.write_file(
        tmp_path / "crawl.warc", warc_builder.build_response(get_url(WARC_REFERENCED), WARC_REFERENCED)
    )
    assert "set-buckets" not in released_cli("--help").stdout  # confirms that the released code runs

    with released_cli.start_service("serve") as receiver:
        for document in (UPLOADED, TOMBSTONED):
            receiver.upload(document, get_url(document))
        receiver.client.post("/crawl", content=INDEX_LINE).raise_for_status()
        released_cli("run")
        time_between_runs = get_timestamp()
        released_cli("fetch", warc_path, "--keep-pointers", "--source", "crawl")
        released_cli("run")
        released_cli("export", "-o", export_directory)
        released_cli("forget", compute_sha1(TOMBSTONED), "--reason", "court order")
        receiver.upload(SPOOLED, get_url(SPOOLED))
        expected_hashes = hash_responses(receiver.client)
        sha1s = [compute_sha1(UPLOADED), compute_sha1(WARC_REFERENCED)]
        expected_records = [receiver.client.get(f"/documents/{sha1}").json() for sha1 in sha1s]
    expected_imports = [
        {RENAMED_IMPORT_KEYS.get(key, key): value for key, value in report.items()}
        for report in released_cli.run_json("imports")
    ]

    hits = map(json.loads, current("search", samples.TITLE, "--json").stdout.splitlines())
    assert {hit["sha1"] for hit in hits} == set(sha1s)
    changed_rows = current("export", "--format", "jsonl", "-o", "-", "--changed-since", time_between_runs)
    assert [json.loads(line)["sha1"] for line in changed_rows.stdout.splitlines()] == [
        compute_sha1(WARC_REFERENCED)
    ]
    assert_superset(current.run_json("imports"), expected_imports)
    assert (
        current.run_json("fetch", warc_path, "--keep-pointers", "--source", "crawl")["already_imported"] == 1
    )
    with current.start_service("up") as service:
        client = service.client
        assert hash_responses(client) == expected_hashes
        assert_superset([client.get(f"/documents/{sha1}").json() for sha1 in sha1s], expected_records)
        service.upload(TOMBSTONED)
        wait_until(lambda: client.get(f"/documents/{compute_sha1(SPOOLED)}/text").is_success, 180, 0.5)
        assert client.get(f"/documents/{compute_sha1(SPOOLED)}").json()["captures"][0]["url"] == get_url(
            SPOOLED
        )
        runs = service.query_graphql(RUNS_QUERY)["runsOrError"]["results"]
        assert {"export", "forget"} <= {run["jobName"] for run in runs if run["status"] == "SUCCESS"}
        materializations = service.query_graphql(TEXT_QUERY)["assetNodes"][0]["assetMaterializations"]
        assert set(sha1s) <= {materialization["partition"] for materialization in materializations}

    assert "was forgotten" in current("show", compute_sha1(TOMBSTONED), code=1).stderr
    assert current.run_json("verify")["faults"] == {}
    current("export", "-o", export_directory)
    assert set(pd.read_parquet(export_directory).sha1) == {*sha1s, compute_sha1(SPOOLED)}
    without_bucket_flag = InProcessCliRunner(
        capsys, tmp_path / "data", *(flag for flag in current.flags if "thumbs" not in flag)
    )
    assert "the catalog records 'thumbs'" in without_bucket_flag("status", code=1).stderr
