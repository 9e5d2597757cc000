"""The backup and restore procedure in docs/backup.md."""

import subprocess

import pytest

from blobproc_assets.cli import main
from blobproc_assets.documents import takedown
from blobproc_assets.ingest import registration
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.models import Asset, Capture, Priority
from blobproc_assets.monitoring import reports
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets.web.urlmap import UrlMap
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support import postgres as postgres_server
from blobproc_assets_tests.support.executables import require_executable


class SqliteBackup:
    def __init__(self, tmp_path):
        self.flags, self._catalog_file, self._backup_file = (
            {},
            tmp_path / "data/catalog.db",
            tmp_path / "catalog.backup",
        )

    def create(self):
        subprocess.run(
            [require_executable("sqlite3"), self._catalog_file, f"VACUUM INTO '{self._backup_file}'"],
            check=True,
        )

    def restore(self):
        for path in self._catalog_file.parent.glob("catalog.db*"):
            path.unlink()
        self._catalog_file.write_bytes(self._backup_file.read_bytes())


class PostgresBackup:
    def __init__(self, tmp_path, server):
        self._server, self._backup_file = server, tmp_path / "catalog.dump"
        self.flags = {"catalog_url": server.create_database()}

    def create(self):
        self._run_client("pg_dump", "--format=custom", f"--file={self._backup_file}")

    def restore(self):
        self.flags = {"catalog_url": self._server.create_database()}
        self._run_client("pg_restore", "--no-owner", self._backup_file)

    def _run_client(self, name, *arguments):
        database = f"--dbname={self.flags['catalog_url']}"
        subprocess.run([postgres_server.find_postgres_executable(name), database, *arguments], check=True)


def describe_document(installation, sha1):
    record = reports.describe_document(installation, sha1)
    return {
        "urls": {capture["url"] for capture in record["captures"]},
        "derivatives": {
            asset: (entry["status"], entry["producer"]) for asset, entry in record["derivatives"].items()
        },
        "catalog_content": (record[Asset.METADATA], record[Asset.WEBLINKS]),
        "store_content": [pipeline_driver.read_stored(installation, sha1, asset) for asset in STORED_ASSETS],
    }


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_restore_recovers_documents_from_before_and_after_the_backup(
    database, create_installation, tmp_path, request
):
    backup = (
        SqliteBackup(tmp_path)
        if database == "sqlite"
        else PostgresBackup(tmp_path, request.getfixturevalue("postgres"))
    )
    original, urlmap = create_installation(backup.flags), UrlMap(tmp_path / "urlmap.db")

    def upload_paper(seed):
        sha1 = pipeline_driver.receive_document(
            original, samples.build_paper(seed), url := f"https://example.org/{seed}.pdf"
        )
        urlmap.add(url, sha1)
        return sha1

    processed_sha1, forgotten_sha1, queued_sha1 = map(upload_paper, range(3))
    pipeline_driver.finish_documents(original, processed_sha1, forgotten_sha1)
    backup.create()
    late_sha1 = upload_paper(3)
    html_sha1 = ingest_stream(
        original.spool,
        [samples.build_html_page()],
        Capture("files", declared_type="text/html"),
        Priority.LIVE,
    ).sha1
    registration.register_receipts(original)
    pipeline_driver.finish_documents(original, queued_sha1, late_sha1, html_sha1)
    takedown.forget_document(original, forgotten_sha1)
    expected = {
        sha1: describe_document(original, sha1)
        for sha1 in (processed_sha1, queued_sha1, late_sha1, html_sha1)
    }
    spooled_sha1 = upload_paper(4)
    original.close()

    backup.restore()
    flags = ["--data-dir", str(tmp_path / "data"), "--workers", "1", "--settle", "0"]
    flags += [f"--catalog-url={url}" for url in backup.flags.values()]
    for command in (
        ["adopt", "--urlmap-file", str(tmp_path / "urlmap.db")],
        ["run"],
        ["retry", "--status", "pending"],
        ["rerun", "text", "--producer", "adopted"],
        ["rerun", "thumbnail", "--producer", "adopted"],
        ["rerun", "markdown", "--producer", "adopted"],
        ["verify"],
    ):
        assert main([*command, *flags]) == 0, command

    restored_installation = create_installation(backup.flags)
    assert {sha1: describe_document(restored_installation, sha1) for sha1 in expected} == expected
    assert describe_document(restored_installation, spooled_sha1)["urls"] == {"https://example.org/4.pdf"}
    pdf_only_counts = {asset: {"success": 4, "not-pdf": 1} for asset in (Asset.THUMBNAIL, Asset.TEI)}
    assert (
        reports.get_status(restored_installation)["derivatives"]
        == {asset: {"success": 5} for asset in Asset} | pdf_only_counts
    )
    assert {
        status for status, _ in describe_document(restored_installation, spooled_sha1)["derivatives"].values()
    } == {"success"}
