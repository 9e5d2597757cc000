"""The Dagster instance in the data directory, which `up` and every command share."""

import fcntl
import os
import sqlite3
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
import yaml

from blobproc_assets.errors import Outage, SettingError
from blobproc_assets.settings.deployment import require_cluster_extra, uses_celery
from blobproc_assets.settings.loading import to_environment
from blobproc_assets.settings.model import Settings

_NO_TIMEOUT_S = 10**9  # With 0, Dagster's run monitor logs an error for each waiting run.
_POSTGRES_CLASSES = {
    "run_storage": "PostgresRuns",
    "event_log_storage": "PostgresEventLog",
    "schedule_storage": "PostgresSchedules",
}


def build_instance_config(settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("dagster.yaml").read_text())
    if _uses_postgres(settings):
        require_cluster_extra()
        module = "blobproc_assets.orchestration.postgres"
        config |= {slot: {"module": module, "class": name} for slot, name in _POSTGRES_CLASSES.items()}
    if uses_celery(settings):
        config["run_launcher"] = {"module": "blobproc_assets.orchestration.launcher", "class": "LaneLauncher"}
        config["run_monitoring"]["start_timeout_seconds"] = _NO_TIMEOUT_S  # Workers may be busy or offline.
    return config


def _uses_postgres(settings: Settings) -> bool:
    return bool(settings.catalog_url or settings.cluster.dagster_url)


def open_instance(settings: Settings) -> dg.DagsterInstance:
    """Open the instance, and export `settings` to `os.environ`, where Dagster's processes read them."""
    config = build_instance_config(settings)
    if _uses_postgres(settings):
        from blobproc_assets.orchestration import postgres

        postgres.require_connection(postgres.get_database_url(settings))
    home = settings.data_dir / "dagster"
    if not _uses_postgres(settings) and sa.make_url(f"sqlite:///{home}").database != str(home):
        raise SettingError(
            f"data directory {settings.data_dir} contains ? or %, which Dagster's SQLite URLs "
            "do not support; choose another --data-dir"
        )
    os.environ.update(to_environment(settings), DAGSTER_HOME=str(home), ORT_DISABLE_TELEMETRY="1")
    try:
        return _set_up_instance(home, config)
    except OSError as error:
        raise Outage(
            f"cannot write to {error.filename or home}: {error.strerror}; "
            "free space on that disk or correct its permissions, then repeat the command"
        ) from error


def _set_up_instance(home: Path, config: dict[str, Any]) -> dg.DagsterInstance:
    home.mkdir(parents=True, exist_ok=True)
    with (home / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Dagster creates its tables without a lock.
        staged_path = home / "dagster.yaml.new"
        staged_path.write_text("# Rewritten at each start.\n" + yaml.safe_dump(config))
        staged_path.replace(home / "dagster.yaml")
        try:
            instance = dg.DagsterInstance.from_config(str(home))
            instance.get_runs(limit=1)
            instance.all_instigator_state()
            instance.all_asset_keys()
        except sa.exc.DatabaseError as error:
            if not isinstance(error.orig, sqlite3.Error):
                raise
            raise Outage(
                f"Dagster's history cannot be read ({error.orig}); check the disk, or delete {home}, "
                "as the catalog and the store do not depend on it"
            ) from error
    return instance
