"""The catalog's queries, on SQLite and on PostgreSQL."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import Field

from blobproc_assets.catalog import derivatives, documents, queue, schema, takedowns
from blobproc_assets.catalog.counters import get_totals
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.queue import Lease, Scope
from blobproc_assets.catalog.schema import core
from blobproc_assets.catalog.schema.base import metadata
from blobproc_assets.catalog.schema.search import FULL_TEXT_INDEX
from blobproc_assets.catalog.selection import Selection, count_selection, iter_selection
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.errors import BlobprocError, CatalogUnavailable
from blobproc_assets.models import Asset, Capture, Lane, Priority, Receipt, Status, utc_now
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import find_free_port

TEST_STATE = StateNamespace("test", object)


@pytest.fixture(params=["sqlite", "postgresql"])
def open_catalog(request, tmp_path):
    if request.param == "sqlite":
        return partial(Catalog.from_sqlite_file, tmp_path / "catalog.db")
    return partial(Catalog.from_postgres_url, request.getfixturevalue("postgres_url"))


@pytest.fixture
def catalog(open_catalog):
    catalog = open_catalog()
    yield catalog
    catalog.close()


def build_receipt(number, url="", priority=Priority.LIVE, source="upload", **capture):
    return Receipt(compute_sha1(b"%d" % number), 100, Capture(source, url, **capture), priority)


def register_documents(catalog, numbers, **options):
    receipts = [build_receipt(number, **options) for number in numbers]
    documents.register_receipts(catalog, receipts)
    return [receipt.sha1 for receipt in receipts]


def put_results(catalog, sha1s, asset, status=Status.SUCCESS, producer="tool/1"):
    with derivatives.edit_documents(catalog, sha1s) as editor:
        for document in editor.documents.values():
            editor.put(
                replace(
                    document.get_derivative(asset).to_unqueued(),
                    status=status,
                    key="key",
                    producer=producer,
                    producer_version=producer,
                )
            )


def open_lease(catalog):
    return queue.open_lease(catalog, Lease(Lane.LOCAL, Priority.LIVE))


def peek_sha1s(catalog, limit=100, scope=queue.FULL_SCOPE):
    return [document.sha1 for document in queue.peek_queue(catalog, Lane.LOCAL, limit, scope)]


def test_duplicate_records_each_url_once(catalog):
    receipts = [build_receipt(1, "http://a.example/x"), build_receipt(1, "http://b.example/" + "long" * 2000)]
    for _ in range(2):
        documents.register_receipts(catalog, receipts)
    sha1 = receipts[0].sha1
    assert documents.load_captures(catalog, [sha1])[sha1] == [receipt.capture for receipt in receipts]
    assert documents.find_by_url(catalog, receipts[1].capture.url) == [sha1]


def test_finished_document_is_not_queued_again(catalog):
    [sha1] = register_documents(catalog, [1])
    for asset in Asset:
        put_results(catalog, [sha1], asset)
    assert documents.register_receipts(catalog, [build_receipt(1)]) == {sha1}
    assert peek_sha1s(catalog) == []


def test_live_uploads_precede_a_backfill(catalog):
    backfill = register_documents(catalog, range(5), priority=Priority.BACKFILL)
    live = register_documents(catalog, [5, 3])
    assert set(peek_sha1s(catalog, 2)) == set(live)
    assert len(peek_sha1s(catalog)) == len({*backfill, *live})


def test_concurrent_claims_are_disjoint(catalog):
    sha1s = register_documents(catalog, range(200))
    with ThreadPoolExecutor(4) as threads:
        claims = list(
            threads.map(
                lambda index: queue.claim_documents(catalog, open_lease(catalog), sha1s[index * 20 :]),
                range(4),
            )
        )
    assert Counter(sha1 for claim in claims for sha1 in claim) == Counter(sha1s)


def test_released_lease_returns_its_rows_to_the_queue(catalog):
    sha1s, lease = register_documents(catalog, range(3)), open_lease(catalog)
    assert queue.claim_documents(catalog, lease, sha1s, Scope([Asset.TEXT])) == {
        sha1: {Asset.TEXT} for sha1 in sha1s
    }
    assert peek_sha1s(catalog, scope=Scope([Asset.TEXT])) == []
    assert queue.has_work(catalog, [Lane.LOCAL], Scope([Asset.TEXT]))
    queue.release_lease(catalog, lease.id)
    assert set(peek_sha1s(catalog, scope=Scope([Asset.TEXT]))) == set(sha1s)
    assert not queue.renew_lease(catalog, lease.id)
    assert queue.claim_documents(catalog, lease, sha1s) == {}


def test_lease_is_acquired_only_once(catalog):
    lease = open_lease(catalog)
    assert queue.acquire_lease(catalog, lease.id, "first").run_id == "first"
    assert queue.acquire_lease(catalog, lease.id, "second") is None


def test_lease_expires_after_timeout_or_process_exit():
    exited_process = subprocess.Popen([sys.executable, "-c", ""])
    exited_process.wait()
    recent_lease = Lease(Lane.LOCAL, 0, machine="another", pid=exited_process.pid)
    assert not recent_lease.is_expired(45)
    assert replace(recent_lease, renewed_at=utc_now() - timedelta(seconds=46)).is_expired(45)
    assert replace(recent_lease, machine=queue.get_machine_id()).is_expired(45)


def test_deferred_row_cannot_be_claimed(catalog):
    [sha1] = register_documents(catalog, [1])
    with derivatives.edit_documents(catalog, [sha1]) as editor:
        editor.put(
            replace(
                editor.documents[sha1].get_derivative(Asset.TEI), not_before=utc_now() + timedelta(minutes=1)
            )
        )
    assert peek_sha1s(catalog, scope=Scope([Asset.TEI])) == []
    assert queue.claim_documents(catalog, open_lease(catalog), [sha1], Scope([Asset.TEI])) == {}


def test_counters_match_row_counts_after_concurrent_changes(catalog):
    def change_documents(index):
        sha1s = register_documents(catalog, range(index * 10, index * 10 + 40), source=f"source-{index % 2}")
        put_results(
            catalog, sha1s[::2], Asset.TEXT, [Status.SUCCESS, Status.TIMEOUT][index % 2], f"tool/{index}"
        )
        takedowns.record_takedown(catalog, sha1s[0], "")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(change_documents, range(8)))
    groups = core.derivatives.c["asset", "status", "producer"]
    with catalog.connect() as connection:
        expected_counts = Counter(map(tuple, connection.execute(sa.select(*groups))))
    assert {
        key: total.documents for key, total in get_totals(catalog, "asset", "status", "producer").items()
    } == expected_counts


def test_tombstoned_document_is_not_registered_again(catalog):
    [sha1] = register_documents(catalog, [1], url="http://example.org/a")
    takedowns.record_takedown(catalog, sha1, "takedown")
    assert documents.register_receipts(catalog, [build_receipt(1, "http://example.org/a")]) == {sha1}
    assert derivatives.load_document(catalog, sha1) is None
    assert documents.find_by_url(catalog, "http://example.org/a") == []


def test_selection_count_matches_its_rows(catalog):
    start_date = utc_now().date()
    old, new = (
        register_documents(catalog, range(30), source="crawl"),
        register_documents(catalog, range(30, 50)),
    )
    put_results(catalog, old, Asset.TEI, producer="grobid/0.8.1 raw")
    put_results(catalog, new, Asset.TEI, producer="grobid/0.8.10")
    today = utc_now().date()
    for filters, expected in [
        ({"version": "0.8.1"}, old),
        ({"version": "grobid"}, old + new),
        ({"version": "0.8._"}, []),
        ({"source": "crawl", "since": start_date, "until": today}, old),
        ({"since": today + timedelta(days=1)}, []),
        ({"excluded_producer_versions": ["grobid/0.8.10"]}, old),
        ({"sha1s": new[:3]}, new[:3]),
        ({"shards": ("40", "7f")}, [sha1 for sha1 in old + new if sha1[0] in "4567"]),
    ]:
        selection = Selection(Asset.TEI, **filters)
        assert list(iter_selection(catalog, selection, documents_per_query=7)) == sorted(expected), filters
        assert count_selection(catalog, selection).original_bytes == 100 * len(expected), filters


def test_shared_state_is_overwritten_and_expires(catalog):
    for value in (1, {"a": [2]}):
        TEST_STATE.save(catalog, "name", value)
    assert TEST_STATE.load_all(catalog) == {"name": {"a": [2]}}
    assert TEST_STATE.load_all(catalog, max_age_s=0) == {}


def test_typed_state_is_stored_as_json_under_its_aliases(catalog):
    @dataclass
    class SampleState:
        delay_s: Annotated[float, Field(alias="rest_s")]

    namespace = StateNamespace("test", SampleState)
    namespace.save(catalog, "name", SampleState(5))
    assert namespace.load(catalog, "name") == SampleState(5)
    assert namespace.load(catalog, "other") is None
    assert TEST_STATE.load(catalog, "name") == {"rest_s": 5}


def test_clearing_a_namespace_keeps_other_namespaces(catalog):
    other = StateNamespace("other", int)
    for namespace in (TEST_STATE, other):
        namespace.save(catalog, "name", 1)
    other.clear(catalog)
    assert other.load_all(catalog) == {}
    assert TEST_STATE.load_all(catalog) == {"name": 1}


def test_catalog_of_a_later_release_is_refused(catalog, open_catalog):
    with catalog.begin() as connection:
        connection.execute(sa.text("UPDATE catalog_version SET version_num = '9999'"))
    with pytest.raises(BlobprocError, match="a newer blobproc"):
        TEST_STATE.load_all(open_catalog())


def test_unreachable_database_raises_without_the_password():
    catalog = Catalog.from_postgres_url(f"postgresql://user:hunter2@127.0.0.1:{find_free_port()}/blobproc")
    with pytest.raises(CatalogUnavailable, match="is unavailable") as error_info:
        TEST_STATE.load_all(catalog)
    assert "hunter2" not in str(error_info.value)


def test_queue_queries_use_indexes(tmp_path):
    """A table scan would make sensor ticks slower as the backlog grows."""
    catalog = Catalog.from_sqlite_file(tmp_path / "catalog.db")
    sha1s, lease, statements = register_documents(catalog, range(3)), open_lease(catalog), []
    with catalog.connect() as connection:
        sa.event.listen(
            connection.engine, "before_cursor_execute", lambda *call: statements.append(call[2:4])
        )
    peek_sha1s(catalog)
    queue.has_work(catalog, [Lane.LOCAL], Scope())
    queue.claim_documents(catalog, lease, sha1s)
    queue.list_leased(catalog, lease.id)
    queue.list_queued_reruns(catalog, Asset.TEI)
    queue.release_lease(catalog, lease.id)
    with catalog.connect() as connection:
        plans = [
            connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all()
            for sql, values in statements[:]
        ]
    steps = [step.detail for plan in plans for step in plan if " derivatives" in step.detail]
    assert steps
    assert all("USING" in step for step in steps), steps


def test_migrations_build_the_declared_schema(catalog):
    for module in iter_modules(schema.__path__):
        import_module(f"{schema.__name__}.{module.name}")
    with catalog.connect() as connection:
        options = {
            "version_table": "catalog_version",
            "include_name": lambda name, *_: not (name or "").startswith(FULL_TEXT_INDEX),
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []
