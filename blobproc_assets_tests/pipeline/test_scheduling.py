"""`lease_next_batch`, and the loops of a command and of a backfill that call it."""

import threading

import pytest

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.queue import FULL_SCOPE, Scope
from blobproc_assets.models import Asset, Lane, Priority
from blobproc_assets.pipeline import batches, lane_state
from blobproc_assets.pipeline.batches import Batch, LaneBusy
from blobproc_assets.pipeline.foreground_scheduler import ForegroundScheduler
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.fake_grobid import FakeGrobid, build_expected_tei
from blobproc_assets_tests.support.pipeline_driver import (
    create_writer,
    load_derivative,
    read_stored,
    receive_document,
)


def receive_documents(installation, count, priority=Priority.LIVE):
    contents = (f"document {priority} {number}".encode() for number in range(count))
    return [receive_document(installation, content, priority=priority) for content in contents]


def lease_local_batch(installation, **options):
    return batches.lease_next_batch(installation, Lane.LOCAL, FULL_SCOPE, **options)


def drain_queue(installation, scope=FULL_SCOPE, on_batch=lambda: None):
    def execute_batch(batch):
        on_batch()
        batches.process_lease(installation, batch.lease, create_writer(installation))

    return ForegroundScheduler(installation, scope, execute_batch, lambda: None).run(lambda: None)


def test_empty_lane_has_no_batch(installation):
    assert lease_local_batch(installation) is None


@pytest.mark.parametrize("for_sensor", [False, True])
def test_lane_is_busy_at_the_run_limit_except_for_more_urgent_work(create_installation, for_sensor):
    installation = create_installation({"processing.runs": 1, "processing.batch_size": 1})
    receive_documents(installation, 2, Priority.BACKFILL)
    assert isinstance(lease_local_batch(installation, for_sensor=for_sensor), Batch)
    assert isinstance(lease_local_batch(installation, for_sensor=for_sensor), LaneBusy)
    uploads = receive_documents(installation, 1)
    assert lease_local_batch(installation, for_sensor=for_sensor).sha1s == uploads


def test_command_does_not_count_the_runs_of_a_sensor(create_installation):
    installation = create_installation({"processing.runs": 1, "processing.batch_size": 1})
    receive_documents(installation, 2)
    lease_local_batch(installation, for_sensor=True)
    assert isinstance(lease_local_batch(installation), Batch)


def test_lane_in_backoff_leases_nothing(installation, monkeypatch):
    monkeypatch.setattr(lane_state, "_INITIAL_BACKOFF_S", 100)
    sha1s = receive_documents(installation, 1)
    lane_state.start_lane_backoff(installation.catalog, Lane.LOCAL, OSError("disk error"))
    assert "disk error" in lease_local_batch(installation).reason
    assert "disk error" in lease_local_batch(installation, sha1s=sha1s).reason
    assert queue.list_open_leases(installation.catalog) == []


@pytest.mark.parametrize("run_limit", [1, 3])
def test_command_runs_as_many_batches_at_once_as_the_run_limit(create_installation, run_limit):
    installation = create_installation({"processing.runs": run_limit, "processing.batch_size": 1})
    sha1s = receive_documents(installation, 3)
    barrier, lease_counts = threading.Barrier(run_limit, timeout=30), []

    def count_leases():
        barrier.wait()
        lease_counts.append(len(queue.list_open_leases(installation.catalog)))
        barrier.wait()

    assert drain_queue(installation, Scope([Asset.PDF]), count_leases) == {}
    assert max(lease_counts) == run_limit
    assert {load_derivative(installation, sha1, "pdf").status for sha1 in sha1s} == {"success"}


def test_command_processes_a_document_in_the_local_and_grobid_lanes(create_installation):
    with FakeGrobid() as grobid:
        installation = create_installation({"grobid.host": grobid.url})
        sha1 = receive_document(installation, samples.build_paper())
        assert drain_queue(installation) == {}
    assert read_stored(installation, sha1, "tei") == build_expected_tei(sha1)


def test_command_reports_a_paused_lane_and_leaves_its_work_pending(installation):
    [sha1] = receive_documents(installation, 1)
    lane_state.pause_lane(installation.catalog, Lane.LOCAL, "new disks")
    assert "new disks" in drain_queue(installation)[Lane.LOCAL].reason
    assert load_derivative(installation, sha1, "pdf").status == "pending"


def test_backfill_waits_until_the_backoff_ends(installation, monkeypatch):
    monkeypatch.setattr(lane_state, "_INITIAL_BACKOFF_S", 100)
    [sha1] = receive_documents(installation, 1)
    lane_state.start_lane_backoff(installation.catalog, Lane.LOCAL, OSError("disk error"))
    statuses_while_waiting = []

    def end_backoff(_timeout_s):
        statuses_while_waiting.append(load_derivative(installation, sha1, "pdf").status)
        lane_state.end_lane_backoff(installation.catalog, Lane.LOCAL)

    monkeypatch.setattr(installation.stopping, "wait", end_backoff)
    batches.process_through_lanes(installation, [sha1], [Asset.PDF], "test", create_writer(installation))
    assert statuses_while_waiting == ["pending"]
    assert load_derivative(installation, sha1, "pdf").status == "success"
