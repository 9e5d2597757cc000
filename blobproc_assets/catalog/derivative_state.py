"""Classifies a derivative's stored status as a success, a failure, a wait or not applicable."""

from collections.abc import Mapping
from enum import StrEnum

from blobproc_assets.models import PDF_TYPE, Asset, Status


class DerivativeState(StrEnum):
    SUCCESS = "success"
    NOT_APPLICABLE = "not-applicable"
    """The document's format is supported, but has no such derivative."""
    WAITING = "waiting"
    FAILED = "failed"


def is_supported_format(text_status: str | None, declared_type: str) -> bool:
    """Return whether a document's format is supported, given that one of its assets is `not-pdf`.

    `text_status` decides. While the text is pending, a `declared_type` other than PDF does.
    """
    if text_status in (None, Status.PENDING):
        return declared_type not in ("", PDF_TYPE)
    return text_status != Status.NOT_PDF


def classify_status(status: str, is_supported: bool) -> DerivativeState:
    if status == Status.SUCCESS:
        return DerivativeState.SUCCESS
    if status == Status.NOT_PDF and is_supported:
        return DerivativeState.NOT_APPLICABLE
    return DerivativeState.WAITING if status in (Status.PENDING, Status.NEEDS_OCR) else DerivativeState.FAILED


def split_inapplicable_counts(
    counts_by_asset: Mapping[Asset, Mapping[str, int]],
) -> dict[Asset, dict[str, int]]:
    """Move each asset's `not-pdf` count in excess of the text's to `not-applicable`.

    A document whose text is `not-pdf` is unsupported, and has that status for every derivative.
    """
    unsupported_count = counts_by_asset.get(Asset.TEXT, {}).get(Status.NOT_PDF, 0)
    split_counts = {}
    for asset, counts in counts_by_asset.items():
        not_pdf_count = counts.get(Status.NOT_PDF, 0)
        failed_count = min(not_pdf_count, unsupported_count)
        new_counts = {
            **counts,
            Status.NOT_PDF.value: failed_count,
            DerivativeState.NOT_APPLICABLE.value: not_pdf_count - failed_count,
        }
        split_counts[asset] = {label: count for label, count in new_counts.items() if count}
    return split_counts
