"""The drawings, comments and embedded files of an `.xlsx` or `.xlsb` sheet, which both store alike."""

from collections.abc import Iterable, Iterator

from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office import drawingml
from blobproc_assets.derive.formats.office.package import Package

type Comment = tuple[str, str]
"""A cell reference, such as `B2`, and the text."""


def append_overlays(
    document: BlockDocument,
    package: Package,
    sheet_part: str,
    comments: Iterable[Comment],
    used_drawings: Iterable[str] = (),
) -> None:
    """Add the shapes, charts, diagrams, embedded files and `comments` of the sheet to `document`."""
    # Some writers give every sheet a relationship to a drawing that is neither stored nor used.
    stored_drawings = filter(package.has_part, package.list_targets(sheet_part, "drawing"))
    texts: list[str] = []
    for name in dict.fromkeys((*stored_drawings, *used_drawings)):
        document.links.update(package.list_targets(name, "hyperlink"))
        for root in package.parse_optional_parts([name, *package.list_targets(name, "chart", "diagramData")]):
            texts += drawingml.iter_paragraph_texts(root)
    document.append_paragraphs([*texts, *_iter_comment_texts(package, sheet_part, comments)])
    document.embedded += map(
        package.get_embedded_file, package.list_targets(sheet_part, "oleObject", "package")
    )


def _iter_comment_texts(package: Package, sheet_part: str, comments: Iterable[Comment]) -> Iterator[str]:
    threaded_cells = set()  # their legacy comment is a copy, under a notice for old versions of Excel
    for root in package.parse_optional_parts(package.list_targets(sheet_part, "threadedComment")):
        for comment in root.iter("{*}threadedComment"):
            threaded_cells.add(comment.get("ref", ""))
            yield comment.findtext("{*}text") or ""
    yield from (text for reference, text in comments if reference not in threaded_cells)
