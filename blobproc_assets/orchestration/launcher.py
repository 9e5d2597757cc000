"""dagster-celery's run launcher, with a queue for each lane.

Only runs that compute derivatives go to workers. Other runs may use the coordinator's disk, or be needed
while every worker is busy or offline, so the default launcher starts them on the coordinator.
"""

import json
import logging
import time
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import dagster as dg
import redis
from dagster._core.launcher import LaunchRunContext
from dagster._serdes import ConfigurableClassData
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import (
    DAGSTER_CELERY_QUEUE_TAG,
    DAGSTER_CELERY_RUN_PRIORITY_TAG,
    DAGSTER_CELERY_TASK_ID_TAG,
)
from kombu.exceptions import OperationalError

from blobproc_assets import redis_client
from blobproc_assets.models import Asset, Priority
from blobproc_assets.orchestration import celery_config, names
from blobproc_assets.pipeline import lane_state
from blobproc_assets.settings.loading import load_settings

log = logging.getLogger(__name__)

# dagster-celery registers its task again at each launch.
warnings.filterwarnings("ignore", "Task name 'execute_job' is already registered")

_DERIVED_ASSET_KEYS = {
    get_key(asset) for asset in Asset for get_key in (names.get_asset_key, names.get_shards_key)
}
_RESEND_AFTER_S = 20
_LOCAL_START_TIMEOUT_S = 90


def get_run_lane(run: dg.DagsterRun) -> str | None:
    """Return None for a run that executes on the coordinator. Manual runs and backfills are reruns."""
    if names.COMMAND_TAG in run.tags:
        return None
    is_deriving = (
        run.asset_selection <= _DERIVED_ASSET_KEYS
        if run.asset_selection
        else run.job_name in ("process", "rerun")
    )
    return run.tags.get(names.LANE_TAG, lane_state.RERUN) if is_deriving else None


class LaneLauncher(CeleryRunLauncher):
    @classmethod
    def config_type(cls) -> Any:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        """Read the broker URL from the settings, since the UI displays `dagster.yaml`."""
        url = load_settings().cluster.broker_url.get_secret_value()
        return cls(
            celery_config.get_queue_name(lane_state.RERUN),
            url,
            config_source=celery_config.CELERY_CONFIG,
            inst_data=inst_data,
        )

    @cached_property
    def _local_launcher(self) -> dg.DefaultRunLauncher:
        launcher = dg.DefaultRunLauncher()
        launcher.register_instance(self._instance)
        return launcher

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        if not (lane := get_run_lane(run)):
            return self._local_launcher.launch_run(context)
        priority = Priority.from_rank(max(0, -int(run.tags.get("dagster/priority", 0))))
        routing = {
            DAGSTER_CELERY_QUEUE_TAG: celery_config.get_queue_name(lane),
            DAGSTER_CELERY_RUN_PRIORITY_TAG: str(celery_config.CELERY_PRIORITIES[priority]),
        }
        try:
            return super().launch_run(LaunchRunContext(run.with_tags({**run.tags, **routing}), None))
        except OperationalError as error:
            message = f"cannot connect to the Redis broker: {error}. The run is resent after reconnecting"
            log.warning(message)
            self._instance.report_engine_event(message, run, cls=type(self))

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if not run or run.is_finished:
            return False
        if not get_run_lane(run):
            return bool(self._local_launcher.terminate(run_id))
        self._instance.report_run_canceling(run)  # The worker polls for this status.
        if run.status is dg.DagsterRunStatus.STARTING:
            self._instance.report_run_canceled(run)
        return True

    @property
    def supports_check_run_worker_health(self) -> bool:
        return False  # Celery reports a crashed worker's task as STARTED; `orphans` checks leases.

    @property
    def supports_resume_run(self) -> bool:
        return False

    def get_run_worker_debug_info(
        self, run: dg.DagsterRun, include_container_logs: bool | None = True
    ) -> None:
        return None

    def check_unstarted_runs(self, leased_run_ids: Collection[str | None]) -> None:
        """Resend runs that Redis lost, and fail local runs that exceed `_LOCAL_START_TIMEOUT_S`.

        This replaces Dagster's start timeout, since a run may wait for a worker indefinitely.
        """
        unstarted_filter = dg.RunsFilter(
            statuses=[dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING]
        )
        with suppress(redis.RedisError):  # Resending would fail too.
            for record in self._instance.get_run_records(unstarted_filter):
                run, age_s = record.dagster_run, time.time() - record.update_timestamp.timestamp()
                if run.run_id in leased_run_ids or age_s < _RESEND_AFTER_S:
                    continue
                if run.status is dg.DagsterRunStatus.STARTING and (lane := get_run_lane(run)):
                    if run.tags.get(DAGSTER_CELERY_TASK_ID_TAG) not in self._list_queued_task_ids(lane):
                        self.launch_run(LaunchRunContext(run, None))
                elif age_s > _LOCAL_START_TIMEOUT_S:
                    self._instance.report_run_failed(
                        run, f"The run's process did not start in {age_s:.0f} s."
                    )

    def _list_queued_task_ids(self, lane: str) -> set[str]:
        with redis_client.connect_redis(str(self.broker)) as client:
            messages = [
                message for key in celery_config.get_redis_keys(lane) for message in client.lrange(key, 0, -1)
            ]
        return {json.loads(message)["headers"]["id"] for message in messages}

    def dispose(self) -> None:
        self.celery.close()
