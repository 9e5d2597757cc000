"""Large backlogs, catalogs and uploads, at sizes that take seconds. benchmarks/scale.py measures time."""

import pytest

from blobproc_assets.monitoring import reports
from blobproc_assets_tests.support import workload
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.fake_grobid import FakeGrobid

TEXT_STATS_QUERY = '{ assetNodes(assetKeys: [{path: ["text"]}]) { partitionStats { numMaterialized } } }'


def test_spool_sensor_registers_every_file_of_a_backlog(installation, blobproc):
    workload.spool_without_fsync(installation, (b"%d" % number for number in range(1500)))
    workload.time_spool_sensor_ticks(installation, extra_tick_count=0)
    assert reports.get_status(installation)["documents"] == 1500
    with blobproc.start_service("serve") as service:
        assert service.client.get("/spool").text.count("\n") == 1500


def test_rerun_dry_run_counts_every_outdated_row_of_a_large_catalog(blobproc):
    with FakeGrobid(version="0.8.1") as grobid:
        workload.create_cloned_catalog(blobproc.data_dir, 10_000, {"grobid.host": grobid.url})
        grobid.version = "0.8.2"
        plan = blobproc.run_json("rerun", "tei", "--dry-run", "--source=upload", "--grobid-host", grobid.url)
    assert plan["outdated"] == 10_001


@pytest.mark.timeout(600)
def test_up_retains_no_document_in_memory_no_partition_beyond_the_window_and_no_wal(installation, blobproc):
    padding = b"%" + b"x" * 10**6

    def process_uploads(numbers):
        """Upload a 1 MB document for each of `numbers`. Return the resident megabytes of the services."""
        for body in workload.generate_small_pdfs(numbers):
            service.upload(body + padding)
        wait_until(lambda: workload.count_finished(installation, "text") == numbers.stop, 180, 0.5)
        processes = (service.process, *service.process.children())  # excludes runs, which are short-lived
        return sum(process.memory_info().rss for process in processes) / 1e6

    with blobproc.start_service("up", "-w", 2, "--window", 100) as service:
        assert workload.count_partitions(service) == 0  # blocks until the UI has loaded its modules
        initial_mb = process_uploads(range(50))
        final_mb = process_uploads(range(50, 250))
        assert final_mb - initial_mb < 50, "200 MB of documents must not stay in memory"
        wait_until(lambda: workload.count_partitions(service) == 100, 180, 1)
        [text_node] = service.query_graphql(TEXT_STATS_QUERY)["assetNodes"]
        assert text_node["partitionStats"] == {"numMaterialized": 100}
        installation.close()
    assert [path.name for path in blobproc.data_dir.glob("catalog.db*")] == ["catalog.db"]


def test_receiver_streams_a_large_upload_to_disk(blobproc):
    with blobproc.start_service("serve") as service:
        assert workload.measure_upload_megabytes(service, upload_mb=150) < 20
