"""Runs the `blobproc` command in a subprocess, either to completion or as a service."""

import hashlib
import json
import subprocess
import sys
import time

import httpx
import psutil

from blobproc_assets_tests.support.executables import find_free_port


def compute_sha1(data):
    return hashlib.sha1(data).hexdigest()


def wait_until(condition, timeout_s=120, interval_s=0.1):
    """Call `condition` every `interval_s` until it returns a true value. Return that value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_s} s"
        time.sleep(interval_s)
    return value


class CliRunner:
    """Runs `blobproc` on `data_dir`, with `flags` appended to every command line."""

    def __init__(self, data_dir, *flags):
        self.data_dir, self.flags = data_dir, list(flags)

    def build_command(self, *arguments):
        arguments = (*arguments, "--data-dir", self.data_dir, *self.flags)
        return [sys.executable, "-m", "blobproc_assets", *map(str, arguments)]

    def __call__(self, *arguments, code=0):
        """Run a command, and assert that it exits with `code` and prints no traceback."""
        result = subprocess.run(self.build_command(*arguments), capture_output=True, text=True)
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def run_json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def start_service(self, command, *arguments):
        """Start `command`, which is `serve` or `up`, on free ports. Return a context manager."""
        return Service(self, command, arguments)


class Service:
    def __init__(self, runner, command, arguments):
        self.port, self.ui_port = find_free_port(), find_free_port()
        self.url, self.ui_url = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.ui_port}"
        address_flags = ("--addr", f"127.0.0.1:{self.port}", "--ui-addr", f"127.0.0.1:{self.ui_port}")
        self._command = runner.build_command(command, *address_flags, *arguments)
        self.log_path = runner.data_dir.with_name(f"{command}-{self.port}.log")
        self._token_path = runner.data_dir / "token"
        # The server closes a connection that is idle for 5 s, which would race with httpx's default expiry.
        self.client = httpx.Client(base_url=self.url, timeout=60, limits=httpx.Limits(keepalive_expiry=1))
        self.start()

    def start(self):
        with self.log_path.open("a") as log:
            self.process = psutil.Popen(self._command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        wait_until(lambda: self.process.poll() is not None or self.is_responding())
        assert self.process.poll() is None, self.log_path.read_text()
        self.token = self._token_path.read_text() if self._token_path.exists() else ""
        if self.token:
            self.client.headers["Authorization"] = f"Bearer {self.token}"

    def is_responding(self):
        try:
            self.client.get("/")
        except httpx.TransportError:
            return False
        return True

    def upload(self, data, url=None, **headers):
        """POST `data` to the spool. Return its SHA1."""
        url_header = {"X-BLOBPROC-URL": url} if url else {}
        response = self.client.post("/spool", content=data, headers=headers | url_header)
        assert response.status_code == 202, response.text
        return response.headers["Location"].rpartition("/")[2]

    def query_graphql(self, query, **variables):
        response = self.client.post(
            f"{self.ui_url}/graphql", json={"query": query, "variables": variables}, timeout=120
        )
        assert "errors" not in response.json(), response.text
        return response.json()["data"]

    def stop(self):
        """Send SIGTERM and return the exit code."""
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stop()
