"""Reads from a catalog that was restored from a backup taken before a takedown."""

import hashlib
import shutil
from unittest.mock import PropertyMock

import pytest

from blobproc_assets.documents import takedown
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.installation import Installation
from blobproc_assets.monitoring import reports
from blobproc_assets.monitoring.identifiers import NoSuchDocument
from blobproc_assets_tests.deploy.test_backup import PostgresBackup, SqliteBackup
from blobproc_assets_tests.exports.archive import FakeDocument, put_documents
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.warc_builder import build_minimal_pdf, run_import, write_file
from blobproc_assets_tests.web.client import create_client

FORGOTTEN, KEPT = FakeDocument(0, url="http://example.org/a"), FakeDocument(1, url="http://example.org/b")


@pytest.fixture
def backup(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return SqliteBackup(tmp_path)
    return PostgresBackup(tmp_path, request.getfixturevalue("postgres"))


@pytest.fixture
def archive(create_installation, backup):
    installation = create_installation(backup.flags)
    put_documents(installation, FORGOTTEN, KEPT)
    for document in (FORGOTTEN, KEPT):
        line = f"- 2020 {document.url} - 200 {document.sha1} - - 1 0 a.warc"
        create_client(installation).post("/crawl", content=line).raise_for_status()
    takedown.sync_tombstones(installation)
    return installation


@pytest.fixture
def restored_archive(archive, backup, create_installation):
    backup.create()
    takedown.forget_document(archive, FORGOTTEN.sha1)
    archive.close()
    backup.restore()
    return create_installation(backup.flags)


@pytest.mark.parametrize("backup", ["sqlite", "postgresql"], indirect=True)
def test_show_reports_the_document_as_forgotten(restored_archive, backup, tmp_path, capsys):
    result = run_command(capsys, tmp_path / "data", backup.flags, "show", FORGOTTEN.sha1)
    assert result.exit_code == 1
    assert "was forgotten" in result.stderr


@pytest.mark.parametrize(
    "path", ["/documents/{0.sha1}", "/documents/{0.sha1}/metadata", "/lookup?q={0.sha1}", "/lookup?q={0.url}"]
)
def test_document_route_returns_404(restored_archive, path):
    client = create_client(restored_archive)
    assert client.get(path.format(FORGOTTEN)).status_code == 404
    assert client.get(path.format(KEPT)).status_code == 200


def test_lookup_page_omits_the_document(restored_archive):
    page = create_client(restored_archive).get("/lookup").text
    assert FORGOTTEN.sha1 not in page
    assert KEPT.sha1 in page


@pytest.mark.parametrize("collection", ["blobproc", "crawl"])
def test_capture_index_omits_the_document(restored_archive, collection):
    response = create_client(restored_archive).get(f"/{collection}", params={"url": "*", "fl": "url"})
    assert response.text.split() == [KEPT.url]


def test_import_skips_a_document_that_was_forgotten_after_the_backup(
    archive, backup, create_installation, tmp_path
):
    sha1 = hashlib.sha1(pdf := build_minimal_pdf()).hexdigest()
    backup.create()
    takedown.forget_document(archive, sha1)
    archive.close()
    backup.restore()
    report = run_import(restored := create_installation(), write_file(tmp_path / "again.pdf", pdf))
    assert report.skipped == {"forgotten": 1}
    assert sha1 not in restored.spool


def test_restore_of_the_whole_data_directory_is_detected(archive, create_installation, tmp_path):
    archive.close()
    shutil.copytree(tmp_path / "data", tmp_path / "copy", ignore=shutil.ignore_patterns("store"))
    (tmp_path / "copy/store").symlink_to(tmp_path / "data/store")
    takedown.forget_document(archive, FORGOTTEN.sha1)
    with pytest.raises(NoSuchDocument):
        reports.look_up_document(create_installation({"data_dir": tmp_path / "copy"}), FORGOTTEN.sha1)


def test_store_outage_after_a_restore_blocks_reads_but_not_uploads(restored_archive, monkeypatch):
    monkeypatch.setattr(Installation, "store", PropertyMock(side_effect=StoreUnavailable("down")))
    client = create_client(restored_archive)
    assert client.get(f"/documents/{FORGOTTEN.sha1}").status_code == 503
    assert client.post("/spool", content=b"%PDF-1.4").status_code == 202


def test_show_does_not_open_the_store_without_a_restore(archive, create_installation):
    installation = create_installation()
    assert reports.look_up_document(installation, KEPT.sha1)["sha1"] == KEPT.sha1
    assert "store" not in vars(installation)
