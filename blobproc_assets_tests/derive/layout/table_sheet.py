"""Builds PDFs with tables, and reads them back through the whole text pass."""

from itertools import pairwise

import pymupdf

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.document import ignore_progress
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.pdf.session import mupdf_session
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset
from blobproc_assets.settings.derive import LimitSettings

FONT_SIZE, LINE_PITCH, ROW_PADDING = 9, 11, 6
EDGES = (70, 210, 310, 410)
ROWS = [
    ["Station", "Depth", "Speed"],
    ["Upper ford", "1.5", "0.42"],
    ["Mill pond", "3.25", "0.08"],
    ["Estuary", "12", "0.91"],
]


class Sheet:
    """Draws from the top of the page. `y` is the top of the next item."""

    def __init__(self, width=595, height=842):
        self.document = pymupdf.open()
        self._size = width, height
        self.add_page()

    def add_page(self):
        self.page = self.document.new_page(width=self._size[0], height=self._size[1])
        self.y = 100
        return self

    def put_text(self, x, y, text, font="helv", **options):
        self.page.insert_text((x, y), text, fontname=font, fontsize=FONT_SIZE, **options)
        return self

    def add_text(self, text, x=EDGES[0], font="helv"):
        for line in text.split("\n"):
            self.y += LINE_PITCH
            self.put_text(x, self.y, line, font)
        self.y += LINE_PITCH
        return self

    def add_rule(self, left=EDGES[0], right=EDGES[-1]):
        self.page.draw_line((left, self.y), (right, self.y), width=0.5)
        return self

    def add_rows(self, rows, edges=EDGES, *, is_grid=False, padding=ROW_PADDING):
        """Draw `rows`. A newline wraps a cell, and None extends the cell on its left."""
        for row in rows:
            height = LINE_PITCH * max(1 + text.count("\n") for text in row if text is not None) + padding
            columns = [index for index, text in enumerate(row) if text is not None]
            for column, end in pairwise([*columns, len(row)]):
                if is_grid:
                    self.page.draw_rect((edges[column], self.y, edges[end], self.y + height), width=0.5)
                for index, line in enumerate(row[column].split("\n")):
                    self.put_text(edges[column] + 3, self.y + padding / 2 + 8 + index * LINE_PITCH, line)
            self.y += height
        return self

    def add_ruled_table(self, rows=ROWS, edges=EDGES, **options):
        """Draw `rows` with rules above, below and after the header."""
        self.add_rule(edges[0], edges[-1]).add_rows(rows[:1], edges).add_rule(edges[0], edges[-1])
        self.add_rows(rows[1:], edges, **options).add_rule(edges[0], edges[-1])
        self.y += ROW_PADDING
        return self

    def open_document(self, asset=Asset.MARKDOWN):
        request = DeriveRequest(frozenset({asset}), LimitSettings())
        return InputDocument(self.document.tobytes(), request, ignore_progress)

    def read_blocks(self):
        with mupdf_session():
            return self.open_document().blocks

    def read_tables(self):
        return [block for block in self.read_blocks() if isinstance(block, Table)]
