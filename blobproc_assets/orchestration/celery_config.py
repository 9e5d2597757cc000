"""Celery configuration shared by the launcher and the workers: one Redis queue per lane."""

from typing import Any

from blobproc_assets.models import Priority
from blobproc_assets.redis_client import TIMEOUT_S

CELERY_PRIORITIES = {Priority.LIVE: 0, Priority.BACKFILL: 3, Priority.RERUN: 6}
"""On Redis, as in `Priority`, a lower value runs first."""

CELERY_CONFIG: dict[str, Any] = {
    "broker_transport_options": {
        "priority_steps": list(CELERY_PRIORITIES.values()),
        "sep": ":",
        "socket_connect_timeout": TIMEOUT_S,
        "socket_timeout": 2 * TIMEOUT_S,
        "socket_keepalive": True,
        "max_retries": 0,
    },
    "task_publish_retry": False,  # The launcher resends lost messages.
    "task_ignore_result": True,  # Dagster's run storage records the result.
    # Together these keep a busy worker from reserving a run that another could start.
    "task_acks_late": True,
    "worker_prefetch_multiplier": 1,
    "worker_enable_remote_control": False,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
}


def get_queue_name(lane: str) -> str:
    return f"blobproc.{lane}"


def get_redis_keys(lane: str) -> list[str]:
    """Return the Redis list keys of the lane's queue, one per priority."""
    queue_name = get_queue_name(lane)
    return [f"{queue_name}:{priority}" if priority else queue_name for priority in CELERY_PRIORITIES.values()]
