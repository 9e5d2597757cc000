import pytest

from blobproc_assets.catalog.selection import Selection
from blobproc_assets.documents import originals
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.importers import source_cleanup
from blobproc_assets.ingest import registration
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.maintenance.verification import verify_objects
from blobproc_assets.models import Asset, Capture, Lane, Priority, Status
from blobproc_assets_tests.support import pipeline_driver
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    build_warc,
    compute_digest,
    run_import,
    write_file,
)

DOCUMENT = build_minimal_pdf()
SHA1 = compute_sha1(DOCUMENT)


@pytest.fixture
def archive(create_installation, deployment_flags):
    """An installation that has stored `DOCUMENT` and one other original."""
    installation = create_installation(deployment_flags)
    for content in (build_minimal_pdf(1), DOCUMENT):
        store_original(installation, pipeline_driver.receive_document(installation, content))
    return installation


def store_original(installation, sha1=SHA1):
    pipeline_driver.finish_documents(installation, sha1, assets=[Asset.PDF])


def read_original(installation):
    return pipeline_driver.read_stored(installation, SHA1, "pdf")


def delete_original(installation):
    installation.store.delete(installation.layout.locate(Asset.PDF, SHA1))


def alter_original(installation):
    """Keeps the size."""
    installation.store.put(installation.layout.locate(Asset.PDF, SHA1), DOCUMENT[:-8] + b"altered!")


parametrize_damage = pytest.mark.parametrize("damage_original", [delete_original, alter_original])


@parametrize_damage
def test_duplicate_upload_restores_a_damaged_original(archive, damage_original):
    damage_original(archive)
    store_original(archive, pipeline_driver.receive_document(archive, DOCUMENT))
    assert read_original(archive) == DOCUMENT
    assert SHA1 not in archive.spool


def test_duplicate_of_an_intact_original_is_discarded_without_a_write(archive, monkeypatch):
    row_before = pipeline_driver.load_derivative(archive, SHA1, "pdf")
    monkeypatch.setattr(archive.store, "put_file", lambda *_: pytest.fail("the original was stored again"))
    pipeline_driver.receive_document(archive, DOCUMENT)
    assert SHA1 not in archive.spool
    assert pipeline_driver.load_derivative(archive, SHA1, "pdf") == row_before


@pytest.mark.parametrize("cause", ["store outage", "deadline"])
def test_unverified_duplicate_stays_spooled_and_is_queued(installation, monkeypatch, cause):
    def fail_to_read(_):
        raise StoreUnavailable("the store is down")

    store_original(installation, pipeline_driver.receive_document(installation, DOCUMENT))
    ingest_stream(installation.spool, [DOCUMENT], Capture("upload"), Priority.LIVE)
    if cause == "store outage":
        monkeypatch.setattr(installation.store, "stream", fail_to_read)
    registration.register_receipts(
        installation, deadline=0 if cause == "deadline" else registration.NO_DEADLINE
    )
    row = pipeline_driver.load_derivative(installation, SHA1, "pdf")
    assert SHA1 in installation.spool
    assert row.lane is Lane.LOCAL
    assert row.status is Status.SUCCESS


@parametrize_damage
def test_delete_source_replaces_a_damaged_original_first(archive, tmp_path, damage_original):
    source = write_file(tmp_path / "in/a.pdf", DOCUMENT)
    damage_original(archive)
    assert run_import(archive, source.parent, delete_source=True).deleted == 1
    assert read_original(archive) == DOCUMENT
    assert not source.exists()


def test_delete_source_keeps_the_file_if_the_original_is_altered_mid_import(archive, tmp_path, monkeypatch):
    source, delete_source_files = (
        write_file(tmp_path / "in/a.pdf", DOCUMENT),
        source_cleanup.delete_source_files,
    )

    def alter_then_delete(*arguments):
        alter_original(archive)
        delete_source_files(*arguments)

    monkeypatch.setattr(source_cleanup, "delete_source_files", alter_then_delete)
    [problem] = run_import(archive, source.parent, delete_source=True).problems
    assert "missing or altered" in problem.reason
    assert source.exists()


def test_delete_source_keeps_a_file_that_is_the_stored_original(installation, tmp_path):
    store_original(installation, pipeline_driver.receive_document(installation, DOCUMENT))
    bucket = installation.store.root / installation.layout.locate(Asset.PDF, SHA1).bucket
    bucket.symlink_to(bucket.rename(tmp_path / "disk"))
    assert run_import(installation, tmp_path / "disk", delete_source=True).deleted == 0
    assert read_original(installation) == DOCUMENT


@pytest.mark.parametrize(
    ("damage_original", "skipped_count"), [(lambda _: None, 1), (delete_original, 0), (alter_original, 0)]
)
def test_cdx_line_is_skipped_only_for_an_intact_original(archive, tmp_path, damage_original, skipped_count):
    warc_size = write_file(tmp_path / "a.warc.gz", build_warc(1)).stat().st_size
    fields = (
        f"http://example.org/0.pdf application/pdf 200 {compute_digest(DOCUMENT)} - - {warc_size} 0 a.warc.gz"
    )
    damage_original(archive)
    report = run_import(
        archive, write_file(tmp_path / "a.cdx", f"org,example)/0.pdf 20260501120000 {fields}\n")
    )
    store_original(archive)
    assert report.already_stored == skipped_count
    assert read_original(archive) == DOCUMENT


def test_repeated_import_rereads_a_file_whose_original_was_lost(archive, tmp_path):
    source = write_file(tmp_path / "in/a.pdf", DOCUMENT)
    write_file(tmp_path / "in/b.pdf", build_minimal_pdf(1))
    run_import(archive, source.parent)
    delete_original(archive)
    verify_objects(archive, [Selection(Asset.PDF)])
    store_original(archive)
    assert run_import(archive, source.parent).already_imported == 1
    store_original(archive)
    assert read_original(archive) == DOCUMENT


@pytest.mark.parametrize("is_warc_deleted", [False, True])
def test_duplicate_of_a_pointer_is_copied_only_if_no_pointer_works(installation, tmp_path, is_warc_deleted):
    warc = write_file(tmp_path / "a.warc.gz", build_warc(1))
    run_import(installation, warc, keep_pointers=True)
    store_original(installation)
    if is_warc_deleted:
        warc.unlink()
    pipeline_driver.receive_document(installation, DOCUMENT, "http://a/", warc=str(warc), holds_original=True)
    store_original(installation)
    assert originals.has_intact_copy(installation.store, installation.layout, SHA1) is is_warc_deleted
    assert SHA1 not in installation.spool
