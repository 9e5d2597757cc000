"""Settings of parsing and OCR."""

from pydantic import Field, PositiveInt

from blobproc_assets.settings.field_types import Duration, Seconds, Section, StringList
from blobproc_assets.settings.host_resources import get_ocr_process_count, get_parser_memory_bytes


class LimitSettings(Section):
    max_file_size: PositiveInt = Field(
        default=2 * 2**30, description="maximum document size in bytes; a larger one is `too-large`"
    )
    max_pages: PositiveInt = Field(
        default=100_000, description="maximum page count; a longer document is `too-large`"
    )
    max_memory: PositiveInt = Field(
        default=4 * 2**30,
        description="maximum memory in bytes to parse one document; above that it is `too-large`",
    )
    total_memory: PositiveInt = Field(
        default=get_parser_memory_bytes(),
        description="maximum memory in bytes for all parser processes on this host",
    )

    @property
    def document_memory(self) -> int:
        """The bytes that the parser of one document may use."""
        return min(self.max_memory, self.total_memory)

    def describe_memory_limit(self) -> str:
        flag = "--max-memory" if self.max_memory <= self.total_memory else "--total-memory"
        return f"{flag} ({self.document_memory} bytes)"


class OcrSettings(Section):
    enabled: bool = Field(default=True, description="run OCR on scanned pages if Tesseract is installed")
    languages: StringList = Field(default=("eng",), description="Tesseract's language codes")
    detect_language: bool = Field(
        default=True, description="add an installed language when it is detected on a page"
    )
    workers: PositiveInt = Field(
        default=get_ocr_process_count(),
        description="number of concurrent OCR processes, which run at low priority",
    )
    timeout: Duration = Field(
        default=Seconds(4 * 3600), gt=0, description="timeout for the OCR of one document"
    )
    page_timeout: Duration = Field(default=Seconds(180), gt=0, description="timeout for the OCR of one page")
    max_pixels: PositiveInt = Field(
        default=25_000_000, description="maximum pixels per page image; larger pages are scaled down"
    )
