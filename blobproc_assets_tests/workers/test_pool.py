import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from blobproc_assets.errors import Outage
from blobproc_assets.workers import pool
from blobproc_assets.workers.pool import Worker
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.cli_runner import wait_until
from blobproc_assets_tests.support.pipeline_driver import (
    finish_documents,
    load_derivative,
    process_documents,
    read_stored,
    receive_document,
)
from blobproc_assets_tests.workers.faulty_worker import ENTRY_POINT, add_fault, list_parsers


@pytest.fixture(autouse=True)
def use_faulty_worker(monkeypatch):
    monkeypatch.setattr(Worker, "entry_point", ENTRY_POINT)


def test_crash_fails_only_one_derivative_of_one_document(installation):
    crashing_sha1, valid_sha1 = process_documents(
        installation, add_fault(samples.build_paper(1), "crash", "thumbnail"), samples.build_paper(2)
    )
    thumbnail = load_derivative(installation, crashing_sha1, "thumbnail")
    assert thumbnail.status == "bad-pdf"
    assert "signal 11" in thumbnail.reason
    assert "in thumbnail on page 1" in thumbnail.reason
    assert samples.TITLE.split()[0].encode() in read_stored(installation, crashing_sha1, "text")
    assert load_derivative(installation, valid_sha1, "thumbnail").status == "success"


def test_crash_caused_by_an_earlier_document_is_retried(installation):
    process_documents(installation, samples.build_paper(1))
    [sha1] = process_documents(installation, add_fault(samples.build_paper(2), "crash", after_documents=1))
    assert load_derivative(installation, sha1, "text").status == "success"


class HangClock:
    """Advances by an hour when a parser hangs, so that no timeout expires in an earlier stage."""

    def __init__(self, marker_file):
        self._marker_file, self._offset_s = marker_file, 0

    def monotonic(self):
        with suppress(FileNotFoundError):
            self._marker_file.unlink()
            self._offset_s += 3600
        return time.monotonic() + self._offset_s


def test_hung_worker_is_killed_at_the_timeout(create_installation, monkeypatch, tmp_path):
    monkeypatch.setenv("BLOBPROC_TEST_LOG", str(marker_file := tmp_path / "hanging"))
    monkeypatch.setattr(pool, "time", HangClock(marker_file))
    installation = create_installation({"timeout": "50m"})
    [sha1] = process_documents(installation, add_fault(samples.build_paper(), "hang"))
    assert load_derivative(installation, sha1, "text").status == "timeout"
    assert "(50m0s) in text" in load_derivative(installation, sha1, "text").reason
    assert read_stored(installation, sha1, "pdf")
    assert not list_parsers()


def test_worker_is_killed_above_max_memory(create_installation):
    installation = create_installation({"limits.max_memory": 300 * 2**20})
    [sha1] = process_documents(installation, add_fault(samples.build_paper(), "bloat"))
    assert load_derivative(installation, sha1, "text").status == "too-large"
    assert "--max-memory" in load_derivative(installation, sha1, "text").reason


def test_parser_exception_is_recorded_as_the_reason(installation):
    [sha1] = process_documents(installation, add_fault(samples.build_paper(), "raise"))
    assert "ZeroDivisionError" in load_derivative(installation, sha1, "text").reason


def test_worker_is_recycled_after_the_document_limit(installation, monkeypatch):
    monkeypatch.setattr(pool, "RECYCLE_AFTER_DOCUMENTS", 2)
    process_documents(installation, samples.build_paper(1))
    [first] = list_parsers()
    process_documents(installation, samples.build_paper(2), samples.build_paper(3))
    [replacement] = list_parsers()
    assert replacement != first


def test_shutdown_cancels_a_slow_parse_and_leaves_it_pending(installation, monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "CANCEL_GRACE_S", 0.1)
    sha1 = receive_document(installation, add_fault(samples.build_paper(), "hang"))
    monkeypatch.setenv("BLOBPROC_TEST_LOG", str(marker_file := tmp_path / "hanging"))
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(finish_documents, installation, sha1)
        try:
            wait_until(marker_file.exists)
        finally:
            installation.stopping.set()
        future.result()
    text = load_derivative(installation, sha1, "text")
    assert text.status == "pending"
    assert text.lane == "local"
    assert text.lease_id is None
    assert not list_parsers()


def test_worker_start_failure_leaves_the_document_pending(installation, monkeypatch):
    monkeypatch.setattr(Worker, "entry_point", "raise SystemExit(3)")
    sha1 = receive_document(installation, samples.build_paper())
    with pytest.raises(Outage, match=r"did not start.*exit code 3"):
        finish_documents(installation, sha1)
    assert load_derivative(installation, sha1, "text").status == "pending"


def test_workers_import_neither_dagster_nor_sqlalchemy(installation, monkeypatch):
    block_imports = "import sys; sys.modules.update(dagster=None, sqlalchemy=None); "
    monkeypatch.setattr(Worker, "entry_point", block_imports + ENTRY_POINT)
    [sha1] = process_documents(installation, samples.build_paper())
    assert load_derivative(installation, sha1, "tei").status == "success"
