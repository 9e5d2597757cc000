"""The options for deriving one document."""

from collections.abc import Callable
from dataclasses import dataclass, field

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.models import Asset, Status
from blobproc_assets.settings.derive import LimitSettings, OcrSettings


@dataclass(slots=True, eq=False)
class Checkpoints:
    """The OCR results of single pages, from which an interrupted parse resumes."""

    values: dict[str, bytes] = field(default_factory=dict)
    on_save: Callable[[str, bytes], None] | None = None
    """Stores a new checkpoint. It is not pickled, so a parser process sets its own."""

    def load(self, key: str) -> bytes:
        return self.values.get(key, b"")

    def save(self, key: str, value: bytes) -> None:
        self.values[key] = value
        if self.on_save:
            self.on_save(key, value)

    def __reduce__(self) -> tuple[object, ...]:
        return Checkpoints, (self.values,)


@dataclass(frozen=True, slots=True)
class DeriveRequest:
    assets: frozenset[Asset]
    limits: LimitSettings
    declared_type: str = ""
    """The media type declared by the sender or implied by the file name."""
    ocr: OcrSettings | None = None
    """Set only in the OCR lane. If None, pages that need OCR are flagged and skipped."""
    force_ocr: bool = False
    """Run OCR on every page, including pages that have usable text."""
    requires_searchable_pdf: bool = False
    sha1: str = ""
    """The document's SHA1, if the caller has already verified it."""
    password: str = field(default="", repr=False)
    """The password of an encrypted PDF."""
    max_attachments: int | None = None
    """Read only this many attachments of each container."""
    checkpoints: Checkpoints = field(default_factory=Checkpoints, repr=False, compare=False)

    def check_size(self, size: int) -> None:
        if size > (limit := self.limits.max_file_size):
            raise DocumentError(
                Status.TOO_LARGE, f"file size {size} exceeds limits.max_file_size ({limit} bytes)"
            )

    def check_page_count(self, count: int) -> None:
        if count > (limit := self.limits.max_pages):
            raise DocumentError(Status.TOO_LARGE, f"page count {count} exceeds limits.max_pages ({limit})")
