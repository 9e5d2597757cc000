import asyncio
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.web.access_token import get_token_path, load_token
from blobproc_assets.web.request_body import FormFile
from blobproc_assets_tests.web.client import create_client

# No socket is opened: the address only tells the guard where the receiver would listen.
LOOPBACK, ALL_ADDRESSES = {"server.addr": "127.0.0.1:8000"}, {"server.addr": "0.0.0.0:8000"}
CONFIGURED_TOKEN, NO_TOKEN = {"server.token": "secret"}, {"server.no_token": True}
BEARER = {"Authorization": "Bearer secret"}
ARCHIVE_ROUTES = [
    *(("GET", f"/documents/{'0' * 40}{suffix}") for suffix in ("", "/text", "/pdf")),
    *(("GET", path) for path in ("/lookup", "/stats", "/metrics", "/async", "/blobproc?url=example.org")),
    *(("GET", f"/api/{name}") for name in ("collections", "bulkImportFullTexts", "getBulkImportReport")),
    *(("POST", path) for path in ("/async", "/crawl", "/crawl/delete", "/api/shutdownAllWorkers")),
]


def build_anonymous_client(installation):
    client = create_client(installation)
    del client.headers["Authorization"]
    return client


@pytest.mark.parametrize("flags", [LOOPBACK, ALL_ADDRESSES])
def test_archive_routes_need_the_generated_token_on_every_address(create_installation, flags):
    client = build_anonymous_client(create_installation(flags))
    for method, path in ARCHIVE_ROUTES:
        assert client.request(method, path).status_code == 401, path


@pytest.mark.parametrize("path", ["/", "/health", "/spool", "/tika"])
def test_open_routes_need_only_a_configured_token(create_installation, path):
    assert build_anonymous_client(create_installation(ALL_ADDRESSES)).get(path).status_code == 200
    assert build_anonymous_client(create_installation(CONFIGURED_TOKEN)).get(path).status_code == 401


@pytest.mark.parametrize(
    ("flags", "headers", "upload_status", "tika_status", "archive_status"),
    [
        (LOOPBACK, {}, 202, 406, 401),
        (ALL_ADDRESSES, {}, 202, 401, 401),
        (LOOPBACK, {"Authorization": "Bearer "}, 202, 406, 401),
        (LOOPBACK, {"X-Forwarded-For": "192.0.2.1"}, 202, 401, 401),
        (CONFIGURED_TOKEN, {}, 401, 401, 401),
        (CONFIGURED_TOKEN, {"Authorization": "Bearer wrong"}, 401, 401, 401),
        (CONFIGURED_TOKEN | NO_TOKEN, {}, 401, 401, 401),
        (CONFIGURED_TOKEN | ALL_ADDRESSES, BEARER, 202, 406, 200),
        (CONFIGURED_TOKEN, {"Authorization": "Basic cHl3YjpzZWNyZXQ="}, 202, 406, 200),  # pywb:secret
        (NO_TOKEN | ALL_ADDRESSES, {"X-Forwarded-For": "192.0.2.1"}, 202, 406, 200),
        (LOOPBACK, {"Origin": "http://localhost"}, 202, 406, 401),
        (LOOPBACK, {"Origin": "null"}, 403, 403, 403),
        (NO_TOKEN, {"Origin": "http://localhost:9999"}, 403, 403, 403),
        (CONFIGURED_TOKEN, {**BEARER, "Origin": "https://example.org"}, 403, 403, 403),
        (NO_TOKEN, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403, 403, 403),
        (NO_TOKEN, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403, 403, 200),
        # A proxy that rewrites Host.
        (NO_TOKEN, {"Sec-Fetch-Site": "same-origin", "Origin": "https://example.org"}, 202, 406, 200),
        # A foreign name that resolves to loopback: used by a page, then by a crawler.
        (LOOPBACK, {"Host": "example.org", "Origin": "http://example.org"}, 401, 401, 401),
        (LOOPBACK, {"Host": "example.org"}, 202, 401, 401),
    ],
)
def test_guard_decides_access_from_settings_and_headers(
    create_installation, flags, headers, upload_status, tika_status, archive_status
):
    client = build_anonymous_client(create_installation(flags))
    client.headers.update(headers)
    assert client.post("/spool", content=b"%PDF-").status_code == upload_status
    # The unacceptable media type ends the request after authentication, before a parser starts.
    assert client.put("/tika", headers={"Accept": "image/png"}).status_code == tika_status
    assert client.get("/stats").status_code == archive_status


def test_concurrent_starts_share_one_owner_only_token(installation):
    with ThreadPoolExecutor(8) as pool:
        tokens = set(pool.map(load_token, [installation.settings] * 8))
    path = get_token_path(installation.settings)
    assert tokens == {path.read_text()}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_new_data_directory_is_owner_only(installation):
    assert stat.S_IMODE(installation.settings.data_dir.stat().st_mode) == 0o700


def test_empty_token_file_does_not_open_the_archive(installation):
    get_token_path(installation.settings).write_text("\n")
    assert build_anonymous_client(installation).get("/stats").status_code == 401


@pytest.mark.parametrize("flags", [CONFIGURED_TOKEN, NO_TOKEN])
def test_no_token_is_generated_when_a_setting_replaces_it(create_installation, flags):
    create_client(installation := create_installation(flags))
    assert not get_token_path(installation.settings).exists()


def test_link_sets_a_cookie_and_redirects_without_the_token(create_installation, tmp_path):
    installation = create_installation({"server.access_log": tmp_path / "access.log"})
    client, token = build_anonymous_client(installation), load_token(installation.settings)
    assert client.get("/lookup?token=wrong").status_code == 401
    response = client.get(f"/lookup?token={token}&q=", headers={"Accept": "text/html"}, follow_redirects=True)
    assert response.status_code == 200
    assert response.url == "http://localhost/lookup?q="
    assert client.get("/stats").status_code == 200
    assert '"GET /lookup?q= HTTP/1.1" 303' in (log := (tmp_path / "access.log").read_text())
    assert token not in log


def test_cookie_does_not_authorize_import_from_a_link(installation):
    client = build_anonymous_client(installation)
    assert client.get("/stats", params={"token": load_token(installation.settings)}).status_code == 200
    assert client.get("/api/bulkImportFullTexts").status_code == 403


def test_token_command_prints_the_token(blobproc, installation):
    assert blobproc("token").stdout == f"{load_token(installation.settings)}\n"


def test_token_command_creates_no_data_directory(blobproc):
    assert "there is no data directory" in blobproc("token", code=1).stderr
    assert not blobproc.data_dir.exists()


@given(st.binary(min_size=1), st.integers(1, 200))
def test_form_file_is_independent_of_chunk_size(content, chunk_size):
    request = httpx.Request(
        "POST", "http://localhost", data={"note": "x"}, files={"file": ("a.pdf", content)}
    )
    body, form = request.read(), FormFile(request.headers["Content-Type"].partition("=")[2].encode())

    async def iter_chunks():
        for start in range(0, len(body), chunk_size):
            yield body[start : start + chunk_size]

    async def read_file():
        return b"".join([chunk async for chunk in form.stream_file(iter_chunks())])

    assert asyncio.run(read_file()) == content
    assert form.name == "a.pdf"


def test_receiver_imports_neither_dagster_nor_parsers(tmp_path):
    program = (
        "import sys; from blobproc_assets.web.app import *;"
        "from blobproc_assets.settings.model import Settings;"
        "build_app(Installation(Settings(data_dir=sys.argv[1]))); print(*sys.modules)"
    )
    loaded_modules = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()
    assert not {"dagster", "fastapi", "pymupdf", "pandas"} & set(loaded_modules)
