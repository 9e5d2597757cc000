"""An import job: reads the parts of its sources concurrently, and spools their documents."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from blobproc_assets.catalog import imports, revisits
from blobproc_assets.catalog.imports import Checkpoint
from blobproc_assets.concurrency import repeat_in_background, run_in_threads
from blobproc_assets.documents import originals
from blobproc_assets.documents.restore_guard import ensure_takedowns_applied
from blobproc_assets.errors import BlobprocError, CatalogUnavailable, InputError, StoreUnavailable
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.checkpoint_tracker import CheckpointTracker
from blobproc_assets.importers.events import ImportPart, Problem, ResumePoint, Segment, Skipped, SkipReason
from blobproc_assets.importers.known_documents import LostOriginals, find_intact_documents
from blobproc_assets.importers.payload_filter import PayloadFilter
from blobproc_assets.importers.planner import ImportPlanner, UrlList, resolve_source
from blobproc_assets.importers.range_reader import ReadTask
from blobproc_assets.importers.reader_process import ReaderProcesses
from blobproc_assets.importers.recorder import ImportRecorder
from blobproc_assets.importers.report import ImportReport, ImportState
from blobproc_assets.importers.spooler import SpooledDocument, Spooler, SpoolResults
from blobproc_assets.importers.warc_reader import WarcReader
from blobproc_assets.ingest.backpressure import wait_for_disk_space
from blobproc_assets.ingest.directory_walker import get_state_directories
from blobproc_assets.installation import Installation
from blobproc_assets.options import FetchOptions
from blobproc_assets.settings.deployment import is_shared
from blobproc_assets.streams.opener import FileOpener

_COMMIT_INTERVAL_S = 1
MIN_BYTES_FOR_PROCESSES = 64 * 2**20
_MAX_PARTS_LISTED_AHEAD = 1000


class ImportJob:
    """One import. Needs its own `Installation`, because cancellation sets `installation.stopping`."""

    def __init__(
        self, installation: Installation, options: FetchOptions, is_http_import: bool = False
    ) -> None:
        """Validate `options` and save the initial report. Raise `InputError` for invalid options."""
        self._installation, self._settings = installation, installation.settings.imports
        self._state_directories = get_state_directories(installation.settings)
        self._options = options = self._validate_options(options)
        self._stop_event, self._is_http_import = installation.stopping, is_http_import
        installation.create_directories()
        self.report = ImportReport(label=options.label, sources=list(map(to_printable, options.sources)))
        self._recorder = ImportRecorder(installation, self.report, options.dry_run)
        self._payload_filter = PayloadFilter(
            self._settings.max_size, options.all_formats, str(installation.settings.data_dir)
        )
        self._processes = ReaderProcesses()
        self._deferred_trackers: set[CheckpointTracker] = set()
        self._lost_originals = LostOriginals(installation.catalog, options.label)
        spool = None if options.dry_run else installation.spool
        self._spooler = Spooler(spool, self._should_continue)
        self._recorder.commit()

    def run(self, on_progress: Callable[[ImportReport], object] = lambda _: None) -> ImportReport:
        """Spool and register every document of the sources, and return the report.

        `on_progress` is called every second. A fatal error is saved in the report and re-raised.
        """

        def commit_progress() -> None:
            if self._recorder.commit():
                self._stop_event.set()
            on_progress(self.report)

        report = self.report
        try:
            with repeat_in_background(commit_progress, _COMMIT_INTERVAL_S, self._stop_event):
                self._read_sources()
            self._recorder.commit()
            if not (self._stop_event.is_set() or self._options.dry_run):
                with repeat_in_background(commit_progress, _COMMIT_INTERVAL_S, self._stop_event):
                    self._clean_up()
        except BaseException as error:
            report.state = ImportState.FAILED
            report.error = str(error) if isinstance(error, BlobprocError) else repr(error)
            with suppress(CatalogUnavailable):
                self._recorder.commit()
            raise
        report.state = (
            ImportState.CANCELLED
            if self._stop_event.is_set()
            else ImportState.PARTIAL
            if report.failures
            else ImportState.COMPLETE
        )
        self._recorder.commit()
        return report

    def _validate_options(self, options: FetchOptions) -> FetchOptions:
        sources = list(dict.fromkeys(map(resolve_source, options.sources)))
        if not sources:
            raise InputError("at least one source is required")
        if not (options.label.strip() and options.label.isprintable() and len(options.label) <= 200):
            raise InputError("the provenance label must be 1 to 200 printable characters")
        if options.keep_pointers and is_shared(self._installation.settings):
            raise InputError("--keep-pointers is not supported in a cluster, which stores every original")
        for path in (Path(source) for source in sources):
            if any(path.is_relative_to(directory) for directory in self._state_directories):
                raise InputError(
                    f"{to_printable(path)} is inside blobproc's data or spool directory; move it out first"
                )
            if options.delete_source and not path.is_absolute():
                raise InputError(f"--delete-source requires local files, but {path.name} is remote")
        warcs = options.warcs and resolve_source(options.warcs)
        return options.model_copy(update={"sources": sources, "warcs": warcs})

    def _read_sources(self) -> None:
        installation = self._installation
        if not self._options.dry_run:
            with suppress(StoreUnavailable):  # spool anyway: a run applies takedowns before it stores
                ensure_takedowns_applied(installation)
        with originals.create_file_opener(installation) as opener, self._processes:
            find_stored = partial(
                find_intact_documents, installation, requires_copy=not self._options.keep_pointers
            )
            planner = ImportPlanner(
                self._options,
                opener,
                self._payload_filter,
                find_stored,
                self._state_directories,
                self._is_http_import,
            )
            self._import_files(planner)
            for url_list in planner.url_lists:
                self._import_urls(planner, url_list, opener)

    def _import_files(self, planner: ImportPlanner) -> None:
        import_part, thread_count = partial(self._import_part, planner, "files"), self._settings.threads
        run_in_threads(import_part, self._list_ahead(planner.iter_parts()), thread_count, self._stop_event)
        failure_count = self.report.failures
        run_in_threads(import_part, planner.segment_joiner.iter_parts(), thread_count, self._stop_event)
        # All or none: a file that is read again needs the segments of its neighbours too.
        is_joined = self.report.failures == failure_count and not self._stop_event.is_set()
        if is_joined and not any(tracker.is_frozen for tracker in self._deferred_trackers):
            for tracker in self._deferred_trackers:
                tracker.resume_checkpoints()

    def _import_urls(self, planner: ImportPlanner, url_list: UrlList, opener: FileOpener) -> None:
        from blobproc_assets.importers.url_downloader import UrlDownloader  # httpx and lxml load slowly

        is_trusted = opener.is_trusted if url_list.is_explicit else lambda _: False
        settings, stop_event = self._settings, self._stop_event
        with UrlDownloader(
            settings, self._payload_filter, self._options.label, stop_event, is_trusted
        ) as downloader:
            parts = downloader.iter_parts(url_list.entries)
            run_in_threads(
                partial(self._import_part, planner, "urls"), parts, settings.connections, stop_event
            )

    def _list_ahead(self, parts: Iterable[ImportPart]) -> Iterator[ImportPart]:
        """Yield `parts`, listing ahead of the readers so that the report has the total size early."""
        listed_parts: deque[ImportPart] = deque()
        deadline = time.monotonic() + 1
        for part in parts:
            listed_parts.append(part)
            self._recorder.increment_counts(bytes_listed=part.size)
            if len(listed_parts) > _MAX_PARTS_LISTED_AHEAD or time.monotonic() > deadline:
                yield listed_parts.popleft()
        yield from listed_parts

    def _import_part(self, planner: ImportPlanner, counter_name: str, part: ImportPart) -> None:
        recorder, checkpoint = self._recorder, self._load_checkpoint(part)
        if checkpoint.damage:
            recorder.record_problem(
                Problem(checkpoint.name, f"an earlier import found corrupt data: {checkpoint.damage}")
            )
        recorder.increment_counts(bytes_listed=-min(checkpoint.position, part.size))
        if checkpoint.is_done:
            return recorder.increment_counts(already_imported=1)
        recorder.increment_counts(
            **{counter_name: bool(part.version or part.size)}, resumed=bool(checkpoint.position)
        )
        tracker = CheckpointTracker(recorder, part, checkpoint)
        for result in self._iter_results(planner.warc_reader, part, checkpoint.position):
            match result:
                case ResumePoint(position):
                    tracker.advance_to(position)
                case Problem():
                    recorder.record_problem(result)
                    tracker.record_problem(result)
                case Segment():
                    planner.segment_joiner.add_segment(result)
                    tracker.defer_checkpoints()
                    self._deferred_trackers.add(tracker)
                case Skipped(SkipReason.PRIVATE_ADDRESS | SkipReason.ROBOTS):  # retry: rules may change
                    recorder.record_outcome(result)
                    tracker.freeze_checkpoint()
                case SpooledDocument(sha1, capture) if not capture.warc:
                    recorder.record_outcome(result)
                    deleted_by = self.report.id if self._options.delete_source and not capture.url else None
                    tracker.checkpoint = replace(tracker.checkpoint, sha1=sha1, deleted_by=deleted_by)
                case _:
                    recorder.record_outcome(result)
        return tracker.finish_part(is_done=not self._stop_event.is_set())

    def _load_checkpoint(self, part: ImportPart) -> Checkpoint:
        options = self._options
        scope = (
            part.name,
            options.label,
            options.all_formats,
            options.keep_pointers,
            self._settings.max_size,
        )
        initial_checkpoint = Checkpoint(
            hashlib.sha1(ascii(scope).encode()).hexdigest(), to_printable(part.name), part.version
        )
        catalog = self._installation.catalog
        saved_checkpoint = None if options.again else imports.load_checkpoint(catalog, initial_checkpoint.key)
        if not saved_checkpoint or saved_checkpoint.version != part.version:
            return initial_checkpoint
        is_to_be_deleted = saved_checkpoint.sha1 and options.delete_source
        must_reread = is_to_be_deleted or self._lost_originals.may_be_restored_by(
            saved_checkpoint, part.is_cdx
        )
        return initial_checkpoint if must_reread else saved_checkpoint

    def _iter_results(self, warc_reader: WarcReader, part: ImportPart, position: int) -> SpoolResults:
        is_local_warc = part.name.startswith("/") and part.name.endswith(
            (".warc", ".warc.gz", ".warc.zst", ".arc", ".arc.gz")
        )
        if is_local_warc and self.report.bytes_listed > MIN_BYTES_FOR_PROCESSES:
            spool = self._spooler.spool
            return self._processes.iter_results(
                ReadTask(warc_reader, part.name, position, spool.root if spool else None),
                part.size,
                self._choose_process_count(part.size - position),
                self._should_continue,
            )
        return self._spooler.iter_results(to_printable(part.name), part.iter_events(position))

    def _choose_process_count(self, unread_bytes: int) -> int:
        """Share the processes among files by unread bytes. One more than the cores covers fsync waits."""
        total_count = min(self._settings.threads, (os.process_cpu_count() or 1) + 1)
        total_bytes = max(self.report.bytes_listed - self.report.bytes_read, unread_bytes, 1)
        return max(1, round(total_count * unread_bytes / total_bytes))

    def _should_continue(self, needs_disk_space: bool) -> bool:
        if needs_disk_space and not self._options.dry_run:
            wait_for_disk_space(self._installation)
        return not self._stop_event.is_set()

    def _clean_up(self) -> None:
        revisits.discard_unlinked(self._installation.catalog, self.report.id)
        if self._options.delete_source:
            from blobproc_assets.importers.source_cleanup import delete_source_files  # loads the pipeline

            delete_source_files(self._installation, self._recorder)
