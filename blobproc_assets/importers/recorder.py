"""Counts the events of an import's threads, and commits them to the catalog.

Captures are committed before checkpoints, so a crash repeats some work and loses none.
"""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import batched

from blobproc_assets.catalog import documents, imports, revisits
from blobproc_assets.catalog.database import QUERY_BATCH_SIZE
from blobproc_assets.catalog.imports import Checkpoint
from blobproc_assets.importers.events import Problem, Revisit, Skipped, SkipReason, StoredCapture
from blobproc_assets.importers.report import (
    MAX_LISTED,
    MAX_MISLABELLED,
    MAX_MISLABELLED_URL_LENGTH,
    ImportReport,
)
from blobproc_assets.importers.spooler import SpooledDocument
from blobproc_assets.ingest import registration
from blobproc_assets.installation import Installation
from blobproc_assets.models import Capture, Sha1, utc_now

log = logging.getLogger(__name__)

_MAX_SHA1S_PER_GENERATION = 100_000


@dataclass
class _UncommittedEvents:
    spooled: list[SpooledDocument] = field(default_factory=list)
    captures: list[tuple[Sha1, Capture]] = field(default_factory=list)
    revisits: list[tuple[str, Capture, str | None]] = field(default_factory=list)
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)


class ImportRecorder:
    def __init__(self, installation: Installation, report: ImportReport, dry_run: bool) -> None:
        self._installation, self.report, self._dry_run = installation, report, dry_run
        self._lock = threading.Lock()
        self._uncommitted = _UncommittedEvents()
        self._new_generations: deque[tuple[datetime, set[Sha1]]] = deque([(report.started_at, set())], 3)
        """The SHA1s recently counted as new, in generations, each with its start time."""

    def increment_counts(self, **increments: int) -> None:
        with self._lock:
            for name, increment in increments.items():
                setattr(self.report, name, getattr(self.report, name) + increment)

    def record_checkpoint(self, checkpoint: Checkpoint) -> None:
        with self._lock:
            self._uncommitted.checkpoints[checkpoint.key] = checkpoint

    def record_outcome(self, outcome: SpooledDocument | Revisit | StoredCapture | Skipped) -> None:
        report = self.report
        with self._lock:
            report.records += 1
            match outcome:
                case Skipped():
                    self._record_skip(outcome)
                case SpooledDocument():
                    self._uncommitted.spooled.append(outcome)
                case Revisit(alias, capture, may_be_accepted):
                    report.revisits += 1
                    self._uncommitted.revisits.append(
                        (alias, capture, None if may_be_accepted else report.id)
                    )
                case StoredCapture(sha1, capture):
                    report.already_stored += 1
                    self._uncommitted.captures.append((sha1, capture))

    def _record_skip(self, skip: Skipped) -> None:
        report = self.report
        report.skipped[skip.reason.value] += 1
        if not skip.where:
            return
        log.info(f"skipped {skip.where}: {skip.detail or skip.reason}", extra={"import": report.id})
        if skip.reason in (SkipReason.NOT_PDF, SkipReason.EMPTY):
            report.mislabelled_count += 1
            if len(report.mislabelled) < MAX_MISLABELLED and len(skip.where) <= MAX_MISLABELLED_URL_LENGTH:
                report.mislabelled.append(skip)
        elif len(report.skips) < MAX_LISTED:
            report.skips.append(skip)

    def record_problem(self, problem: Problem) -> None:
        log.warning(str(problem), extra={"import": self.report.id})
        with self._lock:
            self.report.failures += 1
            if len(self.report.problems) < MAX_LISTED:
                self.report.problems.append(problem)

    def commit(self) -> bool:
        """Commit pending events and the report. Return True if the import was cancelled. Not thread-safe."""
        with self._lock:
            events, self._uncommitted = self._uncommitted, _UncommittedEvents()
        spooled_documents = [
            document
            for batch in batched(events.spooled, QUERY_BATCH_SIZE)
            for document in self._count_documents(batch)
        ]
        if self._dry_run:
            return False
        sha1_by_alias = {
            name: document.sha1
            for document in spooled_documents
            for name in (document.sha1, *document.aliases)
        }
        events.captures += [
            (document.sha1, document.final_capture)
            for document in spooled_documents
            if document.final_capture
        ]
        catalog = self._installation.catalog
        registration.register_receipts(self._installation)
        for batch in batched(events.captures, QUERY_BATCH_SIZE):
            with catalog.begin() as connection:
                tombstoned_sha1s = documents.lock_tombstones(connection, {sha1 for sha1, _ in batch})
                documents.add_captures(
                    connection, (item for item in batch if item[0] not in tombstoned_sha1s)
                )
        self.increment_counts(linked=revisits.link_revisits(catalog, sha1_by_alias, events.revisits))
        with self._lock:
            self.report.updated_at = utc_now()
            report_json = self.report.model_dump(mode="json")
        return imports.save_report(catalog, report_json, events.checkpoints.values())

    def _count_documents(self, batch: Sequence[SpooledDocument]) -> list[SpooledDocument]:
        """Add `batch` to the report's counts, and return the documents that are not tombstoned.

        A sensor may already have registered them, so a document is new if it was received after the import
        started.
        """
        catalog, sha1s = self._installation.catalog, {document.sha1 for document in batch}
        tombstoned_sha1s = documents.find_tombstoned(catalog, sha1s)
        existing_sha1s = imports.find_received_before(catalog, sha1s, self._new_generations[0][0])
        new_sha1s = {
            sha1
            for sha1 in sha1s - tombstoned_sha1s - existing_sha1s
            if not any(sha1 in generation for _, generation in self._new_generations)
        }
        self._new_generations[-1][1].update(new_sha1s)
        if len(self._new_generations[-1][1]) > _MAX_SHA1S_PER_GENERATION:
            self._new_generations.append((utc_now(), set()))
        accepted_documents = [document for document in batch if document.sha1 not in tombstoned_sha1s]
        self.increment_counts(
            documents=len(accepted_documents),
            new=len(new_sha1s),
            truncated=sum(document.capture.truncated for document in accepted_documents),
        )
        if tombstoned_sha1s:
            with self._lock:
                self.report.skipped[SkipReason.FORGOTTEN.value] += len(batch) - len(accepted_documents)
        return accepted_documents
