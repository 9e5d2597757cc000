"""The report of `doctor` and of the health checks."""

from collections.abc import Iterable
from dataclasses import dataclass

from blobproc_assets.formatting import format_table
from blobproc_assets.monitoring.check_result import CheckResult, CheckStatus
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report


@dataclass(frozen=True, slots=True)
class CheckSummary:
    ok: bool
    checks: list[CheckResult]


def collect_check_results(results: Iterable[CheckResult], progress: Progress) -> Report[CheckSummary]:
    """Consume `results`, a generator that runs the checks. A warning is not an error."""
    checks = []
    for result in results:
        checks.append(result)
        progress.advance()
    failures = [f"{check.name}: {check.detail}" for check in checks if check.status is CheckStatus.FAILURE]
    lines = format_table((check.status, check.name, check.detail) for check in checks)
    return Report("\n".join(lines), CheckSummary(not failures, checks), error="\n".join(failures))
