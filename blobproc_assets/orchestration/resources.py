"""The resources of runs and sensors."""

import logging
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from typing import Any

import dagster as dg

from blobproc_assets.catalog import queue
from blobproc_assets.installation import Installation
from blobproc_assets.models import Priority
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.io_manager import ArtifactIOManagerFactory
from blobproc_assets.pipeline.batches import create_process_lease, hold_lease
from blobproc_assets.settings.model import Settings


class InstallationResource(dg.ConfigurableResource[Installation]):
    """The spool, the catalog and the store."""

    sensor_installation: dg.ResourceDependency[Installation]
    """Stays open between ticks, which would otherwise reconnect every five seconds."""
    command_installation: dg.ResourceDependency[Installation | None]
    """Shared by the runs of one command, so that parser processes are reused."""
    s3: dg.ResourceDependency[Any]
    """The `S3Resource` that creates the store's client in a run, or None for the store of the settings."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Generator[Installation]:
        if not context.run:
            yield self.sensor_installation
            return
        with self._open_installation() as installation:
            # Every run holds a lease, from whose expiry `orphans` detects that the run crashed.
            lease = create_process_lease(None, Priority.LIVE, context.run.run_id)
            with hold_lease(installation, queue.open_lease(installation.catalog, lease)):
                yield installation

    def _open_installation(self) -> Installation | nullcontext[Installation]:
        if self.command_installation:
            return nullcontext(self.command_installation)
        installation = Installation(self.sensor_installation.settings)
        if self.s3:
            from blobproc_assets.store.s3 import S3Store

            installation.store = S3Store(self.s3.get_client())
        return installation


def build_resources(
    settings: Settings, shared_installation: Installation | None, progress: Progress
) -> dict[str, Any]:
    """Return the resources by key. A command passes its own installation as `shared_installation`."""
    resources: dict[str, Any] = {}
    if settings.uses_s3 and not shared_installation:
        from blobproc_assets.orchestration.s3_resource import StoreS3Resource

        resources["s3"] = StoreS3Resource.from_settings(settings.s3)
    installation = InstallationResource(
        sensor_installation=shared_installation or Installation(settings),
        command_installation=shared_installation,
        s3=resources.get("s3"),
    )
    return resources | {
        "installation": installation,
        names.ARTIFACTS: ArtifactIOManagerFactory(installation=installation),
        "progress": dg.ResourceDefinition.hardcoded_resource(progress, "Reports progress to a command."),
    }


@dg.logger
def create_console_logger(_: dg.InitLoggerContext) -> logging.Logger:
    """Forward the warnings that a run logs. Dagster events are shown only in the UI."""

    class WarningForwarder(logging.Logger):
        def handle(self, record: logging.LogRecord) -> None:
            meta = record.dagster_meta  # type: ignore[attr-defined]
            if not meta["dagster_event"]:
                logging.getLogger(__name__).log(
                    record.levelno, meta["orig_message"], extra={"run": meta["run_id"]}
                )

    return WarningForwarder("console", logging.WARNING)
