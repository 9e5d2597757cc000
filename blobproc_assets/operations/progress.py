"""The callbacks through which a command observes an operation or a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from blobproc_assets.operations.report import Report

if TYPE_CHECKING:
    from blobproc_assets.pipeline.results import Result


class Progress:
    """Ignores every call. Commands pass a subclass that draws a progress bar."""

    def set_total(self, total: int) -> None:
        pass

    def advance(self, steps: int = 1) -> None:
        pass

    def on_results(self, results: Sequence[Result]) -> None:
        pass

    def on_report(self, report: Report[Any]) -> None:
        pass

    def show_message(self, message: str) -> None:
        pass
