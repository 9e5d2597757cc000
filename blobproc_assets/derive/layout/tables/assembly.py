"""Assembles the tables of a document: links each to its caption, and joins the parts of continued ones."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.passages import Passage, Role
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import WordSet, ends_sentence, normalize_key, unwrap_lines

CONTINUED = re.compile(
    r"(?i)\W*(?:cont(?:inued|inua(?:tion|ción|ção)?|['’]?d)?|suite|fortsetzung|续表?)\b"
    r"(?: (?:on|from)\b[\w ]{,15}page| overleaf)?(?:\W*$|[.:)]\W*|\n)"
)
_MAX_CAPTION_GAP_EM = 8
_BELOW_PENALTY_EM = 1  # Between two tables, a caption more often belongs to the lower one.


def link_captions(passages: Sequence[Passage]) -> dict[Passage, Passage]:
    """Map each table among `passages` to the nearest free table caption above or below it."""
    captions_by_page = _group_by_page(
        passage for passage in passages if _get_table_label(passage) is not None
    )
    pairs = [
        (_measure_gap(block, caption), table, caption)
        for table in passages
        if table.blocks[0].table
        for block in (table.blocks[0], table.blocks[-1])
        for caption in captions_by_page[block.page]
    ]
    links: dict[Passage, Passage] = {}
    linked_captions = set()
    for gap_em, table, caption in sorted(pairs, key=lambda pair: pair[0]):
        if gap_em < _MAX_CAPTION_GAP_EM and table not in links and caption not in linked_captions:
            links[table] = caption
            linked_captions.add(caption)
    for caption, table in pairwise(passages):  # A page break or a legend may separate them.
        is_free = table.blocks[0].table and table not in links and caption not in linked_captions
        if is_free and _get_table_label(caption) is not None:
            links[table] = caption
    return links


def join_continued_tables(passages: Sequence[Passage]) -> list[Passage]:
    """Return `passages` with one passage for each table, and without "continued" captions and notes."""
    captions = link_captions(passages)
    passages_by_page = _group_by_page(passages)
    first_parts: dict[Passage, Passage] = {}
    later_blocks = defaultdict(list)
    markers = set()
    for previous, table in pairwise(passage for passage in passages if passage.role is Role.TABLE):
        first, upper, lower = first_parts.get(previous, previous), previous.blocks[0], table.blocks[0]
        if lower.page - upper.page > 1 or lower.is_below(upper):
            continue
        below = [passage for passage in passages_by_page[upper.page] if passage.blocks[0].is_below(upper)]
        above = [passage for passage in passages_by_page[lower.page] if lower.is_below(passage.blocks[0])]
        caption, first_caption = captions.get(table), captions.get(first)
        if caption and first_caption:
            if _get_table_label(caption) != _get_table_label(first_caption) or not _get_table_label(caption):
                continue
            if _repeats_caption(caption, first_caption):
                markers.add(caption)
        elif not (all(map(_is_marker, above)) and _is_page_break(upper, lower, below)):
            continue
        first_parts[table] = first
        later_blocks[first].append(lower)
        markers.update(
            passage for passage in below + above if _is_marker(passage) and passage is not first_caption
        )
    return [
        replace(passage, blocks=passage.blocks + later_blocks[passage])
        if passage in later_blocks
        else passage
        for passage in passages
        if passage not in first_parts and passage not in markers
    ]


def convert_tables(passage: Passage, vocabulary: WordSet) -> list[Table]:
    """Return the table of `passage`, with unwrapped cells. It is split where its column count changes."""
    parts = filter(None, (block.table for block in passage.blocks))
    return [_join_parts(group, vocabulary) for _, group in groupby(parts, lambda part: len(part.rows[0]))]


def _join_parts(parts: Iterable[Table], vocabulary: WordSet) -> Table:
    """Return the rows of `parts`, without the header that each page repeats."""
    rows: list[list[str]] = []
    spans: dict[tuple[int, int], tuple[int, int]] = {}
    for part in parts:
        start = _count_repeated_rows(rows, part)
        if rows and not part.spans and _is_row_remainder(rows[-1], part.rows[start]):
            cell_parts = zip(rows[-1], part.rows[start], strict=True)
            rows[-1] = [unwrap_lines(f"{upper}\n{lower}".strip(), vocabulary) for upper, lower in cell_parts]
            start += 1
        offset = len(rows) - start
        spans |= {(row + offset, column): span for (row, column), span in part.spans.items() if row >= start}
        rows += ([unwrap_lines(text, vocabulary) for text in row] for row in part.rows[start:])
    return Table(rows, spans)


def _is_row_remainder(upper_row: Sequence[str], row: Sequence[str]) -> bool:
    """Return whether `row` has only the ends of the sentences that a page break interrupts in `upper_row`."""
    cell_parts = [(upper, lower) for upper, lower in zip(upper_row, row, strict=True) if lower]
    return 0 < len(cell_parts) < sum(map(bool, upper_row)) and all(
        " " in upper and not ends_sentence(upper) and lower[0].islower() for upper, lower in cell_parts
    )


def _count_repeated_rows(rows: Sequence[Sequence[str]], part: Table) -> int:
    count = 0
    for first, second in zip(rows, part.rows[:-1], strict=False):
        if normalize_key("".join(first)) != normalize_key("".join(second)):
            break
        count += 1
    return count


def _get_table_label(passage: Passage) -> str | None:
    match = lexicon.CAPTION.match(passage.text) if passage.role is Role.CAPTION else None
    return match["label"] if match and match["table"] else None


def _measure_gap(table: TextBlock, caption: Passage) -> float:
    """Return the distance between `table` and `caption`, in font sizes."""
    top, bottom, size = caption.blocks[0].top, caption.blocks[-1].bottom, caption.blocks[0].style.size
    left, right = min(block.left for block in caption.blocks), max(block.right for block in caption.blocks)
    horizontal_gap = max(0, table.left - right, left - table.right)
    vertical_gap = max(0, table.top - bottom, top - table.bottom + _BELOW_PENALTY_EM * size)
    return (vertical_gap + 2 * min(horizontal_gap, 2 * size) + horizontal_gap / 10) / size


def _group_by_page(passages: Iterable[Passage]) -> dict[int, list[Passage]]:
    passages_by_page = defaultdict(list)
    for passage in passages:
        passages_by_page[passage.blocks[0].page].append(passage)
    return passages_by_page


def _is_marker(passage: Passage) -> bool:
    """Return whether `passage` only says that a table continues."""
    text = passage.blocks[0].text
    label = lexicon.CAPTION.match(text)
    return len(passage.blocks) == 1 and bool(CONTINUED.fullmatch(text, label.end() if label else 0))


def _repeats_caption(caption: Passage, first_caption: Passage) -> bool:
    """Return whether `caption` adds nothing to `first_caption`, unlike a translation or a panel's title."""
    first_key = normalize_key(first_caption.text)
    words = re.findall(r"\w+", caption.text)
    return all(normalize_key(word) in first_key or CONTINUED.fullmatch(word) for word in words)


def _is_page_break(upper: TextBlock, lower: TextBlock, below: Sequence[Passage]) -> bool:
    """Return whether `lower`, which starts a page, continues `upper`, which has the passages `below` it."""
    if not (upper.table and lower.table) or lower.page == upper.page:
        return False
    if any(map(_is_marker, below)):
        return True
    if _count_repeated_rows(upper.table.rows, lower.table):
        return all(
            passage.blocks[0].style.size <= upper.style.size and passage.role is not Role.CAPTION
            for passage in below
        )
    has_same_columns = len(upper.table.rows[0]) == len(lower.table.rows[0])
    return (has_same_columns or abs(upper.width - lower.width) < 2) and all(
        passage.role is Role.NOTE for passage in below
    )
