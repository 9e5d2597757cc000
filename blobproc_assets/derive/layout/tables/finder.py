"""Finds the tables of a page."""

from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse
from operator import attrgetter

from blobproc_assets.derive.layout.lines import StyledLine, TableRegion
from blobproc_assets.derive.layout.tables.aligned import iter_aligned_candidates
from blobproc_assets.derive.layout.tables.fragments import Fragment, TextRow, WordReader, group_rows
from blobproc_assets.derive.layout.tables.grid import build_table
from blobproc_assets.derive.layout.tables.listings import is_code_listing, is_contents_page
from blobproc_assets.derive.layout.tables.page_index import (
    Candidate,
    PageIndex,
    Ruling,
    is_cell_row,
    iter_paragraphs,
)
from blobproc_assets.derive.layout.tables.phrases import join_words
from blobproc_assets.derive.layout.tables.ruled import iter_ruled_candidates
from blobproc_assets.derive.layout.tables.rules import Drawing, Rule, build_drawing
from blobproc_assets.derive.layout.tables.validation import (
    is_chart,
    is_figure_or_formula,
    is_formula_row,
    is_table,
)
from blobproc_assets.derive.layout.text_flow import is_right_to_left
from blobproc_assets.derive.pdf.vectors import Vector

_RULE_CHARACTERS = "-_=.·─━—–+| "
_MIN_RULE_CHARS = 12
_MAX_RULES = 1500  # besides the borders of the cells that have text
_get_font = attrgetter("line.style.font")


def find_tables(
    lines: Sequence[StyledLine], word_reader: WordReader, vectors: Iterable[Vector]
) -> list[TableRegion]:
    """Return the tables among `lines`, from the top. `vectors` is read only if text is side by side."""
    fragments, rule_lines = _split_lines(lines, word_reader)
    paragraphs = list(iter_paragraphs(fragments))
    paragraph_fragments = set(chain.from_iterable(paragraphs))
    rows = [
        row for row in group_rows(filterfalse(paragraph_fragments.__contains__, fragments)) if len(row) > 1
    ]
    if not rows:
        return []
    drawing = build_drawing(
        vectors, [Rule(line.y - line.style.size / 5, line.left, line.right) for line in rule_lines]
    )
    if len(drawing.horizontal) + len(drawing.vertical) > _MAX_RULES + 4 * len(fragments):  # a map or a plan
        drawing = Drawing([], [], drawing.curves)
    is_ruled = drawing.vertical or len(drawing.horizontal) > 2  # A header and a footer have one rule each.
    if not is_ruled and len(rows) < 2:
        return []
    page = PageIndex(lines, fragments, paragraphs, drawing)
    rows = _select_seed_rows(rows, page)
    if not is_ruled and len(rows) < 2:
        return []
    regions = []
    for candidate in chain(iter_ruled_candidates(page), iter_aligned_candidates(page, rows)):
        if is_chart(candidate, page) or is_code_listing(candidate, page):
            page.claimed_lines.update(candidate.lines)
        elif region := _read_table(candidate, page, word_reader):
            region.lines.extend(line for line in rule_lines if _is_within(line, region))
            page.claimed_lines.update(region.lines)
            rule_lines = [line for line in rule_lines if line not in page.claimed_lines]
            regions.append(region)
    return sorted(regions, key=lambda region: region.top)


def _select_seed_rows(rows: list[TextRow], page: PageIndex) -> list[TextRow]:
    """Return the `rows` that can start a table without rules. Code and formulas need a caption for that."""
    fonts = page.code_fonts
    text_rows = [row for row in rows if not (fonts.issuperset(map(_get_font, row)) or is_formula_row(row))]
    return list(
        filter(is_cell_row, rows if len(text_rows) == len(rows) or page.has_table_caption else text_rows)
    )


def _split_lines(
    lines: Sequence[StyledLine], word_reader: WordReader
) -> tuple[list[Fragment], list[StyledLine]]:
    """Return the fragments of `lines`, and the lines that are typed rules.

    MuPDF ends a line at a wide gap, but not at spaces, leader dots or a change of direction.
    """
    fragments, rule_lines = [], []
    for line in lines:
        text = line.text
        if text[0] in _RULE_CHARACTERS and len(text) >= _MIN_RULE_CHARS and not text.strip(_RULE_CHARACTERS):
            rule_lines.append(line)
        elif "   " in text or "...." in text or line.runs[0][0].startswith("  ") or is_right_to_left(text):
            fragments += join_words(word_reader.read_words(line))
        else:
            fragments.append(Fragment(text, line.left, line.right, line.y, line.style.size, line))
    return fragments, rule_lines


def _read_table(candidate: Candidate, page: PageIndex, word_reader: WordReader) -> TableRegion | None:
    if is_figure_or_formula(candidate, page):
        return None
    if not (candidate.has_table_caption or candidate.ruling is Ruling.GRID) and is_contents_page(page.lines):
        return None
    drawing = page.drawing.crop(candidate.box)
    word_rows = group_rows(word for line in candidate.lines for word in word_reader.read_words(line))
    rows = [row for words in word_rows if (row := join_words(words, drawing))]
    if len(rows) < 2:
        return None
    table = build_table(rows, drawing, candidate.box)
    if table and is_table(table, candidate, page):
        return TableRegion(table, candidate.lines, *candidate.box)
    return None


def _is_within(line: StyledLine, region: TableRegion) -> bool:
    is_level = region.top - line.style.size < line.y < region.bottom + line.style.size
    return is_level and region.left < (line.left + line.right) / 2 < region.right
