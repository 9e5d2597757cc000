"""Assembles the definitions."""

import gc

import dagster as dg

from blobproc_assets.installation import Installation
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.defs import (
    documents,
    exports,
    grobid_version,
    health,
    imports,
    ingest,
    queue_control,
    reruns,
    sensors,
    storage,
    tika,
    trials,
    weblinks,
)
from blobproc_assets.orchestration.resources import build_resources, create_console_logger
from blobproc_assets.settings.model import Settings

_DEFINITION_MODULES = (
    documents,
    exports,
    grobid_version,
    health,
    imports,
    ingest,
    queue_control,
    reruns,
    sensors,
    storage,
    tika,
    trials,
    weblinks,
)


def tune_garbage_collector() -> None:
    """Call after importing Dagster, so that full collections do not traverse its many objects."""
    gc.freeze()
    gc.set_threshold(20_000)


def build_definitions(
    settings: Settings, shared_installation: Installation | None = None, progress: Progress | None = None
) -> dg.Definitions:
    """Build all definitions without opening a connection. See `build_resources` for the parameters."""
    return dg.Definitions.merge(
        *(module.create_definitions(settings) for module in _DEFINITION_MODULES),
        dg.Definitions(
            resources=build_resources(settings, shared_installation, progress or Progress()),
            # Not set on the jobs, since a backfill from the UI runs as Dagster's implicit asset job.
            executor=dg.in_process_executor,
            loggers={"console": create_console_logger},
        ),
    )
