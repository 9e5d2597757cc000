"""Revision 0003, on rows that were written while credentials were still kept."""

import json
from datetime import UTC, datetime
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from blobproc_assets.catalog import documents, tika_tasks
from blobproc_assets.catalog.schema.base import metadata
from blobproc_assets.catalog.schema.imports import imports
from blobproc_assets.models import Capture, utc_now
from blobproc_assets_tests.support import catalog_factory
from blobproc_assets_tests.web.client import create_client

SECRET_URL, CLEAN_URL = "https://bob:hunter2@example.org/c.pdf", "https://example.org/c.pdf"
PROXY_PREFIX, OTHER_URL = "http://proxy.example/", "https://example.org/@bob"
CRAWL_TIME = datetime(2020, 1, 1, 1, 2, 3, 456, tzinfo=UTC)
SHA1, POINTER_SHA1 = catalog_factory.generate_sha1s(2)


@pytest.fixture(params=["sqlite", "postgresql"])
def upgraded_installation(request, create_installation, monkeypatch):
    flags = {"catalog_url": request.getfixturevalue("postgres_url")} if request.param != "sqlite" else {}
    installation = create_installation(flags)
    catalog_factory.insert_documents(installation, [SHA1, POINTER_SHA1])
    urls = (SECRET_URL, CLEAN_URL, PROXY_PREFIX + SECRET_URL, OTHER_URL)
    with monkeypatch.context() as patch:
        for module in ("models", "cdx.rows", "cdx.keys"):
            patch.setattr(f"blobproc_assets.{module}.strip_credentials", str)
        lines = [f"- 2020 {url} - 200 - - - 1 {offset} a.warc" for offset, url in enumerate(urls)]
        create_client(installation).post("/crawl", content="\n".join(lines)).raise_for_status()
        deleted_line = f"- 2021 {PROXY_PREFIX}{SECRET_URL} - 200 - - - 1 9 a.warc"
        for path in ("/crawl", "/crawl/delete"):
            create_client(installation).post(path, content=deleted_line).raise_for_status()
        tika_tasks.add_tasks(installation.catalog, [json.dumps({"id": SECRET_URL})], 10)
        pointer = Capture(
            "crawl", record_id="1", warc="http://bob:pw@example.org/a.warc", holds_original=True
        )
        with installation.catalog.begin() as connection:
            documents.add_captures(connection, [(SHA1, Capture("crawl", url, CRAWL_TIME)) for url in urls])
            documents.add_captures(connection, [(POINTER_SHA1, pointer)])
            report = {"problems": [{"url": SECRET_URL}]}
            values = {"urls": 0, "updated_at": utc_now(), "cancelled": False, "is_published": False}
            connection.execute(sa.insert(imports).values(id="1", label="crawl", report=report, **values))
    revision = import_module("blobproc_assets.catalog.migrations.versions.0003_strip_url_credentials")
    with (
        installation.catalog.begin() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        revision.upgrade()
    return installation


def query_urls(installation, collection, url="*"):
    return create_client(installation).get(f"/{collection}", params={"url": url, "fl": "url"}).text.split()


def test_captures_are_stripped_merged_and_found_by_the_clean_url(upgraded_installation):
    expected_urls = [PROXY_PREFIX + CLEAN_URL, OTHER_URL, CLEAN_URL]
    with upgraded_installation.catalog.begin() as connection:  # A repeated import must add nothing.
        documents.add_captures(
            connection, [(SHA1, Capture("crawl", url, CRAWL_TIME)) for url in expected_urls]
        )
    assert query_urls(upgraded_installation, "blobproc") == expected_urls
    assert documents.find_by_url(upgraded_installation.catalog, PROXY_PREFIX + CLEAN_URL) == [SHA1]
    assert catalog_factory.read_change_log(upgraded_installation.catalog)[-1].sha1 == SHA1


def test_posted_lines_are_stripped_and_stay_sorted(upgraded_installation):
    assert query_urls(upgraded_installation, "crawl") == [
        PROXY_PREFIX + CLEAN_URL,
        OTHER_URL,
        CLEAN_URL,
        CLEAN_URL,
    ]
    assert query_urls(upgraded_installation, "crawl", PROXY_PREFIX + CLEAN_URL) == [PROXY_PREFIX + CLEAN_URL]


def test_no_table_keeps_the_password(upgraded_installation):
    with upgraded_installation.catalog.connect() as connection:
        for table in metadata.tables.values():
            assert "hunter2" not in str(connection.execute(sa.select(table)).all()), table.name


def test_pointer_still_reaches_its_warc(upgraded_installation):
    (capture,) = documents.load_captures(upgraded_installation.catalog, [POINTER_SHA1])[POINTER_SHA1]
    assert capture.warc == "http://bob:pw@example.org/a.warc"
