import threading

import pytest

from blobproc_assets.concurrency import run_in_threads
from blobproc_assets.workers import limiter

THREAD_COUNT = 8


@pytest.fixture(autouse=True)
def use_two_cores(monkeypatch):
    monkeypatch.setattr(limiter, "get_cpu_count", lambda: 2)


@pytest.mark.parametrize(
    ("max_slots", "slow_after_s", "expected_peak"),
    [(1, 60, 1), (4, 60, 2), (4, 0.02, 4)],
    ids=["one-slot", "fast-documents", "slow-documents"],
)
def test_concurrency_exceeds_the_core_count_only_for_slow_documents(max_slots, slow_after_s, expected_peak):
    concurrency_limiter = limiter.ConcurrencyLimiter(max_slots, slow_after_s)
    holders, holder_counts, condition = set(), [], threading.Condition()
    barrier = threading.Barrier(expected_peak, timeout=30)

    def hold_slot(_):
        with concurrency_limiter.acquire_slot():
            with condition:
                holders.add(threading.get_ident())
                holder_counts.append(len(holders))
                condition.notify_all()
            barrier.wait()  # breaks if fewer slots are granted
            with condition:
                condition.wait_for(lambda: len(holders) > expected_peak, timeout=0.03)  # if more are granted
                holders.remove(threading.get_ident())

    run_in_threads(hold_slot, range(THREAD_COUNT), THREAD_COUNT)
    assert max(holder_counts) == expected_peak
