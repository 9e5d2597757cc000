"""Sorts the blocks of a page into reading order.

Content stream order is usually correct, and resolves layouts that geometry leaves ambiguous. A recursive
XY-cut therefore reorders only the regions in which the stream contradicts the positions.
"""

from itertools import accumulate, chain, pairwise
from operator import attrgetter

from blobproc_assets.derive.layout.intervals import Interval, merge_intervals
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import ends_sentence, is_right_to_left

_MAX_DEPTH = 8
_MAX_COLUMNS = 20
_LOOKBACK_BLOCKS = 40
_MIN_GUTTER_PT = 3


def sort_blocks(blocks: list[TextBlock]) -> list[TextBlock]:
    """Return the `blocks` of one page, given in content stream order, in reading order."""
    leftward_count = sum([_is_read_leftward(block) for block in blocks if not block.text.isascii()])
    is_leftward = 2 * leftward_count > len(blocks)
    stream_indexes = {block: index for index, block in enumerate(blocks)}
    return _sort_region(blocks, stream_indexes, is_leftward, depth=0)


def _sort_region(
    region: list[TextBlock], stream_indexes: dict[TextBlock, int], is_leftward: bool, depth: int
) -> list[TextBlock]:
    """Not a closure: a recursive one is a reference cycle, which keeps the page's blocks in memory."""
    region = sorted(region, key=stream_indexes.__getitem__)
    if depth == _MAX_DEPTH or _is_in_order(region, is_leftward):
        return region
    parts = [part for section in _split_sections(region) for part in _join_bands(section, stream_indexes)]
    if len(parts) == 1:
        parts = _split_columns(region, is_leftward)
    if len(parts) == 1:
        return region
    return [block for part in parts for block in _sort_region(part, stream_indexes, is_leftward, depth + 1)]


def _is_read_leftward(block: TextBlock) -> bool:
    """Return whether `block` is Hebrew or Arabic, or a vertical line with one character in each row."""
    is_vertical = len(block.text) == 2 * len(block.lines) - 1 and block.text[0] >= "\u3000"
    return is_vertical or is_right_to_left(block.text)


def _is_in_order(blocks: list[TextBlock], is_leftward: bool) -> bool:
    """Return whether `blocks` leave a column only when it ends, and move up only to the top of the next."""
    for index, (previous, block) in enumerate(pairwise(blocks), 1):
        if (
            previous.is_prose
            and block.right < previous.left
            and _continues_any(blocks[max(0, index - 5) : index], block)
        ):
            return False
        tolerance = 1.5 * block.style.size  # for fractions and other parts of a formula
        if block.top < previous.bottom - tolerance:
            is_earlier_column = block.left > previous.right if is_leftward else block.right < previous.left
            if is_earlier_column or any(
                other.top > block.bottom + tolerance and other.overlaps(block)
                for other in blocks[max(0, index - _LOOKBACK_BLOCKS) : index]
            ):
                return False
    return True


def _continues_any(blocks: list[TextBlock], block: TextBlock) -> bool:
    """Return whether `block` is the next line of a sentence that one of `blocks` leaves incomplete."""
    return not (block.text[0].isupper() or block.text[0].isdigit()) and any(
        other.is_prose
        and len(other.lines) > 2
        and block.is_next_line_of(other)
        and not ends_sentence(other.text)
        for other in blocks
    )


def _split_bands(blocks: list[TextBlock]) -> list[list[TextBlock]]:
    """Split `blocks` at each horizontal gap that crosses the whole region."""
    bands: list[list[TextBlock]] = []
    bottom = float("-inf")
    for block in sorted(blocks, key=_get_upper_edge):
        if _get_upper_edge(block) > bottom:
            bands.append([])
        bands[-1].append(block)
        bottom = max(bottom, block.bottom)
    return bands


def _get_upper_edge(block: TextBlock) -> float:
    return block.top - 0.7 * block.style.size


def _split_sections(blocks: list[TextBlock]) -> list[list[list[TextBlock]]]:
    """Return the bands of `blocks`, grouped into sections of consecutive bands that share a gutter."""
    sections: list[tuple[list[list[TextBlock]], list[Interval]]] = []
    for band in _split_bands(blocks):
        bands = [band]
        columns = merge_intervals([(block.left, block.right) for block in band], _MIN_GUTTER_PT)
        while sections:
            shared_columns = merge_intervals(sections[-1][1] + columns, _MIN_GUTTER_PT)
            if not 1 < len(shared_columns) <= _MAX_COLUMNS:
                break
            upper_bands = sections.pop()[0]
            upper_bands += bands
            bands, columns = upper_bands, shared_columns
        sections.append((bands, columns))
    return [bands for bands, _ in sections]


def _join_bands(bands: list[list[TextBlock]], stream_indexes: dict[TextBlock, int]) -> list[list[TextBlock]]:
    """Join the `bands` that the content stream interleaves. The rows of a form or an index stay apart."""
    indexes = [[stream_indexes[block] for block in band] for band in bands]
    last_above = accumulate(map(max, indexes), max)
    first_below = list(accumulate(map(min, reversed(indexes[1:])), min))[::-1]
    min_row_width = _measure_width(list(chain.from_iterable(bands))) / 2
    parts = [list(bands[0])]
    for band, (upper, lower), last_index, first_index in zip(
        bands[1:], pairwise(indexes), last_above, first_below, strict=False
    ):
        is_wide = _measure_width(band) > min_row_width  # unlike the rows inside one column
        are_rows = is_wide and min(len(upper), len(lower)) > 1 and max(upper) < min(lower)
        if are_rows or last_index < first_index:
            if any(_continues_any(parts[-1][-5:], block) for block in band):  # The stream splits a column.
                return [list(chain.from_iterable(bands))]
            parts.append([])
        parts[-1] += band
    return parts


def _measure_width(blocks: list[TextBlock]) -> float:
    return max([block.right for block in blocks]) - min([block.left for block in blocks])


def _split_columns(blocks: list[TextBlock], is_leftward: bool) -> list[list[TextBlock]]:
    columns: list[list[TextBlock]] = []
    right = float("-inf")
    for block in sorted(blocks, key=attrgetter("left")):
        if block.left >= right + _MIN_GUTTER_PT:
            columns.append([])
        columns[-1].append(block)
        right = max(right, block.right)
    if is_leftward:
        columns.reverse()
    return columns[::-1] if len(columns) == 2 and _is_sidebar(*columns) else columns


def _is_sidebar(column: list[TextBlock], main_column: list[TextBlock]) -> bool:
    """Return whether `column` is narrow and in small print, so that `main_column` is read first."""
    widest, main_widest = (max(blocks, key=attrgetter("width")) for blocks in (column, main_column))
    return (
        widest.width < 0.5 * main_widest.width
        and widest.style.size < 0.95 * main_widest.style.size
        and any(len(block.lines) > 1 for block in column)
    )
