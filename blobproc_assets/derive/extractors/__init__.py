"""One module for each derivative, with a function that `document.EXTRACTORS` lists."""

from dataclasses import dataclass, field

from blobproc_assets.derive.content import Content
from blobproc_assets.models import Figures, Status


@dataclass(frozen=True, slots=True)
class Extraction:
    content: bytes | None
    figures: Figures = field(default_factory=Figures)
    source_content: Content = field(default_factory=lambda: Content(pages=()))
    """The parsed content whose flags, warnings and tools the derivative inherits."""
    status: Status = Status.SUCCESS
