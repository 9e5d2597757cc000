"""A Redis server without persistence, for tests and benchmarks."""

import subprocess

from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.executables import find_free_port, is_listening, require_executable

PASSWORD = "test-broker-password"


class Redis:
    """After `kill` and `start`, the port is the same and all data is lost."""

    def __init__(self, host="127.0.0.1"):
        self.host, self.port = host, find_free_port()
        self.url = f"redis://:{PASSWORD}@{host}:{self.port}/0"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = ["--bind", self.host, "--port", str(self.port), "--requirepass", PASSWORD, "--save", ""]
        self.process = subprocess.Popen(
            [require_executable("redis-server"), *options], stdout=subprocess.DEVNULL
        )
        wait_until(lambda: is_listening(self.host, self.port), interval_s=0.02)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
