"""User names and passwords in URLs are neither stored nor logged."""

import base64
import json
import logging
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.errors import InputError
from blobproc_assets.logs import JsonLinesFormatter
from blobproc_assets.tika.tuples import FetchEmit
from blobproc_assets_tests.support import warc_builder
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.warc_builder import (
    build_minimal_pdf,
    load_captures,
    run_import,
    site,
    write_file,
)
from blobproc_assets_tests.web.client import create_client

__all__ = ["site"]

SECRET_URL, CLEAN_URL = "https://bob:hunter2@example.org/c.pdf", "https://example.org/c.pdf"


@pytest.mark.parametrize(
    "userinfo",
    ["bob:hunter2", "bob", ":pw", "bob:", "bob:123", "b@x.org:p@ss", "bob:a/b#c?d", "bob:a b", "%40"],
)
@pytest.mark.parametrize(
    "template",
    [
        "https://{}example.org/a@b",
        "FTP://{}[::1]:21",
        "//{}example.org",
        "at http://a.org/web/http://{}b.org: 404",
    ],
)
def test_strip_credentials_removes_userinfo(userinfo, template):
    assert strip_credentials(template.format(f"{userinfo}@")) == template.format("")


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/@bob?mail=a@b",
        "https://example.org:8000/a//b:c@d",
        "https://example.org?to=a:b@c",
        "http://[::1]:80/@bob",
        "mailto:bob@example.org",
        "http://example.org: ask bob@example.org",
    ],
)
def test_strip_credentials_keeps_at_signs_outside_userinfo(text):
    assert strip_credentials(text) == text


@given(st.text("a1:/@?# []"))
def test_strip_credentials_is_idempotent(suffix):
    assert strip_credentials(url := strip_credentials(f"http://{suffix}")) == url


def test_log_lines_have_no_credentials():
    error = ValueError(SECRET_URL)
    fields = {"msg": f"cannot read {SECRET_URL}", "url": SECRET_URL, "exc_info": (ValueError, error, None)}
    assert JsonLinesFormatter().format(logging.makeLogRecord(fields)).count(CLEAN_URL) == 3


@pytest.mark.parametrize("header", ["X-BLOBPROC-URL", "X-Heritrix-CURI", "X-Original-URL"])
def test_upload_writes_no_credentials_to_disk(create_installation, header):
    data_dir = create_installation().settings.data_dir
    client = create_client(create_installation({"server.urlmap_file": data_dir / "map.db"}))
    assert client.post("/spool", content=build_minimal_pdf(), headers={header: SECRET_URL}).status_code == 202
    data = b"".join(path.read_bytes() for path in data_dir.rglob("*") if path.is_file())
    assert CLEAN_URL.encode() in data
    assert b"hunter2" not in data


def test_registration_strips_credentials_from_existing_receipt(installation, blobproc):
    create_client(installation).post(
        "/spool", content=build_minimal_pdf(), headers={"X-BLOBPROC-URL": CLEAN_URL}
    )
    (segment,) = installation.spool.journal.list_segments()
    segment.write_text(segment.read_text().replace(CLEAN_URL, SECRET_URL))
    blobproc("run", "-w", 1)
    assert json.loads(blobproc("show", SECRET_URL, "--json").stdout)["captures"][0]["url"] == CLEAN_URL


def test_warc_import_strips_credentials_from_response_and_revisit_urls(installation, tmp_path):
    revisit = warc_builder.build_revisit(
        f"{SECRET_URL}?2", Payload_Digest=f"sha1:{warc_builder.compute_digest(build_minimal_pdf())}"
    )
    run_import(
        installation,
        write_file(
            tmp_path / "a.warc", warc_builder.build_response(SECRET_URL, build_minimal_pdf()) + revisit
        ),
    )
    assert {capture.url for capture in load_captures(installation, build_minimal_pdf())} == {
        CLEAN_URL,
        f"{CLEAN_URL}?2",
    }


def test_adopt_strips_credentials_from_urlmap(installation, blobproc, tmp_path):
    with closing(sqlite3.connect(tmp_path / "map.db")) as urlmap, urlmap:
        urlmap.execute("CREATE TABLE map (url, sha1, timestamp)")
        urlmap.execute(
            "INSERT INTO map VALUES (?, ?, '2020-01-01 00:00:00')",
            [SECRET_URL, compute_sha1(build_minimal_pdf())],
        )
    blobproc("adopt", "--urlmap-file", tmp_path / "map.db")
    assert [capture.url for capture in load_captures(installation, build_minimal_pdf())] == [CLEAN_URL]


def test_cdx_post_writes_no_credentials_to_index_or_access_log(create_installation, tmp_path):
    client = create_client(create_installation({"server.access_log": tmp_path / "access.log"}))
    fields = dict.fromkeys(("url", "redirect", "filename"), SECRET_URL) | {"offset": 1}
    assert client.post("/crawl", content=f"- 2020 {json.dumps(fields)}").status_code == 200
    line = client.get("/crawl", params={"url": SECRET_URL, "output": "json"}).text
    assert line.count(CLEAN_URL) == 3
    assert CLEAN_URL in client.post("/crawl", content=f"bad {SECRET_URL}").text
    assert "hunter2" not in (tmp_path / "access.log").read_text()


def test_tika_tuple_is_serialized_without_credentials():
    fields = {"fetcher": "in", "emitter": "out", "fetchKey": SECRET_URL, "id": SECRET_URL}
    assert "hunter2" not in FetchEmit.model_validate(fields | {"metadata": {"a": [SECRET_URL]}}).to_json()


@pytest.mark.parametrize("source", [SECRET_URL, "s3://bob:hunter2@bucket/a.warc", f"ia:{SECRET_URL}"])
def test_source_with_credentials_is_rejected_without_quoting_the_password(installation, source):
    with pytest.raises(InputError, match="must not contain a user name or password") as error:
        run_import(installation, source)
    assert "hunter2" not in str(error.value)


@pytest.fixture
def loopback_installation(create_installation):
    return create_installation({"imports.allow_private": True, "imports.delay": "0"})


def add_credentials(url):
    return url.replace("://", "://bob:hunter2@")


def require_password(body):
    def handle_request(handler):
        is_authorized = (
            handler.headers["Authorization"] == f"Basic {base64.b64encode(b'bob:hunter2').decode()}"
        )
        handler.send_page(*((200, {}, body) if is_authorized else (401, {}, b"")))

    return handle_request


def test_listed_and_redirected_urls_are_downloaded_with_credentials(loopback_installation, site, tmp_path):
    site_url_with_credentials = add_credentials(site.url)
    site.pages = {
        "/a.pdf": require_password(build_minimal_pdf(1)),
        "/moved": (302, {"Location": f"{site_url_with_credentials}/b.pdf"}, b""),
        "/b.pdf": require_password(build_minimal_pdf(2)),
    }
    url_list = write_file(
        tmp_path / "urls.txt",
        f"{site_url_with_credentials}/a.pdf\n{site.url}/moved\n{site_url_with_credentials}/404\n",
    )
    report = run_import(loopback_installation, url_list)
    assert report.new == 2
    assert [capture.url for capture in load_captures(loopback_installation, build_minimal_pdf(1))] == [
        f"{site.url}/a.pdf"
    ]
    catalog_files = loopback_installation.settings.data_dir.glob("catalog.db*")
    assert b"hunter2" not in b"".join(path.read_bytes() for path in catalog_files)


def test_password_protected_warc_is_copied_despite_keep_pointers(loopback_installation, site, tmp_path):
    warc = warc_builder.build_response(CLEAN_URL, build_minimal_pdf())
    site.pages = {"/a.warc": require_password(warc)}
    line = f"- 2026 {SECRET_URL} application/pdf 200 - - - {len(warc)} 0 {add_credentials(site.url)}/a.warc\n"
    run_import(loopback_installation, write_file(tmp_path / "a.cdx", line), keep_pointers=True)
    (capture,) = load_captures(loopback_installation, build_minimal_pdf())
    assert capture.warc == f"{site.url}/a.warc"
    assert not capture.holds_original
