"""The events that reading a source yields, and the parts into which a source is split."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import IO

from blobproc_assets.credentials import strip_credentials
from blobproc_assets.models import Capture


def _strip_fields(event: object, *names: str) -> None:
    for name in names:
        object.__setattr__(event, name, strip_credentials(getattr(event, name)))


class SkipReason(StrEnum):
    """The reason why a record, file or URL was skipped. Values are stored in reports."""

    NOT_A_RESPONSE = "not-a-response"
    HTTP_STATUS = "http-status"
    NOT_PDF = "not-pdf"
    EMPTY = "empty"
    UNDECODABLE = "undecodable"
    TOO_LARGE = "too-large"
    FORGOTTEN = "forgotten"
    UNLINKED_REVISIT = "unlinked-revisit"
    ROBOTS = "robots"
    PRIVATE_ADDRESS = "private-address"
    BAD_REDIRECT = "bad-redirect"


@dataclass(frozen=True, slots=True)
class FoundDocument:
    content: IO[bytes]
    """The consumer of the event must close it."""
    capture: Capture
    aliases: Sequence[str] = ()
    """The digests by which revisits and CDX lines may refer to the document."""
    final_url: str = ""
    """The URL after redirects and a landing page, if different. It gets its own capture."""


@dataclass(frozen=True, slots=True)
class Revisit:
    alias: str
    capture: Capture
    may_be_accepted: bool
    """Inferred from the declared type and URL. If true, the revisit stays pending after the import ends."""


@dataclass(frozen=True, slots=True)
class StoredCapture:
    """A capture listed in a CDX file, whose document is already stored."""

    sha1: str
    capture: Capture


@dataclass(frozen=True, slots=True)
class Skipped:
    reason: SkipReason
    where: str = ""
    """The file or URL. Set only for skips that the report lists individually."""
    detail: str = ""

    def __post_init__(self) -> None:
        _strip_fields(self, "where", "detail")


@dataclass(frozen=True, slots=True)
class Problem:
    """A read failure, which makes the import partial."""

    where: str
    reason: str
    offset: int | None = None
    line: int | None = None
    url: str = ""
    is_damage: bool = False
    """True if the source data is corrupt. False for a failure that the next import retries."""

    def __post_init__(self) -> None:
        _strip_fields(self, "where", "reason", "url")

    def __str__(self) -> str:
        offset = "" if self.offset is None else f" at offset {self.offset}"
        line = "" if self.line is None else f", line {self.line}"
        return f"{self.where}{line}{offset}{self.url and f' ({self.url})'}: {self.reason}"


@dataclass(frozen=True, slots=True)
class Segment:
    """One segment of a WARC record. `SegmentJoiner` reads its block once all files have been scanned."""

    origin_id: str
    """The WARC-Record-ID of the first segment."""
    number: int
    url: str
    is_last: bool
    is_truncated: bool
    location: str = ""
    offset: int = 0


@dataclass(frozen=True, slots=True)
class ResumePoint:
    """A position from which a later import can resume."""

    position: int


@dataclass(frozen=True, slots=True)
class RangeEnd(ResumePoint):
    """The last event of a byte range of an archive. The next range starts at `position`."""


type Outcome = FoundDocument | Revisit | StoredCapture | Skipped | Problem
type ImportEvents = Generator[Outcome | Segment | ResumePoint]


@dataclass(frozen=True, slots=True)
class ImportPart:
    """A file or URL that has its own checkpoint."""

    name: str
    iter_events: Callable[[int], ImportEvents]
    """Called with 0 or with the position of an earlier `ResumePoint`."""
    version: str = ""
    """A checkpoint is valid for one version. A part without a version is always read."""
    size: int = 0
    """The size in bytes. If nonzero, positions are byte offsets."""
    is_cdx: bool = False

    def __post_init__(self) -> None:
        _strip_fields(self, "name")


def create_failed_part(problem: Problem) -> ImportPart:
    """Return a part that only yields `problem`, for a source that could not be listed."""

    def iter_events(_: int) -> ImportEvents:
        yield problem

    return ImportPart(problem.where, iter_events)
