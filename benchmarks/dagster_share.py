"""Measure Dagster's CPU overhead per document, with all assets, relative to the parser's time per paper.

    python -m benchmarks.dagster_share --papers PAPERS [--documents 1000]

The same small documents, a tenth of them bad, are processed with and without Dagster runs.
Parser processes are not counted.
Only user time counts, because the system time of file I/O varies by more than Dagster's overhead.
"""

import os
import statistics
import time
from pathlib import Path

from benchmarks import harness
from blobproc_assets import process_pdf
from blobproc_assets.catalog.queue import Scope
from blobproc_assets.derive.document import EXTRACTORS
from blobproc_assets.ingest import registration
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration.in_process import InProcessRunner
from blobproc_assets.pipeline import batches
from blobproc_assets.pipeline.foreground_scheduler import ForegroundScheduler
from blobproc_assets_tests.support import workload
from blobproc_assets_tests.support.pipeline_driver import create_writer

ROUND_COUNT = 3


def process_with_dagster(installation):
    with InProcessRunner(installation, "benchmark", Progress()) as runner:
        runner.drain_queue()


def process_without_dagster(installation):
    def process_batch(batch):
        batches.process_lease(installation, batch.lease, create_writer(installation))

    ForegroundScheduler(installation, Scope(), process_batch, lambda: None).run(lambda: None)


def measure_user_cpu_ms(process_queue, document_count):
    """Return the user time per document that `process_queue` takes in this process."""
    with (
        harness.create_scratch_directory() as directory,
        workload.open_installation(directory / "data") as installation,
    ):
        workload.spool_without_fsync(installation, workload.generate_mixed_documents(range(document_count)))
        registration.register_receipts(installation)
        start_cpu_s = os.times().user
        process_queue(installation)
        assert workload.count_finished(installation, "tei") == document_count
        return 1000 * (os.times().user - start_cpu_s) / document_count


def main():
    options = harness.parse_options(__doc__, papers=Path, documents=1000)
    paper_paths, start_cpu_s = sorted(options.papers.glob("*.pdf")), time.process_time()
    for path in paper_paths:
        process_pdf(path, assets=EXTRACTORS, ocr=None)
    parser_ms = 1000 * (time.process_time() - start_cpu_s) / len(paper_paths)

    totals_ms, baselines_ms = [], []
    for _ in range(ROUND_COUNT):
        totals_ms.append(measure_user_cpu_ms(process_with_dagster, options.documents))
        baselines_ms.append(measure_user_cpu_ms(process_without_dagster, options.documents))
    pipeline_ms = statistics.median(baselines_ms)
    dagster_ms = statistics.median(totals_ms) - pipeline_ms
    harness.print_report(
        {
            "dagster_ms": round(dagster_ms, 1),
            "pipeline_ms": round(pipeline_ms, 1),
            "parser_ms": round(parser_ms),
            "overhead_ratio": round(dagster_ms / parser_ms, 3),
        }
    )


if __name__ == "__main__":
    main()
