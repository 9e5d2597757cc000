from datetime import timedelta

import pytest

from blobproc_assets.catalog.selection import Selection
from blobproc_assets.documents import takedown
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.maintenance import retries, verification
from blobproc_assets.models import Asset, Capture, Lane, Priority, Status, utc_now
from blobproc_assets.monitoring import health_checks, measurements
from blobproc_assets.monitoring.check_result import CheckStatus
from blobproc_assets.pipeline import lane_state
from blobproc_assets_tests.support import go_blobproc, pipeline_driver, samples
from blobproc_assets_tests.support.catalog_factory import generate_sha1s, insert_documents
from blobproc_assets_tests.support.fake_grobid import FakeGrobid


def get_problems(installation):
    results = (health_checks.run_check(installation, name) for name in health_checks.CHECKS)
    return {result.name: result.detail for result in results if result.status is not CheckStatus.OK}


@pytest.fixture(autouse=True)
def fake_half_full_disk(monkeypatch):
    monkeypatch.setattr(measurements.Disk, "from_path", lambda path: measurements.Disk(path, 100, 50))


def test_unreadable_queued_or_adopted_documents_pass_all_checks(installation):
    assert not get_problems(installation)
    insert_documents(installation, generate_sha1s(10))
    insert_documents(installation, generate_sha1s(10, "html"), text={"status": Status.NOT_PDF})
    insert_documents(
        installation,
        generate_sha1s(10, "new"),
        tei={"status": Status.PENDING, "lane": Lane.GROBID, "queued_at": utc_now()},
    )
    for sha1 in generate_sha1s(10, "old"):
        go_blobproc.write_legacy_objects(installation, sha1)
    go_blobproc.run_adoption(installation)
    assert not get_problems(installation)


def test_old_backlog_fails_with_the_pause_reason(installation):
    queue_fields = {
        "status": Status.PENDING,
        "lane": Lane.GROBID,
        "queued_at": utc_now() - timedelta(hours=7),
    }
    insert_documents(installation, generate_sha1s(1), tei=queue_fields)
    lane_state.pause_lane(installation.catalog, Lane.GROBID, "maintenance")
    (detail,) = get_problems(installation).values()
    assert "waited 7h" in detail
    assert "maintenance" in detail


def test_unregistered_uploads_count_as_backlog(create_installation):
    installation = create_installation({"checks.max_backlog_age": "1us"})
    ingest_stream(installation.spool, [b"waiting"], Capture("upload"), Priority.LIVE)
    assert "(intake)" in get_problems(installation)["backlog_age"]


@pytest.mark.parametrize(("min_percent", "expected_status"), [(10, "ok"), (47, "warning"), (51, "failure")])
def test_disk_check_warns_before_uploads_are_refused(create_installation, min_percent, expected_status):
    assert (
        health_checks.run_check(
            create_installation({"server.min_free_disk_percent": min_percent}), "disk"
        ).status
        == expected_status
    )


def test_failure_checks_ignore_fewer_than_five_failures(installation):
    insert_documents(installation, generate_sha1s(10))
    insert_documents(installation, generate_sha1s(4, "bad"), tei={"status": Status.TIMEOUT})
    assert not get_problems(installation)
    insert_documents(installation, generate_sha1s(6, "bad"), tei={"status": Status.TIMEOUT})
    assert get_problems(installation).keys() == {"failure_rate", "tei_coverage"}


@pytest.mark.parametrize("thumbnail_row", [None, {"status": Status.PENDING}])
def test_unqueued_missing_derivative_fails_coverage(installation, thumbnail_row):
    insert_documents(installation, generate_sha1s(6))
    for sha1 in generate_sha1s(2, "old"):  # their missing originals must not offset the missing thumbnails
        go_blobproc.write_legacy_objects(installation, sha1)
    go_blobproc.run_adoption(installation)
    insert_documents(installation, generate_sha1s(2, "incomplete"), thumbnail=thumbnail_row)
    assert list(get_problems(installation)) == ["thumbnail_coverage"]
    assert health_checks.run_check(installation, "thumbnail_coverage").figures["percent"] == 80


@pytest.mark.parametrize("thumbnail_row", [None, {"status": Status.PENDING}])
def test_retry_of_pending_derivatives_restores_coverage(installation, thumbnail_row):
    insert_documents(installation, generate_sha1s(6))
    insert_documents(installation, generate_sha1s(2, "incomplete"), thumbnail=thumbnail_row)
    command = "retry thumbnail --status pending" if thumbnail_row else "rerun thumbnail"
    assert command in get_problems(installation)["thumbnail_coverage"]
    for dry_run in (True, False):
        pending = Selection(Asset.PDF, [Status.PENDING])
        assert retries.requeue_derivatives(installation, [Asset.THUMBNAIL], pending, False, dry_run) == {
            "thumbnail": 2
        }
    assert not get_problems(installation)


def test_stored_objects_check_finds_missing_objects(installation):
    insert_documents(installation, generate_sha1s(30), text={"key": "somewhere"})
    assert "Mount its disk" in get_problems(installation)["stored_objects"]
    installation.store.create_buckets(installation.layout.buckets)
    assert get_problems(installation)["stored_objects"].startswith("20 of 20 objects")


@pytest.mark.parametrize("remedy", ["send again", "forget"])
def test_lost_original_fails_a_check_until_it_is_reuploaded_or_forgotten(installation, remedy):
    paper = samples.build_paper()
    sha1, _ = pipeline_driver.process_documents(installation, paper, samples.build_paper(1))
    installation.store.delete(installation.layout.locate(Asset.PDF, sha1))
    verification.verify_objects(installation, [Selection(Asset.PDF)])
    pipeline_driver.finish_documents(installation, sha1)
    assert sha1 in get_problems(installation)["lost_originals"]
    if remedy == "forget":
        takedown.forget_document(installation, sha1)
    else:
        pipeline_driver.process_documents(installation, paper)
    assert not get_problems(installation)


def test_grobid_pool_warns_on_mixed_versions_and_fails_when_down(create_installation):
    with FakeGrobid(version="0.8.2") as first, FakeGrobid(version="0.8.2") as second:
        installation = create_installation({"grobid.host": [first.url, second.url]})
        assert health_checks.run_check(installation, "grobid_pool").status is CheckStatus.OK
        second.version = "0.9.0"
        mixed_result = health_checks.run_check(installation, "grobid_pool")
        assert mixed_result.status is CheckStatus.WARNING
        assert "0.8.2, 0.9.0" in mixed_result.detail
    assert health_checks.run_check(installation, "grobid_pool").status is CheckStatus.FAILURE


def test_large_spool_is_extrapolated_from_its_first_files(installation):
    for sha1 in generate_sha1s(600):
        installation.spool.get_path(sha1).parent.mkdir(parents=True, exist_ok=True)
        installation.spool.get_path(sha1).write_bytes(b"12345")
    assert measurements.measure_spool(installation.spool) == (600, 3000)
    assert measurements.measure_spool(installation.spool, max_files=200) == pytest.approx(
        (600, 3000), rel=0.15
    )
