"""Converts the records of a WARC or ARC file into import events."""

import base64
import hashlib
import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO

from blobproc_assets.cdx.lines import REVISIT_TYPE
from blobproc_assets.credentials import strip_credentials
from blobproc_assets.filesystem import to_printable
from blobproc_assets.importers.events import (
    FoundDocument,
    ImportEvents,
    Outcome,
    Problem,
    RangeEnd,
    ResumePoint,
    Revisit,
    Segment,
    Skipped,
    SkipReason,
)
from blobproc_assets.importers.payload_filter import PayloadFilter
from blobproc_assets.models import Capture, to_sha1
from blobproc_assets.streams.byte_stream import MalformedData
from blobproc_assets.warc.payloads import Payload
from blobproc_assets.warc.records import NUMBER, DamagedRecord, IntactRecord, WarcRecord, scan_records

_EMPTY_SHA1 = hashlib.sha1().hexdigest()
_NOT_A_RESPONSE = Skipped(SkipReason.NOT_A_RESPONSE)
_CRAWLER_METADATA_SCHEMES = ("dns:", "metadata:", "urn:", "whois:")


def to_digest_alias(raw_digest: str) -> str:
    """Normalize a payload digest to 40 hex digits; a SHA1 keeps its value. Return "" if it is absent."""
    digest = re.sub("^sha-?1:", "", raw_digest.lower())
    if re.fullmatch("[a-z2-7]{32}", digest):
        digest = base64.b32decode(digest, casefold=True).hex()
    if digest in ("", "-", _EMPTY_SHA1):  # some writers record the digest of a revisit's empty body
        return ""
    return to_sha1(digest) or hashlib.sha1(digest.encode()).hexdigest()


def to_capture_alias(url: str, captured_at: datetime) -> str:
    return hashlib.sha1(f"{url} {captured_at.timestamp()}".encode()).hexdigest()


def parse_segment(record: WarcRecord) -> Segment | None:
    """Return the segment headers of `record`, or None if it is not segmented."""
    if not (raw_number := record.get_header("WARC-Segment-Number")):
        return None
    if not NUMBER.fullmatch(raw_number):
        raise MalformedData(f"WARC-Segment-Number {raw_number[:40]!r} is not a valid integer")
    id_header = "WARC-Record-ID" if int(raw_number) == 1 else "WARC-Segment-Origin-ID"
    if not (origin_id := record.get_uri(id_header)):
        raise MalformedData(f"segment {raw_number} has no {id_header}")
    is_last, is_truncated = "WARC-Segment-Total-Length" in record.headers, "WARC-Truncated" in record.headers
    return Segment(origin_id, int(raw_number), record.url, is_last, is_truncated)


@dataclass(frozen=True, slots=True)
class WarcReader:
    payload_filter: PayloadFilter
    label: str
    keep_pointers: bool = False

    def iter_events(
        self, file: IO[bytes], location: str, offset: int, end: int | None = None
    ) -> ImportEvents:
        """If `end` is given, stop with a `RangeEnd` after the first intact record that reaches it."""
        for record in scan_records(file, self.classify_record, offset, location):
            yield self.attach_location(location, record)
            if isinstance(record, IntactRecord):
                # Inside a gzip member of several records, `resume_at` is the member's own offset.
                if end is not None and record.resume_at >= end and record.resume_at > record.offset:
                    yield RangeEnd(record.resume_at)
                    return
                yield ResumePoint(record.resume_at)

    def classify_record(self, record: WarcRecord) -> FoundDocument | Revisit | Skipped | Segment:
        return parse_segment(record) or self.classify_block(record)

    def classify_block(self, record: WarcRecord) -> FoundDocument | Revisit | Skipped:
        """Classify an unsegmented record, or one whose segments have been joined."""
        record_type = record.get_header("WARC-Type").lower()
        if record_type not in ("response", "resource", "revisit"):
            return _NOT_A_RESPONSE
        if (url := record.url).startswith(_CRAWLER_METADATA_SCHEMES):
            return _NOT_A_RESPONSE
        payload = Payload.from_record(record, self.payload_filter.max_size)
        if record_type == "revisit":
            return self._classify_revisit(record, payload)
        if payload.status != 200:
            return Skipped(SkipReason.HTTP_STATUS)
        content = self.payload_filter.filter_payload(payload, payload.declared_type, url)
        if isinstance(content, Skipped):
            return content
        capture = Capture(
            self.label, url, record.get_time(), payload.declared_type, truncated=payload.truncated
        )
        # The digest of a truncated record may be that of the whole document, which is still to be fetched.
        digest = "" if payload.truncated else to_digest_alias(record.get_header("WARC-Payload-Digest"))
        return FoundDocument(
            content, capture, list(filter(None, (digest, to_capture_alias(url, capture.captured_at))))
        )

    def attach_location(
        self, location: str, record: IntactRecord[FoundDocument | Revisit | Skipped | Segment] | DamagedRecord
    ) -> Outcome | Segment:
        """Add the file, offset and length of `record`, known only after it is read, to its outcome."""
        if isinstance(record, DamagedRecord):
            return Problem(
                to_printable(location), record.reason, record.offset, url=record.url, is_damage=True
            )
        if isinstance(outcome := record.value, Skipped):
            return outcome
        if isinstance(outcome, Segment):
            return replace(outcome, location=location, offset=record.offset)
        is_addressable = record.length is not None and to_printable(location) == location
        # A pointer is stored without credentials, so it could not reach a WARC that needs them.
        is_pointer = self.keep_pointers and is_addressable and strip_credentials(location) == location
        capture = replace(
            outcome.capture,
            warc=to_printable(location),
            warc_offset=record.offset if is_addressable else None,
            warc_length=record.length,
            holds_original=is_pointer and isinstance(outcome, FoundDocument),
        )
        return replace(outcome, capture=capture)

    def _classify_revisit(self, record: WarcRecord, payload: Payload) -> Revisit | Skipped:
        if payload.status not in (200, 304):
            return Skipped(SkipReason.HTTP_STATUS)
        alias = to_digest_alias(record.get_header("WARC-Payload-Digest"))
        if not alias and record.get_header("WARC-Refers-To-Date"):
            original_url = record.get_uri("WARC-Refers-To-Target-URI") or record.url
            alias = to_capture_alias(original_url, record.get_time("WARC-Refers-To-Date"))
        if not alias:
            return Skipped(SkipReason.UNLINKED_REVISIT)
        declared_type = "" if payload.declared_type == "application/http" else payload.declared_type
        capture = Capture(self.label, record.url, record.get_time(), REVISIT_TYPE)
        return Revisit(alias, capture, self.payload_filter.may_accept(declared_type, record.url))
