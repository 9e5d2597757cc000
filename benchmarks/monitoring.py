"""Measure the CPU time of health checks, monitoring routes and trial sampling, at two catalog sizes.

python -m benchmarks.monitoring [--rows 10000000]
"""

import time
from itertools import islice
from statistics import median

from benchmarks import harness
from blobproc_assets.catalog.bounded_queries import sample_selection
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.models import Asset
from blobproc_assets.monitoring import health_checks
from blobproc_assets_tests.support import workload
from blobproc_assets_tests.web.client import create_client

SAMPLE_SIZE = 200


def measure_median_cpu_ms(action, run_count=5):
    durations_s = []
    for _ in range(run_count):
        start_cpu_s = time.process_time()
        action()
        durations_s.append(time.process_time() - start_cpu_s)
    return round(1000 * median(durations_s), 1)


def measure_catalog(data_directory, row_count):
    workload.create_cloned_catalog(data_directory, row_count // len(Asset))
    with workload.open_installation(data_directory) as installation:
        client, selection = create_client(installation), Selection(Asset.TEI)
        actions = {
            "checks": lambda: [health_checks.run_check(installation, name) for name in health_checks.CHECKS],
            "sample": lambda: list(islice(sample_selection(installation.catalog, selection), SAMPLE_SIZE)),
            **{
                path: lambda path=path: client.get(path).raise_for_status()
                for path in ("/health", "/metrics", "/stats", "/lookup")
            },
        }
        return {name: measure_median_cpu_ms(action) for name, action in actions.items()}


def main():
    row_count = harness.parse_options(__doc__, rows=10_000_000).rows
    with harness.create_scratch_directory() as directory:
        small_ms = measure_catalog(directory / "small", row_count // 10)
        large_ms = measure_catalog(directory / "large", row_count)
    ratios = {name: round(large_ms[name] / small_ms[name], 2) for name in large_ms}
    harness.print_report({"row_count": row_count, "cpu_ms": large_ms, "ratio_to_tenth_size": ratios})


if __name__ == "__main__":
    main()
