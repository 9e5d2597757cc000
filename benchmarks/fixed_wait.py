"""The `blobproc` command with derivation replaced by a sleep. `cluster_scaling` starts its workers with it.

A sleep of 0 also bypasses the store, so that only the database queries of a run remain.
"""

import os
import sys
import time
from types import SimpleNamespace

from blobproc_assets.derive.producers import get_pdf_producer_version
from blobproc_assets.models import PDF_TYPE, Asset, Derivative, Status

WAIT_VARIABLE = "BLOBPROC_BENCHMARK_WAIT"
_FIGURES = {"media_type": PDF_TYPE, "pages": 14, "words": 8000}


def derive_after_sleep(data, request, on_progress):
    time.sleep(float(os.environ[WAIT_VARIABLE]))
    for asset in request.assets:
        yield Derivative(asset, Status.SUCCESS, get_pdf_producer_version(asset), b"{}", figures=_FIGURES)


def run_parser_process():
    from blobproc_assets.workers.main import main

    sys.modules["blobproc_assets.derive.document"] = SimpleNamespace(derive_assets=derive_after_sleep)
    main()


def run_worker_service():
    from blobproc_assets.catalog.rows import DerivativeRow
    from blobproc_assets.pipeline.parse_lanes import ParseLane
    from blobproc_assets.pipeline.results import Result
    from blobproc_assets.services.entry_points import main
    from blobproc_assets.store.layout import STORED_ASSETS
    from blobproc_assets.workers.pool import Worker

    def build_result(sha1, asset):
        producer = get_pdf_producer_version(asset)
        row = DerivativeRow(sha1, asset, Status.SUCCESS, producer, producer, None, 2, sha1, figures=_FIGURES)
        return Result(row, None if asset in STORED_ASSETS else "{}")

    Worker.entry_point = "from benchmarks.fixed_wait import run_parser_process; run_parser_process()"
    if not float(os.environ[WAIT_VARIABLE]):
        ParseLane.process_document = lambda _, document: [
            build_result(document.sha1, asset) for asset in Asset
        ]
    main()


if __name__ == "__main__":
    from blobproc_assets.cli import main
    from blobproc_assets.services import child_process

    child_process._ENTRY_POINT = "from benchmarks.fixed_wait import run_worker_service; run_worker_service()"
    raise SystemExit(main())
