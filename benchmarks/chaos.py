"""Upload documents under seeded kills and outages, then audit every document.

python -m benchmarks.chaos [--uploads 5000] [--faults 40] [--seed 1] [--interval 6]
"""

from benchmarks import harness
from blobproc_assets_tests.support.chaos import run_chaos


def main():
    options = harness.parse_options(__doc__, uploads=5000, faults=40, seed=1, interval=6.0)
    with harness.create_scratch_directory() as directory:
        report = run_chaos(directory, options.uploads, options.faults, options.seed, options.interval)
    harness.print_report(report)
    raise SystemExit(bool(report["errors"]))


if __name__ == "__main__":
    main()
