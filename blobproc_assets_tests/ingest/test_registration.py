import sys

import pytest

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.ingest import file_import, registration
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.pipeline_driver import receive_document


@pytest.fixture
def installation(create_installation):
    return create_installation({"processing.settle": "0"})


def write_spool_file(installation, name, data):
    path = installation.spool.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def is_registered(installation, data):
    return derivatives.load_document(installation.catalog, compute_sha1(data)) is not None


@pytest.mark.parametrize("name", ["paper.pdf", "deep/er/no extension", "\udcff.pdf", "00/00/" + "0" * 36])
def test_file_with_any_name_is_ingested_by_content(installation, name):
    path = write_spool_file(installation, name, b"content")
    assert registration.scan_spool(installation).ingested == 1
    assert is_registered(installation, b"content")
    assert not path.exists()
    assert installation.spool.get_path(compute_sha1(b"content")).read_bytes() == b"content"
    assert registration.scan_spool(installation).ingested == 0


def test_file_spooled_by_the_go_blobproc_is_ingested(installation):
    path = write_spool_file(installation, installation.spool.get_path(compute_sha1(b"content")), b"content")
    registration.scan_spool(installation)
    assert is_registered(installation, b"content")
    assert path.exists()


def test_new_file_is_ingested_only_after_the_settle_time(create_installation):
    installation = create_installation({"processing.settle": "500ms"})
    write_spool_file(installation, "paper.pdf", b"content")
    assert registration.scan_spool(create_installation({"processing.settle": "1h"})).unsettled == 1
    assert registration.scan_spool_until_stable(installation).ingested == 1


@pytest.mark.skipif(sys.platform != "linux", reason="file leases require Linux")
def test_file_open_for_writing_is_not_ingested(installation):
    with write_spool_file(installation, "paper.pdf", b"first half").open("ab") as file:
        assert registration.scan_spool(installation).ingested == 0
        file.write(b", second half")
    registration.scan_spool(installation)
    assert is_registered(installation, b"first half, second half")


def test_scan_stops_at_the_deadline_and_resumes(installation):
    for number in range(3):
        write_spool_file(installation, f"paper-{number}", b"%d" % number)
    first = registration.scan_spool(installation, deadline=0)
    assert first.ingested == 1
    assert registration.scan_spool(installation, first.resume_after).ingested == 2


def test_repeated_file_import_records_one_capture(installation, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/a.pdf").write_bytes(b"content")
    (tmp_path / "papers/empty.pdf").touch()
    receive_document(installation, b"in the data directory, which is under the imported directory")
    for _ in range(2):
        counts = file_import.import_files(installation, [tmp_path], "files")
        assert counts.ingested == 1
        assert counts.empty == 1
    [capture] = documents.load_captures(installation.catalog, [compute_sha1(b"content")])[
        compute_sha1(b"content")
    ]
    assert capture.record_id == str(tmp_path / "papers/a.pdf")
    assert capture.declared_type == "application/pdf"


@pytest.mark.parametrize("name", [".env", ".git/HEAD", "papers/.paper.pdf.Xa91"])
def test_hidden_file_in_the_spool_is_not_ingested(installation, name):
    path = write_spool_file(installation, name, b"content")
    assert registration.scan_spool(installation).ingested == 0
    assert path.read_bytes() == b"content"
