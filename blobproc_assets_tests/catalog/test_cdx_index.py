"""The capture index compared with a dictionary as its model, on both databases."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import documents, takedowns
from blobproc_assets.catalog.cdx_index import builtin_collection, compaction, loader, uploaded_collections
from blobproc_assets.catalog.schema.cdx import capture_keys, cdx_blocks, cdx_runs
from blobproc_assets.cdx import rows, search
from blobproc_assets.cdx.lines import REVISIT_TYPE, CdxLine, format_timestamp
from blobproc_assets.cdx.search import CaptureHistory, MatchType
from blobproc_assets.models import Capture, Priority, Receipt

HELLO = "aaf4c61ddcc5e8a2dabede0f3b482cd9aea9434d"
NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)
POLICY = compaction.MergePolicy(max_inputs=4, blocks_per_step=12, small_merge_rows=200)


@pytest.fixture(params=["sqlite", "postgresql"])
def catalog(request, create_installation, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 300)
    monkeypatch.setattr(loader, "RUN_BYTES", 4000)
    flags = {"catalog_url": request.getfixturevalue("postgres_url")} if request.param == "postgresql" else {}
    return create_installation(flags).catalog


def build_line(key, timestamp="20200101000000", digest="-"):
    return CdxLine(key, timestamp, "http://a.org/", digest=digest, offset="1", filename="a b.warc")


def upload_lines(catalog, added=(), deleted=()):
    deletions = [(rows.to_row(line.urlkey, line)[0], rows.DELETED) for line in deleted]
    loader.load_rows(catalog, "c", [*(rows.to_row(line.urlkey, line) for line in added), *deletions])


def scan_lines(catalog, start=rows.FIRST_POSITION, stop=rows.END_POSITION):
    return list(uploaded_collections.find_collection(catalog, "c").scan(start, stop))


def count_rows(catalog, table):
    with catalog.connect() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_reads_match_the_model_after_each_upload_and_merge_step(catalog):
    rng, model = random.Random(1), {}
    for step in range(40):
        keys = [f"org,a)/{rng.randrange(400):03}" for _ in range(rng.choice((1, 10, 120)))]
        if rng.random() < 0.3:
            upload_lines(catalog, deleted=map(build_line, keys))
            model = {key: value for key, value in model.items() if key not in keys}
        else:
            added_lines = {key: build_line(key, digest=str(step)) for key in keys}
            upload_lines(catalog, added_lines.values())
            model |= added_lines
        for _ in range(rng.randrange(4)):
            compaction.run_merge_step(catalog, "c", POLICY)
        assert scan_lines(catalog) == sorted(model.values())
        start, stop = sorted(f"org,a)/{rng.randrange(400):03}" for _ in range(2))
        expected = sorted(value for key, value in model.items() if start <= key < stop)
        assert scan_lines(catalog, start.encode(), stop.encode()) == expected
    while compaction.run_merge_step(catalog, "c", POLICY):
        pass
    assert scan_lines(catalog) == sorted(model.values())
    stats = uploaded_collections.find_collection(catalog, "c").get_stats()
    assert stats["estimatedRecordCount"] == len(model)
    assert stats["runs"] <= 5


def test_compaction_removes_deleted_lines(catalog):
    lines = [build_line(f"org,a)/{number}") for number in range(30)]
    upload_lines(catalog, lines)
    upload_lines(catalog, deleted=lines)
    upload_lines(catalog, deleted=lines)
    assert not compaction.compact_after_write(catalog, "c", enforce_max_runs=False, policy=POLICY)
    assert count_rows(catalog, cdx_blocks) == 0


def test_concurrent_writers_and_compaction_lose_no_line(catalog):
    def write_lines(writer):
        own_lines = []
        for step in range(6):
            own_lines += (batch := [build_line(f"org,a)/{number}/{step}/{writer}") for number in range(25)])
            upload_lines(catalog, batch)
            compaction.compact_after_write(catalog, "c", enforce_max_runs=True, policy=POLICY)
            assert set(own_lines) <= set(scan_lines(catalog))
        return own_lines

    uploaded_collections.list_names(catalog)
    with ThreadPoolExecutor(3) as threads:
        written_lines = [line for lines in threads.map(write_lines, range(3)) for line in lines]
    assert scan_lines(catalog) == sorted(written_lines)


def test_failed_upload_is_never_visible_and_leaves_no_rows(catalog):
    def yield_rows_then_fail():
        yield from (rows.to_row(f"org,a)/{number}", build_line("")) for number in range(300))
        assert count_rows(catalog, cdx_runs) > 1
        assert scan_lines(catalog) == []
        raise KeyError

    upload_lines(catalog)
    with pytest.raises(KeyError):
        loader.load_rows(catalog, "c", yield_rows_then_fail())
    assert count_rows(catalog, cdx_runs) == count_rows(catalog, cdx_blocks) == 0


def test_long_history_is_read_in_descending_and_closest_order(catalog):
    times = [NOON + timedelta(hours=hours**2) for hours in range(300)]
    lines = [build_line("org,a)/", format_timestamp(time)) for time in times]
    upload_lines(catalog, [*lines, build_line("org,a)/x")])
    history = CaptureHistory(uploaded_collections.find_collection(catalog, "c"), "org,a)/")
    assert list(history.iter_descending()) == lines[::-1]
    between = format_timestamp(times[40] + (times[41] - times[40]) / 2)
    assert list(islice(history.iter_closest(between), 4)) == [lines[41], lines[40], lines[39], lines[42]]


def test_long_keys_with_a_common_prefix_stay_distinct(catalog):
    stem = "org,a)/" + random.Random(1).randbytes(3000).hex()
    upload_lines(catalog, [build_line(stem + "a"), build_line(stem + "b")])
    collection = uploaded_collections.find_collection(catalog, "c")
    for match in (MatchType.EXACT, MatchType.PREFIX):
        assert list(search.find_captures(collection, stem + "a", match)) == [build_line(stem + "a")]


def test_builtin_collection_lists_captures_until_takedown(catalog):
    captures = [
        Capture("upload", "https://www.a.org/A.pdf", NOON, "application/pdf"),
        Capture("crawl", "http://a.org/b", NOON, REVISIT_TYPE, warc="x.warc", warc_offset=0, warc_length=9),
        Capture("files", record_id="no-url.pdf"),
    ]
    others = [
        Receipt(f"{number:040x}", 5, Capture("upload", "http://b.org/", NOON), Priority.LIVE)
        for number in range(210)
    ]
    for _ in range(2):
        documents.register_receipts(
            catalog, [*(Receipt(HELLO, 5, capture, Priority.LIVE) for capture in captures), *others]
        )
    collection = builtin_collection.BuiltinCollection(catalog)
    digest = "VL2MMHO4YXUKFWV63YHTWSBM3GXKSQ2N"
    assert [" ".join(line[:11]) for line in search.find_captures(collection, "org,a)/", MatchType.HOST)] == [
        f"org,a)/a.pdf 20200101120000 https://www.a.org/A.pdf application/pdf 200 {digest} - - - 0 no-warc",
        f"org,a)/b 20200101120000 http://a.org/b warc/revisit - {digest} - - 9 0 x.warc",
    ]
    assert [line.sha1 for line in CaptureHistory(collection, "org,b)/").iter_ascending()] == [
        receipt.sha1 for receipt in others
    ]
    assert collection.get_stats() == {"estimatedRecordCount": 212}

    takedowns.record_takedown(catalog, HELLO, "asked")
    assert list(search.find_captures(collection, "org,a)/", MatchType.HOST)) == []
    assert count_rows(catalog, capture_keys) == 210
