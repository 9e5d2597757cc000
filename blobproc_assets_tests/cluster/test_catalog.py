"""The catalog on PostgreSQL: many writers, outages, and the move from SQLite."""

import random
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import copy_to_postgres, derivatives, documents, queue
from blobproc_assets.catalog.counters import count_by_asset
from blobproc_assets.catalog.location import get_moved_marker_path
from blobproc_assets.catalog.shared_state import StateNamespace
from blobproc_assets.documents import takedown
from blobproc_assets.errors import BlobprocError, CatalogUnavailable, InputError, SettingError
from blobproc_assets.grobid.pool import GrobidPool
from blobproc_assets.ingest import registration
from blobproc_assets.models import Asset, Capture, Lane, Priority, Receipt, Status
from blobproc_assets.monitoring import doctor, reports
from blobproc_assets.pipeline import lane_state
from blobproc_assets.pipeline.grobid_state import CatalogSharedState
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.fake_grobid import FakeGrobid
from blobproc_assets_tests.support.postgres import PASSWORD, Postgres

TEST_STATE = StateNamespace("test", object)


def test_concurrent_writers_process_each_row_once_without_deadlock(create_installation, postgres_url):
    sha1s = [compute_sha1(b"%d" % number) for number in range(60)]
    catalogs = [create_installation({"catalog_url": postgres_url}).catalog for _ in range(6)]

    def run_writer(number):
        catalog, rng, processed_keys = catalogs[number], random.Random(number), []
        for batch_sha1s in (*(rng.sample(sha1s, 15) for _ in range(4)), sha1s):
            documents.register_receipts(
                catalog,
                [Receipt(sha1, 1, Capture("upload", f"u/{sha1}"), Priority.LIVE) for sha1 in batch_sha1s],
            )
            lease = queue.open_lease(catalog, queue.Lease(Lane.LOCAL, Priority.LIVE))
            assets_by_sha1 = queue.claim_documents(catalog, lease, batch_sha1s)
            with derivatives.edit_documents(catalog, assets_by_sha1) as editor:
                for document in editor.documents.values():
                    for row in document.get_leased_derivatives(lease.id).values():
                        editor.put(replace(row.to_unqueued(), status=Status.SUCCESS, key="key"))
                        processed_keys.append((row.sha1, row.asset))
            queue.release_lease(catalog, lease.id)
        return processed_keys

    with ThreadPoolExecutor(len(catalogs)) as executor:
        processed_counts = Counter(
            key for keys in executor.map(run_writer, range(len(catalogs))) for key in keys
        )
    assert processed_counts == {(sha1, asset): 1 for sha1 in sha1s for asset in Asset}
    assert count_by_asset(catalogs[0], "status") == {asset: {"success": 60} for asset in Asset}


def test_url_with_nul_character_is_registered(create_installation, postgres_url):
    installation = create_installation({"catalog_url": postgres_url})
    sha1 = pipeline_driver.receive_document(installation, b"one", url="https://example.org/\0")
    assert documents.find_by_url(installation.catalog, "https://example.org/\0") == [sha1]


def test_catalog_raises_outage_while_postgres_is_stopped(create_installation):
    with Postgres() as server:
        catalog = create_installation({"catalog_url": server.get_url()}).catalog
        TEST_STATE.save(catalog, "name", 1)
        server.stop()
        with pytest.raises(CatalogUnavailable) as outage:
            TEST_STATE.load_all(catalog)
        assert PASSWORD not in str(outage.value)
        server.start()
        assert TEST_STATE.load_all(catalog) == {"name": 1}


@pytest.mark.parametrize(
    ("key", "url"),
    [
        ("catalog_url", "postgresql://me:a@secret@127.0.0.1/db"),
        ("catalog_url", "mysql://me:secret@127.0.0.1/db"),
        ("cluster.broker_url", "redis://:secret/a@127.0.0.1"),
        ("cluster.broker_url", "amqp://me:secret@127.0.0.1"),
    ],
)
def test_invalid_url_is_rejected_without_its_password(create_installation, key, url):
    with pytest.raises(SettingError) as error_info:
        create_installation({key: url}).catalog.close()
    assert "secret" not in str(error_info.value)


@pytest.fixture
def populated_installation(installation):
    pipeline_driver.receive_document(installation, samples.build_paper(), url="https://example.org/päper")
    pipeline_driver.process_documents(installation, samples.build_paper(), samples.build_truncated_pdf())
    pipeline_driver.receive_document(installation, samples.build_paper(1), url="https://example.org/\0")
    takedown.forget_document(installation, "f" * 40, "asked to")
    lane_state.pause_lane(installation.catalog, "ocr")
    return installation


def test_move_catalog_copies_every_table_idempotently(
    populated_installation, create_installation, blobproc, postgres_url, tmp_path
):
    postgres_installation = create_installation({"catalog_url": postgres_url})
    dry_run_report = blobproc.run_json("move-catalog", "--catalog-url", postgres_url, "--dry-run")
    assert reports.get_status(postgres_installation)["documents"] == 0
    assert blobproc.run_json("move-catalog", "--catalog-url", postgres_url) == dry_run_report
    with populated_installation.catalog.connect() as connection:
        table_names = sa.inspect(connection).get_table_names()
    assert set(dry_run_report["rows"]) == {
        name for name in table_names if not name.startswith(("catalog_version", "search_index"))
    }
    assert reports.get_status(postgres_installation) == reports.get_status(populated_installation)
    paper_sha1 = compute_sha1(samples.build_paper())
    assert reports.describe_document(postgres_installation, paper_sha1) == reports.describe_document(
        populated_installation, paper_sha1
    )

    later_sha1 = pipeline_driver.receive_document(postgres_installation, b"came after the move")
    assert copy_to_postgres.copy_catalog(
        populated_installation.catalog, postgres_installation.catalog
    ).is_already_copied
    assert derivatives.load_document(postgres_installation.catalog, later_sha1)
    for command in (["pause"], ["export", "-o", tmp_path / "out"]):
        process = subprocess.run(
            blobproc.build_command(*command), capture_output=True, text=True, check=False
        )
        assert process.returncode == 1
        assert "was moved" in process.stderr
    get_moved_marker_path(populated_installation.settings).unlink()
    pipeline_driver.receive_document(populated_installation, b"came to the old catalog")
    with pytest.raises(InputError, match="older copy"):
        copy_to_postgres.copy_catalog(populated_installation.catalog, postgres_installation.catalog)


def test_empty_postgres_catalog_rejects_writes_until_move_catalog(
    installation, create_installation, blobproc, postgres_url
):
    pipeline_driver.receive_document(installation, b"one")
    postgres_installation = create_installation({"catalog_url": postgres_url})
    with pytest.raises(CatalogUnavailable, match="move-catalog"):
        pipeline_driver.receive_document(postgres_installation, b"two")
    blobproc("move-catalog", "--catalog-url", postgres_url)
    registration.register_receipts(postgres_installation)
    assert reports.get_status(postgres_installation)["documents"] == 2


def test_doctor_reports_unreachable_redis_without_its_password(create_installation):
    installation = create_installation(
        {"cluster.broker_url": f"redis://:hunter2@127.0.0.1:{find_free_port()}/0"}
    )
    [result] = (result for result in doctor.run_diagnostics(installation) if result.name == "redis")
    assert result.status == "failure"
    assert "hunter2" not in result.detail


def test_copy_is_rolled_back_when_verification_fails(
    installation, create_installation, postgres, postgres_url, tmp_path
):
    pipeline_driver.receive_document(installation, b"one")
    postgres_installation = create_installation({"catalog_url": postgres_url, "data_dir": tmp_path / "other"})
    reports.get_status(postgres_installation)
    postgres.execute("CREATE RULE lose AS ON INSERT TO tallies DO INSTEAD NOTHING", postgres_url)
    with pytest.raises(BlobprocError, match="tallies"):
        copy_to_postgres.copy_catalog(installation.catalog, postgres_installation.catalog)
    assert derivatives.load_document(postgres_installation.catalog, compute_sha1(b"one")) is None


def test_grobid_request_limit_applies_across_workers(create_installation, postgres_url):
    with FakeGrobid(capacity=50, delay_s=0.1) as grobid:
        settings = GrobidSettings(host=grobid.url, max_requests=4)

        def run_worker(number):
            shared_state = CatalogSharedState(create_installation({"catalog_url": postgres_url}).catalog)
            jobs = ((index, b"%%PDF-1.4 %d %d" % (number, index)) for index in range(20))
            with GrobidPool(settings, shared_state, Priority.LIVE) as pool:
                return [result.status for _, result in pool.process(jobs, threading.Event())]

        with ThreadPoolExecutor(3) as executor:
            assert list(executor.map(run_worker, range(3))) == [[Status.SUCCESS] * 20] * 3
    assert grobid.peak_requests <= 4
