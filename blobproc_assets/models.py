"""The types and records that every layer shares."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum, StrEnum
from typing import TypedDict

from blobproc_assets.credentials import strip_credentials

type Sha1 = str
"""Forty lower-case hex digits."""

GROBID_PRODUCER_PREFIX = "grobid/"
"""Starts the producer of every result from GROBID, and of no other."""

PDF_TYPE = "application/pdf"
HTML_TYPES = ("text/html", "application/xhtml+xml")
MAIL_TYPE = "message/rfc822"
TEXT_TYPES = ("text/plain", "text/csv", "text/markdown", "text/tab-separated-values")


def parse_media_type(header: str) -> str:
    """Return the lower-case media type of a Content-Type `header`, without its parameters."""
    return header.partition(";")[0].strip().lower().replace("\0", "")[:100]


def to_sha1(text: str) -> Sha1 | None:
    return text.lower() if re.fullmatch(r"[0-9a-fA-F]{40}", text) else None


def estimate_total(partial_sum: int, last_sha1: Sha1) -> int:
    """Extrapolate a sum over the documents up to `last_sha1` to all, as SHA1s are uniformly distributed."""
    return round(partial_sum * 2**160 / (int(last_sha1, 16) + 1))


def utc_now() -> datetime:
    return datetime.now(UTC)


class Figures(TypedDict, total=False):
    """Small values that describe a derivative, stored as JSON in its row and shown in the UI."""

    # text and metadata
    pages: int
    words: int
    damaged_pages: int
    ocr_pages: int
    garbled_score: float
    title: str
    language: str
    media_type: str
    # thumbnail
    width: int
    height: int
    # tei
    authors: int
    sections: int
    references: int
    confidence: float
    seconds: float
    # weblinks
    links: int
    # pdf
    copy_waived: bool


class Asset(StrEnum):
    PDF = "pdf"
    TEXT = "text"
    THUMBNAIL = "thumbnail"
    TEI = "tei"
    METADATA = "metadata"
    WEBLINKS = "weblinks"
    MARKDOWN = "markdown"


class Status(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    NEEDS_OCR = "needs-ocr"
    NOT_PDF = "not-pdf"
    EMPTY_PDF = "empty-pdf"
    ENCRYPTED = "encrypted"
    PARSE_ERROR = "parse-error"
    BAD_PDF = "bad-pdf"
    TIMEOUT = "timeout"
    TOO_LARGE = "too-large"


class Flag(StrEnum):
    TRUNCATED = "truncated"
    REPAIRED = "repaired"
    DAMAGED_PAGES = "damaged-pages"
    GARBLED = "garbled"
    INCOMPLETE = "incomplete"
    NEEDS_OCR = "needs-ocr"
    OCR = "ocr"
    UNMAPPED_GLYPHS = "unmapped-glyphs"
    GUESSED_CHARACTERS = "guessed-characters"
    LINE_NUMBERS_REMOVED = "line-numbers-removed"
    PLACEHOLDER = "placeholder"


class Lane(StrEnum):
    """Independent work queues, in the order in which a document passes through them."""

    LOCAL = "local"
    OCR = "ocr"
    GROBID = "grobid"


class Priority(IntEnum):
    """Lower values are processed first. The gaps allow ordering within a class."""

    LIVE = 0
    BACKFILL = 100
    RERUN = 200

    @classmethod
    def from_rank(cls, rank: int) -> Priority:
        return max(priority for priority in cls if priority <= rank)


@dataclass(frozen=True, slots=True)
class Derivative:
    """The result of deriving one asset from one document."""

    asset: Asset
    status: Status
    producer: str
    """Tool, version and options, such as `grobid/0.8.2 consolidate=0`."""
    content: bytes | None = None
    reason: str = ""
    flags: frozenset[Flag] = frozenset()
    """Properties of the document that were detected during derivation."""
    figures: Figures = field(default_factory=Figures)
    searchable_pdf: bytes | None = None
    """If OCR ran: a copy of the document with the recognized text as a layer, for GROBID."""


@dataclass(frozen=True, slots=True)
class Capture:
    """A record of where and when a document was obtained."""

    source: str
    """A provenance label: `upload`, `spool`, `files`, or the one given to an import."""
    url: str = ""
    captured_at: datetime = field(default_factory=utc_now)
    declared_type: str = ""
    """The media type that the sender or the file name claims. Empty if neither declares one."""
    record_id: str = ""
    """The data source's own id for the document, or the path of a file."""
    warc: str = ""
    warc_offset: int | None = None
    warc_length: int | None = None
    truncated: bool = False
    holds_original: bool = False
    """True if the WARC record is the only copy of the original, so the store keeps none."""

    def __post_init__(self) -> None:
        # Every source builds a Capture, and so does reading a receipt from the spool's journal. A pointer's
        # `warc` is exempt because it is the only way to the document's bytes.
        for name in ("url", "record_id") if self.holds_original else ("url", "record_id", "warc"):
            object.__setattr__(self, name, strip_credentials(getattr(self, name)))


@dataclass(frozen=True, slots=True)
class Receipt:
    """A record that a document was written to the spool."""

    sha1: Sha1
    size: int
    capture: Capture
    priority: Priority
