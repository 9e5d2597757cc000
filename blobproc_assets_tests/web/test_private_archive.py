"""Default access rules on real servers: behind nginx, and in Chromium."""

import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.browser import open_browser_page
from blobproc_assets_tests.support.cli_runner import CliRunner, compute_sha1, wait_until
from blobproc_assets_tests.support.executables import find_free_port, require_executable

pytestmark = [pytest.mark.xdist_group("private-archive"), pytest.mark.timeout(300)]

PAPER = samples.build_paper()
TEXT_PATH = f"/documents/{compute_sha1(PAPER)}/text"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def running_service(directory):
    logs = ("--log-file", directory / "blobproc.log", "--access-log", directory / "access.log", "--debug")
    with CliRunner(directory / "data").start_service(
        "up", "-w", 1, "--min-free-disk-percent", 0, *logs
    ) as service:
        service.upload(PAPER)
        wait_until(lambda: service.client.get(TEXT_PATH).is_success, 200, interval_s=0.5)
        yield service


@contextmanager
def run_nginx(directory, upstream_url):
    port = find_free_port()
    temporary_paths = "".join(
        f"{kind}_temp_path {directory};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (directory / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {directory}/nginx.pid; events {{}}"
        f"http {{ access_log off; {temporary_paths}"
        f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream_url}; }} }} }}"
    )
    command = [require_executable("nginx"), "-e", "stderr", "-c", directory / "nginx.conf"]
    with subprocess.Popen(command) as nginx, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        try:
            wait_until((directory / "nginx.pid").exists)
            client.timeout = 120
            yield client
        finally:
            nginx.terminate()


def test_default_nginx_publishes_uploads_but_not_the_archive(running_service, tmp_path):
    with run_nginx(tmp_path, running_service.url) as client:
        assert client.post("/spool", content=PAPER).status_code == 202
        assert client.get("/health").status_code == 200
        for path in (TEXT_PATH, "/lookup", "/metrics", "/blobproc?url=example.org"):
            assert client.get(path).status_code == 401
            assert client.get(path, auth=("anyone", running_service.token)).status_code == 200


def test_default_nginx_does_not_publish_the_ui(running_service, tmp_path):
    query = {"query": "{ version }"}
    with run_nginx(tmp_path, running_service.ui_url) as client:
        assert client.get("/").status_code == 401
        assert client.post("/graphql", json=query).status_code == 401
        assert client.post("/graphql", json=query, auth=("anyone", running_service.token)).status_code == 200


def test_ui_websocket_needs_the_token(running_service):
    url = f"ws://127.0.0.1:{running_service.ui_port}/graphql"
    with pytest.raises(InvalidStatus, match="401"):
        connect(url, subprotocols=["graphql-ws"], open_timeout=120, proxy=None)
    with connect(
        f"{url}?token={running_service.token}", subprotocols=["graphql-ws"], proxy=None
    ) as websocket:
        websocket.send('{"type": "connection_init"}')
        assert "connection_ack" in websocket.recv(60)


def test_one_printed_link_opens_the_ui_and_the_documents(running_service, directory):
    link = re.search(r"Dagster UI: (\S+)", running_service.log_path.read_text())[1]
    with open_browser_page(running_service.ui_url) as page:
        frames = []  # Of any websocket, because Dagster's page may close its first one unopened.
        page.on(
            "websocket", lambda websocket: websocket.on("framereceived", lambda data: frames.append(data))
        )
        page.goto(link)
        wait_until(lambda: page.title() and frames, 120)  # Playwright dispatches events only during a call.
        assert running_service.token not in page.url
        page.goto("/assets/text")
        page.get_by_text("Partitions").first.wait_for()
        assert page.goto(running_service.url + TEXT_PATH).status == 200
        assert (
            page.goto(re.search(r"Documents: (\S+)", running_service.log_path.read_text())[1]).url
            == f"{running_service.url}/lookup"
        )
    for name in ("blobproc.log", "access.log"):
        assert running_service.token not in (directory / name).read_text()
