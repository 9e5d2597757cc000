"""The format-independent result of parsing a document."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from blobproc_assets.derive.blocks import Block
from blobproc_assets.models import Figures, Flag, Status

type ProgressCallback = Callable[[str, int], None]
"""Called with the stage name and the 1-based page number before that stage or page starts."""


class DocumentError(Exception):
    """A problem in the document that results in a derivative `status` other than success."""

    def __init__(self, status: Status, reason: str, flags: frozenset[Flag] = frozenset()) -> None:
        super().__init__(reason)
        self.status, self.reason, self.flags = status, reason, flags


@dataclass(frozen=True, slots=True)
class EmbeddedFile:
    """A file inside a document, loaded on demand."""

    name: str
    declared_type: str
    load: Callable[[int], bytes | None]
    """Takes a size limit in bytes. Returns the file's bytes, or None if they exceed the limit."""


@dataclass(frozen=True, slots=True)
class AttachmentResult:
    """The outcome of parsing an embedded file."""

    name: str
    size: int
    status: Status
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Content:
    pages: Sequence[str]
    """Normalized text of each page, before dehyphenation."""
    build_blocks: Callable[[], Iterable[Block]] = tuple
    """Returns the document model, except for the pages of a PDF, whose blocks come from their layout."""
    links: frozenset[str] = frozenset()
    """Targets of the document's own hyperlinks."""
    title: str = ""
    flags: frozenset[Flag] = frozenset()
    warnings: tuple[str, ...] = ()
    """Descriptions of lost or pending content, joined into the derivative's `reason`."""
    figures: Figures = field(default_factory=Figures)
    tools: tuple[str, ...] = ()
    """Producer strings of the tools used besides PyMuPDF."""
    needs_ocr: bool = False
    """Most pages have no usable text until OCR has run."""
    has_typeset_attachment: bool = False
    """Some of the pages are from a PDF, whose line breaks can be line wraps."""
    embedded: Sequence[EmbeddedFile] = ()
    attachments: tuple[AttachmentResult, ...] = ()
    searchable_pdf: bytes | None = None
