import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.errors import SpoolUnavailable
from blobproc_assets.ingest.spool_writer import SpoolWriter, ingest_stream
from blobproc_assets.models import Capture, Priority, Receipt
from blobproc_assets.spool.files import Spool
from blobproc_assets.spool.journal import Journal
from blobproc_assets_tests.support.cli_runner import compute_sha1


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "spool")


def ingest_upload(spool, data, url=""):
    return ingest_stream(spool, [data], Capture("upload", url), Priority.LIVE)


def drain_journal(journal):
    receipts = []
    for segment in journal.list_segments():
        journal.consume_segment(segment, receipts.extend)
    return receipts


def test_path_and_mode_match_the_go_blobproc(spool):
    ingest_upload(spool, b"hello")
    path = spool.root / "aa/f4/c61ddcc5e8a2dabede0f3b482cd9aea9434d"
    assert path.read_bytes() == b"hello"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_commit_fsyncs_the_file_its_directories_and_the_receipt(spool, monkeypatch):
    synced_inodes = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_inodes.add(os.fstat(descriptor).st_ino))
    path = spool.get_path(ingest_upload(spool, b"hello").sha1)
    [segment] = spool.journal.list_segments()
    assert {
        synced_path.stat().st_ino for synced_path in (path, *path.parents[:3], segment, segment.parent)
    } <= synced_inodes


def test_uncommitted_document_is_invisible_and_deleted(spool):
    with SpoolWriter(spool) as writer:
        writer.write([b"half"])
        assert not list(spool.walk())
    assert not [path for path in spool.root.rglob("*") if path.is_file()]


def test_only_unlocked_partial_files_are_removed(spool):
    abandoned_file, open_file = spool.open_partial(), spool.open_partial()
    abandoned_file.close()
    for file in (abandoned_file, open_file):
        os.utime(file.name, (0, 0))
    spool.remove_stale_partials()
    assert not Path(abandoned_file.name).exists()
    assert Path(open_file.name).exists()
    open_file.close()


def test_unwritable_spool_raises_an_outage(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SpoolUnavailable, match="cannot write to the spool"):
        ingest_upload(Spool(tmp_path / "file"), b"hello")


def test_discard_removes_empty_shard_directories(spool):
    spool.discard(ingest_upload(spool, b"hello").sha1)
    assert [path.name for path in spool.root.iterdir()] == [".blobproc"]


def test_walk_resumes_after_any_name(spool):
    for number in range(40):
        ingest_upload(spool, b"%d" % number)
    names = [file.name for file in spool.walk()]
    assert names == sorted(names)
    assert all(
        [file.name for file in spool.walk(name)] == names[index + 1 :] for index, name in enumerate(names)
    )


def test_receipts_stay_when_the_catalog_fails(spool):
    receipt = ingest_upload(spool, b"hello", "http://example.org/a")
    with pytest.raises(ZeroDivisionError):
        spool.journal.consume_segment(spool.journal.list_segments()[0], lambda _: 1 / 0)
    assert drain_journal(spool.journal) == [receipt]


def test_upload_does_not_wait_for_a_slow_catalog(spool):
    ingest_upload(spool, b"first")
    spool.journal.consume_segment(spool.journal.list_segments()[0], lambda _: ingest_upload(spool, b"second"))
    assert [receipt.sha1 for receipt in drain_journal(spool.journal)] == [compute_sha1(b"second")]


def test_truncated_line_loses_no_other_receipt(spool):
    first = ingest_upload(spool, b"first")
    with spool.journal.list_segments()[0].open("ab") as segment:
        segment.write(b'\n{"sha1": "ab')
    second = ingest_upload(spool, b"second")
    assert drain_journal(spool.journal) == [first, second]


def test_concurrent_reader_gets_each_receipt_exactly_once(spool):
    receipts, writers_finished = [], threading.Event()

    def drain_until_finished():
        while not writers_finished.is_set():
            receipts.extend(drain_journal(spool.journal))

    with ThreadPoolExecutor(5) as threads:
        reader = threads.submit(drain_until_finished)
        list(
            threads.map(
                lambda number: ingest_upload(spool, b"same", f"http://example.org/{number}"), range(300)
            )
        )
        writers_finished.set()
        reader.result()
    urls = [receipt.capture.url for receipt in receipts + drain_journal(spool.journal)]
    assert sorted(urls) == sorted(f"http://example.org/{number}" for number in range(300))


@given(url=st.text(), record_id=st.text())
def test_receipt_round_trips_through_the_journal(tmp_path_factory, url, record_id):
    journal = Journal(tmp_path_factory.mktemp("journal"))
    receipt = Receipt("a" * 40, 1, Capture("upload", url, record_id=record_id), Priority.BACKFILL)
    journal.append([receipt])
    assert drain_journal(journal) == [receipt]
