"""A coordinator, a second receiver and a worker, each with a data directory of its own."""

import os
import subprocess

import pytest

from blobproc_assets.catalog.counters import count_by_asset
from blobproc_assets.models import Asset
from blobproc_assets.orchestration.defs import documents
from blobproc_assets.settings.keys import KEYS
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until


@pytest.mark.timeout(400)
def test_uploads_to_two_receivers_are_processed_by_a_worker(
    create_installation, cluster_settings, redis, postgres, tmp_path
):
    settings = cluster_settings | {"cluster.broker_url": redis.url, "processing.workers": "1"}
    os.environ.update({KEYS[key].variable: value for key, value in settings.items()})
    installation = create_installation(settings)

    def get_run_statuses():
        """Omit the run that the hourly health schedule may start."""
        query = f"SELECT status FROM runs WHERE pipeline_name = '{documents.JOB}'"
        return {status for (status,) in postgres.execute(query, cluster_settings["catalog_url"])}

    with (
        CliRunner(tmp_path / "data").start_service("up") as up,
        CliRunner(tmp_path / "other").start_service("serve") as other_receiver,
    ):
        sha1s = [up.upload(samples.build_paper(1)), other_receiver.upload(samples.build_paper(2))]
        wait_until(lambda: "Dagster UI" in up.log_path.read_text(), 120)
        wait_until(lambda: get_run_statuses() == {"STARTING"}, 120, 0.5)
        with (worker_log_path := tmp_path / "worker.log").open("w") as output:
            worker = subprocess.Popen(
                CliRunner(tmp_path / "worker").build_command("worker", "local"), stderr=output
            )
        try:
            expected_counts = {asset: {"success": 2} for asset in Asset}
            wait_until(lambda: count_by_asset(installation.catalog, "status") == expected_counts, 180, 0.5)
            wait_until(lambda: get_run_statuses() == {"SUCCESS"}, 120, 0.5)
        finally:
            worker.terminate()
            assert worker.wait(60) == 0
        # Read before `up` stops, since Dagster's daemon logs an error if that interrupts a sensor tick.
        coordinator_log = up.log_path.read_text()
    for seed, sha1 in enumerate(sha1s, 1):
        assert samples.get_paper_url(seed).encode() in pipeline_driver.read_stored(installation, sha1, "text")
    other_logs = other_receiver.log_path.read_text() + worker_log_path.read_text()
    assert "Traceback" not in coordinator_log + other_logs
    assert "-password" not in up.log_path.read_text() + other_logs


def test_worker_without_broker_names_the_missing_setting(blobproc):
    assert "--cluster-broker-url" in blobproc("worker", code=1).stderr
