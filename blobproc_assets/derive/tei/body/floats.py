"""Separates figures and tables, with their captions and notes, from the main text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style
from blobproc_assets.derive.layout.passages import Passage, Role
from blobproc_assets.derive.layout.tables.assembly import CONTINUED, convert_tables, link_captions
from blobproc_assets.derive.layout.text_flow import WordSet, unwrap_lines
from blobproc_assets.derive.tei.model import Caption

_NOTE_START = re.compile(r"Notes?[.:]\s")
_MAX_NOTE_GAP_EM = 3
_MAX_PANEL_GAP_EM = 6
_MAX_REPEAT_PAGES = 2  # Further on, a repeated label belongs to another chapter.


@dataclass(slots=True)
class _Float:
    label: re.Match[str] | None
    last_passage: Passage
    legend: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def extract_floats(
    passages: Sequence[Passage], body_style: Style, vocabulary: WordSet
) -> tuple[list[Passage], list[Caption]]:
    """Split `passages` into the text and footnotes, and the figures and tables."""
    captions = link_captions(passages)
    collector = _FloatCollector(body_style)
    text_passages = []
    for passage in passages:
        if passage.blocks[0].table:
            collector.add_table(passage, captions.get(passage), convert_tables(passage, vocabulary))
        elif passage.role is Role.CAPTION:
            collector.add_caption(passage)
        elif not collector.add_note(passage):
            text_passages.append(passage)
    return text_passages, [_convert_float(item, vocabulary) for item in collector.floats]


class _FloatCollector:
    """Groups captions, tables and notes, which it gets in reading order, into `floats`."""

    def __init__(self, body_style: Style) -> None:
        self.floats: list[_Float] = []
        self._body_size = body_style.size
        self._by_caption: dict[Passage, _Float] = {}
        self._by_label: dict[tuple[bool, str], _Float] = {}
        self._current: _Float | None = None

    def add_caption(self, caption: Passage) -> _Float:
        """A caption with the label of a nearby one is its continuation, its translation or a supplement."""
        if item := self._by_caption.get(caption):
            item.last_passage = caption
            return item
        label = lexicon.CAPTION.match(caption.text)
        legend = caption.text[label.end() if label else 0 :]
        key = (bool(label["table"]), label["label"]) if label else (False, "")
        item = self._by_label.get(key) if key[1] else None
        if not item or (
            legend and item.legend[0] and _count_pages(item.last_passage, caption) > _MAX_REPEAT_PAGES
        ):
            item = self._by_label[key] = _Float(label, caption, [legend])
            self.floats.append(item)
        elif not item.legend[0]:
            item.legend = [legend]
        elif marker := CONTINUED.match(legend):
            item.legend.append(legend[marker.end() :])
        elif legend and legend not in item.legend:
            item.notes.append(caption.text)
        item.last_passage, self._current, self._by_caption[caption] = caption, item, item
        return item

    def add_table(self, table: Passage, caption: Passage | None, parts: list[Table]) -> None:
        """A table without a `caption` that closely follows a captioned one is another panel of it."""
        item = self._current
        if caption:
            item = self.add_caption(caption)
        elif not (item and item.label and item.tables and self._is_near(item, table, _MAX_PANEL_GAP_EM)):
            self.floats.append(item := _Float(None, table))
        item.tables += parts
        item.last_passage, self._current = table, item

    def add_note(self, passage: Passage) -> bool:
        """Add `passage` to the current float if it is the small print below it. Return whether it is."""
        item, block = self._current, passage.blocks[0]
        if not item or passage.role in (Role.HEADING, Role.PLOT):
            return False
        has_label = _NOTE_START.match(block.text)
        if item.tables:
            is_small = block.style.size < 0.95 * self._body_size
            if not ((is_small or has_label) and self._is_near(item, passage, _MAX_NOTE_GAP_EM)):
                return False
            item.notes.append(passage.text)
        elif has_label and block.is_below(item.last_passage.blocks[0]):
            item.legend.append(passage.text)  # In APA style, only the title is above a figure.
        else:
            return False
        item.last_passage = passage
        return True

    def _is_near(self, item: _Float, passage: Passage, max_gap_em: float) -> bool:
        previous, block = item.last_passage.blocks[-1], passage.blocks[0]
        return block.is_below(previous) and block.top - previous.bottom < max_gap_em * self._body_size


def _count_pages(first: Passage, second: Passage) -> int:
    return second.blocks[0].page - first.blocks[-1].page


def _convert_float(item: _Float, vocabulary: WordSet) -> Caption:
    label = item.label
    return Caption(
        head=unwrap_lines(label[0]).rstrip(" .:|—–-") if label else "",
        label=label["label"] if label else "",
        text=unwrap_lines("\n".join(item.legend), vocabulary),
        is_table=bool(item.tables or (label and label["table"])),
        tables=item.tables,
        note=unwrap_lines("\n".join(item.notes), vocabulary),
    )
