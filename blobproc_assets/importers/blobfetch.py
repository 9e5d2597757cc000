"""Implements `blobfetch`: copies the PDFs of web archives to a directory or a receiver, without a catalog."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO
from urllib.parse import quote

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.errors import BlobprocError, Outage
from blobproc_assets.importers.events import (
    FoundDocument,
    ImportPart,
    Problem,
    ResumePoint,
    Revisit,
    Segment,
    Skipped,
)
from blobproc_assets.importers.payload_filter import PayloadFilter
from blobproc_assets.importers.planner import ImportPlanner
from blobproc_assets.importers.segment_joiner import SegmentJoiner
from blobproc_assets.importers.warc_reader import WarcReader
from blobproc_assets.ingest.spool_writer import CHUNK_BYTES
from blobproc_assets.models import PDF_TYPE, Capture
from blobproc_assets.options import FetchOptions
from blobproc_assets.streams.opener import FileOpener
from blobproc_assets.streams.ranged_file import FileUnreachable, FileUnreadable
from blobproc_assets.warc.random_access import RecordReader
from blobproc_assets.warc.records import IntactRecord

Sink = Callable[[IO[bytes], str], None]
"""Called with a document's content, positioned at offset 0, and its URL."""

_MAX_CACHED_ORIGINALS = 200_000
_INDEX_BANNER = '"blobproc serve"'  # the response of this receiver and the Go one to any request for `/`


class DocumentRejected(BlobprocError):
    """A sink rejected one document. The run continues with the next."""


def save_to_directory(directory: Path, content: IO[bytes], _: str) -> None:
    """Write `content` to `directory` atomically, named by its SHA1 so that a repeated run is idempotent."""
    target = directory / f"blobfetch-{hashlib.file_digest(content, 'sha1').hexdigest()}.pdf"  # type: ignore[call-overload]
    content.seek(0)
    staged_path = directory / f".blobfetch-{os.getpid()}"
    try:
        with staged_path.open("wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        staged_path.replace(target)
    finally:
        staged_path.unlink(missing_ok=True)


@dataclass(frozen=True, slots=True)
class ReceiverSink:
    opener: FileOpener
    url: str
    token: str

    def __call__(self, content: IO[bytes], source_url: str) -> None:
        """POST `content` to the receiver.

        HTTP 429 is retried indefinitely, other transient errors a few times.
        """
        from blobproc_assets.streams import http_client

        headers = {
            "Content-Type": PDF_TYPE,
            "Content-Length": str(content.seek(0, os.SEEK_END)),
            "X-BLOBPROC-URL": quote(source_url, safe="%/:?#[]@!$&'()*+,;=|^`{}\\"),
        } | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        failure_count, display_url = 0, strip_credentials(self.url)
        while True:
            content.seek(0)
            response = None
            try:
                body = iter(partial(content.read, CHUNK_BYTES), b"")
                response = self.opener.http.post(self.url, content=body, headers=headers)
            except http_client.HTTP_ERRORS as error:
                cause = http_client.describe_error(error)
            else:
                cause = f"HTTP {response.status_code} {response.text[:200].strip()}"
                if response.is_success and _INDEX_BANNER in response.text:
                    raise Outage(f"{display_url} is the receiver's index page; append /spool to -u")
                if response.is_success:
                    return
                if response.status_code in (401, 403, 404, 405) or response.is_redirect:
                    raise Outage(f"cannot post to {display_url}: {cause}; check -u and BLOBPROC_SERVER_TOKEN")
                if response.status_code not in http_client.TRANSIENT_STATUSES:
                    raise DocumentRejected(f"the receiver rejected the document: {cause}")
            delay_s = min(
                http_client.compute_retry_delay_s(failure_count, response), http_client.MAX_RETRY_DELAY_S
            )
            failure_count += not (response and response.status_code == 429)
            if failure_count > self.opener.settings.retries:
                raise Outage(f"cannot post to {display_url}: {cause}; repeat the command to resume")
            self.opener.stop_event.wait(max(delay_s, 0.1))


class BlobfetchJob:
    def __init__(
        self,
        opener: FileOpener,
        sinks: Sequence[Sink],
        progress_file: Path | None,
        report_error: Callable[[str], object],
    ) -> None:
        """`progress_file` records the positions of an interrupted run, and is deleted on completion."""
        self._opener, self._sinks, self._progress_file = opener, sinks, progress_file
        self._report_error, self._record_reader = report_error, RecordReader(opener)
        self._payload_filter = PayloadFilter(opener.settings.max_size)
        self._originals: dict[str, Capture] = {}
        self._positions: dict[str, int] = {}
        self.counts: Counter[str] = Counter()

    def run(self, source: str) -> None:
        self._load_progress()
        planner = ImportPlanner(FetchOptions(sources=[source]), self._opener, self._payload_filter)
        is_finished = True
        for part in chain(planner.iter_parts(), planner.segment_joiner.iter_parts()):
            is_finished &= self._deliver_part(part, planner.segment_joiner)
        if planner.url_lists:
            self._record_failure(f"{source} is not a web archive; use `blobproc fetch` for URL lists")
        if is_finished and self._progress_file:
            self._progress_file.unlink(missing_ok=True)

    def _deliver_part(self, part: ImportPart, segment_joiner: SegmentJoiner) -> bool:
        """Deliver the documents of `part`. Return False if a retry could deliver more."""
        key, is_finished, has_unsaved_progress = f"{part.name} {part.version}", True, False
        if (position := self._positions.get(key, 0)) < 0:
            return True
        is_resumable = bool(part.version)
        try:
            for event in part.iter_events(position):
                match event:
                    case ResumePoint(position) if has_unsaved_progress and is_finished and is_resumable:
                        has_unsaved_progress = False
                        self._save_progress(key, position)
                    case FoundDocument():
                        has_unsaved_progress = True
                        self._cache_original(event)
                        self._deliver_document(event.content, event.capture.url)
                    case Revisit():
                        self._deliver_revisit(event)
                    case Segment():
                        is_resumable = False  # an interrupted run must find the segment again
                        segment_joiner.add_segment(event)
                    case Skipped(reason):
                        self.counts[reason] += 1
                    case Problem():
                        is_finished &= event.is_damage
                        self._record_failure(str(event))
        except (FileUnreadable, FileUnreachable) as error:
            self._record_failure(f"{part.name}: {error}")
            return False
        if is_finished and is_resumable:
            self._save_progress(key, -1)
        return is_finished

    def _deliver_document(self, content: IO[bytes], url: str) -> None:
        with content:
            try:
                for sink in self._sinks:
                    content.seek(0)
                    sink(content, url)
            except DocumentRejected as error:
                return self._record_failure(f"{url}: {error}")
        self.counts["PDFs"] += 1
        return None

    def _cache_original(self, document: FoundDocument) -> None:
        if len(self._originals) > _MAX_CACHED_ORIGINALS:
            self._originals.clear()
        if document.capture.warc_offset is not None:
            self._originals |= dict.fromkeys(document.aliases, document.capture)

    def _deliver_revisit(self, revisit: Revisit) -> None:
        """Read the original again and deliver it, because a receiver accepts a URL only with a document."""
        if original := self._originals.get(revisit.alias):
            classify_record = WarcReader(self._payload_filter, "").classify_record
            record = self._record_reader.read_record(
                original.warc, original.warc_offset or 0, original.warc_length, classify_record
            )
            if isinstance(record, IntactRecord) and isinstance(record.value, FoundDocument):
                return self._deliver_document(record.value.content, revisit.capture.url)
        self.counts["unlinked-revisit"] += 1
        return None

    def _record_failure(self, message: str) -> None:
        self.counts["failures"] += 1
        self._report_error(message)

    def _load_progress(self) -> None:
        if self._progress_file and self._progress_file.exists():
            # Drop the last line if a crash left it unterminated.
            self._positions = dict(map(json.loads, self._progress_file.read_text().split("\n")[:-1]))
            self._progress_file.write_text(
                "".join(json.dumps(item) + "\n" for item in self._positions.items())
            )

    def _save_progress(self, key: str, position: int) -> None:
        if self._progress_file:
            # This may create the data directory, which must be accessible to its owner only.
            self._progress_file.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
            self._progress_file.parent.mkdir(exist_ok=True)
            with self._progress_file.open("a") as file:
                file.write(json.dumps([key, position]) + "\n")
