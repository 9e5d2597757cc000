"""The progress of a command, shown on standard error."""

import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.cli.output import Outcomes, print_warning
from blobproc_assets.models import Asset, Sha1
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.progress_bar import create_progress_bar

if TYPE_CHECKING:
    from blobproc_assets.installation import Installation
    from blobproc_assets.pipeline.results import Result


class CommandProgress(Progress):
    """Collects the latest report. The bar counts steps until the first document is finished."""

    def __init__(self, label: str, unit: str = " documents") -> None:
        self.document_count = 0
        self.report: Report[Any] = Report("", {})
        self._step_count = 0
        self._lock = threading.Lock()
        self._bar = create_progress_bar(label, unit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def set_total(self, total: int) -> None:
        self._bar.total = total

    def advance(self, steps: int = 1) -> None:
        with self._lock:
            self._step_count += steps
            self._update_bar()

    def on_report(self, report: Report[Any]) -> None:
        self.report = report

    def show_message(self, message: str) -> None:
        with self._bar.external_write_mode(sys.stderr):
            print_warning(message)

    def _update_bar(self) -> None:
        if self.document_count and self._step_count:
            self._bar.total = max(self._bar.total or 0, self._step_count, self.document_count)
        self._bar.update((self.document_count or self._step_count) - self._bar.n)


class JobProgress(CommandProgress):
    """Also collects the outcomes of the documents that a job processes."""

    def __init__(self, label: str, installation: Installation) -> None:
        super().__init__(label)
        self._installation = installation
        self._outcomes: dict[Asset, Counter[str]] = defaultdict(Counter)
        self.failed_sha1s: dict[Sha1, None] = {}
        """An ordered set."""

    @property
    def outcomes(self) -> Outcomes:
        return {asset: self._outcomes[asset] for asset in Asset if asset in self._outcomes}

    def on_results(self, results: Sequence[Result]) -> None:
        from blobproc_assets.catalog.status_queries import classify_rows  # imports SQLAlchemy

        final_results = [result for result in results if not result.row.lane]
        states = classify_rows(self._installation.catalog, [result.row for result in final_results])
        with self._lock:
            queued_sha1s = {result.row.sha1 for result in results if result.row.lane}
            self.document_count += len({result.row.sha1 for result in results} - queued_sha1s)
            for result, state in zip(final_results, states, strict=True):
                outcome = state.value if state is DerivativeState.NOT_APPLICABLE else result.outcome
                self._outcomes[result.row.asset][outcome] += 1
                if state is DerivativeState.FAILED:
                    self.failed_sha1s[result.row.sha1] = None
            self._update_bar()
