"""Helpers for starting the external programs that tests need."""

import itertools
import os
import random
import shutil
import socket
from contextlib import suppress

import pytest

_PORTS_PER_WORKER = 1000
_WORKER_INDEX = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_FIRST_PORT = 20_000 + _WORKER_INDEX % 12 * _PORTS_PER_WORKER  # Linux's ephemeral ports start at 32768.
_port_numbers = itertools.count(random.randrange(_PORTS_PER_WORKER))  # random, for concurrent test sessions


def require_executable(name):
    """Return the path of the executable `name`. If it is missing, skip the test, or fail it in CI."""
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    return None


def find_free_port():
    """Return the next unused port of this xdist worker's range.

    An ephemeral port could be assigned to another process before the caller binds it, or while it is closed.
    """
    for number in itertools.islice(_port_numbers, _PORTS_PER_WORKER):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := _FIRST_PORT + number % _PORTS_PER_WORKER))
            return port
    raise OSError(f"all {_PORTS_PER_WORKER} ports from {_FIRST_PORT} are in use")


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
