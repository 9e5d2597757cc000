import pytest

from blobproc_assets.catalog.location import is_catalog_missing
from blobproc_assets.installation import Installation
from blobproc_assets.monitoring.doctor import run_diagnostics
from blobproc_assets.settings.loading import load_settings
from blobproc_assets_tests.support import catalog_factory
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.fake_grobid import FakeGrobid


def run_doctor(installation):
    return {result.name: result for result in run_diagnostics(installation)}


def test_doctor_warns_on_mixed_grobid_versions_or_missing_ocr_language(create_installation):
    with FakeGrobid(version="0.8.2") as first, FakeGrobid(version="0.9.0") as second:
        installation = create_installation(
            {"grobid.host": [first.url, second.url], "ocr.languages": "eng,absent"}
        )
        results = run_doctor(installation)
    assert "failure" not in {result.status for result in results.values()}
    assert results["grobid"].status == results["tesseract"].status == "warning"
    assert "Debian: tesseract-ocr" in results["tesseract"].detail
    assert not [path for path in installation.store.root.rglob("*") if path.is_file()]
    assert not [path for path in installation.spool.root.rglob("*") if path.is_file()]


def test_doctor_reports_each_failure_without_secrets(create_installation, monkeypatch):
    with FakeGrobid(failure="GENERAL") as unhealthy_grobid:
        secrets = {
            "grobid.host": unhealthy_grobid.url.replace("//", "//user:hunter2@"),
            "catalog_url": f"postgresql://user:hunter2@127.0.0.1:{find_free_port()}/db?sslpassword=hunter2",
        }
        installation = create_installation(secrets | {"server.min_free_disk_percent": 100})
        installation.store.create_buckets(installation.layout.buckets)
        monkeypatch.setattr(installation.store, "get", lambda _: b"with the chunk framing left in")
        results = run_doctor(installation)
    failed_checks = {name for name, result in results.items() if result.status == "failure"}
    assert failed_checks == {"disk", "catalog", "store", f"grobid {unhealthy_grobid.url}"}
    assert "alters objects" in results["store"].detail
    assert "hunter2" not in repr(results)


def test_doctor_reports_a_data_directory_that_cannot_be_created(tmp_path):
    (tmp_path / "file").touch()
    with Installation(load_settings({"data_dir": tmp_path / "file" / "data"})) as installation:
        results = run_doctor(installation)
    assert "--data-dir" in results["spool"].detail
    assert results["parser"].status == "ok"


def test_doctor_reports_missing_s3_endpoint(installation):
    catalog_factory.insert_documents(
        installation, catalog_factory.generate_sha1s(1), text={"key": "somewhere"}
    )
    for _ in range(2):
        assert "--s3-endpoint" in run_doctor(installation)["store"].detail


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_doctor_passes_without_creating_an_archive(tmp_path, request, database):
    flags = {"catalog_url": request.getfixturevalue("postgres_url")} if database == "postgresql" else {}
    settings = load_settings(flags | {"data_dir": tmp_path / "data", "spool_dir": tmp_path / "spool"})
    with Installation(settings) as installation:
        results = run_doctor(installation)
    assert {results[name].status for name in ("spool", "catalog", "store")} == {"ok"}
    assert is_catalog_missing(settings)
    assert list(tmp_path.iterdir()) == []


def test_doctor_reports_a_spool_directory_with_unrelated_files(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.pdf").touch()
    settings = load_settings({"data_dir": tmp_path / "data", "spool_dir": tmp_path / "mine"})
    with Installation(settings) as installation:
        assert "is not a spool" in next(run_diagnostics(installation)).detail


@pytest.mark.parametrize("command", ["check", "doctor"])
def test_command_does_not_create_a_missing_spool_directory(installation, tmp_path, capsys, command):
    catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(1))
    paths_before = set(tmp_path.rglob("*"))
    result = run_command(capsys, tmp_path / "data", {"spool_dir": tmp_path / "mistyped"}, command)
    assert result.exit_code == 0, result.stdout
    assert set(tmp_path.rglob("*")) == paths_before
