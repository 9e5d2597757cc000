"""One input document, with the parse results that its derivatives share."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from blobproc_assets.derive import formats
from blobproc_assets.derive.attachments import UnpackBudget, append_attachments
from blobproc_assets.derive.blocks import Block, Heading
from blobproc_assets.derive.content import Content, DocumentError, EmbeddedFile, ProgressCallback
from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.derive.language import detect_language
from blobproc_assets.derive.media_types import IMAGE_TYPES, detect_media_type
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.properties import iter_outline
from blobproc_assets.derive.pdf.reader import PdfReader
from blobproc_assets.derive.producers import get_reader_tools
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.derive.text_normalization import Vocabulary, join_hyphens
from blobproc_assets.derive.word_count import count_words
from blobproc_assets.models import MAIL_TYPE, PDF_TYPE, Asset, Status

if TYPE_CHECKING:
    from blobproc_assets.derive.layout.document import DocumentLayout

_MAX_TITLE_CHARS = 500


class InputDocument:
    """Parses lazily and caches each result. Any property may raise `DocumentError`."""

    def __init__(
        self,
        data: bytes,
        request: DeriveRequest,
        on_progress: ProgressCallback,
        unpack_budget: UnpackBudget | None = None,
        depth: int = 0,
    ) -> None:
        self.data, self.request, self.on_progress = data, request, on_progress
        self._unpack_budget, self._depth = unpack_budget or UnpackBudget(), depth
        self.reader_tools: tuple[str, ...] = ()
        """The library that reads this format. Empty until `media_type` is detected."""

    @cached_property
    def media_type(self) -> str:
        self.request.check_size(len(self.data))
        media_type = detect_media_type(self.data, self.request.declared_type)
        self.reader_tools = get_reader_tools(media_type)
        return media_type

    @property
    def pdf(self) -> PdfFile:
        return _unwrap_result(self._open_result)

    @cached_property
    def reader(self) -> PdfReader:
        return PdfReader(self.pdf, self.request, self.on_progress)

    @property
    def content(self) -> Content:
        return _unwrap_result(self._parse_result)

    @property
    def is_typeset(self) -> bool:
        """Whether line breaks in the text can be line wraps, instead of paragraph ends."""
        return self.media_type in (PDF_TYPE, *IMAGE_TYPES) or self.content.has_typeset_attachment

    @cached_property
    def title(self) -> str:
        """The one title that all derivatives of this document use."""
        if self.media_type != PDF_TYPE:
            return self.content.title[:_MAX_TITLE_CHARS]
        from blobproc_assets.derive.pdf.title import select_title  # Deferred: compiles the TEI patterns.

        pages = self.content.pages
        return select_title(self.pdf, pages, self.reader.iter_front_layouts(), self.vocabulary)[
            :_MAX_TITLE_CHARS
        ]

    @cached_property
    def text(self) -> str:
        """The dehyphenated text in reading order, with a form feed after each page."""
        return (
            join_hyphens(self._hyphenated_text, self.vocabulary) if self.is_typeset else self._hyphenated_text
        )

    @cached_property
    def blocks(self) -> Sequence[Block]:
        """The document model. Requires Markdown or TEI in `request.assets`."""
        blocks = list(self.content.build_blocks())
        if self.media_type != PDF_TYPE:
            return blocks
        from blobproc_assets.derive.layout.structure import build_blocks

        return [*build_blocks(self.layout, self.vocabulary), *blocks]

    @cached_property
    def layout(self) -> DocumentLayout:
        """The analysis of a PDF's pages that Markdown and TEI share. Requires a prior read of `content`."""
        from blobproc_assets.derive.layout.document import analyze_layout  # Deferred: compiles the patterns.

        return analyze_layout(self.reader.get_layouts(), list(iter_outline(self.pdf)), self.title)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._hyphenated_text)

    @cached_property
    def word_count(self) -> int:
        return count_words(self.text)

    @cached_property
    def language(self) -> str:
        return detect_language(self.text)

    @cached_property
    def sha1(self) -> str:
        return self.request.sha1 or hashlib.sha1(self.data, usedforsecurity=False).hexdigest()

    @cached_property
    def md5(self) -> str:
        return hashlib.md5(self.data, usedforsecurity=False).hexdigest()

    @cached_property
    def _hyphenated_text(self) -> str:
        return "".join(f"{page}\n\f" if page else "\f" for page in map(str.strip, self.content.pages))

    @cached_property
    def _open_result(self) -> PdfFile | DocumentError:
        return _capture_error(self._open_pdf)

    @cached_property
    def _parse_result(self) -> Content | DocumentError:
        return _capture_error(self._parse_content)

    def _open_pdf(self) -> PdfFile:
        if self.media_type != PDF_TYPE:
            raise DocumentError(
                Status.NOT_PDF, f"this derivative requires a PDF, but the media type is {self.media_type}"
            )
        self.on_progress("open", 0)
        pdf = PdfFile(self.data, self.request.password)
        self.request.check_page_count(pdf.page_count)
        return pdf

    def _parse_content(self) -> Content:
        if self.media_type == PDF_TYPE:
            content = self.reader.read()
        else:
            content = formats.read_content(self.data, self.media_type, self.request, self.on_progress)
        if self.request.max_attachments is not None:
            content = replace(content, embedded=content.embedded[: self.request.max_attachments])
        if not content.embedded:
            return content
        return append_attachments(content, self._unpack_budget, self._depth, self._read_attachment)

    def _read_attachment(self, data: bytes, file: EmbeddedFile) -> Content:
        request = replace(
            self.request,
            assets=self.request.assets & {Asset.MARKDOWN},
            declared_type=file.declared_type,
            requires_searchable_pdf=False,
            sha1="",
        )
        attachment = InputDocument(data, request, self.on_progress, self._unpack_budget, self._depth + 1)
        if attachment.media_type in IMAGE_TYPES:  # Logos in signatures would send most mail to OCR.
            raise DocumentError(Status.NOT_PDF, "image attachments are skipped")
        content = replace(
            attachment.content,
            tools=(*attachment.reader_tools, *attachment.content.tools),
            has_typeset_attachment=attachment.is_typeset,
        )
        if not request.assets:
            return content
        # The name of an object in an Office file is an internal one.
        heading = [Heading(file.name, 1)] if self.media_type in (MAIL_TYPE, PDF_TYPE) else []
        # Built now, so that the attachment can be freed. An error must fail only the Markdown.
        blocks = _capture_error(lambda: attachment.blocks)
        return replace(content, build_blocks=lambda: [*heading, *_unwrap_result(blocks)])


def _capture_error[T](function: Callable[[], T]) -> T | DocumentError:
    """Return the error instead of raising it, so that a failed parse is cached like a successful one."""
    try:
        return function()
    except Exception as error:
        return to_document_error(error)


def _unwrap_result[T](result: T | DocumentError) -> T:
    if isinstance(result, DocumentError):
        # Raise a copy: a traceback on the cached error would form a reference cycle with the document.
        raise DocumentError(result.status, result.reason, result.flags)
    return result
