"""Reads the layout of a page: its lines and tables, upright or turned sideways."""

from dataclasses import replace

from pymupdf import mupdf

from blobproc_assets.derive.layout.bullets import insert_drawn_bullets
from blobproc_assets.derive.layout.lines import PageLayout, read_page
from blobproc_assets.derive.layout.plots import split_plots
from blobproc_assets.derive.layout.sideways import read_sideways_page
from blobproc_assets.derive.layout.tables.finder import find_tables
from blobproc_assets.derive.layout.tables.fragments import WordReader
from blobproc_assets.derive.pdf.vectors import read_vectors


def read_page_layout(
    stext: mupdf.FzStextPage, number: int, vectors: mupdf.FzStextPage | None = None
) -> PageLayout:
    """Return the layout of `stext`, and turn its sideways lines upright in place. A scan has no `vectors`."""
    page, graphics = split_plots(read_page(stext, number), [] if vectors is None else read_vectors(vectors))
    if sideways_page := read_sideways_page(page, stext, graphics):
        return sideways_page  # Such a page usually has charts, whose legend keys resemble drawn bullets.
    tables = find_tables(page.lines, WordReader(stext), graphics)
    insert_drawn_bullets(page.lines, graphics)
    return replace(page, tables=tables)


def move_form_values(page: PageLayout, value_labels: dict[int, int]) -> PageLayout:
    """Return `page` with each line of a field value after its label. `value_labels` maps source indexes."""
    sort_keys = {
        index: (label_index, rank) for rank, (index, label_index) in enumerate(value_labels.items(), 1)
    }
    for line in page.lines:
        if line.source_index in sort_keys:  # A field can touch its label.
            line.runs = [(" ", line.runs[0][1]), *line.runs]
    lines = sorted(page.lines, key=lambda line: sort_keys.get(line.source_index, (line.source_index, 0)))
    return replace(page, lines=lines)
