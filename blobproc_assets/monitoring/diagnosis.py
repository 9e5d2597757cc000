"""The cause and the remedy of each failure and wait, for the commands, the routes and the Dagster UI."""

from functools import cache
from typing import NamedTuple

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.catalog.listing.query import ListedRow
from blobproc_assets.catalog.rows import DerivativeRow, ReasonCode
from blobproc_assets.models import Lane, Priority, Status
from blobproc_assets.pipeline import lane_state

_RETRY_AFTER_UPGRADE = "Upload an intact copy, or {retry} after upgrading blobproc."
_REMEDY_BY_STATUS: dict[str, str] = {
    Status.NOT_PDF: "Upload a copy in a supported format. If the file is an error page, fetch its URL again.",
    Status.EMPTY_PDF: "Upload a copy that has content.",
    Status.ENCRYPTED: "Upload a copy without a password or certificate.",
    Status.PARSE_ERROR: _RETRY_AFTER_UPGRADE,
    Status.BAD_PDF: _RETRY_AFTER_UPGRADE,
    Status.TIMEOUT: "Raise --timeout, --ocr-timeout or --grobid-timeout, then {retry}.",
    Status.TOO_LARGE: "Raise the limit named in the reason, then {retry}.",
}
_START_PROCESSING = "Run `blobproc run`, unless `blobproc up` is running."
_FIX_DEPENDENCY = "Fix the cause, which `blobproc doctor` tests, then run `blobproc run` or `blobproc up`."


class Diagnosis(NamedTuple):
    reason: str
    remedy: str


def get_failure_remedy(status: str, retry_action: str = "run `blobproc retry`") -> str:
    """`retry_action` is an imperative phrase that tells the user how to process the document again."""
    return _REMEDY_BY_STATUS[status].format(retry=retry_action)


class Diagnoser:
    """Explains failed and unfinished rows. It reads each lane's state once, so create one per response."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._find_block = cache(self._load_block)

    def diagnose_row(self, row: DerivativeRow | ListedRow, state: DerivativeState) -> Diagnosis:
        if state is DerivativeState.WAITING:
            return self.diagnose_wait(row)
        return Diagnosis(
            row.reason, get_failure_remedy(row.status) if state is DerivativeState.FAILED else ""
        )

    def diagnose_wait(self, row: DerivativeRow | ListedRow) -> Diagnosis:
        """Return why `row`, which is queued or has no result, is not finished."""
        if row.lease_id:
            return Diagnosis(f"leased to a run in the {row.lane} lane", "Wait for the run to finish.")
        if not row.lane and row.reason.startswith(tuple(ReasonCode)):
            return Diagnosis(row.reason, "Send the document again.")
        if not row.lane:
            command = f"`blobproc retry --status {row.status}`"
            return Diagnosis(row.reason or f"not queued; {command} queues it", f"Run {command}.")
        prefix = f"queued in the {row.lane} lane"
        if block := self._find_block(Lane(row.lane), row.priority >= Priority.RERUN):
            return Diagnosis(f"{prefix}: {block.reason}", block.remedy)
        if row.attempts:
            return Diagnosis(
                f"{prefix}: deferred after attempt {row.attempts}: {row.reason}", _FIX_DEPENDENCY
            )
        return Diagnosis(prefix, _START_PROCESSING)

    def _load_block(self, lane: Lane, is_rerun: bool) -> Diagnosis | None:
        catalog = self._catalog
        pauses = lane_state.load_pauses(catalog)
        for name in (lane, lane_state.RERUN) if is_rerun else (lane,):
            if pause := pauses.get(name):
                return Diagnosis(pause.reason, f"Run `blobproc resume {name}`.")
        backoff = lane_state.get_lane_backoff(catalog, lane)
        reason = backoff.reason if backoff else lane_state.BLOCK_REASONS.load(catalog, lane)
        return Diagnosis(reason, _FIX_DEPENDENCY) if reason else None
