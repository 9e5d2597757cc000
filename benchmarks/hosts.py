"""Simulates several hosts on one Linux machine, for the cluster benchmarks. Requires root and iproute2.

Each host is a network namespace on an isolated bridge. A worker also has its own PID namespace, and cannot
read the coordinator's data directory. All namespaces are removed on exit.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

from blobproc_assets.settings.keys import KEYS
from blobproc_assets_tests.support.cli_runner import CliRunner, wait_until
from blobproc_assets_tests.support.postgres import Postgres
from blobproc_assets_tests.support.redis_server import Redis
from blobproc_assets_tests.support.seaweedfs import ACCESS_KEY, SECRET_KEY, SeaweedFS
from blobproc_assets_tests.support.workload import count_finished, open_installation

BRIDGE_ADDRESS = "10.0.0.1"
_ISOLATED_VARIABLE = "BLOBPROC_BENCHMARK_ISOLATED"
_MASK_DIRECTORY_SCRIPT = 'mount -t tmpfs -o ro none "$0" && exec "$@"'


def enter_network_namespace(module):
    """Re-execute `module` in a new network namespace, unless already in it, and create the bridge."""
    if not os.environ.get(_ISOLATED_VARIABLE):
        command = ["unshare", "--net", "--mount", sys.executable, "-m", module, *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {_ISOLATED_VARIABLE: "1"})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_ip("link set lo up")
    run_ip("link add hosts type bridge")
    run_ip(f"address add {BRIDGE_ADDRESS}/24 dev hosts")
    run_ip("link set hosts up")


def run_ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


class BridgedSeaweedFS(SeaweedFS):
    def __init__(self, directory):
        super().__init__(directory)
        self._options["s3.ip.bind"] = "0.0.0.0"


class WorkerHost:
    def __init__(self, cluster, number, lanes, module):
        self._link, self._namespace = f"worker{number}", f"blobproc-benchmark-{os.getpid()}-{number}"
        run_ip(f"netns add {self._namespace}")
        run_ip(f"link add {self._link} type veth peer name eth0 netns {self._namespace}")
        run_ip(f"link set {self._link} master hosts up")
        run_ip(f"-n {self._namespace} address add 10.0.0.{10 + number}/24 dev eth0")
        run_ip(f"-n {self._namespace} link set eth0 up")
        data_directory = cluster.directory / f"worker{number}"
        command = [
            *("ip", "netns", "exec", self._namespace),
            *("unshare", "--pid", "--kill-child", "--mount-proc"),
            *("sh", "-c", _MASK_DIRECTORY_SCRIPT, cluster.installation.settings.data_dir),
            *(sys.executable, "-m", module, "worker", *lanes, "--data-dir", data_directory),
        ]
        with data_directory.with_suffix(".log").open("a") as log:
            self.process = psutil.Popen(command, stdout=log, stderr=log)

    def disconnect(self):
        """Detach the host from the bridge, which drops its packets without resetting connections."""
        run_ip(f"link set {self._link} nomaster")

    def reconnect(self):
        run_ip(f"link set {self._link} master hosts")

    def kill(self):
        """Simulate a power failure: disconnect the host, then kill all of its processes."""
        self.disconnect()
        self.process.kill()

    def drain(self):
        """Send SIGTERM to the worker and return its exit code."""
        self.process.children()[0].terminate()
        return self.process.wait(60)

    def close(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()
        run_ip(f"link delete {self._link}")
        run_ip(f"netns delete {self._namespace}")


class Cluster:
    """PostgreSQL with fsync enabled, Redis, SeaweedFS, and `blobproc up` as the coordinator."""

    def __init__(self, stack, directory, settings):
        self._stack, self.directory, self.workers = stack, directory, []
        self.postgres = stack.enter_context(Postgres(BRIDGE_ADDRESS, fsync="on", shared_buffers="512MB"))
        self.redis = stack.enter_context(Redis(BRIDGE_ADDRESS))
        self.seaweedfs = stack.enter_context(BridgedSeaweedFS(directory / "weed"))
        settings = {
            "catalog_url": self.postgres.get_url(),
            "cluster.broker_url": self.redis.url,
            "s3.endpoint": f"{BRIDGE_ADDRESS}:{self.seaweedfs.ports['s3.port']}",
            "s3.access_key": ACCESS_KEY,
            "s3.secret_key": SECRET_KEY,
            "server.min_free_disk_percent": 0,
            **settings,
        }
        os.environ.update({KEYS[key].variable: str(value) for key, value in settings.items()})
        os.environ.update(BLOBPROC_CONFIG=os.devnull, AWS_EC2_METADATA_DISABLED="true")
        self.installation = stack.enter_context(open_installation(directory / "data"))
        self.coordinator = stack.enter_context(CliRunner(directory / "data").start_service("up"))
        wait_until(lambda: "Dagster UI" in self.coordinator.log_path.read_text(), 120)

    def add_worker(self, *lanes, module="blobproc_assets"):
        worker = WorkerHost(self, len(self.workers), lanes, module)
        self.workers.append(worker)
        self._stack.callback(worker.close)
        return worker

    def count_texts(self):
        return count_finished(self.installation, "text")

    def wait_for_texts(self, text_count, timeout_s=1800):
        """Wait until `text_count` texts are finished. Return the monotonic time."""
        wait_until(lambda: self.count_texts() >= text_count, timeout_s, 0.25)
        return time.monotonic()

    def count_runs_by_status(self):
        return dict(self.postgres.execute("SELECT status, count(*) FROM runs GROUP BY status"))


@contextmanager
def start_cluster(directory, settings):
    directory.mkdir()
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, directory / "weed", ignore_errors=True)
        yield Cluster(stack, directory, settings)
