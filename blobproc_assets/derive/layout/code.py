"""Finds program code, which is set in a monospaced font, and restores its line breaks and indentation."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from textwrap import dedent

from blobproc_assets.derive.blocks import CodeBlock
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.monospace import is_bracket_line, is_monospaced
from blobproc_assets.derive.layout.rows import WIDE_GAP
from blobproc_assets.derive.layout.text_blocks import TextBlock

_ADDRESS = re.compile(r"[<(]?(?:https?:|ftp:|//\w+\.\w|www\.|doi:|\S+@\S+\.\w)")
_MAX_INLINE_LINES = 2  # A paragraph can contain this many consecutive monospaced lines.
_MAX_COLUMN_CHARS = 120


def find_listings(
    blocks: Sequence[TextBlock], fonts: Container[str], excluded_blocks: Container[TextBlock]
) -> Iterator[list[TextBlock]]:
    """Yield the blocks of each listing that is set in the monospaced `fonts`."""
    end = 0
    for start, block in enumerate(blocks if fonts else ()):
        if (
            start < end
            or block.lines[0].runs[0][1].font not in fonts
            or (start and _ends_line(blocks[start - 1], block))
        ):
            continue
        end = start
        while end < len(blocks) and blocks[end] not in excluded_blocks and _is_code(blocks[end], fonts):
            end += 1
        listing_end = end - (end > start + 1 and _is_term(blocks, end - 1))
        if listing_end > start and _is_displayed(blocks, start, listing_end):
            yield list(blocks[start:listing_end])


def _ends_line(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether `block` starts on the last line of `previous`."""
    return previous.page == block.page and abs(block.top - previous.bottom) < 2


def _is_code(block: TextBlock, fonts: Container[str]) -> bool:
    return all(is_monospaced(line, fonts) or is_bracket_line(line) for line in block.lines)


def _is_term(blocks: Sequence[TextBlock], index: int) -> bool:
    """Return whether the block at `index` is one line that is attached to the next block only."""
    return (
        index + 1 < len(blocks)
        and len(blocks[index].lines) == 1
        and _is_attached(blocks[index], blocks[index + 1])
        and not _is_attached(blocks[index - 1], blocks[index])
    )


def _is_displayed(blocks: Sequence[TextBlock], start: int, end: int) -> bool:
    """Return False if `blocks[start:end]` are addresses, part of a sentence, or a term to be defined."""
    first_block, last_block = blocks[start], blocks[end - 1]
    if all(_ADDRESS.match(block.text) for block in blocks[start:end]):
        return False
    if sum(len(block.lines) for block in blocks[start:end]) > _MAX_INLINE_LINES:
        return True
    return not (
        (start and _is_attached(blocks[start - 1], first_block) and blocks[start - 1].text[-1] != ":")
        or (end < len(blocks) and _is_attached(last_block, blocks[end]))
    )


def _is_attached(previous: TextBlock, block: TextBlock) -> bool:
    """Return whether no vertical space separates `block` from `previous`."""
    if previous.page != block.page:
        return len(previous.lines) > 1 and previous.is_prose and previous.text[-1] == "-"
    size = max(previous.style.size, block.style.size)
    return previous.top - size < block.top < previous.bottom + 1.4 * size


def convert_code(lines: Sequence[StyledLine]) -> CodeBlock:
    return CodeBlock("\n".join(map(_format_column, _split_columns(lines))))


def _split_columns(lines: Sequence[StyledLine]) -> Iterator[Sequence[StyledLine]]:
    """Split `lines` at page and column breaks, where the left margin changes."""
    start, right = 0, lines[0].right
    for index, (previous, line) in enumerate(pairwise(lines), 1):
        if line.page != previous.page or (line.y < lines[start].y - line.style.size and line.left > right):
            yield lines[start:index]
            start, right = index, line.right
        right = max(right, line.right)
    yield lines[start:]


def _format_column(lines: Sequence[StyledLine]) -> str:
    """Return `lines` on a character grid."""
    texts = {line: "".join([text for text, _ in line.runs]).rstrip() for line in lines}
    # Trailing spaces and wide gaps only increase a width, and truncation reduces it by less than 1.
    pitch = min((line.right - line.left + 1) / len(text) for line, text in texts.items())
    pitch = max(pitch, 0.45 * lines[0].style.size)
    margin = min(line.left for line in lines)
    rows: list[str] = []
    for row_lines, has_blank_line in _group_rows(lines):
        row = ""
        for line in row_lines:
            column = min(round((line.left - margin) / pitch), _MAX_COLUMN_CHARS)
            row = row.ljust(max(column, len(row) + bool(row))) + _expand_gaps(texts[line], line, pitch)
        rows += ["", row] if has_blank_line else [row]
    return dedent("\n".join(rows))


def _group_rows(lines: Sequence[StyledLine]) -> Iterator[tuple[list[StyledLine], bool]]:
    """Yield the lines of each baseline from left to right, and whether a blank line precedes them."""
    rows: list[list[StyledLine]] = []
    for line in sorted(lines, key=lambda line: line.y):
        if not rows or line.y - rows[-1][0].y > line.style.size / 2:
            rows.append([])
        rows[-1].append(line)
    distances = [lower[0].y - upper[0].y for upper, lower in pairwise(rows)]
    size = lines[0].style.size
    line_spacing = max(size, min([1.4 * size, *distances]))
    for row, distance in zip(rows, [0, *distances], strict=True):
        yield sorted(row, key=lambda line: line.left), distance > 1.6 * line_spacing


def _expand_gaps(text: str, line: StyledLine, pitch: float) -> str:
    """Replace the wide gaps in the `text` of `line` by as many spaces as its width allows."""
    if not (gap_count := text.count(WIDE_GAP)):
        return text
    space_count = round(((line.right - line.left) / pitch - len(text)) / gap_count) + 1
    return text.replace(WIDE_GAP, " " * min(max(space_count, 2), 8))
