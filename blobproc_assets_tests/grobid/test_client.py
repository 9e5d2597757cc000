from contextlib import closing
from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from blobproc_assets.catalog import queue
from blobproc_assets.catalog.counters import get_totals
from blobproc_assets.grobid.attempt import Deferred, send_document
from blobproc_assets.grobid.client import GrobidClient
from blobproc_assets.grobid.host_health import probe_hosts
from blobproc_assets.models import Lane, Status
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets_tests.support import catalog_factory
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.fake_grobid import FakeGrobid


@pytest.mark.parametrize(
    ("exit_code", "is_transient"), [(137, True), (98, True), (4, True), (1, False), (41, False)]
)
def test_converter_exit_code_decides_whether_rejection_is_final(exit_code, is_transient):
    pdf = b"%PDF-1.4"
    with FakeGrobid() as grobid, closing(GrobidClient(grobid.url, GrobidSettings())) as client:
        client.fetch_identity()
        grobid.script(compute_sha1(pdf), f"pdfalto-exit-{exit_code}")
        result = send_document(client, pdf, isolated=False).result
    assert isinstance(result, Deferred) == is_transient
    assert result.status is (Status.PARSE_ERROR if is_transient else Status.BAD_PDF)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_migration_requeues_stored_results_of_killed_converter(create_installation, request, database):
    catalog_url = request.getfixturevalue("postgres_url") if database == "postgres" else ""
    installation = create_installation({"catalog_url": catalog_url})
    sha1s = catalog_factory.generate_sha1s(3)
    for sha1, exit_code in zip(sha1s, (137, 4, 1), strict=True):
        reason = f"[BAD_INPUT_DATA] PDF to XML conversion failed with error code: {exit_code}"
        catalog_factory.insert_documents(installation, [sha1], tei={"status": "bad-pdf", "reason": reason})
    migration = import_module("blobproc_assets.catalog.migrations.versions.0004_requeue_killed_conversions")
    with (
        installation.catalog.begin() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        migration.upgrade()
    assert {row.sha1 for row in queue.peek_queue(installation.catalog, Lane.GROBID, 10)} == set(sha1s[:2])
    totals = get_totals(installation.catalog, "status", "lane")
    assert totals["bad-pdf", "grobid"].documents == 2
    assert totals["bad-pdf", ""].documents == 1


def test_loopback_host_is_reached_without_the_proxy(monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with FakeGrobid() as grobid:
        [report] = probe_hosts(GrobidSettings(host=grobid.url))
    assert report.usable


def test_error_through_a_proxy_names_the_proxy(monkeypatch):
    # The fake server acts as the proxy, and returns 404. The host name is never resolved.
    with FakeGrobid() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//user:hunter2@"))
        monkeypatch.setenv("no_proxy", "")
        [report] = probe_hosts(GrobidSettings(host="grobid.invalid:8070"))
    assert f"proxy {proxy.url}" in report.problem
