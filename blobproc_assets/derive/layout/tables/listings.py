"""Recognizes aligned text that is read line by line: program listings, tables of contents and indexes."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.monospace import CONSOLE_LINE
from blobproc_assets.derive.layout.tables.fragments import TextRow, group_rows, is_value
from blobproc_assets.derive.layout.tables.page_index import Candidate, PageIndex, Ruling
from blobproc_assets.derive.layout.tables.rules import Drawing, select_rules

_MIN_MONOSPACED_RATIO = 0.75
_MIN_CONTENTS_PAGE_ENTRIES = 10


def is_code_listing(candidate: Candidate, page: PageIndex) -> bool:
    """Return whether `candidate` is program code or console output, rather than a typewritten table."""
    lines, fonts = candidate.lines, page.monospaced_fonts
    if not fonts or sum(line.style.font in fonts for line in lines) < _MIN_MONOSPACED_RATIO * len(lines):
        return False
    if candidate.ruling:
        rows = group_rows(page.select(*candidate.box))
        has_header = len(rows[0]) > 1 and not any(cell.line.style.font in fonts for cell in rows[0])
        if has_header or (candidate.ruling is Ruling.GRID and _has_cell_borders(rows, page.drawing)):
            return False
    if candidate.has_table_caption:
        return any(CONSOLE_LINE.match(line.text) for line in lines)
    return bool(page.code_fonts)


def is_contents_page(lines: Sequence[StyledLine]) -> bool:
    """Return whether many of `lines` end a row with a leader and a page number."""
    entry_count = sum(
        _is_page_number(previous, line)
        and not (following and abs(following.y - line.y) < 2 and is_value(following.text))
        for (previous, line), following in zip_longest(pairwise(lines), lines[2:])
        if line.text[-1].isdecimal()
    )
    return entry_count >= _MIN_CONTENTS_PAGE_ENTRIES


def _is_page_number(previous: StyledLine, line: StyledLine) -> bool:
    number = line.text.lstrip(". ")
    if len(number) < 4 and number.isdecimal():
        return previous.text == "." or previous.text.endswith((". .", "...", "…"))
    return lexicon.ends_with_leader(line.text)


def _has_cell_borders(rows: list[TextRow], drawing: Drawing) -> bool:
    """Return whether vertical rules divide most `rows`. The shading of a listing has edges elsewhere."""
    divided_count = 0
    for row in rows:
        y = row[0].middle_y
        rules = drawing.list_vertical_near(y, y)
        divided_count += any(
            select_rules(rules, first.right, second.left, y, y) for first, second in pairwise(row)
        )
    return 2 * divided_count > len(rows)
