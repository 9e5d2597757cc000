"""Process `/async` tasks: fetch each document into the spool, and later emit its parse result.

Between the two stages, the lanes process the document like any other.
"""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal

from blobproc_assets.catalog import derivatives, tika_tasks
from blobproc_assets.catalog.rows import DerivativeRow, Document
from blobproc_assets.catalog.tika_tasks import Stage, TikaTask
from blobproc_assets.concurrency import map_in_threads
from blobproc_assets.derive import tesseract
from blobproc_assets.derive.media_types import PREFIX_BYTES
from blobproc_assets.errors import InputError, Outage
from blobproc_assets.ingest import registration
from blobproc_assets.ingest.backpressure import wait_for_disk_space
from blobproc_assets.ingest.spool_writer import SpoolWriter
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Capture, Flag, Lane, Priority, utc_now
from blobproc_assets.pipeline.writer import locate_object
from blobproc_assets.settings.tika import S3_SCHEME, parse_endpoints
from blobproc_assets.tika import responses
from blobproc_assets.tika.endpoints import DirectoryEndpoint, Endpoint, NoSuchKey
from blobproc_assets.tika.s3_endpoint import S3Endpoint
from blobproc_assets.tika.tuples import FetchEmit

log = logging.getLogger(__name__)

SOURCE = "tika"
_BATCH_SIZE = 100
_THREADS = 4
_POLL_S = 0.5

Step = Callable[[TikaTask, FetchEmit], TikaTask | None]
"""Returns the updated task, or None if the task is complete."""


class Pipes:
    def __init__(self, installation: Installation) -> None:
        self._installation, self._settings = installation, installation.settings
        self._get_endpoint = cache(self._open_endpoint)
        self.counts = Counter(fetched=0, finished=0, failed=0)

    def has_work(self) -> bool:
        catalog = self._installation.catalog
        return any(tika_tasks.list_due_tasks(catalog, stage, 1) for stage in (Stage.FETCHING, Stage.EMITTING))

    def process_tasks(self, linger_s: float = 0) -> None:
        """Run until no task has been due for `linger_s`. With 0, attempt each stage of each task once."""
        started_at, last_active_at = utc_now(), time.monotonic()
        while not self._installation.stopping.is_set():
            due_by = utc_now() if linger_s else started_at
            processed_count = self._process_batch(Stage.FETCHING, self._fetch_document, due_by)
            checked_count = self.advance_parsed_tasks(due_by)
            processed_count += self._process_batch(Stage.EMITTING, self._emit_result, due_by)
            if processed_count:
                last_active_at = time.monotonic()
            elif not checked_count:
                if time.monotonic() - last_active_at >= linger_s:
                    return
                self._installation.stopping.wait(_POLL_S)

    def advance_parsed_tasks(self, due_by: datetime | None = None) -> int:
        """Move tasks with parsed documents to the emit stage. Return the number of tasks checked."""
        catalog = self._installation.catalog
        if not (tasks := tika_tasks.list_due_tasks(catalog, Stage.PARSING, 5 * _BATCH_SIZE, due_by)):
            return 0
        documents = {
            document.sha1: document
            for document in derivatives.load_documents(catalog, {task.sha1 or "" for task in tasks})
        }
        ocr = self._settings.ocr
        has_ocr = cache(lambda: ocr.enabled and not tesseract.find_missing_dependency(ocr))

        def advance_task(task: TikaTask) -> TikaTask:
            document = documents.get(task.sha1 or "")
            content_asset = FetchEmit.model_validate_json(task.request).handler_config.type.asset
            if document and _is_unfinished(document, content_asset, has_ocr):
                return task.to_deferred()
            return replace(task.with_stage(Stage.EMITTING), due_at=task.due_at)

        tika_tasks.update_tasks(catalog, list(map(advance_task, tasks)))
        return len(tasks)

    def _process_batch(self, stage: Stage, step: Step, due_by: datetime) -> int:
        catalog = self._installation.catalog
        if not (tasks := tika_tasks.list_due_tasks(catalog, stage, _BATCH_SIZE, due_by)):
            return 0
        outages: dict[str, Outage] = {}

        def run_step(task: TikaTask) -> tuple[TikaTask, TikaTask | None]:
            request = FetchEmit.model_validate_json(task.request)
            endpoint_name = request.fetcher if stage is Stage.FETCHING else request.emitter
            try:
                if outage := outages.get(endpoint_name):  # avoids one timeout per task
                    return task, task.to_deferred(str(outage))
                return task, step(task, request)
            except InputError as error:
                log.warning(f"/async task {request.fetcher}:{request.fetch_key!r} failed: {error}")
                return task, task.with_stage(Stage.FAILED, str(error))
            except Outage as error:
                outages[endpoint_name] = error
                # Double the delay, so that this task is retried last in case it caused the outage.
                deferred_task = task.to_deferred(str(error))
                return task, replace(
                    deferred_task, due_at=deferred_task.due_at + (deferred_task.due_at - utc_now())
                )

        outcomes = list(map_in_threads(run_step, tasks, _THREADS, self._installation.stopping))
        updated_tasks = [new_task for _, new_task in outcomes if new_task]
        if stage is Stage.FETCHING:
            # After this, a document that is missing from the catalog has been deleted by a takedown.
            registration.register_receipts(self._installation)
        tika_tasks.update_tasks(
            catalog, updated_tasks, [old_task for old_task, new_task in outcomes if not new_task]
        )
        self.counts["failed"] += sum(task.stage is Stage.FAILED for task in updated_tasks)
        self.counts["fetched"] += sum(task.stage is Stage.PARSING for task in updated_tasks)
        self.counts["finished"] += len(outcomes) - len(updated_tasks)
        return len(tasks)

    def _open_endpoint(self, role: Literal["fetchers", "emitters"], name: str) -> Endpoint:
        if not (root := parse_endpoints(getattr(self._settings.tika, role)).get(name)):
            raise Outage(f"--tika-{role} has no endpoint {name!r} in this process; use the receiver's value")
        endpoint = (
            S3Endpoint(root, self._settings.s3)
            if root.startswith(S3_SCHEME)
            else DirectoryEndpoint(Path(root))
        )
        if role == "emitters":
            endpoint.create()
        return endpoint

    def _fetch_document(self, task: TikaTask, request: FetchEmit) -> TikaTask:
        wait_for_disk_space(self._installation)
        fetcher, limits = self._get_endpoint("fetchers", request.fetcher), self._settings.limits
        prefix = b""
        with SpoolWriter(self._installation.spool) as writer:
            for chunk in fetcher.read(request.fetch_key, request.byte_range):
                prefix = prefix or chunk[:PREFIX_BYTES]
                writer.write([chunk])
                if writer.size > limits.max_file_size:
                    raise InputError(f"the file exceeds --max-file-size ({limits.max_file_size} bytes)")
            capture = Capture(
                SOURCE,
                captured_at=task.created_at,
                declared_type=responses.detect_type(prefix, "" if request.byte_range else request.fetch_key),
                record_id=f"{request.fetcher}:{request.fetch_key}",
            )
            receipt = writer.commit(capture, Priority.BACKFILL)
        return replace(task.with_stage(Stage.PARSING), sha1=receipt.sha1, due_at=task.due_at)

    def _emit_result(self, task: TikaTask, request: FetchEmit) -> None:
        result = self._load_parse_result(task, request)
        if result.has_failed and request.on_parse_exception == "skip":
            raise InputError(f"{result.status}: {result.reason}")
        config = request.handler_config
        if 0 <= config.max_embedded_resources < (count := len(result.metadata.get("attachments", ()))):
            raise InputError(
                f"maxEmbeddedResources is {config.max_embedded_resources}, but the archived text "
                f"includes all {count} attachments; raise the limit, or use /rmeta"
            )
        metadata = responses.build_metadata(result, config.type, config.write_limit)
        metadata = responses.convert_keys(metadata, self._settings.tika.api_version)
        data = responses.encode_json([metadata | request.metadata])
        emitter, key = self._get_endpoint("emitters", request.emitter), f"{request.emit_key}.json"
        on_exists = self._settings.tika.on_exists
        if on_exists != "replace":
            with suppress(NoSuchKey):
                # Identical content comes from this task before a crash, or from a duplicate tuple.
                if _is_equal(emitter.read(key), data) or on_exists == "skip":
                    return
                raise InputError(
                    f"output {key!r} exists; delete it, or set --tika-on-exists to replace or skip"
                )
        emitter.write(key, data)

    def _load_parse_result(self, task: TikaTask, request: FetchEmit) -> responses.ParseResult:
        installation = self._installation
        if not (document := derivatives.load_document(installation.catalog, task.sha1 or "")):
            raise InputError(f"document {task.sha1} was deleted by `blobproc forget`")
        content_asset = request.handler_config.type.asset
        if not (row := document.derivatives.get(content_asset)):
            raise InputError(f"{content_asset} is disabled; add it to --assets, or choose another handler")
        metadata = derivatives.load_contents(installation.catalog, Asset.METADATA, [document.sha1])
        return responses.ParseResult(
            row.status,
            row.reason,
            row.producer,
            self._read_content(document.get_derivative(Asset.TEXT)),
            json.loads(metadata.get(document.sha1, "{}")),
            document.declared_type,
            document.size,
            name=PurePosixPath(request.fetch_key).name,
            lacks_ocr=Flag.NEEDS_OCR in row.flags,
            markdown=self._read_content(row) if content_asset is Asset.MARKDOWN else "",
        )

    def _read_content(self, row: DerivativeRow) -> str:
        installation = self._installation
        content = installation.store.get(locate_object(installation.layout, row)) if row.key else b""
        if content is None:
            raise InputError(
                f"the {row.asset} of {row.sha1} is missing from the store; run `blobproc verify`"
            )
        return content.decode(errors="replace")


def _is_unfinished(document: Document, content_asset: Asset, has_ocr: Callable[[], bool]) -> bool:
    """Return True if a needed row is still queued, ignoring reruns and OCR that cannot run."""
    return any(
        has_ocr() if row.lane is Lane.OCR else row.lane and row.priority < Priority.RERUN
        for row in map(document.get_derivative, {Asset.TEXT, Asset.METADATA, content_asset})
    )


def _is_equal(chunks: Iterator[bytes], data: bytes) -> bool:
    offset = 0
    for chunk in chunks:
        if chunk != data[offset : offset + len(chunk)]:
            return False
        offset += len(chunk)
    return offset == len(data)
