"""Entry points of the child processes of `up`, `serve` and `worker`."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from blobproc_assets.documents.managed_files import register_configured_files
from blobproc_assets.installation import Installation
from blobproc_assets.logs import configure_logging
from blobproc_assets.services.child_process import (
    DRAIN_TIMEOUT_S,
    ChildProcess,
    Service,
    monitor_processes,
    stop_processes,
)
from blobproc_assets.services.links import print_link
from blobproc_assets.settings.deployment import is_shared
from blobproc_assets.settings.loading import load_settings, to_environment
from blobproc_assets.settings.model import Address, Settings

log = logging.getLogger(__name__)

_FORWARDER_NICENESS = 10


def serve_receiver(settings: Settings, listener: socket.socket) -> None:
    from blobproc_assets.web.app import build_app
    from blobproc_assets.web.server import serve_app

    with Installation(settings) as installation:
        installation.create_directories()
        register_configured_files(settings)
        app = build_app(installation)
        address = Address(*listener.getsockname()[:2])
        log.info(f"receiving at http://{address}/spool", extra={"spool": installation.spool.root})
        print_link(settings, "Documents", listener, "/lookup")
        with _run_forwarder_process(settings) if is_shared(settings) else nullcontext():
            serve_app(app, listener, settings.server.timeout)


@contextmanager
def _run_forwarder_process(settings: Settings) -> Iterator[None]:
    """Run the forwarder in a child process, so that it cannot hold the receiver's GIL or crash it."""
    os.environ.update(to_environment(settings))
    children, stop_event = [ChildProcess(Service.FORWARDER)], threading.Event()
    monitor_thread = threading.Thread(target=monitor_processes, args=(children, stop_event))
    monitor_thread.start()
    try:
        yield
    finally:
        stop_event.set()
        monitor_thread.join()
        stop_processes(children)


def main() -> None:
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    settings = load_settings()
    configure_logging(settings.log_file, settings.debug)
    match sys.argv[1:]:
        case Service.RECEIVER, listener:
            serve_receiver(settings, socket.socket(fileno=int(listener)))
        case [Service.FORWARDER]:
            from blobproc_assets.ingest.forwarder import run_forwarder

            os.nice(_FORWARDER_NICENESS)
            run_forwarder(Installation(settings))
        case Service.WORKER, lane:
            from blobproc_assets.orchestration.celery_worker import consume_lane

            consume_lane(settings, lane)
        case service, runtime_directory, *descriptors:
            _run_dagster_service(settings, Service(service), Path(runtime_directory), descriptors)


def _run_dagster_service(
    settings: Settings, service: Service, runtime_directory: Path, descriptors: list[str]
) -> None:
    from blobproc_assets.orchestration import processes

    if service is Service.UI:
        return processes.serve_ui(runtime_directory, settings, socket.socket(fileno=int(descriptors[0])))
    return (
        processes.serve_code(runtime_directory)
        if service is Service.CODE
        else processes.run_daemon(runtime_directory, settings.debug)
    )


def _exit_with_supervisor() -> None:
    """Terminate this process group at EOF on standard input, a pipe that closes when the supervisor exits."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGTERM)
    time.sleep(DRAIN_TIMEOUT_S)
    os.killpg(0, signal.SIGKILL)
