import json

import pytest

from blobproc_assets.catalog import derivatives, queue, takedowns
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.documents import ocr_checkpoints, takedown
from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.maintenance import retries
from blobproc_assets.models import PDF_TYPE, Asset, Lane, Status
from blobproc_assets.monitoring import reports
from blobproc_assets.pipeline import batches, committer, lane_state, results
from blobproc_assets.pipeline.writer import ArtifactWriter
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets.store.local import LocalStore
from blobproc_assets.store_binding import check_store
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import require_executable
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.pipeline_driver import (
    create_writer,
    finish_documents,
    load_derivative,
    process_documents,
    read_stored,
    receive_document,
)


@pytest.fixture
def grobid():
    with FakeGrobid() as server:
        yield server


def list_keys(installation):
    return sorted(
        key for bucket in installation.layout.buckets for key, _ in installation.store.list(bucket, "")
    )


def test_paper_is_stored_under_sandcrawler_keys_and_leaves_the_spool(installation):
    [sha1] = process_documents(installation, samples.build_paper())
    name = f"{sha1[:2]}/{sha1[2:4]}/{sha1}"
    assert list_keys(installation) == [
        f"markdown/{name}.md",
        f"original/{name}.pdf",
        f"pdf/{name}.180px.jpg",
        f"tei/{name}.tei.xml",
        f"text/{name}.txt",
    ]
    assert read_stored(installation, sha1, "pdf") == samples.build_paper()
    assert json.loads(derivatives.load_contents(installation.catalog, Asset.WEBLINKS, [sha1])[sha1]) == [
        samples.get_paper_url()
    ]
    assert sha1 not in installation.spool


def test_invalid_documents_get_a_status_without_reaching_grobid(create_installation, grobid):
    installation = create_installation({"grobid.host": grobid.url})
    expected = {
        samples.build_html_page(): "not-pdf",
        samples.build_encrypted_pdf(): "encrypted",
        b"%PDF-1.4 and no more": "parse-error",
    }
    process_documents(installation, *expected)
    for data, status in expected.items():
        for asset in ("text", "thumbnail", "tei"):
            row = load_derivative(installation, compute_sha1(data), asset)
            assert row.status == status
            assert row.lane is None
            assert row.reason
        assert read_stored(installation, compute_sha1(data), "pdf") == data
    assert grobid.sha1s == []


def test_file_above_max_file_size_is_stored_but_not_parsed(create_installation):
    installation = create_installation({"limits.max_file_size": 100})
    [sha1] = process_documents(installation, samples.build_paper())
    assert load_derivative(installation, sha1, "text").status == "too-large"
    assert load_derivative(installation, sha1, "pdf").status == "success"


def test_html_is_parsed_once_declared_as_html(installation):
    sha1 = receive_document(installation, samples.build_html_page(), declared_type=PDF_TYPE)
    finish_documents(installation, sha1)
    finish_documents(
        installation, receive_document(installation, samples.build_html_page(), declared_type="text/html")
    )
    assert b"Please sign in" in read_stored(installation, sha1, "text")


def test_document_stays_spooled_during_a_store_outage(installation, monkeypatch):
    monkeypatch.setattr(lane_state, "_INITIAL_BACKOFF_S", 100)
    sha1 = receive_document(installation, samples.build_paper())
    check_store(installation)

    def raise_outage(*_):
        raise StoreUnavailable("no space")

    with monkeypatch.context() as patch:
        patch.setattr(
            installation.store,
            "put_file",
            lambda *_: patch.setattr(installation.store, "put", raise_outage) or raise_outage(),
        )
        with pytest.raises(StoreUnavailable):
            finish_documents(installation, sha1)
    assert sha1 in installation.spool
    assert load_derivative(installation, sha1, "pdf").status == "pending"
    assert "no space" in lane_state.get_lane_backoff(installation.catalog, Lane.LOCAL).reason
    finish_documents(installation, sha1)
    assert read_stored(installation, sha1, "pdf") == samples.build_paper()


def test_missing_store_blocks_the_lane(installation, tmp_path):
    process_documents(installation, samples.build_paper(1))
    (installation.settings.data_dir / "store").rename(tmp_path / "unmounted")
    sha1 = receive_document(installation, samples.build_paper(2))
    assert "mount their disk" in finish_documents(installation, sha1)[Lane.LOCAL].reason
    assert sha1 in installation.spool


def test_truncated_file_is_counted_by_flag(installation):
    process_documents(installation, samples.build_paper(), samples.build_truncated_pdf())
    assert reports.get_status(installation)["flags"]["truncated"] == 1


def test_unstorable_document_is_deferred_without_blocking_others(installation, monkeypatch):
    monkeypatch.setattr(results, "INITIAL_DEFERRAL_S", 300)
    unstorable, other, put_file = (
        receive_document(installation, samples.build_paper(1)),
        receive_document(installation, samples.build_paper(2)),
        installation.store.put_file,
    )

    def fail_for_one_key(location, path):
        if unstorable in location.key:
            raise StoreUnavailable("500 for this key")
        put_file(location, path)

    monkeypatch.setattr(installation.store, "put_file", fail_for_one_key)
    finish_documents(installation, unstorable, other)
    assert load_derivative(installation, unstorable, "text").status == "pending"
    assert load_derivative(installation, other, "text").status == "success"
    assert queue.get_deferral_reason(installation.catalog, Lane.LOCAL, queue.FULL_SCOPE) == "500 for this key"
    assert unstorable in installation.spool


def test_original_lost_from_the_store_is_restored_by_an_upload(installation):
    [sha1] = process_documents(installation, samples.build_paper())
    installation.store.delete(installation.layout.locate(Asset.PDF, sha1))
    retries.requeue_selection(installation, Selection(Asset.TEXT))
    finish_documents(installation, sha1)
    process_documents(installation, samples.build_paper())
    assert read_stored(installation, sha1, "pdf") == samples.build_paper()


def test_command_without_grobid_flags_leaves_tei_to_a_running_up(create_installation, grobid):
    up = create_installation({"grobid.host": grobid.url})
    lane_state.publish_grobid_mode(up.catalog, up.settings.grobid)
    [sha1] = process_documents(command := create_installation(), samples.build_paper())
    assert load_derivative(command, sha1, "tei").status == "pending"
    assert load_derivative(command, sha1, "tei").lane == "grobid"


def test_keep_spool_retains_the_spool_file(create_installation):
    installation = create_installation({"processing.keep_spool": True})
    [sha1] = process_documents(installation, samples.build_paper())
    receive_document(installation, samples.build_paper())
    assert sha1 in installation.spool


def test_corrupt_spool_file_dequeues_the_document_until_reupload(installation):
    sha1 = receive_document(installation, samples.build_paper())
    installation.spool.get_path(sha1).write_bytes(b"overwritten")
    finish_documents(installation, sha1)
    assert load_derivative(installation, sha1, "text").lane is None
    assert list_keys(installation) == []
    assert "send the document again" in load_derivative(installation, sha1, "text").reason
    process_documents(installation, samples.build_paper())
    assert load_derivative(installation, sha1, "text").status == "success"


def test_tei_stays_pending_during_a_grobid_outage(create_installation, grobid):
    installation = create_installation({"grobid.host": grobid.url})
    grobid.stop()
    sha1 = receive_document(installation, samples.build_paper())
    assert finish_documents(installation, sha1)[Lane.GROBID].is_outage
    assert load_derivative(installation, sha1, "text").status == "success"
    assert load_derivative(installation, sha1, "tei").status == "pending"
    assert sha1 not in installation.spool
    grobid.start()
    finish_documents(installation, sha1)
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1)
    assert load_derivative(installation, sha1, "tei").key.startswith("grobid/")


def test_grobid_errors_are_retried_by_reason_and_never_stored(create_installation, grobid, monkeypatch):
    monkeypatch.setattr(results, "INITIAL_DEFERRAL_S", 0)
    installation = create_installation({"grobid.host": grobid.url})
    rejected, transient, persistent = (
        receive_document(installation, samples.build_paper(seed)) for seed in range(3)
    )
    grobid.script(rejected, "BAD_INPUT_DATA")
    grobid.script(transient, "TAGGING_ERROR", times=1)
    grobid.script(persistent, "malformed")
    finish_documents(installation, rejected, transient, persistent)
    assert grobid.sha1s.count(rejected) == 1
    assert grobid.sha1s.count(transient) == 2
    assert grobid.sha1s.count(persistent) == results.MAX_ATTEMPTS
    assert [key for key in list_keys(installation) if key.endswith(".xml")] == [
        load_derivative(installation, transient, "tei").key
    ]
    assert load_derivative(installation, rejected, "tei").status == "bad-pdf"
    assert load_derivative(installation, persistent, "tei").status == "parse-error"


def test_upgrade_mode_stores_builtin_tei_before_grobids(create_installation, grobid):
    installation = create_installation({"grobid.host": grobid.url, "grobid.mode": "upgrade"})
    lane_state.pause_lane(installation.catalog, Lane.GROBID)
    article, non_article = process_documents(
        installation, samples.build_paper(), samples.build_paper(page_count=1, title="")
    )
    confidences = {
        sha1: load_derivative(installation, sha1, "tei").figures["confidence"]
        for sha1 in (article, non_article)
    }
    assert confidences[non_article] < confidences[article]
    queued_documents = queue.peek_queue(installation.catalog, Lane.GROBID, 2)
    assert [document.sha1 for document in queued_documents] == [non_article, article]
    assert samples.TITLE.encode() in read_stored(installation, article, "tei")
    lane_state.resume_lane(installation.catalog, Lane.GROBID)
    finish_documents(installation, article)
    assert read_stored(installation, article, "tei") == build_expected_tei(article)


def test_scan_reaches_grobid_with_its_ocr_text_layer(create_installation, grobid):
    require_executable("tesseract")
    without_ocr = create_installation({"grobid.host": grobid.url, "ocr.enabled": False})
    [sha1] = process_documents(without_ocr, samples.build_scan())
    assert load_derivative(without_ocr, sha1, "text").status == "needs-ocr"
    assert load_derivative(without_ocr, sha1, "tei").status == "needs-ocr"
    assert load_derivative(without_ocr, sha1, "thumbnail").status == "success"
    installation = create_installation({"grobid.host": grobid.url})
    finish_documents(installation, sha1)
    assert b"harbour master" in read_stored(installation, sha1, "text")
    assert grobid.sha1s == [
        compute_sha1(installation.store.get(installation.layout.locate_searchable_copy(sha1)))
    ]
    assert read_stored(installation, sha1, "pdf") == samples.build_scan()
    assert derivatives.load_document(installation.catalog, sha1).flags == {"ocr"}


def test_ocr_checkpoints_outlive_an_interrupted_run_but_not_the_commit(create_installation, monkeypatch):
    require_executable("tesseract")
    installation = create_installation()
    with monkeypatch.context() as patch:
        patch.setattr(committer, "delete_checkpoints", lambda *arguments: None)  # as after a kill
        [sha1] = process_documents(installation, samples.build_scan())
    [location] = ocr_checkpoints.list_checkpoints(installation, sha1)
    assert location in takedown.find_objects(installation, sha1)
    installation.store.put(location, installation.store.get(location).replace(b"harbour", b"resumed"))
    retries.requeue_selection(installation, Selection(Asset.TEXT))
    finish_documents(installation, sha1)
    assert b"resumed master" in read_stored(installation, sha1, "text")
    assert not ocr_checkpoints.list_checkpoints(installation, sha1)


def test_no_blocks_response_triggers_ocr_once(create_installation, grobid):
    require_executable("tesseract")
    installation = create_installation({"grobid.host": grobid.url})
    sha1 = receive_document(installation, samples.build_paper(page_count=1))
    grobid.script(sha1, "NO_BLOCKS")
    finish_documents(installation, sha1)
    assert load_derivative(installation, sha1, "tei").status == "success"
    assert len(set(grobid.sha1s)) == len(grobid.sha1s) == 2


def test_retry_requeues_only_retryable_failures_of_the_asset(create_installation):
    [sha1, other] = process_documents(
        create_installation({"limits.max_pages": 1}), samples.build_paper(), samples.build_encrypted_pdf()
    )
    installation = create_installation()
    queued_counts = retries.requeue_derivatives(
        installation, [Asset.TEXT], Selection(Asset.PDF), ocr=False, dry_run=False
    )
    finish_documents(installation, sha1, other)
    assert queued_counts == {"text": 1}
    assert load_derivative(installation, sha1, "text").status == "success"
    assert load_derivative(installation, sha1, "tei").status == "too-large"


def test_failure_does_not_replace_a_successful_result(create_installation):
    [sha1] = process_documents(create_installation(), samples.build_paper())
    installation = create_installation({"limits.max_pages": 1})
    original_text = read_stored(installation, sha1, "text")
    retries.requeue_selection(installation, Selection(Asset.TEXT))
    finish_documents(installation, sha1)
    assert load_derivative(installation, sha1, "text").status == Status.SUCCESS
    assert read_stored(installation, sha1, "text") == original_text
    assert "too-large" in load_derivative(installation, sha1, "text").reason


def run_before_commits(monkeypatch, action):
    commit = committer.commit_results
    monkeypatch.setattr(committer, "commit_results", lambda *arguments: (action(), commit(*arguments))[1])


def process_with_expiring_lease(installation, lane, monkeypatch):
    batch = batches.lease_next_batch(installation, lane, queue.FULL_SCOPE)
    run_before_commits(monkeypatch, lambda: queue.release_lease(installation.catalog, batch.lease.id))
    batches.process_lease(installation, batch.lease, create_writer(installation))


def test_results_under_an_expired_lease_are_not_committed(installation, monkeypatch):
    sha1 = receive_document(installation, samples.build_paper())
    process_with_expiring_lease(installation, Lane.LOCAL, monkeypatch)
    assert load_derivative(installation, sha1, "pdf").status == "pending"
    assert sha1 in installation.spool


def test_missing_original_is_not_invalidated_under_an_expired_lease(installation, monkeypatch):
    [sha1] = process_documents(installation, samples.build_paper())
    installation.store.delete(installation.layout.locate(Asset.PDF, sha1))
    retries.requeue_selection(installation, Selection(Asset.TEXT))
    process_with_expiring_lease(installation, Lane.LOCAL, monkeypatch)
    assert load_derivative(installation, sha1, "pdf").status == "success"


def test_ocr_is_not_forced_under_an_expired_lease(create_installation, grobid, monkeypatch):
    installation = create_installation({"grobid.host": grobid.url})
    lane_state.pause_lane(installation.catalog, Lane.GROBID)
    [sha1] = process_documents(installation, samples.build_paper())
    lane_state.resume_lane(installation.catalog, Lane.GROBID)
    grobid.script(sha1, "NO_BLOCKS")
    process_with_expiring_lease(installation, Lane.GROBID, monkeypatch)
    assert grobid.sha1s == [sha1]
    assert not derivatives.load_document(installation.catalog, sha1).force_ocr


def test_lane_writes_only_through_the_given_writer(installation, tmp_path):
    sha1 = receive_document(installation, samples.build_paper())
    store = LocalStore(tmp_path / "other-store")
    store.create_buckets(installation.layout.buckets)
    writer = ArtifactWriter(store, installation.layout)
    batches.process_through_lanes(installation, [sha1], tuple(Asset), "test", writer)
    assert list_keys(installation) == []
    assert all(store.get(installation.layout.locate(asset, sha1)) for asset in STORED_ASSETS)


def test_takedown_during_a_run_deletes_its_objects(installation, monkeypatch):
    [finished], in_flight = (
        process_documents(installation, samples.build_paper(1)),
        receive_document(installation, samples.build_paper(2)),
    )
    takedown.forget_document(installation, finished)
    run_before_commits(monkeypatch, lambda: takedowns.record_takedown(installation.catalog, in_flight, ""))
    finish_documents(installation, in_flight)
    receive_document(installation, samples.build_paper(1))
    assert list_keys(installation) == [f"forgotten/{finished}.json"]
    assert installation.spool.count_files() == 0
