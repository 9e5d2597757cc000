"""Logs committed results to Dagster: one event per partition, and a summary per run."""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import dagster as dg

from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1
from blobproc_assets.operations.progress import Progress
from blobproc_assets.orchestration import names, partition_state
from blobproc_assets.orchestration.event_log import FAILED, MATERIALIZED, BulkEventLog
from blobproc_assets.orchestration.event_rows import (
    PartitionEvent,
    build_engine_event_data,
    build_template_entry,
    to_dagster_metadata,
)
from blobproc_assets.orchestration.partition_state import PartitionState
from blobproc_assets.orchestration.versions import VersionTagger
from blobproc_assets.pipeline.results import Result

_MAX_SLOWEST_ROWS = 5
_MAX_FAILURE_ROWS = 100
_EVENT_TYPES = {PartitionState.MATERIALIZED: MATERIALIZED, PartitionState.FAILED: FAILED}

type Context = dg.OpExecutionContext | dg.AssetExecutionContext
type Row = Mapping[str, str | int | float | bool | None]


def build_table(rows: Iterable[Row]) -> dg.TableMetadataValue:
    """Dagster renders table cells as plain text, so unlike Markdown they are safe for user data."""
    return dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows])


def log_event(context: Context, message: str, metadata: Mapping[str, object] | None = None) -> None:
    """Add a line to the run's log. Unlike `context.log`, it can carry `metadata` such as tables."""
    step_key = context.op_execution_context.op_handle.name
    data = build_engine_event_data(metadata)
    context.instance.report_engine_event(message, context.run, data, step_key=step_key)


def log_partition_events(
    context: Context,
    asset_key: dg.AssetKey,
    events: Sequence[PartitionEvent],
    event_type: dg.DagsterEventType = MATERIALIZED,
) -> None:
    """Store `events` in bulk. `context.log_event` costs ten times as much, and cannot log a failure."""
    storage, op_context = context.instance.event_log_storage, context.op_execution_context
    if isinstance(storage, BulkEventLog):
        template = build_template_entry(
            event_type, asset_key, context.run.run_id, context.job_def.name, op_context.op_handle.name
        )
        return storage.store_partition_events(template, events)
    for event in events:  # The instance does not use blobproc's dagster.yaml.
        event_class = dg.AssetMaterialization if event_type is MATERIALIZED else dg.AssetObservation
        metadata = to_dagster_metadata(event.metadata)
        op_context.log_event(event_class(asset_key, None, metadata, event.partition, event.tags))
    return None


class RunReporter:
    def __init__(self, context: Context, installation: Installation, progress: Progress) -> None:
        self._context, self._installation, self._progress = context, installation, progress
        self._tagger = VersionTagger(context)
        self._started_at = time.monotonic()
        self._document_count = 0
        self._outcome_counts: Counter[tuple[Asset, str]] = Counter()
        self._slowest: list[tuple[float, Sha1]] = []
        self._failure_rows: list[Row] = []
        self._failure_count = 0
        self.logged_partitions: set[tuple[Sha1, Asset]] = set()
        self.original_count = 0

    @property
    def has_unobserved_grobid_version(self) -> bool:
        """Whether a logged TEI is from a version that the last observation of `grobid_version` lacks."""
        return self._tagger.has_unobserved_grobid_version

    def on_results(self, results: Sequence[Result]) -> None:
        self._progress.on_results(results)
        finished_results = [result for result in results if not result.row.attempts]
        self.log_rows([result.row for result in finished_results if not result.is_worse], "processed")
        self.log_rows([result.row for result in finished_results if result.is_worse], "kept_previous")
        seconds_by_sha1 = {result.row.sha1: result.seconds for result in results}
        timings = [(seconds, sha1) for sha1, seconds in seconds_by_sha1.items()]
        self._slowest = heapq.nlargest(_MAX_SLOWEST_ROWS, self._slowest + timings)
        self._document_count += len(seconds_by_sha1)
        self._outcome_counts.update((result.row.asset, result.outcome) for result in results)
        self.original_count += sum(result.row.asset is Asset.PDF for result in finished_results)

    def log_rows(self, rows: Sequence[DerivativeRow], action: str) -> None:
        """Log a materialization or failure for each of `rows` that has a result and a partition.

        `action` distinguishes rows that this run has changed from those that it only reports.
        """
        if not rows:
            return
        storage = self._context.instance.event_log_storage
        partition_keys = storage.get_existing_dynamic_partitions(names.SHA1, list({row.sha1 for row in rows}))
        events: dict[tuple[Asset, dg.DagsterEventType], list[PartitionEvent]] = defaultdict(list)
        states = partition_state.classify_rows(self._installation.catalog, rows)
        for row, state in zip(rows, states, strict=True):
            if state is PartitionState.FAILED:
                self._record_failure(row)
            if row.sha1 in partition_keys and state in _EVENT_TYPES:
                metadata = partition_state.build_metadata(self._installation.layout, row, state)
                tags = self._tagger.build_tags(row) if state is PartitionState.MATERIALIZED else {}
                event = PartitionEvent(row.sha1, metadata | {"action": action}, tags)
                events[row.asset, _EVENT_TYPES[state]].append(event)
                self.logged_partitions.add((row.sha1, row.asset))
        for (asset, event_type), asset_events in events.items():
            log_partition_events(self._context, names.get_asset_key(asset), asset_events, event_type)

    def _record_failure(self, row: DerivativeRow) -> None:
        self._failure_count += 1
        if len(self._failure_rows) < _MAX_FAILURE_ROWS:
            self._failure_rows.append(
                {"sha1": row.sha1, "asset": row.asset.value, "status": row.status.value, "reason": row.reason}
            )

    def log_summary(self, unfinished_note: str = "") -> None:
        """`unfinished_note` states what is still pending, and why."""
        sentences, metadata = [], dict[str, object]()
        if self._document_count:
            rate = self._document_count / (time.monotonic() - self._started_at)
            sentences.append(
                f"Processed {format_count(self._document_count, 'document')}, {rate:.1f} per second."
            )
            metadata = {
                "documents": self._document_count,
                "documents_per_second": round(rate, 1),
                "outcomes": build_table(
                    {"asset": asset.value, "outcome": outcome, "documents": count}
                    for (asset, outcome), count in sorted(self._outcome_counts.items())
                ),
                "slowest": build_table(
                    {"sha1": sha1, "seconds": round(seconds, 2)} for seconds, sha1 in self._slowest
                ),
            }
        if self._failure_count:
            sentences.append(f"Failed derivatives: {self._failure_count}.")
            metadata["failures"] = build_table(self._failure_rows)
        if unfinished_note:
            sentences.append(unfinished_note)
        log_event(self._context, " ".join(sentences) or "Nothing was pending or outdated.", metadata)
