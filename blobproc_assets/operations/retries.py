"""The operation `retry`."""

from dataclasses import dataclass

from blobproc_assets.catalog.filter_parsing import parse_choices
from blobproc_assets.formatting import format_counts
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import retries
from blobproc_assets.models import Asset
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.operations.selection import build_selection
from blobproc_assets.options import RetryOptions


@dataclass(frozen=True, slots=True)
class RetryCounts:
    queued: dict[str, int]
    """By asset."""


def retry_derivatives(
    installation: Installation, options: RetryOptions, progress: Progress
) -> Report[RetryCounts]:
    """Queue the selected derivatives. The caller or a sensor processes them."""
    assets, selection = parse_choices(Asset, options.assets), build_selection(options)
    queued_counts = retries.requeue_derivatives(
        installation, assets, selection, options.ocr, options.dry_run, progress.advance
    )
    prefix = "Would retry" if options.dry_run else "Queued again:"
    return Report(
        f"{prefix} {format_counts(queued_counts)}." if queued_counts else "Nothing to retry.",
        RetryCounts(queued_counts),
    )
