"""The preprocessed page layout that the extraction stages share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from blobproc_assets.derive.layout.headers_footers import strip_headers_footers
from blobproc_assets.derive.layout.headings import Outline
from blobproc_assets.derive.layout.lines import PageLayout, Style, StyledLine
from blobproc_assets.derive.layout.passages import Passage, build_passages
from blobproc_assets.derive.layout.reading_order import sort_blocks
from blobproc_assets.derive.layout.rows import read_rows
from blobproc_assets.derive.layout.tables.assembly import join_continued_tables
from blobproc_assets.derive.layout.text_blocks import (
    TextBlock,
    Typography,
    group_blocks,
    measure_typography,
)
from blobproc_assets.derive.layout.title_parts import join_title_parts

_MAX_BODY_SIZE_PT = 14


@dataclass(frozen=True)
class DocumentLayout:
    # Lines joined into rows, without headers and footers. Those of tables and plots are last.
    pages: list[PageLayout]
    running_heads: list[StyledLine]  # from page headers and footers
    typography: Typography
    outline: Outline
    title: str

    @property
    def body_style(self) -> Style:
        return self.typography.body

    @cached_property
    def blocks(self) -> list[TextBlock]:
        """The text blocks and tables of all pages, in reading order."""
        return [block for page in self.pages for block in _build_page_blocks(page, self.typography)]

    @cached_property
    def passages(self) -> list[Passage]:
        return join_continued_tables(build_passages(self.blocks, self.typography, self.outline, self.title))

    def expand_tables(self, blocks: Sequence[TextBlock]) -> list[TextBlock]:
        """Return `blocks` with each table replaced by the text blocks of its rows."""
        return [
            part
            for block in blocks
            for part in (group_blocks(block.lines, self.typography) if block.table else (block,))
        ]


def analyze_layout(raw_pages: Sequence[PageLayout], outline: Outline = (), title: str = "") -> DocumentLayout:
    stripped_pages, running_heads = strip_headers_footers(raw_pages)
    pages = [_join_rows(page) for page in stripped_pages]
    typography = measure_typography([row for page in pages for row in _get_text_rows(page)])
    # The text outside tables can be titles only.
    if typography.body.size > _MAX_BODY_SIZE_PT or typography.body.bold:
        typography = measure_typography([row for page in pages for row in page.lines])
    return DocumentLayout(pages, running_heads, typography, outline, title)


def _join_rows(page: PageLayout) -> PageLayout:
    """Return `page` with its lines joined into rows. No row crosses the border of a table."""
    cell_lines = {line for region in page.tables for line in region.lines}
    tables = [replace(region, lines=read_rows(region.lines)) for region in page.tables if region.lines]
    rows = read_rows([line for line in page.lines if line not in cell_lines] if tables else page.lines)
    plots = [replace(region, lines=read_rows(region.lines)) for region in page.plots if region.lines]
    page = replace(page, tables=tables, plots=plots)
    return replace(page, lines=rows + _list_region_rows(page))


def _list_region_rows(page: PageLayout) -> list[StyledLine]:
    return list(chain(*[table.lines for table in page.tables], *[plot.lines for plot in page.plots]))


def _get_text_rows(page: PageLayout) -> list[StyledLine]:
    return page.lines[: len(page.lines) - len(_list_region_rows(page))]


def _build_page_blocks(page: PageLayout, typography: Typography) -> list[TextBlock]:
    blocks = group_blocks(_get_text_rows(page), typography)
    for region in chain(map(TextBlock.from_table, page.tables), map(TextBlock.from_plot, page.plots)):
        above = [block for block in blocks if block.top < region.top and block.overlaps(region)]
        blocks.insert(blocks.index(max(above, key=lambda block: block.top)) + 1 if above else 0, region)
    return join_title_parts(sort_blocks(blocks), typography.body)
