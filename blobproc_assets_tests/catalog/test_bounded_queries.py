import random
from collections import Counter
from datetime import timedelta
from itertools import islice

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import bounded_queries
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.models import Asset, Lane, Priority, Status, utc_now
from blobproc_assets_tests.support import catalog_factory


@pytest.fixture(params=["sqlite", "postgresql"])
def installation(request, create_installation):
    return create_installation(
        {"catalog_url": request.getfixturevalue("postgres_url")} if request.param != "sqlite" else {}
    )


def test_random_samples_reach_every_match(installation):
    random.seed(1)
    failed_sha1s = catalog_factory.insert_documents(
        installation, catalog_factory.generate_sha1s(40), tei={"status": Status.TIMEOUT}
    )
    catalog_factory.insert_documents(installation, catalog_factory.generate_sha1s(160, "good"))
    selection = Selection(Asset.TEI, [Status.TIMEOUT])
    assert sorted(bounded_queries.sample_selection(installation.catalog, selection)) == sorted(failed_sha1s)
    sample_counts = Counter(
        sha1
        for _ in range(30)
        for sha1 in islice(bounded_queries.sample_selection(installation.catalog, selection), 10)
    )
    assert sample_counts.keys() == set(failed_sha1s)
    assert (
        5
        < len(
            list(bounded_queries.sample_selection(installation.catalog, Selection(Asset.PDF), max_scanned=20))
        )
        < 50
    )


def test_oldest_queue_time_spans_priorities_but_excludes_reruns(installation):
    now = utc_now()
    for hours, priority in ((1, Priority.LIVE), (5, Priority.BACKFILL + 1), (9, Priority.RERUN)):
        queue_fields = {"lane": Lane.GROBID, "priority": priority, "queued_at": now - timedelta(hours=hours)}
        catalog_factory.insert_documents(
            installation, catalog_factory.generate_sha1s(1, hours), tei=queue_fields
        )
    assert bounded_queries.get_oldest_queue_time(installation.catalog, Lane.GROBID) == now - timedelta(
        hours=5
    )
    assert bounded_queries.get_oldest_queue_time(installation.catalog, Lane.LOCAL) is None


def test_bounded_queries_use_indexes(create_installation):
    catalog, statements = create_installation().catalog, []
    with catalog.connect() as connection:
        sa.event.listen(
            connection.engine, "before_cursor_execute", lambda *call: statements.append(call[2:4])
        )
    bounded_queries.get_oldest_queue_time(catalog, Lane.LOCAL)
    with catalog.connect() as connection:
        plans = [
            connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all()
            for sql, values in statements[:]
        ]
    assert len(plans) > 3
    assert all("INDEX" in step.detail for plan in plans for step in plan), plans
