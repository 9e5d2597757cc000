"""Executes jobs in a command's own process, on the Dagster instance that `up` uses."""

import sqlite3
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any, Self

import dagster as dg
import sqlalchemy as sa

from blobproc_assets.catalog.queue import Scope
from blobproc_assets.catalog.takedowns import list_pending_takedowns
from blobproc_assets.documents.managed_files import register_configured_files
from blobproc_assets.errors import Outage
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Lane
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names, orphans, partition_window
from blobproc_assets.orchestration.build import build_definitions, tune_garbage_collector
from blobproc_assets.orchestration.defs import documents
from blobproc_assets.orchestration.instance import open_instance
from blobproc_assets.orchestration.op_runner import OperationFailure
from blobproc_assets.orchestration.takedowns import resume_takedowns
from blobproc_assets.pipeline import lane_state
from blobproc_assets.pipeline.batches import Batch
from blobproc_assets.pipeline.foreground_scheduler import ForegroundScheduler


class InProcessRunner:
    def __init__(self, installation: Installation, command: str, progress: Progress) -> None:
        self.installation = installation
        self.instance = open_instance(installation.settings)
        register_configured_files(installation.settings)
        # No handlers are configured. Dagster's lookup resets `logging` and deadlocks concurrent runs.
        self.instance.get_yaml_python_handlers = list  # type: ignore[method-assign]
        self._repository = build_definitions(
            installation.settings, installation, progress
        ).get_repository_def()
        tune_garbage_collector()
        # The daemon cannot retry these runs, because they have no code location.
        self._tags = {names.COMMAND_TAG: command, "dagster/max_retries": "0"}

    def __enter__(self) -> Self:
        self._reap_dead_runs()  # also raises a catalog outage before Dagster wraps it in a traceback
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.instance.dispose()
        # The catalog raises its own errors, so this one is from Dagster's storage.
        if isinstance(error, sa.exc.OperationalError) and isinstance(error.orig, sqlite3.Error):
            raise Outage(
                f"cannot write to {self.instance.root_directory}: {error.orig}; "
                "free space on that disk or correct its permissions, then run this again"
            ) from error

    def execute(
        self,
        job_name: str,
        config: Mapping[str, Any] | None = None,
        assets: Collection[str | dg.AssetKey] = (),
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Execute a single-op job, and raise what the op raises. The op passes its report to `progress`."""
        job = self._repository.get_job(job_name)
        op_name = job.nodes[0].name

        def execute_job() -> dg.ExecuteInProcessResult:
            return job.execute_in_process(
                {"loggers": {"console": {}}, "ops": {op_name: {"config": config}} if config else {}},
                instance=self.instance,
                asset_selection=list(map(dg.AssetKey.from_coercible, assets)) or None,
                tags={**self._tags, **(tags or {})},
            )

        # Dagster installs signal handlers only on the main thread. The command's must stay, for Ctrl-C.
        with ThreadPoolExecutor(1) as executor:
            try:
                executor.submit(execute_job).result()
            except dg.DagsterUserCodeExecutionError as wrapper:
                raise wrapper.user_exception from None
            except OperationFailure as failure:
                if error := failure.__cause__:
                    raise error from None

    def drain_queue(
        self,
        assets: Collection[Asset] = tuple(Asset),
        produce_work: Callable[[], object] = lambda: None,
        since: datetime | None = None,
    ) -> dict[Lane, lane_state.BlockReason]:
        """Process the queue while `produce_work` adds to it. Return the blocked lanes with pending work."""
        scheduler = ForegroundScheduler(
            self.installation, Scope(assets, since), self._execute_batch, self._reap_dead_runs
        )
        resume_takedowns(self.instance, self.installation)
        blocked_lanes = scheduler.run(produce_work)
        if list_pending_takedowns(self.installation.catalog):  # they may have waited for these runs
            resume_takedowns(self.instance, self.installation)
        return blocked_lanes

    def _execute_batch(self, batch: Batch) -> None:
        assets = [names.get_asset_key(asset) for asset in batch.assets]
        self.execute(documents.JOB, assets=assets, tags=partition_window.open_batch(self.instance, batch))
        other_job_names = set(self._repository.job_names) - {documents.JOB}
        partition_window.evict_partitions(
            self.instance,
            self.installation.settings.processing.window,
            other_job_names,
            registration.NO_DEADLINE,
        )

    def _reap_dead_runs(self) -> None:
        orphans.reap_dead_runs(self.instance, self.installation, has_daemon=False)
