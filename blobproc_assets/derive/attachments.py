"""Appends the text of a document's embedded files to its own, within limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from blobproc_assets.derive.content import AttachmentResult, Content, DocumentError, EmbeddedFile
from blobproc_assets.derive.error_classification import to_document_error
from blobproc_assets.models import Flag, Status

MAX_DEPTH = 20
MAX_FILES = 1000
MAX_BYTES = 512 * 2**20

_INHERITED_FLAGS = frozenset({Flag.NEEDS_OCR, Flag.OCR, Flag.GARBLED})
# A container is not `truncated` because an attachment is, but its text is incomplete.
_LOSS_FLAGS = frozenset({Flag.TRUNCATED, Flag.DAMAGED_PAGES, Flag.INCOMPLETE})


@dataclass
class UnpackBudget:
    """The files and bytes that may still be unpacked from one document, at all depths together."""

    file_count: int = MAX_FILES
    byte_count: int = MAX_BYTES

    def load_file(self, file: EmbeddedFile, depth: int) -> bytes:
        self.file_count -= 1
        if depth >= MAX_DEPTH:
            raise DocumentError(Status.TOO_LARGE, f"attachments are nested more than {MAX_DEPTH} levels deep")
        data = file.load(self.byte_count) if self.byte_count > 0 else None
        if data is None or len(data) > self.byte_count:
            self.byte_count = 0  # decompressing up to the limit is slow, so later files are not tried
            raise DocumentError(Status.TOO_LARGE, f"the attachments exceed {MAX_BYTES} bytes in total")
        self.byte_count -= len(data)
        return data


def append_attachments(
    container: Content, budget: UnpackBudget, depth: int, read_file: Callable[[bytes, EmbeddedFile], Content]
) -> Content:
    """Add the content of each embedded file. `read_file` takes its bytes and its entry."""
    results, contents = [], []
    for file in container.embedded:
        if budget.file_count <= 0:
            break
        data, initial_byte_count = b"", budget.byte_count
        try:
            data = budget.load_file(file, depth)
            content = read_file(data, file)
        except Exception as error:
            failure = to_document_error(error)
            results.append(AttachmentResult(file.name, len(data), failure.status, failure.reason))
            continue
        # A compressed file counts with the length of its text, if that is greater than its size.
        budget.byte_count = min(budget.byte_count, initial_byte_count - sum(map(len, content.pages)))
        status = Status.NEEDS_OCR if content.needs_ocr else Status.SUCCESS
        results.append(AttachmentResult(file.name, len(data), status, "; ".join(content.warnings)))
        results += (replace(nested, name=f"{file.name}/{nested.name}") for nested in content.attachments)
        contents.append(content)
    file_count = len(container.embedded)
    counts = {
        "were not read": file_count - len(contents),
        "are incomplete": sum(bool(content.flags & _LOSS_FLAGS) for content in contents),
    }
    warnings = [f"{count} of {file_count} attachments {state}" for state, count in counts.items() if count]
    flags = {flag for content in contents for flag in content.flags & _INHERITED_FLAGS}
    all_contents = [container, *contents]
    return replace(
        container,
        pages=[page for content in all_contents for page in content.pages],
        build_blocks=lambda: [block for content in all_contents for block in content.build_blocks()],
        links=frozenset(link for content in all_contents for link in content.links),
        flags=container.flags | flags | ({Flag.INCOMPLETE} if warnings else set()),
        warnings=(*container.warnings, *warnings),
        tools=tuple(dict.fromkeys(tool for content in all_contents for tool in content.tools)),
        needs_ocr=container.needs_ocr and all(content.needs_ocr for content in contents),
        has_typeset_attachment=any(content.has_typeset_attachment for content in contents),
        attachments=tuple(results),
    )
