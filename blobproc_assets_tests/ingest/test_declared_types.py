import pytest

from blobproc_assets.catalog import derivatives
from blobproc_assets.catalog.queue import FULL_SCOPE
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.models import Asset, Capture, Lane, Priority, Status
from blobproc_assets.pipeline import batches
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.pipeline_driver import create_writer

HTML = b"<html><body><p>Tide tables</p></body></html>"


@pytest.mark.parametrize("between_uploads", ["nothing", "registration", "run"])
@pytest.mark.parametrize(
    "declared_types",
    [
        ("", "text/html"),
        ("application/pdf", "text/html"),
        ("text/plain", "text/html"),
        ("text/html", "text/plain"),
        ("text/html", ""),
    ],
)
def test_text_does_not_depend_on_upload_timing(installation, declared_types, between_uploads):
    first_type, second_type = declared_types
    if between_uploads == "nothing":
        ingest_stream(installation.spool, [HTML], Capture("upload", declared_type=first_type), Priority.LIVE)
    else:
        sha1 = pipeline_driver.receive_document(installation, HTML, declared_type=first_type)
        if between_uploads == "run":
            pipeline_driver.finish_documents(installation, sha1)
    sha1 = pipeline_driver.receive_document(installation, HTML, declared_type=second_type)
    pipeline_driver.finish_documents(installation, sha1)
    assert pipeline_driver.read_stored(installation, sha1, "text").strip() == b"Tide tables"
    assert derivatives.load_document(installation.catalog, sha1).declared_type == "text/html"


def test_type_declared_during_a_parse_is_applied(installation, monkeypatch):
    sha1 = pipeline_driver.receive_document(installation, HTML)
    put_file = installation.store.put_file

    def put_file_then_upload(location, path):
        put_file(location, path)
        pipeline_driver.receive_document(installation, HTML, declared_type="text/html")

    monkeypatch.setattr(installation.store, "put_file", put_file_then_upload)
    lease = batches.create_process_lease(Lane.LOCAL, Priority.LIVE)
    batches.lease_batch(installation.catalog, lease, [sha1], FULL_SCOPE)
    batches.process_lease(installation, lease, create_writer(installation))
    pipeline_driver.finish_documents(installation, sha1)
    assert pipeline_driver.load_derivative(installation, sha1, "text").status is Status.SUCCESS


def test_mislabelled_duplicate_of_a_pdf_queues_nothing(installation):
    paper = samples.build_paper()
    [sha1] = pipeline_driver.process_documents(installation, paper)
    pipeline_driver.receive_document(installation, paper, declared_type="text/html")
    assert {pipeline_driver.load_derivative(installation, sha1, asset).lane for asset in Asset} == {None}
