import errno
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest

from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.errors import WorkersUnavailable
from blobproc_assets.models import Asset, Status
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets.workers.forked_call import call_with_limits
from blobproc_assets.workers.memory_budget import IDLE, MemoryBudget
from blobproc_assets.workers.pool import Worker, WorkerPool
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.workers.faulty_worker import ENTRY_POINT, add_fault, list_parsers

MIB = 2**20


@pytest.fixture(autouse=True)
def isolate_budget(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(Worker, "entry_point", ENTRY_POINT)


@pytest.fixture
def create_pool():
    """Each pool stands for a separate run: pools share nothing but the budget's directory."""
    with ExitStack() as stack:
        yield lambda **limits: stack.enter_context(closing(WorkerPool(2, 0, LimitSettings(**limits))))


def derive_text(pool, data):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(data)
        request = DeriveRequest(frozenset({Asset.TEXT}), LimitSettings())
        return pool.derive(file, request, 60, threading.Event())[0][Asset.TEXT]


def test_capacity_counts_only_older_documents_that_fit():
    budget = MemoryBudget(100)
    for arrived_at, size in [(1, 60), (2, 50), (4, 30), (IDLE, 90)]:
        budget.create_record().publish(arrived_at, size)
    assert budget.has_capacity(0, 100)
    assert not budget.has_capacity(2, 50)
    assert budget.has_capacity(3, 40)
    assert not budget.has_capacity(5, 11)


def test_full_temporary_disk_is_an_outage(monkeypatch):
    def raise_disk_full(**options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "mkstemp", raise_disk_full)
    with pytest.raises(WorkersUnavailable, match="set TMPDIR"):
        MemoryBudget(100).create_record()


def test_usage_of_another_process_counts_until_it_is_killed(tmp_path):
    script = (
        "from blobproc_assets.workers.memory_budget import MemoryBudget; import sys, tempfile;"
        "tempfile.tempdir = sys.argv[1]; MemoryBudget(100).create_record().publish(1, 100); input('\\n')"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert not MemoryBudget(100).has_capacity(2, 1)
        process.kill()
    assert MemoryBudget(100).has_capacity(2, 100)


def test_documents_that_exceed_the_total_together_are_parsed_sequentially(create_pool, tmp_path, monkeypatch):
    monkeypatch.setenv("BLOBPROC_TEST_LOG", str(log := tmp_path / "concurrency"))
    pools = [create_pool(total_memory=600 * MIB) for _ in range(3)]
    with ThreadPoolExecutor() as executor:
        texts = list(executor.map(derive_text, pools, [add_fault(samples.build_paper(), "hold")] * 3))
    assert [text.status for text in texts] == [Status.SUCCESS] * 3
    assert set(log.read_text().split()) == {"0"}  # A parser that is preempted after logging logs again.


def test_document_above_the_total_is_too_large(create_pool):
    text = derive_text(create_pool(total_memory=300 * MIB), add_fault(samples.build_paper(), "bloat"))
    assert text.status is Status.TOO_LARGE
    assert f"--total-memory ({300 * MIB} bytes)" in text.reason


def test_idle_parser_exits_when_another_run_needs_its_memory(create_pool):
    derive_text(create_pool(total_memory=300 * MIB), samples.build_paper())
    [parser] = list_parsers()
    MemoryBudget(300 * MIB).create_record().publish(1, 290 * MIB)
    parser.wait(timeout=30)
    assert not list_parsers()


def test_file_above_max_file_size_starts_no_parser(create_pool):
    text = derive_text(create_pool(max_file_size=10), samples.build_paper())
    assert text.status is Status.TOO_LARGE
    assert not list_parsers()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_forked_call_is_killed_above_max_memory():
    limits = LimitSettings(max_memory=psutil.Process().memory_info().rss + 100 * MIB)
    failure = call_with_limits(lambda: (b"x" * limits.max_memory, time.sleep(600)), 60, limits)
    assert failure.status is Status.TOO_LARGE
    assert "--max-memory" in failure.reason
