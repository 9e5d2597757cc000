"""Measure how fully the GROBID pool, with default settings, utilizes three unequal fake hosts.

    python -m benchmarks.grobid_pool --seconds 60

Utilization is the engine-seconds used, divided by those available between the first request and the last
result. Start-up, the learning of concurrency limits and the slowest final requests therefore all reduce it.
"""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks import harness
from blobproc_assets.grobid.pool import GrobidPool
from blobproc_assets.models import Priority, Status
from blobproc_assets.settings.grobid import GrobidSettings
from blobproc_assets_tests.grobid.memory_state import MemorySharedState
from blobproc_assets_tests.support.fake_grobid import FakeGrobid

HOST_SPECS = ((2, 2.0), (5, 1.0), (12, 0.6))
"""Engine count and delay factor of each host."""
EFFECTIVE_ENGINE_COUNT = sum(engine_count / delay_factor for engine_count, delay_factor in HOST_SPECS)


def create_delay_function(mean_s, spread):
    return lambda sha1: mean_s * random.Random(sha1).uniform(1 - spread, 1 + spread)


def measure_runs(hosts, shared_state, job_lists):
    """Process each of `job_lists` concurrently, in a pool of its own."""
    settings = GrobidSettings(host=[host.url for host in hosts])

    def process_jobs(jobs):
        with GrobidPool(settings, shared_state, Priority.LIVE) as pool:
            return sum(result.status == Status.SUCCESS for _, result in pool.process(jobs, threading.Event()))

    for host in hosts:
        host.requests.clear()
        host.overload_count = 0
    start_time = time.monotonic()
    with ThreadPoolExecutor(len(job_lists)) as executor:
        success_count = sum(executor.map(process_jobs, job_lists))
    wall_s = time.monotonic() - start_time
    assert success_count == sum(map(len, job_lists))
    assert success_count == sum(len(host.requests) for host in hosts)
    used_engine_s = sum(
        host.delay_s(sha1) / delay_factor
        for host, (_, delay_factor) in zip(hosts, HOST_SPECS, strict=True)
        for sha1 in host.sha1s
    )
    host_states = shared_state.load_hosts()
    return {
        "utilization": round(used_engine_s / (wall_s * EFFECTIVE_ENGINE_COUNT), 3),
        "document_count": success_count,
        "wall_s": round(wall_s, 1),
        "overload_count": sum(host.overload_count for host in hosts),
        "concurrency_limits": [
            int(host_states.get(host.url, {}).get("capacity", {}).get("limit", 0)) for host in hosts
        ],
    }


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="duration of a long run")
    parser.add_argument("--short-run", type=int, default=1000, help="document count of the short run")
    parser.add_argument("--delay", type=float, default=0.5, help="mean seconds per document at factor 1")
    parser.add_argument("--spread", type=float, default=0.5, help="maximum relative deviation from --delay")
    parser.add_argument("--wait", type=float, default=1, help="seconds before a full host responds with 503")
    options = parser.parse_args()

    numbers, padding = itertools.count(), bytes(100_000)

    def create_jobs(job_count):
        return [
            (number, b"%%PDF-1.4 %d" % number + padding) for number in itertools.islice(numbers, job_count)
        ]

    capacity_per_s, shared_state = EFFECTIVE_ENGINE_COUNT / options.delay, MemorySharedState()
    long_run_size = round(capacity_per_s * options.seconds)
    scenarios = {
        "first_run": [long_run_size],
        "short_run": [options.short_run],
        "three_concurrent_runs": [long_run_size // 3] * 3,
    }
    with ExitStack() as stack:
        hosts, report = [], {"capacity_per_s": round(capacity_per_s, 1)}
        for engine_count, delay_factor in HOST_SPECS:
            get_delay_s = create_delay_function(options.delay * delay_factor, options.spread)
            hosts.append(stack.enter_context(FakeGrobid(engine_count, get_delay_s, wait_s=options.wait)))
        for name, run_sizes in scenarios.items():
            report[name] = measure_runs(hosts, shared_state, list(map(create_jobs, run_sizes)))
    harness.print_report(report)


if __name__ == "__main__":
    main()
