import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import change_log, copy_to_postgres, documents, migrations, takedowns
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.schema import core
from blobproc_assets.catalog.schema.imports import imports
from blobproc_assets.models import Asset, Capture, Lane, Priority, Receipt, Status, utc_now
from blobproc_assets_tests.support import catalog_factory

CRAWL_TIME = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture(params=["sqlite", "postgresql"])
def installation(request, create_installation):
    return create_installation(
        {"catalog_url": request.getfixturevalue("postgres_url")} if request.param != "sqlite" else {}
    )


def get_last_cursor(catalog):
    return catalog_factory.read_change_log(catalog)[-1].cursor


def list_changes(catalog, after=0):
    return [change[1:] for change in catalog_factory.read_change_log(catalog, after)]


def put_result(catalog, sha1, asset=Asset.TEI):
    with edit_documents(catalog, [sha1]) as editor:
        editor.put(DerivativeRow(sha1, asset, Status.SUCCESS))


def test_regenerated_derivative_replaces_its_earlier_change(installation):
    [sha1] = catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(1))
    cursor = get_last_cursor(installation.catalog)
    for _ in range(3):
        put_result(installation.catalog, sha1)
    assert list_changes(installation.catalog, cursor) == [(sha1, "tei", False)]
    assert len(list_changes(installation.catalog)) == len(Asset)


def test_queueing_is_not_a_change(installation):
    [sha1] = catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(1))
    cursor = get_last_cursor(installation.catalog)
    with edit_documents(installation.catalog, [sha1]) as editor:
        editor.put(editor.documents[sha1].get_derivative(Asset.TEI).to_queued(Lane.LOCAL, Priority.RERUN))
    assert list_changes(installation.catalog, cursor) == []


def test_capture_is_a_change_only_when_new(installation):
    [sha1] = catalog_factory.generate_sha1s(1)
    receipt = Receipt(sha1, 10, Capture("crawl", "https://example.org/a.pdf", CRAWL_TIME), Priority.LIVE)
    documents.register_receipts(installation.catalog, [receipt])
    assert list_changes(installation.catalog) == [(sha1, "captures", False)]
    cursor = get_last_cursor(installation.catalog)
    documents.register_receipts(installation.catalog, [receipt])
    assert list_changes(installation.catalog, cursor) == []


def test_takedown_logs_every_asset_as_deleted(installation):
    [sha1] = catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(1))
    cursor = get_last_cursor(installation.catalog)
    takedowns.record_takedown(installation.catalog, sha1, "court order")
    assert set(list_changes(installation.catalog, cursor)) == {(sha1, asset, True) for asset in Asset}


def test_takedown_of_unknown_document_is_logged(installation):
    [sha1] = catalog_factory.generate_sha1s(1)
    takedowns.record_takedown(installation.catalog, sha1, "court order")
    assert list_changes(installation.catalog) == [(sha1, "pdf", True)]


def test_move_to_postgres_keeps_cursors(create_installation, postgres_url):
    source, target = create_installation(), create_installation({"catalog_url": postgres_url})
    [sha1] = catalog_factory.insert_documents(source, catalog_factory.generate_sha1s(1))
    with closing(Catalog.from_postgres_url(postgres_url)) as catalog:
        copy_to_postgres.copy_catalog(source.catalog, catalog)
    assert catalog_factory.read_change_log(target.catalog) == catalog_factory.read_change_log(source.catalog)
    put_result(target.catalog, sha1)
    assert list_changes(target.catalog, get_last_cursor(source.catalog)) == [(sha1, "tei", False)]


def test_rolled_back_transaction_logs_nothing(installation):
    first, second = catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(2))
    cursor = get_last_cursor(installation.catalog)
    with pytest.raises(InterruptedError), installation.catalog.begin() as connection:
        change_log.record_updates(connection, [(first, Asset.TEXT)])
        raise InterruptedError
    put_result(installation.catalog, second)
    assert list_changes(installation.catalog, cursor) == [(second, "tei", False)]


def test_reader_misses_nothing_under_concurrent_writers(installation):
    catalog = installation.catalog
    sha1s = catalog_factory.generate_sha1s(120)
    documents.register_receipts(
        catalog, [Receipt(sha1, 10, Capture("files"), Priority.LIVE) for sha1 in sha1s]
    )

    def write_change(sha1):
        with catalog.begin() as connection:
            change_log.record_updates(connection, [(sha1, Asset.TEI)])
            # Vary the time between the assignment of a cursor and the commit.
            sa.event.listen(connection, "commit", lambda _: threading.Event().wait(int(sha1[0], 16) / 2000))

    received_sha1s, cursor, is_finished = [], 0, False
    with ThreadPoolExecutor(6) as executor:
        futures = [executor.submit(write_change, sha1) for sha1 in sha1s]
        while not is_finished:
            is_finished = all(future.done() for future in futures)
            for change in catalog_factory.read_change_log(catalog, cursor):
                received_sha1s.append(change.sha1)
                cursor = change.cursor
    assert sorted(received_sha1s) == sorted(sha1s)


def test_wait_for_commits_blocks_while_a_cursor_is_uncommitted(installation):
    catalog, [sha1] = installation.catalog, catalog_factory.generate_sha1s(1)

    def wait_and_list_changes():
        change_log.wait_for_commits(catalog)
        return list_changes(catalog)

    def start_reader(_):
        futures.append(executor.submit(wait_and_list_changes))
        with pytest.raises(TimeoutError):
            futures[0].result(timeout=0.2)

    futures = []
    with ThreadPoolExecutor(1) as executor, catalog.begin() as connection:
        change_log.record_updates(connection, [(sha1, Asset.TEI)])
        sa.event.listen(connection, "commit", start_reader)
    assert futures[0].result() == [(sha1, "tei", False)]


def test_migration_orders_existing_rows_by_time(installation, create_installation, monkeypatch):
    kept_sha1, forgotten_sha1 = catalog_factory.generate_sha1s(2)
    start_time = utc_now() - timedelta(days=10)
    day = [start_time + timedelta(days=count) for count in range(5)]
    text = DerivativeRow(kept_sha1, Asset.TEXT, Status.SUCCESS, updated_at=day[1])
    capture = dict.fromkeys(("url", "declared_type", "record_id", "warc"), "") | {
        "sha1": kept_sha1,
        "source": "crawl",
        "truncated": False,
        "holds_original": False,
    }
    rows_by_table = {
        core.documents: [Document(kept_sha1, 10, "files", day[0]).to_row()],
        core.derivatives: [
            row.to_row()
            for row in (text, replace(text, asset=Asset.TEI), DerivativeRow(kept_sha1, Asset.THUMBNAIL))
        ],
        core.captures: [
            capture | {"identity": 1, "captured_at": CRAWL_TIME},
            capture | {"identity": 2, "captured_at": datetime(2999, 1, 1, tzinfo=UTC)},
        ],
        core.tombstones: [{"sha1": forgotten_sha1, "reason": "", "forgotten_at": day[2]}],
        imports: [
            {"id": "1", "label": "crawl", "urls": 0, "report": {}, "updated_at": day[3]}
            | {"cancelled": False, "is_published": True}
        ],
    }
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "HEAD", "0001")
        with installation.catalog.connect() as connection:
            for table, rows in rows_by_table.items():
                connection.execute(sa.insert(table), rows)
            connection.commit()
    upgraded = create_installation({"catalog_url": installation.settings.catalog_url.get_secret_value()})
    assert catalog_factory.read_change_log(upgraded.catalog) == [
        (change_log.to_cursor(day[1]), kept_sha1, "tei", False),
        (change_log.to_cursor(day[1]) + 1, kept_sha1, "text", False),
        (change_log.to_cursor(day[2]), forgotten_sha1, "pdf", True),
        (change_log.to_cursor(day[3]), kept_sha1, "captures", False),
    ]
