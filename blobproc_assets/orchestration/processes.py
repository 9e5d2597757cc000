"""Dagster's three long-running processes, as `up` starts them."""

import logging
import multiprocessing
import socket
import time
from functools import lru_cache
from multiprocessing import forkserver
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget

from blobproc_assets.installation import Installation
from blobproc_assets.orchestration import names
from blobproc_assets.settings.model import Address, Settings

CODE_SOCKET = "code.sock"
WORKSPACE_FILE = "workspace.yaml"
_CACHED_QUERY_COUNT = 128


def write_workspace(runtime_directory: Path) -> None:
    """Point the UI and the daemon at one code server, on a Unix socket that only this user can open."""
    location = {
        "grpc_server": {"socket": str(runtime_directory / CODE_SOCKET), "location_name": names.LOCATION}
    }
    (runtime_directory / WORKSPACE_FILE).write_text(yaml.safe_dump({"load_from": [location]}))


def serve_code(runtime_directory: Path) -> None:
    from dagster._cli.api import grpc_command

    _use_fork_server()
    (runtime_directory / CODE_SOCKET).unlink(missing_ok=True)
    address_flags = ["--socket", str(runtime_directory / CODE_SOCKET), "--location-name", names.LOCATION]
    module_flags = [
        "--module-name",
        "blobproc_assets.definitions",
        "--working-directory",
        str(runtime_directory),
    ]
    grpc_command([*address_flags, *module_flags, "--log-level", "warning", "--log-format", "json"])


def _use_fork_server() -> None:
    """Start runs from a fork server. Dagster's default, spawn, spends two seconds per run on imports."""
    from dagster._grpc import server

    fork_context = multiprocessing.get_context("forkserver")
    fork_context.set_forkserver_preload(["blobproc_assets.services.run_preload"])
    forkserver.ensure_running()

    class ForkingServer(server.DagsterApiServer):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self._mp_ctx = fork_context  # type: ignore[assignment]

    server.DagsterApiServer = ForkingServer  # type: ignore[misc]


def run_daemon(runtime_directory: Path, debug: bool) -> None:
    from dagster._daemon.cli import run_command

    _wait_for_code_server(runtime_directory)
    _drain_daemons_on_exit()
    # On the first start this daemon warns that it has no cursor.
    logging.getLogger("dagster.daemon.EventLogConsumerDaemon").addFilter(
        lambda record: "No cursor" not in str(record.msg)
    )
    level = "info" if debug else "warning"
    run_command(
        ["--workspace", str(runtime_directory / WORKSPACE_FILE), "--log-level", level, "--log-format", "json"]
    )


def _drain_daemons_on_exit() -> None:
    """Finish the ticks in progress first. Dagster closes their workspace before it joins their threads."""
    from dagster._daemon import controller

    class DrainingController(controller.DagsterDaemonController):
        def __exit__(self, *exception_info: Any) -> None:
            super().__exit__(*exception_info)
            for daemon in self.daemons:
                daemon.__exit__(*exception_info)

    controller.DagsterDaemonController = DrainingController  # type: ignore[misc]


def serve_ui(runtime_directory: Path, settings: Settings, listener: socket.socket) -> None:
    _wait_for_code_server(runtime_directory)
    serve_workspace(runtime_directory / WORKSPACE_FILE, settings, listener)


def serve_workspace(workspace_file: Path, settings: Settings, listener: socket.socket) -> None:
    """Serve Dagster's app behind `Guard`, since it has no authentication and can launch any job."""
    from dagster_webserver.app import create_app_from_workspace_process_context

    from blobproc_assets.orchestration.ui_routes import build_ui_routes
    from blobproc_assets.web import server
    from blobproc_assets.web.access import Guard

    cache_graphql_documents()
    with dg.DagsterInstance.get() as instance, Installation(settings) as installation:
        instance.optimize_for_webserver(statement_timeout=15_000, pool_recycle=3600, max_overflow=20)
        workspace = WorkspaceFileTarget(paths=[str(workspace_file)])
        with WorkspaceProcessContext(instance, workspace, version=dg.__version__) as context:
            app = create_app_from_workspace_process_context(context)
            app.router.routes[:0] = build_ui_routes(installation)
            guard = Guard(app, settings, Address.parse(settings.server.ui_addr))
            server.serve_app(guard, listener, settings.server.timeout)


def cache_graphql_documents() -> None:
    """Parse and validate each query once. That costs more than executing it, and pages poll every 15 s."""
    from dagster_webserver import graphql

    for name in ("parse", "validate"):
        setattr(graphql, name, lru_cache(_CACHED_QUERY_COUNT)(getattr(graphql, name)))


def _wait_for_code_server(runtime_directory: Path) -> None:
    """Block until the code server listens. After a failed load, Dagster retries only a minute later."""
    while True:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(runtime_directory / CODE_SOCKET)) == 0:
                return
        time.sleep(0.05)
