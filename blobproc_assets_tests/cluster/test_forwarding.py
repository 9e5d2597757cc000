import time

import pytest

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.documents import takedown
from blobproc_assets.errors import Outage
from blobproc_assets.ingest import registration, store_upload
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.models import Asset, Capture, Priority, Status
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import find_free_port


def read_original(installation, sha1):
    return installation.store.get(installation.layout.locate(Asset.PDF, sha1))


def write_to_spool(installation, data):
    return ingest_stream(
        installation.spool, [data], Capture("upload", "https://example.org/a"), Priority.LIVE
    ).sha1


def test_worker_without_the_spool_processes_forwarded_document(
    create_installation, cluster_settings, tmp_path
):
    receiver, worker = (
        create_installation(cluster_settings),
        create_installation(cluster_settings | {"data_dir": tmp_path / "worker"}),
    )
    sha1 = pipeline_driver.receive_document(receiver, samples.build_paper())
    assert receiver.spool.count_files() == 0
    pipeline_driver.finish_documents(worker, sha1)
    assert {pipeline_driver.load_derivative(worker, sha1, asset).status for asset in Asset} == {
        Status.SUCCESS
    }


@pytest.mark.parametrize("setting_name", ["s3.endpoint", "catalog_url"])
def test_outage_leaves_file_and_receipt_in_the_spool(create_installation, cluster_settings, setting_name):
    unused_address = f"127.0.0.1:{find_free_port()}"
    disconnected_receiver = create_installation(
        cluster_settings
        | {
            setting_name: unused_address
            if setting_name == "s3.endpoint"
            else f"postgresql://a:b@{unused_address}/c"
        }
    )
    sha1 = write_to_spool(disconnected_receiver, b"one")
    with pytest.raises(Outage):
        registration.register_receipts(disconnected_receiver)
    reconnected_receiver = create_installation(cluster_settings)
    assert derivatives.load_document(reconnected_receiver.catalog, sha1) is None
    assert registration.register_receipts(reconnected_receiver) == 1
    assert read_original(reconnected_receiver, sha1) == b"one"
    assert documents.find_by_url(reconnected_receiver.catalog, "https://example.org/a") == [sha1]


@pytest.mark.parametrize("keep_spool", [False, True])
def test_tombstoned_document_is_not_forwarded(create_installation, cluster_settings, keep_spool):
    receiver = create_installation(cluster_settings | {"processing.keep_spool": keep_spool})
    takedown.forget_document(receiver, compute_sha1(b"one"))
    tombstoned_sha1, other_sha1 = (
        pipeline_driver.receive_document(receiver, b"one"),
        pipeline_driver.receive_document(receiver, b"two"),
    )
    assert read_original(receiver, tombstoned_sha1) is None
    assert read_original(receiver, other_sha1) == b"two"
    assert tombstoned_sha1 not in receiver.spool
    assert (other_sha1 in receiver.spool) == keep_spool


def test_takedown_during_put_leaves_no_copy(create_installation, cluster_settings, monkeypatch):
    receiver = create_installation(cluster_settings)

    def put_after_takedown(location, path):
        data = path.read_bytes()
        takedown.forget_document(receiver, compute_sha1(data))
        receiver.store.put(location, data)

    monkeypatch.setattr(receiver.store, "put_file", put_after_takedown)
    assert read_original(receiver, pipeline_driver.receive_document(receiver, b"one")) is None


def test_corrupt_spool_file_is_not_stored_under_its_former_sha1(create_installation, cluster_settings):
    receiver = create_installation(cluster_settings)
    sha1 = write_to_spool(receiver, b"one")
    receiver.spool.get_path(sha1).write_bytes(b"owe")
    registration.register_receipts(receiver)
    assert read_original(receiver, sha1) is None
    assert sha1 in receiver.spool


@pytest.mark.parametrize("keep_spool", [False, True])
def test_files_queued_before_the_store_was_shared_are_forwarded_once(
    create_installation, cluster_settings, keep_spool
):
    sha1 = pipeline_driver.receive_document(
        create_installation({"catalog_url": cluster_settings["catalog_url"]}), b"one"
    )
    receiver = create_installation(
        cluster_settings | {"processing.settle": "0", "processing.keep_spool": keep_spool}
    )
    assert [registration.scan_spool(receiver).ingested for _ in range(2)] == [1, 0]
    assert read_original(receiver, sha1) == b"one"


def test_spooled_document_with_warc_pointer_is_copied_to_the_store(create_installation, cluster_settings):
    receiver, paper = create_installation(cluster_settings), samples.build_paper()
    sha1 = pipeline_driver.receive_document(
        receiver, paper, "https://example.org/a", warc="s3://crawls/a.warc", holds_original=True
    )
    assert read_original(receiver, sha1) == paper


def test_sensor_skips_receipts_while_forwarder_holds_the_lock(
    create_installation, cluster_settings, monkeypatch
):
    receiver = create_installation(cluster_settings)
    write_to_spool(receiver, b"one")
    with store_upload.lock_forwarder(receiver.spool):
        monkeypatch.setattr("os.getpid", lambda: 1)
        assert registration.register_receipts(receiver, time.monotonic() + 60) == 0
    assert registration.register_receipts(receiver, time.monotonic() + 60) == 1
