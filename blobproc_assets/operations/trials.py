"""The operation `trial`, which is `rerun --trial` on the command line."""

import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from blobproc_assets.documents.managed_files import register_trial_report
from blobproc_assets.errors import InputError
from blobproc_assets.formatting import format_count, format_counts
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import trials
from blobproc_assets.maintenance.trial_report import TrialReport
from blobproc_assets.models import utc_now
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report, TableRow
from blobproc_assets.operations.selection import build_selection
from blobproc_assets.options import TrialOptions

_MAX_REGRESSION_ROWS = 5


@dataclass(frozen=True, slots=True)
class TrialResult:
    target: str
    outdated: int
    tried: int = 0
    documents_per_s: float | None = None
    report: Path | None = None
    """`options.report` if it is given, else `stored_report`."""
    stored_report: Path | None = None
    """In the data directory, from where the UI serves it."""
    outcome_counts: dict[str, int] = field(default_factory=dict)
    summary: Sequence[TableRow] = ()
    worst: Sequence[TableRow] = ()
    documents: Sequence[TableRow] = ()


def run_trial(installation: Installation, options: TrialOptions, progress: Progress) -> Report[TrialResult]:
    selection = build_selection(options, options.asset)
    copy_path = _parse_report_path(options.report)  # before the trial, which may take an hour
    progress.set_total(options.documents)
    trial = trials.run_trial(installation, selection, options.documents, progress.advance)
    outdated = format_count(trial.outdated, "outdated document")
    if not trial.pairs:
        message = (
            f"Found {outdated}, but no document in the sample has an original."
            if trial.outdated
            else f"No {trial.asset} is outdated; the current version is {trial.target}."
        )
        return Report(message, TrialResult(trial.target, trial.outdated))

    comparison = TrialReport(trial)
    file_name = f"trial-{trial.asset}-{utc_now():%Y%m%dT%H%M%S}-{secrets.token_hex(3)}.html"
    stored_path = installation.settings.data_dir / "reports" / file_name
    stored_path.parent.mkdir(exist_ok=True)
    comparison.write(stored_path)
    if copy_path:
        register_trial_report(installation.settings, copy_path)
        shutil.copyfile(stored_path, copy_path)
    worst_rows = comparison.get_brief_changes(_MAX_REGRESSION_ROWS)
    result = TrialResult(
        trial.target,
        trial.outdated,
        tried=len(trial.pairs),
        documents_per_s=round(len(trial.pairs) / trial.seconds, 2),
        report=copy_path or stored_path,
        stored_report=stored_path,
        outcome_counts=comparison.outcome_counts,
        summary=comparison.summary,
        worst=[row for row in worst_rows if row["outcome"] in ("failed", "worse")],
        documents=comparison.get_worst_changes(len(trial.pairs)),
    )
    message = (
        f"Tried {trial.target} on {result.tried:,} of {outdated}: {format_counts(result.outcome_counts)}.\n"
        f"Report: {result.report}"
    )
    return Report(message, result, {"Summary": result.summary, "Worst regressions": result.worst})


def _parse_report_path(raw_path: str) -> Path | None:
    if not raw_path:
        return None
    path = Path(raw_path)
    if path.suffix != ".html" or not path.parent.is_dir():
        raise InputError(f"cannot write the report to {path}; choose an .html file in an existing directory")
    return path
