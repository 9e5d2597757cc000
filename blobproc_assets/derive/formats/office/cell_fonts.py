"""Applies the fonts of a binary workbook, whose texts refer to them by index."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from blobproc_assets.derive.formats.baseline_shifts import SHIFTS_BY_ESCAPEMENT, ShiftFormatter
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols

type Runs = tuple[tuple[int, int], ...]
"""The start offset and font index of each run of a text."""


class CellFont(NamedTuple):
    name: str = ""
    escapement: int = 0


class FontTable:
    def __init__(self, fonts: Iterable[CellFont], font_indexes: Sequence[int]) -> None:
        """`font_indexes` has the font index of each cell style."""
        self._fonts, self._font_indexes = dict(enumerate(fonts)), font_indexes
        self._rich_texts: dict[tuple[str, Runs, int], str] = {}  # many cells can share one string

    def decode_text(self, text: str, runs: Runs = (), style_index: int = 0) -> str:
        """Decode the symbols and shifted numbers of `text`. The style's font applies before the first run."""
        font_index = self._font_indexes[style_index] if style_index < len(self._font_indexes) else 0
        if not runs:
            return decode_symbols(text, self._get_font(font_index).name)
        if (key := (text, runs, font_index)) not in self._rich_texts:
            self._rich_texts[key] = self._decode_runs(text, {0: font_index} | dict(runs))
        return self._rich_texts[key]

    def _decode_runs(self, text: str, font_indexes_by_offset: dict[int, int]) -> str:
        fragments, formatter = [], ShiftFormatter()
        # Runs that are out of order would repeat text.
        for start, end in pairwise([*sorted(font_indexes_by_offset), len(text)]):
            font = self._get_font(font_indexes_by_offset[start])
            shift = SHIFTS_BY_ESCAPEMENT.get(font.escapement, 0)
            fragments.append(formatter.format_run(decode_symbols(text[start:end], font.name), shift))
        return "".join(fragments)

    def _get_font(self, index: int) -> CellFont:
        return self._fonts.get(index) or CellFont()
