import json
from datetime import datetime

import pytest

from blobproc_assets.catalog.selection import Selection
from blobproc_assets.maintenance import reruns, rollbacks
from blobproc_assets.models import Asset, utc_now
from blobproc_assets_tests.support import pipeline_driver, samples, warc_builder
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.pipeline_driver import create_writer

PAPERS = [samples.build_paper(seed, page_count=1) for seed in range(2)]


@pytest.fixture
def export_since(backend_settings, capsys, tmp_path):
    def export_changes(start_time):
        arguments = ("export", "--format", "jsonl", "-o", "-", "--changed-since", start_time.isoformat())
        result = run_command(capsys, tmp_path / "data", backend_settings, *arguments)
        assert result.exit_code == 0, result.stderr
        return list(map(json.loads, result.stdout.splitlines()))

    return export_changes


def test_late_import_of_old_capture_is_a_change(
    create_installation, backend_settings, export_since, tmp_path
):
    installation = create_installation(backend_settings)
    sha1, _ = pipeline_driver.process_documents(installation, *PAPERS)
    start_time = utc_now()
    assert export_since(start_time) == []
    record = warc_builder.build_response("http://example.org/old.pdf", PAPERS[0], Date="2020-01-01T00:00:00Z")
    warc_builder.run_import(installation, warc_builder.write_file(tmp_path / "old.warc", record))
    pipeline_driver.finish_documents(installation, sha1)
    [row] = export_since(start_time)
    assert row["urls"] == ["http://example.org/old.pdf"]
    assert datetime.fromisoformat(row["changed_at"]) >= start_time


def test_rerun_and_rollback_of_tei_are_changes(create_installation, backend_settings, export_since):
    with FakeGrobid(version="0.8.1") as grobid:
        installation = create_installation(backend_settings | {"grobid.host": grobid.url})
        sha1, _ = pipeline_driver.process_documents(installation, *PAPERS)
        grobid.version, start_time = "0.8.2", utc_now()
        reruns.run_rerun(
            installation,
            Selection(Asset.TEI, sha1s=[sha1]),
            "test",
            create_writer(installation),
            lambda _: None,
            5,
            print,
        )
    assert [row["sha1"] for row in export_since(start_time)] == [sha1]
    start_time = utc_now()
    rollbacks.roll_back(installation, Selection(Asset.TEI), lambda _: None)
    assert [row["sha1"] for row in export_since(start_time)] == [sha1]
