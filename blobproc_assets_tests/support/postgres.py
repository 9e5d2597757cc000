"""A temporary PostgreSQL server on loopback, for tests and benchmarks."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

from blobproc_assets_tests.support.executables import find_free_port, require_executable

USER, PASSWORD = "blobproc", "test-database-password"
_START_TIMEOUT_S = 60


def find_postgres_executable(name):
    """Return the path of the newest `name`. Debian installs the server's executables outside the PATH."""
    paths = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(paths[-1]) if paths else require_executable(name)


class Postgres:
    """Keeps its data and port across `stop`. Root runs it as `nobody`, since PostgreSQL rejects root."""

    def __init__(self, host="127.0.0.1", **options):
        self.host, self.port = host, find_free_port()
        self._options = {"fsync": "off", "max_connections": 200, **options}
        self._user_options = (
            {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        )
        self.process = None

    def __enter__(self):
        initdb = find_postgres_executable("initdb")
        # `nobody` has no access to pytest's temporary directories.
        self._directory = Path(tempfile.mkdtemp(prefix="postgres-"))
        try:
            (self._directory / "password").write_text(PASSWORD)
            if self._user_options:
                for path in (self._directory, self._directory / "password"):
                    shutil.chown(path, "nobody")
            options = f"-U {USER} --pwfile password -A scram-sha-256 -E UTF8 --locale C.UTF-8 --no-sync"
            command = [initdb, "-D", "data", *options.split()]
            subprocess.run(
                command, cwd=self._directory, check=True, capture_output=True, **self._user_options
            )
            with (self._directory / "data/pg_hba.conf").open("a") as hba_file:
                hba_file.write("host all all samenet scram-sha-256\n")
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._directory)

    def start(self):
        import psycopg2

        address_options = {"listen_addresses": self.host, "port": self.port, "unix_socket_directories": ""}
        options = (f"--{name}={value}" for name, value in (address_options | self._options).items())
        with (self._directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [find_postgres_executable("postgres"), "-D", "data", *options],
                cwd=self._directory,
                stdout=log,
                stderr=log,
                **self._user_options,
            )
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg2.OperationalError):
                self.execute("SELECT 1")
                return self
            time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.read_log()[-3000:]}")

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)  # fast shutdown, which disconnects clients
            self.process.wait()
            self.process = None

    def read_log(self):
        return (self._directory / "log").read_text()

    def get_url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@{self.host}:{self.port}/{database}"

    def execute(self, statement, url=None):
        import psycopg2

        with closing(psycopg2.connect(url or self.get_url())) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create_database(self):
        """Create an empty database and return its URL."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


@pytest.fixture(scope="session")
def postgres():
    """A server shared by all tests. A test that stops the server must create its own `Postgres`."""
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database, for the `catalog_url` setting."""
    url = postgres.create_database()
    yield url
    postgres.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
