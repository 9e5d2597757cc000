"""Writers and leases during a rebuild of the SQLite catalog that outlasts their timeouts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from blobproc_assets.catalog import database, imports, queue
from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.maintenance_lock import hold_maintenance_lock
from blobproc_assets.catalog.queue import Lease
from blobproc_assets.catalog.sqlite_files import open_sqlite_file
from blobproc_assets.errors import CatalogUnavailable
from blobproc_assets.importers.report import ImportReport, ImportState, load_report
from blobproc_assets.models import Lane, Priority, utc_now


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_S", 0.01)
    with closing(Catalog.from_sqlite_file(tmp_path / "catalog.db")) as catalog:
        queue.open_lease(
            catalog, Lease(Lane.LOCAL, Priority.LIVE, "lease", renewed_at=utc_now() - timedelta(hours=1))
        )
        yield catalog


def test_writer_waits_past_its_lock_timeout_during_a_rebuild(catalog, monkeypatch):
    path, timeouts, get_time = catalog.get_sqlite_path(), threading.Semaphore(0), catalog.get_maintenance_time
    monkeypatch.setattr(catalog, "get_maintenance_time", lambda: timeouts.release() or get_time())
    with ThreadPoolExecutor(1) as executor, hold_maintenance_lock(path), open_sqlite_file(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        renewal = executor.submit(queue.renew_lease, catalog, "lease")
        assert all(timeouts.acquire(timeout=30) for _ in range(3))
    assert renewal.result()


def test_writer_times_out_when_the_lock_holder_is_not_a_rebuild(catalog):
    with hold_maintenance_lock(path := catalog.get_sqlite_path()):
        pass
    with open_sqlite_file(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        with pytest.raises(CatalogUnavailable, match="locked"):
            queue.renew_lease(catalog, "lease")


def test_import_is_not_reported_as_interrupted_during_a_rebuild(catalog):
    report = ImportReport(label="crawl", sources=[], updated_at=utc_now() - timedelta(hours=1))
    imports.save_report(catalog, report.model_dump(mode="json"))
    assert load_report(catalog, report.id).state is ImportState.INTERRUPTED
    with hold_maintenance_lock(catalog.get_sqlite_path()):
        assert load_report(catalog, report.id).state is ImportState.RUNNING


def test_lease_does_not_expire_during_a_rebuild_or_directly_after_it(catalog):
    assert queue.list_open_leases(catalog)[0].is_expired(600)
    with hold_maintenance_lock(catalog.get_sqlite_path()):
        assert not queue.list_open_leases(catalog)[0].is_expired(600)
    assert not queue.list_open_leases(catalog)[0].is_expired(600)
