"""Supervisors of `up` and `worker`: start the child processes, restart them on exit, and stop them."""

import fcntl
import logging
import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path

from blobproc_assets.errors import BlobprocError, CatalogUnavailable, Outage
from blobproc_assets.installation import Installation
from blobproc_assets.services.child_process import ChildProcess, Service, monitor_processes, stop_processes
from blobproc_assets.services.links import print_link
from blobproc_assets.settings.deployment import uses_celery
from blobproc_assets.settings.loading import to_environment
from blobproc_assets.settings.model import Address, Settings
from blobproc_assets.web.server import bind_socket

log = logging.getLogger(__name__)


def _initialize_process(settings: Settings) -> threading.Event:
    """Install signal handlers, create directories and export `settings`. Return the stop event."""
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if (
            signal.getsignal(signal_number) is not signal.SIG_IGN or signal_number is not signal.SIGHUP
        ):  # nohup
            signal.signal(signal_number, lambda *_: stop_event.set())
    Installation(settings).create_directories()
    os.environ.update(to_environment(settings))
    return stop_event


def _check_buckets(settings: Settings) -> None:
    """Opening the catalog raises StoreMismatch if it records other buckets. Outages are ignored here."""
    with suppress(CatalogUnavailable), Installation(settings) as installation, installation.catalog.connect():
        pass


def supervise_workers(settings: Settings, lanes: Sequence[str]) -> None:
    stop_event = _initialize_process(settings)
    _check_buckets(settings)
    children = [ChildProcess(Service.WORKER, lane) for lane in lanes]
    log.info(f"executing runs of the lanes {', '.join(lanes)}")
    monitor_processes(children, stop_event)
    log.info("stopping after the documents in progress; the remaining documents are requeued")
    stop_processes(children)


def supervise_services(settings: Settings) -> None:
    uses_celery(settings)  # Rejects an incomplete cluster configuration before binding any port.
    stop_event = _initialize_process(settings)
    if settings.assets_module:  # An error in it must end the command, not restart the code server forever.
        import_module("blobproc_assets.definitions").defs.get_repository_def()
    children: dict[Service, ChildProcess] = {}
    with ExitStack() as stack:
        lock = stack.enter_context(lock_data_directory(settings.data_dir))
        # The supervisor owns the sockets, so that connections queue while the receiver restarts.
        receiver = stack.enter_context(bind_socket(Address.parse(settings.server.addr), "--addr"))
        ui = stack.enter_context(bind_socket(Address.parse(settings.server.ui_addr), "--ui-addr"))
        runtime_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="blobproc-")))
        _check_receiver(settings)
        stack.callback(_checkpoint_wal, settings)
        stack.callback(_stop_services, children)
        children[Service.RECEIVER] = ChildProcess(
            Service.RECEIVER, receiver.fileno(), descriptors=[lock, receiver.fileno()]
        )
        _check_buckets(settings)  # after the receiver has started, since a migration can take minutes
        _prepare_dagster(settings, runtime_directory, children[Service.RECEIVER], stop_event)
        for service in (Service.CODE, Service.DAEMON):
            children[service] = ChildProcess(service, runtime_directory, descriptors=[lock])
        children[Service.UI] = ChildProcess(
            Service.UI, runtime_directory, ui.fileno(), descriptors=[lock, ui.fileno()]
        )
        log.info(f"Dagster UI at http://{Address(*ui.getsockname()[:2])}", extra={"data": settings.data_dir})
        print_link(settings, "Dagster UI", ui, "/")
        print_link(settings, "Documents", receiver, "/lookup")
        monitor_processes(list(children.values()), stop_event)
        log.info("stopping")


def _stop_services(children: Mapping[Service, ChildProcess]) -> None:
    """Stop the code server last, since the daemon's and the UI's requests to it would fail."""
    stop_processes([child for service, child in children.items() if service is not Service.CODE])
    stop_processes([child for service, child in children.items() if service is Service.CODE])


def _checkpoint_wal(settings: Settings) -> None:
    """Merge the WAL into `catalog.db` by closing the last connection, which child processes do not do."""
    if not settings.catalog_url:
        with suppress(Outage), Installation(settings) as installation, installation.catalog.connect():
            pass


def _check_receiver(settings: Settings) -> None:
    """Raise on an invalid log file or URL map here, where it cannot cause a restart loop."""
    from blobproc_assets.web.app import build_app

    build_app(Installation(settings))


def _prepare_dagster(
    settings: Settings, runtime_directory: Path, receiver: ChildProcess, stop_event: threading.Event
) -> None:
    """Wait for Dagster's database, and keep `receiver` running meanwhile."""
    from blobproc_assets.orchestration.instance import open_instance
    from blobproc_assets.orchestration.processes import write_workspace

    write_workspace(runtime_directory)
    while not stop_event.is_set():
        try:
            return open_instance(settings).dispose()
        except Outage as outage:
            log.warning(str(outage))
            receiver.restart_if_exited()
            stop_event.wait(5)
    return None


@contextmanager
def lock_data_directory(data_dir: Path) -> Iterator[int]:
    """Lock `up.lock` and `parts.lock`. Yield the latter's descriptor for child processes to inherit.

    If the supervisor is killed, the next `up` blocks on `parts.lock` until those processes exit.
    """
    with (
        (data_dir / "up.lock").open("w") as supervisor_lock,
        (data_dir / "parts.lock").open("w") as child_lock,
    ):
        try:
            fcntl.flock(supervisor_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BlobprocError(
                f"`up` is running on {data_dir} already; stop that process, or choose another --data-dir"
            ) from None
        fcntl.flock(child_lock, fcntl.LOCK_EX)
        yield child_lock.fileno()
