"""A SeaweedFS server on loopback, for tests and benchmarks."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from blobproc_assets.errors import StoreUnavailable
from blobproc_assets.settings.store import S3Settings
from blobproc_assets.store.layout import Layout
from blobproc_assets.store.s3 import S3Store, create_s3_client
from blobproc_assets_tests.support.executables import find_free_port, require_executable

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"
WORKER_ACCESS_KEY = "test-worker-key"
"""Uses `SECRET_KEY` too. Can read and write objects, but cannot create buckets."""

_LISTENERS = [
    f"{role}.port{suffix}" for role in ("master", "volume", "filer", "s3") for suffix in ("", ".grpc")
]
_START_TIMEOUT_S = 90


class SeaweedFS:
    """Both default buckets are writable when `start` returns. Data and ports persist across restarts.

    `start` takes 17 s, because SeaweedFS blocks writes until the volume servers have registered.
    """

    def __init__(self, directory, *, tls=False):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.ports = {name: find_free_port() for name in (*_LISTENERS, *(["s3.port.https"] if tls else []))}
        self.settings = S3Settings(
            endpoint=f"127.0.0.1:{self.ports['s3.port']}", access_key=ACCESS_KEY, secret_key=SECRET_KEY
        )
        self._options = {"volume.max": 1000, "s3.config": self._write_identities()}
        if tls:
            certificate, key = self._write_certificate()
            self._options |= {"s3.cert.file": certificate, "s3.key.file": key}
            tls_fields = {"endpoint": f"localhost:{self.ports['s3.port.https']}", "use_ssl": True}
            self.tls_settings = self.settings.model_copy(update={**tls_fields, "ca_file": certificate})
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._socket_directory = tempfile.TemporaryDirectory(prefix="weed")  # Unix socket paths must be short
        options = {
            "dir": self.directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3": "true",
            "s3.ip.bind": "127.0.0.1",
            "s3.port.iceberg": 0,
            "s3.localSocket": f"{self._socket_directory.name}/s3",
            "filer.localSocket": f"{self._socket_directory.name}/filer",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.preStopSeconds": 0,
            "volume.minFreeSpace": "200MiB",
            **self.ports,
            **self._options,
        }
        command = [
            require_executable("weed"),
            "server",
            *(f"-{name}={value}" for name, value in options.items()),
        ]
        with (self.directory / "weed.log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log)
        try:
            self._wait_until_writable()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):  # it would wait 30 s for its internal gRPC streams
                self.process.wait(2)
            self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
            self._socket_directory.cleanup()
            for listener, port in self.ports.items():  # these paths are not configurable
                Path(f"/tmp/seaweedfs-{listener.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def restart(self):
        self.stop()
        return self.start()

    def _wait_until_writable(self):
        store = S3Store(create_s3_client(self.settings))
        buckets = Layout(self.settings).buckets
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, StoreUnavailable):
                socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
                store.create_buckets(buckets)
                for bucket in buckets:
                    store.probe(bucket)
                return
            time.sleep(0.1)
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.directory / 'weed.log').read_text()[-3000:]}")

    def _write_identities(self):
        permissions = {
            ACCESS_KEY: ["Admin", "Read", "Write", "List"],
            WORKER_ACCESS_KEY: ["Read", "Write", "List"],
        }
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET_KEY}], "actions": actions}
            for key, actions in permissions.items()
        ]
        path = self.directory / "identities.json"
        path.write_text(json.dumps({"identities": identities}))
        return path

    def _write_certificate(self):
        certificate, key = self.directory / "certificate.pem", self.directory / "key.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
        extension_flags = ["-addext", "subjectAltName=DNS:localhost"]
        command = [
            require_executable("openssl"),
            *request.split(),
            *extension_flags,
            "-keyout",
            key,
            "-out",
            certificate,
        ]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory):
    """A server shared by all tests. Use unique bucket names, and a separate `SeaweedFS` to test outages."""
    with SeaweedFS(tmp_path_factory.mktemp("seaweedfs"), tls=True) as server:
        yield server
