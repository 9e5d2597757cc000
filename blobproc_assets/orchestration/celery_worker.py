"""A Celery worker for one lane. It executes one run at a time, each in a forked process."""

import multiprocessing
import socket
from collections.abc import Mapping
from typing import Any

from celery import Celery, signals

from blobproc_assets.orchestration import celery_config
from blobproc_assets.settings.model import Settings

_TASK_NAME = "execute_job"
"""The task name that dagster-celery's launcher sends."""


def consume_lane(settings: Settings, lane: str) -> None:
    """Execute runs until SIGTERM. Sent to the process group, the signal also stops the current run."""
    app = Celery(
        broker=settings.cluster.broker_url.get_secret_value(), config_source=celery_config.CELERY_CONFIG
    )
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps the existing log handlers.

    def execute_job(execute_job_args_packed: Mapping[str, Any]) -> None:
        # Imported on the first run and inherited by each fork, so an idle worker uses little memory.
        from blobproc_assets.orchestration import celery_run

        celery_run.preload_modules()
        run_id = execute_job_args_packed["pipeline_run_id"]
        process = multiprocessing.get_context("fork").Process(
            target=celery_run.execute_run, args=(settings, run_id)
        )
        process.start()
        process.join()

    app.task(execute_job, name=_TASK_NAME)
    disabled_features = dict.fromkeys(("without_gossip", "without_mingle", "without_heartbeat"), True)
    hostname = f"{lane}@{socket.gethostname()}"
    # Celery's prefork workers are daemonic and cannot start child processes.
    options = {"pool": "solo", "concurrency": 1, "quiet": True, "redirect_stdouts": False}
    app.Worker(
        hostname=hostname, queues=[celery_config.get_queue_name(lane)], **options, **disabled_features
    ).start()
