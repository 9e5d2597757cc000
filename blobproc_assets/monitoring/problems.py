"""Groups one document's failures and waits, so that a cause that several assets share is shown once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.monitoring.listing import ListEntry


class Problem(NamedTuple):
    status: str
    """The status of a failure, or `waiting`."""
    reason: str
    remedy: str


def group_record_problems(record: Mapping[str, Any]) -> dict[Problem, list[str]]:
    """Return the assets with each problem in a record from `reports.describe_document`."""
    assets_by_problem = defaultdict(list)
    for asset, derivative in record["derivatives"].items():
        if derivative["remedy"]:
            status = DerivativeState.WAITING if derivative["waiting"] else derivative["status"]
            reason = derivative["waiting"] or derivative["reason"] or ""
            assets_by_problem[Problem(status, reason, derivative["remedy"])].append(asset)
    return assets_by_problem


def group_entry_problems(entries: Iterable[ListEntry]) -> dict[Problem, list[str]]:
    assets_by_problem = defaultdict(list)
    for entry in entries:
        if entry["remedy"]:
            status = entry["state"] if entry["state"] is DerivativeState.WAITING else entry["status"]
            assets_by_problem[Problem(status, entry["reason"], entry["remedy"])].append(entry["asset"])
    return assets_by_problem
