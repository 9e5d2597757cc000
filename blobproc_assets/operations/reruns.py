"""The operations before and after a rerun: `plan_rerun`, `rollback` and `prune`."""

from collections.abc import Callable

from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.catalog.selection import count_selection
from blobproc_assets.formatting import format_count, format_counts, format_size, format_table
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import reruns, rollbacks
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.operations.selection import build_selection
from blobproc_assets.options import RerunOptions, RollbackOptions
from blobproc_assets.settings.field_types import Seconds

_ROLLBACK_FAILURES = {
    "busy": "a run was processing these documents; run the rollback again",
    "copy-lost": "the previous version is missing or altered; rerun these documents with the old version",
}


def plan_rerun(installation: Installation, options: RerunOptions) -> Report[reruns.RerunPlan]:
    plan = reruns.plan_rerun(installation, build_selection(options, options.asset))
    duration = "unknown until a batch has been measured"
    if plan.seconds is not None:
        duration = f"{Seconds(round(plan.seconds))} at {plan.documents_per_s:.1f} documents per second"
    estimates = [
        ("To read:", format_size(plan.bytes_to_read)),
        ("Time:", duration),
        ("Missing originals:", f"{plan.missing_originals:,}"),
    ]
    origins = {f"made by {name}": count for name, count in plan.by_producer.items()}
    origins[f"without {plan.asset}"] = plan.outdated - sum(origins.values())
    lines = [
        f"Would regenerate {plan.asset} for {format_count(plan.outdated, 'document')} with {plan.target}.",
        *format_table(((f"{count:,}", origin) for origin, count in origins.items() if count > 0), "  "),
        *format_table(estimates),
    ]
    return Report("\n".join(lines), plan)


def roll_back_rerun(
    installation: Installation,
    options: RollbackOptions,
    progress: Progress,
    on_restored: Callable[[list[DerivativeRow]], object] = lambda _: None,
) -> Report[dict[str, int]]:
    selection = build_selection(options, options.asset)
    if options.dry_run:
        restorable = rollbacks.select_restorable(installation.catalog, selection)
        return _build_report({"restorable": count_selection(installation.catalog, restorable).documents})

    def report_rows(rows: list[DerivativeRow]) -> None:
        on_restored(rows)
        progress.advance(len(rows))

    counts = rollbacks.roll_back(installation, selection, report_rows)
    errors = [
        f"{counts[name]:,} not restored: {cause}"
        for name, cause in _ROLLBACK_FAILURES.items()
        if counts[name]
    ]
    return _build_report(dict(counts), "\n".join(errors))


def prune_previous_versions(
    installation: Installation, options: RollbackOptions, progress: Progress
) -> Report[dict[str, int]]:
    selection = build_selection(options, options.asset)
    if options.dry_run:
        prunable = rollbacks.select_replaced(selection)
        return _build_report({"prunable": count_selection(installation.catalog, prunable).documents})
    return _build_report(
        {"pruned": rollbacks.prune_previous_versions(installation, selection, progress.advance)}
    )


def _build_report(counts: dict[str, int], error: str = "") -> Report[dict[str, int]]:
    nonzero_counts = {name: count for name, count in counts.items() if count}
    return Report(format_counts(nonzero_counts or counts), counts, error=error)
