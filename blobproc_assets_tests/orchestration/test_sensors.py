import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import dagster as dg
import pytest
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.maintenance_lock import hold_maintenance_lock
from blobproc_assets.catalog.schema.core import leases
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.maintenance import retries
from blobproc_assets.models import Asset, Capture, Lane, Priority, Status, utc_now
from blobproc_assets.monitoring import reports
from blobproc_assets.orchestration import names, orphans
from blobproc_assets.orchestration.defs import sensors
from blobproc_assets.pipeline import batches, lane_state, reservations
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.dagster_driver import DagsterDriver
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.pipeline_driver import process_documents, receive_document


def evaluate_sensor(instance, installation, name="spool"):
    return DagsterDriver(instance, installation).evaluate_sensor(name)


def upload_documents(installation, numbers, priority=Priority.LIVE):
    return [
        ingest_stream(installation.spool, [b"%d" % number], Capture("upload"), priority).sha1
        for number in numbers
    ]


def backdate_leases(catalog):
    with catalog.begin() as connection:
        connection.execute(leases.update().values(renewed_at=utc_now() - timedelta(hours=1)))


def get_batch_sizes(result):
    return [int(request.tags[names.DOCUMENTS_TAG]) for request in result.run_requests]


def test_idle_sensor_requests_no_run(instance, installation):
    assert evaluate_sensor(instance, installation).skip_message == "Nothing is waiting."


def test_sensor_skips_its_tick_during_a_catalog_rebuild_and_keeps_the_upload(instance, installation):
    upload_documents(installation, [0])
    with hold_maintenance_lock(installation.catalog.get_sqlite_path()):
        assert "a takedown is rebuilding the catalog" in evaluate_sensor(instance, installation).skip_message
    assert get_batch_sizes(evaluate_sensor(instance, installation)) == [1]


@pytest.mark.parametrize(("timeout", "expected_sizes"), [("20m", []), ("5m", [1])])
def test_sensor_takes_the_rows_of_a_retry_only_with_the_same_limits(
    instance, installation, create_installation, timeout, expected_sizes
):
    process_documents(installation, b"not a document")
    command = create_installation({"timeout": timeout})
    selection = Selection(Asset.TEXT, statuses=list(Status))
    with reservations.queue_and_reserve(command, lambda: retries.requeue_selection(command, selection)):
        assert get_batch_sizes(evaluate_sensor(instance, installation)) == expected_sizes
        upload_documents(installation, [1])
        assert get_batch_sizes(evaluate_sensor(instance, installation)) == [1]
    assert reservations.exclude_reserved(installation, queue.FULL_SCOPE) == queue.FULL_SCOPE


def test_first_upload_starts_immediately_while_later_ones_are_batched(instance, installation, monkeypatch):
    monkeypatch.setattr(batches, "_FILL_DELAY_S", 600)
    [sha1] = upload_documents(installation, [0])
    [request] = evaluate_sensor(instance, installation).run_requests
    assert request.tags[names.RANGE_START] == request.tags[names.RANGE_END] == sha1
    assert instance.get_dynamic_partitions(names.SHA1) == [sha1]
    upload_documents(installation, [1, 2])
    assert "Gathering" in evaluate_sensor(instance, installation).skip_message


def test_live_upload_precedes_backlog_of_full_batches(instance, create_installation):
    installation = create_installation({"processing.batch_size": 10})
    upload_documents(installation, range(45), Priority.BACKFILL)
    assert get_batch_sizes(evaluate_sensor(instance, installation)) == [10, 10]
    assert "2 runs are at work" in evaluate_sensor(instance, installation).skip_message
    upload_documents(installation, [99])
    assert get_batch_sizes(evaluate_sensor(instance, installation)) == [1]


def test_tick_stops_registering_at_its_deadline(instance, installation, monkeypatch):
    monkeypatch.setattr("blobproc_assets.spool.journal.SEGMENT_RECEIPTS", 5)
    monkeypatch.setattr(sensors, "_REGISTER_TIMEOUT_S", 0)
    upload_documents(installation, range(20))
    assert get_batch_sizes(evaluate_sensor(instance, installation)) == [5]
    assert len(installation.spool.journal.list_segments()) == 3


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"s3.endpoint": "127.0.0.1:{port}"}, "127.0.0.1"),
        ({"catalog_url": "postgresql://127.0.0.1:{port}/x"}, "catalog"),
    ],
)
def test_outage_skips_the_tick_with_its_reason(instance, create_installation, flags, reason):
    installation = create_installation(
        {name: value.format(port=find_free_port()) for name, value in flags.items()}
    )
    [sha1] = upload_documents(installation, [0])
    result = evaluate_sensor(instance, installation)
    assert result.run_requests == []
    assert sha1 in installation.spool
    assert result.skip_message.startswith("Waiting:")
    assert reason in result.skip_message


def test_grobid_outage_blocks_only_its_lane(instance, create_installation):
    installation = create_installation({"grobid.host": f"http://127.0.0.1:{find_free_port()}"})
    process_documents(installation, samples.build_paper())
    upload_documents(installation, [0])
    assert "no GROBID host is usable" in evaluate_sensor(instance, installation, "grobid_lane").skip_message
    assert "no GROBID host is usable" in reports.get_status(installation)["waiting"]["grobid"]
    assert get_batch_sizes(evaluate_sensor(instance, installation)) == [1]


def test_paused_lane_skips_the_tick_with_its_reason(instance, installation):
    upload_documents(installation, [0])
    lane_state.pause_lane(installation.catalog, Lane.LOCAL, "new disks")
    assert "paused (new disks)" in evaluate_sensor(instance, installation).skip_message


def test_crashed_run_is_failed_with_its_documents_requeued(instance, installation):
    sha1 = receive_document(installation, b"document")
    run = instance.add_run(dg.DagsterRun("process", status=dg.DagsterRunStatus.STARTED))
    exited_process = subprocess.Popen([sys.executable, "-c", ""])
    exited_process.wait()
    lease = replace(
        batches.create_process_lease(Lane.LOCAL, Priority.LIVE, run.run_id), pid=exited_process.pid
    )
    batches.lease_batch(installation.catalog, lease, [sha1], queue.FULL_SCOPE)
    [request] = evaluate_sensor(instance, installation).run_requests
    assert request.tags[names.RANGE_START] == sha1
    assert request.run_key != lease.id
    assert instance.get_run_by_id(run.run_id).is_failure


def test_lease_of_queued_run_expires_only_without_a_daemon(instance, installation):
    upload_documents(installation, [0])
    [request] = evaluate_sensor(instance, installation).run_requests
    origin = RemoteJobOrigin(
        RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(names.LOCATION), "repo"), "process"
    )
    instance.add_run(
        dg.DagsterRun(
            "process", tags=request.tags, status=dg.DagsterRunStatus.QUEUED, remote_job_origin=origin
        )
    )
    backdate_leases(installation.catalog)
    assert orphans.reap_dead_runs(instance, installation)
    backdate_leases(installation.catalog)
    assert not orphans.reap_dead_runs(instance, installation, has_daemon=False)
    assert queue.peek_queue(installation.catalog, Lane.LOCAL, 1)


def test_preview_changes_nothing(instance, installation, graphql):
    receive_document(installation, b"registered")
    upload_documents(installation, [0])
    mutation = """mutation ($selector: SensorSelector!) { sensorDryRun(selectorData: $selector, cursor: "") {
      ... on DryRunInstigationTick { evaluationResult { skipReason runRequests { runKey } } }
    } }"""
    selector = {
        "sensorName": "spool",
        "repositoryName": "__repository__",
        "repositoryLocationName": "blobproc",
    }
    tick = graphql.query(mutation, selector=selector)["sensorDryRun"]
    result = tick["evaluationResult"]
    assert result["skipReason"].startswith("Preview: the next batch of the local lane has 1 document.")
    assert queue.list_open_leases(installation.catalog) == []
    assert instance.get_dynamic_partitions(names.SHA1) == []
    assert installation.spool.journal.list_segments()
